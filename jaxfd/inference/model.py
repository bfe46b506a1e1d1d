"""A trained model, with all that is needed to apply it."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from jaxfd.config import flatten
from jaxfd.data.windows import Grid
from jaxfd.dsp.signature import clipped_share
from jaxfd.errors import Problems, UserError, printable
from jaxfd.evaluation.scoring import Predict
from jaxfd.experiments import saved_run
from jaxfd.inference import inputs, preparation, programs
from jaxfd.inference.inputs import ChannelChoice, File, Input
from jaxfd.inference.verdicts import Timeline, Verdict
from jaxfd.types import PyTree, Scores

# The share of clipped samples that is surely too many, where training measured none.
_SURELY_CLIPPED = 0.02
_MOST_NOVELTY = 1e6  # For windows on which the arithmetic overflows.


@dataclass(frozen=True, eq=False)
class Model:
    """One trial's model.

    Attributes:
        config: What it was trained with.
        classes: Their names, in the order of the probabilities.
        rate: Of its windows, in Hz.
        channels: How many it takes.
        low_passed: Whether its training data had mixed rates, and so was filtered.
        params: The method's.
        judge: The calibration and the gate; empty for a run that was saved without them.
        trial: The name of the trial, if it was loaded from a run.
        cache: Where its traced program is kept between processes, if anywhere.
    """

    config: ConfigDict = field(repr=False)
    classes: tuple[str, ...]
    rate: float
    channels: int
    low_passed: bool
    params: PyTree = field(repr=False)
    judge: PyTree = field(repr=False)
    trial: str | None = None
    cache: Path | None = field(default=None, repr=False)

    @property
    def window(self) -> int:
        return self.config.data.window

    @property
    def notes(self) -> list[str]:
        """What a user should know of this model's verdicts."""
        return [
            "This run was saved without calibration: its confidence may be too high, and only "
            "dead or clipped input is unknown. Retrain it to calibrate it and to recognise "
            "unfamiliar input."
        ] * (not self.judge)

    def scores(self, windows: jax.Array) -> Scores:
        """A pure JAX function of raw windows at the model's rate, [batch, window, channels]."""
        return _compiled_scores(self._predict, self.params, self.judge, windows)

    def predict(
        self, recordings: Any, *, rate: float | None = None, channel: ChannelChoice = None
    ) -> Any:
        """Gives a `Verdict` for a file or an array, and a list of them for a folder or a list.

        Args:
            recordings: A file's or folder's path; an array, [time] or [time, channels]; or a list
                of any of these, whose folders are listed in their place.
            rate: In Hz, of arrays and of files that state none. By default the model's for
                arrays, and the run's `data.rate` for files.
            channel: Names or numbers from 0, in a list or with commas. By default training's for
                files, and all columns for arrays.

        Raises:
            UserError: Names every recording that cannot be used, with the cause.
        """
        is_list = isinstance(recordings, list | tuple) and not _is_samples(recordings)
        verdicts, problems = [], []
        for number, item in enumerate(recordings if is_list else [recordings]):
            name = f"Array {number}" if is_list else "The array"
            for one in inputs.list_files(item) if _is_path(item) else [item]:
                try:
                    verdicts.append(
                        self.predict_file(one, rate, channel)
                        if _is_path(item)
                        else self._predict_array(one, name, rate, channel)
                    )
                except UserError as error:
                    problems.append(inputs.advised(error, "rate=", "channel="))
        if problems:
            raise Problems(problems)
        is_folder = _is_path(recordings) and os.path.isdir(os.path.expanduser(recordings))
        return verdicts if is_list or is_folder else verdicts[0]

    def predict_file(self, file: File, rate: float | None, channel: ChannelChoice) -> Verdict:
        """Does what `predict` does for one of the files that `inputs.list_files` gives."""
        given = inputs.open_file(file, self.config.data, self.channels, rate, channel)
        return Verdict.of(file.path, self._timeline(given), given.notes)

    def _predict_array(
        self, array: Any, name: str, rate: float | None, channel: ChannelChoice
    ) -> Verdict:
        given = inputs.open_array(array, name, self.rate if rate is None else rate, channel)
        return Verdict.of(None, self._timeline(given))

    def _timeline(self, given: Input) -> Timeline:
        if (count := given.signal.shape[1]) != self.channels:
            raise UserError(
                f"{given.name} gives {count} channel{'s' * (count > 1)}, "
                f"but the model takes {self.channels}."
            )
        grid = Grid.from_config(self.config.data)
        signal = preparation.prepare(given, self.rate, grid, low_passed=self.low_passed)
        blocks = preparation.windows(signal, grid, self._sizes.batch)
        probabilities, novelty = self._window_scores(blocks)
        if signal.factor != 1 or self.low_passed:  # Filters smear the flat tops that the gate sees.
            flaws = (preparation.raw_clipping(signal, grid) / self.most_clipped).max(1)
            novelty = np.maximum(novelty, np.where(flaws > 1, flaws, 0), dtype=np.float32)
        starts = np.arange(len(novelty)) * grid.hop / self.rate
        return Timeline(self.classes, starts, self.window / self.rate, probabilities, novelty)

    def _window_scores(self, blocks: Iterable[np.ndarray]) -> list[np.ndarray]:
        probabilities, novelty = programs.run_batches(self._program, blocks, self._sizes.batch)
        failed = ~np.isfinite(novelty + probabilities.sum(1))
        probabilities[failed], novelty[failed] = 1 / len(self.classes), _MOST_NOVELTY
        return [probabilities, novelty]

    @property
    def most_clipped(self) -> np.ndarray | float:
        """The limit for raw samples. A gate that heard filtered ones never met any clipping."""
        if not self.judge:
            return _SURELY_CLIPPED
        return np.maximum(self.judge["gate"]["most_clipped"], _SURELY_CLIPPED * self.low_passed)

    @cached_property
    def _predict(self) -> Predict:
        from jaxfd.methods.registry import build_method  # A cached program needs none of it.

        if not (method := build_method(self.config, len(self.classes))).portable:
            raise UserError("A baseline from an outside library gives no verdicts on recordings.")
        return method.predict

    @cached_property
    def _sizes(self) -> programs.Sizes:
        return programs.choose_sizes(self.params, self.window)

    @cached_property
    def _program(self) -> programs.Program:
        """`scores` for one size of batch. Making it raises if the weights do not fit the config."""

        def scores(*arguments: PyTree) -> Scores:
            return _batch_scores(self._predict, self._sizes.step, *arguments)

        weights = jax.device_put((self.params, self.judge))
        shape = self._sizes.batch, self.window, self.channels
        batch = jax.ShapeDtypeStruct(shape, np.float32), jax.ShapeDtypeStruct((), np.int32)
        program: Callable[..., Any] = scores
        if self.cache:
            identity = flatten(self.config), len(self.classes)
            program = programs.kept_in(self.cache, identity, scores, *weights, *batch)
        probabilities, _ = jax.eval_shape(program, *weights, *batch)
        if probabilities.shape[1] != len(self.classes):
            raise ValueError(f"{probabilities.shape[1]} scores for {len(self.classes)} classes")
        return partial(program, *weights)


def load(
    run: str | os.PathLike[str],
    trial: str | None = None,
    *,
    cache: str | os.PathLike[str] | None = None,
) -> Model:
    """Loads a model from a run's folder, or from the winner's in a sweep's.

    Args:
        run: The folder. Nothing else is needed, and nothing is written there.
        trial: A name such as `fold0-seed1`; by default the best on validation data.
        cache: A folder for traced programs, with which later processes start sooner. It suits
            only methods whose code is in jaxfd itself, since it notices no other changes.

    Raises:
        UserError: The run is unfinished, damaged or of a newer format, or it saved no model.
    """
    folder = saved_run.find_run(Path(run).expanduser())
    model = Model(**saved_run.read_trial(folder, trial), cache=Path(cache) if cache else None)
    try:
        _ = model._program
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # Flax, JAX and plain look-ups each have their own kinds.
        raise UserError(
            printable(
                f"{folder.path} is damaged: the weights of {model.trial} do not fit its run.json "
                f"({saved_run.cause(error)})."
            )
        ) from error
    return model


def _scores(predict: Predict, params: PyTree, judge: PyTree, windows: jax.Array) -> Scores:
    from jaxfd.methods.judge import judged

    if judge:
        return judged(predict, params, judge, windows)
    clipped = clipped_share(windows.swapaxes(1, 2)).max(1)
    return Scores(jax.nn.softmax(predict(params, windows).logits), clipped / _SURELY_CLIPPED)


_compiled_scores = jax.jit(_scores, static_argnums=0)


@partial(jax.jit, static_argnums=(0, 1))
def _batch_scores(
    predict: Predict, step: int, params: PyTree, judge: PyTree, windows: jax.Array, count: jax.Array
) -> Scores:
    return _scores(programs.in_steps(predict, step, count), params, judge, windows)


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def _is_samples(items: Sequence[Any]) -> bool:
    return bool(items) and isinstance(items[0], int | float | np.number)
