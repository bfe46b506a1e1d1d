"""Loads a data set by name: checked, free of copies and at one sampling rate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
from ml_collections import ConfigDict

from jaxfd.data import tfds_source
from jaxfd.data.copies import find_copies, sketch
from jaxfd.data.folder import open_folder
from jaxfd.data.public.registry import PUBLIC_SETS
from jaxfd.data.store import Store
from jaxfd.errors import Problems, UserError, check_choice, some
from jaxfd.types import Dataset, Recording, Source

MAX_AMPLITUDE = 1e15  # Sums of squares must fit in float32.


def load_dataset(config: ConfigDict) -> Dataset:
    """Loads the set that `config`, the `data` section, names, one recording at a time.

    Every recording is brought down to the lowest rate in the set, because a rate or a bandwidth
    that differs by class gives the label away.

    Raises:
        Problems: Names every recording that cannot be used, with the cause.
    """
    source, store = _open(config), Store()
    recordings, sketches, problems = [], [], []
    try:
        for recording in source.recordings:
            samples = np.asarray(recording.signal)
            if flaw := _flaw(samples):
                problems.append(f"{recording.name} {flaw}.")
            else:
                recordings.append(replace(recording, signal=store.keep(samples)))
                sketches.append(sketch(samples))
    except Problems as unreadable:
        problems += unreadable.problems
    if problems := problems + _misfits(recordings, config.window):
        raise Problems(problems)

    notes = list(source.notes)
    if config.name not in PUBLIC_SETS and (originals := find_copies(recordings, sketches)):
        notes.append(_note_copies(recordings, originals))
        recordings = [one for index, one in enumerate(recordings) if index not in originals]

    slowest = min(recordings, key=lambda one: one.rate)
    for index, recording in enumerate(recordings):
        if recording.rate != slowest.rate:
            lowered = resample(recording, slowest.rate)
            recordings[index] = replace(lowered, signal=store.keep(np.asarray(lowered.signal)))
            note = f"Resampled to {slowest.rate:,.8g} Hz, the lowest rate ({slowest.name})."
            notes += [note] * (note not in notes)
    return Dataset(source.classes, tuple(recordings), source.simulated, tuple(notes))


def resample(recording: Recording, rate: float) -> Recording:
    """Returns the recording at `rate`, with an anti-aliasing filter."""
    if recording.rate == rate:
        return recording
    from scipy.signal import resample_poly  # Slow to import, and most sets have one rate.

    ratio = _ratio(recording, rate)
    samples = np.asarray(recording.signal)
    signal = resample_poly(samples, ratio.numerator, ratio.denominator, padtype="mean")
    start = round(recording.start * ratio)
    return replace(recording, signal=signal.astype(np.float32), rate=rate, start=start)


def _ratio(recording: Recording, rate: float) -> Fraction:
    return Fraction(rate / recording.rate).limit_denominator(10_000)


def _open(config: ConfigDict) -> Source:
    if config.name == "folder":
        return open_folder(config)
    if config.name.startswith(tfds_source.PREFIX):
        return tfds_source.open_tfds(config)
    check_choice("data.name", config.name, (*PUBLIC_SETS, "folder", f"{tfds_source.PREFIX}NAME"))
    if config.name == "simulated" and config.dir:
        raise UserError(
            "data.dir is set, but the simulator reads no files; set data.name too, to folder for "
            "your own recordings."
        )
    return PUBLIC_SETS[config.name].open(config)


def _flaw(samples: np.ndarray) -> str | None:
    if not samples.size:
        return "is empty"
    lowest, highest = samples.min(0), samples.max(0)
    if not np.isfinite([lowest, highest]).all():
        first = np.argmin(np.isfinite(samples).all(1))
        return f"holds values that are not finite, first at sample {first:,}"
    if (lowest == highest).any():
        return "has a constant channel" if len(lowest) > 1 else "is constant"
    if np.abs([lowest, highest]).max() > MAX_AMPLITUDE:
        return f"holds values beyond {MAX_AMPLITUDE:g}, which no sensor gives"
    return None


def _misfits(recordings: Sequence[Recording], window: int) -> list[str]:
    """Names the recordings that do not suit the window or each other."""
    if not recordings:
        return []
    slowest = min(recordings, key=lambda one: one.rate)
    ((usual, _),) = Counter(one.signal.shape[1] for one in recordings).most_common(1)
    problems = []
    for one in recordings:
        if (length := int(one.length * _ratio(one, slowest.rate))) < window:
            whose = f", the rate of {slowest.name}" * (one.rate != slowest.rate)
            problems.append(
                f"{one.name} is too short: it has {length:,} samples at {slowest.rate:,.8g} Hz"
                f"{whose}, fewer than data.window={window}."
            )
        if one.signal.shape[1] != usual:
            problems.append(f"{one.name} gives {one.signal.shape[1]} channels, and most {usual}.")
    return problems


def _note_copies(recordings: Sequence[Recording], originals: dict[int, int]) -> str:
    """Returns a note on the copies, or raises if one is labelled unlike its original."""
    pairs = [(recordings[copy], recordings[original]) for copy, original in originals.items()]
    if conflicts := [(copy, original) for copy, original in pairs if copy.label != original.label]:
        raise Problems(
            [
                f"{copy.name} ({copy.label}) is a copy of {original.name} ({original.label}), "
                "but has another class."
                for copy, original in conflicts
            ]
        )
    return f"Left out as copies: {some([f'{a.name} (of {b.name})' for a, b in pairs])}."
