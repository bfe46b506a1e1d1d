"""Files that are either whole or absent, whenever the process is killed."""

import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import IO, Any

import numpy as np

from jaxfd.errors import UserError
from jaxfd.types import PyTree


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Opens a file that takes the place of `path` once it is written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as file:
        file.write(json.dumps(value, indent=2, allow_nan=False).encode() + b"\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}.") from error


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        np.savez(file, **arrays)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is damaged: {error}.") from error


def write_model(path: Path, params: PyTree) -> None:
    """Saves nested dictionaries of arrays as an NPZ file, which opens without Orbax."""
    from flax.traverse_util import flatten_dict  # Imports JAX, which most of a report does without.

    write_arrays(path, flatten_dict(params, sep="/"))


def read_model(path: Path) -> PyTree:
    """Undoes `write_model`, without the time that importing Flax takes."""
    tree: PyTree = {}
    for key, array in read_arrays(path).items():
        *parents, name = key.split("/")
        reduce(lambda node, parent: node.setdefault(parent, {}), parents, tree)[name] = array
    return tree
