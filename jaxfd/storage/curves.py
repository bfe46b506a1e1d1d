"""A trial's curves, for TensorBoard as they grow and as JSON for reports."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import Self

from jaxfd.storage.events import Events
from jaxfd.storage.files import read_json, write_json
from jaxfd.storage.run_folder import TrialFolder


class Curves:
    """Goes on from `after_step`, and forgets what an earlier attempt logged past it."""

    def __init__(self, folder: TrialFolder, after_step: int) -> None:
        self._path = folder.curves
        stored = read_json(self._path) if after_step and self._path.exists() else {}
        self._sections: dict[str, dict[str, list[float]]] = {
            section: {
                name: values[: bisect_right(columns["step"], after_step)]
                for name, values in columns.items()
            }
            for section, columns in stored.items()
        }
        self._events = Events(folder.events, after_step)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._events.__exit__(*failure)

    def add(self, section: str, values: Mapping[str, float], step: int) -> None:
        self._events.scalars(section, values, step)
        columns = self._sections.setdefault(section, {"step": []})
        columns["step"].append(step)
        for name, value in values.items():
            columns.setdefault(name, []).append(float(value))

    def save(self) -> None:
        """Writes the JSON. Call it before each checkpoint, so that a resumed run has it all."""
        write_json(self._path, self._sections)
