"""Brings recordings of several rates to one, so that none shows which rate it had."""

from collections.abc import Collection
from dataclasses import replace
from fractions import Fraction

import numpy as np

from jaxfd.types import Recording

# Of half the new rate. A recorder's own anti-aliasing filter and the resampler's both act above
# 0.83, where a network can tell them apart; the low-pass filter lets nothing through there.
_CUTOFF = 0.78
_TAPS = 101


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
    rate = min(rates)
    if not are_mixed(rates):
        return replace(recording, rate=rate)
    import scipy.signal  # Slow to import, and most sets have one rate.

    factor = ratio(recording.rate, rate)
    samples = scipy.signal.resample_poly(
        np.asarray(recording.signal), factor.numerator, factor.denominator, padtype="mean"
    )
    low_pass = scipy.signal.firwin(_TAPS, _CUTOFF, window=("kaiser", 8)).astype(np.float32)
    padded = np.pad(samples, ((_TAPS // 2, _TAPS // 2), (0, 0)), mode="reflect")
    filtered = np.stack([np.convolve(one, low_pass, "valid") for one in padded.T], axis=1)
    return replace(recording, signal=filtered, rate=rate, start=round(recording.start * factor))
