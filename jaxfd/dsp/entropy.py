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
from jax import lax

from jaxfd.dsp.matches import count_matches
from jaxfd.dsp.per_signal import (
    centre,
    check_at_least,
    check_signals,
    dot,
    map_signals,
    rescale,
    total,
)
from jaxfd.errors import UserError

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

    def at_scale(sums: jax.Array, scale: jax.Array) -> jax.Array:
        length = (time - scale + 1) // scale
        t = jnp.arange(time)
        offset = t % scale

        def mean(values: jax.Array) -> jax.Array:
            inside = jnp.where(t < length * scale, values, 0)
            return (jax.ops.segment_sum(inside, offset, scales) / length)[offset]

        centred = sums - mean(sums)
        deviation = jnp.sqrt(mean(centred**2))
        letters = sum((centred >= edge * deviation).astype(jnp.int32) for edge in edges)
        letters = jnp.pad(letters, (0, reach * scales))
        word = offset
        for k in range(dimension):
            word = word * classes + lax.dynamic_slice_in_dim(letters, k * delay * scale, time)
        words = length - reach
        counts = jnp.zeros(scales * patterns).at[word].add((t < words * scale).astype(jnp.float32))
        return _shannon(counts, words) / scale

    return map_signals(lambda signal: _over_scales(at_scale, centre(rescale(signal)[0]), scales), x)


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
    _check_patterns(patterns, f"Permutations in dimension {dimension}")
    check_signals(x, scales * (reach + 1), f"Permutation entropy up to scale {scales}")
    time = x.shape[-1]

    def at_scale(sums: jax.Array, scale: jax.Array) -> jax.Array:
        series = sums[jnp.arange(time) * scale]
        samples = [series[k * delay : time - reach + k * delay] for k in range(dimension)]
        word = jnp.zeros(time - reach, jnp.int32)
        for k, sample in enumerate(samples):  # The Lehmer code numbers the permutations.
            word = word * (dimension - k) + sum(later < sample for later in samples[k + 1 :])
        words = time // scale - reach
        counts = jnp.zeros(patterns).at[word].add((jnp.arange(time - reach) < words) * 1.0)
        return _shannon(counts, words) / math.log(patterns)

    return map_signals(lambda signal: _over_scales(at_scale, signal - signal[0], scales), x)


@partial(jax.jit, static_argnames=("scales", "dimension", "tolerance"))
def multiscale_sample_entropy(
    x: jax.Array, *, scales: int = 20, dimension: int = 2, tolerance: float = 0.15
) -> jax.Array:
    """Returns ln(B / A) of each scale's coarse series at offset 0 (Costa et al., 2002).

    B and A count the pairs of templates that match over `dimension` samples and over one more.
    Both are raised to at least one. Time grows with the square of the length, but memory does not.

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

        def at_scale(sums: jax.Array, scale: jax.Array) -> jax.Array:
            series = sums[jnp.arange(time) * scale]
            shorter, longer = count_matches(series, time // scale, radius * scale, dimension)
            return jnp.log(jnp.maximum(shorter, 1) / jnp.maximum(longer, 1))

        return _over_scales(at_scale, signal, scales)

    return map_signals(entropies, x)


def _check_patterns(patterns: int, source: str) -> None:
    if patterns > _MOST_PATTERNS:
        raise UserError(f"{source} make {patterns:,} patterns; the limit is {_MOST_PATTERNS:,}.")


def _over_scales(
    at_scale: Callable[[jax.Array, jax.Array], jax.Array], signal: jax.Array, scales: int
) -> jax.Array:
    """Stacks `at_scale(sums, scale)`, where sums[t] adds up `scale` samples from t on."""
    padded = jnp.pad(signal, (0, scales))

    def step(sums: jax.Array, scale: jax.Array) -> tuple[jax.Array, jax.Array]:
        sums += lax.dynamic_slice_in_dim(padded, scale - 1, len(signal))
        return sums, at_scale(sums, scale)

    return lax.scan(step, jnp.zeros_like(signal), jnp.arange(1, scales + 1))[1]


def _shannon(counts: jax.Array, words: jax.Array) -> jax.Array:
    """Returns the sum of -p ln p over the last axis, where p = counts / words."""
    return total(counts * jnp.log(words / jnp.maximum(counts, 1))) / words
