"""What is said about each public set, for training, downloading and TFDS alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from jaxfd.types import Source


class RemoteFile(NamedTuple):
    """A file as its makers publish it."""

    path: str  # Within the set's folder.
    url: str
    sha256: str | None = None
    size: int | None = None  # Bytes.


@dataclass(frozen=True)
class PublicSet:
    """A data set that users choose by name.

    Attributes:
        title: What was recorded, in a line.
        terms: The licence, or what is known in its place.
        citation: What to cite.
        homepage: Where it is published; empty if nowhere.
        open: Finds the files, given the config's `data` section. It reads no signal yet.
        files: The official downloads.
        instructions: How to get the files where there are none. Empty if it needs no files.
        variants: The TFDS builder's configs, as settings of the `data` section by dotted key.
            The first is the default.
    """

    title: str
    terms: str
    citation: str
    homepage: str
    open: Callable[[ConfigDict], Source]
    files: tuple[RemoteFile, ...] = ()
    instructions: str = ""
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def needs_files(self) -> bool:
        return bool(self.files or self.instructions)

    def how_to_get(self, name: str) -> str:
        """Tells a user how to get the files of this set, which is registered as `name`."""
        if self.files:
            return f"Run: jaxfd data download {name}"
        if self.instructions:
            return f"{self.instructions} Put them in $JAXFD_DATA/{name}, or wherever data.dir says."
        return "It needs no files."
