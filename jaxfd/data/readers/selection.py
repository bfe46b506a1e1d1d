"""Chooses a file's channels and settles their rate."""

import math
import re
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from jaxfd.data.readers.channel import Channel, ChannelNeeded, Measurement, RateNeeded
from jaxfd.data.readers.formats import read_channels
from jaxfd.data.readers.names import split_unit
from jaxfd.errors import UserError, printable

_MAX_LISTED = 30


class Selection(NamedTuple):
    """A `Measurement` whose samples are still a column for each channel, in the file's type."""

    columns: list[np.ndarray]
    rate: float
    channels: tuple[str, ...]
    rate_is_stated: bool


def read(
    path: str | PathLike[str],
    *,
    rate: float | None = None,
    channels: Sequence[str | int] | None = None,
) -> Measurement:
    """Reads the chosen channels of a file.

    Args:
        path: A file with one of `SUFFIXES`.
        rate: Sampling rate in Hz, for a file that states none.
        channels: Names, or numbers counted from 0. Not needed if the file has only one.

    Raises:
        RateNeeded: Neither the file nor `rate` gives the rate.
        ChannelNeeded: The choice is missing, or does not single out a channel.
        UserError: The file cannot be read, or the chosen channels differ in length or rate.
    """
    return choose(read_channels(path), path, rate=rate, channels=channels)


def choose(
    found: Sequence[Channel],
    path: str | PathLike[str],
    *,
    rate: float | None = None,
    channels: Sequence[str | int] | None = None,
) -> Measurement:
    """Does what `read` does, with the channels already `found` in the file at `path`."""
    columns, rate, names, stated = select(found, path, rate=rate, channels=channels)
    return Measurement(stack(columns, printable(str(path))), rate, names, stated)


def select(
    found: Sequence[Channel],
    path: str | PathLike[str],
    *,
    rate: float | None = None,
    channels: Sequence[str | int] | None = None,
) -> Selection:
    """Does what `choose` does, but leaves the samples as they are."""
    file = printable(str(path))
    if rate is not None and not 0 < rate < math.inf:
        raise UserError(f"The sampling rate for {file} must be a positive number, not {rate}.")
    if not channels and len(found) > 1:
        raise ChannelNeeded(f"{file} has {len(found)} channels: {_listing(found)}.")
    wanted = [channels] if isinstance(channels, str) and channels else channels or [0]
    numbers = [find_channel(found, choice, path) for choice in wanted]
    chosen = [found[number] for number in numbers]
    names = tuple(found[number].name or str(number) for number in numbers)

    rates = []
    for channel in chosen:
        if not (settled := channel.rate or rate):
            doubt = f": {printable(channel.rate_doubt)}" if channel.rate_doubt else ""
            raise RateNeeded(f"{file} does not state its sampling rate{doubt}.")
        rates.append(float(settled))
    lengths = [len(channel.samples) for channel in chosen]
    if len(set(lengths)) > 1 or not math.isclose(min(rates), max(rates), rel_tol=1e-6):
        each = map("{} has {:,} samples at {:.10g} Hz".format, names, lengths, rates)
        raise UserError(
            f"The channels chosen from {file} must agree in length and rate, "
            f"but {printable(', '.join(each))}."
        )
    stated = all(channel.rate for channel in chosen)
    return Selection([channel.samples for channel in chosen], rates[0], names, stated)


def find_channel(found: Sequence[Channel], choice: str | int, path: str | PathLike[str]) -> int:
    """Returns the position of a channel, sought by name, by number, then by part of a name."""
    text = str(choice).strip()
    folded = text.casefold()

    def named(fits: Callable[[str], bool]) -> list[int]:
        return [n for n, channel in enumerate(found) if channel.name and fits(channel.name.strip())]

    numbered = [number for number in range(len(found)) if str(number) == text]
    if not isinstance(choice, str):
        matches = numbered
    else:
        matches = (
            named(lambda name: name == text)
            or named(lambda name: name.casefold() == folded)
            or numbered
            or named(lambda name: not text.isdigit() and folded in _parts(name.casefold()))
        )
        if not matches and not text.isdigit():
            # CWRU's 99.mat holds both X098_DE_time and X099_DE_time, and DE means its own.
            worded = named(lambda name: folded in name.casefold().split("_"))
            own = named(lambda name: _numbers(name) == _numbers(PurePath(path).stem))
            matches = [number for number in worded if number in own] or worded
    if len(matches) != 1:
        problem = "more than one channel" if matches else "no channel"
        file = printable(str(path))
        raise ChannelNeeded(f"{file} has {problem} {text!r}. Its channels: {_listing(found)}.")
    return matches[0]


def _parts(name: str) -> list[str]:
    """The name without its unit, and each step of a path such as `rig/motor` or `rig.motor`."""
    bare = split_unit(name)[0]
    return [bare, *re.split(r"[/.]", bare)]


def _numbers(name: str) -> list[str]:
    return re.findall(r"[1-9][0-9]*", name)


def _listing(found: Sequence[Channel]) -> str:
    entries = [
        f"{number} ({printable(channel.name)})" if channel.name else str(number)
        for number, channel in enumerate(found[:_MAX_LISTED])
    ]
    more = f" and {len(found) - _MAX_LISTED} more" if len(found) > _MAX_LISTED else ""
    return ", ".join(entries) + more


def stack(columns: Sequence[np.ndarray], file: str) -> np.ndarray:
    """Returns float32, [time, channels]. One channel that is already so is not copied."""
    try:
        with np.errstate(over="raise", invalid="ignore"):
            if len(columns) == 1:
                return np.require(columns[0], np.float32, ["C", "W"])[:, None]
            return np.stack(columns, axis=1, dtype=np.float32)
    except FloatingPointError as error:
        raise UserError(f"{file} holds values too large for 32-bit floats.") from error
