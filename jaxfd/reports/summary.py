"""A run's results as text for the terminal."""

import shlex
from collections.abc import Sequence
from typing import Any

from jaxfd.errors import printable, some
from jaxfd.storage.run_folder import RunFolder

_COLUMNS = {"precision": "Precision", "recall": "Recall", "false_positive_rate": "False positives"}


def data_title(data: dict[str, Any]) -> str:
    """Names the data, and says so if it is simulated."""
    return "SIMULATED data" if data["simulated"] else f"{data['name']} data"


def summary(results: dict[str, Any], run: RunFolder) -> str:
    """Returns the split, the scores and where to look next, from the content of results.json."""
    test, seeds = results["test"], len(results["seeds"])
    per_class = [
        [
            printable(name),
            *(_percent(scores[key]["mean"]) for key in _COLUMNS),
            f"{scores['windows']:,}",
        ]
        for name, scores in test["per_class"].items()
    ]
    scores = ", ".join(
        f"{name} {_percent(test[key]['mean'])}" + (f" +/- {test[key]['std']:.2%}" * (seeds > 1))
        for key, name in (("accuracy", "accuracy"), ("macro_f1", "macro F1"))
    )
    return "\n".join(
        [
            f"{results['name']} on {data_title(results['data'])}, {seeds} seed{'s' * (seeds > 1)}",
            *split_lines(results["split"]),
            *map(printable, results["notes"]),
            "",
            *_table([["Class", *_COLUMNS.values(), "Windows"], *per_class]),
            "",
            f"Test {scores}",
            "",
            f"Results: {run.results}",
            f"Curves:  tensorboard --logdir {shlex.quote(str(run.tensorboard))}",
        ]
    )


def split_lines(split: dict[str, Any]) -> list[str]:
    """Puts the leakage audit into sentences."""
    folds = ", ".join(map(str, split["folds"]))
    lines = [
        f"Split by {split['by']}, fold{'s' * (len(split['folds']) > 1)} {folds}. "
        f"Training and test share: {', '.join(split['shared']) or 'nothing'}."
    ]
    if split["by"] == "condition":
        lines.append(f"Tested conditions: {some(split['tested_conditions'])}.")
    caveats = {
        "unknown": "Not recorded, so perhaps shared too",
        "classes_by_recording": "Split by recording, having one specimen",
        "classes_untested": "Absent from the test data",
    }
    return lines + [
        f"{text}: {some(split[key], 30)}." for key, text in caveats.items() if split[key]
    ]


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.2%}"


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in rows
    ]
