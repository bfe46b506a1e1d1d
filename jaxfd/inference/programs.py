"""Runs a model's program over batches, and keeps the traced program between commands.

JAX's own cache spares only the compilation. Importing a model's code and tracing it take longer.
"""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxfd.storage.files import replacing
from jaxfd.storage.fingerprints import code_fingerprint, fingerprint, versions
from jaxfd.types import PyTree

_THREADS = min(os.cpu_count() or 1, 4)  # Many of XLA's loops use one core a call.
_SETTINGS = ("jax_default_matmul_precision", "jax_enable_x64")
_DIGEST = hashlib.sha256().digest_size


def run_batches(
    program: Callable[[np.ndarray], Iterable[jax.Array]], blocks: Iterable[np.ndarray], size: int
) -> list[np.ndarray]:
    """Applies a program that takes `size` rows to all the rows of `blocks`, and joins each output.

    A short batch is filled up with repeats, so that one compilation serves every length.
    """

    def run(rows: np.ndarray) -> list[np.ndarray]:
        outputs = program(rows[np.arange(size) % len(rows)])
        return [np.asarray(one)[: len(rows)].copy() for one in outputs]

    done = []
    pending: deque[Future[list[np.ndarray]]] = deque()
    with ThreadPoolExecutor(_THREADS) as threads:
        for block in blocks:
            for first in range(0, len(block), size):
                pending.append(threads.submit(run, block[first : first + size]))
                if len(pending) > 4 * _THREADS:
                    done.append(pending.popleft().result())
    done += [future.result() for future in pending]
    return [*map(np.concatenate, zip(*done, strict=True))]


def kept_in(
    folder: Path, identity: Any, function: Callable[..., PyTree], *arguments: PyTree
) -> Callable[..., list[jax.Array]]:
    """Returns `function`, for arguments shaped like these, from a file if it was traced before.

    `identity` is whatever else the function depends on, beside this package's code, as JSON holds
    it. The result's leaves come as a list.
    """
    leaves, structure = jax.tree.flatten(arguments)
    shapes = [jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves]
    machine = [jax.devices()[0].device_kind, [jax.config.values[key] for key in _SETTINGS]]
    key = [identity, str(structure), str(shapes), machine, code_fingerprint(), versions()]
    path = folder / fingerprint(key)

    def flat(*leaves: jax.Array) -> list[jax.Array]:
        return jax.tree.leaves(function(*jax.tree.unflatten(structure, leaves)))

    if (serialised := _read(path)) is None:
        serialised = bytes(jax.export.export(jax.jit(flat))(*shapes).serialize())
        with suppress(OSError), replacing(path) as file:  # A cache that cannot be written is slow.
            file.write(hashlib.sha256(serialised).digest() + serialised)
    call = jax.export.deserialize(bytearray(serialised)).call
    return jax.jit(lambda *arguments: call(*jax.tree.leaves(arguments)))


def _read(path: Path) -> bytes | None:
    """Returns a file's program, if it is there and whole."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    digest, serialised = content[:_DIGEST], content[_DIGEST:]
    return serialised if hashlib.sha256(serialised).digest() == digest else None
