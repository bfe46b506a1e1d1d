"""Counts the pairs of matching templates in a series, for sample entropy."""

import operator
from functools import reduce

import jax
import jax.numpy as jnp
from jax import lax

from jaxfd.dsp.per_signal import take

_LAGS = 32  # In a tile; their comparisons share one integer.
_STARTS = 256  # Templates in a tile.
_Counts = tuple[jax.Array, jax.Array]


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
    time, width = len(series), _STARTS + dimension
    templates = length - dimension
    series = jnp.where(jnp.arange(time) < length, series, jnp.nan)  # A NaN matches nothing.
    series = jnp.pad(series, (0, width + _LAGS + 1), constant_values=jnp.nan)

    def compare(start: jax.Array, first_lag: jax.Array) -> jax.Array:
        here, there = take(series, start, width), take(series, start + first_lag, width + _LAGS)
        close = jnp.zeros(width, jnp.uint32)
        for bit in range(_LAGS):
            near = jnp.abs(there[bit : bit + width] - here) <= radius
            close = jnp.where(near, close | jnp.uint32(1 << bit), close)
        return close

    def add_block(block: jax.Array, counts: _Counts) -> _Counts:
        start = block * _STARTS

        # A tile is counted one step after it is compared. Otherwise XLA would fuse the
        # comparisons into each of their uses, and take twenty times as long.
        def add_tile(
            tile: jax.Array, state: tuple[jax.Array, _Counts]
        ) -> tuple[jax.Array, _Counts]:
            close, (shorter, longer) = state
            match = reduce(operator.and_, (close[k : k + _STARTS] for k in range(dimension)))
            shorter += lax.population_count(match)
            longer += lax.population_count(match & close[dimension:])
            return compare(start, 1 + tile * _LAGS), (shorter, longer)

        tiles = -((start - templates) // _LAGS)
        return lax.fori_loop(0, tiles + 1, add_tile, (jnp.zeros(width, jnp.uint32), counts))[1]

    none = jnp.zeros(_STARTS, jnp.uint32)
    shorter, longer = lax.fori_loop(0, -(-templates // _STARTS), add_block, (none, none))

    # The last short template has no next sample, so its matches do not count.
    last = take(series, templates, dimension)
    near_last = (jnp.abs(series[k : k + time] - last[k]) <= radius for k in range(dimension))
    extra = jnp.sum(reduce(operator.and_, near_last)) - 1
    return shorter.astype(jnp.float32).sum() - extra, longer.astype(jnp.float32).sum()
