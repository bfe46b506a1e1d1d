"""Pooling by reshaping, which on a CPU is much faster than `reduce_window`."""

import jax
import jax.numpy as jnp


def pools(x: jax.Array, size: int) -> jax.Array:
    """[batch, time, channels] -> [batch, time // size, size, channels], less the remainder."""
    batch, time, channels = x.shape
    return x[:, : time - time % size].reshape(batch, time // size, size, channels)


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
