"""Brings recordings of several rates to one, so that none shows which rate it had."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from math import ceil

import numpy as np

from jaxfd.types import Recording, Signal

_SLOWEST = 0.99  # The share of a model's rate that a recording needs.

# Of half the new rate. A recorder's own anti-aliasing filter and the resampler's both act above
# 0.83, where a network can tell them apart; the low-pass filter lets nothing through there.
_CUTOFF = 0.78
_TAPS = 101
# The resampler's zero crossings on each side, and its Kaiser window. The first is SciPy's own; the
# second is flat to 0.92 of half the new rate, for data that the low-pass filter will not cut.
_USUAL, _SHARP = (10, 5.0), (32, 8.0)


def ratio(old: float, new: float) -> Fraction:
    """Returns `new / old`; exactly 1 for rates that differ only as two clocks do."""
    return Fraction(new / old).limit_denominator(5_000)


def are_mixed(rates: Collection[float]) -> bool:
    return ratio(max(rates), min(rates)) != 1


def describe(rates: Collection[float]) -> str:
    """Says what `to_lowest_rate` does to a set of mixed rates."""
    return (
        f"Recorded at {min(rates):,.8g} to {max(rates):,.8g} Hz. All were brought to the lowest "
        f"rate and cut off at {_CUTOFF * min(rates) / 2:,.0f} Hz, so that the rate tells no class"
    )


def to_lowest_rate(recording: Recording, rates: Collection[float]) -> Recording:
    """Returns a recording at the lowest of its set's `rates`.

    If they are mixed, it is also low-passed, even if it had that rate already.
    """
    return to_rate(recording, min(rates), low_passed=are_mixed(rates))


def to_rate(recording: Recording, rate: float, *, low_passed: bool) -> Recording:
    """Returns a recording at `rate`. It keeps its own signal if there is nothing to do."""
    if (factor := ratio(recording.rate, rate)) == 1 and not low_passed:
        return replace(recording, rate=rate)
    samples = np.asarray(recording.signal)
    signal = Resampled(samples, factor, samples.mean(0), low_passed)[:]
    return replace(recording, signal=signal, rate=rate, start=round(recording.start * factor))


def too_slow(name: str, rate: float, wanted: float) -> str | None:
    """Says so if a recording's rate is too low for a model's."""
    if rate >= _SLOWEST * wanted:
        return None
    return (
        f"{name} is sampled at {rate:,.8g} Hz, which is too low for a model trained at "
        f"{wanted:,.8g} Hz."
    )


@dataclass(frozen=True, eq=False)
class Resampled:
    """A signal at another rate. A slice reads and computes only what it needs.

    Attributes:
        source: The samples, [time, channels].
        factor: The new rate over the old.
        mean: Of each channel, which is what the source is taken to be beyond its ends.
        low_passed: Whether to cut off the top of the band, as for a set of mixed rates.
    """

    source: Signal
    factor: Fraction
    mean: np.ndarray
    low_passed: bool

    def __len__(self) -> int:
        return ceil(len(self.source) * self.factor)

    def __getitem__(self, time: slice) -> np.ndarray:
        start, stop, _ = time.indices(len(self))
        if not self.low_passed:
            return self._at_new_rate(start, stop, _SHARP)
        start, stop = start - _TAPS // 2, stop + _TAPS // 2
        samples = self._at_new_rate(max(start, 0), min(stop, len(self)), _USUAL)
        padded = np.pad(samples, ((max(-start, 0), max(stop - len(self), 0)), (0, 0)), "reflect")
        low_pass = _low_pass(_TAPS, _CUTOFF, 8)
        return np.stack([np.convolve(one, low_pass, "valid") for one in padded.T], axis=1)

    def _at_new_rate(self, start: int, stop: int, design: tuple[int, float]) -> np.ndarray:
        if self.factor == 1:
            return np.asarray(self.source[start:stop])
        import scipy.signal  # Slow to import, and most sets have one rate.

        up, down = self.factor.numerator, self.factor.denominator
        reach = design[0] * max(up, down)  # In samples at `up` times the old rate.
        # The span begins where an old and a new sample coincide.
        first = max(start * down - reach, 0) // (up * down)
        span = np.asarray(self.source[first * down : (stop * down + reach) // up + 1])
        taps = _low_pass(2 * reach + 1, 1 / max(up, down), design[1])
        samples = scipy.signal.resample_poly(span - self.mean, up, down, window=taps)
        return samples[start - first * up : stop - first * up] + self.mean


@lru_cache(8)
def _low_pass(taps: int, cutoff: float, beta: float) -> np.ndarray:
    import scipy.signal

    return scipy.signal.firwin(taps, cutoff, window=("kaiser", beta)).astype(np.float32)
