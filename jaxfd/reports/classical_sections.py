"""The sections about what SoVMD and the feature selection found in the training data."""

from collections.abc import Iterator, Sequence

from jaxfd.classical.tree import Tree
from jaxfd.errors import some
from jaxfd.reports.blocks import Block, Plot, run_title
from jaxfd.reports.classical_plots import entropy_figure, modes_figure, search_figure
from jaxfd.reports.outputs import read_exhibits
from jaxfd.reports.plots import MAX_LABELLED
from jaxfd.reports.runs import Run, reading
from jaxfd.reports.tree_plot import tree_figure


def modes(runs: Sequence[Run]) -> Iterator[Block]:
    for number, run in enumerate(runs, 1):
        if "modes" not in (found := read_exhibits(run)):
            continue
        with reading(run.shown_trial.exhibits):
            names = [run.classes[index] for index in found["shown"]]
            yield Plot(
                f"modes-{number}",
                f"A standardised training window of {len(names)} classes, and below it its modes "
                f"by rising frequency, each at its own scale; first channel of {_trial(run)}.",
                modes_figure(found["signals"], found["modes"], names, f"Modes of {run_title(run)}"),
            )
            kind, used = run.config["sovmd.entropy"], run.config["sovmd.scales"]
            caption = (
                f"Each class's mean {kind} entropy over the training windows of {_trial(run)}. "
                f"The classifier sees scales 1 to {used}."
            )
            caption += f" These are the first {MAX_LABELLED} classes." * (
                len(run.classes) > MAX_LABELLED
            )
            curves, title = found["entropies"][:MAX_LABELLED], f"Entropies of {run_title(run)}"
            figure = entropy_figure(curves, run.classes[:MAX_LABELLED], title)
            yield Plot(f"entropies-{number}", caption, figure)


def selection(runs: Sequence[Run]) -> Iterator[Block]:
    for number, run in enumerate(runs, 1):
        if "kept" not in (found := read_exhibits(run)):
            continue
        with reading(run.shown_trial.exhibits):
            tree, names = Tree(*(found[f"tree/{key}"] for key in Tree._fields)), found["names"]
            yield Plot(
                f"tree-{number}",
                f"The C4.5 tree that ranked the features of {_trial(run)}. The classifier got "
                f"{some(names[found['kept']].tolist(), 30)}.",
                tree_figure(tree, names.tolist(), run.classes, f"Tree of {run_title(run)}"),
            )
            curves = {
                tuple(key.split("/")[1:]): found[key] for key in found if key.startswith("curves/")
            }
            if curves:
                yield Plot(
                    f"searches-{number}",
                    f"The accuracy of trees in cross-validation within the training data of "
                    f"{_trial(run)}. Rings mark the values that were chosen.",
                    search_figure(curves, f"Searches of {run_title(run)}"),
                )


def _trial(run: Run) -> str:
    return f"run {run.name} (fold {run.shown_fold}, seed {min(run.seeds)})"
