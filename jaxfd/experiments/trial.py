"""One seed on one fold: save the fitted model, and score the test data once."""

import time
from typing import Any

import jax
import numpy as np

from jaxfd.data.splits import Split
from jaxfd.data.windows import Grid, per_window, window_labels
from jaxfd.errors import UserError
from jaxfd.evaluation.metrics import confusion_matrix, confusion_scores, cross_entropy
from jaxfd.evaluation.scoring import Predict, predict_batches, window_batches
from jaxfd.methods.method import Fitted
from jaxfd.reports.plots import confusion_png
from jaxfd.storage.events import Events
from jaxfd.storage.files import write_arrays, write_json, write_model
from jaxfd.storage.projector import write_embedding
from jaxfd.storage.run_folder import TrialFolder

_EMBEDDED_WINDOWS = 1000


def finish_trial(
    predict: Predict,
    fitted: Fitted,
    split: Split,
    grid: Grid,
    seed: int,
    folder: TrialFolder,
    title: str,
) -> None:
    """Writes the trial's files. The scores come last, and mark it as finished.

    `title` names the data and the split in TensorBoard.
    """
    started, classes = time.perf_counter(), split.task.classes
    write_model(folder.model, fitted.params)
    labels = window_labels(split.test, classes, grid)
    sample = _sample(labels)
    batches = window_batches(split.test, grid)
    logits, features = predict_batches(predict, fitted.params, batches, sample)
    if not np.isfinite(logits).all():
        raise UserError(
            f"The model in {folder.model} gives scores that are not finite on test data."
        )
    predicted, confusion = logits.argmax(1), confusion_matrix(labels, logits)
    overall = confusion_scores(confusion)
    scores = {key: float(overall[key]) for key in ("accuracy", "macro_f1")}
    scores["loss"] = cross_entropy(labels, logits)
    seconds = time.perf_counter() - started

    names, numbers = np.unique([one.name for one in split.test], return_inverse=True)
    recordings = per_window(numbers, split.test, grid)
    outputs = {"label": labels, "predicted": predicted, "recording": recordings}
    write_arrays(folder.outputs, outputs | {"sample": sample, "features": features})
    columns = {
        "class": [classes[number] for number in labels[sample]],
        "predicted": [classes[number] for number in predicted[sample]],
        "recording": list(names[recordings[sample]]),
    }
    write_embedding(folder.events, features, columns)
    with Events(folder.events) as events:
        step = fitted.details.get("best_step", 0)
        events.scalars("best/validation", fitted.validation, step)
        events.scalars("test", scores, step)
        events.image("test/confusion", confusion_png(confusion, classes, title), step)

    record: dict[str, Any] = {"fold": split.fold, "seed": seed, **scores, "windows": len(labels)}
    record |= {
        "confusion": confusion.tolist(),
        "validation": fitted.validation,
        "parameters": sum(np.size(array) for array in jax.tree.leaves(fitted.params)),
        **fitted.details,
        "timings": fitted.timings | {"test": seconds},
    }
    write_json(folder.scores, record)


def _sample(labels: np.ndarray) -> np.ndarray:
    """Returns the positions of the windows to embed: as many for each class, evenly spread."""
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    each = max(1, _EMBEDDED_WINDOWS // len(members))
    return np.unique([one[np.arange(each) * len(one) // each] for one in members])
