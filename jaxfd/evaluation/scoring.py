"""Runs a method's `predict` over the windows of recordings."""

from collections.abc import Callable, Sequence
from itertools import cycle, islice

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
    labels, logits = [], []
    while batch := list(islice(windows, batch_size)):
        # The last batch is filled up with repeats, so that one compilation serves them all.
        signals = np.stack([np.asarray(one.signal) for one in islice(cycle(batch), batch_size)])
        logits.append(np.array(predict(params, signals).logits)[: len(batch)])
        labels += [classes.index(one.label) for one in batch]
    return np.array(labels), np.concatenate(logits)
