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
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxfd.evaluation.scoring import Predict, batch_size
from jaxfd.storage.files import replacing
from jaxfd.storage.fingerprints import code_fingerprint, fingerprint, versions
from jaxfd.types import Prediction, PyTree

# From a batch, and how many of its rows count, to arrays with a row for each.
Program = Callable[[np.ndarray, np.int32], Iterable[jax.Array]]

_THREADS = min(os.cpu_count() or 1, 4)  # Many of XLA's loops use one core a call.
_SETTINGS = ("jax_default_matmul_precision", "jax_enable_x64")
_DIGEST = hashlib.sha256().digest_size


class Sizes(NamedTuple):
    """How many windows a call of the program takes, and how many of them a step of its loop."""

    batch: int
    step: int


def choose_sizes(params: PyTree, window: int) -> Sizes:
    """On a CPU, a network takes several steps a call, since each call gets its memory anew.

    A small step stays in the cache, and a large one spreads the cost of transforming many weights.
    Other methods keep training's batches, and with them its rounding, on which their bins depend.
    """
    if "network" not in params or jax.default_backend() != "cpu":
        return Sizes(batch_size(window), batch_size(window))
    weights = sum(map(np.size, jax.tree.leaves(params)))
    step = max(1, int(np.clip(weights // 20, 2**13, 2**16)) // window)
    return Sizes(step * max(1, 2**18 // (step * window)), step)


def in_steps(predict: Predict, step: int, count: jax.Array) -> Predict:
    """Returns `predict` as a loop that stops after `count` windows. It gives no features."""

    def stepped(params: PyTree, windows: Any) -> Prediction:
        if len(windows) == step:
            return predict(params, windows)
        groups = windows.reshape(-1, step, *windows.shape[1:])
        classes = jax.eval_shape(predict, params, groups[0]).logits.shape[1]
        logits = jax.lax.fori_loop(
            0,
            -(-count // step),
            lambda n, logits: logits.at[n].set(predict(params, groups[n]).logits),
            jnp.zeros((len(groups), step, classes), jnp.float32),
        ).reshape(-1, classes)
        return Prediction(logits, logits[:, :0])

    return stepped


def run_batches(program: Program, blocks: Iterable[np.ndarray], size: int) -> list[np.ndarray]:
    """Applies a program that takes `size` rows to all the rows of `blocks`, and joins each output.

    A short batch is filled up with repeats, so that one compilation serves every length.
    """

    def run(rows: np.ndarray) -> list[np.ndarray]:
        outputs = program(rows[np.arange(size) % len(rows)], np.int32(len(rows)))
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
