"""A model's scores over time: within one recording, and from one recording to the next."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter, PercentFormatter

from jaxfd.reports.plots import add_legend, legend_height, shortened, titled_figure

_MOST_CLASSES = 10  # That colours can tell apart.
_MOST_NAMED = 24  # Files.
_LEAST_NOVELTY = 0.01  # For the logarithmic axis.


def windows_figure(
    title: str,
    seconds: np.ndarray,
    novelty: np.ndarray,
    probabilities: np.ndarray,
    classes: Sequence[str],
) -> Figure:
    """Draws each window's novelty, [windows], and its probabilities, [windows, classes]."""
    has_classes, style = len(classes) > 1, {"linewidth": 1, "marker": "." * (len(seconds) < 200)}
    shown = np.sort(np.argsort(-probabilities.mean(0))[:_MOST_CLASSES])
    names = [classes[number] for number in shown]
    figure = titled_figure(title, 5.2 + legend_height(names) if has_classes else 3.6)
    panels = figure.subplots(1 + has_classes, sharex=True, squeeze=False)[:, 0]
    panels[0].plot(seconds, np.maximum(novelty, _LEAST_NOVELTY), color="0.2", **style)
    _novelty_axis(panels[0], "Novelty")
    panels[-1].set_xlabel("Time (s)")
    if has_classes:
        known = np.where(novelty[:, None] > 1, np.nan, probabilities[:, shown])
        panels[1].set(ylim=(-0.03, 1.03), ylabel="Probability, in known windows")
        panels[1].yaxis.set_major_formatter(PercentFormatter(1))
        add_legend(figure, [*zip(names, panels[1].plot(seconds, known, **style), strict=True)])
    return figure


def files_figure(
    names: Sequence[str],
    novelties: Sequence[np.ndarray],
    labels: Sequence[str | None],
    times: Sequence[float] | None = None,
) -> Figure:
    """Draws the novelty of each file's windows, in turn or at Unix `times`. None is unknown."""
    common = [name for name, _ in Counter(filter(None, labels)).most_common(_MOST_CLASSES)]
    figure = titled_figure("Novelty across files", 4.6 + legend_height([*common, "unknown"]))
    axes = figure.subplots()
    places: Any = np.array([*map(datetime.fromtimestamp, times)] if times else range(len(names)))
    low, median, high = np.maximum(
        [np.quantile(one, (0.1, 0.5, 0.9)) for one in novelties], _LEAST_NOVELTY
    ).T
    axes.vlines(places, low, high, color="0.75", linewidth=1)
    axes.plot(places, median, color="0.5", linewidth=0.7)

    def points(chosen: Sequence[bool], marker: str, colour: str) -> Line2D:
        size = 6 if len(names) < 100 else 3
        return axes.plot(places[chosen], median[chosen], marker, color=colour, markersize=size)[0]

    keys = [
        (name, points([one == name for one in labels], "o", f"C{number}"))
        for number, name in enumerate(common)
    ]
    if any(others := [one is not None and one not in common for one in labels]):
        keys.append(("other classes", points(others, "s", "0.6")))
    keys.append(("unknown", points([one is None for one in labels], "x", "black")))
    add_legend(figure, keys)
    _novelty_axis(axes, "Novelty: median, and 10% to 90%")
    if times:
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
        axes.set_xlabel("Last modified")
    else:
        named = places[:: -(-len(names) // _MOST_NAMED)]
        tilted: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor", "fontsize": 8}
        axes.set_xticks(named, [shortened(names[number], 28) for number in named], **tilted)
    return figure


def _novelty_axis(axes: Axes, title: str) -> None:
    axes.set(yscale="log", ylabel=title)
    low, high = min(axes.get_ylim()[0], 0.5), max(axes.get_ylim()[1], 2)
    axes.axhspan(1, high, color="C3", alpha=0.06, linewidth=0)
    axes.axhline(1, color="C3", linestyle="--", linewidth=1)
    axes.text(
        1.01, 1, "unknown above", rotation=90, color="C3", transform=axes.get_yaxis_transform()
    )
    axes.set_ylim(low, high)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.yaxis.set_minor_formatter(NullFormatter())
