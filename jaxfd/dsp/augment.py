"""Random changes to a training window that leave its class alone."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

_BANDS = 8
_TAPS = 8  # Samples that each interpolated value is made from.
_PHASES = 256  # Steps between neighbouring samples at which the filter is tabulated.


@dataclass(frozen=True)
class Augmentation:
    """How far each change may go; the `augment` keys of the config. Zero switches one off."""

    speed: float = 0.0
    gain_db: float = 0.0
    equalizer_db: float = 0.0
    noise: float = 0.0
    flip: bool = False

    def span(self, window: int) -> int:
        """Returns how many samples a window can take up at the fastest playback."""
        return int(np.ceil(window * (1 + self.speed)))


def augment(
    key: jax.Array, source: jax.Array, available: jax.Array, window: int, limits: Augmentation
) -> jax.Array:
    """Makes one randomly changed window.

    Args:
        key: Decides the changes.
        source: Samples from the window's start on, [limits.span(window), channels].
        available: How many of them belong to the window's stretch, at least `window`.
            The rest are never read.
        window: Samples to return.
        limits: The size of the changes.

    Returns:
        The window, [window, channels].
    """
    speed_key, band_key, gain_key, level_key, noise_key, flip_key = jax.random.split(key, 6)
    signal = source[:window]
    if limits.speed:
        fastest = jnp.minimum(1 + limits.speed, available / window)
        speed = jax.random.uniform(speed_key, minval=1 - limits.speed, maxval=fastest)
        signal = interpolate(source, speed * jnp.arange(window), last=available - 1)

    if not (limits.equalizer_db or limits.noise or limits.gain_db or limits.flip):
        return signal

    # A sensor's offset is no vibration, so it is neither amplified nor negated.
    offset = signal.mean(0)
    vibration = signal - offset
    if limits.equalizer_db:
        band_db = jax.random.uniform(band_key, (_BANDS,), minval=-1) * limits.equalizer_db
        vibration = equalize(vibration, band_db)
    if limits.noise:
        level = jax.random.uniform(level_key, maxval=limits.noise) * vibration.std(0)
        vibration += level * jax.random.normal(noise_key, signal.shape)
    if limits.gain_db:
        vibration *= 10 ** (jax.random.uniform(gain_key, minval=-1) * limits.gain_db / 20)
    if limits.flip:
        vibration *= jax.random.rademacher(flip_key, (), signal.dtype)
    return vibration + offset


def equalize(signal: jax.Array, band_db: jax.Array) -> jax.Array:
    """Filters a signal, [time, channels], as another load or mounting would colour it.

    The gains in dB, [bands], lie evenly from 0 Hz to half the rate. The filter is the shortest
    symmetric one that passes through them all.
    """
    reach = len(band_db) - 1
    # Its response is the sum over lags of weight * cos(lag * frequency).
    cosines = np.cos(np.pi * np.outer(np.arange(reach + 1), np.arange(reach + 1)) / reach)
    weights = (np.linalg.inv(cosines) * 10 ** (band_db / 20)).sum(1)
    padded = jnp.pad(signal, ((reach, reach), (0, 0)), mode="reflect")

    def shifted(lag: int) -> jax.Array:
        return padded[reach + lag : reach + lag + len(signal)]

    terms = (weights[lag] / 2 * (shifted(lag) + shifted(-lag)) for lag in range(1, reach + 1))
    return sum(terms, weights[0] * signal)


def interpolate(signal: jax.Array, positions: jax.Array, *, last: jax.Array | int) -> jax.Array:
    """Reads a signal between its samples with a Lanczos filter.

    Straight lines would dull the resonances that carry a fault's impacts.

    Args:
        signal: Samples, [time, channels].
        positions: Fractional sample numbers, [n].
        last: The last sample that may be read. Both ends repeat outwards.

    Returns:
        Values, [n, channels].
    """
    offsets = np.arange(_TAPS) - (_TAPS // 2 - 1)
    distance = offsets - np.arange(_PHASES + 1)[:, None] / _PHASES
    table = np.sinc(distance) * np.sinc(distance / (_TAPS // 2))
    table /= table.sum(1, keepdims=True)

    whole = jnp.floor(positions)
    phase = jnp.round((positions - whole) * _PHASES).astype(int)
    neighbours = signal[jnp.clip(whole.astype(int)[:, None] + offsets, 0, last)]
    return (neighbours * jnp.asarray(table, signal.dtype)[phase][..., None]).sum(1)
