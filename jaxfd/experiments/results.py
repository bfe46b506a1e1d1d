"""Gathers the scores of a run's trials into the `validation` and `test` parts of results.json."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxfd.evaluation.calibration import calibration_error
from jaxfd.evaluation.metrics import confusion_scores, over_seeds


def pool_trials(trials: Sequence[dict[str, Any]], classes: Sequence[str]) -> dict[str, Any]:
    """Scores each seed on the test windows of all its folds together, then summarises the seeds."""
    by_seed = _by_seed(trials)
    confusions = _confusions(trials)
    scores = [confusion_scores(confusion) for confusion in confusions]
    losses = [
        np.average([one["loss"] for one in folds], weights=[one["windows"] for one in folds])
        for folds in by_seed.values()
    ]
    windows = confusions[0].sum(1)

    def of_class(index: int) -> dict[str, Any]:
        keys = ("precision", "recall", "f1", "false_positive_rate")
        summaries = {key: over_seeds([seed[key][index] for seed in scores]) for key in keys}
        return summaries | {"windows": round(windows[index])}

    return {
        **_overall(scores),
        "loss": over_seeds(losses),
        "windows": round(windows.sum()),
        "per_class": {name: of_class(index) for index, name in enumerate(classes)},
        "per_fold": {
            fold: over_seeds([trial["accuracy"] for trial in trials if trial["fold"] == fold])
            for fold in dict.fromkeys(trial["fold"] for trial in trials)
        },
        "confusion": confusions.sum(0).tolist(),
        "noise": _pool_noise(trials),
        **(_pool_trust(trials) if all("reliability" in trial for trial in trials) else {}),
    }


def check_notes(trials: Sequence[dict[str, Any]]) -> list[str]:
    """Says how often `adapt.check` overruled the adapted network."""
    dropped = sum(one.get("kept") == "source_only" for one in trials)
    renamed = sum(bool(one.get("renamed")) for one in trials)
    counts = {
        "The source-only network suited the target's spectra better, and was kept": dropped,
        "The target's spectra showed swapped classes, which were renamed": renamed,
    }
    return [f"{text} in {n} of {len(trials)} trials." for text, n in counts.items() if n]


def pool_validation(trials: Sequence[dict[str, Any]], split: dict[str, Any]) -> dict[str, Any]:
    """Averages each seed's validation scores over its folds, then summarises the seeds.

    `split` is the audit, which tells whether there is a target.
    """
    seeds = _by_seed(trials).values()
    scores = {
        key: over_seeds([np.mean([one["validation"][key] for one in folds]) for folds in seeds])
        for key in ("accuracy", "loss")
    }
    return {**scores, "chosen_by": "loss" if "target" in split else "accuracy"}


def _pool_noise(trials: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Pools the noisy tests that all trials took."""
    taken = [
        {test["snr_db"]: test | {"seed": trial["seed"]} for test in trial.get("noise", ())}
        for trial in trials
    ]
    return [
        {"snr_db": snr}
        | _overall([*map(confusion_scores, _confusions([tests[snr] for tests in taken]))])
        for snr in taken[0]
        if all(snr in tests for tests in taken)
    ]


def _pool_trust(trials: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Pools the tests of the confidence and of `unknown`."""
    seeds = _by_seed(trials).values()
    bins = [np.sum([one["reliability"] for one in folds], axis=0) for folds in seeds]
    rejected = [
        np.average([one["rejected"] for one in folds], weights=[one["windows"] for one in folds])
        for folds in seeds
    ]
    by_class: dict[str, list[dict[str, float]]] = {}
    for trial in trials:
        for name, scores in trial["left_out"].items():
            by_class.setdefault(name, []).append(scores)
    left_out = {
        name: {key: float(np.mean([one[key] for one in tests])) for key in tests[0]}
        for name, tests in by_class.items()
    }
    return {
        "calibration_error": over_seeds([*map(calibration_error, bins)]),
        "reliability": np.sum(bins, axis=0).tolist(),
        "rejected": over_seeds(rejected),
        "left_out": left_out,
    }


def _overall(seeds: Sequence[dict[str, np.ndarray]]) -> dict[str, Any]:
    return {key: over_seeds([seed[key] for seed in seeds]) for key in ("accuracy", "macro_f1")}


def _confusions(tests: Sequence[dict[str, Any]]) -> np.ndarray:
    """Sums the counts over the folds: [seeds, true class, predicted class]."""
    seeds = _by_seed(tests).values()
    return np.array([np.sum([one["confusion"] for one in folds], axis=0) for folds in seeds])


def _by_seed(trials: Sequence[dict[str, Any]]) -> dict[int, list[dict[str, Any]]]:
    by_seed: dict[int, list[dict[str, Any]]] = {}
    for trial in trials:
        by_seed.setdefault(trial["seed"], []).append(trial)
    return by_seed
