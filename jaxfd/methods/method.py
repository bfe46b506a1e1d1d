"""What every method provides."""

from collections.abc import Callable
from typing import Any, NamedTuple

from jaxfd.evaluation.scoring import Predict
from jaxfd.storage.run_folder import TrialFolder
from jaxfd.types import PyTree, Task


class Fitted(NamedTuple):
    params: PyTree  # Nested dictionaries of arrays: all that `predict` needs.
    details: dict[str, Any]  # For results.json.
    timings: dict[str, float]  # Seconds, for results.json.


class Method(NamedTuple):
    """A method, set up for one config.

    Attributes:
        fit: Learns from a task with a seed. It may log to the folder, and resume from it.
        predict: A pure JAX function of the fitted parameters and raw windows,
            [batch, time, channels]. All preprocessing is inside it.
    """

    fit: Callable[[Task, int, TrialFolder], Fitted]
    predict: Predict
