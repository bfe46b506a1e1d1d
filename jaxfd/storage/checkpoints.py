"""Orbax checkpoints of a training run."""

from pathlib import Path
from typing import Self, TypeVar

import orbax.checkpoint as ocp

from jaxfd.errors import UserError

State = TypeVar("State")


class Checkpoints:
    """Saves in the background, and waits for the last save when the `with` block ends.

    Orbax writes to a temporary folder and renames it, so a save that is cut short leaves the
    one before it as the newest.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        options = ocp.CheckpointManagerOptions(max_to_keep=2, cleanup_tmp_directories=True)
        self._manager = ocp.CheckpointManager(path.resolve(), options=options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._manager.close()

    def save(self, step: int, state: object) -> None:
        self._manager.save(step, args=ocp.args.StandardSave(state))

    def restore(self, fresh: State) -> State:
        """Returns the newest checkpoint in the structure of `fresh`, or else `fresh` itself."""
        step = self._manager.latest_step()
        if step is None:
            return fresh
        try:
            return self._manager.restore(step, args=ocp.args.StandardRestore(fresh))
        except Exception as error:  # Orbax and TensorStore raise many kinds.
            raise UserError(
                f"The checkpoint {self._path / str(step)} is damaged or from another model "
                f"({str(error).splitlines()[0][:200]}). Move it away to resume from the one before."
            ) from error
