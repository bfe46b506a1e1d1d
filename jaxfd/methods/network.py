"""A network trained on labelled windows with cross-entropy."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from jaxfd.data import device_feed, tfdata_feed
from jaxfd.data.batches import Recipe
from jaxfd.data.windows import Grid, sample_windows
from jaxfd.errors import check_choice
from jaxfd.evaluation.metrics import cross_entropy
from jaxfd.evaluation.scoring import predict_windows
from jaxfd.layers.isoconv import fold
from jaxfd.methods.method import Fitted, Method
from jaxfd.models.registry import build_model
from jaxfd.storage.run_folder import TrialFolder
from jaxfd.training.loop import train
from jaxfd.training.optimizers import make_optimizer, make_schedule
from jaxfd.training.step import Metrics, TrainState, initial_state, make_advance
from jaxfd.training.stepper import Stepper
from jaxfd.types import Batch, Prediction, PyTree, Task

FEEDS = {"device": device_feed, "tfdata": tfdata_feed}

_VALIDATION_WINDOWS = 4096  # At most, so that a validation costs the same on a set of any size.


def build(config: ConfigDict, classes: int) -> Method:
    """Sets up the method. All seeds share what is compiled here."""
    check_choice("data.feed", config.data.feed, ("auto", *FEEDS))
    recipe, grid = Recipe.from_config(config), Grid.from_config(config.data)
    model, folded_model = build_model(config.model, classes, recipe.front_end.length(grid.window))
    optimizer = make_optimizer(config.optimizer, config.train.steps)
    schedule = make_schedule(config.optimizer, config.train.steps)
    advances = {
        name: make_advance(partial(feed.draw, recipe), partial(objective, model), optimizer)
        for name, feed in FEEDS.items()
    }
    fold_variables = jax.jit(fold)

    @jax.jit
    def initialise(key: jax.Array, fitted: PyTree) -> TrainState:
        windows = jnp.zeros((1, grid.window, len(fitted["samples"]["mean"])))
        variables = model.init(key, recipe.front_end(fitted, windows), train=False)
        return initial_state(variables, optimizer)

    @jax.jit
    def predict(params: PyTree, windows: jax.Array) -> Prediction:
        inputs = recipe.front_end(params["front_end"], windows)
        return Prediction(*folded_model.apply(params["network"], inputs, train=False))

    def fit(task: Task, seed: int, folder: TrialFolder) -> Fitted:
        init_key, data_key, step_key = jax.random.split(jax.random.key(seed), 3)
        fitted = recipe.front_end.fit(task.train, grid)
        plan = recipe.plan(data_key, task.train, task.classes, fitted)
        validation = sample_windows(task.validation, grid, _VALIDATION_WINDOWS)

        def params_of(variables: PyTree) -> PyTree:
            return {"front_end": fitted, "network": fold_variables(variables)}

        def validate(variables: PyTree) -> dict[str, float]:
            params = params_of(variables)
            labels, logits = predict_windows(predict, params, validation, task.classes, grid)
            loss = cross_entropy(labels, logits, balanced=recipe.balanced)
            return {"loss": loss, "accuracy": (logits.argmax(1) == labels).mean()}

        feed = config.data.feed
        if feed == "auto":
            feed = "device" if device_feed.fits(task.train) else "tfdata"
        with FEEDS[feed].supply(recipe, plan, task.train) as supply:
            stepper = Stepper(advances[feed], supply, step_key)
            state = initialise(init_key, fitted)
            best = train(state, stepper, validate, schedule, config.train, folder)
        scores = {"loss": best.loss, "accuracy": best.accuracy}
        details = {"feed": feed, "best_step": best.step, "validation": scores}
        return Fitted(params_of(best.variables), details, stepper.timings)

    return Method(fit, predict)


def objective(
    model: nn.Module, params: PyTree, batch_stats: PyTree, batch: Batch, key: jax.Array
) -> tuple[jax.Array, tuple[PyTree, Metrics]]:
    """Returns the batch's loss, with the new batch statistics and the accuracy."""
    (logits, _), updated = model.apply(
        {"params": params, "batch_stats": batch_stats},
        batch.inputs,
        train=True,
        mutable="batch_stats",
        rngs={"dropout": key},
    )
    loss = optax.softmax_cross_entropy_with_integer_labels(logits, batch.label).mean()
    return loss, (updated["batch_stats"], {"accuracy": (logits.argmax(1) == batch.label).mean()})
