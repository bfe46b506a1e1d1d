"""Finds C4.5's best cut of every column in many nodes at once.

The nodes come as a table `order`, [columns, rows], in which each column lists the rows node by
node, and by rising value within a node. A cut lies after a position in that list.

Information is counted in fixed point: equal cuts then tie exactly, a running sum does not drift
from one node into the next, and NumPy accumulates integers several times faster than floats.
"""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from jaxfd.classical.c45_nodes import TOLERANCE

_BIT = 2.0**36  # Leaves room for 2**27 rows.
_LEAST_GAP = 1e-5  # Weka cuts only between values that are further apart than this.
_BLOCK = 1 << 15  # Cuts that are weighed together, few enough to stay in the cache.


class _Shared(NamedTuple):
    """What is the same for all columns."""

    sizes: np.ndarray  # Of the nodes, [nodes].
    starts: np.ndarray  # Of the nodes, [nodes].
    tolerance: np.ndarray  # Weka's, in fixed point and times the node's size, [nodes].
    wide: np.ndarray  # Whether the cut leaves enough rows on both sides, [rows].
    split_bits: np.ndarray  # The entropy of the two sides' sizes, times their sum, [rows].
    steps: np.ndarray  # See `_share`, [rows].


class CutFinder:
    """Holds the training `columns`, [d, n], their `labels`, [n], and tables of logarithms."""

    def __init__(self, columns: np.ndarray, labels: np.ndarray, classes: int, min_rows: int):
        self._columns, self._min_rows = columns, min_rows
        self._labels = labels.astype(np.min_scalar_type(classes))  # Short integers sort by radix.
        self._lines = np.arange(len(columns))[:, None]
        self._origins = self._lines * len(labels)
        n = np.arange(len(labels) + 1)
        logarithms = np.log2(np.maximum(n, 1)) * _BIT
        self._log = logarithms.astype(np.int64)
        n_log_n = n * logarithms
        self._slope = (n_log_n[1:] - n_log_n[:-1]).astype(np.int64)

    def best_cuts(self, order: np.ndarray, counts: list[list[int]]) -> tuple[np.ndarray, ...]:
        """Weighs the nodes that have these class counts, [nodes, classes].

        Returns:
            The position of each column's best cut, [d, nodes], and its gain and gain ratio,
            [2, d, nodes]. The gain is in bits a row, less the cost of naming the cut. Both are zero
            where that leaves nothing.
        """
        shared = self._share(counts)
        cuts, bits = np.empty((2, len(order), len(counts)), np.int64)
        height = max(1, _BLOCK // order.shape[1])
        for first in range(0, len(order), height):
            block = slice(first, min(first + height, len(order)))
            cuts[block], bits[block] = self._weigh(order[block], self._origins[block], shared)
        bits *= bits >= shared.tolerance
        merits = np.empty((2, *bits.shape))
        np.divide(bits, shared.sizes * _BIT, out=merits[0])
        np.divide(bits, np.maximum(shared.split_bits.take(cuts), 1), out=merits[1])
        return cuts, merits

    def _share(self, counts: list[list[int]]) -> _Shared:
        # A cut gains its `split_bits`, less the same quantity for each class alone. When the cut
        # passes a row, only the term of that row's class changes, by a step that depends on how
        # many of the class lie on either side. So all columns take the same steps, each in its own
        # order. They are listed here by class, then node, then rows passed, after the nodes' own.
        sizes = [sum(one) for one in counts]
        nodes, rows = len(sizes), sum(sizes)
        runs = np.array([*sizes, *chain.from_iterable(zip(*counts, strict=True))])
        ends = np.add.accumulate(runs)
        starts = ends - runs
        position = np.arange(2 * rows)
        before, after = position - starts.repeat(runs), (ends - 1).repeat(runs) - position
        steps = self._slope.take(before) - self._slope.take(after)
        least = np.array([self._least_side(size, len(counts[0])) for size in sizes])
        return _Shared(
            sizes=runs[:nodes],
            starts=starts[:nodes],
            tolerance=runs[:nodes] * round(TOLERANCE * _BIT),
            wide=np.minimum(before[:rows] + 1, after[:rows]) >= least.repeat(runs[:nodes]),
            split_bits=-np.add.accumulate(steps[:rows]),
            steps=steps[rows:],
        )

    def _least_side(self, size: int, classes: int) -> int:
        share = -(-size // (10 * classes))
        return self._min_rows if share <= self._min_rows else min(share, 25)

    def _weigh(
        self, order: np.ndarray, origins: np.ndarray, shared: _Shared
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the position and the net information of the best cuts, each [lines, nodes]."""
        values = self._columns.take(order + origins).ravel()
        allowed = np.zeros(order.shape, bool)
        np.less(values[:-1] + _LEAST_GAP, values[1:], out=allowed.ravel()[:-1])
        allowed &= shared.wide
        cost = self._log.take(np.add.reduceat(allowed, shared.starts, axis=1, dtype=np.int32))

        offsets = self._lines[: len(order)] * order.shape[1]
        by_class = self._labels.take(order).argsort(axis=1, kind="stable")
        by_class += offsets
        bits = np.empty(order.shape, np.int64)
        bits.ravel()[by_class] = shared.steps
        np.add.accumulate(bits, axis=1, out=bits)  # Each node's steps sum to zero.
        bits += shared.split_bits
        bits *= allowed

        # Weka's scan ends at the first cut within its tolerance of the best, if that is the best.
        best = np.maximum.reduceat(bits, shared.starts, axis=1)
        (near,) = (bits >= (best - shared.tolerance).repeat(shared.sizes, axis=1)).ravel().nonzero()
        found = near.take(near.searchsorted(offsets + shared.starts))
        cuts = found - offsets
        for line, node in zip(*(np.maximum(bits.take(found), cost) < best).nonzero(), strict=True):
            start = shared.starts[node]
            scores = bits[line, start : start + shared.sizes[node]]
            (records,) = (scores == np.maximum.accumulate(scores)).nonzero()
            cut = records[scan(enumerate(scores[records].tolist()), int(shared.tolerance[node]))]
            cuts[line, node], best[line, node] = start + cut, scores[cut]
        return cuts, best - cost


def scan(scores: Iterable[tuple[int, float]], tolerance: float) -> int:
    """Returns the index at which Weka ends, as it moves on only to scores clearly better, or -1."""
    chosen, bar = -1, tolerance
    for index, score in scores:
        if score > bar:
            chosen, bar = index, score + tolerance
    return chosen
