"""A decision tree as plain arrays, and its predictions."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import jax

LEAF = -1  # The `feature` of a node that asks nothing.


class Tree(NamedTuple):
    """A binary tree, listed level by level from its root, node 0.

    Attributes:
        feature: The column that each node tests, or `LEAF`, [nodes].
        threshold: Rows at or below this value go left, [nodes].
        children: The left and the right child, [nodes, 2]. A leaf names itself twice.
        counts: Training rows of each class that reach the node, [nodes, classes].
        depth: Tests between the root and the node, [nodes].
    """

    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    counts: np.ndarray
    depth: np.ndarray


def pad_tree(tree: Tree, at_least: int = 256) -> Tree:
    """Adds unreachable leaves up to a power of two, so that trees share compiled programs."""
    nodes = len(tree.feature)
    extra = (1 << (max(nodes, at_least) - 1).bit_length()) - nodes

    def padded(array: np.ndarray, value: int = 0) -> np.ndarray:
        return np.concatenate([array, np.full((extra, *array.shape[1:]), value, array.dtype)])

    return Tree(padded(tree.feature, LEAF), *map(padded, tree[1:]))


def tree_probabilities(tree: Tree, features: "jax.Array | np.ndarray") -> "jax.Array":
    """Returns the class shares of the leaf that each row reaches, as a pure JAX function.

    Thresholds are training values, so features that were float32 in fitting go the same way here.

    Args:
        tree: The tree, which may be traced.
        features: Rows, [n, d]. A non-finite value or a missing column raises an error. Under a
            trace nothing can be raised, and the row's probabilities are NaN.

    Returns:
        Probabilities, [n, classes].
    """
    import jax  # Fitting and drawing need no JAX.
    import jax.numpy as jnp

    if not isinstance(features, jax.core.Tracer):
        check_features(np.asarray(features), tree if isinstance(tree.feature, np.ndarray) else None)
    table, tree = jnp.asarray(features, jnp.float32), jax.tree.map(jnp.asarray, tree)
    rows = jnp.arange(table.shape[0])
    leaves = jax.lax.fori_loop(
        0, tree.depth.max(), lambda _, at: _descend(tree, table, rows, at), jnp.zeros_like(rows)
    )
    counts = jnp.asarray(tree.counts, jnp.float32)[leaves]
    valid = jnp.isfinite(table).all(axis=1, keepdims=True) & (tree.feature.max() < table.shape[1])
    return jnp.where(valid, counts / counts.sum(axis=1, keepdims=True), jnp.nan)


def tree_labels(tree: Tree, features: np.ndarray) -> np.ndarray:
    """Returns the likeliest class of each row of [n, d], in NumPy, so nothing is compiled."""
    check_features(features, tree)
    rows = np.arange(len(features))
    at = np.zeros_like(rows)
    for _ in range(tree.depth.max()):
        at = _descend(tree, features, rows, at)
    return tree.counts.argmax(axis=1)[at]


def check_features(features: np.ndarray, tree: Tree | None = None) -> None:
    """Raises unless `features` is a table, finite in float32, with the columns `tree` tests."""
    columns = 1 if tree is None else max(tree.feature.max(), 0) + 1
    if features.ndim != 2 or features.shape[1] < columns:
        raise ValueError(f"Features must be [rows, {columns} or more], not {features.shape}.")
    finite = np.abs(features) <= np.finfo(np.float32).max
    if not finite.all():
        row, column = np.argwhere(~finite)[0]
        raise ValueError(
            f"Features must be finite in float32, but row {row}, column {column} is "
            f"{features[row, column]}."
        )


def _descend(tree: Tree, features: Any, rows: Any, at: Any) -> Any:
    """Moves each row from its node `at` to the next, for NumPy and JAX arrays alike."""
    goes_right = features[rows, tree.feature[at]] > tree.threshold[at]
    return tree.children[at, goes_right.astype(np.int32)]
