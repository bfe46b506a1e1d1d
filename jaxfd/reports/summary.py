"""A run's or a sweep's results as text for the terminal."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxfd.errors import printable, some
from jaxfd.evaluation.ranking import validation_order
from jaxfd.storage.run_folder import RunFolder
from jaxfd.storage.sweep_folder import SweepFolder

_COLUMNS = {"precision": "Precision", "recall": "Recall", "false_positive_rate": "False positives"}
_MOST_ROWS = 15  # Of a sweep's runs; the report has them all.
_MOST_LINES = 40  # Of a table that is the only one of its kind.
_MOST_TASKS = 8  # Beyond these, each gets a line instead of a table.


def data_title(data: dict[str, Any]) -> str:
    """Names the data, and says so if it is simulated."""
    return "SIMULATED data" if data["simulated"] else f"{data['name']} data"


def summary(results: dict[str, Any], run: RunFolder) -> str:
    """Returns the split, the scores and where to look next, from the content of results.json."""
    test, seeds = results["test"], len(results["seeds"])
    saved = [*run.trials.glob("*/model.npz")][:1]
    return "\n".join(
        [
            f"{results['name']} on {data_title(results['data'])}, {seeds} seed{'s' * (seeds > 1)}",
            *split_lines(results["split"]),
            *map(printable, results["notes"]),
            "",
            *([*_class_table(test), ""] if test and len(test["per_class"]) > 1 else []),
            *(_score_lines(results) if test else _prediction_lines(results, run)),
            "",
            *_next_steps(run.results, run.tensorboard),
            *(f"Predict: jaxfd predict {shlex.quote(str(run.path))} FILE..." for _ in saved),
        ]
    )


def sweep_summary(results: dict[str, Any], sweep: SweepFolder) -> str:
    """Returns each task's best runs by validation score, its winner, and the failures.

    Many tasks, or several pairs of source and target, get a line each.
    """
    runs = results["runs"]
    tasks = {n: task for n, task in enumerate(results["tasks"]) if task["winner"] is not None}
    if len(tasks) > _MOST_TASKS or any(one["pairs"] > 1 for one in results["over_pairs"]):
        lines = _overview(results, [*tasks.values()])
    else:
        lines = [line for number in tasks for line in _task_lines(results, number, sweep)]
    return "\n".join([*lines, *_failure_lines(runs), *_next_steps(sweep.results, sweep.runs)])


def _task_lines(results: dict[str, Any], number: int, sweep: SweepFolder) -> list[str]:
    runs, task = results["runs"], results["tasks"][number]
    finished = [run for run in runs if run["task"] == number and run["status"] == "finished"]
    finished.sort(key=lambda run: validation_order(run["validation"]))
    snrs = [*dict.fromkeys(snr for run in finished for snr in _noisy(run["test"]))]
    titles = ["Run", "Validation accuracy", "Validation loss", "Test accuracy"]
    rows = [
        [
            printable(run["name"]),
            _percent(run["validation"]["accuracy"]["mean"]),
            f"{run['validation']['loss']['mean']:.4f}",
            _accuracy(run["test"]),
            *(_percent(_noisy(run["test"]).get(snr)) for snr in snrs),
        ]
        for run in finished
    ]
    settings = "".join(f", {key}={value}" for key, value in task["point"].items())
    lines = [
        printable(f"{results['name']} on {data_title(task['data'])}{settings}"),
        *split_lines(task["split"]),
        "",
        *_table([*titles, *(f"At {snr:g} dB" for snr in snrs)], rows, _MOST_ROWS),
        "",
        f"Best on validation data: {printable(runs[task['winner']]['name'])}",
    ]
    if set(task["fold_winners"].values()) != {task["winner"]}:
        lines.append("Below, each fold is scored by the best run on its own validation data.")
    if not task["test"]:
        return [*lines, *_prediction_lines(task, sweep.run(task["winner"])), ""]
    return [*lines, *_score_lines(task), ""]


def _overview(results: dict[str, Any], tasks: Sequence[dict[str, Any]]) -> list[str]:
    """Gives each task's winner, and then each method's scores over the pairs."""
    titles = dict.fromkeys(data_title(task["data"]) for task in tasks)
    splits = dict.fromkeys(
        f"Split by {task['split']['by']}. {_sharing(task['split'])}" for task in tasks
    )
    winners = [
        [
            printable(results["runs"][task["winner"]]["name"]),
            _percent(task["baselines"] and task["baselines"]["loudness"]),
            _accuracy(task["test"]),
        ]
        for task in tasks
    ]
    lines = [printable(f"{results['name']} on {', '.join(titles)}"), *splits, ""]
    titles_of_winners = ["Best of each task on validation data", "Loudness alone", "Test accuracy"]
    lines += [*_table(titles_of_winners, winners, _MOST_LINES), ""]
    if methods := [
        [printable(one["name"]), str(one["pairs"]), _percent(one["mean"]), _percent(one["worst"])]
        for one in results["over_pairs"]
    ]:
        lines += [*_table(["Test accuracy", "Pairs", "Mean", "Worst"], methods, _MOST_LINES), ""]
    return lines


def _failure_lines(runs: Sequence[dict[str, Any]]) -> list[str]:
    by_error: dict[str, list[str]] = {}
    for run in runs:
        if run["status"] == "failed":
            by_error.setdefault(run["error"], []).append(run["name"])
    if not by_error:
        return []
    failed = sum(map(len, by_error.values()))
    causes = [f"  {some(names, 1)}: {printable(error)}" for error, names in by_error.items()]
    heading = f"{failed:,} of {len(runs):,} runs failed; the same command retries them."
    return [heading, *causes[:_MOST_ROWS], ""]


def _class_table(test: dict[str, Any]) -> list[str]:
    rows = [
        [printable(name), *(_percent(one[key]["mean"]) for key in _COLUMNS), f"{one['windows']:,}"]
        for name, one in test["per_class"].items()
    ]
    return _table(["Class", *_COLUMNS.values(), "Windows"], rows, len(rows))


def _prediction_lines(results: dict[str, Any], run: RunFolder) -> list[str]:
    rows = [
        [printable(one["file"]), printable(one["label"]), _percent(one["confidence"])]
        for one in results["predictions"]
    ]
    return [
        *_table(["File", "Label", "Confidence"], rows, _MOST_LINES),
        "",
        "Confidence is the model's mean probability, and no measured accuracy.",
        f"Predictions: {run.predictions}",
    ]


def _score_lines(results: dict[str, Any]) -> list[str]:
    test, baselines = results["test"], results["baselines"]
    if len(test["per_class"]) == 1:
        return [f"The detector calls {_spread(test['rejected'])} of the test windows unknown."]
    lines = [f"Test {_overall(test)}"]
    if test["accuracy"]["ci95"]:
        low, high = (_percent(min(max(end, 0), 1)) for end in test["accuracy"]["ci95"])
        lines.append(f"The mean accuracy over seeds lies from {low} to {high}, at 95% confidence.")
    return [
        *lines,
        *(f"With noise at {one['snr_db']:g} dB: {_overall(one)}" for one in test.get("noise", ())),
        f"Chance scores {_percent(baselines['chance'])}, the commonest class "
        f"{_percent(baselines['majority'])}, and loudness alone {_percent(baselines['loudness'])}.",
        *_trust_lines(test),
    ]


def _trust_lines(test: dict[str, Any]) -> list[str]:
    if "rejected" not in test:
        return []
    return [
        f"Confidence is off by {_percent(test['calibration_error']['mean'])} on average, and "
        f"{_percent(test['rejected']['mean'])} of the test windows would be called unknown."
    ]


def _overall(test: dict[str, Any]) -> str:
    return f"accuracy {_spread(test['accuracy'])}, macro F1 {_spread(test['macro_f1'])}"


def _accuracy(test: dict[str, Any] | None) -> str:
    return _spread(test["accuracy"]) if test else "-"


def _noisy(test: dict[str, Any] | None) -> dict[float, float]:
    """Returns the mean accuracy by signal-to-noise ratio."""
    return {one["snr_db"]: one["accuracy"]["mean"] for one in test["noise"]} if test else {}


def _next_steps(results: Path, events: Path) -> list[str]:
    return [
        f"Results: {results}",
        f"Report:  jaxfd report {shlex.quote(str(results.parent))}",
        f"Curves:  tensorboard --logdir {shlex.quote(str(events))}",
    ]


def split_lines(split: dict[str, Any]) -> list[str]:
    """Puts the leakage audit into sentences."""
    folds = some([str(fold) for fold in split["folds"]])
    plural = "s" * (len(split["folds"]) > 1)
    lines = [f"Split by {split['by']}, fold{plural} {folds}. {_sharing(split)}"]
    if split["by"] == "domain":
        lines = [_sharing(split)]
    if "target" in split:
        lines.insert(0, f"Source: {some(split['source'])}. Target: {some(split['target'])}.")
    if split["by"] == "condition":
        lines.append(f"Tested conditions: {some(split['tested_conditions'])}.")
    if kept := [f"{label} {count:,}" for label, count in split.get("kept", {}).items()]:
        lines.append(f"Training windows kept: {some(kept, 30)}.")
    caveats = {
        "unknown": "Not recorded, so perhaps shared too",
        "classes_by_recording": "Split by recording, having one specimen",
        "classes_untested": "Absent from the test data",
    }
    return lines + [
        f"{text}: {some(split[key], 30)}." for key, text in caveats.items() if split[key]
    ]


def _sharing(split: dict[str, Any]) -> str:
    def listed(key: str) -> str:
        return ", ".join(split[key]) or "nothing"

    if "target" not in split:
        return f"Training and test share: {listed('shared')}."
    if split["by"] == "domain":
        return "The target has no labels, so there is no test."
    return (
        f"The test shares with the labelled source: {listed('shared_with_labels')}; "
        f"with the target's unlabelled part too: {listed('shared')}."
    )


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.2%}"


def _spread(score: dict[str, Any]) -> str:
    return _percent(score["mean"]) + f" +/- {score['std']:.2%}" * (len(score["values"]) > 1)


def _table(titles: Sequence[str], rows: Sequence[Sequence[str]], most: int) -> list[str]:
    shown = [titles, *rows[:most]]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    lines = [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in shown
    ]
    return lines + [f"... and {len(rows) - most:,} more."] * (len(rows) > most)
