"""Fits any network under any scheme of losses: joins feed, step, loop and validation."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple, Protocol

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from jaxfd.data import device_feed, tfdata_feed
from jaxfd.data.batches import Recipe, make_plan
from jaxfd.data.front_end import FrontEnd
from jaxfd.data.windows import Grid
from jaxfd.dsp.augment import Augmentation
from jaxfd.errors import check_choice
from jaxfd.evaluation.scoring import Predict
from jaxfd.layers.isoconv import fold
from jaxfd.methods.method import Fitted, Method
from jaxfd.methods.pretrained import FineTuning, first_weights
from jaxfd.methods.supervised import Supervised
from jaxfd.methods.validation import validator
from jaxfd.models.registry import build_model
from jaxfd.storage.run_folder import TrialFolder
from jaxfd.training.devices import Spread
from jaxfd.training.loop import Best, train
from jaxfd.training.optimizers import Optimizer, Rates
from jaxfd.training.step import Keys, Metrics, Stage, TrainState, initial_state, make_advance
from jaxfd.training.stepper import Stepper
from jaxfd.types import Batch, Prediction, PyTree, Recording, Task

FEEDS = {"device": device_feed, "tfdata": tfdata_feed}

_MOST_SIDE_BY_SIDE = 32
_CACHE_BYTES = 48 * 10**6

_fold = jax.jit(fold)


class Scheme(Protocol):
    """How a network learns. It is hashable, and equal schemes compile alike."""

    def initialise(self, model: nn.Module, key: jax.Array, inputs: jax.Array) -> PyTree:
        """Returns all `params` and `batch_stats`, the scheme's own too."""

    def networks(self, variables: PyTree) -> list[PyTree]:
        """Returns each trained network's variables. The first one's scores choose the step."""

    def conclude(
        self, networks: list[PyTree], task: Task, grid: Grid, predict: Predict
    ) -> tuple[PyTree, dict[str, Any]]:
        """Turns those networks' parameters into the ones to keep, with details for the results."""

    def objective(
        self,
        model: nn.Module,
        params: PyTree,
        batch_stats: PyTree,
        batch: Batch,
        key: jax.Array,
        stage: Stage,
    ) -> tuple[jax.Array, tuple[PyTree, Metrics]]:
        """Returns a batch's loss, with the new batch statistics and metrics to log."""


def build(config: ConfigDict, classes: int) -> Method:
    return assemble(config, classes, Recipe.from_config(config), Supervised())


def assemble(
    config: ConfigDict, classes: int, recipe: Recipe, scheme: Scheme, weights: PyTree = ()
) -> Method:
    """Sets up a method. Configs that differ only in traced numbers, such as the scheme's
    `weights`, share what is compiled."""
    check_choice("data.feed", config.data.feed, ("auto", *FEEDS))
    check_choice("train.precision", config.train.precision, ("float32", "bfloat16"))
    shape = recipe.front_end.shape(recipe.window)[:-1]
    model, folded_model = build_model(config.model, classes, shape)
    optimizer = Optimizer(config.optimizer.name, config.optimizer.schedule)
    shapes = Shapes(model, recipe, optimizer, config.train.precision, scheme)
    predict = _predictor(folded_model, recipe.front_end)
    rates = Rates.from_config(config)._replace(weights=weights)
    fit = partial(_fit, config, shapes, rates, predict)
    return Method(fit, predict, partial(_seeds, config, shapes), adapts=recipe.domains > 1)


@dataclass(frozen=True)
class Shapes:
    """All that a compiled training program depends on, but for the sizes of its arguments."""

    model: nn.Module
    recipe: Recipe
    optimizer: Optimizer
    precision: str
    scheme: Scheme


class Programs(NamedTuple):
    initialise: Callable[[np.ndarray, PyTree], tuple[TrainState, Keys]]  # Of seeds, [seeds].
    spread: Spread


@cache
def programs(shapes: Shapes, feed: str) -> Programs:
    recipe, scheme = shapes.recipe, shapes.scheme

    def initialise(seed: jax.Array, fitted: PyTree) -> tuple[TrainState, Keys]:
        keys = Keys.from_seed(seed)
        windows = jnp.zeros((1, recipe.window, len(fitted["samples"]["mean"])))
        inputs = recipe.front_end(fitted, windows)
        variables = scheme.initialise(shapes.model, jax.random.wrap_key_data(keys.weights), inputs)
        return initial_state(variables, shapes.optimizer), keys

    def draw(*place: PyTree) -> Batch:
        # Layers compute in the type of their input, and return logits in float32.
        inputs, label = FEEDS[feed].draw(recipe, *place)
        return Batch(inputs.astype(shapes.precision), label)

    advance = make_advance(draw, partial(scheme.objective, shapes.model), shapes.optimizer)
    # This runs once, so optimising it would take far longer than it saves.
    unoptimised = partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})
    return Programs(
        unoptimised(jax.vmap(initialise, (0, None))), Spread(advance, recipe.batch_size)
    )


@cache
def _predictor(model: nn.Module, front_end: FrontEnd) -> Predict:
    @jax.jit
    def predict(params: PyTree, windows: jax.Array) -> Prediction:
        inputs = front_end(params["front_end"], windows)
        return Prediction(*model.apply(params["network"], inputs, train=False))

    return predict


def _fit(
    config: ConfigDict,
    shapes: Shapes,
    rates: Rates,
    predict: Predict,
    task: Task,
    seeds: Sequence[int],
    folders: Sequence[TrialFolder],
) -> list[Fitted]:
    recipe, grid = shapes.recipe, Grid.from_config(config.data)
    fitted = recipe.front_end.fit(task.train, grid)
    limits = Augmentation(**config.augment)
    target = _target(recipe, task)
    plan = make_plan(
        task.train, task.classes, fitted, limits, balanced=config.train.balanced, target=target
    )
    # A network that never sees the target is not chosen for suiting it.
    score = validator(replace(task, target=target), grid, predict)
    # But with a target, all methods report the same criterion, on what they keep.
    report = score if target == task.target else validator(task, grid, predict)

    def params_of(network: PyTree) -> PyTree:
        return {"front_end": fitted, "network": _fold(network)}

    def validate(variables: PyTree) -> dict[str, float]:
        return score(params_of(shapes.scheme.networks(variables)[0]))

    def finish(best: Best) -> Fitted:
        networks = [*map(params_of, shapes.scheme.networks(best.variables))]
        params, details = shapes.scheme.conclude(networks, task, grid, predict)
        details |= {"feed": feed, "devices": spread.devices, "best_step": int(best.step)}
        scores = {"loss": float(best.loss), "accuracy": float(best.accuracy)}
        return Fitted(params, report(params) if task.target else scores, details, stepper.timings)

    feed = _feed(config, recipe, task)
    initialise, spread = programs(shapes, feed)
    if folders and spread.devices < jax.device_count():
        print(
            f"Using {spread.devices} of {jax.device_count()} devices, since more do not divide "
            f"train.batch_size={recipe.batch_size}.",
            file=sys.stderr,
        )
    state, keys = jax.tree.map(np.array, initialise(np.array(seeds, np.uint32), fitted))
    if isinstance(task, FineTuning):
        networks = shapes.scheme.networks(state.variables)
        fresh = jax.tree.map(lambda seeds: seeds[0], networks[0])
        start = first_weights(task, fresh, grid, predict, params_of)
        for network in networks:  # These are the state's own arrays.
            jax.tree.map(np.copyto, network, start)
    with FEEDS[feed].supply(recipe, plan, task.train + target, keys.data) as supply:
        stepper = Stepper(spread, supply, keys, rates)
        bests = train(state, stepper, validate, config.train, folders)
    return [finish(best) for best in bests]


def _target(recipe: Recipe, task: Task) -> tuple[Recording, ...]:
    """Returns the task's target if it is trained on."""
    return task.target if recipe.domains > 1 else ()


def _feed(config: ConfigDict, recipe: Recipe, task: Task) -> str:
    if config.data.feed != "auto":
        return config.data.feed
    return "device" if device_feed.fits(task.train + _target(recipe, task)) else "tfdata"


def _seeds(config: ConfigDict, shapes: Shapes, task: Task) -> int:
    """Returns how many seeds are fastest side by side.

    One small network leaves most of an accelerator idle. On a CPU, only many that fit in its cache
    together gain anything. A streamed run waits for the host instead.
    """
    if _feed(config, shapes.recipe, task) != "device":
        return 1
    memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)
    count = min((memory // 4 or _CACHE_BYTES) // _bytes_per_seed(shapes, task), _MOST_SIDE_BY_SIDE)
    return max(count, 1) if memory or count >= 8 else 1


def _bytes_per_seed(shapes: Shapes, task: Task) -> int:
    """Estimates a step's memory from the weights and the outputs of every layer."""
    recipe, channels = shapes.recipe, task.train[0].signal.shape[1]
    inputs = jax.ShapeDtypeStruct(
        (recipe.rows * recipe.views, *recipe.front_end.shape(recipe.window, channels)), jnp.float32
    )
    initialise = partial(shapes.model.init, train=False, mutable=True, capture_intermediates=True)
    arrays = jax.tree.leaves(jax.eval_shape(initialise, jax.random.key(0), inputs))
    # Each comes with a gradient, and with the optimiser's moments or a layer's temporaries.
    return 8 * 4 * sum(math.prod(array.shape) for array in arrays)
