"""Describes how a window sounds, so that one can be told from all that came before."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxfd.dsp.stft import magnitudes

_BAND = 0.78  # Of half the rate. Above it, recorders and resamplers differ more than machines.
_FLOOR = 1e-3  # Of the spectrum of white noise at the usual level.
_COARSE, _MEDIUM, _FINE, _FINE_BINS = 64, 512, 2048, 256


def signature(signals: jax.Array) -> jax.Array:
    """Describes signals, [..., time], whose usual deviation is about 1.

    Returns:
        [..., up to 482]: the `clipped_share`; the spectrum's contrast, which is least for white
        noise; the mean; and then logarithms of the spectrum, of its lowest part at a finer
        resolution, and of how impulsive each broad band is.
    """
    clipped = clipped_share(signals)[..., None]
    signals -= (mean := signals.mean(-1, keepdims=True))
    if (time := signals.shape[-1]) < _COARSE:
        signals = jnp.pad(signals, [(0, 0)] * (signals.ndim - 1) + [(0, _COARSE - time)])

    def spectra(longest: int, most: int = _MEDIUM) -> jax.Array:
        frame = min(longest, signals.shape[-1]) // 2 * 2
        bins = min(most, int(_BAND * frame / 2))
        return magnitudes(signals, frame=frame, hop=frame // 2, bins=bins) / frame**0.5 + _FLOOR

    parts = [spectra(_MEDIUM), spectra(_FINE, _FINE_BINS)] if time > _MEDIUM else [spectra(_MEDIUM)]
    spectrum = jnp.log(jnp.concatenate([part.mean(-2) for part in parts], -1))
    coarse = spectra(_COARSE)
    impulsive = jnp.log((coarse * coarse).mean(-2)) / 2 - jnp.log(coarse).mean(-2)
    contrast = spectrum.std(-1, keepdims=True)
    return jnp.concatenate([clipped, contrast, mean, spectrum, impulsive], -1)


def clipped_share(signals: Any) -> Any:
    """Returns the share of samples that repeat the lowest or the highest: [..., time] -> [...].

    It takes NumPy and JAX arrays alike. A constant gives 1.
    """
    ends = (signals == signals.min(-1, keepdims=True)) | (signals == signals.max(-1, keepdims=True))
    time = signals.shape[-1]
    return (ends.astype("float32").sum(-1) - 2) / max(time - 2, 1)
