"""Counts the pairs of matching templates in a series, for sample entropy."""

import operator
from functools import reduce

import jax
import jax.numpy as jnp
from jax import lax

_BITS = 32  # Lags whose comparisons share one integer.
_ROWS = 4  # Such integers for each sample of a tile.
_STARTS = 256  # Templates in a tile.


def count_matches(
    series: jax.Array, length: jax.Array, radius: jax.Array, dimension: int
) -> tuple[jax.Array, jax.Array]:
    """Counts the pairs of templates that differ nowhere by more than `radius`.

    The pairs are taken in tiles of starts and lags. Each comparison of two samples is one bit, so
    a few ANDs of neighbouring integers match whole templates at 32 lags.

    Args:
        series: Samples, [time], of which the first `length` count.
        length: Traced, so that all scales share one program.
        radius: The largest difference that matches.
        dimension: Samples in the shorter templates.

    Returns:
        Matches over `dimension` samples and over one more, among `length - dimension` templates.
    """
    time, width, lags = len(series), _STARTS + dimension, _ROWS * _BITS
    templates = length - dimension
    series = jnp.where(jnp.arange(time) < length, series, jnp.nan)  # A NaN matches nothing.
    series = jnp.pad(series, (0, width + lags), constant_values=jnp.nan)

    def add_tile(state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        start, lag, shorter, longer = state
        here = lax.dynamic_slice_in_dim(series, start, width)
        there = lax.dynamic_slice_in_dim(series, start + lag, width + lags)
        rows = jnp.stack([there[r * _BITS : (r + 1) * _BITS + width] for r in range(_ROWS)])
        close = jnp.zeros((_ROWS, width), jnp.uint32)
        for bit in range(_BITS):
            near = jnp.abs(rows[:, bit : bit + width] - here) <= radius
            close = jnp.where(near, close | jnp.uint32(1 << bit), close)
        match = reduce(operator.and_, (close[:, k : k + _STARTS] for k in range(dimension)))
        shorter += lax.population_count(match)
        longer += lax.population_count(match & close[:, dimension:])
        more = start + lag + lags <= templates
        return (
            jnp.where(more, start, start + _STARTS),
            jnp.where(more, lag + lags, 1),
            shorter,
            longer,
        )

    none = jnp.zeros((_ROWS, _STARTS), jnp.uint32)
    state = (jnp.int32(0), jnp.int32(1), none, none)
    _, _, shorter, longer = lax.while_loop(lambda state: state[0] < templates, add_tile, state)

    # The last short template has no next sample, so its matches do not count.
    last = lax.dynamic_slice_in_dim(series, templates, dimension)
    near_last = (jnp.abs(series[k : k + time] - last[k]) <= radius for k in range(dimension))
    extra = jnp.sum(reduce(operator.and_, near_last)) - 1
    return shorter.astype(jnp.float32).sum() - extra, longer.astype(jnp.float32).sum()
