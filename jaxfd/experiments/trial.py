"""One seed on one fold: fit, save the model, and score the test data once."""

import time
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from jaxfd.data.splits import Split
from jaxfd.data.windows import Grid
from jaxfd.errors import UserError
from jaxfd.evaluation.metrics import confusion_matrix, confusion_scores, cross_entropy
from jaxfd.evaluation.scoring import predict_windows
from jaxfd.methods.method import Method
from jaxfd.reports.plots import confusion_png
from jaxfd.storage.events import Events
from jaxfd.storage.files import read_json, write_json, write_model
from jaxfd.storage.run_folder import TrialFolder


def run_trial(
    method: Method, split: Split, seed: int, config: ConfigDict, folder: TrialFolder, title: str
) -> dict[str, Any]:
    """Returns the trial's scores, from its folder if it has finished before.

    `title` names the data and the split in TensorBoard.
    """
    if folder.scores.exists():
        return read_json(folder.scores)
    with Events(folder.events) as events:
        events.text("config", f"{title}\n\n{config.to_json(indent=2)}")

    started = time.perf_counter()
    fitted = method.fit(split.task, seed, folder)
    write_model(folder.model, fitted.params)
    trained = time.perf_counter()

    classes, grid = split.task.classes, Grid.from_config(config.data)
    labels, logits = predict_windows(method.predict, fitted.params, split.test, classes, grid)
    if not np.isfinite(logits).all():
        raise UserError(
            f"The model in {folder.model} gives scores that are not finite on test data."
        )
    confusion = confusion_matrix(labels, logits)
    overall = confusion_scores(confusion)
    scores = {key: float(overall[key]) for key in ("accuracy", "macro_f1")}
    scores["loss"] = cross_entropy(labels, logits)
    timings = {"fit": trained - started, "test": time.perf_counter() - trained}

    with Events(folder.events) as events:
        events.scalars("test", scores, config.train.steps)
        events.image("test/confusion", confusion_png(confusion, classes, title), config.train.steps)
    record = {
        "fold": split.fold,
        "seed": seed,
        **scores,
        "windows": len(labels),
        "confusion": confusion.tolist(),
        **fitted.details,
        "timings": timings | fitted.timings,
    }
    write_json(folder.scores, record)
    return record
