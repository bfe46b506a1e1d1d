"""The sections on whether a verdict can be trusted: its confidence, and `unknown`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from jaxfd.reports.blocks import Block, Plot, chosen
from jaxfd.reports.plots import panels
from jaxfd.reports.runs import Run, read_score, reading
from jaxfd.reports.score_tables import DATA, score_column, share_column, spread
from jaxfd.reports.study import Study, grouped, scored, sources
from jaxfd.reports.tables import Column, Table
from jaxfd.storage.files import read_json

_LEFT_OUT = {
    "auroc": Column("Left out: AUROC", "{:.3f}".format),
    "found": share_column("Its windows unknown"),
    "rejected": share_column("Others unknown"),
    "alone_auroc": Column("Alone: AUROC", "{:.3f}".format),
    "alone_found": share_column("Others found"),
    "alone_rejected": share_column("Own windows unknown"),
}


def trust(study: Study, runs: Sequence[Run]) -> Iterator[Block]:
    tests = {run: test for run in scored(runs) if "rejected" in (test := _read_test(run))}
    if not tests:
        return
    yield from chosen(study, runs)
    yield _overview(tests)
    if classifiers := {run: test for run, test in tests.items() if len(run.classes) > 1}:
        caption = (
            "Accuracy against calibrated confidence, in 15 bins of test windows over all seeds. "
            "A dot's area follows its count; below the diagonal, a model is too sure."
        )
        yield Plot("reliability", caption, _reliability_figure(classifiers))
    # The gate does not depend on the method, so runs on the same windows share a table.
    alike = grouped(
        (run for run in tests if tests[run].get("left_out")), lambda run: run.windows_hash
    )
    for number, (run, *_) in enumerate(alike.values(), 1):
        yield _left_out_table(f"left-out-{number}", run, tests[run])


def _read_test(run: Run) -> dict[str, Any]:
    with reading(run.folder.results):
        return dict(read_json(run.folder.results)["test"])


def _overview(tests: Mapping[Run, dict[str, Any]]) -> Table:
    rows = []
    for run, test in tests.items():
        with reading(run.folder.results):
            error, rejected = (
                spread(read_score(test[key])) for key in ("calibration_error", "rejected")
            )
        rows.append([run.source, run.name, error if len(run.classes) > 1 else None, rejected])
    columns = [DATA, Column("Run"), *map(score_column, ("Calibration error", "Called unknown"))]
    caption = (
        "The mean gap between confidence and accuracy, and the share of test windows that predict "
        f"would call unknown although their class is known, on {sources(tests)}."
    )
    return Table("trust", caption, columns, rows)


def _left_out_table(name: str, run: Run, test: dict[str, Any]) -> Table:
    with reading(run.folder.results):
        scores = {
            label: [float(one[key]) for key in _LEFT_OUT] for label, one in test["left_out"].items()
        }
    rows = [[run.source, label, *values] for label, values in scores.items()]
    rows.append([run.source, "(mean)", *np.mean([*scores.values()], axis=0).tolist()])
    caption = (
        f"How well unknown finds a new class among the test windows of run {run.name}, on "
        f"{run.source}. The gate is fitted again without the class, and with that class alone."
    )
    return Table(name, caption, [DATA, Column("Class"), *_LEFT_OUT.values()], rows)


def _reliability_figure(tests: Mapping[Run, dict[str, Any]]) -> Figure:
    names = [run.name for run in tests]
    figure, grid = panels(f"Calibration on {sources(tests)}", names, 0.9, ticks=True)
    for axes, (run, test) in zip(grid, tests.items(), strict=True):
        with reading(run.folder.results):
            bins = np.array(test["reliability"], float)
            counts, confidence, right = bins[:, bins[0] > 0]
        axes.plot([0, 1], [0, 1], color="0.7", linewidth=0.8)
        axes.scatter(confidence / counts, right / counts, 6 + 200 * counts / counts.sum(), zorder=3)
        axes.set(xlabel="Confidence", xlim=(0, 1.06), ylim=(-0.06, 1.06))
        axes.set_box_aspect(1)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    grid[0].set_ylabel("Accuracy", fontsize=9)
    return figure
