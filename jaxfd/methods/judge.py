"""What turns any method's logits into a verdict: calibrated probabilities, or `unknown`.

The gate listens to the windows themselves, and not to a model's features, which keep only what
tells the known classes apart. So it is the same for all methods and seeds.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from threadpoolctl import threadpool_limits

from jaxfd.data.windows import Grid
from jaxfd.dsp.signature import signature
from jaxfd.evaluation.calibration import fit_sharpness
from jaxfd.evaluation.rejection import Known, fit_gate, left_out_scores, novelty, unless_tied
from jaxfd.evaluation.scoring import Predict, window_batches
from jaxfd.methods.feature_cache import extracted, remembered
from jaxfd.methods.labelled import Windows
from jaxfd.methods.method import Method
from jaxfd.methods.validation import MOST_VALIDATED, some_windows
from jaxfd.types import PyTree, Recording, Scores, Task

_MOST_WINDOWS = 2500  # Of each part.
_VALIDATING = 8  # One in so many of a target's windows.


def fit_judge(method: Method, params: PyTree, task: Task, grid: Grid) -> PyTree:
    """Returns the `sharpness` of the logits, the `unit` of each channel and the `gate`."""
    predict = method.cached or method.predict
    validation = Windows.of(task.validation, task, grid, MOST_VALIDATED)
    sharpness = fit_sharpness(validation.labels, validation.logits(predict, params))
    unit, known = _known(method, task, grid)
    if method.adapts:  # The target's windows form classes of their own, by the model's guess.
        target = Windows(some_windows(task.target, grid, _MOST_WINDOWS), np.zeros(0), grid)
        guesses = len(task.classes) + target.logits(predict, params).argmax(1)
        validates = np.arange(len(guesses)) % _VALIDATING == _VALIDATING - 1
        added = target.features(_signatures, unit), guesses, np.zeros_like(guesses), validates
        known = Known(*map(np.concatenate, zip(known, added, strict=True)))
    with threadpool_limits(1):  # The matrices are small, and NumPy's threads would stall JAX's.
        gate = remembered(fit_gate, known)
    return {"sharpness": np.float32(sharpness), "unit": unit, "gate": gate}


def judged(predict: Predict, params: PyTree, judge: PyTree, windows: jax.Array) -> Scores:
    """A pure JAX function from raw windows, [batch, time, channels], to their scores."""
    logits = predict(params, windows).logits
    with jax.default_matmul_precision("highest"):
        scores = novelty(judge["gate"], _signatures(judge["unit"], windows))
    return Scores(jax.nn.softmax(judge["sharpness"] * logits), unless_tied(scores, logits))


def novelty_of(judge: PyTree, recordings: Sequence[Recording], grid: Grid) -> np.ndarray:
    """Returns the gate's novelty for every window."""
    batches = window_batches(recordings, grid)
    rows = (extracted(_signatures, judge["unit"], batch)[:count] for batch, count in batches)
    with threadpool_limits(1):
        return np.concatenate([novelty(judge["gate"], one) for one in rows])


def leave_classes_out(
    method: Method, task: Task, test: Sequence[Recording], grid: Grid
) -> dict[str, dict[str, float]]:
    """Returns `left_out_scores` by the name of the class."""
    unit, known = _known(method, task, grid)
    tested = Windows.of(test, task, grid, _MOST_WINDOWS)
    signatures = tested.features(_signatures, unit)
    with threadpool_limits(1):
        scores = remembered(left_out_scores, known, signatures, tested.labels)
    return {task.classes[number]: one for number, one in scores.items()}


@jax.jit
def _signatures(unit: jax.Array, windows: jax.Array) -> jax.Array:
    """Where the `unit` is 0, each window is standardised by itself."""
    signals, unit = windows.swapaxes(1, 2), unit[:, None]
    own = signals - signals[..., :1]  # So that a constant gives exact zeros.
    own -= own.mean(-1, keepdims=True)
    deviation = jnp.where(unit > 0, unit, own.std(-1, keepdims=True))
    return signature(jnp.where(unit > 0, signals, own) / jnp.where(deviation == 0, 1, deviation))


def _known(method: Method, task: Task, grid: Grid) -> tuple[np.ndarray, Known]:
    """Returns each channel's usual deviation, and the training and validation signatures."""
    train, held = (
        Windows.of(one, task, grid, _MOST_WINDOWS) for one in (task.train, task.validation)
    )
    deviations = np.median([np.asarray(one.signal).std(0, dtype=float) for one in train.windows], 0)
    unit = (deviations * method.hears_level).astype(np.float32)
    numbers: dict[str, int] = {}
    recordings = [
        numbers.setdefault(one.name, len(numbers)) for one in train.windows + held.windows
    ]
    return unit, Known(
        np.concatenate([one.features(_signatures, unit) for one in (train, held)]),
        np.concatenate([train.labels, held.labels]),
        np.array(recordings),
        np.arange(len(recordings)) >= len(train.labels),
    )
