"""Baselines that wrap an outside library. They are scored, but neither saved nor exported."""

import importlib.util
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from jaxfd.dsp.envelope_features import envelope_features
from jaxfd.errors import UserError
from jaxfd.evaluation.calibration import fit_sharpness
from jaxfd.methods import two_stage
from jaxfd.methods.feature_cache import Extract
from jaxfd.methods.labelled import Windows
from jaxfd.methods.method import Method
from jaxfd.methods.two_stage import Learned
from jaxfd.types import Prediction, PyTree, Task

_MOST_RAW = 4096  # Windows for a model of raw samples, whose time grows with their square.
_SIFTINGS = 10


def forest(config: ConfigDict, classes: int) -> Method:
    """A random forest on statistics and the envelope spectrum."""

    def model(seed: int) -> list[Any]:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(200, class_weight="balanced", random_state=seed)
        return [_flattening(), forest]

    return _baseline(config, _envelopes, model, two_stage.MOST_WINDOWS)


def minirocket(config: ConfigDict, classes: int) -> Method:
    """MiniRocket (Dempster et al., 2021): 10,000 features from fixed kernels, and a ridge."""
    _require("aeon", "method=minirocket")

    def model(seed: int) -> list[Any]:
        from aeon.transformations.collection.convolution_based import MiniRocket
        from sklearn.linear_model import RidgeClassifierCV
        from sklearn.preprocessing import StandardScaler

        ridge = RidgeClassifierCV(np.logspace(-3, 3, 10), class_weight="balanced")
        return [MiniRocket(n_jobs=-1, random_state=seed), StandardScaler(), ridge]

    return _baseline(config, _raw, model, _MOST_RAW)


def svm(config: ConfigDict, classes: int) -> Method:
    """A support vector machine with a Gaussian kernel, on raw samples."""

    def model(seed: int) -> list[Any]:
        from sklearn.preprocessing import StandardScaler
        from sklearn.svm import SVC

        return [_flattening(), StandardScaler(), SVC(class_weight="balanced")]

    return _baseline(config, _raw, model, _MOST_RAW)


def ann(config: ConfigDict, classes: int) -> Method:
    """One hidden layer of 100 ReLUs, on raw samples."""

    def model(seed: int) -> list[Any]:
        from sklearn.neural_network import MLPClassifier
        from sklearn.preprocessing import StandardScaler

        return [_flattening(), StandardScaler(), MLPClassifier((100,), random_state=seed)]

    return _baseline(config, _raw, model, _MOST_RAW)


@cache
def emd() -> Extract:
    """Returns PyEMD's empirical mode decomposition, [..., time] -> [..., modes, time].

    As with VMD, the frequencies rise. Modes that a signal lacks are zero.
    """
    _require("PyEMD", "sovmd.decomposition=emd")

    def decompose(settings: PyTree, signals: Any) -> np.ndarray:
        from PyEMD import EMD

        *leading, time = signals.shape
        count = len(settings["modes"])
        modes = np.zeros((*leading, count, time), np.float32)
        for place in np.ndindex(*leading):
            sifter = EMD(FIXE=_SIFTINGS)
            sifter.emd(np.asarray(signals, float)[place], max_imf=count)
            found = sifter.get_imfs_and_residue()[0][:count]
            modes[place][count - len(found) :] = found[::-1]
        return modes

    return decompose


def _require(package: str, setting: str) -> None:
    if not importlib.util.find_spec(package):
        raise UserError(f'{setting} needs {package}: pip install ".[baselines]" in a clone.')


def _raw(settings: PyTree, windows: Any) -> np.ndarray:
    return np.asarray(windows).swapaxes(1, 2)


def _envelopes(settings: PyTree, windows: Any) -> jax.Array:
    return envelope_features(windows.swapaxes(1, 2))


def _flattening() -> Any:
    from sklearn.preprocessing import FunctionTransformer

    return FunctionTransformer(lambda rows: rows.reshape(len(rows), -1))


def _baseline(
    config: ConfigDict, extract: Extract, model: Callable[[int], list[Any]], most: int
) -> Method:
    """`model` gives the steps of a scikit-learn pipeline, for a seed."""

    def learn(task: Task, train: Windows, seed: int) -> Learned:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.pipeline import make_pipeline

        train, held = (
            Windows.of(one, task, train.grid, most) for one in (task.train, task.validation)
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            pipeline = make_pipeline(*model(seed)).fit(train.features(extract, {}), train.labels)
        scores = _predict(pipeline, 1, held.features(extract, {})).logits
        predict = partial(_predict, pipeline, fit_sharpness(held.labels, np.asarray(scores)))
        # A `Partial` passes through JAX as a tree without arrays.
        return Learned({"extractor": {}, "predict": jax.tree_util.Partial(predict)}, {})

    def classify(params: PyTree, rows: np.ndarray) -> Prediction:
        return params["predict"](rows)

    return two_stage.assemble(config, learn, extract, classify, portable=False)


def _predict(pipeline: Any, sharpness: float, rows: np.ndarray) -> Prediction:
    features, classifier = pipeline[:-1].transform(rows), pipeline[-1]
    if hasattr(classifier, "predict_proba"):
        scores = np.log(classifier.predict_proba(features) + 1e-4)
    elif (scores := classifier.decision_function(features)).ndim == 1:
        scores = np.column_stack([-scores, scores])
    return Prediction(sharpness * scores, features)
