"""What a report says, in the order in which it is read."""

from collections.abc import Iterator, Sequence

from jaxfd.errors import some
from jaxfd.reports import (
    classical_sections,
    example_sections,
    feature_sections,
    score_tables,
    transfer_sections,
    trust_sections,
)
from jaxfd.reports.blocks import Block, Caution, Plot, chosen, run_title
from jaxfd.reports.comparisons import ALL_PAIRS, pairs, significance_table
from jaxfd.reports.plots import MAX_LABELLED, confusion_figure
from jaxfd.reports.runs import Run, read_classes
from jaxfd.reports.score_plots import (
    MOST_LINES,
    confusion_gallery,
    curves_figure,
    noise_figure,
    trend_figure,
    trend_lines,
    violin_figure,
)
from jaxfd.reports.study import Study, count, grouped, scored
from jaxfd.reports.transfer import SHOTS

_MOST_DETAILED = 2  # Runs that get large figures of their own, which take the longest.
_MOST_TRENDS = 4
_MOST_SPLITS = 4  # That are put into sentences; the table has them all.
_MOST_NOTES = 30
_BARS = " Points are means over seeds, and any bars one standard deviation."


def sections(study: Study) -> dict[str, list[Block]]:
    """Returns the content under each heading that has any."""
    best = study.best(MOST_LINES)
    drawn, detailed = [run for run in study.runs if run in best], best[:_MOST_DETAILED]
    content = {
        "Split": _split(study),
        "Predictions": transfer_sections.predictions(study, _MOST_DETAILED),
        "Transfer": transfer_sections.transfer(study),
        "Scores": _scores(study),
        "Confidence and unknown": trust_sections.trust(study, drawn),
        "Noise": _noise(study),
        "Curves": _curves(study, drawn),
        "Confusion": _confusion(study, scored(drawn), scored(best)[:_MOST_DETAILED]),
        "Modes and entropies": classical_sections.modes(detailed),
        "Feature selection": classical_sections.selection(detailed),
        "Evidence": example_sections.evidence(detailed),
        "t-SNE": feature_sections.tsne(study, drawn, detailed),
        "Correlation": feature_sections.correlation(study, drawn),
        "Seeds": _seeds(study, scored(drawn)),
        "Significance": _significance(study),
        "Augmentation": example_sections.augmentation(study.runs),
        "Settings": _settings(study.runs),
    }
    if all(len(run.classes) == 1 for run in study.runs):  # A detector is always right.
        content = {key: content[key] for key in ("Split", "Confidence and unknown", "Settings")}
    return {heading: filled for heading, blocks in content.items() if (filled := list(blocks))}


def _split(study: Study) -> Iterator[Block]:
    splits = grouped(study.runs, lambda run: run.split_lines)
    if len(splits) <= _MOST_SPLITS:
        for lines, runs in splits.items():
            where = f"{some([run.name for run in runs], 3)}: " * (len(splits) > 1)
            yield where + " ".join(lines)
    if any({"samples", "recording"} & {*run.shared_with_labels} for run in study.runs):
        yield Caution(
            "Where training and test share a recording, a model can score by recognising the "
            "recording instead of the fault. Expect less on a new one."
        )
    if len(study.tasks) > 1:
        yield "Runs with the same data and split form a task, and are ranked only within it."
    if scored(study.runs):
        yield score_tables.split_table(study)
        yield (
            "Chance guesses among the classes. Commonest class always gives that one answer. "
            "Loudness alone is a nearest-neighbour classifier that sees only each window's RMS "
            "level. A model shows something only by what it scores above all three."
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
    winners = scored(task.runs[0] for task in study.tasks)
    if weak := [run.name for run in winners if (run.accuracy.mean or 0) <= max(run.baselines)]:
        yield Caution(f"No better on test data than one of the trivial methods: {some(weak)}.")
    if pooled := score_tables.pooled_table(study):
        yield pooled
    yield score_tables.score_table(study)
    if study.unfinished:
        yield score_tables.unfinished_table(study)
    # The Transfer section draws the shots of runs with a target, averaged over their pairs.
    transfers = all(run.domains and run.labelled for run in study.runs)
    keys = [key for key in study.keys if key != SHOTS or not transfers]
    trends = [(key, lines) for key in keys if (lines := trend_lines(study, key))]
    for number, (key, lines) in enumerate(trends[:_MOST_TRENDS], 1):
        runs = [run for line in lines.values() for run in line.values()]
        caption = f"Accuracy against {key}."
        if any(len(run.seeds) > 1 for run in runs):
            caption += _BARS
        if len(runs) < len(study.runs):
            caption += (
                f" It shows {len(runs):,} of {len(study.runs):,} runs: on each line and at each "
                "value, the best on validation data."
            )
        yield Plot(f"trend-{number}", caption, trend_figure(key, lines))


def _noise(study: Study) -> Iterator[Block]:
    if noisy := [run for run in study.runs if run.noise]:
        yield score_tables.noise_table(noisy)
        best = [run for run in study.best(len(study.runs)) if run.noise][:MOST_LINES]
        caption = "Test accuracy against the signal-to-noise ratio."
        if any(len(run.seeds) > 1 for run in best):
            caption += _BARS
        if len(best) < len(noisy):
            caption += f" It shows the best {len(best)} runs on validation data."
        yield Plot("snr", caption, noise_figure([run for run in noisy if run in best]))


def _curves(study: Study, runs: Sequence[Run]) -> Iterator[Block]:
    if figure := curves_figure(runs):
        yield from chosen(study, runs)
        caption = "Loss and accuracy in training."
        if any(len(run.seeds) * len(run.folds) > 1 for run in runs):
            caption += " Lines are means over seeds and folds, and bands their range."
        yield Plot("curves", caption, figure)
    else:
        yield "There are no curves: only methods that train in steps have them."


def _confusion(study: Study, drawn: Sequence[Run], runs: Sequence[Run]) -> Iterator[Block]:
    if not runs:
        return
    if len(drawn) > len(runs):
        yield from chosen(study, drawn)
        caption = "Each run's accuracy, and its test windows shaded by their share of the row."
        yield Plot("confusion", caption, confusion_gallery(drawn))
    yield from chosen(study, runs)
    for number, run in enumerate(runs, 1):
        results, labelled = read_classes(run), len(run.classes) <= MAX_LABELLED
        caption = f"Test windows of run {run.name}, shaded by their share of the row."
        caption += f" Counts are sums over {len(run.seeds)} seeds." * (len(run.seeds) > 1)
        caption += " Classes are numbered from 0, in the order of their table." * (not labelled)
        figure = confusion_figure(results.confusion, run.classes, run_title(run))
        yield Plot(f"confusion-{number}", caption, figure)
        if not labelled and results.confusion.trace() < results.confusion.sum():
            yield score_tables.mistake_table(f"mistakes-{number}", run, results.confusion)
        yield score_tables.class_table(f"classes-{number}", run, results)


def _seeds(study: Study, runs: Sequence[Run]) -> Iterator[Block]:
    if not runs:
        return
    if all(len(run.seeds) == 1 for run in runs):
        yield "One seed says nothing of how much training varies. For violins, raise num_seeds."
    yield from chosen(study, runs)
    caption = (
        "Test accuracy of each seed, with a violin for three or more that are not all equal. "
        "Trivial methods are marked unless they lie far below."
    )
    yield Plot("violins", caption, violin_figure(runs))


def _significance(study: Study) -> Iterator[Block]:
    if not scored(study.runs):
        return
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
