"""One seed on one fold: save the fitted model, and score the test data once."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from scipy.special import softmax

from jaxfd.data.splits import Split
from jaxfd.data.windows import Grid, cut_windows, per_window, sample_windows, window_labels
from jaxfd.errors import UserError
from jaxfd.evaluation.calibration import reliability
from jaxfd.evaluation.metrics import confusion_matrix, confusion_scores, cross_entropy
from jaxfd.evaluation.noise import with_noise
from jaxfd.evaluation.rejection import unless_tied
from jaxfd.evaluation.samples import EMBEDDED_WINDOWS, embedded, examples, narrowed
from jaxfd.evaluation.scoring import Predict, predict_batches, window_batches
from jaxfd.methods.judge import fit_judge, leave_classes_out, novelty_of
from jaxfd.methods.method import Fitted, Method
from jaxfd.reports.plots import confusion_png
from jaxfd.storage.events import Events
from jaxfd.storage.files import write_arrays, write_json, write_model
from jaxfd.storage.projector import write_embedding
from jaxfd.storage.run_folder import TrialFolder
from jaxfd.types import PyTree, Recording

_OVERALL = ("accuracy", "macro_f1")

# From recordings, and the positions of some windows, to all logits and those windows' features.
_Model = Callable[..., tuple[np.ndarray, np.ndarray]]


def finish_trial(
    method: Method,
    fitted: Fitted,
    split: Split,
    grid: Grid,
    seed: int,
    folder: TrialFolder,
    title: str,
    snrs: Sequence[float] = (),
) -> None:
    """Writes the trial's files. The scores come last, and mark it as finished.

    `title` names the data and the split in TensorBoard. `snrs` are those of the noisy tests, in dB.
    """
    started = time.perf_counter()
    judge = fit_judge(method, fitted.params, split.task, grid)
    if method.portable:
        write_model(folder.model, fitted.params)
        write_model(folder.judge, judge)
    if fitted.exhibits:
        write_model(folder.exhibits, fitted.exhibits)
    model = partial(_apply, method.cached or method.predict, fitted, grid, folder)
    outputs, logits = _outputs(model, judge, split, grid)
    scores = _scores(model, split, grid, outputs["label"], logits, snrs) if split.test else {}
    if split.test:
        scores |= _trust(method, outputs, split, grid)
    seconds = time.perf_counter() - started

    write_arrays(folder.outputs, outputs)
    _log(folder, fitted, split, outputs, scores, title)
    record = {
        "fold": split.fold,
        "seed": seed,
        **scores,
        "windows": len(logits),
        "validation": fitted.validation,
        "parameters": sum(map(np.size, jax.tree.leaves(fitted.params)))
        if method.portable
        else None,
        **fitted.details,
        "timings": fitted.timings | {"test": seconds},
    }
    write_json(folder.scores, record)


def _apply(
    predict: Predict,
    fitted: Fitted,
    grid: Grid,
    folder: TrialFolder,
    recordings: Iterable[Recording],
    sample: Sequence[int] | np.ndarray = (),
) -> tuple[np.ndarray, np.ndarray]:
    batches = window_batches(recordings, grid)
    logits, features = predict_batches(predict, fitted.params, batches, sample)
    if not np.isfinite(logits).all():
        raise UserError(
            f"The model in {folder.model} gives scores that are not finite on test data."
        )
    return logits, narrowed(features)


def _outputs(
    model: _Model, judge: PyTree, split: Split, grid: Grid
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Returns test.npz and the logits: of the test data, or else of the unlabelled target."""
    classes, tested = split.task.classes, split.test or split.adaptation
    numbers = np.unique([one.name for one in tested], return_inverse=True)[1]
    recordings = per_window(numbers, tested, grid)
    labels = window_labels(tested, classes, grid) if split.test else np.full(len(recordings), -1)
    sample = embedded(labels)
    logits, features = model(tested, sample)
    outputs = {"label": labels, "predicted": logits.argmax(1), "recording": recordings}
    probabilities = softmax(judge["sharpness"] * logits.astype(float), axis=1)
    outputs["confidence"] = probabilities.max(1).astype(np.float32)
    outputs["novelty"] = unless_tied(novelty_of(judge, tested, grid), logits).astype(np.float32)
    outputs |= {"sample": sample, "features": features}
    shown = labels if split.test else outputs["predicted"]
    outputs["examples"], outputs["example_index"] = examples(tested, shown, grid)
    if split.domains:
        source = sample_windows(split.task.validation, grid, EMBEDDED_WINDOWS)
        outputs["source_features"] = model(source, range(len(source)))[1]
        outputs["source_label"] = window_labels(source, classes, grid)
    if not split.test:
        sums = np.zeros((numbers.max() + 1, len(classes)))
        np.add.at(sums, recordings, probabilities)
        outputs["probabilities"] = sums / np.bincount(recordings)[:, None]
    return outputs, logits


def _scores(
    model: _Model,
    split: Split,
    grid: Grid,
    labels: np.ndarray,
    logits: np.ndarray,
    snrs: Sequence[float],
) -> dict[str, Any]:
    def counted(logits: np.ndarray) -> dict[str, Any]:
        confusion = confusion_matrix(labels, logits)
        scores = confusion_scores(confusion)
        return {key: float(scores[key]) for key in _OVERALL} | {"confusion": confusion.tolist()}

    def noisy(snr: float) -> dict[str, Any]:
        windows = with_noise(cut_windows(split.test, grid), snr, split.fold)
        return {"snr_db": snr} | counted(model(windows)[0])

    return counted(logits) | {"loss": cross_entropy(labels, logits), "noise": [*map(noisy, snrs)]}


def _trust(
    method: Method, outputs: dict[str, np.ndarray], split: Split, grid: Grid
) -> dict[str, Any]:
    """Tests the confidence and `unknown`."""
    right = outputs["label"] == outputs["predicted"]
    return {
        "reliability": reliability(outputs["confidence"], right).tolist(),
        "rejected": float(np.mean(outputs["novelty"] > 1)),
        # With a target, the source's classes would be told from another domain, not each other.
        "left_out": {}
        if split.domains
        else leave_classes_out(method, split.task, split.test, grid),
    }


def _log(
    folder: TrialFolder,
    fitted: Fitted,
    split: Split,
    outputs: dict[str, np.ndarray],
    scores: dict[str, Any],
    title: str,
) -> None:
    """Writes what TensorBoard shows of the model that was kept."""
    classes, sample = split.task.classes, outputs["sample"]
    names = sorted({one.name for one in split.test or split.adaptation})
    columns = {
        "class": [(*classes, "unknown")[number] for number in outputs["label"][sample]],
        "predicted": [classes[number] for number in outputs["predicted"][sample]],
        "recording": [names[number] for number in outputs["recording"][sample]],
    }
    write_embedding(folder.events, outputs["features"], columns)
    with Events(folder.events) as events:
        step = fitted.details.get("best_step", 0)
        events.scalars("best/validation", fitted.validation, step)
        if not scores:
            return
        events.scalars("test", {key: scores[key] for key in (*_OVERALL, "loss")}, step)
        for one in scores["noise"]:
            events.scalars(f"test/{one['snr_db']:g}dB", {key: one[key] for key in _OVERALL}, step)
        confusion = np.array(scores["confusion"])
        events.image("test/confusion", confusion_png(confusion, classes, title), step)
