"""Figures, drawn without a display."""

from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

_MAX_LABELLED = 30  # With more classes than this, names and counts would be unreadable.


@matplotlib.rc_context({"text.parse_math": False})  # Class names are text, whatever they hold.
def confusion_figure(confusion: np.ndarray, classes: Sequence[str], title: str) -> Figure:
    """Draws counts, [true class, predicted class], shaded by their share of the row."""
    side = 4 + 0.35 * min(len(classes), _MAX_LABELLED)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.add_subplot(xlabel="Predicted class", ylabel="True class")
    axes.set_title(title, fontsize="medium")
    shares = confusion / np.maximum(confusion.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(classes) <= _MAX_LABELLED:
        axes.set_xticks(range(len(classes)), classes, rotation=45, ha="right")
        axes.set_yticks(range(len(classes)), classes)
        for row, column in np.argwhere(confusion):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, confusion[row, column], ha="center", va="center", color=colour)
    return figure


def pixels(figure: Figure) -> np.ndarray:
    """Returns the figure as [height, width, 3] in uint8."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]
