"""Arrays that stay on disk, so that a long recording takes little memory."""

import mmap
import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxfd.data.readers.channel import Unreadable
from jaxfd.data.readers.selection import stack

BLOCK = 2**20  # Numbers to unpack at once.
_LARGE = 2**23  # Numbers.
_CAN_RELEASE = hasattr(mmap, "MADV_DONTNEED")  # Not on Windows.


def is_large(count: int) -> bool:
    return count > _LARGE


def spooled(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """Joins blocks along their first axis in a scratch file, which vanishes with the result."""
    import platformdirs

    folder = platformdirs.user_cache_path("jaxfd")  # A temporary folder may be in memory.
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    scratch = folder if os.access(folder, os.W_OK) else Path(tempfile.gettempdir())
    with tempfile.TemporaryFile(dir=scratch, buffering=0) as file:
        for block in blocks:
            try:
                np.ascontiguousarray(block).tofile(file)
            except OSError as error:
                raise Unreadable(
                    f"needs more scratch space in {scratch}; make room there, "
                    "or set XDG_CACHE_HOME to a larger disk"
                ) from error
        return np.memmap(file, block.dtype, "r").reshape(-1, *block.shape[1:])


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


def sampled(array: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Returns `array[positions]`. In a mapped array, one value can bring in megabytes of pages."""
    if not is_large(array.size):
        return array[positions]
    parts = []
    for first in range(0, len(positions), 16):
        parts.append(array[positions[first : first + 16]])
        _release(array)
    return np.concatenate(parts)


def _release(array: Any) -> None:
    """Gives back the pages of a mapped array, which count as this process's memory until then."""
    while isinstance(array, np.ndarray):
        array = array.base
    # A caller's writable map may be a private copy, whose changes would be lost.
    if isinstance(array, mmap.mmap) and memoryview(array).readonly and _CAN_RELEASE:
        array.madvise(mmap.MADV_DONTNEED)
