"""Runs a method's `predict` over the windows of recordings, on all of this host's devices."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import cycle, islice

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax.typing import ArrayLike

from jaxfd.data.windows import Grid, cut_windows
from jaxfd.types import Prediction, PyTree, Recording

Predict = Callable[[PyTree, ArrayLike], Prediction]


def batch_size(window: int) -> int:
    """Returns how many windows a device scores at once."""
    # Small batches stay in a CPU's cache; an accelerator needs large ones to be busy.
    return max(1, (2**15 if jax.default_backend() == "cpu" else 2**19) // window)


def window_batches(recordings: Iterable[Recording], grid: Grid) -> Iterator[tuple[jax.Array, int]]:
    """Yields windows, [batch, time, channels], and how many of them count.

    The last batch is filled up with repeats, so that one compilation serves them all.
    """
    size = batch_size(grid.window) * jax.local_device_count()
    windows = cut_windows(recordings, grid)
    while batch := list(islice(windows, size)):
        signals = np.stack([np.asarray(one.signal) for one in islice(cycle(batch), size)])
        yield jax.device_put(signals, _on_devices("rows")), len(batch)


def predict_batches(
    predict: Predict,
    params: PyTree,
    batches: Iterable[tuple[jax.Array, int]],
    sample: Sequence[int] | np.ndarray = (),
) -> tuple[np.ndarray, np.ndarray]:
    """Returns every window's logits, and the features of the windows in the sorted `sample`."""
    params, wanted = jax.device_put(params, _on_devices()), np.asarray(sample, int)
    logits, features, first = [], [], 0
    for signals, count in batches:
        prediction = jax.device_get(predict(params, signals))
        logits.append(prediction.logits[:count].copy())
        start, stop = np.searchsorted(wanted, (first, first + count))
        features.append(prediction.features[wanted[start:stop] - first])
        first += count
    return np.concatenate(logits), np.concatenate(features)


def _on_devices(*axes: str) -> NamedSharding:
    return NamedSharding(Mesh(np.array(jax.local_devices()), ("rows",)), PartitionSpec(*axes))
