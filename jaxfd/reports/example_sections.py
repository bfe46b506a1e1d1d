"""The sections about single test windows. Runs that kept none lack them."""

from collections.abc import Iterator, Sequence

from jaxfd.reports.blocks import Block, Caution, Plot, run_title
from jaxfd.reports.example_plots import attribution_figure, edits_figure
from jaxfd.reports.outputs import UNLABELLED, Examples, read_examples
from jaxfd.reports.plots import shortened
from jaxfd.reports.runs import Run
from jaxfd.storage.files import read_model


def evidence(runs: Sequence[Run]) -> Iterator[Block]:
    kept = [(run, one) for run in runs if len(run.classes) > 1 and (one := read_examples(run))]
    if not kept:
        return
    from jaxfd.evaluation.attribution import STEP_DB
    from jaxfd.reports.replay import attributions

    yield (
        "Which times and frequencies drove a decision. The cells of a test window were turned up "
        "and down by a few decibels at random. A cell's effect is what making it "
        f"{STEP_DB:g} dB louder adds to the log-odds of the predicted class: red speaks for that "
        "class, and blue against it. A stripe along time is a band that counts throughout. Where "
        "a map explains little of the model's answers, do not rely on it. It shows what the model "
        "listens to, which need not be the fault."
    )
    for number, (run, examples) in enumerate(kept, 1):
        params = read_model(run.shown_trial.model)
        try:
            found = attributions(run, params, examples)
        except Exception as error:  # Weights that do not fit the code can fail in any way.
            yield Caution(
                f"The model of run {run.name} could not be run again, perhaps because another "
                f"version of jaxfd trained it: {type(error).__name__}: {error}"
            )
            continue
        names, title = _decisions(run, examples), f"Evidence of {run_title(run)}"
        figure = attribution_figure(examples.windows, found, names, examples.rate, title)
        caption = (
            f"Test windows of run {run.name} (fold {run.shown_fold}, seed {min(run.seeds)}): the "
            "spectrogram, each cell's effect, and each band's."
        )
        yield Plot(f"evidence-{number}", caption, figure)


def augmentation(runs: Sequence[Run]) -> Iterator[Block]:
    for run in runs:
        if (chance := run.config.get("augment.edits")) and (examples := read_examples(run)):
            from jaxfd.reports.replay import DRAWS, edited

            window = examples.windows[-1]  # The first class is often the featureless healthy one.
            title = f"The edits of augment.edits, on {run.source}"
            caption = (
                f"A window under each edit alone, in the strongest of {DRAWS} draws. Run "
                f"{run.name} applies them to training windows only, each with a chance of {chance}."
            )
            caption += " Waveforms are of the first channel." * (window.shape[1] > 1)
            versions = {"original": window} | edited(window)
            yield Plot("edits", caption, edits_figure(versions, examples.rate, title))
            return


def _decisions(run: Run, examples: Examples) -> list[str]:
    names = [shortened(name, 20) for name in run.classes]
    return [
        f"Predicted {names[predicted]}"
        if true == UNLABELLED
        else f"True {names[true]}, predicted {names[predicted]}" + " (wrong)" * (true != predicted)
        for true, predicted in zip(examples.labels, examples.predicted, strict=True)
    ]
