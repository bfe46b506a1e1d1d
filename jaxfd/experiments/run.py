"""One run: from a config to a folder of models and results."""

import sys
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from jaxfd.config import check_values, flatten
from jaxfd.data.datasets import load_dataset
from jaxfd.data.splits import Split, make_splits
from jaxfd.data.windows import Grid
from jaxfd.errors import printable
from jaxfd.evaluation.audit import audit
from jaxfd.experiments.results import pool_trials
from jaxfd.experiments.trial import run_trial
from jaxfd.methods.registry import build_method
from jaxfd.reports.plots import confusion_png
from jaxfd.reports.summary import data_title, split_lines
from jaxfd.storage.files import read_json, replacing, write_json
from jaxfd.storage.fingerprints import code_fingerprint, data_fingerprint, versions
from jaxfd.storage.run_folder import FORMAT, RunFolder, default_path, open_run
from jaxfd.types import Dataset


def run_experiment(
    config: ConfigDict, workdir: Path | None = None, name: str = "run"
) -> tuple[RunFolder, dict[str, Any]]:
    """Trains and scores every seed and fold, or whichever of them the folder still lacks.

    Args:
        config: The experiment.
        workdir: The run's folder; `runs/<name>-<hash>` by default.
        name: What the results call the experiment.

    Returns:
        The folder, and the content of its results.json.
    """
    # All that can be refused is refused before the folder is made.
    started = time.perf_counter()
    check_values(config)
    dataset = load_dataset(config.data)
    fold = None if config.split.all_folds else config.split.fold
    splits = make_splits(dataset, config.split.by, Grid.from_config(config.data), fold)
    method = build_method(config, len(dataset.classes))
    manifest = _manifest(config, dataset)
    report = audit(splits)
    prepared = time.perf_counter()

    with open_run(Path(workdir or default_path(name, manifest)).expanduser(), manifest) as run:
        notes = [*dataset.notes, *dict.fromkeys(note for split in splits for note in split.notes)]
        if read_json(run.manifest)["fingerprints"]["code"] != manifest["fingerprints"]["code"]:
            notes.append(
                "Other code began this run, and its work is kept. A new --workdir retrains."
            )
        title = f"{data_title(manifest['data'])}, split by {report['by']}"
        opening = f"{name} on {data_title(manifest['data'])}, in {run.path}"
        print(opening, *split_lines(report), *map(printable, notes), sep="\n", file=sys.stderr)
        write_json(run.split, [_describe(split) for split in splits])

        seeds = list(range(config.seed, config.seed + config.num_seeds))
        trials = [
            run_trial(method, split, seed, config, run.trial(split.fold, seed), title)
            for seed in seeds
            for split in splits
        ]
        results = {
            "format": FORMAT,
            "name": name,
            "data": manifest["data"],
            "notes": notes,
            "split": report,
            "seeds": seeds,
            "test": pool_trials(trials, dataset.classes),
            "trials": trials,
            "timings": _timings(prepared - started, trials),
        }
        if run.results.exists():  # A finished run keeps the figures that it ended with.
            return run, read_json(run.results) | {"notes": notes}
        with replacing(run.confusion) as file:
            confusion = np.array(results["test"]["confusion"])
            file.write(confusion_png(confusion, dataset.classes, title))
        write_json(run.results, results)
    return run, results


def _manifest(config: ConfigDict, dataset: Dataset) -> dict[str, Any]:
    return {
        "config": flatten(config),
        "data": {
            "name": config.data.name,
            "simulated": dataset.simulated,
            "classes": list(dataset.classes),
            "rate": dataset.recordings[0].rate,
            "channels": dataset.recordings[0].signal.shape[1],
            "recordings": len(dataset.recordings),
        },
        "fingerprints": {"data": data_fingerprint(dataset), "code": code_fingerprint()},
        "versions": versions(),
        "device": jax.devices()[0].device_kind,
    }


def _describe(split: Split) -> dict[str, Any]:
    """Lists the samples in each part, as [start, stop) spans by recording."""
    parts = {"train": split.task.train, "validation": split.task.validation, "test": split.test}
    described: dict[str, Any] = {"by": split.by, "fold": split.fold}
    for part, recordings in parts.items():
        spans = described[part] = {}
        for one in recordings:
            spans.setdefault(one.name, []).append([one.start, one.stop])
    return described


def _timings(prepare: float, trials: list[dict[str, Any]]) -> dict[str, float]:
    stages = {key: sum(trial["timings"][key] for trial in trials) for key in ("fit", "test")}
    return {"prepare": prepare, **stages, "total": prepare + sum(stages.values())}
