"""Windows on a regular grid, for validation and test."""

from collections.abc import Iterable
from typing import NamedTuple

from ml_collections import ConfigDict

from jaxfd.types import Recording


class Grid(NamedTuple):
    """A window's length, and the distance between the starts of neighbours, in samples."""

    window: int
    hop: int

    @classmethod
    def from_config(cls, config: ConfigDict) -> "Grid":
        """Reads the `data` section."""
        return cls(config.window, max(1, round(config.window * (1 - config.overlap))))


def cut_windows(recordings: Iterable[Recording], grid: Grid) -> list[Recording]:
    """Returns every whole window, as views. None crosses the end of a recording."""
    return [
        recording.stretch(start, start + grid.window)
        for recording in recordings
        for start in range(0, recording.length - grid.window + 1, grid.hop)
    ]
