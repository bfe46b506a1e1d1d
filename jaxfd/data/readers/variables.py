"""Sorts a file's columns or arrays into signals, axes and stated rates."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from jaxfd.data.readers import names
from jaxfd.data.readers.channel import Channel, Unreadable
from jaxfd.data.readers.limits import MAX_CHANNELS
from jaxfd.data.readers.rates import Rate, agree, names_rate, rate_in_line, stated_rate
from jaxfd.data.readers.time_axis import counts_rows, rate_of_times, rises

SPECTRUM = "holds frequency-domain data, not a signal over time"
_Role = Literal["signal", "time", "index", "frequency"]


class Variable(NamedTuple):
    """A column, array or attribute.

    Attributes:
        name: Its own name, or "".
        values: An array of any shape and type.
        group: The path of the struct, group or sheet that holds it. A rate or a time axis holds
            for its own group and those within.
        unit: Its unit, if stated apart from the name.
        column: Its position, if it is a column of a table or matrix.
    """

    name: str
    values: np.ndarray
    group: tuple[str, ...] = ()
    unit: str | None = None
    column: int | None = None


def to_channels(variables: Iterable[Variable], *, joint: str = "/") -> list[Channel]:
    """Returns the signals among `variables`, named by their paths with `joint` between steps."""
    statements = [(variable, _stated(variable)) for variable in variables]
    vectors = list(_vectors([v for v, rate in statements if rate is None]))
    stated = [(_reach(v.group, vectors), rate) for v, rate in statements if rate is not None]
    roles = _roles(vectors)
    by_role = list(zip(roles, vectors, strict=True))
    times = [(v, rate_of_times(v.values, _unit(v))) for role, v in by_role if role == "time"]
    spectra = {(v.group, len(v.values)) for role, v in by_role if role == "frequency"}

    channels = []
    for vector in (v for role, v in by_role if role == "signal"):
        path = (*vector.group, vector.name) if vector.name else vector.group
        clocks = _nearest(path, [(v.group, rate) for v, rate in _axes_of(vector, times)])
        if not clocks and (
            (vector.group, len(vector.values)) in spectra
            or (times and names.says_derived(vector.name))
        ):
            continue
        rate = agree(_nearest(path, stated) + clocks)
        channels.append(Channel(joint.join(path) or None, vector.values, *rate))
    if spectra and not channels:
        raise Unreadable(SPECTRUM)
    return channels


def _stated(variable: Variable) -> Rate | None:
    """What a scalar, a constant column or a line of text says of the rate, if it is about that."""
    values = variable.values
    if values.dtype.kind in "SU" and values.size == 1:
        rate = rate_in_line(f"{variable.name} {values.astype(str).item()}")
        return rate if any(rate) else None
    if values.dtype.kind not in "iuf" or not values.size or not names_rate(variable.name):
        return None
    if not (values == values.flat[0]).all():
        return None
    value = float(values.flat[0])
    was_single = 0 < value < 1 and float(np.float32(value)) == value
    return stated_rate(variable.name, value, variable.unit, 1e-7 if was_single else 1e-12)


def _reach(group: tuple[str, ...], vectors: Sequence[Variable]) -> tuple[str, ...]:
    """A group of settings, such as `info`, speaks for the group that holds it."""
    if group and names.says_settings(group[-1]):
        paths = ((*vector.group, vector.name) for vector in vectors)
        return group if any(path[: len(group)] == group for path in paths) else group[:-1]
    return group


def _vectors(variables: Sequence[Variable]) -> Iterator[Variable]:
    """Yields vectors and the columns of matrices, whose longer axis is taken as time."""
    largest = max((variable.values.size for variable in variables), default=0)
    for variable in variables:
        values = variable.values.squeeze()
        if values.dtype.names:
            group = (*variable.group, variable.name) if variable.name else variable.group
            fields = enumerate(values.dtype.names)
            yield from _vectors([Variable(f, values[f], group, column=n) for n, f in fields])
        elif values.size < 2 or values.dtype.kind not in "iufcmM":
            continue
        elif problem := _unusable(values):
            # Passing over the bulk of a file would leave some side table to be taken for it.
            if values.size == largest:
                raise Unreadable(problem + (f" (in {variable.name!r})" if variable.name else ""))
        elif values.ndim == 1:
            yield variable._replace(values=values)
        else:
            for n, column in enumerate(values.T if len(values) >= values.shape[1] else values):
                name = variable.name and f"{variable.name}[{n}]"
                yield variable._replace(name=name, values=column, column=n)


def _unusable(values: np.ndarray) -> str | None:
    if values.dtype.kind == "c":
        return "holds complex numbers, not a real signal over time"
    if values.ndim > 2 or (values.ndim == 2 and min(values.shape) > MAX_CHANNELS):
        return (
            f"holds an array of shape {values.shape}, where a signal is a vector "
            f"or a matrix of at most {MAX_CHANNELS:,} channels"
        )
    return None


def _roles(vectors: Sequence[Variable]) -> list[_Role]:
    # Shape alone marks an axis only beside something that is evidently not one.
    by_shape = not all(rises(vector.values) for vector in vectors)
    roles: list[_Role] = []
    for vector in vectors:
        leads = vector.column == 0 or (vector.column == 1 and roles[-1:] == ["index"])
        roles.append(_role(vector, leads, by_shape))
    # Beside a time axis, a rising frequency is a run-up.
    timed = {len(v.values) for v, role in zip(vectors, roles, strict=True) if role == "time"}
    return [
        "signal" if role == "frequency" and len(vector.values) in timed else role
        for vector, role in zip(vectors, roles, strict=True)
    ]


def _role(vector: Variable, leads: bool, by_shape: bool) -> _Role:
    name, values, unit = vector.name, vector.values, _unit(vector)
    in_matrix = vector.column is not None and name.endswith(f"[{vector.column}]")
    if values.dtype.kind in "mM" or names.says_only_time(name):
        return "time"
    if names.seconds_in(unit) and rises(values, setbacks=0.1, levels=1):
        return "time"
    if names.says_time(name) and not names.is_unit(unit or "?") and rises(values, setbacks=0.1):
        return "time"
    if not rises(values):
        return "signal"
    if (leads or vector.column is None) and names.says_frequency(f"{name} {unit or ''}"):
        return "frequency"
    if not by_shape:
        return "signal"
    if counts_rows(values) and (leads or values[0] in (0, 1)):
        return "index"
    if names.says_index(name) and not in_matrix:
        return "index"
    anonymous = in_matrix or not names.words(name) or names.says_abscissa(name)
    if leads and anonymous and (len(values) >= 8 or rate_of_times(values, "s").hz):
        return "time"
    return "signal"


def _unit(vector: Variable) -> str | None:
    return vector.unit or names.unit_of(vector.name)


def _axes_of(
    vector: Variable, times: Sequence[tuple[Variable, Rate]]
) -> list[tuple[Variable, Rate]]:
    """The time axes of the vector's length. A table's column may also end before its axis."""
    exact = [(axis, rate) for axis, rate in times if len(axis.values) == len(vector.values)]
    if exact or vector.column is None:
        return exact
    return [(a, rate) for a, rate in times if a.column is not None and a.group == vector.group]


def _nearest(path: tuple[str, ...], rates: Sequence[tuple[tuple[str, ...], Rate]]) -> list[Rate]:
    """The rates of the innermost group around `path` that has any."""
    path = (*path[:-1], path[-1].partition("[")[0]) if path and path[-1].endswith("]") else path
    around = [(len(group), rate) for group, rate in rates if path[: len(group)] == group]
    depth = max((depth for depth, _ in around), default=0)
    return [rate for at, rate in around if at == depth]
