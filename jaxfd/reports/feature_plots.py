"""Figures of a model's features: t-SNE maps, and correlations within each class."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from jaxfd.reports.embedding import embed
from jaxfd.reports.outputs import Features
from jaxfd.reports.plots import add_legend, label, legend_height, panels, titled_figure
from jaxfd.reports.runs import Run

_MARKERS = "o^s"
_DOMAINS = {"Source": "#9aa3ad", "Target": "#1c2127"}


def tsne_figure(features: Features, classes: Sequence[str], title: str) -> Figure:
    """Draws the maps in two and three dimensions side by side, coloured by class."""
    names = [classes[number] for number in np.unique(features.labels)]
    figure = titled_figure(title, 4.8 + legend_height(names))
    flat = figure.add_subplot(121, title="2-D", xticks=[], yticks=[])
    deep = figure.add_subplot(122, title="3-D", projection="3d")
    deep.tick_params(label1On=False, color="none")
    for axes, dimensions in ((flat, 2), (deep, 3)):
        _draw_classes(axes, embed(features.vectors, dimensions), features.labels, classes, names)
    add_legend(figure, class_keys(names))
    return figure


def tsne_gallery(maps: Mapping[Run, Features], title: str) -> Figure:
    """Draws each run's map in two dimensions. A class has one colour throughout."""
    names = _present(maps)
    figure, grid = panels(title, [run.name for run in maps], 0.45 + legend_height(names))
    for axes, (run, features) in zip(grid, maps.items(), strict=True):
        _draw_classes(axes, embed(features.vectors, 2), features.labels, run.classes, names, ms=3)
    add_legend(figure, class_keys(names))
    return figure


def domains_figure(
    source: Features, target: Features, classes: Sequence[str], title: str
) -> Figure:
    """Draws one map of both domains twice: coloured by domain, and by class."""
    names = [classes[number] for number in np.union1d(source.labels, target.labels)]
    figure = titled_figure(title, 4.9 + legend_height([*_DOMAINS, *names]))
    by_domain = figure.add_subplot(121, title="By domain", xticks=[], yticks=[])
    by_class = figure.add_subplot(122, title="By class", xticks=[], yticks=[])
    points = embed(np.concatenate([source.vectors, target.vectors]), 2)
    ours, theirs = np.split(points, [len(source.labels)])
    hollow: dict[str, Any] = {"fillstyle": "none", "markeredgewidth": 0.8, "ms": 6}
    by_domain.plot(*ours.T, "o", color=_DOMAINS["Source"], **hollow)
    by_domain.plot(*theirs.T, "o", color=_DOMAINS["Target"], ms=4, markeredgewidth=0)
    _draw_classes(by_class, ours, source.labels, classes, names, **hollow)
    _draw_classes(by_class, theirs, target.labels, classes, names)
    add_legend(figure, [*zip(_DOMAINS, by_domain.lines, strict=True), *class_keys(names)])
    return figure


def correlations(features: Features) -> tuple[dict[int, np.ndarray], float | None]:
    """Returns Pearson's r of all pairs of windows in each class, and its mean across classes."""
    varying = features.at(np.ptp(features.vectors, axis=1) > 0)
    centred = varying.vectors - varying.vectors.mean(1, keepdims=True)
    units = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    pairs = np.triu_indices(len(units), 1)
    values, (first, second) = (units @ units.T)[pairs], varying.labels[np.array(pairs)]
    alike = first == second
    within = {int(one): values[alike & (first == one)] for one in np.unique(first[alike])}
    return within, None if alike.all() else float(values[~alike].mean())


def correlation_figure(maps: Mapping[Run, Features], title: str) -> Figure:
    """Draws a violin of the `correlations` for each class, with a panel for each run."""
    names = _present(maps)
    titles = [run.name for run in maps]
    figure, grid = panels(title, titles, 1.1, height=0.6 + 0.24 * max(len(names), 4), ticks=True)
    for axes, (run, features) in zip(grid, maps.items(), strict=True):
        within, between = correlations(features)
        for number, values in within.items():
            row = names.index(run.classes[number])
            if np.ptp(values) > 1e-9:
                ranked = np.sort(values)[:: len(values) // 1000 + 1]
                violin: Any = axes.violinplot(
                    ranked, [row], orientation="horizontal", widths=0.9, showextrema=False
                )
                violin["bodies"][0].set(color=f"C{row}", alpha=0.55, linewidth=0.5)
            axes.plot(np.median(values), row, "k|", markersize=7)
        if between is not None:
            axes.axvline(between, color="grey", linestyle=":")
        axes.set_yticks(range(len(names)), [label(name, 30) for name in names])
        axes.set(ylim=(len(names) - 0.5, -0.5))
        axes.set_xlabel("Pearson's r")
        axes.ticklabel_format(axis="x", useOffset=False)
    keys = [
        ("Median within the class", Line2D([], [], color="black", marker="|", linestyle="")),
        ("Mean between classes", Line2D([], [], color="grey", linestyle=":")),
    ]
    add_legend(figure, keys)
    return figure


def _present(maps: Mapping[Run, Features]) -> list[str]:
    """Names the classes that any of the runs shows."""
    return [*{run.classes[n]: None for run, one in maps.items() for n in np.unique(one.labels)}]


def class_look(kind: int) -> dict[str, Any]:
    marker = _MARKERS[kind // 10 % len(_MARKERS)]
    return {"color": f"C{kind % 10}", "marker": marker, "linestyle": "", "markeredgewidth": 0}


def class_keys(names: Sequence[str]) -> list[tuple[str, Line2D]]:
    return [(name, Line2D([], [], **class_look(kind))) for kind, name in enumerate(names)]


def _draw_classes(
    axes: Axes,
    points: np.ndarray,
    labels: np.ndarray,
    classes: Sequence[str],
    legend: Sequence[str],
    **style: Any,
) -> None:
    # A line of markers draws much faster than a scatter, which 3-D axes sort and shade.
    for number in np.unique(labels):
        look: dict[str, Any] = (
            class_look(legend.index(classes[number])) | {"ms": 4, "alpha": 0.8} | style
        )
        axes.plot(*points[labels == number].T, **look)
