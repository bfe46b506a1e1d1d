"""Remembers what trials have in common: the features of a window, and the choices made on them.

Entries go by content, so they serve any fold, seed or run of a process that meets the same data.
"""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import jax
import numpy as np

from jaxfd.types import PyTree

# From the extractor's fitted settings and windows, [batch, time, channels], to [batch, ...].
Extract = Callable[[PyTree, Any], Any]

_Result = TypeVar("_Result")

_MOST_BYTES = 2**28
_ENTRY_BYTES = 400  # What Python adds to each.


class _Memory:
    """Forgets what was used longest ago."""

    def __init__(self) -> None:
        self.entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self.bytes = 0

    def get(self, key: Hashable) -> Any:
        if key not in self.entries:
            return None
        self.entries.move_to_end(key)
        return self.entries[key][0]

    def put(self, key: Hashable, value: Any) -> None:
        if key not in self.entries:
            size = _ENTRY_BYTES + sum(np.asarray(leaf).nbytes for leaf in jax.tree.leaves(value))
            self.entries[key] = value, size
            self.bytes += size
        while self.bytes > _MOST_BYTES:
            self.bytes -= self.entries.popitem(last=False)[1][1]


_memory = _Memory()


def extracted(extract: Extract, settings: PyTree, windows: Any) -> np.ndarray:
    """Returns `extract(settings, windows)`, from memory if every window has been through it."""
    task = extract, _digest(settings)
    keys = [(task, hashlib.sha256(one.tobytes()).digest()) for one in np.asarray(windows)]
    rows = [_memory.get(key) for key in keys]
    if all(row is not None for row in rows):
        return np.stack(rows)
    features = np.array(extract(settings, windows))
    for key, row in zip(keys, features, strict=True):
        _memory.put(key, row.copy())
    return features


def remembered(function: Callable[..., _Result], *arguments: PyTree) -> _Result:
    """Calls a pure function of arrays and plain values, unless its result is in memory."""
    key = function, _digest(arguments)
    if (result := _memory.get(key)) is None:
        _memory.put(key, result := function(*arguments))
    return result


def _digest(tree: PyTree) -> bytes:
    leaves, structure = jax.tree.flatten(tree)
    digest = hashlib.sha256(str(structure).encode())
    for array in map(np.asarray, leaves):
        digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.digest()
