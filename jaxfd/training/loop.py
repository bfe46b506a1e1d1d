"""The loop around the steps: progress, logging, validation, checkpoints and resuming."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from jaxfd.errors import UserError
from jaxfd.storage.checkpoints import Checkpoints
from jaxfd.storage.curves import Curves
from jaxfd.storage.run_folder import TrialFolder
from jaxfd.training import hosts
from jaxfd.training.step import TrainState
from jaxfd.training.stepper import Stepper
from jaxfd.types import PyTree


class Best(NamedTuple):
    """The variables with the lowest validation loss so far, for one seed or along a first axis."""

    variables: PyTree
    step: Any
    loss: Any
    accuracy: Any


def train(
    state: TrainState,
    stepper: Stepper,
    validate: Callable[[PyTree], dict[str, float]],
    config: ConfigDict,
    folders: Sequence[TrialFolder],
) -> list[Best]:
    """Trains seeds side by side to `config.steps`, from their newest checkpoint if there is one.

    Args:
        state: A freshly initialised state on the host, with a first axis for the seeds.
        stepper: Takes the steps.
        validate: Returns the `loss` and `accuracy` of one seed's variables on the validation data.
        config: The `train` section.
        folders: Where each seed's curves go. The first also holds the checkpoints of all.
            Without any, nothing is written or printed.

    Returns:
        Each seed's best; nothing on a host that only follows.
    """
    if not hosts.is_writer():
        _follow(state, stepper)
        return []
    best, seeds, name = _no_best(state), range(len(state.step)), ""
    with ExitStack() as stack:
        if folders:
            name = folders[0].name + f" and {len(folders) - 1} more" * (len(folders) > 1)
            checkpoints = stack.enter_context(Checkpoints(folders[0].checkpoints))
            state, best = checkpoints.restore((state, best))
        hosts.order(start=True)
        stepper.start(state)
        if stepper.step:
            print(f"Resuming {name} from step {stepper.step}.", file=sys.stderr)
        curves = [stack.enter_context(Curves(folder, stepper.step)) for folder in folders]
        bar = stack.enter_context(_progress_bar(name, stepper.step, config.steps))

        def log(section: str, metrics: Mapping[str, np.ndarray]) -> None:
            _check_finite(metrics, section, stepper.step)
            for seed, curve in enumerate(curves):
                curve.add(section, _of_seed(metrics, seed), stepper.step)

        while stepper.step < config.steps:
            count = _steps_to_next_stop(stepper.step, config)
            hosts.order(steps=count)
            log("train", metrics := stepper.take(count))

            if stepper.step % config.eval_every == 0 or stepper.step == config.steps:
                state = stepper.state()
                each = [validate(_of_seed(state.variables, seed)) for seed in seeds]
                log("validation", scores := jax.tree.map(lambda *seeds: np.array(seeds), *each))
                best = _better(best, Best(state.variables, state.step, **scores))
                for curve in curves:
                    curve.save()
                if folders:
                    checkpoints.save(stepper.step, (state, best))

            validation = f", best validation {np.mean(best.accuracy):.1%}" * bool(np.all(best.step))
            bar.set_postfix_str(f"loss {metrics['loss'].mean():.3f}{validation}", refresh=False)
            bar.update(count)
    return [_of_seed(best, seed) for seed in seeds]


def _follow(state: TrainState, stepper: Stepper) -> None:
    if "start" in hosts.next_order():
        stepper.start(state)
        while count := hosts.next_order().get("steps"):
            stepper.take(count)


def _no_best(state: TrainState) -> Best:
    zeros = np.zeros(len(state.step))
    return Best(state.variables, state.step, zeros + np.inf, zeros)


def _better(old: Best, new: Best) -> Best:
    """Chooses for each seed apart."""
    return jax.tree.map(lambda a, b: np.where(new.loss < old.loss, b.T, a.T).T.copy(), old, new)


def _of_seed(arrays: PyTree, seed: int) -> PyTree:
    return jax.tree.map(lambda array: array[seed], arrays)


def _steps_to_next_stop(step: int, config: ConfigDict) -> int:
    periods = (config.log_every, config.eval_every)
    return min(config.steps - step, *(period - step % period for period in periods))


def _check_finite(metrics: Mapping[str, np.ndarray], section: str, step: int) -> None:
    for name in sorted(metrics, key=lambda name: name != "loss"):
        if not np.isfinite(metrics[name]).all():
            part = "training" if section == "train" else section
            raise UserError(
                f"The {part} {name.replace('_', ' ')} is not finite by step {step}, so training "
                "stopped. Earlier checkpoints are kept. Try a lower optimizer.learning_rate."
            )


def _progress_bar(name: str, step: int, steps: int) -> tqdm:
    return tqdm(
        desc=name,
        disable=not name,
        initial=step,
        total=steps,
        bar_format="{l_bar}{bar}| {n}/{total} steps, {remaining} left{postfix}",
        mininterval=0.1 if sys.stderr.isatty() else 10,  # Keeps log files short.
        dynamic_ncols=True,
    )
