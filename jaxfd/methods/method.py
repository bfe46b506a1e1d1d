"""What every method provides."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jaxfd.evaluation.scoring import Predict
from jaxfd.storage.run_folder import TrialFolder
from jaxfd.types import PyTree, Task


class Fitted(NamedTuple):
    params: PyTree  # Nested dictionaries of arrays: all that `predict` needs.
    validation: dict[str, float]  # `accuracy` and `loss`, by which a sweep chooses.
    details: dict[str, Any]  # For results.json.
    timings: dict[str, float]  # Seconds, for results.json.
    exhibits: PyTree = None  # Nested dictionaries of arrays that the report draws.


class Method(NamedTuple):
    """A method, set up for one config.

    Attributes:
        fit: Learns a model from a task for each seed. It may log to the seeds' folders and resume
            from them. A host that is not the writer passes no folders, and drops the result.
        predict: A pure JAX function of the fitted parameters and raw windows,
            [batch, time, channels]. All preprocessing is inside it.
        side_by_side: How many seeds `fit` should get at once for a task.
        cached: Gives what `predict` does, but outside JAX, reusing features from earlier trials.
        portable: False for a baseline that wraps an outside library. Its `predict` is not JAX,
            and it is scored but not saved.
        adapts: Whether it learns from a task's target, which then counts as known.
        hears_level: False if the user has said that loudness means nothing.
    """

    fit: Callable[[Task, Sequence[int], Sequence[TrialFolder]], list[Fitted]]
    predict: Predict
    side_by_side: Callable[[Task], int] = lambda task: 1
    cached: Predict | None = None
    portable: bool = True
    adapts: bool = False
    hears_level: bool = True
