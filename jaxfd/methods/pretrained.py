"""Starts a network from trained weights, with a head for the task's own classes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from jaxfd.data.names import spelling
from jaxfd.data.windows import Grid
from jaxfd.errors import UserError
from jaxfd.evaluation.scoring import Predict, predict_batches, window_batches
from jaxfd.methods.labelled import Windows
from jaxfd.types import PyTree, Task

_MOST_WINDOWS = 512  # That new classes' columns are fitted to.
_LEAD = 3.0  # In logits, of a new class on its own windows; it trails as far on the others.
_RIDGE = 0.1  # Of the features' variance.


class Pretrained(NamedTuple):
    classes: tuple[str, ...]
    network: PyTree  # Folded, as in model.npz.

    def columns(self, classes: Sequence[str]) -> np.ndarray:
        """Returns each class's column in the head, or -1 if it is new."""
        known = [*map(spelling, self.classes)]
        places = [known.index(one) if one in known else -1 for one in map(spelling, classes)]
        return np.array(places)


@dataclass(frozen=True, kw_only=True)
class FineTuning(Task):
    """A task that comes with a network to start from."""

    start: Pretrained


def first_weights(
    task: FineTuning, fresh: PyTree, grid: Grid, predict: Predict, params_of: Callable[..., PyTree]
) -> PyTree:
    """Returns the variables that training starts from.

    Args:
        task: Has the trained network.
        fresh: A newly initialised network's variables, which give the structure.
        grid: The windows.
        predict: The method's.
        params_of: Turns such variables into what `predict` takes.
    """
    columns = task.start.columns(task.classes)
    try:
        layers = task.start.network["params"]
        head = {
            name: array[..., columns] * (columns >= 0) for name, array in layers["head"].items()
        }
        network = _unfolded(task.start.network | {"params": layers | {"head": head}}, fresh)
        if jax.tree.map(np.shape, network) != jax.tree.map(np.shape, fresh):
            raise KeyError("shapes")
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise UserError(
            "The weights of train.init are damaged: they do not fit the network of their run."
        ) from error

    if (new := np.flatnonzero(columns < 0)).size:
        train = Windows.of(task.train, task, grid, _MOST_WINDOWS)
        batches, every = window_batches(train.windows, grid), np.arange(len(train.labels))
        logits, features = predict_batches(predict, params_of(network), batches, every)
        rival = logits[:, columns >= 0].max(1, keepdims=True) if new.size < len(columns) else 0
        wanted = rival + np.where(train.labels[:, None] == new, _LEAD, -_LEAD)
        network["params"]["head"]["kernel"][:, new] = _regression(features, wanted)
    return network


def _unfolded(folded: PyTree, like: PyTree) -> PyTree:
    """Gives saved variables the structure of `like`. An ISOConv gets G = W and F = 0."""
    if not isinstance(like, Mapping):
        return folded
    if like.keys() == {"base", "mixing", "bias"}:
        base, mixing = folded["kernel"].swapaxes(0, 1), np.zeros_like(like["mixing"])
        return {"base": base, "mixing": mixing, "bias": folded["bias"]}
    # A saved model omits what is empty.
    return {name: _unfolded(folded.get(name, {}), inner) for name, inner in like.items()}


def _regression(features: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Ridge regression from [n, features] to [n, classes]; returns [features, classes]."""
    rows = features.astype(float)
    ridge = _RIDGE * len(rows) * rows.var(0).mean() + 1e-6
    with threadpool_limits(1):  # NumPy's threads would stall JAX's.
        return rows.T @ np.linalg.solve(rows @ rows.T + ridge * np.eye(len(rows)), wanted)
