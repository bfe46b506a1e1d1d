"""Recordings that are read only when asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from jaxfd.types import Recording


@dataclass(frozen=True)
class Lazy:
    """Calls `read` for each pass, where a bare generator would be empty the second time."""

    read: Callable[[], Iterator[Recording]]

    def __iter__(self) -> Iterator[Recording]:
        return self.read()
