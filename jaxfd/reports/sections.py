"""What a report says, in the order in which it is read."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from matplotlib.figure import Figure

from jaxfd.errors import some
from jaxfd.reports import score_tables
from jaxfd.reports.comparisons import ALL_PAIRS, pairs, significance_table
from jaxfd.reports.embedding import drawable, tsne_figure
from jaxfd.reports.plots import MAX_LABELLED, confusion_figure
from jaxfd.reports.runs import Run, read_classes, read_features, richest_fold
from jaxfd.reports.score_plots import (
    MOST_LINES,
    curves_figure,
    trend_figure,
    trend_lines,
    violin_figure,
)
from jaxfd.reports.study import Study, count, grouped
from jaxfd.reports.tables import Table

_MOST_DETAILED = 2  # Runs with a confusion matrix and t-SNE, which take the longest.
_MOST_TRENDS = 4
_MOST_SPLITS = 4  # That are put into sentences; the table has them all.
_MOST_NOTES = 30


class Plot(NamedTuple):
    name: str  # Of its files.
    caption: str
    figure: Figure


class Caution(NamedTuple):
    text: str


Block = str | Caution | Table | Plot


def sections(study: Study) -> dict[str, list[Block]]:
    """Returns the content under each heading."""
    best = study.best(MOST_LINES)
    drawn = [run for run in study.runs if run in best]
    content = {
        "Split": _split(study),
        "Scores": _scores(study),
        "Curves": _curves(study, drawn),
        "Confusion": _confusion(study, best[:_MOST_DETAILED]),
        "t-SNE": _tsne(study, best[:_MOST_DETAILED]),
        "Seeds": _seeds(study, drawn),
        "Significance": _significance(study),
        "Settings": _settings(study.runs),
    }
    return {heading: list(blocks) for heading, blocks in content.items()}


def _split(study: Study) -> Iterator[Block]:
    splits = grouped(study.runs, lambda run: run.split_lines)
    if len(splits) <= _MOST_SPLITS:
        for lines, runs in splits.items():
            where = f"{some([run.name for run in runs], 3)}: " * (len(splits) > 1)
            yield where + " ".join(lines)
    if any({"samples", "recording"} & {*run.shared} for run in study.runs):
        yield Caution(
            "Where training and test share a recording, a model can score by recognising the "
            "recording instead of the fault. Expect less on a new one."
        )
    if len(study.tasks) > 1:
        yield "Runs with the same data and split form a task, and are ranked only within it."
    yield score_tables.split_table(study)
    yield (
        "Chance guesses among the classes. Commonest class always gives that one answer. Loudness "
        "alone is a nearest-neighbour classifier that sees only each window's RMS level. A model "
        "shows something only by what it scores above all three."
    )
    notes = grouped(((note, run) for run in study.runs for note in run.notes), lambda one: one[0])
    for note, noted in list(notes.items())[:_MOST_NOTES]:
        names = [run.name for _, run in noted]
        yield f"Note{f' on {some(names, 3)}' * (len(names) < len(study.runs))}: {note}"
    if len(notes) > _MOST_NOTES:
        yield f"The runs' results.json have {count(len(notes) - _MOST_NOTES, 'more note')}."


def _scores(study: Study) -> Iterator[Block]:
    if study.unfinished:
        statuses = grouped(study.unfinished, lambda one: one.status)
        missing = " and ".join(f"{len(runs):,} {status}" for status, runs in statuses.items())
        total = len(study.runs) + len(study.unfinished)
        yield Caution(f"Some runs have no results: {missing}, out of {total:,}.")
    winners = [task.runs[0] for task in study.tasks]
    if weak := [run.name for run in winners if (run.accuracy.mean or 0) <= max(run.baselines)]:
        yield Caution(f"No better on test data than one of the trivial methods: {some(weak)}.")
    if pooled := score_tables.pooled_table(study):
        yield pooled
    yield score_tables.score_table(study)
    if study.unfinished:
        yield score_tables.unfinished_table(study)
    trends = [(key, lines) for key in study.keys if (lines := trend_lines(study, key))]
    for number, (key, lines) in enumerate(trends[:_MOST_TRENDS], 1):
        runs = [run for line in lines.values() for run in line.values()]
        caption = f"Accuracy against {key}."
        if any(len(run.accuracies) > 1 for run in runs):
            caption += " Points are means over seeds, and any bars one standard deviation."
        if len(runs) < len(study.runs):
            caption += (
                f" It shows {len(runs):,} of {len(study.runs):,} runs: on each line and at each "
                "value, the best on validation data."
            )
        yield Plot(f"trend-{number}", caption, trend_figure(key, lines))


def _curves(study: Study, runs: Sequence[Run]) -> Iterator[Block]:
    if figure := curves_figure(runs):
        yield from _chosen(study, runs)
        caption = "Loss and accuracy in training."
        if any(len(run.accuracies) * len(run.folds) > 1 for run in runs):
            caption += " Lines are means over seeds and folds, and bands their range."
        yield Plot("curves", caption, figure)
    else:
        yield "There are no curves: only methods that train in steps have them."


def _confusion(study: Study, runs: Sequence[Run]) -> Iterator[Block]:
    yield from _chosen(study, runs)
    for number, run in enumerate(runs, 1):
        results, labelled = read_classes(run), len(run.classes) <= MAX_LABELLED
        caption = f"Test windows of run {run.name}, shaded by their share of the row."
        caption += f" Counts are sums over {len(run.accuracies)} seeds." * (len(run.accuracies) > 1)
        caption += " Classes are numbered from 0, in the order of their table." * (not labelled)
        figure = confusion_figure(results.confusion, run.classes, _title(run))
        yield Plot(f"confusion-{number}", caption, figure)
        if not labelled and results.confusion.trace() < results.confusion.sum():
            yield score_tables.mistake_table(f"mistakes-{number}", run, results.confusion)
        yield score_tables.class_table(f"classes-{number}", run, results)


def _tsne(study: Study, runs: Sequence[Run]) -> Iterator[Block]:
    yield from _chosen(study, runs)
    for number, run in enumerate(runs, 1):
        if (outputs := read_features(run, fold := richest_fold(run))) is None:
            yield f"There is no map of run {run.name}: its trials' outputs are missing."
        elif len({*outputs[1]}) == 1:
            yield (
                f"There is no map of run {run.name}: each fold tests one class, and the features "
                "of different folds' models cannot be compared."
            )
        elif not len(chosen := drawable(*outputs)):
            yield f"There is no map of run {run.name}: too few of its feature vectors differ."
        else:
            features, labels = (array[chosen] for array in outputs)
            caption = (
                f"The features of {len(chosen):,} test windows (fold {fold}, seed "
                f"{min(run.accuracies)}), coloured by true class. Near points are alike; the sizes "
                "of clusters and the distances between them mean little."
            )
            if len({*outputs[1]}) > MAX_LABELLED:
                caption += f" Only the {MAX_LABELLED} commonest classes are drawn."
            figure = tsne_figure(features, labels, run.classes, f"t-SNE of {_title(run)}")
            yield Plot(f"tsne-{number}", caption, figure)


def _seeds(study: Study, runs: Sequence[Run]) -> Iterator[Block]:
    if all(len(run.accuracies) == 1 for run in runs):
        yield "One seed says nothing of how much training varies. For violins, raise num_seeds."
    yield from _chosen(study, runs)
    caption = (
        "Test accuracy of each seed, with a violin for three or more that are not all equal. "
        "Trivial methods are marked unless they lie far below."
    )
    yield Plot("violins", caption, violin_figure(runs))


def _significance(study: Study) -> Iterator[Block]:
    if len(study.runs) == 1:
        yield "One run has nothing to be compared with. Give jaxfd report several, or a sweep."
    elif not (compared := pairs(study)):
        yield "No two runs were tested on the same windows, so there are no paired tests."
    else:
        yield (
            "The test over recordings asks whether a difference would hold on other recordings "
            "like these; it does not count windows, as those of one recording are not independent. "
            "The test over seeds asks only whether it would survive training again on the same "
            "data. A large p does not show that two runs are equally good."
        )
        yield (
            "Only runs that were tested on the same windows are compared: all pairs among up to "
            f"{ALL_PAIRS} runs, and otherwise each with the best. A is the better on validation "
            "data."
        )
        yield significance_table(compared)


def _settings(runs: Sequence[Run]) -> Iterator[Block]:
    yield from score_tables.settings_tables(runs)
    machines = grouped(runs, lambda run: run.made_with)
    for made_with, made in machines.items():
        which = f" ({some([run.name for run in made])})" * (len(machines) > 1)
        yield f"Trained on {made_with}{which}."


def _chosen(study: Study, runs: Sequence[Run]) -> Iterator[Block]:
    if len(runs) < len(study.runs):
        turns = ", taking the tasks in turn" * (len(study.tasks) > 1)
        yield f"Shown: the best {len(runs)} of {len(study.runs):,} runs on validation data{turns}."


def _title(run: Run) -> str:
    return f"{run.name}\n{run.source}, split by {run.split_by}"
