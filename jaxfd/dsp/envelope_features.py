"""The features that analysts of bearings look at first."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxfd.dsp.envelope import envelope
from jaxfd.dsp.per_signal import check_signals
from jaxfd.dsp.statistics import STATISTICS, statistical_features

_BANDS = 64
_LOWEST_CARRIER = 1 / 24  # Cycles a sample: 500 Hz at 12 kHz, above the shaft's first harmonics.


@jax.jit
def envelope_features(x: jax.Array) -> jax.Array:
    """Describes signals, [..., time], without knowing their bearing or speed.

    Returns:
        The deviation, range, skewness, kurtosis and crest factor; then the envelope spectrum's
        peak, relative to the mean envelope, in each of up to 64 equal bands that reach to a
        sixteenth of the sampling rate. [..., 5 + bands]
    """
    check_signals(x, 16, "An envelope spectrum")
    time, named = (
        x.shape[-1],
        dict(zip(STATISTICS, jnp.unstack(statistical_features(x), axis=-1), strict=True)),
    )
    centred = x - named["mean"][..., None]
    crest = jnp.abs(centred).max(-1) / jnp.maximum(named["deviation"], 1e-30)
    shape = [*(named[key] for key in ("deviation", "range", "skewness", "kurtosis")), crest]

    carriers = jnp.fft.rfft(centred) * (np.fft.rfftfreq(time) >= _LOWEST_CARRIER)
    envelopes = envelope(jnp.fft.irfft(carriers, time))
    level = envelopes.mean(-1, keepdims=True)
    depth = (envelopes - level) / jnp.maximum(level, 1e-30)
    spectrum = jnp.abs(jnp.fft.rfft(depth * np.hanning(time))) * (4 / time)
    bands = min(_BANDS, time // 16)
    kept = spectrum[..., 1 : 1 + time // 16 // bands * bands]
    peaks = kept.reshape(*x.shape[:-1], bands, -1).max(-1)
    return jnp.concatenate([jnp.stack(shape, -1), peaks], -1)
