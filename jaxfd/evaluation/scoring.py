"""Runs a method's `predict` over the windows of recordings."""

from collections.abc import Callable, Sequence

import jax
import numpy as np
from jax.typing import ArrayLike

from jaxfd.data.windows import Grid, cut_windows
from jaxfd.types import Prediction, PyTree, Recording

Predict = Callable[[PyTree, ArrayLike], Prediction]


def predict_windows(
    predict: Predict,
    params: PyTree,
    recordings: Sequence[Recording],
    classes: Sequence[str],
    grid: Grid,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each window's class number, [n], and logits, [n, classes]."""
    windows = cut_windows(recordings, grid)
    # Small batches stay in a CPU's cache; an accelerator needs large ones to be busy.
    batch_size = max(1, (2**15 if jax.default_backend() == "cpu" else 2**19) // grid.window)
    params = jax.device_put(params)
    logits = []
    for start in range(0, len(windows), batch_size):
        # The last batch is filled up with repeats, so that one compilation serves them all.
        indices = np.arange(start, start + batch_size) % len(windows)
        logits.append(predict(params, np.stack([windows[i].signal for i in indices])).logits)
    labels = np.array([classes.index(window.label) for window in windows])
    return labels, np.concatenate(jax.device_get(logits))[: len(windows)]
