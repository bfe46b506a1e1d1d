"""A network trained on labelled windows with cross-entropy."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from jaxfd.data.device_feed import draw_batch, upload
from jaxfd.data.scaling import SCALINGS, fit_scaling, scale
from jaxfd.data.windows import Grid
from jaxfd.dsp.augment import Augmentation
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
from jaxfd.types import Prediction, PyTree, Task


def build(config: ConfigDict, classes: int) -> Method:
    """Sets up the method. All seeds share what is compiled here."""
    check_choice("data.feed", config.data.feed, ("device",))
    check_choice("model.scaling", config.model.scaling, SCALINGS)
    model, folded_model = build_model(config.model, classes, config.data.window)
    optimizer = make_optimizer(config.optimizer, config.train.steps)
    schedule = make_schedule(config.optimizer, config.train.steps)
    advance = make_advance(partial(objective, model, config), optimizer)
    grid = Grid.from_config(config.data)
    fold_variables = jax.jit(fold)

    @partial(jax.jit, static_argnums=1)
    def initialise(key: jax.Array, channels: int) -> TrainState:
        variables = model.init(key, jnp.zeros((1, grid.window, channels)), train=False)
        return initial_state(variables, optimizer)

    @jax.jit
    def predict(params: PyTree, windows: jax.Array) -> Prediction:
        scaled = scale(windows, params["scaling"], config.model.scaling)
        return Prediction(*folded_model.apply(params["network"], scaled, train=False))

    def fit(task: Task, seed: int, folder: TrialFolder) -> Fitted:
        init_key, train_key = jax.random.split(jax.random.key(seed))
        data = training_data(task, config)

        def fitted_params(variables: PyTree) -> PyTree:
            return {"scaling": data["scaling"], "network": fold_variables(variables)}

        def validate(variables: PyTree) -> dict[str, float]:
            params = fitted_params(variables)
            labels, logits = predict_windows(predict, params, task.validation, task.classes, grid)
            accuracy = (logits.argmax(1) == labels).mean()
            return {"loss": cross_entropy(labels, logits), "accuracy": accuracy}

        best = train(
            initialise(init_key, task.train[0].signal.shape[1]),
            lambda state, count: advance(state, data, train_key, count),
            validate,
            schedule,
            config.train,
            folder,
        )
        details = {
            "best_step": best.step,
            "validation": {"loss": best.loss, "accuracy": best.accuracy},
        }
        return Fitted(fitted_params(best.variables), details)

    return Method(fit, predict)


def training_data(task: Task, config: ConfigDict) -> PyTree:
    """Returns what `objective` reads, on the device: the training signals and their scaling."""
    padding = Augmentation(**config.augment).span(config.data.window)
    return {
        "signals": upload(task.train, task.classes, padding),
        "scaling": jax.device_put(fit_scaling(task.train)),
    }


def objective(
    model: nn.Module,
    config: ConfigDict,
    params: PyTree,
    batch_stats: PyTree,
    data: PyTree,
    key: jax.Array,
) -> tuple[jax.Array, tuple[PyTree, Metrics]]:
    """Draws a batch and returns its loss, with the new batch statistics and the accuracy."""
    batch_key, dropout_key = jax.random.split(key)
    batch = draw_batch(
        batch_key,
        data["signals"],
        batch_size=config.train.batch_size,
        window=config.data.window,
        limits=Augmentation(**config.augment),
    )
    (logits, _), updated = model.apply(
        {"params": params, "batch_stats": batch_stats},
        scale(batch.signal, data["scaling"], config.model.scaling),
        train=True,
        mutable="batch_stats",
        rngs={"dropout": dropout_key},
    )
    targets = jax.nn.one_hot(batch.label, logits.shape[1])
    targets = optax.smooth_labels(targets, config.train.label_smoothing)
    loss = optax.softmax_cross_entropy(logits, targets).mean()
    return loss, (updated["batch_stats"], {"accuracy": (logits.argmax(1) == batch.label).mean()})
