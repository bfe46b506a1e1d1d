"""Grows C4.5's unpruned tree a level at a time, from columns that are sorted once."""

from collections.abc import Iterator

import numpy as np

from jaxfd.classical.c45_cuts import CutFinder, scan
from jaxfd.classical.c45_nodes import TOLERANCE, Node, make_leaf
from jaxfd.classical.tree import LEAF


def grow(columns: np.ndarray, labels: np.ndarray, classes: int, min_rows: int) -> Iterator[Node]:
    """Yields the root of the tree for `columns`, [d, n], then for all but the last, and so on.

    It is one tree throughout. When a column goes, the others' gains stand, so only the subtrees
    whose choice of column changes are grown again.
    """
    finder, ranked = CutFinder(columns, labels, classes, min_rows), np.sort(columns, axis=1)

    def threshold(feature: int, last_left: int, first_right: int) -> float:
        """Returns the largest training value that is not above the middle of the cut."""
        lower, upper = columns.item(feature, last_left), columns.item(feature, first_right)
        middle, values = (lower + upper) / 2, ranked[feature]
        return values.item(values.searchsorted(middle, "right") - 1) if middle < upper else lower

    def split(nodes: list[Node], order: np.ndarray) -> tuple[list[Node], np.ndarray]:
        """Splits a level's nodes, and returns the next level. See `c45_cuts` for `order`."""
        cuts, merits = finder.best_cuts(order, [node.counts for node in nodes])
        following: tuple[list[Node], ...] = [], []
        sides = np.full(len(labels), -1, np.int8)
        end = 0
        for index, node in enumerate(nodes):
            start, end = end, end + sum(node.counts)
            node.merits = merits[:, :, index]
            node.feature = _best_feature(node, len(order))
            if node.feature == LEAF:
                node.rows = order[0, start:end].tolist()
                continue
            rows, middle = order[node.feature], cuts.item(node.feature, index) + 1
            node.threshold = threshold(node.feature, rows.item(middle - 1), rows.item(middle))
            for side, part in enumerate((rows[start:middle], rows[middle:end])):
                child = Node(np.bincount(labels.take(part), minlength=classes).tolist(), [])
                node.children += (child,)
                if len(part) >= 2 * min_rows and max(child.counts) < len(part):
                    following[side].append(child)
                    sides[part] = side
                else:
                    child.rows = part.tolist()
        flat, side_of = order.ravel(), sides.take(order.ravel())
        halves = [flat.compress(side_of == side).reshape(len(order), -1) for side in (0, 1)]
        return following[0] + following[1], np.concatenate(halves, axis=1)

    root = Node(np.bincount(labels, minlength=classes).tolist(), [])
    nodes, order = [root], columns.argsort(axis=1)
    for used in range(len(columns), 0, -1):
        if used < len(columns) and (nodes := _cut_back(root, used)):
            parts = [np.array(node.rows) for node in nodes]
            order = np.hstack([rows[columns[:used, rows].argsort(axis=1)] for rows in parts])
            for node in nodes:
                node.rows = []
        while nodes:
            nodes, order = split(nodes, order)
        yield root


def _best_feature(node: Node, used: int) -> int:
    """Of the first `used` columns, returns that of best gain ratio among those of average gain."""
    assert node.merits is not None
    gains, ratios = node.merits[:, :used].tolist()
    bar = sum(gains) / max(used - gains.count(0.0), 1) - 1e-3
    return scan([(i, ratios[i]) for i, gain in enumerate(gains) if gain >= bar], TOLERANCE)


def _cut_back(root: Node, used: int) -> list[Node]:
    """Makes leaves of the highest nodes that choose anew among `used` columns, and returns them."""
    changed, pending = [], [root]
    for node in pending:
        had_a_say = node.children and node.merits is not None and node.merits.item(0, used)
        if had_a_say and _best_feature(node, used) != node.feature:
            make_leaf(node)
            node.copy = None
            changed.append(node)
        pending += node.children
    return changed
