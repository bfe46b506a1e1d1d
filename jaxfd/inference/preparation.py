"""Checks a recording and brings it to a model's rate, a block of whole windows at a time."""

from collections.abc import Iterator
from math import ceil

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jaxfd.data.datasets import MAX_AMPLITUDE
from jaxfd.data.resampling import Resampled, ratio, too_slow
from jaxfd.data.windows import Grid
from jaxfd.dsp.signature import clipped_share
from jaxfd.errors import UserError
from jaxfd.inference.inputs import Input

_BLOCK = 2**20  # Numbers that are read at once.


def prepare(given: Input, rate: float, grid: Grid, *, low_passed: bool) -> Resampled:
    """Returns the signal as training would have had it, or raises if it cannot be used."""
    if problem := too_slow(given.name, given.rate, rate):
        raise UserError(problem)
    signal = Resampled(given.signal, ratio(given.rate, rate), _checked_mean(given), low_passed)
    if len(signal) < grid.window:
        raise UserError(
            f"{given.name} is too short: it lasts {len(given.signal) / given.rate:.4g} s, and the "
            f"model's window {grid.window / rate:.4g} s ({grid.window:,} samples at "
            f"{rate:,.8g} Hz)."
        )
    return signal


def windows(signal: Resampled, grid: Grid, batch: int) -> Iterator[np.ndarray]:
    """Yields every whole window, in blocks [windows, time, channels] of whole batches."""
    for starts in _starts(signal, grid, batch):
        span = signal[starts[0] : starts[-1] + grid.window]
        yield sliding_window_view(span, grid.window, axis=0)[:: grid.hop].swapaxes(1, 2)


def raw_clipping(signal: Resampled, grid: Grid) -> np.ndarray:
    """Returns the `clipped_share` of what each window was made from, [windows, channels]."""
    step, shares = float(1 / signal.factor), []
    length = min(ceil(grid.window * step), len(signal.source))
    for starts in _starts(signal, grid):
        firsts = np.minimum((np.array(starts) * step).astype(int), len(signal.source) - length)
        span = np.asarray(signal.source[firsts[0] : firsts[-1] + length]).T
        spans = sliding_window_view(span, length, axis=1)[:, firsts - firsts[0]]
        shares.append(clipped_share(spans).T)
    return np.concatenate(shares)


def _starts(signal: Resampled, grid: Grid, multiple: int = 1) -> Iterator[range]:
    """Yields the starts of the windows of each block: a `multiple` of them, but for the last."""
    starts = range(0, len(signal) - grid.window + 1, grid.hop)
    numbers = multiple * grid.window * signal.source.shape[1] / signal.factor
    count = multiple * ceil(_BLOCK / numbers)
    return (starts[first : first + count] for first in range(0, len(starts), count))


def _checked_mean(given: Input) -> np.ndarray:
    total, size = np.zeros(given.signal.shape[1]), max(1, _BLOCK // given.signal.shape[1])
    for start in range(0, len(given.signal), size):
        samples = np.asarray(given.signal[start : start + size])
        if not (usable := np.abs(samples) <= MAX_AMPLITUDE).all():
            time, channel = np.argwhere(~usable)[0]
            raise UserError(
                f"{given.name} holds {samples[time, channel]:g} at sample {start + time:,}, "
                f"but values must be finite and within {MAX_AMPLITUDE:g}."
            )
        total += samples.sum(0, dtype=float)
    return (total / len(given.signal)).astype(np.float32)
