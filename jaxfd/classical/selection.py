"""Chooses features by where a C4.5 tree uses them."""

from collections.abc import Sequence

import numpy as np

from jaxfd.classical.c45 import fit_tree, fit_tree_per_prefix
from jaxfd.classical.tree import LEAF, Tree, tree_labels


def rank_features(tree: Tree) -> np.ndarray:
    """Returns the columns that a tree tests, the most important first.

    A column ranks by its shallowest test, then by the training rows that reach that test.
    """
    tests = np.flatnonzero(tree.feature != LEAF)
    ranked = tests[np.lexsort((-tree.counts[tests].sum(axis=1), tree.depth[tests]))]
    return np.array(list(dict.fromkeys(tree.feature[ranked])), np.intp)


def select_features(
    features: np.ndarray, labels: np.ndarray, classes: int, held_out: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Ranks the columns by a tree of all rows, and keeps the fewest leading ones that score best.

    Args:
        features: Finite values, [n, d].
        labels: Integers below `classes`, [n].
        classes: How many classes there are.
        held_out: For each fold, a boolean mask of the rows that score a tree of the others, [n].

    Returns:
        The chosen columns, the most important first, and the accuracy over all held-out rows of
        the first 1, 2, ... ranked columns. If the tree is one leaf, nothing ranks the columns: all
        are kept, and there are no accuracies.
    """
    features, labels = np.asarray(features, np.float64), np.asarray(labels)
    ranked = rank_features(fit_tree(features, labels, classes))
    masks = _checked_folds(held_out, len(labels))
    if not ranked.size:
        return np.arange(features.shape[1]), np.zeros(0)
    right = np.zeros(len(ranked), np.int64)
    for mask in masks:
        train, test = features[~mask][:, ranked], features[mask][:, ranked]
        trees = fit_tree_per_prefix(train, labels[~mask], classes)
        right[::-1] += [np.count_nonzero(tree_labels(tree, test) == labels[mask]) for tree in trees]
    return ranked[: right.argmax() + 1], right / np.count_nonzero(masks)


def _checked_folds(held_out: Sequence[np.ndarray], rows: int) -> list[np.ndarray]:
    masks = [np.asarray(mask) for mask in held_out]
    if not masks:
        raise ValueError("Selecting features needs at least one held-out fold, but got none.")
    for fold, mask in enumerate(masks):
        if mask.dtype != bool or mask.shape != (rows,):
            raise ValueError(
                f"Fold {fold} must be a boolean mask of {rows} rows, not {mask.dtype} of shape "
                f"{mask.shape}."
            )
        if mask.all() or not mask.any():
            raise ValueError(f"Fold {fold} holds out {mask.sum()} of {rows} rows; it needs some.")
    return masks
