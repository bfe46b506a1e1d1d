"""One-dimensional convolution, spelled in the way that is fastest for the platform and shape.

On a CPU, XLA's own convolution has a slow gradient, over ten times slower still inside a
compiled loop. Both CPU spellings here reduce to matrix products.
"""

import jax
import jax.numpy as jnp
import numpy as np


def conv1d(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Cross-correlates without padding, at stride 1.

    Args:
        x: Signals, [batch, time, in].
        kernel: Weights, [size, in, out]. They are rounded to the dtype of `x`.

    Returns:
        Outputs, [batch, time - size + 1, out].
    """
    kernel = kernel.astype(x.dtype)
    if jax.default_backend() != "cpu":
        return jax.lax.conv_general_dilated(
            x, kernel, (1,), "VALID", dimension_numbers=("NWC", "WIO", "NWC")
        )
    # Sums are kept in float32, as on an accelerator. In bfloat16 the tiles would cancel badly.
    wide = x.astype(jnp.float32), kernel.astype(jnp.float32)
    tile = _cheapest_tile(x.shape, kernel.shape)
    return (_conv_by_tiles(*wide, tile) if tile else _conv_by_patches(*wide)).astype(x.dtype)


def _cheapest_tile(x_shape: tuple[int, ...], kernel_shape: tuple[int, ...]) -> int | None:
    """Returns the tile length that needs the least work, or None if patches need less."""
    batch, time, _ = x_shape
    size, inputs, outputs = kernel_shape
    length = time - size + 1
    move = 32  # Writing one number to memory takes about as long as this many multiplications.

    def tiled_cost(tile: int) -> int:
        hop, products = tile - size + 1, 3 * tile // 2 - 1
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
    padded = jnp.pad(gradient, ((0, 0), (size - 1, size - 1), (0, 0)))
    return conv1d(padded, kernel[::-1].swapaxes(1, 2)), kernel_gradient.reshape(kernel.shape)


_conv_by_patches.defvjp(lambda *inputs: (_conv_by_patches(*inputs), inputs), _patches_backward)


def _conv_by_tiles(x: jax.Array, kernel: jax.Array, tile: int) -> jax.Array:
    """Overlap-save: transforms short tiles, mixes channels per frequency, and transforms back."""
    batch, time, inputs = x.shape
    size, _, outputs = kernel.shape
    length, hop = time - size + 1, tile - size + 1
    count = -(-length // hop)
    of_signal, of_kernel, inverse = (jnp.asarray(m, x.dtype) for m in _transforms(tile, size))

    padded = jnp.pad(x, ((0, 0), (0, (count + 1) * hop - time), (0, 0)))
    hops = padded.reshape(batch, count + 1, hop, inputs).transpose(2, 0, 1, 3)
    tiles = jnp.concatenate([hops[:, :, :-1], hops[: size - 1, :, 1:]])  # [tile, batch, count, in]

    spectra = (of_signal @ tiles.reshape(tile, -1)).reshape(-1, batch * count, inputs)
    weights = (of_kernel @ kernel.reshape(size, -1)).reshape(-1, inputs, outputs)
    y = inverse @ (spectra @ weights).reshape(len(spectra), -1)
    y = y.reshape(hop, batch, count, outputs).transpose(1, 2, 0, 3)
    return y.reshape(batch, count * hop, outputs)[:, :length]


def _transforms(tile: int, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns real matrices for which `inverse @ ((of_signal @ x) * (of_kernel @ w))` correlates.

    With a bin of the signal a - ib and of the kernel c - id, the correlation's bin is
    (ac + bd) - i(bc - ad). Gauss's trick gets both parts from three products: p = (a + b)c,
    q = a(c + d) and r = b(c - d) make them p - r and p - q. The two real bins need one each.

    Returns:
        Matrices of shapes [products, tile], [products, size] and [tile - size + 1, products].
    """
    angles = 2 * np.pi * np.outer(np.arange(1, tile // 2), np.arange(tile)) / tile
    cos, sin = np.cos(angles), np.sin(angles)
    real_bins = np.stack([np.ones(tile), (-1.0) ** np.arange(tile)])
    of_signal = np.vstack([real_bins, cos + sin, cos, sin])
    of_kernel = np.vstack([real_bins, cos, cos + sin, cos - sin])
    inverse = np.vstack([real_bins, 2 * (cos + sin), -2 * sin, -2 * cos]).T / tile
    return of_signal, of_kernel[:, :size], inverse[: tile - size + 1]
