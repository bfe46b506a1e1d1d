"""Finds and opens what a model is given: files, folders and arrays."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from jaxfd.data import readers
from jaxfd.data.folder import find_manifest, list_unlabelled
from jaxfd.data.manifest import read_manifest
from jaxfd.data.names import natural, spelling
from jaxfd.data.public.sensors import split_channels
from jaxfd.errors import UserError, printable
from jaxfd.types import Signal

ChannelChoice = str | int | Sequence[str | int] | None

# What the files of public sets that have several channels call the usual one.
_USUAL_SENSORS = {"gearbox": "a1", "mfpt": "gs", "hit_aero": "casing1"}


class File(NamedTuple):
    """A recording's path, with the rate and the channels that a manifest gives for it."""

    path: str
    rate: float | None = None
    channel: str | None = None


class Input(NamedTuple):
    """An opened recording. `name` is for messages."""

    name: str
    signal: Signal
    rate: float
    notes: tuple[str, ...] = ()


def list_files(location: str | os.PathLike[str]) -> list[File]:
    """Returns a folder's recordings at any depth, in natural order. Anything else is one file."""
    root = Path(os.path.expanduser(location))
    if not os.path.isdir(root):
        return [File(os.path.expanduser(location))]
    try:
        names = [entry.file for entry in list_unlabelled(root).entries]
        manifest = find_manifest(root)
    except OSError as error:
        raise UserError(printable(f"{root} cannot be listed: {error}.")) from error
    entries = read_manifest(manifest, ("file",))[0] if manifest else []
    said = {spelling(os.path.normpath(one.file)): (one.rate, one.channel) for one in entries}
    files = [
        File(str(root / name), *said.get(spelling(os.path.normpath(name)), (None, None)))
        for name in sorted(names, key=natural)
        if root / name != manifest
    ]
    if not files:
        suffixes = ", ".join(readers.SUFFIXES)
        raise UserError(printable(f"{root} holds no recording: no file ends in {suffixes}."))
    return files


def open_file(
    file: File, data: ConfigDict, channels: int, rate: float | None, choice: ChannelChoice
) -> Input:
    """Opens a file for a model that takes so many `channels`. `data` is its config's section."""
    found = readers.read_channels(file.path, mapped=True)
    chosen = _listed(choice) or _listed(file.channel) or _as_trained(found, file, data, channels)
    default = (file.rate or data.rate or None) if rate is None else rate
    selection = readers.select(found, file.path, rate=default, channels=chosen)
    name, notes = printable(file.path), []
    if rate and not math.isclose(rate, selection.rate, rel_tol=1e-4):
        notes.append(
            f"A file states {selection.rate:,.8g} Hz, so {rate:,.8g} Hz is not used for it."
        )
    return Input(name, readers.Columns(selection.columns, name), selection.rate, tuple(notes))


def open_array(array: Any, name: str, rate: float, choice: ChannelChoice) -> Input:
    """Opens samples, [time] or [time, channels]. All columns count, unless some are chosen."""
    samples = np.asarray(array)
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2) or not samples.size:
        raise UserError(
            f"{name} must be real numbers, [time] or [time, channels], "
            f"not {samples.dtype} of shape {samples.shape}."
        )
    samples = samples.reshape(len(samples), -1)
    if samples.shape[1] > len(samples):
        raise UserError(
            f"{name} has the shape {samples.shape}, but time must come first. "
            "Transpose it, or pass a list if its rows are recordings."
        )
    found = [readers.Channel(None, column, None) for column in samples.T]
    chosen = _listed(choice) or range(len(found))
    selection = readers.select(found, name, rate=rate, channels=chosen)
    return Input(name, readers.Columns(selection.columns, name), selection.rate)


def advised(error: UserError, rate_option: str, channel_option: str) -> str:
    """Words a recording's problem, with the option that mends it if there is one."""
    if isinstance(error, readers.RateNeeded):
        return f"{error} Give it with {rate_option}."
    if isinstance(error, readers.ChannelNeeded):
        return f"{error} Choose with {channel_option}."
    return str(error)


def _listed(choice: ChannelChoice) -> Sequence[str | int]:
    if isinstance(choice, str):
        return split_channels(choice)
    return [] if choice is None else [choice] if isinstance(choice, int | np.integer) else choice


def _as_trained(
    found: Sequence[readers.Channel], file: File, data: ConfigDict, channels: int
) -> Sequence[str | int]:
    """Returns training's channels; or all of the file's, if that leaves nothing to guess."""
    usual = _USUAL_SENSORS.get(data.name, "")
    if data.name == "cwru":
        usual = "FE" if data.cwru.end == "fan" else "DE"
    trained = split_channels(data.channels or usual)
    with suppress(readers.ChannelNeeded):
        if numbers := [readers.find_channel(found, name, file.path) for name in trained]:
            return numbers
    unnamed = not any(channel.name for channel in found)
    return range(len(found)) if len(found) == 1 or (unnamed and len(found) == channels) else trained
