"""The data of a run: loaded, fingerprinted, split and audited."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ml_collections import ConfigDict

from jaxfd.config import DOMAIN_KEYS, flatten
from jaxfd.data.datasets import load_dataset
from jaxfd.data.domain_splits import make_domain_splits
from jaxfd.data.domains import find_domains
from jaxfd.data.imbalance import class_sizes, unbalance
from jaxfd.data.shots import few_shots
from jaxfd.data.splits import Split, make_splits
from jaxfd.data.target_folder import folder_keys
from jaxfd.data.windows import Grid
from jaxfd.errors import some
from jaxfd.evaluation.audit import audit
from jaxfd.evaluation.baselines import baselines
from jaxfd.experiments.base import Base, read_base
from jaxfd.experiments.seen import Seen, marks_of, origin_of, seen_in, stand_ins
from jaxfd.storage.fingerprints import data_fingerprint, fingerprint
from jaxfd.types import Dataset, Recording, Task

_AFTER_LOADING = ("data.overlap", "data.feed", "data.shots", "data.imbalance", *DOMAIN_KEYS)


@dataclass(frozen=True)
class Material:
    """A data set and the folds that a run tests, with the run that it fine-tunes, if any."""

    dataset: Dataset
    fingerprint: str
    splits: list[Split]
    grid: Grid
    unbalanced: bool = False
    origin: str = ""  # See `Seen`.
    base: Base | None = None

    @property
    def classes(self) -> tuple[str, ...]:
        """Those of the set, or of its source if it has a target."""
        return self.splits[0].task.classes

    @cached_property
    def audit(self) -> dict[str, Any]:
        """The leakage audit, and `windows`, which identifies the test windows.

        After `data.imbalance`, `kept` has each class's training windows, averaged over the folds.
        What the base has seen counts as training data.
        """
        tested = [(split["fold"], split["test"]) for split in self.spans]
        found = audit([_trained_on(one, one.task.train + self._inherited) for one in self.splits])
        found["windows"] = fingerprint([self.fingerprint, self.grid, tested])
        if self.unbalanced:
            train = [one for split in self.splits for one in split.task.train]
            sizes = class_sizes(train, self.grid.window)
            found["kept"] = {label: round(n / len(self.splits)) for label, n in sizes.items()}
        return found

    @cached_property
    def baselines(self) -> dict[str, float] | None:
        return baselines(self.splits, self.grid) if self.splits[0].test else None

    @cached_property
    def spans(self) -> list[dict[str, Any]]:
        """For each fold, the samples in each part, as [start, stop) spans by recording."""
        return [_spans(split) for split in self.splits]

    @property
    def seen(self) -> dict[int, list[Seen]]:
        """For each fold, all that its models have seen."""
        earlier = self.base.seen if self.base else []
        return {one.fold: seen_in(one, self.origin, self._marks) + earlier for one in self.splits}

    @property
    def notes(self) -> list[str]:
        notes = [*self.dataset.notes, *dict.fromkeys(n for one in self.splits for n in one.notes)]
        if len(self.classes) == 1:
            notes.append(
                f"With one class, this is a detector: it answers {some(self.classes)} or unknown, "
                f"from windows of {self.grid.window:,} samples."
            )
        return notes + (self._base_notes(self.base) if self.base else [])

    def _base_notes(self, base: Base) -> list[str]:
        tested = dict.fromkeys(one.name for split in self.splits for one in split.test)
        met, named = {one.name for one in self._inherited}, {one.name for one in base.seen}
        caveats = {
            "The base has seen all or part of these test recordings, so scores may flatter": met,
            "Named like recordings that the base has seen, but with other samples": named - met,
        }
        return base.notes(self.classes) + [
            f"{text}: {some(found, 5)}."
            for text, names in caveats.items()
            if (found := [name for name in tested if name in names])
        ]

    @cached_property
    def _marks(self) -> dict[str, list[str]]:
        return marks_of(self.dataset)

    @cached_property
    def _inherited(self) -> tuple[Recording, ...]:
        return stand_ins(self.base.seen, self.origin, self._marks) if self.base else ()


class Loader:
    """Remembers the last data set and its last split, which a sweep's next run often shares."""

    def __init__(self) -> None:
        self._source = self._division = ""
        self._loaded: Any = None
        self._material: Any = None

    def dataset(self, config: ConfigDict) -> tuple[Dataset, str]:
        """Returns the config's data set, and a fingerprint of that and of `train.init`."""
        dataset, digest, base = self._load(config)
        return dataset, fingerprint([digest, base.fingerprint]) if base else digest

    def material(self, config: ConfigDict) -> Material:
        dataset, digest, base = self._load(config)
        if base:
            base.check(config)
        division = fingerprint([flatten(config.data), flatten(config.split)])
        if self._division != division:
            grid = Grid.from_config(config.data)
            splits = _splits(dataset, grid, config)
            if base:
                splits = [replace(one, task=base.tuning(one.task)) for one in splits]
            origin, unbalanced = (
                origin_of(config.data, dataset.simulated),
                config.data.imbalance > 1,
            )
            self._material = Material(dataset, digest, splits, grid, unbalanced, origin, base)
            self._division = division
        return self._material

    def _load(self, config: ConfigDict) -> tuple[Dataset, str, Base | None]:
        if self._source != source_key(config):
            self._source = self._division = ""
            self._loaded = self._material = None  # Two sets need not fit in memory together.
            if base := read_base(config.train.init) if config.train.init else None:
                dataset = load_dataset(config.data, base.rate, base.low_passed)
            else:
                dataset = load_dataset(config.data)
            self._loaded = dataset, data_fingerprint(dataset), base
            self._source = source_key(config)
        return self._loaded


def is_source_key(key: str) -> bool:
    """Whether a config key has a say in how the recordings are loaded and checked."""
    return key.startswith(("data.", "train.init")) and key not in _AFTER_LOADING


def source_key(config: ConfigDict) -> str:
    """Returns a hash that is equal for configs that load the same recordings in the same way."""
    settings = {key: value for key, value in flatten(config).items() if is_source_key(key)}
    return fingerprint([settings, {key: config.data[key] for key in folder_keys(config.data)}])


def _splits(dataset: Dataset, grid: Grid, config: ConfigDict) -> list[Split]:
    split, data = config.split, config.data
    fold = None if split.all_folds or split.leave_one_out else split.fold
    folds = None if split.leave_one_out else split.folds
    if data.source or data.target:
        splits = make_domain_splits(find_domains(dataset, data), split.by, grid, fold, folds)
    else:
        splits = make_splits(dataset, split.by, grid, fold, folds)
    return [replace(one, task=_thinned(one.task, data)) for one in splits]


def _thinned(task: Task, data: ConfigDict) -> Task:
    if data.shots:
        task = few_shots(task, data.shots, data.window)
    return unbalance(task, data.imbalance, data.window) if data.imbalance > 1 else task


def _trained_on(split: Split, train: tuple[Recording, ...]) -> Split:
    return replace(split, task=replace(split.task, train=train))


def _spans(split: Split) -> dict[str, Any]:
    parts = {"train": split.task.train, "validation": split.task.validation, "test": split.test}
    if split.domains:
        parts["target"] = split.adaptation
    described: dict[str, Any] = {"by": split.by, "fold": split.fold}
    for part, recordings in parts.items():
        spans = described[part] = {}
        for one in recordings:
            spans.setdefault(one.name, []).append([one.start, one.stop])
    return described
