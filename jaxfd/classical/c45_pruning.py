"""C4.5's pruning: collapsing, pessimistic error estimates and subtree raising."""

import functools
import math
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from jaxfd.classical.c45_growing import TOLERANCE, Node
from jaxfd.classical.tree import LEAF

_SLACK = 0.1 + TOLERANCE  # The simpler tree wins unless it is expected to make this more errors.


def breadth_first(root: Node) -> list[Node]:
    nodes = [root]
    for node in nodes:
        nodes.extend(node.children)
    return nodes


def collapse(root: Node) -> None:
    """Turns each subtree that makes no fewer training errors than a leaf into one."""
    right: dict[Node, int] = {}
    for node in reversed(breadth_first(root)):
        as_leaf, as_tree = max(node.counts), sum(right[child] for child in node.children)
        right[node] = max(as_leaf, as_tree)
        if node.children and as_tree <= as_leaf:
            _make_leaf(node)


def prune(root: Node, columns: np.ndarray, labels: np.ndarray, confidence: float) -> None:
    """Replaces subtrees, from the bottom up, by a leaf or by their larger branch."""
    values, classes = [column.data for column in columns], labels.tolist()

    def errors_as_leaf(counts: list[int]) -> float:
        return _expected_errors(sum(counts), max(counts), confidence)

    def errors_if_raised(branch: Node, other: Node, limit: float) -> float:
        """Returns the errors that `other`'s rows add to `branch`, or stops once past `limit`."""
        added = 0.0
        reached: dict[Node, tuple[list[int], float]] = {}
        for row in _rows(other):
            node = branch
            while node.children:
                node = node.children[values[node.feature][row] > node.threshold]
            counts, before = reached.get(node) or (node.counts.copy(), node.errors)
            counts[classes[row]] += 1
            after = errors_as_leaf(counts)
            reached[node] = counts, after
            added += after - before
            if added > limit:  # No row ever lowers a leaf's estimate.
                break
        return added

    def raise_branch(node: Node, branch: Node, other: Node) -> None:
        for row in _rows(other):
            at = branch
            while True:
                at.counts[classes[row]] += 1
                at.errors = math.nan  # To be pruned again.
                if not at.children:
                    break
                at = at.children[values[at.feature][row] > at.threshold]
            at.rows.append(row)
        node.feature, node.threshold = branch.feature, branch.threshold
        node.children, node.rows = branch.children, branch.rows

    pending = [root]
    while pending:
        node = pending[-1]
        if unsettled := [child for child in node.children if math.isnan(child.errors)]:
            pending += unsettled
            continue
        errors = errors_as_leaf(node.counts)
        if node.children:
            left, right = node.children
            branch, other = (left, right) if sum(left.counts) > sum(right.counts) else (right, left)
            as_tree = left.errors + right.errors
            as_branch = branch.errors + errors_if_raised(branch, other, other.errors + _SLACK)
            if errors < min(as_tree, as_branch) + _SLACK:
                _make_leaf(node)
            elif as_branch < as_tree + _SLACK:
                raise_branch(node, branch, other)
                continue
            else:
                errors = as_tree
        pending.pop().errors = errors


@functools.lru_cache(maxsize=1 << 15)
def _expected_errors(rows: int, right: int, confidence: float) -> float:
    """Returns the upper confidence limit of the errors of a leaf that gets `right` rows right."""
    if right == rows:
        return rows * (1 - confidence ** (1 / rows))
    z, rate = -NormalDist().inv_cdf(confidence), (rows - right + 0.5) / rows
    spread = z * math.sqrt(rate * (1 - rate) / rows + (z / rows) ** 2 / 4)
    return rows * (rate + z * z / (2 * rows) + spread) / (1 + z * z / rows)


def _rows(root: Node) -> Iterator[int]:
    pending = [root]
    while pending:
        node = pending.pop()
        pending += node.children
        yield from node.rows


def _make_leaf(node: Node) -> None:
    node.rows = list(_rows(node))
    node.feature, node.threshold, node.children = LEAF, 0.0, ()
