"""From raw windows to a network's input: scaling, and the STFT if it is asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from jaxfd.data.windows import Grid, sample_windows
from jaxfd.dsp.stft import FLOOR, log_spectrogram
from jaxfd.errors import UserError, check_choice
from jaxfd.types import PyTree, Recording

_BLOCK = 2**18  # Samples of a channel that are summed at once.
_STOP_BAND = 3e-4  # Of the spectrum of white noise at the signal's level.


@dataclass(frozen=True)
class FrontEnd:
    """The `input` section of the config. Both feeds and `predict` apply the same one.

    Attributes:
        scaling: `training` standardises each channel by the training data's mean and deviation.
            `window` standardises each window by its own, so that loudness says nothing.
        transform: `waveform`; `stft` for a log spectrogram, standardised like the samples; or
            `spectrum` for its mean over the frames, with frequency in the place of time.
        frame: Samples in an STFT frame.
        hop: Samples between STFT frames.
    """

    scaling: str = "training"
    transform: str = "waveform"
    frame: int = 128
    hop: int = 80

    @classmethod
    def from_config(cls, config: ConfigDict) -> "FrontEnd":
        """Reads and checks the whole config's `input` section."""
        self = cls(**config.input)
        check_choice("input.scaling", self.scaling, ("training", "window"))
        check_choice("input.transform", self.transform, ("waveform", "stft", "spectrum"))
        fits = self.frame % 2 == 0 and self.hop <= self.frame <= config.data.window
        if self.transform != "waveform" and not fits:
            raise UserError(
                f"input.frame must be even, and from input.hop={self.hop} to "
                f"data.window={config.data.window}, not {self.frame}."
            )
        return self

    def shape(self, window: int, channels: int = 1) -> tuple[int, ...]:
        """Returns the shape of one window's output. Time comes first."""
        if self.transform == "stft":
            return window // self.hop, self.frame // 2, channels
        return window if self.transform == "waveform" else self.frame // 2, channels

    def fit(self, recordings: Sequence[Recording], grid: Grid) -> PyTree:
        """Returns what `__call__` needs to know about the training data."""
        blocks = (
            np.asarray(one.signal[start : start + _BLOCK])
            for one in recordings
            for start in range(0, one.length, _BLOCK)
        )
        fitted: PyTree = {"samples": _moments(blocks)}
        if self.transform != "waveform":
            windows = sample_windows(recordings, grid, most=max(1, 2**21 // grid.window))
            signals = np.stack([np.asarray(window.signal) for window in windows])
            spectra = np.asarray(_compiled_spectra(self, fitted, signals))
            # A filter's stop band is little more than rounding, which the logarithm would magnify.
            floor = np.float32(_STOP_BAND * self.frame**0.5)
            if np.median(spectra[..., self.frame * 7 // 16 :, :]) < np.log(floor):
                fitted["floor"] = floor
                spectra = np.asarray(_compiled_spectra(self, fitted, signals))
            fitted["spectra"] = _moments(one.reshape(-1, one.shape[-1]) for one in spectra)
        return fitted

    def __call__(self, fitted: PyTree, windows: jax.Array) -> jax.Array:
        """[batch, time, channels] -> [batch, *shape]"""
        inputs = self._unstandardised(fitted, windows)
        return inputs if self.transform == "waveform" else _standardise(inputs, fitted["spectra"])

    def _unstandardised(self, fitted: PyTree, windows: jax.Array) -> jax.Array:
        windows = _standardise(windows, fitted["samples"])
        if self.scaling == "window":
            windows -= windows.mean(1, keepdims=True)
            windows *= jax.lax.rsqrt(jnp.square(windows).mean(1, keepdims=True) + 1e-12)
        if self.transform == "waveform":
            return windows
        floor = fitted.get("floor", FLOOR)
        spectra = log_spectrogram(
            windows.swapaxes(1, 2), frame=self.frame, hop=self.hop, floor=floor
        )
        return jnp.moveaxis(spectra if self.transform == "stft" else spectra.mean(2), 1, -1)


_compiled_spectra = jax.jit(FrontEnd._unstandardised, static_argnums=0)


def _standardise(values: jax.Array, moments: PyTree) -> jax.Array:
    return (values - moments["mean"]) * (1 / moments["std"])


def _moments(blocks: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
    """Returns the `mean` and `std`, each [channels], of blocks [n, channels], in one pass."""
    counts, means, variances = zip(
        *((len(one), one.mean(0, dtype=float), one.var(0, dtype=float)) for one in blocks),
        strict=True,
    )
    mean = np.average(means, axis=0, weights=counts)
    variance = np.average(variances + np.square(means - mean), axis=0, weights=counts)
    std = np.where(variance > 0, np.sqrt(variance), 1)
    return {"mean": mean.astype(np.float32), "std": std.astype(np.float32)}
