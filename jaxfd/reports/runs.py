"""Reads a finished run's folder. Whatever is wrong with a file comes out here, as one message."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxfd.errors import UserError
from jaxfd.reports.summary import data_title, split_lines, validation_order
from jaxfd.storage.files import read_json
from jaxfd.storage.run_folder import FORMAT, RunFolder

CLASS_SCORES = ("precision", "recall", "f1", "false_positive_rate")
BASELINES = {"chance": "Chance", "majority": "Commonest class", "loudness": "Loudness alone"}
CURVES = [(part, key) for key in ("loss", "accuracy") for part in ("train", "validation")]

_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, EOFError, zipfile.BadZipFile)


class Score(NamedTuple):
    """A mean over seeds, its sample deviation and its 95% interval. None is unknown."""

    mean: float | None
    std: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True, eq=False)
class Run:
    """What a report needs of run.json and results.json."""

    name: str
    folder: RunFolder
    config: dict[str, Any]
    made_with: str
    source: str  # Names the data, and says so if it is simulated.
    simulated: bool
    classes: list[str]
    notes: list[str]
    split_by: str
    split_lines: tuple[str, ...]
    shared: list[str]
    unknown: list[str]
    windows_hash: str
    windows: int
    baselines: list[float]  # As in BASELINES.
    folds: list[int]
    accuracies: dict[int, float]  # On test data, by seed.
    parameters: int | None
    order: tuple[float, float]  # Less is better on validation data.
    validation_accuracy: Score
    validation_loss: Score
    accuracy: Score
    macro_f1: Score


class ClassResults(NamedTuple):
    """The part of results.json that grows with the classes, and is read for few runs."""

    scores: list[list[Score]]  # [class, CLASS_SCORES]
    windows: list[int]
    confusion: np.ndarray


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Within this, content that is not as expected is blamed on `path`."""
    try:
        yield
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise UserError(f"{path} is damaged, or from another version of jaxfd: {cause}.") from error


def read_score(score: dict[str, Any]) -> Score:
    mean, std, interval = score["mean"], score["std"], score["ci95"]
    low, high = interval or (None, None)
    return Score(*map(_number, (mean, std if interval else None, low, high)))


def read_run(path: Path, name: str) -> Run:
    folder = RunFolder(path)
    manifest = _read_versioned(folder.manifest)
    if not folder.results.exists():
        raise UserError(f"{path} has not finished. Repeat the command that began it, then report.")
    results = _read_versioned(folder.results)
    with reading(folder.manifest):
        config = dict(manifest["config"])
        versions = [f"{library} {version}" for library, version in manifest["versions"].items()]
        made_with = f"{manifest['device']}; {', '.join(versions)}"
    with reading(folder.results):
        data, split, test = results["data"], results["split"], results["test"]
        sizes = [trial["parameters"] for trial in results["trials"]]
        return Run(
            name=name,
            folder=folder,
            config=config,
            made_with=made_with,
            source=data_title(data),
            simulated=bool(data["simulated"]),
            classes=[*map(str, data["classes"])],
            notes=[*map(str, results["notes"])],
            split_by=str(split["by"]),
            split_lines=tuple(split_lines(split)),
            shared=[*map(str, split["shared"])],
            unknown=[*map(str, split["unknown"])],
            windows_hash=str(split["windows"]),
            windows=int(test["windows"]),
            baselines=[float(results["baselines"][key]) for key in BASELINES],
            folds=[*map(int, split["folds"])],
            accuracies={
                int(seed): float(value)
                for seed, value in zip(results["seeds"], test["accuracy"]["values"], strict=True)
            },
            parameters=None if None in sizes else int(max(sizes)),
            order=validation_order(results["validation"]),
            validation_accuracy=read_score(results["validation"]["accuracy"]),
            validation_loss=read_score(results["validation"]["loss"]),
            accuracy=read_score(test["accuracy"]),
            macro_f1=read_score(test["macro_f1"]),
        )


def read_classes(run: Run) -> ClassResults:
    with reading(run.folder.results):
        test = read_json(run.folder.results)["test"]
        classes = [test["per_class"][name] for name in run.classes]
        return ClassResults(
            [[read_score(one[key]) for key in CLASS_SCORES] for one in classes],
            [int(one["windows"]) for one in classes],
            np.array(test["confusion"], int).reshape(len(classes), len(classes)),
        )


def read_curves(run: Run) -> dict[tuple[str, str], list[np.ndarray]]:
    """Returns, for each of the CURVES, the [step and value, points] of the trials that have it."""
    curves: dict[tuple[str, str], list[np.ndarray]] = {curve: [] for curve in CURVES}
    for path in (run.folder.trial(f, seed).curves for seed in run.accuracies for f in run.folds):
        with reading(path):
            logged = read_json(path) if path.exists() else {}
            for part, key in CURVES:
                if values := logged.get(part, {}).get(key):
                    curves[part, key].append(np.array([logged[part]["step"], values], float))
    return curves


def richest_fold(run: Run) -> int:
    """Returns the first of the folds that test the most classes."""
    with reading(run.folder.results):
        trials = read_json(run.folder.results)["trials"]
        return max(trials, key=lambda trial: sum(map(any, trial["confusion"])))["fold"]


def read_features(run: Run, fold: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Returns the first seed's features, [windows, d], and their classes, if they were kept."""
    path = run.folder.trial(fold, min(run.accuracies)).outputs
    if not path.exists():
        return None
    with _outputs(path) as outputs:
        labels = np.arange(len(run.classes))[outputs["label"][outputs["sample"]]]
        features = outputs["features"].astype(float)
        return features.reshape(len(labels), features.size // max(len(labels), 1)), labels


def read_right_answers(run: Run) -> np.ndarray | None:
    """Counts the windows that were classified rightly, over all seeds, for each test recording.

    A recording that several folds test, as under a split by time, is one recording. Returns None
    if the trials' outputs were deleted.
    """
    paths = {f: [run.folder.trial(f, seed).outputs for seed in run.accuracies] for f in run.folds}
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


@contextmanager
def _outputs(path: Path) -> Iterator[Any]:
    with reading(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        yield arrays  # It refuses pickles, and leaves the large features unread until asked.


def _read_versioned(path: Path) -> dict[str, Any]:
    content = read_json(path)
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise UserError(f"{path} is not of format {FORMAT}, which this jaxfd reads.")
    return content


def _number(value: Any) -> float | None:
    return None if value is None else float(value)
