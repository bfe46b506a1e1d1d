"""NPY and NPZ. Pickled objects are never loaded."""

import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from jaxfd.data.readers.channel import Channel, Unreadable
from jaxfd.data.readers.limits import check_archive, check_samples
from jaxfd.data.readers.mapped import BLOCK, is_large, spooled
from jaxfd.data.readers.variables import Variable, to_channels

_PICKLED = "holds pickled objects, which are unsafe to load; save plain arrays of numbers"


def read_channels(path: Path, mapped: bool = False) -> list[Channel]:
    if path.suffix.lower() == ".npz":
        return to_channels(_members(path, mapped))
    with path.open("rb") as file:
        if (values := _array(file, mapped)) is None:
            raise Unreadable(_PICKLED)
    return to_channels([Variable("", values)])


def _members(path: Path, mapped: bool) -> Iterator[Variable]:
    with zipfile.ZipFile(path) as archive:
        check_archive(archive)
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        for member in members:
            with archive.open(member) as file:
                values = _array(file, mapped)
            if values is not None:
                yield Variable(member.filename.removesuffix(".npy"), values)
            elif member.file_size == max(other.file_size for other in members):
                raise Unreadable(_PICKLED)


def _array(file: IO[bytes], mapped: bool) -> np.ndarray | None:
    """Returns the array, or None if it is of pickled objects."""
    npy = np.lib.format
    first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, by_columns, dtype = read_header(file)
    if dtype.hasobject:
        return None
    check_samples(math.prod(shape))
    if mapped and is_large(math.prod(shape)):
        if isinstance(file, zipfile.ZipExtFile):
            content = spooled(
                np.frombuffer(one, "B") for one in iter(lambda: file.read(BLOCK), b"")
            )
        else:
            content = np.memmap(file, mode="r", offset=file.tell())
        return np.ndarray(shape, dtype, content, order="F" if by_columns else "C")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
