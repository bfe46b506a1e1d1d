"""Divides recordings into training, validation and test data, before windows are cut."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from jaxfd.data.windows import Grid, cut_windows
from jaxfd.errors import UserError, check_choice
from jaxfd.types import Dataset, Recording, Task

KINDS = ("auto", "specimen", "condition", "recording", "time", "random")

_FOLDS = 5  # So a fifth is tested; fewer where there are fewer groups.
_VALIDATION_SHARE = 8  # An eighth of the rest validates, which is a tenth of the whole.
_FEW_GROUPS = 4  # With fewer training groups, a class cannot spare one for validation.

_Group = tuple[str, str | None]
_Parts = tuple[list[Recording], list[Recording], list[Recording]]  # Training, validation, test.


@dataclass(frozen=True)
class Split:
    """One fold of a data set.

    Attributes:
        by: What kept training and test apart; never `auto`.
        fold: Which fold is tested, counted from 0.
        task: The training and validation data.
        test: The test data.
        by_recording: Classes that had one specimen, and so were split by recording.
    """

    by: str
    fold: int
    task: Task
    test: tuple[Recording, ...]
    by_recording: tuple[str, ...] = ()


def make_splits(dataset: Dataset, by: str, grid: Grid, fold: int | None = -1) -> list[Split]:
    """Splits a data set. The result depends on no training seed.

    Args:
        dataset: Recordings at one rate. Neighbours in its order stay together in a fold.
        by: One of `KINDS`. `auto` takes the strictest of `specimen`, `recording` and `time`
            that leaves each class in both training and test.
        grid: The windows that will be cut. Shorter stretches are dropped.
        fold: The fold to test, negative to count from the last, or None for each in turn.
    """
    check_choice("split.by", by, KINDS)
    if by == "auto":
        by = next(
            (kind for kind in ("specimen", "recording") if _suits(dataset, kind, grid)), "time"
        )
    count, split = _plan(dataset, by, grid)
    if fold is None:
        return [split(index) for index in range(count)]
    if not -count <= fold < count:
        raise UserError(f"split.fold cannot be {fold}: the folds by {by} are 0 to {count - 1}.")
    return [split(fold % count)]


def _suits(dataset: Dataset, by: str, grid: Grid) -> bool:
    try:
        splits = make_splits(dataset, by, grid, fold=None)
    except UserError:
        return False
    return not splits[0].by_recording


def _plan(dataset: Dataset, by: str, grid: Grid) -> tuple[int, Callable[[int], Split]]:
    """Returns the number of folds, and a function that makes one."""
    if by in ("time", "random"):
        divide = _divide_time if by == "time" else _divide_windows
        return _FOLDS, lambda fold: _checked(dataset, by, fold, divide(dataset, fold, grid))

    groups, by_recording = _group(dataset, by)
    # Conditions are held out for all classes at once; other groups class by class.
    strata = [_unique(groups.values())] if by == "condition" else _groups_by_class(groups)
    count = min(_FOLDS, max(len(stratum) for stratum in strata if stratum[0][0] == by))

    def split(fold: int) -> Split:
        tested = _hold_out(strata, fold, count)
        rest = {one: group for one, group in groups.items() if group not in tested}
        test = [one for one in groups if one not in rest]
        return _checked(dataset, by, fold, (*_set_aside(rest, grid), test), by_recording)

    return count, split


def _group(dataset: Dataset, by: str) -> tuple[dict[Recording, _Group], tuple[str, ...]]:
    """Returns each recording's group, and the classes that fell back from specimens."""
    field = "name" if by == "recording" else by
    groups: dict[Recording, _Group] = {one: (by, getattr(one, field)) for one in dataset.recordings}
    if unknown := [one.name for one, (_, value) in groups.items() if value is None]:
        raise UserError(f"split.by={by} needs each recording's {by}; {unknown[0]} has none.")

    def single(label: str) -> bool:
        return len({group for one, group in groups.items() if one.label == label}) < 2

    by_recording = tuple(filter(single, dataset.classes)) if by == "specimen" else ()
    if by_recording == dataset.classes:
        raise UserError(
            "split.by=specimen is impossible here: each class has one specimen. "
            "Use split.by=recording, or classes that span several specimens."
        )
    groups |= {one: ("recording", one.name) for one in groups if one.label in by_recording}
    if by != "condition" and (lone := list(filter(single, dataset.classes))):
        raise UserError(
            f"split.by={by} needs two recordings of each class, but there is one of "
            f"{', '.join(lone)}. Use split.by=time."
        )
    return groups, by_recording


def _groups_by_class(groups: dict[Recording, _Group]) -> list[list[_Group]]:
    by_class: dict[str, list[_Group]] = {}
    for recording, group in groups.items():
        by_class.setdefault(recording.label, []).append(group)
    return [_unique(members) for members in by_class.values()]


def _unique(groups: Iterable[_Group]) -> list[_Group]:
    return list(dict.fromkeys(groups))


def _hold_out(strata: Sequence[list[_Group]], fold: int, count: int) -> set[_Group]:
    """Takes part `fold` of `count`, and at least one group, from each stratum.

    A group can span strata. A stratum that already has one held out gives no more.
    """
    held: set[_Group] = set()
    for groups in sorted(strata, key=len):
        if held.isdisjoint(groups):
            start, stop = (len(groups) * index // count for index in (fold, fold + 1))
            held.update(groups[start : max(stop, start + 1)])
    return held


def _set_aside(
    groups: dict[Recording, _Group], grid: Grid
) -> tuple[list[Recording], list[Recording]]:
    """Returns training and validation data: whole groups where a class can spare them."""
    strata = _groups_by_class(groups)
    needed = {group for stratum in strata if len(stratum) < _FEW_GROUPS for group in stratum}
    spare = [kept for stratum in strata if (kept := [one for one in stratum if one not in needed])]
    held = _hold_out(spare, _VALIDATION_SHARE - 1, _VALIDATION_SHARE)
    validation = [one for one, group in groups.items() if group in held]
    validated = {one.label for one in validation}

    train = []
    for one in (one for one, group in groups.items() if group not in held):
        cut = one.length - max(one.length // _VALIDATION_SHARE, grid.window)
        if one.label in validated or cut < grid.window:
            train.append(one)
        else:
            train.append(one.stretch(0, cut))
            validation.append(one.stretch(cut, one.length))
    return train, validation


def _divide_time(dataset: Dataset, fold: int, grid: Grid) -> _Parts:
    """Tests one fifth of each recording, and validates on the tenth before it.

    The first fifth has nothing before it, so it takes the tenth after it. Validation and test
    grow to one window where their share is less.
    """
    parts: _Parts = ([], [], [])
    for one in dataset.recordings:
        start, stop = (one.length * index // _FOLDS for index in (fold, fold + 1))
        if stop - start < grid.window:
            start = (one.length - grid.window) * fold // (_FOLDS - 1)
            stop = start + grid.window
        size = max(one.length // (2 * _FOLDS), grid.window)
        validation = (start - size, start) if start >= size else (stop, stop + size)
        train = [(0, min(start, validation[0])), (max(stop, validation[1]), one.length)]
        for part, spans in zip(parts, (train, [validation], [(start, stop)]), strict=True):
            stretches = (one.stretch(*span) for span in spans)
            part.extend(stretch for stretch in stretches if stretch.length >= grid.window)
    return parts


def _divide_windows(dataset: Dataset, fold: int, grid: Grid) -> _Parts:
    """Shuffles each class's windows, which leaks. It is there to compare with the literature."""
    rng = np.random.default_rng(0)
    parts: _Parts = ([], [], [])
    for label in dataset.classes:
        members = (one for one in dataset.recordings if one.label == label)
        windows = list(cut_windows(members, grid))
        folds = np.array_split(rng.permutation(len(windows)), _FOLDS)
        test = folds.pop(fold)
        rest = np.concatenate(folds)
        validation, train = np.split(rest, [-(-len(rest) // _VALIDATION_SHARE)])
        for part, indices in zip(parts, (train, validation, test), strict=True):
            part.extend(windows[index] for index in sorted(indices))
    return parts


def _checked(
    dataset: Dataset, by: str, fold: int, parts: _Parts, by_recording: tuple[str, ...] = ()
) -> Split:
    train, validation, test = map(tuple, parts)
    # A class may never have been recorded under the tested condition; the audit names it.
    required = {"training": train} if by == "condition" else {"training": train, "test": test}
    advice = "Use more or longer recordings, a shorter data.window or another split.by."
    for name, part in required.items():
        present = {one.label for one in part}
        if absent := [label for label in dataset.classes if label not in present]:
            raise UserError(f"split.by={by} leaves no {name} data of {', '.join(absent)}. {advice}")
    if not validation:
        raise UserError(f"split.by={by} leaves no validation data. {advice}")
    return Split(by, fold, Task(dataset.classes, train, validation), test, by_recording)
