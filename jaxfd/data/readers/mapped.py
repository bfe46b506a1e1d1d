"""Arrays that stay on disk, so that a long recording takes little memory."""

import mmap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxfd.data.readers.selection import stack


@dataclass(frozen=True, eq=False)
class Columns:
    """A `Signal` made of one array for each channel, in any real type, mapped or not.

    Slicing reads nothing; `np.asarray` does. `name` is for messages.
    """

    columns: Sequence[np.ndarray]
    name: str

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), len(self.columns)

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, time: slice) -> "Columns":
        return replace(self, columns=[column[time] for column in self.columns])

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        samples = stack(self.columns, self.name)
        for column in self.columns:
            _release(column)
        return samples


def _release(array: Any) -> None:
    """Gives back the pages of a mapped array, which count as this process's memory until then."""
    while isinstance(array, np.ndarray):
        array = array.base
    if isinstance(array, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        array.madvise(mmap.MADV_DONTNEED)
