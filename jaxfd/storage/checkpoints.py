"""Orbax checkpoints of a training run."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self, TypeVar

import jax
import numpy as np
import orbax.checkpoint as ocp

from jaxfd.errors import UserError

State = TypeVar("State")

_AFTER_FAILED_SAVE = "If the disk is full, make room; the same command then resumes."


class Checkpoints:
    """Saves in the background, and waits for the last save when the `with` block ends.

    Orbax writes to a temporary folder and renames it, so a save that is cut short leaves the
    one before it as the newest. The arrays are NumPy's, so a checkpoint is tied to no devices.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        path.mkdir(parents=True, exist_ok=True)
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2,
            cleanup_tmp_directories=True,
            create=False,
            # Only the writer saves, so Orbax must not wait for other hosts.
            multiprocessing_options=ocp.options.MultiprocessingOptions(active_processes={0}),
        )
        self._manager = ocp.CheckpointManager(path.resolve(), options=options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            with self._explained("could not be saved", _AFTER_FAILED_SAVE):
                self._manager.close()
        except UserError:
            if not failure:  # Or it would hide the first error.
                raise

    def save(self, step: int, state: object) -> None:
        with self._explained("could not be saved", _AFTER_FAILED_SAVE):
            self._manager.save(step, args=ocp.args.StandardSave(state))

    def restore(self, fresh: State) -> State:
        """Returns the newest checkpoint in the structure of `fresh`, or else `fresh` itself."""
        step = self._manager.latest_step()
        if step is None:
            return fresh
        advice = f"Move {self._path / str(step)} away to resume from the one before."
        with self._explained("is damaged or from another model", advice):
            restored = self._manager.restore(step, args=ocp.args.StandardRestore(fresh))
            if jax.tree.map(np.shape, restored) != jax.tree.map(np.shape, fresh):
                raise ValueError("its arrays have other shapes")  # Orbax does not check NumPy's.
            return restored

    @contextmanager
    def _explained(self, problem: str, advice: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Orbax and TensorStore raise many kinds.
            cause = textwrap.shorten(str(error), 300)
            raise UserError(
                f"A checkpoint in {self._path} {problem} ({cause}). {advice}"
            ) from error
