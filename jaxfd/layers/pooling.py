"""Pooling by reshaping, which on a CPU is much faster than `reduce_window`."""

import jax
import jax.numpy as jnp
import numpy as np


def pools(x: jax.Array, size: int) -> jax.Array:
    """Divides each inner axis of [batch, ..., channels] into two, [n // size, size].

    Remainders are dropped.
    """
    counts = [length // size for length in x.shape[1:-1]]
    whole = x[:, *(slice(count * size) for count in counts)]
    return whole.reshape(x.shape[0], *(n for count in counts for n in (count, size)), x.shape[-1])


def band_means(x: jax.Array, bands: int) -> jax.Array:
    """[batch, frames, bins, channels] -> [batch, bands, channels], in float32.

    The bands are equally wide, and each takes every bin that it touches. So they share bins where
    they do not divide them, as in PyTorch's adaptive pooling.
    """
    bins, band = np.arange(x.shape[2]), np.arange(bands)[:, None]
    touches = (bins * bands < (band + 1) * len(bins)) & ((bins + 1) * bands > band * len(bins))
    weights = np.float32(touches / touches.sum(1, keepdims=True))
    return jnp.matmul(weights, x.mean(1, dtype=jnp.float32), precision="highest")


def maximum(x: jax.Array, axis: int) -> jax.Array:
    """`x.max(axis)` with a gradient that can be trusted under `jit`.

    The gradient of `max` finds the winner by comparing `x` with its maximum. XLA may compute `x`
    a second time for that, with a multiply-add rounded differently, and then nothing is equal.
    """
    winner = jax.nn.one_hot(x.argmax(axis), x.shape[axis], dtype=bool, axis=axis)
    return jnp.where(winner, x, 0).sum(axis)


def overlapping_max_pool(x: jax.Array) -> jax.Array:
    """Takes maxima of three samples around every other one. The first wins a tie.

    [batch, time, channels] -> [batch, ceil(time / 2), channels]
    """
    padded = jnp.pad(x, ((0, 0), (1, 1 + x.shape[1] % 2), (0, 0)), constant_values=-jnp.inf)
    pairs = pools(padded, 2)
    best = pairs[:, :-1, 0]
    for member in pairs[:, :-1, 1], pairs[:, 1:, 0]:
        best = jnp.where(member > best, member, best)
    return best
