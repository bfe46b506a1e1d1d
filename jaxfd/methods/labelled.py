"""A sample of labelled windows, for what learns from a table instead of a stream of batches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxfd.data.windows import Grid, window_labels
from jaxfd.errors import UserError
from jaxfd.evaluation.scoring import Predict, predict_batches, window_batches
from jaxfd.methods.feature_cache import Extract, extracted
from jaxfd.methods.validation import some_windows
from jaxfd.types import PyTree, Recording, Task


class Windows(NamedTuple):
    """Labelled windows, class by class and in the order of their recordings."""

    windows: list[Recording]
    labels: np.ndarray
    grid: Grid

    @classmethod
    def of(cls, stretches: Sequence[Recording], task: Task, grid: Grid, most: int) -> "Windows":
        windows = some_windows(stretches, grid, most)
        return cls(windows, window_labels(windows, task.classes, grid), grid)

    def samples(self) -> np.ndarray:
        """[windows, time, channels]"""
        return np.stack([np.asarray(one.signal) for one in self.windows])

    def features(self, extract: Extract, settings: PyTree) -> np.ndarray:
        """[windows, ...]"""
        batches = window_batches(self.windows, self.grid)
        rows = np.concatenate([extracted(extract, settings, one)[:n] for one, n in batches])
        if not (finite := np.isfinite(rows.reshape(len(rows), -1)).all(1)).all():
            name = self.windows[finite.argmin()].name
            raise UserError(f"The features of {name} are not finite. Rescale its samples.")
        return rows

    def logits(self, predict: Predict, params: PyTree) -> np.ndarray:
        """[windows, classes]"""
        return predict_batches(predict, params, window_batches(self.windows, self.grid))[0]
