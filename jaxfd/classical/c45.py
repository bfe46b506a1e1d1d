"""Quinlan's C4.5 decision tree for numeric features, with the details of Weka's J48."""

from collections.abc import Iterator

import numpy as np

from jaxfd.classical.c45_growing import grow
from jaxfd.classical.c45_nodes import as_arrays
from jaxfd.classical.c45_pruning import pruned
from jaxfd.classical.tree import Tree, check_features, pad_tree, tree_labels, tree_probabilities

__all__ = [
    "Tree",
    "fit_tree",
    "fit_tree_per_prefix",
    "pad_tree",
    "tree_labels",
    "tree_probabilities",
]


def fit_tree(
    features: np.ndarray,
    labels: np.ndarray,
    classes: int,
    *,
    confidence: float = 0.25,
    min_rows: int = 2,
) -> Tree:
    """Grows and prunes a tree, in float64.

    As in J48, values within 1e-5 of each other are never parted, so rescale tiny units.

    Args:
        features: Finite values, [n, d].
        labels: Integers below `classes`, [n].
        classes: How many classes there are, including any that `labels` lacks.
        confidence: J48's `-C`, in (0, 0.5]. Lower values prune more.
        min_rows: J48's `-M`, the fewest rows on either side of a cut.
    """
    return next(
        fit_tree_per_prefix(features, labels, classes, confidence=confidence, min_rows=min_rows)
    )


def fit_tree_per_prefix(
    features: np.ndarray,
    labels: np.ndarray,
    classes: int,
    *,
    confidence: float = 0.25,
    min_rows: int = 2,
) -> Iterator[Tree]:
    """Yields `fit_tree` of the first d, d - 1, ... 1 columns, much faster than separate fits."""
    features, labels = np.asarray(features, np.float64), np.asarray(labels)
    _check_table(features, labels, classes)
    if not 0 < confidence <= 0.5:
        raise ValueError(f"confidence must be above 0 and at most 0.5, not {confidence}.")
    if not min_rows >= 1:
        raise ValueError(f"min_rows must be at least 1, not {min_rows}.")
    columns, labels = np.ascontiguousarray(features.T), labels.astype(np.intp)
    for grown in grow(columns, labels, classes, min_rows):
        yield as_arrays(pruned(grown, columns, labels, confidence))


def _check_table(features: np.ndarray, labels: np.ndarray, classes: int) -> None:
    """Raises unless a tree can be fitted to these rows."""
    check_features(features)
    if labels.shape != features.shape[:1] or not labels.size:
        raise ValueError(
            f"A tree needs rows with a label each, not features of shape {features.shape} and "
            f"labels of shape {labels.shape}."
        )
    if labels.dtype.kind not in "iu":
        raise ValueError(f"Labels must be integers, not {labels.dtype}.")
    if (wrong := labels[(labels < 0) | (labels >= classes)]).size:
        raise ValueError(f"Labels must be from 0 to {classes - 1}, not {wrong[0]}.")
