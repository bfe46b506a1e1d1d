"""The form of a C4.5 tree while it is fitted. Nothing recurses, so trees may be of any depth."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jaxfd.classical.tree import LEAF, Tree

TOLERANCE = 1e-6  # Weka treats gains and errors that are closer than this as equal.


@dataclass(slots=True, eq=False)
class Node:
    counts: list[int]  # Rows of each class.
    rows: list[int]  # Only leaves hold them.
    feature: int = LEAF
    threshold: float = 0.0
    children: tuple["Node", ...] = ()
    # In the unpruned tree:
    merits: np.ndarray | None = None  # Each column's gain and gain ratio, [2, d].
    right: int = 0  # Training rows that the subtree gets right.
    copy: "Node | None" = None  # The subtree as pruning has it.
    # In the pruned tree:
    errors: float = math.nan  # The errors expected of the subtree.


def breadth_first(root: Node) -> list[Node]:
    nodes = [root]
    for node in nodes:
        nodes += node.children
    return nodes


def rows_under(root: Node) -> Iterator[int]:
    pending = [root]
    while pending:
        node = pending.pop()
        pending += node.children
        yield from node.rows


def make_leaf(node: Node) -> None:
    node.rows = list(rows_under(node))
    node.feature, node.threshold, node.children = LEAF, 0.0, ()


def as_arrays(root: Node) -> Tree:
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
