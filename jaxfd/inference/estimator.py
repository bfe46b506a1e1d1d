"""Any method as a scikit-learn classifier."""

import math
import numbers
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import jax
import numpy as np
from ml_collections import ConfigDict
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from jaxfd.config import check_values, load_config
from jaxfd.data.resampling import ratio
from jaxfd.data.windows import Grid
from jaxfd.errors import UserError
from jaxfd.evaluation.rejection import unless_tied
from jaxfd.evaluation.scoring import predict_batches, window_batches
from jaxfd.experiments.base import Base, read_base
from jaxfd.inference.estimator_rows import as_recordings, checked_windows, divided
from jaxfd.inference.model import Model
from jaxfd.methods.judge import fit_judge, novelty_of
from jaxfd.methods.method import Method
from jaxfd.methods.registry import build_method
from jaxfd.types import Recording, Task

_ARRAYS = {"dtype": np.float32, "allow_nd": True}
_RUNS_ONLY = ("seed", "num_seeds", "data.", "split.", "test.")
_REPEATED = [2**power for power in range(4, 16)]  # Lengths that short rows may be repeated to.


class FaultClassifier(ClassifierMixin, BaseEstimator):
    """Classifies raw windows, [n, time] or [n, time, channels], with any of jaxfd's methods.

    Args:
        config: What `--config` takes: `isonet`, `ssgnet`, `dann`, `sovmd`, `wisard` or a file,
            with an optional `:variant`.
        settings: Changes to it by dotted key, such as `{"train.steps": 200}`.
        rate: Of the windows, in Hz. `model_` needs it to resample files.
        random_state: The seed, a `RandomState`, or None for NumPy's global one.

    Attributes:
        classes_: The labels, in the order of the probabilities.
        n_features_in_: Samples in a row of X.
        model_: The fitted `jaxfd.Model`. Its classes are the labels as text.
    """

    model_: Model

    # With metadata routing on, these reach `fit` without `set_fit_request`.
    __metadata_request__fit = {"groups": True, "target": True}  # noqa: RUF012

    def __init__(
        self,
        config: str = "isonet",
        *,
        settings: Mapping[str, Any] | None = None,
        rate: float | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.config = config
        self.settings = settings
        self.rate = rate
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        target: ArrayLike | None = None,
    ) -> Self:
        """Trains on most of X, and chooses, calibrates and sets the gate on the rest.

        Args:
            X: Windows, in the order of their recording.
            y: Their labels, [n].
            groups: Each one's recording or specimen, [n]. The last eighth of a class's groups
                validate; or of its rows, if it has no group to spare.
            target: Unlabelled windows of another domain, for a method that adapts.
        """
        if hasattr(self, "model_"):  # A failed fit must not leave the last one's model.
            del self.model_
        rows, labels = validate_data(self, X, y, **_ARRAYS)
        check_classification_targets(labels)
        windows = checked_windows(rows, "X")
        groups = np.zeros(len(rows)) if groups is None else column_or_1d(groups)
        check_consistent_length(rows, groups)
        if target is not None:
            target = checked_windows(check_array(target, input_name="target", **_ARRAYS), "target")
            if target.shape[1:] != windows.shape[1:]:
                raise ValueError(
                    f"target has windows of {target.shape[1:]}, and X of {windows.shape[1:]}."
                )
        classes, places = np.unique(labels, return_inverse=True)
        try:
            model = self._fitted(windows, tuple(map(str, classes)), places, groups, target)
        except UserError as error:
            raise ValueError(str(error)) from error
        self.classes_, self.model_ = classes, model
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Returns each window's likeliest class, however unfamiliar it is; see `novelty`."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(1)]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Returns calibrated probabilities, [n, classes]."""
        logits = self._logits(self._recordings(X))
        return softmax(self.model_.judge["sharpness"] * logits.astype(float), axis=1)

    def novelty(self, X: ArrayLike) -> np.ndarray:
        """Returns a score for each window, which is above 1 if it is unlike all in training."""
        rows, model = self._recordings(X), self.model_
        scores = novelty_of(model.judge, rows, Grid.from_config(model.config.data))
        return _finite(unless_tied(scores, self._logits(rows)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.classifier_tags.poor_score = True  # On its checks' points, which are no signals.
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        # A model that has been used holds compiled functions, and a fresh copy does not.
        return state | ({"model_": replace(self.model_)} if "model_" in state else {})

    def _logits(self, rows: list[Recording]) -> np.ndarray:
        model = self.model_
        predict = build_method(model.config, len(model.classes)).predict
        batches = window_batches(rows, Grid.from_config(model.config.data))
        return _finite(predict_batches(predict, model.params, batches)[0])

    def _fitted(
        self,
        windows: np.ndarray,
        classes: tuple[str, ...],
        labels: np.ndarray,
        groups: np.ndarray,
        target: np.ndarray | None,
    ) -> Model:
        config = self._config(target is not None)
        base = read_base(config.train.init) if config.train.init else None
        method = _method_for(config, len(classes), windows.shape[1])
        grid, rate = Grid.from_config(config.data), self._rate(base)
        rows = [
            replace(one, name=f"X (group {group})", label=classes[label])
            for one, label, group in zip(
                as_recordings(windows, grid.window, rate), labels, groups, strict=True
            )
        ]
        task = Task(classes, *divided(rows, [one.name for one in rows], grid))
        if target is not None and method.adapts:
            task = replace(task, target=tuple(as_recordings(target, grid.window, rate)))
        if base:
            base.check(config)
            task = base.tuning(task)
        params = jax.device_get(method.fit(task, [config.seed], ())[0].params)
        judge = fit_judge(method, params, task, grid)
        return Model(config, classes, rate, windows.shape[2], False, params, judge)

    def _config(self, has_target: bool) -> ConfigDict:
        settings = {} if self.settings is None else self.settings
        if not isinstance(settings, Mapping):
            raise UserError(f"settings must be a dictionary by config key, not {settings!r}.")
        if idle := [key for key in settings if str(key).startswith(_RUNS_ONLY)]:
            raise UserError(
                f"{idle[0]} is no setting of the classifier: X gives the data and the window, "
                "groups the split, and random_state the seed."
            )
        config = load_config(str(self.config), settings)
        config.data.feed = "auto"  # The windows are in memory, and the feeds give equal batches.
        if config.method == "adaptation":
            config.method = "adaptation" if has_target else "network"
            config.data.target = "target" * has_target
        seed: Any = self.random_state
        drawn = not isinstance(seed, numbers.Integral)
        config.seed = int(check_random_state(seed).randint(2**31 - 1) if drawn else seed)
        check_values(config)
        return config

    def _rate(self, base: Base | None) -> float:
        if self.rate is None:
            return base.rate if base else 1.0
        if not (isinstance(self.rate, numbers.Real) and 0 < self.rate < math.inf):
            raise UserError(f"rate must be a positive number of Hz, not {self.rate!r}.")
        if base and ratio(self.rate, base.rate) != 1:
            raise UserError(f"{base.path} was trained at {base.rate:g} Hz, not rate={self.rate}.")
        return float(self.rate)

    def _recordings(self, X: ArrayLike) -> list[Recording]:
        check_is_fitted(self)
        windows = checked_windows(validate_data(self, X, reset=False, **_ARRAYS), "X")
        if windows.shape[2] != (channels := self.model_.channels):
            raise ValueError(f"X has {windows.shape[2]} channels, but had {channels} in fit.")
        return as_recordings(windows, self.model_.window, self.model_.rate)


def _method_for(config: ConfigDict, classes: int, time: int) -> Method:
    """Sets `data.window` to `time`, or if the method needs more, to the first length it takes."""
    problems = []
    for config.data.window in (time, *(length for length in _REPEATED if length > time)):
        try:
            method = build_method(config, classes)
        except UserError as error:
            problems.append(error)
            continue
        if problems:
            warnings.warn(
                f"Rows of {time} samples are too short for this method, so each is repeated to "
                f"{config.data.window}. {problems[0]}",
                stacklevel=4,
            )
        return method
    raise problems[0]


def _finite(scores: np.ndarray) -> np.ndarray:
    if not (finite := np.isfinite(scores).reshape(len(scores), -1).all(1)).all():
        raise ValueError(f"The scores of row {finite.argmin()} are not finite. Rescale X.")
    return scores
