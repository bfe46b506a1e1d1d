"""What the methods without a network share: they extract features, and then classify them."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from jaxfd.data.windows import Grid
from jaxfd.evaluation.scoring import Predict
from jaxfd.methods.feature_cache import Extract, extracted
from jaxfd.methods.labelled import Windows
from jaxfd.methods.method import Fitted, Method
from jaxfd.methods.validation import validator
from jaxfd.types import Prediction, PyTree, Task

MOST_WINDOWS = 16_384  # Of the training data; more would add time, and little else.

Classify = Callable[[PyTree, Any], Prediction]  # From the parameters and extracted features.


class Learned(NamedTuple):
    params: PyTree  # Its `extractor` holds the settings for `extract`.
    details: dict[str, Any]
    exhibits: PyTree = None


def assemble(
    config: ConfigDict,
    learn: Callable[[Task, Windows, int], Learned],
    extract: Extract,
    classify: Classify,
    *,
    portable: bool = True,
) -> Method:
    """Sets up a method. `learn` gets the task, its training windows and a seed.

    If the method is `portable`, both stages are JAX functions.
    """
    grid, cached = Grid.from_config(config.data), caching(extract, classify)

    def fit(task: Task, seeds: Sequence[int], folders: object) -> list[Fitted]:
        train, score = (
            Windows.of(task.train, task, grid, MOST_WINDOWS),
            validator(task, grid, cached),
        )
        models = (learn(task, train, seed) for seed in seeds)
        return [
            Fitted(one.params, score(one.params), one.details, {}, one.exhibits) for one in models
        ]

    predict = _joined(extract, classify) if portable else cached
    return Method(fit, predict, cached=cached, portable=portable)


def caching(extract: Extract, classify: Classify) -> Predict:
    return lambda params, rows: classify(params, extracted(extract, params["extractor"], rows))


def moments(features: np.ndarray) -> dict[str, np.ndarray]:
    """Returns the `mean` and `std` of each column. A constant one gets a deviation of 1."""
    mean, std = features.mean(0, dtype=float), features.std(0, dtype=float)
    varies = features.min(0) < features.max(0)
    return {"mean": mean.astype(np.float32), "std": np.where(varies, std, 1).astype(np.float32)}


def standardised(features: Any, moments: PyTree) -> Any:
    return (features - moments["mean"]) / moments["std"]


@cache
def _joined(extract: Extract, classify: Classify) -> Predict:
    return jax.jit(lambda params, windows: classify(params, extract(params["extractor"], windows)))
