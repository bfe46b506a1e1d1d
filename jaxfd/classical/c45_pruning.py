"""C4.5's pruning: collapsing, pessimistic error estimates and subtree raising.

A node is settled once it has its `errors`, and never changes after that. So the trees of successive
prefixes of the columns share the pruned form of the subtrees that they have in common.
"""

import functools
import math
from statistics import NormalDist

import numpy as np

from jaxfd.classical.c45_nodes import TOLERANCE, Node, breadth_first, make_leaf, rows_under

_SLACK = 0.1 + TOLERANCE  # The simpler tree wins unless its expected errors are this much higher.


def pruned(grown: Node, columns: np.ndarray, labels: np.ndarray, confidence: float) -> Node:
    """Returns a copy whose subtrees, from the bottom up, may give way to a leaf or a branch."""
    values, label_of = [column.data for column in columns], labels.data

    def errors_added(branch: Node, other: Node, limit: float) -> float:
        """Returns the errors that `other`'s rows would add to `branch`, or stops past `limit`."""
        added = 0.0
        reached: dict[Node, tuple[list[int], int, int, float]] = {}
        for row in rows_under(other):
            at = branch
            while at.children:
                at = at.children[values[at.feature][row] > at.threshold]
            known = reached.get(at) or (at.counts.copy(), len(at.rows), max(at.counts), at.errors)
            counts, size, right, before = known
            counts[label_of[row]] += 1
            right += counts[label_of[row]] > right
            after = _expected_errors(size + 1, right, confidence)
            reached[at] = counts, size + 1, right, after
            added += after - before
            if added > limit:  # No row ever lowers a leaf's estimate.
                break
        return added

    def raise_branch(node: Node, branch: Node, other: Node) -> None:
        node.feature, node.threshold = branch.feature, branch.threshold
        node.children = branch.children
        for row in rows_under(other):
            at = node
            while at.children:
                left, right = at.children
                if values[at.feature][row] > at.threshold:
                    at.children = left, (child := _unsettled(right))
                else:
                    at.children = (child := _unsettled(left)), right
                at = child
                at.counts[label_of[row]] += 1
            at.rows.append(row)

    pending = [root := _collapsed(grown)]
    while pending:
        node = pending[-1]
        if unsettled := [child for child in node.children if math.isnan(child.errors)]:
            pending += unsettled
            continue
        errors = _expected_errors(sum(node.counts), max(node.counts), confidence)
        if node.children:
            left, right = node.children
            branch, other = (left, right) if sum(left.counts) > sum(right.counts) else (right, left)
            as_tree = left.errors + right.errors
            as_branch = errors  # A leaf that is raised is the node as a leaf.
            if branch.children:
                as_branch = branch.errors + errors_added(branch, other, other.errors + _SLACK)
            if errors < min(as_tree, as_branch) + _SLACK:
                make_leaf(node)
            elif as_branch < as_tree + _SLACK:
                raise_branch(node, branch, other)
                continue
            else:
                errors = as_tree
        pending.pop().errors = errors
    return root


def _collapsed(grown: Node) -> Node:
    """Returns a copy in which each subtree that is right no more often than a leaf is a leaf."""
    renewed: set[Node] = set()
    for node in reversed(breadth_first(grown)):
        if node.copy and renewed.isdisjoint(node.children):
            continue
        renewed.add(node)
        node.right = max(node.counts)
        if (right := sum([child.right for child in node.children])) > node.right:
            children = tuple([child.copy for child in node.children if child.copy])
            node.right = right
            node.copy = Node(node.counts, [], node.feature, node.threshold, children)
        else:
            node.copy = Node(node.counts, list(rows_under(node)) if node.children else node.rows)
    assert grown.copy
    return grown.copy


def _unsettled(node: Node) -> Node:
    """Returns the node in a form that may be changed, and will be pruned again."""
    if math.isnan(node.errors):
        return node
    return Node(node.counts.copy(), node.rows.copy(), node.feature, node.threshold, node.children)


@functools.lru_cache(maxsize=1 << 15)
def _expected_errors(rows: int, right: int, confidence: float) -> float:
    """Returns the upper confidence limit of the errors of a leaf that gets `right` rows right."""
    if right == rows:
        return rows * (1 - confidence ** (1 / rows))
    z, rate = -NormalDist().inv_cdf(confidence), (rows - right + 0.5) / rows
    spread = z * math.sqrt(rate * (1 - rate) / rows + (z / rows) ** 2 / 4)
    return rows * (rate + z * z / (2 * rows) + spread) / (1 + z * z / rows)
