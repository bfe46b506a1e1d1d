"""`jaxfd predict`, which gives a trained model's verdict on new recordings."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from jaxfd.commands.inspect import PLOT_SUFFIXES, positive_rate
from jaxfd.errors import UserError, printable

if TYPE_CHECKING:
    from jaxfd.inference.inputs import File
    from jaxfd.inference.verdicts import Verdict


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser(
        "predict",
        help="give a trained model's verdict on recordings",
        description="Gives a class and a confidence for each file, or unknown for one that is "
        "unlike the training data. A file that cannot be used is reported, and the exit status "
        "is then 1.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="RUN", help="the folder of a run, or of a sweep")
    add("files", nargs="+", metavar="FILE", help="a recording, or a folder of them at any depth")
    add("--rate", type=positive_rate, metavar="HZ", help="the rate of files that state none")
    add("--channel", metavar="C", help="names or numbers from 0, with commas (default: training's)")
    add("--trial", metavar="NAME", help="such as fold0-seed1 (default: the best on validation)")
    add("--json", action="store_true", help="print the verdicts as JSON")
    add("--timeline", type=Path, metavar="OUT.csv", help="write every window's scores as a table")
    add(
        "--plot",
        type=Path,
        metavar="OUT.png",
        help="draw one file's timeline, or the novelty across several, as PNG, SVG or PDF",
    )
    add(
        "--order",
        choices=("given", "modified"),
        default="given",
        help="of the files: as given, with folders in name order (the default), or oldest first",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if arguments.overrides:
        raise UserError("predict uses the run's own config; see its --help for the options.")
    _check_suffix("--timeline", arguments.timeline, (".csv",))
    _check_suffix("--plot", arguments.plot, PLOT_SUFFIXES)

    import platformdirs
    from tqdm import tqdm

    from jaxfd.inference.inputs import advised, list_files
    from jaxfd.inference.model import load
    from jaxfd.storage.compile_cache import enable_compile_cache

    def report(error: UserError) -> None:
        failures.append(error)
        tqdm.write(f"error: {advised(error, '--rate HZ', '--channel')}", sys.stderr)

    enable_compile_cache()
    cache = platformdirs.user_cache_path("jaxfd") / "traced"
    model = load(arguments.folder, arguments.trial, cache=cache)
    for note in model.notes:
        print(note, file=sys.stderr)

    failures: list[UserError] = []
    files: list[File] = []
    for location in arguments.files:
        try:
            files += list_files(location)
        except UserError as error:
            report(error)
    for out in filter(None, (arguments.timeline, arguments.plot)):
        _check_destination(out, arguments, files)
    if arguments.order == "modified":
        files.sort(key=lambda file: _modified(file.path))

    verdicts = []
    for file in tqdm(files, "Predicting", unit=" files", delay=2, leave=False, disable=None):
        try:
            verdicts.append(model.predict_file(file, arguments.rate, arguments.channel))
        except UserError as error:
            report(error)

    if arguments.json:
        print(json.dumps([one.to_dict() for one in verdicts], indent=2, allow_nan=False))
    elif verdicts:
        print(_table(verdicts))
    for note in dict.fromkeys(note for one in verdicts for note in one.notes):
        print(note, file=sys.stderr)
    if verdicts:
        _write_timelines(verdicts, arguments)
    if failures:
        raise UserError(f"No verdict for {len(failures):,} of {len(failures) + len(verdicts):,}.")


def _check_suffix(option: str, out: Path | None, suffixes: Sequence[str]) -> None:
    if out and out.suffix.lower() not in suffixes:
        raise UserError(f"{option} must end in {', '.join(suffixes)}, unlike {out}.")


def _check_destination(out: Path, arguments: argparse.Namespace, files: Sequence[File]) -> None:
    from jaxfd.data.folder import find_manifest
    from jaxfd.storage.run_folder import RunFolder
    from jaxfd.storage.sweep_folder import SweepFolder

    out, run = _resolved(out), _resolved(arguments.folder)
    if out.is_dir() or not out.parent.is_dir():
        raise UserError(printable(f"{out} must name a file in a folder that exists."))
    owned = {*vars(RunFolder(run)).values(), *vars(SweepFolder(run)).values()} - {run}
    if any(map(out.is_relative_to, owned | {run / "report"})):
        raise UserError(printable(f"{out} belongs to the run. Choose another name."))
    if out.exists():
        manifests = (find_manifest(_resolved(one)) for one in arguments.files)
        inputs = [*(Path(file.path) for file in files), *filter(None, manifests)]
        if any(os.path.exists(path) and out.samefile(path) for path in inputs):
            raise UserError(printable(f"{out} is one of the inputs. Choose another name."))


def _resolved(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _modified(path: str | None) -> float:
    return os.path.getmtime(path) if path and os.path.exists(path) else 0


def _table(verdicts: Sequence[Verdict]) -> str:
    lines = [("File", "Verdict", "Confidence", "Novelty", "Unknown windows")]
    lines += [
        (
            printable(str(one.file)),
            printable(one.label),
            f"{one.confidence:.1%}",
            f"{one.novelty:.2f}",
            "{unknown_windows:,} of {windows:,}".format(**one.to_dict()),
        )
        for one in verdicts
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{'<' if n < 2 else '>'}{widths[n]}}" for n, cell in enumerate(line))
        for line in lines
    )


def _write_timelines(verdicts: Sequence[Verdict], arguments: argparse.Namespace) -> None:
    from jaxfd.inference import timelines

    if arguments.timeline:
        timelines.write_table(verdicts, _resolved(arguments.timeline))
    if arguments.plot:
        dated = arguments.order == "modified"
        times = [_modified(one.file) for one in verdicts] if dated else None
        timelines.write_plot(verdicts, _resolved(arguments.plot), times)
