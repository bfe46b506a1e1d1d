"""Draws a decision tree from left to right."""

import heapq
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from jaxfd.classical.tree import LEAF, Tree
from jaxfd.reports.plots import label, names_as_text, shortened, titled_figure

_MOST_DEPTH = 5
_MOST_ENDS = 18  # Leaves and summaries.
_ROW = 0.5  # Inches.


@names_as_text()
def tree_figure(
    tree: Tree, feature_names: Sequence[str], class_names: Sequence[str], title: str
) -> Figure:
    """Draws the top of a tree. A dashed box stands for each subtree that does not fit."""
    if len(feature_names) <= tree.feature.max() or len(class_names) != tree.counts.shape[1]:
        raise ValueError(
            f"The tree tests column {tree.feature.max()} and has {tree.counts.shape[1]} classes, "
            f"but there are {len(feature_names)} feature and {len(class_names)} class names."
        )
    opened = _opened(tree)
    heights = _heights(tree, opened)
    ends, columns = len(opened) + 1, 1 + max(tree.depth[node] for node in heights)
    width = min(36, 108 // columns)  # Characters on a line.

    figure = titled_figure(title, 0.5 + 0.2 * title.count("\n") + _ROW * ends)
    axes = figure.add_subplot(xlim=(-0.5, columns - 0.5), ylim=(ends - 0.5, -0.5))
    axes.set_axis_off()
    style: dict[str, Any] = {"ha": "center", "va": "center", "in_layout": False}
    style["size"] = 7.5 if columns > 4 else 8.5
    for node, y in heights.items():
        x, box = tree.depth[node], {"boxstyle": "round", "fc": "white", "ec": "0.35", "lw": 0.8}
        if node in opened:
            text = (
                f"{label(feature_names[tree.feature[node]], width)}\n≤ {tree.threshold[node]:.4g}"
            )
            for child, answer in zip(tree.children[node], ("yes", "no"), strict=True):
                to = heights[child]
                axes.plot([x, x, x + 1], [y, to, to], color="0.55", linewidth=0.8)
                side = {"va": "bottom" if answer == "yes" else "top", "color": "0.35", "size": 7}
                axes.text(x + 0.25, to + (-0.03 if to < y else 0.05), answer, style | side)
        else:
            text = _summary(tree, node, class_names, width)
            box |= {"fc": _tint(tree.counts[node].argmax())}
            box |= {"ls": "-" if tree.feature[node] == LEAF else "--"}
        axes.text(x, y, text, bbox=box, **style)
    return figure


def _opened(tree: Tree) -> set[int]:
    """Returns the nodes whose tests are drawn: those near the root that most rows reach."""
    opened: set[int] = set()
    waiting = [(0, 0)]
    while waiting and len(opened) + 1 < _MOST_ENDS:
        _, node = heapq.heappop(waiting)
        if tree.feature[node] != LEAF and tree.depth[node] < _MOST_DEPTH:
            opened.add(node)
            for child in tree.children[node].tolist():
                heapq.heappush(waiting, (-tree.counts[child].sum(), child))
    return opened


def _heights(tree: Tree, opened: set[int]) -> dict[int, float]:
    """Gives each end of the drawing a row, and puts each test halfway between its children."""
    heights: dict[int, float] = {}

    def place(node: int) -> float:
        if node in opened:
            heights[node] = sum(map(place, tree.children[node].tolist())) / 2
        else:
            heights[node] = len(heights.keys() - opened)
        return heights[node]

    place(0)
    return heights


def _summary(tree: Tree, node: int, class_names: Sequence[str], width: int) -> str:
    """Names the commonest class and its share, and counts a subtree's leaves."""
    counts, name = tree.counts[node], class_names[tree.counts[node].argmax()]
    share = f"{counts.max():,} of {counts.sum():,}"
    if tree.feature[node] == LEAF:
        return f"{label(name, width)}\n{share}"
    below = [node]
    for one in below:
        if tree.feature[one] != LEAF:
            below += tree.children[one].tolist()
    return f"{(len(below) + 1) // 2:,} leaves\n{shortened(name, width)}\n{share}"


def _tint(index: int) -> np.ndarray:
    return 0.72 + 0.28 * np.array(matplotlib.colormaps["tab10"](index % 10)[:3])
