"""Two-dimensional convolution, spelled in the way that is fastest for the platform and shape.

On a CPU, XLA's own convolution has a slow gradient, over ten times slower still inside a
compiled loop. All three CPU spellings here reduce to matrix products.
"""

import jax
import jax.numpy as jnp
import numpy as np

from jaxfd.layers.fence import fence, transpose
from jaxfd.layers.products import matmul
from jaxfd.layers.spelling import tuned_for_cpu
from jaxfd.layers.tile_transforms import padded_transforms, transforms

_FEW_CHANNELS = 8  # Fewer do not fill a vector register.
_TILE = 6  # Winograd's, for 3 taps: 36 products give 16 outputs, instead of 144.
_LONGEST_SPECTRUM = 256  # Pixels. Transforming a whole axis takes time in their square.


def conv2d(
    x: jax.Array, kernel: jax.Array, *, stride: int = 1, padding: int = 0, dilation: int = 1
) -> jax.Array:
    """Cross-correlates, in the dtype of `x`.

    Args:
        x: Images, [batch, rows, columns, in].
        kernel: Weights, [size, size, in, out].
        stride: Pixels from one output to the next.
        padding: Zeros on every side of each image.
        dilation: Pixels from one tap to the next.

    Returns:
        Outputs, [batch, rows, columns, out], where an axis of n pixels has become one of
        (n + 2 * padding - dilation * (size - 1) - 1) // stride + 1.
    """
    dtype, kernel = x.dtype, kernel.astype(x.dtype)
    if not tuned_for_cpu(x):
        return jax.lax.conv_general_dilated(
            x,
            kernel,
            (stride, stride),
            [(padding, padding)] * 2,
            rhs_dilation=(dilation, dilation),
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )
    # Sums are kept in float32, as on an accelerator. In bfloat16 the transforms would cancel badly.
    x, kernel = x.astype(jnp.float32), kernel.astype(jnp.float32)
    kernel = jax.lax.pad(kernel, np.float32(0), [(0, 0, dilation - 1)] * 2 + [(0, 0, 0)] * 2)
    transformable = stride == 1 and x.shape[-1] >= _FEW_CHANNELS
    if transformable and len(kernel) == 3:
        y = _conv_by_tiles(x, kernel, padding)
    elif transformable and len(kernel) > 3 and max(x.shape[1:3]) <= _LONGEST_SPECTRUM:
        y = _conv_by_spectra(x, kernel, padding)
    else:
        y = _conv_by_patches(x, kernel, stride, padding)
    return y.astype(dtype)


def _tiles(x: jax.Array, tile: int, hop: int, padding: int, counts: list[int]) -> jax.Array:
    """Cuts overlapping squares: [batch, rows, columns, in] -> [tile, tile, batch, *counts, in]."""
    reach = range(-(-tile // hop))  # The hops that a tile covers.
    rows, columns = (count + reach[-1] for count in counts)
    after = rows * hop - x.shape[1] - padding, columns * hop - x.shape[2] - padding
    x = jax.lax.pad(x, np.float32(0), [(0, 0, 0), *((padding, n, 0) for n in after), (0, 0, 0)])
    x = fence(x.reshape(len(x), rows, hop, columns, hop, -1)).transpose(2, 4, 0, 1, 3, 5)
    x = jnp.concatenate([x[: tile - i * hop, :, :, i : i + counts[0]] for i in reach], 0)
    return jnp.concatenate([x[:, : tile - i * hop, :, :, i : i + counts[1]] for i in reach], 1)


def _conv_by_patches(x: jax.Array, kernel: jax.Array, stride: int, padding: int) -> jax.Array:
    size, _, inputs, outputs = kernel.shape
    counts = [(length + 2 * padding - size) // stride + 1 for length in x.shape[1:3]]
    patches = _tiles(x, size, stride, padding, counts)
    weights = kernel.reshape(-1, outputs)
    if inputs < _FEW_CHANNELS:  # Then the copying runs along the pixels.
        y = matmul(jnp.moveaxis(patches, -1, 2).reshape(len(weights), -1).T, weights)
    else:
        y = matmul(fence(patches.transpose(2, 3, 4, 0, 1, 5)).reshape(-1, len(weights)), weights)
    return y.reshape(len(x), *counts, outputs)


def _conv_by_tiles(x: jax.Array, kernel: jax.Array, padding: int) -> jax.Array:
    """Transforms small tiles, mixes channels per product, and transforms back."""
    size, _, inputs, outputs = kernel.shape
    hop = _TILE - size + 1
    rows, columns = (length + 2 * padding - size + 1 for length in x.shape[1:3])
    counts = [-(-rows // hop), -(-columns // hop)]
    of_signal, of_kernel, inverse = (np.kron(one, one) for one in transforms(_TILE, size))

    spectra = _transform(of_signal, _tiles(x, _TILE, hop, padding, counts))
    weights = _transform(of_kernel, kernel).reshape(-1, inputs, outputs)
    y = _transform(inverse, matmul(spectra.reshape(len(spectra), -1, inputs), weights))
    y = transpose(y.reshape(hop, hop, len(x), *counts, outputs), 2, 3, 0, 4, 1, 5)
    return y.reshape(len(x), counts[0] * hop, -1, outputs)[:, :rows, :columns]


def _conv_by_spectra(x: jax.Array, kernel: jax.Array, padding: int) -> jax.Array:
    """The same with each image as one tile, for wide kernels."""
    size, _, inputs, outputs = kernel.shape
    axes = (padded_transforms(length, size, padding) for length in x.shape[1:3])
    of_signal, of_kernel, inverse = zip(*axes, strict=True)

    def along_both(matrices: tuple[np.ndarray, ...], z: jax.Array) -> jax.Array:
        """Transforms the two leading axes of `z`, and leaves them swapped."""
        first, second = matrices
        z = _transform(first, z).reshape(len(first), second.shape[1], -1)
        return _transform(second, transpose(z, 1, 0, 2))

    spectra = along_both(of_signal, transpose(x, 1, 2, 0, 3)).reshape(-1, len(x), inputs)
    weights = along_both(of_kernel, kernel).reshape(-1, inputs, outputs)
    y = along_both(inverse[::-1], matmul(spectra, weights))
    return transpose(y.reshape(len(y), -1, len(x), outputs), 2, 0, 1, 3)


def _transform(matrix: np.ndarray, x: jax.Array) -> jax.Array:
    """[m, n] @ `x` as [n, the rest]"""
    return matmul(jnp.asarray(matrix, x.dtype), x.reshape(matrix.shape[1], -1))
