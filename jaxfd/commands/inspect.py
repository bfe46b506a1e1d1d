"""`jaxfd inspect`, which shows what is read from a file."""

from __future__ import annotations

import argparse
import json
import math
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxfd.errors import UserError, printable

if TYPE_CHECKING:
    from jaxfd.data.readers import Channel

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser(
        "inspect",
        help="show the channels, rate and length of a file",
        description="Shows the channels that are read from a file, and plots one on request.",
        allow_abbrev=False,
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="a recording")
    parser.add_argument("--json", action="store_true", help="print the channels as JSON")
    parser.add_argument(
        "--plot",
        type=Path,
        metavar="OUT.png",
        help="draw waveform, spectrum, spectrogram and envelope spectrum, as PNG, SVG or PDF",
    )
    parser.add_argument(
        "--rate",
        type=positive_rate,
        metavar="HZ",
        help="the sampling rate, if the file states none",
    )
    parser.add_argument("--channel", metavar="C", help="one channel, by name or number from 0")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from jaxfd.data import readers

    if arguments.overrides:
        raise UserError("inspect has no config; its options are --rate and --channel.")
    if arguments.plot and arguments.plot.suffix.lower() not in PLOT_SUFFIXES:
        raise UserError(f"--plot must end in {', '.join(PLOT_SUFFIXES)}, unlike {arguments.plot}.")
    found = readers.read_channels(arguments.file)
    try:
        shown = dict(enumerate(found))
        if arguments.channel is not None:
            number = readers.find_channel(found, arguments.channel, arguments.file)
            shown = {number: found[number]}
        if arguments.plot:
            _plot(found, arguments)
    except readers.RateNeeded as error:
        raise UserError(f"{error} Give it with --rate HZ.") from error
    except readers.ChannelNeeded as error:
        raise UserError(f"{error} Choose one with --channel.") from error

    rows = {number: _describe(channel, arguments.rate) for number, channel in shown.items()}
    print(
        json.dumps({"channels": list(rows.values())}, indent=2) if arguments.json else _table(rows)
    )
    for note in _notes(shown, arguments.rate):
        print(printable(note), file=sys.stderr)


def positive_rate(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of Hz")


def _describe(channel: Channel, rate: float | None) -> dict[str, Any]:
    """Mean and standard deviation are None where a sample is not finite: JSON has no NaN."""
    with warnings.catch_warnings(action="ignore"):
        mean, std = channel.samples.mean(dtype=float), channel.samples.std(dtype=float)
    return {
        "name": channel.name,
        "n_samples": len(channel.samples),
        "rate": channel.rate or rate,
        "mean": float(mean) if math.isfinite(mean) else None,
        "std": float(std) if math.isfinite(std) else None,
    }


def _table(rows: dict[int, dict[str, Any]]) -> str:

    def number(value: float | None, digits: int) -> str:
        return "-" if value is None else f"{value:.{digits}g}"

    lines = [("#", "Channel", "Samples", "Rate (Hz)", "Seconds", "Mean", "Std")]
    lines += [
        (
            str(position),
            printable(row["name"] or "-"),
            f"{row['n_samples']:,}",
            number(row["rate"], 10),
            number(row["rate"] and row["n_samples"] / row["rate"], 4),
            number(row["mean"], 4),
            number(row["std"], 4),
        )
        for position, row in rows.items()
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{'<' if n == 1 else '>'}{widths[n]}}" for n, cell in enumerate(line))
        for line in lines
    )


def _notes(shown: dict[int, Channel], rate: float | None) -> list[str]:
    import numpy as np

    notes = []
    for number, channel in shown.items():
        if not channel.rate and (channel.rate_doubt or not rate):
            doubt = f": {channel.rate_doubt}" if channel.rate_doubt else ""
            notes.append(f"The file does not state its sampling rate{doubt}.")
        if channel.rate and rate and not math.isclose(channel.rate, rate):
            notes.append(f"The file states {channel.rate:.10g} Hz, so --rate is not used.")
        if count := np.sum(~np.isfinite(channel.samples)):
            notes.append(f"Channel {number} is NaN or infinite at {count:,} of its samples.")
    return list(dict.fromkeys(notes))


def _plot(found: Sequence[Channel], arguments: argparse.Namespace) -> None:
    from jaxfd.data.readers import choose

    wanted = None if arguments.channel is None else [arguments.channel]
    chosen = choose(found, arguments.file, rate=arguments.rate, channels=wanted)

    from jaxfd.reports.plots import names_as_text
    from jaxfd.reports.signal_plots import signal_figure

    title = f"{arguments.file.name[:60]}, channel {chosen.channels[0][:60]}, {chosen.rate:.10g} Hz"
    with names_as_text():
        figure = signal_figure(chosen.signal[:, 0], chosen.rate, printable(title))
        figure.savefig(arguments.plot, dpi=110)
