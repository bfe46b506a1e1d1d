"""Dispersion, permutation and sample entropy, at one time scale or many.

At scale s, the coarse series of offset o holds the means of samples o + js to o + (j + 1)s. Every
entropy is 0 for a constant signal, and NaN for one that holds a NaN or an infinity.
"""

import math
from collections.abc import Callable
from functools import partial
from statistics import NormalDist

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxfd.dsp.matches import count_matches
from jaxfd.dsp.per_signal import (
    centre,
    check_at_least,
    check_signals,
    count_values,
    dot,
    map_signals,
    rescale,
    stored,
    take,
)
from jaxfd.errors import UserError

_ROW = 128  # Samples; long enough for vector instructions.
_MOST_PATTERNS = 2**20  # Each has a counter.


@partial(jax.jit, static_argnames=("dimension", "classes", "delay"))
def dispersion_entropy(
    x: jax.Array, *, dimension: int = 3, classes: int = 6, delay: int = 1
) -> jax.Array:
    """Returns `composite_dispersion_entropy` at scale 1: [..., time] to [...]."""
    return composite_dispersion_entropy(
        x, scales=1, dimension=dimension, classes=classes, delay=delay
    )[..., 0]


@partial(jax.jit, static_argnames=("dimension", "delay"))
def permutation_entropy(x: jax.Array, *, dimension: int = 3, delay: int = 1) -> jax.Array:
    """Returns `multiscale_permutation_entropy` at scale 1: [..., time] to [...]."""
    return multiscale_permutation_entropy(x, scales=1, dimension=dimension, delay=delay)[..., 0]


@partial(jax.jit, static_argnames=("dimension", "tolerance"))
def sample_entropy(x: jax.Array, *, dimension: int = 2, tolerance: float = 0.15) -> jax.Array:
    """Returns `multiscale_sample_entropy` at scale 1: [..., time] to [...]."""
    return multiscale_sample_entropy(x, scales=1, dimension=dimension, tolerance=tolerance)[..., 0]


@partial(jax.jit, static_argnames=("scales", "dimension", "classes", "delay"))
def composite_dispersion_entropy(
    x: jax.Array, *, scales: int = 20, dimension: int = 3, classes: int = 6, delay: int = 1
) -> jax.Array:
    """Returns the mean dispersion entropy of each scale's coarse series, in nats.

    Scale s has s series of (time - s + 1) // s samples. Each is standardised by itself and cut
    into classes that are equally likely under a normal law (Rostaghi and Azami, 2016).

    Args:
        x: Signals, [..., time].
        scales: The coarsest scale.
        dimension: Samples in a word.
        classes: Amplitude classes.
        delay: Coarse samples from one of a word's samples to the next.

    Returns:
        Entropies at scales 1 to `scales`, [..., scales]; at most dimension * ln(classes).
    """
    check_at_least(1, scales=scales, dimension=dimension, delay=delay)
    check_at_least(2, classes=classes)
    patterns, reach = classes**dimension, (dimension - 1) * delay
    _check_patterns(patterns, f"{classes} classes in dimension {dimension}")
    check_signals(x, scales * (reach + 2) - 1, f"Dispersion entropy up to scale {scales}")
    time = x.shape[-1]
    edges = [NormalDist().inv_cdf(k / classes) for k in range(1, classes)]

    # Samples lie in rows that start a multiple of the scale apart, so a column has one offset.
    width = _ROW * -(-4 * scales // _ROW)
    rows, column = -(-time // (width - scales + 1)), jnp.arange(width)

    def at_scale(sums: jax.Array, scale: jax.Array) -> jax.Array:
        length, period = (time - scale + 1) // scale, width // scale * scale
        starts, offset = jnp.arange(rows) * period, column % scale
        t = starts[:, None] + jnp.where(column < period, column, time)
        member = (offset == jnp.arange(scales)[:, None]).astype(jnp.float32)

        def mean(values: jax.Array) -> jax.Array:
            by_column = jnp.where(t < length * scale, values, 0).sum(axis=0)
            return dot(dot(member, by_column) / length, member)

        in_rows = jax.vmap(partial(take, sums, size=width))
        samples = [in_rows(starts + k * delay * scale) for k in range(dimension)]
        middle = mean(samples[0])
        deviation = jnp.sqrt(mean((samples[0] - middle) ** 2))
        word = offset
        for sample in samples:
            word = word * classes + sum(sample - middle >= edge * deviation for edge in edges)
        words = length - reach
        counts = count_values(word, scales * patterns, where=t < words * scale)
        return _shannon(counts, words) / scale

    def entropies(signal: jax.Array) -> jax.Array:
        size = time + width + reach * scales  # The last row's words run past the end.
        return _over_scales(at_scale, centre(rescale(signal)[0]), scales, size)

    return map_signals(entropies, x)


@partial(jax.jit, static_argnames=("scales", "dimension", "delay"))
def multiscale_permutation_entropy(
    x: jax.Array, *, scales: int = 20, dimension: int = 3, delay: int = 1
) -> jax.Array:
    """Returns the entropy of rank patterns (Bandt and Pompe, 2002), over ln(dimension!).

    Each scale has one coarse series, at offset 0. Of equal samples, the earlier ranks lower.

    Args:
        x: Signals, [..., time].
        scales: The coarsest scale.
        dimension: Samples in a pattern.
        delay: Coarse samples from one of a pattern's samples to the next.

    Returns:
        Entropies from 0 to 1 at scales 1 to `scales`, [..., scales].
    """
    check_at_least(1, scales=scales, delay=delay)
    check_at_least(2, dimension=dimension)
    patterns, reach = math.factorial(dimension), (dimension - 1) * delay
    _check_patterns(patterns, f"Ranks in dimension {dimension}")
    check_signals(x, scales * (reach + 1), f"Permutation entropy up to scale {scales}")
    lengths = x.shape[-1] // np.arange(1, scales + 1)
    # The coarse series lie end to end, and a word that spans two of them does not count.
    owners = jnp.concatenate([jnp.full(length, i) for i, length in enumerate(lengths)])
    owner, inside = owners[:-reach], owners[:-reach] == owners[reach:]

    def entropies(signal: jax.Array) -> jax.Array:
        series = _coarse_sums(signal, scales)
        samples = [series[k * delay : k * delay + len(owner)] for k in range(dimension)]
        word = owner
        for k, sample in enumerate(samples):  # The Lehmer code numbers the permutations.
            word = word * (dimension - k) + sum(later < sample for later in samples[k + 1 :])
        counts = count_values(word, scales * patterns, where=inside).reshape(scales, patterns)
        return jax.vmap(_shannon)(counts, counts.sum(axis=1)) / math.log(patterns)

    return map_signals(entropies, x)


@partial(jax.jit, static_argnames=("scales", "dimension", "tolerance"))
def multiscale_sample_entropy(
    x: jax.Array, *, scales: int = 20, dimension: int = 2, tolerance: float = 0.15
) -> jax.Array:
    """Returns ln(B / A) of each scale's coarse series at offset 0 (Costa et al., 2002).

    B and A count the pairs of templates that match over `dimension` samples and over one more.
    Each is taken as at least one. Time grows with the square of the length, but memory does not.

    Args:
        x: Signals, [..., time].
        scales: The coarsest scale.
        dimension: Samples in the shorter templates.
        tolerance: The largest difference that matches, in deviations of the signal at scale 1.

    Returns:
        Entropies at scales 1 to `scales`, [..., scales].
    """
    check_at_least(1, scales=scales, dimension=dimension)
    if not 0 <= tolerance < math.inf:
        raise UserError(f"tolerance must be finite and not negative, not {tolerance!r}.")
    check_signals(x, scales * (dimension + 2), f"Sample entropy up to scale {scales}")
    time = x.shape[-1]

    def entropies(signal: jax.Array) -> jax.Array:
        signal = centre(rescale(signal)[0])
        radius = tolerance * jnp.sqrt(dot(signal, signal) / time)

        series = jnp.pad(_coarse_sums(signal, scales), (0, time))

        def step(start: jax.Array, scale: jax.Array) -> tuple[jax.Array, jax.Array]:
            length = time // scale
            counts = count_matches(take(series, start, time), length, radius * scale, dimension)
            shorter, longer = jnp.maximum(jnp.stack(counts), 1)
            return start + length, jnp.log(shorter / longer)

        return lax.scan(step, jnp.int32(0), jnp.arange(1, scales + 1))[1]

    return map_signals(entropies, x)


def _check_patterns(patterns: int, source: str) -> None:
    if patterns > _MOST_PATTERNS:
        raise UserError(f"{source} make {patterns:,} patterns; the limit is {_MOST_PATTERNS:,}.")


def _coarse_sums(signal: jax.Array, scales: int) -> jax.Array:
    """Joins the coarse series of offset 0, each up to a constant and times its scale."""
    time = len(signal)
    sums = _over_scales(lambda sums, _: sums, signal - signal[0], scales, time)
    coarse = (sums[s - 1, : time // s * s : s] for s in range(2, scales + 1))
    return jnp.concatenate([signal, *coarse])


def _over_scales(
    at_scale: Callable[[jax.Array, jax.Array], jax.Array], signal: jax.Array, scales: int, size: int
) -> jax.Array:
    """Stacks `at_scale(sums, scale)`, where sums[t] adds `scale` samples from t on, for t < size.

    The order of the additions is fixed, so nearly equal sums rank alike wherever this runs.
    """
    padded = jnp.pad(signal, (0, size + scales - len(signal)))

    def step(sums: jax.Array, scale: jax.Array) -> tuple[jax.Array, jax.Array]:
        sums += take(padded, scale - 1, size)
        return sums, at_scale(sums, scale)

    return lax.scan(step, jnp.zeros(size), jnp.arange(1, scales + 1))[1]


def _shannon(counts: jax.Array, words: jax.Array) -> jax.Array:
    """Returns the sum of -p ln p, where p = counts / words."""
    return jnp.sum(stored(counts * jnp.log(words / jnp.maximum(counts, 1)))) / words
