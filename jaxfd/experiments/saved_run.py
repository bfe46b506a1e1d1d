"""Finds and reads the model in a run's or a sweep's folder. It writes nothing there."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxfd.config import check_values, unflatten
from jaxfd.errors import UserError, printable, some
from jaxfd.evaluation.ranking import validation_order
from jaxfd.storage.files import read_json, read_model
from jaxfd.storage.run_folder import FORMAT, RunFolder
from jaxfd.storage.sweep_folder import SweepFolder
from jaxfd.types import PyTree

_MIXED_RATES = re.compile(r"Recorded at .* All were brought to the lowest rate and cut off")


def find_run(path: Path) -> RunFolder:
    """Returns the run at `path`, or the winner of the sweep there."""
    if not path.is_dir():
        problem = "is a file" if path.exists() else "does not exist"
        raise UserError(printable(f"{path} {problem}. Give the folder of a run or a sweep."))
    run = RunFolder(_winner(SweepFolder(path)) if SweepFolder(path).manifest.exists() else path)
    if not run.manifest.exists():
        inside = sorted(str(one.parent) for one in path.glob("*/run.json"))
        advice = f" Choose one of the runs in it: {some(inside)}." * bool(inside)
        raise UserError(printable(f"{run.path} is no run: it has no run.json.{advice}"))
    return run


def read_trial(run: RunFolder, name: str | None) -> dict[str, Any]:
    """Returns the fields of a `Model`: the named trial's, or the best one's on validation data."""
    manifest = _read_versioned(run.manifest)
    results = _read_results(run.path, run.results)
    with _blaming(run.results):
        folders = [run.trial(one["fold"], one["seed"]) for one in _ranked(results)]
        has_model = results["trials"][0]["parameters"] is not None
        mixed = any(map(_MIXED_RATES.match, results["notes"]))
    with _blaming(run.manifest):
        config, data = unflatten(manifest["config"]), manifest["data"]
        check_values(config)
        classes, rate, channels = data["classes"], float(data["rate"]), int(data["channels"])
        if not (isinstance(classes, list) and classes and 0 < rate < math.inf and channels > 0):
            raise ValueError(f"its data cannot be {data}")
    if not has_model:
        kind = "sovmd.decomposition=emd" if config.method == "sovmd" else f"method={config.method}"
        raise UserError(
            printable(f"{run.path} holds no model: {kind} is a baseline that is scored but not ")
            + "saved. Train isonet, ssgnet, dann, sovmd or wisard, or method=c45."
        )
    trials = {folder.name: folder for folder in folders}
    if (trial := folders[0] if name is None else trials.get(name)) is None:
        listed = some([*trials])
        raise UserError(printable(f"{run.path} has no trial {name!r}. From the best: {listed}."))
    # The first runs of this format had no judge, and said only in a note that rates were mixed.
    has_judge = "low_passed" in data or trial.judge.exists()
    return {
        "config": config,
        "classes": tuple(map(str, classes)),
        "rate": rate,
        "channels": channels,
        "low_passed": bool(data.get("low_passed", mixed)),
        "params": _read_weights(trial.model),
        "judge": _read_weights(trial.judge) if has_judge else {},
        "trial": trial.name,
    }


def _winner(sweep: SweepFolder) -> Path:
    _read_versioned(sweep.manifest)
    results = _read_results(sweep.path, sweep.results)
    with _blaming(sweep.results):
        tasks = [task for task in results["tasks"] if task["winner"] is not None]
        winners = [sweep.run(task["winner"]).path for task in tasks]
        points = [" ".join(f"{k}={v}" for k, v in task["point"].items()) for task in tasks]
        pending = any(one["status"] == "pending" for one in results["runs"])
    if pending or not winners:
        state = "has not finished" if pending else "has no run that succeeded"
        raise UserError(printable(f"The sweep {sweep.path} {state}. Give a run in {sweep.runs}."))
    if len(results["tasks"]) > 1:
        listed = some([f"{path} ({point})" for path, point in zip(winners, points, strict=True)])
        raise UserError(
            printable(f"The sweep {sweep.path} has several tasks. Give one's winner: {listed}.")
        )
    with _blaming(sweep.results):  # An outside baseline may have won, which saves no model.
        finished = [one for one in results["runs"] if one["status"] == "finished"]
        finished.sort(key=lambda one: validation_order(one["validation"]))
        ranked = [*winners, *(sweep.run(results["runs"].index(one)).path for one in finished)]
    return next((path for path in ranked if any(path.glob("trials/*/model.npz"))), winners[0])


def _ranked(results: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns the trials' records, the best on validation data first."""

    def order(record: dict[str, Any]) -> tuple[float, float]:
        scores = {key: {"mean": value} for key, value in record["validation"].items()}
        return validation_order(results["validation"] | scores)

    return sorted(results["trials"], key=order)


def _read_results(folder: Path, path: Path) -> dict[str, Any]:
    if not path.exists():
        raise UserError(
            printable(f"{folder} has not finished: it has no {path.name}.")
            + " Repeat the command that began it."
        )
    return _read_versioned(path)


def _read_versioned(path: Path) -> dict[str, Any]:
    with _blaming(path):
        content = read_json(path)
        if content["format"] <= FORMAT:
            return content
    raise UserError(
        printable(f"{path} is of format {content['format']}, but this jaxfd reads format {FORMAT}.")
        + " Upgrade jaxfd."
    )


def _read_weights(path: Path) -> PyTree:
    with _blaming(path):
        arrays = read_model(path)
        if any(np.isnan(array).any() for array in jax.tree.leaves(arrays)):
            raise ValueError("it holds NaN")
        return arrays


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Within this, any failure becomes one message about the file at `path`."""
    try:
        yield
    except FileNotFoundError as error:
        raise UserError(printable(f"The run is damaged: {path} is missing.")) from error
    except PermissionError as error:
        raise UserError(printable(f"{path} cannot be opened ({error.strerror}).")) from error
    except Exception as error:  # JSON can hold anything, and a bad archive raises many kinds.
        if isinstance(error, UserError) and str(error).startswith(str(path)):
            raise
        raise UserError(printable(f"{path} is damaged: {cause(error)}.")) from error


def cause(error: Exception) -> str:
    """Words an error that damage caused, in a line."""
    text = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
    return " ".join(text.split())[:200].rstrip(".") or type(error).__name__
