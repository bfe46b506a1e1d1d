"""Decides which windows are unlike all that training saw, and tests that by leaving classes out.

It works on signatures, [windows, channels, values], as `dsp.signature` gives them.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxfd.classical.clusters import Clusters, distances, fit_clusters
from jaxfd.evaluation.inner_folds import thirds
from jaxfd.types import PyTree

_VALIDATED = 0.98  # The share of validation windows that must pass.
_OTHER_RECORDINGS = 0.75  # And that of held-out recordings, which may have other loads.
_MOST_SLACK = 2  # How far those may raise the threshold.
_LEAST_CLIPPED = 0.005
_DRIFT = 0.5  # Of the mean beyond its known range, in usual deviations.
_GUARDS = 3  # The first values of a signature, which have limits of their own.
_MOST_LEFT_OUT = 10  # Classes.


class Known(NamedTuple):
    """Signatures with the number of each one's class and recording, and whether it validates."""

    signatures: np.ndarray
    labels: np.ndarray
    recordings: np.ndarray
    validates: np.ndarray

    def at(self, rows: np.ndarray) -> "Known":
        return Known(*(array[rows] for array in self))


def fit_gate(known: Known) -> PyTree:
    """Returns what `novelty` needs."""
    train, validation = known.at(~known.validates), known.signatures[known.validates]
    clusters = _fit(train.signatures, train.labels)
    elsewhere = [
        _distances(_fit(train.signatures[~held], train.labels[~held]), train.signatures[held])
        for held in thirds(train.labels, train.recordings)
    ]
    seen = _distances(clusters, validation) if len(validation) else np.concatenate(elsewhere)
    threshold = np.quantile(seen, _VALIDATED) * (1 + len(seen) ** -0.5)  # Few say little.
    if elsewhere:
        wanted = np.quantile(np.concatenate(elsewhere), _OTHER_RECORDINGS)
        threshold = np.clip(wanted, threshold, _MOST_SLACK * threshold)
    clipped, contrast, mean = (known.signatures[..., n] for n in range(_GUARDS))
    return {
        "clusters": clusters,
        "threshold": np.float32(max(threshold, 1e-2)),
        "most_clipped": np.float32(2 * np.quantile(clipped, 0.99, axis=0) + _LEAST_CLIPPED),
        "offset": (mean.max(0) + mean.min(0)) / 2,
        "most_drift": (mean.max(0) - mean.min(0)) / 2 + _DRIFT,
        "least_contrast": np.float32(0.8 * np.quantile(contrast, 0.005, axis=0)),
    }


def novelty(gate: PyTree, signatures: Any) -> Any:
    """Returns a score for each window that is above 1 if it is unknown; in NumPy or JAX.

    It is the distance from the nearest class, as a multiple of the threshold. A window that is
    more clipped, further off centre or more like white noise than any in training is above 1
    whatever its distance.
    """
    arrays = signatures.__array_namespace__()
    clipped, contrast, mean = (signatures[..., n] for n in range(_GUARDS))
    flaws = [
        clipped / gate["most_clipped"],
        abs(mean - gate["offset"]) / gate["most_drift"],
        gate["least_contrast"] / (contrast + 1e-2),
    ]
    flaw = arrays.max(arrays.concat(flaws, axis=1), axis=1)
    scores = _distances(gate["clusters"], signatures) / gate["threshold"]
    return arrays.maximum(scores, arrays.where(flaw > 1, flaw, 0))


def unless_tied(scores: Any, logits: Any) -> Any:
    """Makes unknown the windows in which a model recognises nothing, as WiSARD may not."""
    arrays = scores.__array_namespace__()
    tied = logits.max(1) == logits.min(1)
    return arrays.maximum(scores, arrays.where(tied, 2.0, 0)) if logits.shape[1] > 1 else scores


def left_out_scores(
    known: Known, signatures: np.ndarray, labels: np.ndarray
) -> dict[int, dict[str, float]]:
    """Scores test windows under gates that never saw some of their classes.

    Returns:
        For up to ten classes, the `auroc` of the novelty when that class is left out, and the
        shares of its windows that are `found` and of the others that are `rejected`. The same
        keys with `alone_` are for a gate that knows that class alone.
    """
    from sklearn.metrics import roc_auc_score

    def scores(is_known: np.ndarray, is_new: np.ndarray, prefix: str) -> dict[str, float]:
        found = novelty(fit_gate(known.at(is_known)), signatures)
        return {
            f"{prefix}auroc": float(roc_auc_score(is_new, found)),
            f"{prefix}found": float(np.mean(found[is_new] > 1)),
            f"{prefix}rejected": float(np.mean(found[~is_new] > 1)),
        }

    tested = np.intersect1d(labels, known.labels[known.validates])
    return {
        int(one): scores(known.labels != one, labels == one, "")
        | scores(known.labels == one, labels != one, "alone_")
        for one in (tested[:_MOST_LEFT_OUT] if len(tested) > 1 else ())
    }


def _fit(signatures: np.ndarray, labels: np.ndarray) -> PyTree:
    """Fits each channel apart, and stacks the arrays."""
    channels = [fit_clusters(rows, labels) for rows in signatures[..., _GUARDS:].swapaxes(0, 1)]
    return Clusters(*map(np.stack, zip(*channels, strict=True)))._asdict()


def _distances(clusters: PyTree, signatures: Any) -> Any:
    """Returns the mean over the channels."""
    channels = signatures.shape[1]
    each = (Clusters(**{key: one[n] for key, one in clusters.items()}) for n in range(channels))
    return sum(distances(one, signatures[:, n, _GUARDS:]) for n, one in enumerate(each)) / channels
