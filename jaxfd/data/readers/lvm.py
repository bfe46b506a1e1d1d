"""LabVIEW's text measurement files, through lvm_read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import lvm_read
import numpy as np

from jaxfd.data.readers.channel import Channel, Unreadable
from jaxfd.data.readers.names import says_frequency
from jaxfd.data.readers.rates import Rate, agree, rate_of_step
from jaxfd.data.readers.time_axis import rate_of_times
from jaxfd.data.readers.variables import SPECTRUM

_CUT_OFF = "is cut off: it holds fewer samples than its header says"


class _Piece(NamedTuple):
    """One channel within one segment. Times are in seconds."""

    name: str
    samples: np.ndarray
    start: float
    step: float
    rate: Rate


def read_channels(path: Path) -> list[Channel]:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if not text.startswith("LabVIEW Measurement"):
        raise ValueError("it does not begin with 'LabVIEW Measurement'")
    contents = lvm_read.read_str(text)  # `lvm_read.read` loads any pickle that lies beside a file.
    segments = [list(_pieces(contents[number])) for number in range(contents["Segments"])]
    if not any(segments):
        raise Unreadable(SPECTRUM)
    # One header can serve many blocks of the length that it states.
    last = contents[len(segments) - 1]
    partial_block = len(last["data"]) % max(1, last.get("Samples", [1])[0])
    filled = [np.isfinite(piece.samples[len(last["data"]) - 1 :]).any() for piece in segments[-1]]
    if not text.endswith("\n") and (partial_block or not all(filled)):
        raise Unreadable(_CUT_OFF)

    # Segments that follow on in time are one recording. Others are kept apart.
    runs = [[segments[0]]]
    for segment in segments[1:]:
        before = runs[-1][-1]
        if len(before) == len(segment) and all(map(_follows, before, segment)):
            runs[-1].append(segment)
        else:
            runs.append([segment])
    return [
        Channel(
            f"segment {number}/{pieces[0].name}" if len(runs) > 1 else pieces[0].name or None,
            np.concatenate([piece.samples for piece in pieces]),
            *agree(piece.rate for piece in pieces),
        )
        for number, run in enumerate(runs)
        for pieces in zip(*run, strict=True)
    ]


def _pieces(segment: dict[str, Any]) -> Iterator[_Piece]:
    def setting(key: str, number: int, default: Any) -> Any:  # Time columns leave blanks between.
        values = [value for value in segment.get(key, ()) if value == value and value != ""]
        return values[number] if number < len(values) else default

    names, data = segment["Channel names"], segment["data"]
    width = len(names) - (names[-1] == "Comment")
    if data.ndim != 2 or data.shape[1] < width:
        raise Unreadable(_CUT_OFF)
    times, number = None, -1
    for name, column in zip(names[:width], data.T, strict=False):
        if name == "X_Value":
            times = column
            continue
        number += 1
        if len(column) < (stated := setting("Samples", number, 0)):
            raise Unreadable(_CUT_OFF)
        if says_frequency(setting("X_Dimension", number, "")):
            continue
        # Empty cells arrive as NaN. They are padding where they lie past the stated length.
        filled = np.flatnonzero(~np.isnan(column))
        samples = column[: max(stated, filled[-1] + 1 if len(filled) else 0)]
        step = setting("Delta_X", number, 1)
        # LabVIEW writes a step of 1 for data that came without timing.
        rates = [rate_of_step(step, "s", "its header")] if step != 1 else []
        if times is not None:
            rates.append(rate_of_times(times[: len(samples)], "s" if step != 1 else None))
        yield _Piece(name, samples, setting("X0", number, 0), step, agree(rates))


def _follows(before: _Piece, after: _Piece) -> bool:
    step = 1 / before.rate.hz if before.rate.hz else before.step
    duration = len(before.samples) * step
    # The step is printed with six decimals, and its error adds up over the segment.
    on_time = abs(after.start - before.start - duration) < step / 2 + len(before.samples) * 5e-7
    return on_time and (before.name, before.step) == (after.name, after.step)
