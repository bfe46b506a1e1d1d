"""Grows C4.5's unpruned tree, a level at a time.

Each column is sorted once. A level is then a table `order`, [columns, rows], in which every column
lists the rows node by node, and by rising value within a node. So one array operation weighs every
cut of every column in every node of the level.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jaxfd.classical.tree import LEAF

TOLERANCE = 1e-6  # Weka treats gains and errors that are closer than this as equal.
_LEAST_GAP = 1e-5  # Weka cuts only between values that are further apart than this.
_BLOCK = 1 << 15  # Cuts that are weighed together, few enough to stay in the cache.


@dataclass(slots=True, eq=False)
class Node:
    """A node of a tree that is being fitted. Leaves hold the rows."""

    counts: list[int]
    rows: list[int] = field(default_factory=list)
    feature: int = LEAF
    threshold: float = 0.0
    children: tuple["Node", ...] = ()
    errors: float = math.nan  # What pruning expects of the subtree, once it has settled it.


class _Level(NamedTuple):
    """What all columns share, for the cut after each position of `order`."""

    sizes: np.ndarray  # [nodes]
    starts: np.ndarray  # [nodes]
    node: np.ndarray  # [rows]
    wide: np.ndarray  # Whether both sides are large enough, [rows].
    split_bits: np.ndarray  # The entropy of the two sides' sizes, times their sum, [rows].
    steps: np.ndarray  # See `_describe`, [rows].


def grow(columns: np.ndarray, labels: np.ndarray, classes: int, min_rows: int) -> Node:
    """Returns the root of the tree for `columns`, [d, n], and `labels`, [n]."""
    order = columns.argsort(axis=1)
    ranked = np.take_along_axis(columns, order, axis=1)
    whole = np.arange(len(labels) + 1)
    n_log_n = whole * np.log2(np.maximum(whole, 1))
    labels = labels.astype(np.min_scalar_type(classes))  # NumPy sorts short integers by radix.
    counts = np.bincount(labels, minlength=classes)[None]
    root = Node(counts[0].tolist(), list(range(len(labels))))
    nodes = [root]
    while nodes:
        level = _describe(counts, n_log_n, min_rows)
        height = max(1, _BLOCK // order.shape[1])
        blocks = [slice(first, first + height) for first in range(0, len(columns), height)]
        found = [_best_cuts(columns[b], order[b], labels, level) for b in blocks]
        gains, cuts = map(np.concatenate, zip(*found, strict=True))
        feature, splits = _best_features(gains, cuts, level)
        cut = cuts[feature, np.arange(len(nodes))]

        position = np.arange(order.shape[1])
        rows = order[feature[level.node], position]
        child = level.node + len(nodes) * (position > cut[level.node])
        counts = np.bincount(child * classes + labels[rows], minlength=2 * counts.size)
        counts = counts.reshape(-1, classes)
        sizes = counts.sum(axis=1)
        grows = np.tile(splits, 2) & (sizes >= 2 * min_rows) & (counts.max(axis=1) < sizes)
        children = [Node(one) for one in counts.tolist()]
        for index in np.flatnonzero(splits):
            node, start, middle = nodes[index], level.starts[index], cut[index] + 1
            node.feature, node.rows = int(feature[index]), []
            column, values = columns[node.feature], ranked[node.feature]
            lower, upper = column[rows[middle - 1]], column[rows[middle]]
            midpoint = (lower + upper) / 2
            below = values[values.searchsorted(midpoint, "right") - 1]
            node.threshold = float(below if midpoint < upper else lower)
            node.children = left, right = children[index], children[index + len(nodes)]
            left.rows = rows[start:middle].tolist()
            right.rows = rows[middle : start + level.sizes[index]].tolist()

        side = np.zeros(len(labels), np.uint8)
        side[rows] = grows[child] * (1 + (child >= len(nodes)))
        sides = side.take(order).ravel()
        halves = [order.compress(sides == s).reshape(len(order), -1) for s in (1, 2)]
        order = np.concatenate(halves, axis=1)
        nodes, counts = [children[index] for index in np.flatnonzero(grows)], counts[grows]
    return root


def _describe(counts: np.ndarray, n_log_n: np.ndarray, min_rows: int) -> _Level:
    """Describes the level whose nodes have these class counts, [nodes, classes]."""
    sizes = counts.sum(axis=1)
    starts = sizes.cumsum() - sizes
    node = np.arange(len(sizes)).repeat(sizes)
    through = np.arange(1, len(node) + 1)
    left, size = through - starts[node], sizes[node]
    least = np.maximum(np.minimum(0.1 * sizes / counts.shape[1], 25), min_rows) - TOLERANCE
    wide = np.minimum(left, size - left) > least[node]
    split_bits = n_log_n[size] - n_log_n[left] - n_log_n[size - left]

    # A cut gains its `split_bits`, less the same quantity for each class alone. When the cut passes
    # a row, only that row's class changes its term, by an amount that depends on how many of the
    # class went before. These are the amounts, by class, then node, then that number.
    groups = counts.T.ravel()
    group = groups.repeat(groups)
    left = through - (groups.cumsum() - groups).repeat(groups)
    slope = n_log_n[1:] - n_log_n[:-1]
    return _Level(sizes, starts, node, wide, split_bits, slope[left - 1] - slope[group - left])


def _best_cuts(
    columns: np.ndarray, order: np.ndarray, labels: np.ndarray, level: _Level
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the gain and the position of each column's best cut in each node, [d, nodes].

    Gains are in bits a row, less the cost of naming the cut, and zero where nothing is left.
    """
    line = np.arange(len(order))[:, None]
    values = columns.take(order + line * columns.shape[1]).ravel()
    allowed = np.zeros(order.shape, bool)
    np.less(values[:-1] + _LEAST_GAP, values[1:], out=allowed.ravel()[:-1])
    allowed &= level.wide
    choices = np.add.reduceat(allowed, level.starts, axis=1, dtype=np.int32)
    cost = np.log2(np.maximum(choices, 1))

    bits = np.empty(order.shape)
    by_class = labels.take(order).argsort(axis=1, kind="stable")
    by_class += line * order.shape[1]
    bits.ravel()[by_class] = level.steps
    bits.cumsum(axis=1, out=bits)  # A node's steps sum to zero, so the next one starts afresh.
    bits += level.split_bits
    bits *= allowed
    cuts = _first_best(bits, level.starts, level.sizes, TOLERANCE * level.sizes, cost)
    gains = (bits[line, cuts] - cost) / level.sizes
    return gains * (gains >= TOLERANCE), cuts


def _best_features(
    gains: np.ndarray, cuts: np.ndarray, level: _Level
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the column of best gain ratio among those of average gain, and if there is one."""
    mean = gains.sum(axis=0) / np.maximum(np.count_nonzero(gains, axis=0), 1)
    ratios = gains * (gains >= mean - 1e-3) * level.sizes / np.maximum(level.split_bits[cuts], 1)
    ratios = np.ascontiguousarray(ratios.T)
    whole = np.array([0]), np.array([len(gains)]), np.array([TOLERANCE])
    feature = _first_best(ratios, *whole, 0.0)[:, 0]
    return feature, ratios.max(axis=1) > TOLERANCE


def _first_best(
    scores: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    tolerance: np.ndarray,
    floor: np.ndarray | float,
) -> np.ndarray:
    """Finds where a scan ends that moves on only to scores better by more than `tolerance`.

    Args:
        scores: [lines, positions], each line cut into the same stretches.
        starts, sizes, tolerance: Those of each stretch, [stretches].
        floor: A stretch with no score above this is of no interest, and gets its start.

    Returns:
        Positions, [lines, stretches].
    """
    best = np.maximum.reduceat(scores, starts, axis=1)
    wanted = best > floor + tolerance
    bar = np.where(wanted, best - 1.001 * tolerance, np.inf)
    near = scores >= bar.repeat(sizes, axis=1)
    near[:, starts] |= ~wanted
    offsets = np.arange(0, scores.size, scores.shape[1])[:, None]
    found = np.flatnonzero(near)
    found = found[found.searchsorted(offsets + starts)]
    # Nearly always the first score close to the best is the best, but for rounding.
    doubtful = wanted & (scores.take(found) < best - 0.001 * tolerance)
    found -= offsets
    for line, stretch in zip(*doubtful.nonzero(), strict=True):
        start, step, bar = starts[stretch], float(tolerance[stretch]), 0.0
        for position, score in enumerate(scores[line, start : start + sizes[stretch]].tolist()):
            if score - bar > step:
                found[line, stretch], bar = start + position, score
    return found
