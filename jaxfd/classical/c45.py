"""Quinlan's C4.5 decision tree for numeric features, with the details of Weka's J48."""

import numpy as np

from jaxfd.classical.c45_growing import Node, grow
from jaxfd.classical.c45_pruning import breadth_first, collapse, prune
from jaxfd.classical.tree import Tree, check_features, pad_tree, tree_labels, tree_probabilities

__all__ = ["Tree", "fit_tree", "pad_tree", "tree_labels", "tree_probabilities"]


def fit_tree(
    features: np.ndarray,
    labels: np.ndarray,
    classes: int,
    *,
    confidence: float = 0.25,
    min_rows: int = 2,
) -> Tree:
    """Grows and prunes a tree, in float64.

    As in J48, values within 1e-5 of each other are never parted, so scale up features in tiny units.

    Args:
        features: Finite values, [n, d].
        labels: Integers below `classes`, [n].
        classes: How many classes there are, including any that `labels` lacks.
        confidence: J48's `-C`, in (0, 0.5]. Lower values prune more.
        min_rows: J48's `-M`, the fewest rows on either side of a cut.
    """
    features, labels = np.asarray(features, np.float64), np.asarray(labels)
    check_table(features, labels, classes)
    if not 0 < confidence <= 0.5:
        raise ValueError(f"confidence must be above 0 and at most 0.5, not {confidence}.")
    if not min_rows >= 1:
        raise ValueError(f"min_rows must be at least 1, not {min_rows}.")
    columns = np.ascontiguousarray(features.T)
    root = grow(columns, labels, classes, min_rows)
    collapse(root)
    prune(root, columns, labels, confidence)
    return _as_arrays(root)


def check_table(features: np.ndarray, labels: np.ndarray, classes: int) -> None:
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


def _as_arrays(root: Node) -> Tree:
    nodes = breadth_first(root)
    children, depth = [], [0]
    for index, node in enumerate(nodes):
        children.append((len(depth), len(depth) + 1) if node.children else (index, index))
        depth += [depth[index] + 1] * len(node.children)
    return Tree(
        feature=np.array([node.feature for node in nodes], np.int32),
        threshold=np.array([node.threshold for node in nodes], np.float64),
        children=np.array(children, np.int32),
        counts=np.array([node.counts for node in nodes], np.int32),
        depth=np.array(depth, np.int32),
    )
