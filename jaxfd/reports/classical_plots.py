"""Figures of modes, of entropies against scale, and of the feature selection's searches."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from jaxfd.reports.feature_plots import class_keys, class_look
from jaxfd.reports.plots import add_legend, legend_height, panels

_MOST_SAMPLES = 1024  # More would be a smear.
_SEARCHES = {"bins": "Bins", "order": "Order", "count": "Features kept"}


def modes_figure(
    signals: np.ndarray, modes: np.ndarray, names: Sequence[str], title: str
) -> Figure:
    """Stacks each of the signals, [n, time], over its modes, [n, modes, time]."""
    rows = ["Window", *(f"Mode {number + 1}" for number in range(modes.shape[1]))]
    figure, grid = panels(title, names, 0.9, height=0.42 * len(rows), ticks=True)
    for axes, signal, parts in zip(grid, signals, modes, strict=True):
        for place, wave in enumerate(np.vstack([signal, parts])[:, :_MOST_SAMPLES]):
            scaled = 0.45 * wave / (np.abs(wave).max() or 1)
            axes.plot(scaled - place, color="C0" if place else "black", linewidth=0.4)
        axes.set(yticks=-np.arange(len(rows)), yticklabels=rows, xlabel="Sample")
    return figure


def entropy_figure(entropies: np.ndarray, classes: Sequence[str], title: str) -> Figure:
    """Draws entropies, [classes, modes, scales], with a panel for each mode."""
    _, modes, scales = entropies.shape
    names = [f"Mode {number + 1}" for number in range(modes)]
    figure, grid = panels(title, names, 0.9 + legend_height(classes), height=1.7, ticks=True)
    for mode, axes in enumerate(grid):
        for number, curve in enumerate(entropies[:, mode]):
            (line,) = axes.plot(np.arange(scales) + 1, curve, **class_look(number))
            line.set(linestyle="-", linewidth=0.8, markersize=2)
        axes.set_xlabel("Scale")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    figure.supylabel("Entropy", fontsize=9)
    add_legend(figure, class_keys(classes))
    return figure


def search_figure(curves: Mapping[tuple[str, ...], np.ndarray], title: str) -> Figure:
    """Draws [value and accuracy, points] for each feature set and searched key."""
    figure, grid = panels(title, [name for name, _ in curves], 0.7, height=2.1)
    for axes, ((_, key), (values, accuracies)) in zip(grid, curves.items(), strict=True):
        axes.plot(values, accuracies, ".-")
        axes.plot(values[accuracies.argmax()], accuracies.max(), "ko", fillstyle="none", ms=9)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.yaxis.set(major_locator=MaxNLocator(5), major_formatter=PercentFormatter(1))
        axes.tick_params(labelleft=True, labelbottom=True)
        axes.set_xlabel(_SEARCHES[key], visible=True)
    return figure
