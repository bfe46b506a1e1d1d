"""Reads signals and their sampling rates from the files that instruments and programs write."""

from jaxfd.data.readers.channel import Channel, ChannelNeeded, Measurement, RateNeeded
from jaxfd.data.readers.formats import SUFFIXES, TABLE_SUFFIXES, read_cells, read_channels
from jaxfd.data.readers.limits import MAX_BYTES, MAX_CELLS, MAX_CHANNELS, MAX_SAMPLES
from jaxfd.data.readers.mapped import Columns
from jaxfd.data.readers.selection import choose, find_channel, read, select

__all__ = [
    "MAX_BYTES",
    "MAX_CELLS",
    "MAX_CHANNELS",
    "MAX_SAMPLES",
    "SUFFIXES",
    "TABLE_SUFFIXES",
    "Channel",
    "ChannelNeeded",
    "Columns",
    "Measurement",
    "RateNeeded",
    "choose",
    "find_channel",
    "read",
    "read_cells",
    "read_channels",
    "select",
]
