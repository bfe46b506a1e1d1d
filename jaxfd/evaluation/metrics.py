"""Scores from labels and logits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import log_softmax


def cross_entropy(labels: np.ndarray, logits: np.ndarray, *, balanced: bool = False) -> float:
    """Returns the mean loss of logits, [n, classes], against class numbers, [n].

    If `balanced`, every class that is present weighs the same.
    """
    losses = -log_softmax(logits.astype(float), axis=1)[np.arange(len(labels)), labels]
    return float(np.average(losses, weights=1 / np.bincount(labels)[labels] if balanced else None))


def confusion_matrix(labels: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Returns counts, [true class, predicted class]."""
    classes = logits.shape[1]
    cells = np.bincount(labels * classes + logits.argmax(1), minlength=classes**2)
    return cells.reshape(classes, classes)


def confusion_scores(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Returns overall scores, and each class's as [classes]; NaN where a ratio is 0 / 0.

    The macro F1 is over the classes that were present or predicted, as scikit-learn's is.
    """
    right, true, predicted = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    with np.errstate(invalid="ignore"):
        f1 = 2 * right / (true + predicted)
        return {
            "accuracy": right.sum() / true.sum(),
            "macro_f1": np.nanmean(f1),
            "precision": right / predicted,
            "recall": right / true,
            "f1": f1,
            "false_positive_rate": (predicted - right) / (true.sum() - true),
        }


def over_seeds(values: Sequence[Any]) -> dict[str, Any]:
    """Returns the `mean`, sample deviation `std` and `values`. NaN is skipped and becomes None."""
    known = [float(value) for value in values if not np.isnan(value)]
    if not known:
        return {"mean": None, "std": None, "values": [None] * len(values)}
    return {
        "mean": float(np.mean(known)),
        "std": float(np.std(known, ddof=1)) if len(known) > 1 else 0.0,
        "values": [None if np.isnan(value) else float(value) for value in values],
    }
