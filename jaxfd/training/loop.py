"""The loop around the steps: progress, logging, validation, checkpoints and resuming."""

import math
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from jaxfd.errors import UserError
from jaxfd.storage.checkpoints import Checkpoints
from jaxfd.storage.events import Events
from jaxfd.storage.run_folder import TrialFolder
from jaxfd.training.step import TrainState
from jaxfd.training.stepper import Stepper
from jaxfd.types import PyTree


class Best(NamedTuple):
    """The variables with the lowest validation loss so far."""

    variables: PyTree
    step: int
    loss: float
    accuracy: float


def train(
    state: TrainState,
    stepper: Stepper,
    validate: Callable[[PyTree], dict[str, float]],
    schedule: Callable[[int], object],
    config: ConfigDict,
    folder: TrialFolder,
) -> Best:
    """Trains to `config.steps`, from the folder's newest checkpoint if it has one.

    Args:
        state: A freshly initialised state.
        stepper: Takes the steps.
        validate: Returns the `loss` and `accuracy` of variables on the validation data.
        schedule: The learning rate by step, for the log.
        config: The `train` section.
        folder: Where checkpoints and TensorBoard events go.
    """
    with Checkpoints(folder.checkpoints) as checkpoints:
        state, best = checkpoints.restore((state, Best(state.variables, 0, math.inf, 0.0)))
        step = int(state.step)
        if step:
            print(f"Resuming {folder.name} from step {step}.", file=sys.stderr)
        with (
            Events(folder.events, after_step=step) as events,
            _progress_bar(folder.name, step, config.steps) as bar,
        ):
            while step < config.steps:
                count = _steps_to_next_stop(step, config)
                state, metrics = stepper.take(state, count)
                step += count
                logged = _finite(metrics, "training", step)
                events.scalars("train", logged | {"learning_rate": schedule(step - 1)}, step)

                if step % config.eval_every == 0 or step == config.steps:
                    scores = _finite(validate(state.variables), "validation", step)
                    events.scalars("validation", scores, step)
                    if scores["loss"] < best.loss:
                        # A copy, because the next steps reuse the state's memory.
                        best = Best(jax.tree.map(np.array, state.variables), step, **scores)
                    checkpoints.save(step, (state, best))

                validation = f", best validation {best.accuracy:.1%}" if best.step else ""
                bar.set_postfix_str(f"loss {logged['loss']:.3f}{validation}", refresh=False)
                bar.update(count)
    return best


def _steps_to_next_stop(step: int, config: ConfigDict) -> int:
    periods = (config.log_every, config.eval_every)
    return min(config.steps - step, *(period - step % period for period in periods))


def _finite(metrics: Mapping[str, float], part: str, step: int) -> dict[str, float]:
    for name in sorted(metrics, key=lambda name: name != "loss"):
        if not math.isfinite(metrics[name]):
            raise UserError(
                f"The {part} {name.replace('_', ' ')} is not finite by step {step}, so training "
                "stopped. Earlier checkpoints are kept. Try a lower optimizer.learning_rate."
            )
    return {name: float(value) for name, value in metrics.items()}


def _progress_bar(name: str, step: int, steps: int) -> tqdm:
    return tqdm(
        desc=name,
        initial=step,
        total=steps,
        bar_format="{l_bar}{bar}| {n}/{total} steps, {remaining} left{postfix}",
        mininterval=0.1 if sys.stderr.isatty() else 10,  # Keeps log files short.
        dynamic_ncols=True,
    )
