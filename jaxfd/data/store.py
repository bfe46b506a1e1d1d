"""Keeps a set's signals in memory while they are few, and in a scratch file after that.

The file is read, not memory-mapped: mapped pages count towards a process's memory, so a long
run would seem to hold the whole set.
"""

import tempfile
import threading
import weakref
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import platformdirs

from jaxfd.errors import UserError
from jaxfd.types import Signal

MEMORY_BYTES = 2**28


class Store:
    """The scratch file has no name, so it vanishes with the process, however that ends."""

    def __init__(self) -> None:
        self._in_memory = 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def keep(self, samples: np.ndarray) -> Signal:
        """Returns a signal with these samples, [time, channels], that owns its storage."""
        if self._in_memory + 4 * samples.size <= MEMORY_BYTES:
            self._in_memory += 4 * samples.size
            return np.array(samples, np.float32, order="C")
        folder = platformdirs.user_cache_path("jaxfd")  # A temporary folder may be in memory.
        try:
            if self._file is None:
                folder.mkdir(parents=True, exist_ok=True)
                self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            with self._lock:
                offset = self._file.seek(0, 2)
                self._file.write(np.ascontiguousarray(samples, np.float32).data)
                self._file.flush()
        except OSError as error:
            raise UserError(
                f"The recordings need scratch space in {folder}: {error.strerror}. "
                "Make room there, or set XDG_CACHE_HOME to a larger disk."
            ) from error
        return StoredSignal(self, offset, samples.shape)

    def read(self, offset: int, out: np.ndarray) -> None:
        """Fills `out` from the file, starting at byte `offset`."""
        file: Any = self._file
        with self._lock:
            file.seek(offset)
            file.readinto(out)


@dataclass(frozen=True, slots=True)
class StoredSignal:
    """A `Signal` in a store's file. Slicing reads nothing; `np.asarray` does."""

    store: Store
    offset: int  # Bytes.
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, time: slice) -> "StoredSignal":
        kept, channels = range(len(self))[time], self.shape[1]
        assert kept.step == 1
        return StoredSignal(
            self.store, self.offset + 4 * channels * kept.start, (len(kept), channels)
        )

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        samples = np.empty(self.shape, np.float32)
        self.store.read(self.offset, samples)
        return samples


def read_into(out: np.ndarray, signal: Signal, start: int) -> None:
    """Fills `out`, [time, channels], from sample `start` on, as far as the signal goes."""
    out = out[: signal.shape[0] - start]
    if isinstance(signal, StoredSignal):
        signal.store.read(signal.offset + start * out.strides[0], out)
    else:
        out[:] = signal[start : start + len(out)]
