"""Descriptive statistics and histograms of a signal's amplitudes."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from jaxfd.dsp.per_signal import (
    check_at_least,
    check_signals,
    count_values,
    dot,
    map_signals,
    rescale,
)
from jaxfd.errors import UserError

STATISTICS = (
    "mean",
    "median",
    "mode",
    "sum",
    "range",
    "variance",
    "deviation",
    "standard_error",
    "skewness",
    "kurtosis",
    "minimum",
    "maximum",
)
_MODE_BINS = 100


@jax.jit
def statistical_features(x: jax.Array) -> jax.Array:
    """Returns the `STATISTICS` of each signal: [..., time] to [..., 12].

    The variance divides by time - 1. Skewness and excess kurtosis are corrected for bias, and are
    0 for a constant. The mode is the centre of the first fullest of 100 bins over the range.
    """
    check_signals(x, 4, "Kurtosis")
    return map_signals(_statistics, x)


def histogram_features(
    x: jax.Array, low: ArrayLike, high: ArrayLike, *, bins: ArrayLike, width: int | None = None
) -> jax.Array:
    """Counts each signal's samples in equal bins; those outside the range go to the end bins.

    Args:
        x: Signals, [..., time].
        low: The first bin's lower edge; broadcast to the leading axes of `x`.
        high: The last bin's upper edge, likewise. If it equals `low`, so do all the edges.
        bins: How many bins. It may be traced if `width` is given.
        width: The output's length, `bins` by default. All values of `bins` share one compilation.

    Returns:
        Counts in float32, [..., width], zero from `bins` on. They are NaN if a sample or limit is
        not finite, if `high` is below `low`, or if a traced `bins` is not from 1 to `width`.
    """
    if isinstance(bins, jax.core.Tracer):
        if width is None:
            raise UserError("A traced number of bins needs a width.")
    else:
        count = np.asarray(bins).item()
        check_at_least(1, bins=count)
        width = count if width is None else width
        check_at_least(count, width=width)
    return _histograms(x, low, high, bins, width)


@partial(jax.jit, static_argnames="width")
def _histograms(
    x: jax.Array, low: jax.Array, high: jax.Array, bins: jax.Array, width: int
) -> jax.Array:
    check_signals(x, 1, "A histogram")
    limits = (jnp.broadcast_to(limit, x.shape[:-1]).astype(jnp.float32) for limit in (low, high))
    counts = map_signals(partial(_histogram, bins=bins, width=width), x, *limits)
    return jnp.where((bins >= 1) & (bins <= width), counts, jnp.nan)


def _histogram(
    signal: jax.Array, low: jax.Array, high: jax.Array, *, bins: jax.Array | int, width: int
) -> jax.Array:
    span = high - low
    position = jnp.where(signal > low, (signal - low) * bins / span, 0)
    index = jnp.clip(position, 0, bins - 1).astype(jnp.int32)
    counts = count_values(index, width)
    return jnp.where(jnp.isfinite(span) & (span >= 0), counts, jnp.nan)


def _statistics(signal: jax.Array) -> jax.Array:
    n = float(len(signal))
    low, high = signal.min(), signal.max()
    fullest = jnp.argmax(_histogram(signal, low, high, bins=_MODE_BINS, width=_MODE_BINS))
    scaled, unit = rescale(signal)
    shift = scaled.mean()
    centred = scaled - shift
    mean = signal[0] + shift * unit
    spread = jnp.sqrt(dot(centred, centred) / (n - 1))
    deviation = spread * unit
    z = centred / jnp.where(spread > 0, spread, 1)
    fourth = dot(z * z, z * z) * (n * (n + 1) / (n - 1))
    values = {
        "mean": mean,
        "median": _median(signal),
        "mode": low + (fullest + 0.5) * (high - low) / _MODE_BINS,
        "sum": mean * n,
        "range": high - low,
        "variance": deviation**2,
        "deviation": deviation,
        "standard_error": deviation / n**0.5,
        "skewness": dot(z * z, z) * (n / ((n - 1) * (n - 2))),
        "kurtosis": jnp.where(spread > 0, (fourth - 3 * (n - 1) ** 2) / ((n - 2) * (n - 3)), 0),
        "minimum": low,
        "maximum": high,
    }
    return jnp.stack([values[name] for name in STATISTICS])


def _median(signal: jax.Array) -> jax.Array:
    """Finds the middle samples one bit at a time, which on a CPU is far quicker than sorting."""
    sign = jnp.uint32(1 << 31)
    bits = lax.bitcast_convert_type(signal, jnp.uint32)
    keys = jnp.where(bits >= sign, ~bits, bits | sign)  # In the order of the samples.
    ranks = jnp.array([(len(signal) - 1) // 2, len(signal) // 2])

    def settle(step: jax.Array, found: jax.Array) -> jax.Array:
        trial = found | (sign >> step.astype(jnp.uint32))
        return jnp.where(jnp.sum(keys < trial[:, None], axis=1) <= ranks, trial, found)

    found = lax.fori_loop(0, 32, settle, jnp.zeros(2, jnp.uint32))
    middle = jnp.where(found >= sign, found ^ sign, ~found)
    return lax.bitcast_convert_type(middle, jnp.float32).mean()
