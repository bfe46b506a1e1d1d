"""The method for a single class. It has nothing to learn: the judge's gate is the detector."""

from collections.abc import Sequence

import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxfd.methods.method import Fitted, Method
from jaxfd.types import Prediction, PyTree, Task

_USUAL_WINDOW, _STEADY_WINDOW = 2048, 8192
_LEAST_WINDOWS = 5  # In each recording, so that any split by time is possible.


def steady_window(window: int, shortest: int) -> int:
    """Lengthens a classifier's window, as far as the `shortest` recording allows.

    With no classes to show it where to listen, the gate needs a steadier spectrum. A window below
    the usual length was chosen on purpose, and stays.
    """
    longest = min(_STEADY_WINDOW, shortest // _LEAST_WINDOWS)
    return max(window, longest) if window >= _USUAL_WINDOW else window


def build() -> Method:
    return Method(_fit, _predict)


def _fit(task: Task, seeds: Sequence[int], folders: object) -> list[Fitted]:
    return [Fitted({}, {"loss": 0.0, "accuracy": 1.0}, {}, {}) for _ in seeds]


def _predict(params: PyTree, windows: ArrayLike) -> Prediction:
    levels = jnp.std(windows, axis=1)
    return Prediction(jnp.zeros_like(levels[:, :1]), levels)
