"""Loads a data set by name: checked, free of copies and at one sampling rate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from ml_collections import ConfigDict

from jaxfd.data import resampling, tfds_source
from jaxfd.data.copies import find_copies, sketch
from jaxfd.data.domains import TwoFolders
from jaxfd.data.folder import open_folder
from jaxfd.data.manifest import UNLABELLED
from jaxfd.data.public.registry import PUBLIC_SETS
from jaxfd.data.store import Store
from jaxfd.data.target_folder import PREFIX, folder_keys, open_target
from jaxfd.errors import Problems, UserError, check_choice, some
from jaxfd.types import Dataset, Recording, Source

MAX_AMPLITUDE = 1e15  # Sums of squares must fit in float32.


def load_dataset(config: ConfigDict, rate: float = 0, low_passed: bool = False) -> Dataset:
    """Loads the set that `config`, the `data` section, names, one recording at a time.

    If `data.target` is a folder, that is loaded too, and the result is `TwoFolders`.
    The set is brought to its lowest rate, or to a trained model's `rate`. It is filtered if its
    rates are mixed, or if that model's data was `low_passed`.

    Raises:
        Problems: Names every recording that cannot be used, with the cause.
    """
    source, store, two_folders = _open(config), Store(), "target" in folder_keys(config)
    parts = [source, open_target(config, source.classes)] if two_folders else [source]
    recordings, sketches, problems = [], [], []
    for part in parts:
        try:
            for recording in part.recordings:
                samples = np.asarray(recording.signal)
                if flaw := _flaw(samples):
                    problems.append(f"{recording.name} {flaw}.")
                    continue
                recordings.append(replace(recording, signal=store.keep(samples)))
                # Unlabelled files come last. Each gets a prediction, copy or not.
                if part is source or recording.label != UNLABELLED:
                    sketches.append(sketch(samples))
        except Problems as unreadable:
            problems += unreadable.problems
    if problems := problems + _misfits(recordings, config.window, rate):
        raise Problems(problems)

    notes = [note for part in parts for note in part.notes]
    if not source.simulated and (originals := find_copies(recordings[: len(sketches)], sketches)):
        notes.append(_note_copies(recordings, originals))
        recordings = [one for index, one in enumerate(recordings) if index not in originals]

    rates = {one.rate for one in recordings}
    low_passed |= resampling.are_mixed(rates)
    if rate and (low_passed or resampling.are_mixed({rate, *rates})):
        notes.append(f"Brought to the base's {rate:,.8g} Hz{' and low-passed' * low_passed}.")
    elif low_passed:
        slowest = min(recordings, key=lambda one: one.rate)
        notes.append(f"{resampling.describe(rates)}; {slowest.name} has the lowest.")
    for index, recording in enumerate(recordings):
        one = resampling.to_rate(recording, rate or min(rates), low_passed=low_passed)
        is_new = one.signal is not recording.signal
        recordings[index] = (
            replace(one, signal=store.keep(np.asarray(one.signal))) if is_new else one
        )
    dataset = Dataset(source.classes, tuple(recordings), source.simulated, tuple(notes), low_passed)
    return _apart(dataset) if two_folders else dataset


def _apart(both: Dataset) -> TwoFolders:
    source = tuple(one for one in both.recordings if not one.name.startswith(PREFIX))
    target = tuple(one for one in both.recordings if one.name.startswith(PREFIX))
    if not target:
        raise UserError("Every recording of the target is a copy of one in the source.")
    return TwoFolders(
        both.classes, source, notes=both.notes, low_passed=both.low_passed, target=target
    )


def _open(config: ConfigDict) -> Source:
    if config.name == "folder":
        return open_folder(config)
    if config.name.startswith(tfds_source.PREFIX):
        return tfds_source.open_tfds(config)
    check_choice("data.name", config.name, (*PUBLIC_SETS, "folder", f"{tfds_source.PREFIX}NAME"))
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


def _misfits(recordings: Sequence[Recording], window: int, rate: float) -> list[str]:
    """Names the recordings that do not suit the window, a model's `rate` or each other."""
    if not recordings:
        return []
    slowest = min(recordings, key=lambda one: one.rate)
    ((usual, _),) = Counter(one.signal.shape[1] for one in recordings).most_common(1)
    problems = []
    common, owner = (rate, "the base") if rate else (slowest.rate, slowest.name)
    for one in recordings:
        if problem := resampling.too_slow(one.name, one.rate, rate):
            problems.append(problem)
        elif (length := int(one.length * resampling.ratio(one.rate, common))) < window:
            whose = f", the rate of {owner}" * (one.rate != common)
            problems.append(
                f"{one.name} is too short: it has {length:,} samples at {common:,.8g} Hz"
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
