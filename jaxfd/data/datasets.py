"""Loads a data set by name, checked and at one sampling rate."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
from ml_collections import ConfigDict

from jaxfd.data.public.registry import PUBLIC_SETS
from jaxfd.errors import UserError, check_choice
from jaxfd.types import Dataset, Recording


def load_dataset(config: ConfigDict) -> Dataset:
    """Loads the set that `config`, the `data` section, names.

    Every recording is brought down to the lowest rate in the set, because a rate or a bandwidth
    that differs by class gives the label away.
    """
    check_choice("data.name", config.name, PUBLIC_SETS)
    if config.name == "simulated" and config.dir:
        raise UserError("data.dir is set, but the simulator reads no files; set data.name too.")
    source = PUBLIC_SETS[config.name].open(config)
    dataset = Dataset(source.classes, tuple(source.recordings), source.simulated, source.notes)
    rate = min(recording.rate for recording in dataset.recordings)

    flaws = [
        f"{recording.name} {flaw}"
        for recording in dataset.recordings
        if (flaw := _flaw(recording, config.window, rate))
    ]
    if flaws:
        more = f"; and {len(flaws) - 5} more" if len(flaws) > 5 else ""
        raise UserError(f"Some recordings cannot be used: {'; '.join(flaws[:5])}{more}.")
    return replace(dataset, recordings=tuple(resample(one, rate) for one in dataset.recordings))


def resample(recording: Recording, rate: float) -> Recording:
    """Returns the recording at `rate`, with an anti-aliasing filter."""
    if recording.rate == rate:
        return recording
    from scipy.signal import resample_poly  # Slow to import, and most sets have one rate.

    ratio = Fraction(rate / recording.rate).limit_denominator(10_000)
    signal = resample_poly(recording.signal, ratio.numerator, ratio.denominator, padtype="mean")
    return replace(recording, signal=signal.astype(np.float32), rate=rate)


def _flaw(recording: Recording, window: int, rate: float) -> str | None:
    length = int(recording.length * rate / recording.rate)
    if length < window:
        return f"has {length} samples at {rate:g} Hz, fewer than data.window={window}"
    if not np.isfinite(recording.signal).all():
        return "holds values that are not finite"
    if (np.ptp(recording.signal, axis=0) == 0).any():
        return "has a constant channel"
    return None
