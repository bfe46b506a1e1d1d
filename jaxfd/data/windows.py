"""Windows on a regular grid, for validation and test."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import ArrayLike

from jaxfd.types import Recording


class Grid(NamedTuple):
    """A window's length, and the distance between the starts of neighbours, in samples."""

    window: int
    hop: int

    @classmethod
    def from_config(cls, config: ConfigDict) -> "Grid":
        """Reads the `data` section."""
        return cls(config.window, max(1, round(config.window * (1 - config.overlap))))

    def starts(self, recording: Recording) -> range:
        return range(0, recording.length - self.window + 1, self.hop)


def cut_windows(recordings: Iterable[Recording], grid: Grid) -> Iterator[Recording]:
    """Yields every whole window, as a view. None crosses the end of a recording."""
    for recording in recordings:
        for start in grid.starts(recording):
            yield recording.stretch(start, start + grid.window)


def per_window(values: ArrayLike, recordings: Sequence[Recording], grid: Grid) -> np.ndarray:
    """Repeats each recording's value for each of its windows."""
    return np.repeat(values, [len(grid.starts(one)) for one in recordings])


def window_labels(
    recordings: Sequence[Recording], classes: Sequence[str], grid: Grid
) -> np.ndarray:
    """Returns the class number of each window that `cut_windows` yields."""
    return per_window([classes.index(one.label) for one in recordings], recordings, grid)


def sample_windows(recordings: Sequence[Recording], grid: Grid, most: int) -> list[Recording]:
    """Returns about `most` windows at most: an equal allowance per class, evenly spread."""
    by_class: dict[str, list[Recording]] = {}
    for recording in recordings:
        by_class.setdefault(recording.label, []).append(recording)

    windows = []
    for members in by_class.values():
        firsts = np.cumsum([0, *(len(grid.starts(one)) for one in members)])
        count = min(firsts[-1], max(1, most // len(by_class)))
        for number in np.arange(count) * firsts[-1] // count:
            index = int(np.searchsorted(firsts, number, "right")) - 1
            start = int(number - firsts[index]) * grid.hop
            windows.append(members[index].stretch(start, start + grid.window))
    return windows
