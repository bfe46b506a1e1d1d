"""MAT files: up to v7 through SciPy, and v7.3, which is HDF5, through h5py."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from scipy.io import matlab

from jaxfd.data.readers.channel import Channel, Unreadable
from jaxfd.data.readers.limits import check_bytes
from jaxfd.data.readers.variables import Variable, to_channels

_HEADER = 128  # Bytes.
_COMPRESSED = 15  # The type in an element's tag.


def read_channels(path: Path, mapped: bool = False) -> list[Channel]:
    with path.open("rb") as file:
        version = matlab.matfile_version(file)[0]
        if version == 2:
            from jaxfd.data.readers.hdf5 import read_variables

            variables = read_variables(path, mapped)
        else:
            if version == 1:
                check_bytes(sum(_unpacked_sizes(file, path.stat().st_size)))
            with warnings.catch_warnings(action="ignore"):  # Of objects, which are passed over.
                contents = matlab.loadmat(file, simplify_cells=True)
            variables = list(_walk({k: v for k, v in contents.items() if k[:2] != "__"}, ()))
    if not (channels := to_channels(variables, joint=".")):
        raise Unreadable("holds no signal; save tables and other MATLAB objects as plain arrays")
    return channels


def _unpacked_sizes(file: BinaryIO, size: int) -> Iterator[int]:
    """Yields the bytes of each variable, from its tag. SciPy tells this only by unpacking it."""
    file.seek(_HEADER - 2)
    tag = struct.Struct("<II" if file.read(2) == b"IM" else ">II")
    position = _HEADER
    while position < size:
        file.seek(position)
        kind, length = tag.unpack(file.read(tag.size).ljust(tag.size, b"\0"))
        position += tag.size + length
        if position > size:
            raise Unreadable("is cut off or damaged: it ends in the middle of a variable")
        if not length:
            raise Unreadable("is damaged: a variable has no length")
        if kind == _COMPRESSED:
            length = tag.unpack(zlib.decompressobj().decompress(file.read(1024), tag.size))[1]
        yield length


def _walk(value: object, path: tuple[str, ...]) -> Iterator[Variable]:
    """Yields the arrays within structs and cells."""
    if isinstance(value, matlab.mat_struct):
        value = {field: getattr(value, field) for field in value._fieldnames}
    if isinstance(value, dict):
        for field, item in value.items():
            yield from _walk(item, (*path, field))
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        for number, item in enumerate(value):
            yield from _walk(item, (*path, _own_name(item) or str(number)))
    elif type(value) in (np.ndarray, int, float, str):
        yield Variable(path[-1], np.asarray(value), path[:-1])


def _own_name(item: object) -> str | None:
    """The `name` field by which an element of a struct array goes, if it has one."""
    fields = item.items() if isinstance(item, dict) else ()
    return next((v for k, v in fields if k.lower() == "name" and isinstance(v, str)), None)
