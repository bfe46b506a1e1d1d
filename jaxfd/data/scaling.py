"""Brings raw windows to about unit size."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxfd.types import Recording

SCALINGS = ("training", "window")


def fit_scaling(recordings: Sequence[Recording]) -> dict[str, np.ndarray]:
    """Returns the `mean` and `std` of each channel over all samples, each [channels]."""
    count = sum(recording.length for recording in recordings)
    mean = sum(recording.signal.sum(0, dtype=np.float64) for recording in recordings) / count
    variance = sum(np.square(recording.signal - mean).sum(0) for recording in recordings) / count
    std = np.where(variance > 0, np.sqrt(variance), 1)
    return {"mean": np.asarray(mean, np.float32), "std": std.astype(np.float32)}


def scale(windows: jax.Array, fitted: dict[str, jax.Array], kind: str) -> jax.Array:
    """Scales windows, [batch, time, channels].

    `training` applies the fitted mean and deviation. `window` then standardises each window by
    itself, so that loudness says nothing.
    """
    windows = (windows - fitted["mean"]) / fitted["std"]
    if kind == "window":
        windows -= windows.mean(1, keepdims=True)
        windows *= jax.lax.rsqrt(jnp.square(windows).mean(1, keepdims=True) + 1e-12)
    return windows
