"""LabVIEW's TDMS, through npTDMS."""

import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from nptdms import TdmsFile

from jaxfd.data.readers.channel import Channel, Unreadable
from jaxfd.data.readers.names import says_frequency
from jaxfd.data.readers.rates import names_rate
from jaxfd.data.readers.variables import SPECTRUM, Variable, to_channels

_LEAD_IN = 28  # Bytes before each segment.
_BIG_ENDIAN = 0x40


def read_channels(path: Path) -> list[Channel]:
    with path.open("rb") as raw:  # Given a path, npTDMS would trust an index file beside it.
        _check_segments(raw, path.stat().st_size)
        raw.seek(0)
        file = TdmsFile.read(raw)
    groups = [group for group in file.groups() if any(map(len, group.channels()))]
    variables, spectra = list(_settings(file.properties, ())), False
    for group in groups:
        at = (group.name,) if len(groups) > 1 else ()
        variables += _settings(group.properties, at)
        for channel in group.channels():
            about = channel.properties
            if says_frequency(f"{about.get('wf_xname', '')} {about.get('wf_xunit_string', '')}"):
                spectra = True
                continue
            variables.append(Variable(channel.name, channel[:], at, about.get("unit_string")))
            variables += _settings(about, (*at, channel.name))
    if not (channels := to_channels(variables)) and spectra:
        raise Unreadable(SPECTRUM)
    return channels


def _check_segments(raw: BinaryIO, size: int) -> None:
    """Follows the segments to the file's end. npTDMS returns what there is of a cut-off file."""
    position = 0
    while position < size:
        raw.seek(position)
        lead_in = raw.read(_LEAD_IN).ljust(_LEAD_IN, b"\0")
        if not b"TDSm".startswith(lead_in[: min(4, size - position)]):
            raise ValueError(f"no segment starts at byte {position:,}")
        order = ">" if lead_in[4] & _BIG_ENDIAN else "<"
        position += _LEAD_IN + struct.unpack_from(f"{order}Q", lead_in, 12)[0]
    if position > size:
        raise Unreadable("is cut off: its last segment is incomplete")


def _settings(properties: Mapping[str, Any], at: tuple[str, ...]) -> Iterator[Variable]:
    for name, value in properties.items():
        if names_rate(name):
            yield Variable(name, np.asarray(value), at)
    # LabVIEW writes a step of 1 for data that came without timing.
    if (step := properties.get("wf_increment", 1)) != 1:
        yield Variable("dt", np.asarray(step), at, properties.get("wf_xunit_string") or "s")
