"""HDF5, through h5py. Nothing outside the file is read."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import h5py
import numpy as np

from jaxfd.data.readers.channel import Channel, Unreadable
from jaxfd.data.readers.limits import check_bytes, check_samples
from jaxfd.data.readers.mapped import BLOCK, is_large, spooled
from jaxfd.data.readers.rates import names_rate
from jaxfd.data.readers.variables import Variable, to_channels

_Node: TypeAlias = h5py.Group | h5py.Dataset


def read_channels(path: Path, mapped: bool = False) -> list[Channel]:
    return to_channels(read_variables(path, mapped))


def read_variables(path: Path, mapped: bool = False) -> list[Variable]:
    """Returns the numeric datasets, and the attributes that state a rate."""
    with h5py.File(path, "r", locking=False) as file:
        nodes = list(_walk(file, (), set()))
        datasets = [(at, node) for at, node in nodes if _holds_numbers(node)]
        if any(node.external or node.is_virtual for _, node in datasets):
            raise Unreadable("keeps its data in other files, which are not followed")
        check_samples(sum(node.size for _, node in datasets))
        check_bytes(sum(node.nbytes for _, node in datasets))
        return [
            *(
                Variable(at[-1], _values(node, mapped), at[:-1], _unit(node))
                for at, node in datasets
            ),
            *(
                Variable(name, np.asarray(node.attrs[name]), at)
                for at, node in nodes
                for name in node.attrs
                if names_rate(name)
            ),
        ]


def _walk(node: _Node, at: tuple[str, ...], seen: set) -> Iterator[tuple[tuple[str, ...], _Node]]:
    """Yields each object once, with its path, by hard links and MATLAB's references only."""
    if node.id in seen or {"MATLAB_empty", "MATLAB_object_decode"} & set(node.attrs):
        return
    seen.add(node.id)
    yield at, node
    if isinstance(node, h5py.Group):
        for name in node:
            internal = name in ("#refs#", "#subsystem#")
            if not internal and isinstance(node.get(name, getlink=True), h5py.HardLink):
                yield from _walk(node[name], (*at, name), seen)
    elif isinstance(node, h5py.Dataset) and _is_cell(node):
        check_bytes(node.nbytes)
        for number, reference in enumerate(node[()].flat):
            yield from _walk(node.file[reference], (*at, str(number)), seen)


def _is_cell(node: h5py.Dataset) -> bool:
    """Whether this is a MATLAB cell or a field of a struct array."""
    is_local = not node.external and not node.is_virtual
    return is_local and h5py.check_ref_dtype(node.dtype) is not None and "#refs#" in node.file


def _holds_numbers(node: _Node) -> bool:
    return (
        isinstance(node, h5py.Dataset)
        and bool(node.size)
        and (node.dtype.kind in "iufc" or bool(node.dtype.names))
        and node.attrs.get("MATLAB_class") not in (b"char", b"logical")
    )


def _values(dataset: h5py.Dataset, mapped: bool) -> np.ndarray:
    if mapped and is_large(dataset.size) and dataset.dtype.kind in "iuf":
        axis, length = int(np.argmax(dataset.shape)), max(dataset.shape)
        # A shorter step than a chunk would unpack it again and again.
        step = max(BLOCK * length // dataset.size, dataset.chunks[axis] if dataset.chunks else 1)
        spans = ((slice(None),) * axis + (slice(n, n + step),) for n in range(0, length, step))
        return spooled(dataset[span].swapaxes(0, axis) for span in spans).swapaxes(0, axis)
    values = np.asarray(dataset[()])
    if values.dtype.names == ("real", "imag"):  # How MATLAB stores complex numbers.
        return values["real"] + 1j * values["imag"]
    return values


def _unit(dataset: h5py.Dataset) -> str | None:
    units = (dataset.attrs[name] for name in dataset.attrs if name.lower() in ("unit", "units"))
    unit = next(units, None)
    if isinstance(unit, bytes):
        return unit.decode(errors="replace")
    return unit if isinstance(unit, str) else None
