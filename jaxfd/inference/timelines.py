"""Writes verdicts' timelines as a table and as a plot."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from jaxfd.inference.verdicts import Verdict
from jaxfd.reports.tables import Column, Table, csv_file
from jaxfd.storage.files import replacing

_HEADINGS = ("file", "start", "end", "label", "confidence", "novelty")


def write_table(verdicts: Sequence[Verdict], path: Path) -> None:
    """Writes CSV with a row for each window, and a column for each class's probability."""
    headings = [*_HEADINGS, *(f"p({name})" for name in verdicts[0].timeline.classes)]

    def rows(verdict: Verdict) -> Iterator[tuple[object, ...]]:
        line = verdict.timeline
        numbers = [line.start, line.start + line.seconds, line.probabilities.max(1), line.novelty]
        rounded = np.column_stack([*numbers, line.probabilities]).round(6)
        for label, row in zip(line.labels, rounded, strict=True):
            yield verdict.file, *row[:2].tolist(), label, *row[2:].tolist()

    table = Table("", "", [*map(Column, headings)], [row for one in verdicts for row in rows(one)])
    with replacing(path) as file:
        file.write(csv_file(table))


def write_plot(verdicts: Sequence[Verdict], path: Path, times: Sequence[float] | None) -> None:
    """Draws one recording's windows, or several recordings in turn or at their Unix `times`."""
    from jaxfd.reports.plots import names_as_text
    from jaxfd.reports.timeline_plots import files_figure, windows_figure

    first, line = verdicts[0], verdicts[0].timeline
    paths = [Path(os.path.abspath(str(one.file))) for one in verdicts]
    folder = os.path.commonpath([one.parent for one in paths])
    names = [str(one.relative_to(folder)) for one in paths]
    with names_as_text():
        if len(verdicts) == 1:
            title = f"{names[0]}: {first.label}, {first.confidence:.1%}"
            middles = line.start + line.seconds / 2
            figure = windows_figure(title, middles, line.novelty, line.probabilities, line.classes)
        else:
            labels = [one.label if one.known else None for one in verdicts]
            figure = files_figure(names, [one.timeline.novelty for one in verdicts], labels, times)
        with replacing(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)
