"""The method for a single class. It has nothing to learn: the judge's gate is the detector."""

from collections.abc import Sequence

import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxfd.methods.method import Fitted, Method
from jaxfd.types import Prediction, PyTree, Task


def build() -> Method:
    return Method(_fit, _predict)


def _fit(task: Task, seeds: Sequence[int], folders: object) -> list[Fitted]:
    return [Fitted({}, {"loss": 0.0, "accuracy": 1.0}, {}, {}) for _ in seeds]


def _predict(params: PyTree, windows: ArrayLike) -> Prediction:
    levels = jnp.std(windows, axis=1)
    return Prediction(jnp.zeros_like(levels[:, :1]), levels)
