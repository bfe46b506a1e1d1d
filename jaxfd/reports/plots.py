"""Figures, drawn without a display."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from jaxfd.errors import printable

# Matplotlib's own font lacks Chinese, Japanese and Korean; any of these that is installed fills in.
_WIDE_FONTS = ("Noto Sans CJK JP", "WenQuanYi Zen Hei", "Microsoft YaHei", "Arial Unicode MS")
_MAX_LABELLED = 30  # With more classes than this, names and counts would be unreadable.


@contextmanager
def names_as_text() -> Iterator[None]:
    """Within this, users' names are drawn as they are written, whatever they hold."""
    fonts = ["DejaVu Sans", *sorted(set(_WIDE_FONTS) & set(fontManager.get_font_names()))]
    with (
        matplotlib.rc_context({"text.parse_math": False, "font.family": fonts}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@names_as_text()
def confusion_png(confusion: np.ndarray, classes: Sequence[str], title: str) -> bytes:
    """Draws counts, [true class, predicted class], shaded by their share of the row."""
    names = [textwrap.fill(printable(name), 24, max_lines=2, placeholder="...") for name in classes]
    side = 4 + 0.35 * min(len(classes), _MAX_LABELLED)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.add_subplot(xlabel="Predicted class", ylabel="True class")
    axes.set_title(title, fontsize="medium")
    shares = confusion / np.maximum(confusion.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(classes) <= _MAX_LABELLED:
        axes.set_xticks(range(len(classes)), names, rotation=45, ha="right")
        axes.set_yticks(range(len(classes)), names)
        for row, column in np.argwhere(confusion):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, confusion[row, column], ha="center", va="center", color=colour)
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()
