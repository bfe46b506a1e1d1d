"""Spectra for people to look at, in NumPy and SciPy.

All are amplitude spectra under a Hann window, with each frame's mean removed: a sine of
amplitude A on a frequency bin has the height A.
"""

import numpy as np
import scipy.signal


def spectrogram(
    signal: np.ndarray, rate: float, *, frame_length: int = 256, max_frames: int = 1000
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cuts `signal`, [time], into frames that overlap by half, without padding.

    Where there would be more than `max_frames`, neighbours are averaged in power, so that
    every part of a long signal still counts. A short signal is a single frame.

    Returns:
        Frequencies in Hz, [bins]; the frames' centres in seconds, [frames]; and amplitudes,
        [bins, frames].
    """
    length = min(frame_length, len(signal))
    hop = max(1, length // 2)
    frames = np.lib.stride_tricks.sliding_window_view(signal, length)[::hop]
    window = scipy.signal.get_window("hann", length)
    groups = np.array_split(np.arange(len(frames)), min(max_frames, len(frames)))

    def mean_power(group: np.ndarray) -> np.ndarray:
        chunk = frames[group].astype(float)
        spectra = np.fft.rfft((chunk - chunk.mean(1, keepdims=True)) * window)
        return np.mean(np.abs(spectra) ** 2, axis=0)

    amplitudes = np.sqrt(np.stack([mean_power(group) for group in groups], axis=1)) / window.sum()
    amplitudes[1 : (length + 1) // 2] *= 2  # These bins stand for their negative twins too.
    times = np.array([group.mean() * hop + length / 2 for group in groups]) / rate
    return np.fft.rfftfreq(length, 1 / rate), times, amplitudes


def spectrum(
    signal: np.ndarray, rate: float, *, resolution: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Averages the frames of `signal`, [time], in power, as in Welch's method.

    Bins are `resolution` Hz apart or closer, if the signal is long enough for that.

    Returns:
        Frequencies in Hz and amplitudes, both [bins].
    """
    length = max(1024, round(rate / resolution))
    frequencies, _, amplitudes = spectrogram(signal, rate, frame_length=length, max_frames=1)
    return frequencies, amplitudes[:, 0]


def envelope_spectrum(
    signal: np.ndarray, rate: float, *, resolution: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """The `spectrum` of the Hilbert envelope of `signal`, [time], over its whole band."""
    envelope = np.abs(scipy.signal.hilbert(signal - signal.mean()))
    return spectrum(envelope, rate, resolution=resolution)
