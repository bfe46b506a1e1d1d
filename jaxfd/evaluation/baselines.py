"""What a split's test data scores without a model. A result must beat these to mean anything."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.spatial import KDTree

from jaxfd.data.splits import Split
from jaxfd.data.windows import Grid, cut_windows, sample_windows, window_labels
from jaxfd.types import Recording

_REFERENCES = 4096  # Training windows that the loudness rule remembers, at most.
_NEIGHBOURS = 5


def baselines(splits: Sequence[Split], grid: Grid) -> dict[str, float]:
    """Returns accuracies on the test windows of all folds.

    `chance` guesses evenly, `majority` always names the commonest test class, and `loudness` asks
    the training windows whose RMS level, in each channel, is nearest.
    """
    classes = splits[0].task.classes
    labels = np.concatenate([window_labels(split.test, classes, grid) for split in splits])
    guesses = np.concatenate([_by_loudness(split, grid) for split in splits])
    return {
        "chance": 1 / len(classes),
        "majority": float(np.bincount(labels).max() / len(labels)),
        "loudness": float((guesses == labels).mean()),
    }


def _by_loudness(split: Split, grid: Grid) -> np.ndarray:
    references = sample_windows(split.task.train, grid, _REFERENCES)
    labels = window_labels(references, split.task.classes, grid)
    ranks = np.arange(1, min(_NEIGHBOURS, np.bincount(labels).min()) + 1)
    _, nearest = KDTree(_levels(references)).query(_levels(cut_windows(split.test, grid)), ranks)
    votes = labels[nearest]
    support = (votes[:, :, None] == votes[:, None]).sum(2)
    return votes[np.arange(len(votes)), support.argmax(1)]  # The nearer wins a tie.


def _levels(windows: Iterable[Recording]) -> np.ndarray:
    """Returns the logarithm of each window's deviation, [n, channels]."""
    return np.log(np.array([np.asarray(one.signal).std(0, dtype=float) for one in windows]) + 1e-30)
