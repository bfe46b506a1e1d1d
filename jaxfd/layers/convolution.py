"""One-dimensional convolution, spelled in the way that is fastest for the platform and shape.

On a CPU, XLA's own convolution has a slow gradient, over ten times slower still inside a
compiled loop. Both CPU spellings here reduce to matrix products.
"""

import jax
import jax.numpy as jnp

from jaxfd.layers.spelling import tuned_for_cpu
from jaxfd.layers.tile_transforms import product_count, transforms


def conv1d(x: jax.Array, kernel: jax.Array, *, stride: int = 1, padding: int = 0) -> jax.Array:
    """Cross-correlates, in the dtype of `x`.

    Args:
        x: Signals, [batch, time, in].
        kernel: Weights, [size, in / groups, out]. Its shape sets the number of groups.
        stride: Samples from one output to the next.
        padding: Zeros before and after each signal.

    Returns:
        Outputs, [batch, (time + 2 * padding - size) // stride + 1, out].
    """
    dtype, groups = x.dtype, x.shape[-1] // kernel.shape[1]
    kernel = kernel.astype(dtype)
    if not tuned_for_cpu(x):
        return jax.lax.conv_general_dilated(
            x,
            kernel,
            (stride,),
            [(padding, padding)],
            dimension_numbers=("NWC", "WIO", "NWC"),
            feature_group_count=groups,
        )
    # Sums are kept in float32, as on an accelerator. In bfloat16 the tiles would cancel badly.
    x, kernel = _pad_time(x.astype(jnp.float32), padding, padding), kernel.astype(jnp.float32)
    parts = zip(jnp.split(x, groups, -1), jnp.split(kernel, groups, -1), strict=True)
    outputs = [_conv_on_cpu(*_without_stride(*part, stride)) for part in parts]
    return jnp.concatenate(outputs, -1).astype(dtype)


def _pad_time(x: jax.Array, before: int, after: int) -> jax.Array:
    """Adds zeros to [batch, time, channels]. A negative number removes samples."""
    return jax.lax.pad(x, jnp.zeros((), x.dtype), ((0, 0, 0), (before, after, 0), (0, 0, 0)))


def _without_stride(x: jax.Array, kernel: jax.Array, stride: int) -> tuple[jax.Array, jax.Array]:
    """Returns operands that give the same at stride 1: each stride's samples become channels."""
    batch, time, inputs = x.shape
    size, _, outputs = kernel.shape
    taps, phases = -(-size // stride), min(size, stride)
    steps = (time - size) // stride + taps
    x = _pad_time(x, 0, steps * stride - time).reshape(batch, steps, stride, inputs)[:, :, :phases]
    kernel = jnp.pad(kernel, ((0, taps * phases - size), (0, 0), (0, 0)))
    return x.reshape(batch, steps, -1), kernel.reshape(taps, -1, outputs)


def _conv_on_cpu(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Cross-correlates without padding, stride or groups."""
    tile = _cheapest_tile(x.shape, kernel.shape)
    return _conv_by_tiles(x, kernel, tile) if tile else _conv_by_patches(x, kernel)


def _cheapest_tile(x_shape: tuple[int, ...], kernel_shape: tuple[int, ...]) -> int | None:
    """Returns the tile length that needs the least work, or None if patches need less."""
    batch, time, _ = x_shape
    size, inputs, outputs = kernel_shape
    length = time - size + 1
    move = 32  # Writing one number to memory takes about as long as this many multiplications.

    def tiled_cost(tile: int) -> int:
        hop, products = tile - size + 1, product_count(tile)
        per_tile = inputs * outputs + (tile + move) * inputs + (hop + move) * outputs
        return products * (batch * -(-length // hop) * per_tile + (size + move) * inputs * outputs)

    # Tiles are even, and overlap by at most half.
    tile = min(range(2 * size, 4 * size + 1, 2), key=tiled_cost)
    patch_cost = batch * length * size * inputs * (outputs + move)
    return tile if tiled_cost(tile) < patch_cost else None


def _patches(x: jax.Array, size: int) -> jax.Array:
    """[batch, time, in] -> [batch * (time - size + 1), size * in]"""
    length = x.shape[1] - size + 1
    shifted = [x[:, shift : shift + length] for shift in range(size)]
    return jnp.concatenate(shifted, axis=-1).reshape(len(x) * length, -1)


@jax.custom_vjp
def _conv_by_patches(x: jax.Array, kernel: jax.Array) -> jax.Array:
    size, _, outputs = kernel.shape
    return (_patches(x, size) @ kernel.reshape(-1, outputs)).reshape(len(x), -1, outputs)


def _patches_backward(
    saved: tuple[jax.Array, jax.Array], gradient: jax.Array
) -> tuple[jax.Array, jax.Array]:
    x, kernel = saved
    size, _, outputs = kernel.shape
    # Without the barriers, XLA transposes the large gradient instead of the small patches.
    patches = jax.lax.optimization_barrier(_patches(x, size).T)
    kernel_gradient = jax.lax.optimization_barrier(patches @ gradient.reshape(-1, outputs))
    x_gradient = conv1d(gradient, kernel[::-1].swapaxes(1, 2), padding=size - 1)
    return x_gradient, kernel_gradient.reshape(kernel.shape)


_conv_by_patches.defvjp(lambda *inputs: (_conv_by_patches(*inputs), inputs), _patches_backward)


def _conv_by_tiles(x: jax.Array, kernel: jax.Array, tile: int) -> jax.Array:
    """Overlap-save: transforms short tiles, mixes channels per product, and transforms back."""
    batch, time, inputs = x.shape
    size, _, outputs = kernel.shape
    length, hop = time - size + 1, tile - size + 1
    count = -(-length // hop)
    of_signal, of_kernel, inverse = (jnp.asarray(m, x.dtype) for m in transforms(tile, size))

    padded = _pad_time(x, 0, (count + 1) * hop - time)
    hops = padded.reshape(batch, count + 1, hop, inputs).transpose(2, 0, 1, 3)
    tiles = jnp.concatenate([hops[:, :, :-1], hops[: size - 1, :, 1:]])  # [tile, batch, count, in]

    spectra = (of_signal @ tiles.reshape(tile, -1)).reshape(-1, batch * count, inputs)
    weights = (of_kernel @ kernel.reshape(size, -1)).reshape(-1, inputs, outputs)
    y = inverse @ (spectra @ weights).reshape(len(spectra), -1)
    # As a transpose, its gradient would be fused into a loop that XLA does not vectorise.
    y = jnp.stack(jnp.unstack(y.reshape(hop, batch, count, outputs)), axis=2)
    return y.reshape(batch, count * hop, outputs)[:, :length]
