"""Dataset 58 of the Universal File Format, text or binary, through pyuff."""

from pathlib import Path
from typing import Any

import numpy as np
import pyuff

from jaxfd.data.readers.channel import Channel, Unreadable
from jaxfd.data.readers.names import seconds_in
from jaxfd.data.readers.rates import rate_of_step
from jaxfd.data.readers.time_axis import rate_of_times
from jaxfd.data.readers.variables import SPECTRUM

_TIME_FUNCTIONS = (0, 1)  # General, and time response.
_TIME_ABSCISSAS = (0, 1, 17)  # Unknown, general, and time.


def read_channels(path: Path) -> list[Channel]:
    with path.open("rb") as raw:  # pyuff passes over a dataset that is not closed.
        raw.seek(max(0, path.stat().st_size - 4096))
        if not raw.read().rstrip().endswith(b"    -1"):
            raise Unreadable("is cut off or not in UFF format: it lacks the closing -1")
    file = pyuff.UFF(str(path))
    functions = [file.read_sets(int(n)) for n in np.flatnonzero(np.equal(file.get_set_types(), 58))]
    if not functions:
        raise Unreadable("holds no dataset 58, which is where UFF keeps signals")
    if not (signals := [function for function in functions if _is_signal(function)]):
        raise Unreadable(SPECTRUM)
    return [_channel(signal) for signal in signals]


def _is_signal(function: dict[str, Any]) -> bool:
    return (
        function["func_type"] in _TIME_FUNCTIONS
        and function["abscissa_spec_data_type"] in _TIME_ABSCISSAS
        and np.isrealobj(function["data"])
    )


def _channel(function: dict[str, Any]) -> Channel:
    length = function["num_pts"]  # The last line may be padded with zeros.
    if len(function["data"]) < length:
        raise Unreadable("is cut off: a dataset holds fewer samples than its header says")
    unit = function["abscissa_axis_units_lab"]
    if not seconds_in(unit):
        is_time = function["func_type"] == 1 or function["abscissa_spec_data_type"] == 17
        unit = "s" if is_time else None
    if function["abscissa_spacing"]:
        rate = rate_of_step(function["abscissa_inc"], unit, "its header")
    else:
        rate = rate_of_times(function["x"][:length], unit)
    name = function["id1"].strip()
    return Channel(name if name not in ("", "NONE") else None, function["data"][:length], *rate)
