"""One run: from a config to a folder of models and results."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.errors import JaxRuntimeError
from ml_collections import ConfigDict

from jaxfd.config import check_values, flatten, unflatten
from jaxfd.data.splits import Split
from jaxfd.errors import UserError, printable
from jaxfd.evaluation.noise import parse_snrs
from jaxfd.experiments.base import NETWORK_METHODS
from jaxfd.experiments.followers import followed
from jaxfd.experiments.material import Loader, Material
from jaxfd.experiments.predictions import write_predictions
from jaxfd.experiments.results import check_notes, pool_trials, pool_validation
from jaxfd.experiments.trial import finish_trial
from jaxfd.methods.detector import steady_window
from jaxfd.methods.method import Method
from jaxfd.methods.registry import build_method
from jaxfd.reports.plots import confusion_png
from jaxfd.reports.summary import data_title, split_lines
from jaxfd.storage.events import Events
from jaxfd.storage.files import read_json, replacing, write_json
from jaxfd.storage.fingerprints import code_fingerprint, fingerprint, versions
from jaxfd.storage.run_folder import FORMAT, RunFolder, default_path, open_run, without_location


def run_experiment(
    config: ConfigDict, workdir: Path | None = None, name: str = "run", loader: Loader | None = None
) -> tuple[RunFolder, dict[str, Any]]:
    """Trains and scores every seed and fold, or whichever of them the folder still lacks.

    Args:
        config: The experiment.
        workdir: The run's folder; `runs/<name>-<hash>` by default.
        name: What the results call the experiment.
        loader: One that earlier runs have used, and that may still hold this run's data.

    Returns:
        The folder, and the content of its results.json.
    """
    # All that can be refused is refused before the folder is made.
    started = time.perf_counter()
    check_values(config)
    parse_snrs(config.test.snr_db)
    loader = loader or Loader()
    if len((material := loader.material(config)).classes) == 1:
        shortest = min(one.length for one in material.dataset.recordings)
        window = steady_window(config.data.window, shortest)
        config = unflatten(flatten(config) | {"data.window": window})
        material = loader.material(config)
    splits = material.splits
    method = build_method(config, len(material.classes))
    manifest = _manifest(config, material)
    settings = without_location(manifest["config"])
    path = Path(workdir or default_path(name, settings, manifest["fingerprints"])).expanduser()
    if not RunFolder(path).manifest.exists():
        manifest["side_by_side"] = _together(config, method, splits[0])
    prepared = time.perf_counter()

    with open_run(path, manifest) as run:
        stored = read_json(run.manifest)
        notes = material.notes
        if stored["fingerprints"]["code"] != manifest["fingerprints"]["code"]:
            notes.append(
                "Other code began this run, and its work is kept. A new --workdir retrains."
            )
        title = f"{data_title(manifest['data'])}, split by {material.audit['by']}"
        opening = f"{name} on {data_title(manifest['data'])}, in {run.path}"
        print(
            *map(printable, [opening, *split_lines(material.audit), *notes]),
            sep="\n",
            file=sys.stderr,
        )
        if run.results.exists():  # A finished run keeps the figures that it ended with.
            ended = read_json(run.results)
            return run, ended | {"notes": notes + check_notes(ended["trials"])}
        write_json(run.split, material.spans)
        if config.method in NETWORK_METHODS:
            seen = {fold: [one._asdict() for one in ones] for fold, ones in material.seen.items()}
            write_json(run.seen, seen)

        seeds = list(range(config.seed, config.seed + config.num_seeds))
        together = stored["side_by_side"]  # A checkpoint holds its group, on whatever device.
        for first in range(0, len(seeds), together):
            for split in splits:
                group = seeds[first : first + together]
                _run_trials(method, config, material, split, group, run, name, title)

        trials = [read_json(run.trial(one.fold, seed).scores) for seed in seeds for one in splits]
        results: dict[str, Any] = {
            "format": FORMAT,
            "name": name,
            "data": manifest["data"],
            "notes": notes + check_notes(trials),
            "split": material.audit,
            "baselines": material.baselines,
            "seeds": seeds,
            "validation": pool_validation(trials, material.audit),
            "test": pool_trials(trials, material.classes) if splits[0].test else None,
            "trials": trials,
            "timings": _timings(prepared - started, trials),
        }
        if results["test"]:
            with replacing(run.confusion) as file:
                confusion = np.array(results["test"]["confusion"])
                file.write(confusion_png(confusion, material.classes, title))
        else:
            results["predictions"] = write_predictions(run, splits[0], seeds)
        write_json(run.results, results)
    return run, results


def _together(config: ConfigDict, method: Method, split: Split) -> int:
    """Returns how many seeds to fit at once."""
    if config.train.side_by_side or config.num_seeds == 1:
        return min(config.train.side_by_side or 1, config.num_seeds)
    groups = -(-config.num_seeds // method.side_by_side(split.task))
    return -(-config.num_seeds // groups)  # Equal groups share a compilation.


def _run_trials(
    method: Method,
    config: ConfigDict,
    material: Material,
    split: Split,
    seeds: Sequence[int],
    run: RunFolder,
    name: str,
    title: str,
) -> None:
    """Fits the seeds together on one fold, and scores those that have no scores yet."""
    folders = [run.trial(split.fold, seed) for seed in seeds]
    if all(folder.scores.exists() for folder in folders):
        return
    settings = flatten(config)
    for folder in folders:
        with Events(folder.events) as events:
            events.text("config", f"{title}\n\n{config.to_json(indent=2)}")
            events.hparams(f"{name} ({fingerprint(settings)[:6]})", settings)

    started = time.perf_counter()
    try:
        with followed(config, material.fingerprint, split.fold, seeds):
            fits = method.fit(split.task, seeds, folders)
    except JaxRuntimeError as error:
        if "out of memory" not in str(error).lower():
            raise
        raise UserError(
            "The device ran out of memory. Lower train.batch_size, data.window, model.width or "
            "train.side_by_side."
        ) from error
    seconds = time.perf_counter() - started

    for seed, folder, fitted in zip(seeds, folders, fits, strict=True):
        if not folder.scores.exists():
            timings = {"fit": seconds, **fitted.timings}
            share = {stage: value / len(seeds) for stage, value in timings.items()}
            fitted = fitted._replace(timings=share)
            snrs = parse_snrs(config.test.snr_db)
            finish_trial(method, fitted, split, material.grid, seed, folder, title, snrs)


def _manifest(config: ConfigDict, material: Material) -> dict[str, Any]:
    dataset, base = material.dataset, {"base": material.base.fingerprint} if material.base else {}
    return {
        "config": flatten(config),
        "data": {
            "name": config.data.name,
            "simulated": dataset.simulated,
            "classes": list(material.classes),
            "rate": dataset.recordings[0].rate,
            "low_passed": dataset.low_passed,
            "channels": dataset.recordings[0].signal.shape[1],
            "recordings": len(dataset.recordings),
        },
        "fingerprints": {"data": material.fingerprint, "code": code_fingerprint(), **base},
        "versions": versions(),
        "device": jax.devices()[0].device_kind,
    }


def _timings(prepare: float, trials: list[dict[str, Any]]) -> dict[str, float]:
    stages = {key: sum(trial["timings"][key] for trial in trials) for key in ("fit", "test")}
    return {"prepare": prepare, **stages, "total": prepare + sum(stages.values())}
