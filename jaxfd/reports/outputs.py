"""Reads what a run's trials kept of their test windows. Users may have deleted it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxfd.reports.runs import Run, reading
from jaxfd.storage.files import read_json

UNLABELLED = -1


class Features(NamedTuple):
    vectors: np.ndarray  # [windows, d]
    labels: np.ndarray  # [windows]; the predicted classes where there are no true ones.

    def at(self, rows: np.ndarray) -> "Features":
        return Features(self.vectors[rows], self.labels[rows])


class Examples(NamedTuple):
    windows: np.ndarray  # [n, time, channels]
    labels: list[int]  # Or UNLABELLED.
    predicted: list[int]
    rate: float


def read_features(run: Run) -> Features | None:
    """Returns the features of test windows in the first seed's trial on `run.shown_fold`."""
    if not (path := run.shown_trial.outputs).exists():
        return None
    with _outputs(path) as outputs:
        labels = outputs["label" if run.labelled else "predicted"][outputs["sample"]]
        return _features(run, outputs["features"], labels)


def read_source_features(run: Run) -> Features | None:
    """Returns the same trial's features of source windows, if it had a target."""
    if not (path := run.shown_trial.outputs).exists():
        return None
    with _outputs(path) as outputs:
        if "source_features" not in outputs:
            return None
        return _features(run, outputs["source_features"], outputs["source_label"])


def read_examples(run: Run) -> Examples | None:
    """Returns the same trial's raw windows, if it kept them and its model."""
    trial = run.shown_trial
    if not (trial.outputs.exists() and trial.model.exists()):
        return None
    with _outputs(trial.outputs) as outputs:
        if "examples" not in outputs:
            return None
        windows, index = outputs["examples"], outputs["example_index"]
        labels, predicted = (outputs[key][index].tolist() for key in ("label", "predicted"))
    with reading(run.folder.manifest):
        rate = float(read_json(run.folder.manifest)["data"]["rate"])
    return Examples(windows, labels, predicted, rate)


def read_exhibits(run: Run) -> dict[str, np.ndarray]:
    """Returns what the same trial's method left to be drawn, if anything."""
    if not (path := run.shown_trial.exhibits).exists():
        return {}
    with _outputs(path) as exhibits:
        return dict(exhibits)


def read_right_answers(run: Run) -> np.ndarray | None:
    """Counts the windows that were classified rightly, over all seeds, for each test recording.

    A recording that several folds test, as under a split by time, is one recording. Returns None
    if the trials' outputs were deleted.
    """
    paths = {f: [run.folder.trial(f, seed).outputs for seed in run.seeds] for f in run.folds}
    if not all(path.exists() for fold in paths.values() for path in fold):
        return None
    with reading(run.folder.split):
        # The outputs number a fold's recordings in the order of their names.
        tested = {one["fold"]: sorted(one["test"]) for one in read_json(run.folder.split)}
        names = {fold: tested[fold] for fold in run.folds}
    counts = {name: 0 for fold in names.values() for name in fold}
    for fold, trials in paths.items():
        for path in trials:
            with _outputs(path) as outputs:
                right = outputs["recording"][outputs["label"] == outputs["predicted"]]
                for number, count in zip(*np.unique(right, return_counts=True), strict=True):
                    counts[names[fold][number]] += count
    return np.array([*counts.values()])


def _features(run: Run, vectors: np.ndarray, labels: np.ndarray) -> Features:
    rows = vectors.astype(float).reshape(len(labels), vectors.size // max(len(labels), 1))
    return Features(rows, np.arange(len(run.classes))[labels])


@contextmanager
def _outputs(path: Path) -> Iterator[Any]:
    with reading(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        yield arrays  # It refuses pickles, and leaves the large features unread until asked.
