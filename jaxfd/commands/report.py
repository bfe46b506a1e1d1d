"""`jaxfd report`, which writes a page of tables and figures for runs and sweeps."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from jaxfd.errors import UserError, printable

if TYPE_CHECKING:
    from jaxfd.reports.study import Study


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser(
        "report",
        help="write a page of tables and figures for runs or a sweep",
        description="Writes one HTML page, with its tables as CSV, Markdown and LaTeX and its "
        "figures as PDF and PNG, and prints the page's path.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "folders",
        type=Path,
        nargs="+",
        metavar="RUN",
        help="the folder of a run or a sweep; several are compared",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="the report's folder (default: RUN/report, or ./report for several)",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if arguments.overrides:
        raise UserError("A report has no config; its only option is --out.")
    given = [path.expanduser() for path in arguments.folders]
    out = (arguments.out or (given[0] if len(given) == 1 else Path()) / "report").expanduser()
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file, but a report needs a folder. Choose one with --out.")
    studies = {path: _read(path) for path in {path.resolve(): path for path in given}.values()}

    from jaxfd.reports.output import write_files
    from jaxfd.reports.page import PAGE, report_files
    from jaxfd.reports.study import combined

    study = combined(studies) if len(studies) > 1 else studies.popitem()[1]
    write_files(out, report_files(study))
    print(out / PAGE)


def _read(path: Path) -> Study:
    from jaxfd.experiments.sweep_results import gather
    from jaxfd.reports.runs import reading
    from jaxfd.reports.study import run_study, sweep_study
    from jaxfd.storage.run_folder import UNCHANGED, RunFolder
    from jaxfd.storage.sweep_folder import SweepFolder

    if not path.is_dir():
        problem = "is a file" if path.exists() else "does not exist"
        raise UserError(f"{path} {problem}. Give the folder of a run or a sweep.")
    if SweepFolder(path).manifest.exists():
        try:
            with reading(path):
                return sweep_study(path, gather(path))
        except UserError as error:  # Advice on --workdir is no use here.
            raise UserError(printable(str(error).removesuffix(f" {UNCHANGED}"))) from error
    if RunFolder(path).manifest.exists():
        return run_study(path)
    inside = any(RunFolder(child).manifest.exists() for child in path.iterdir())
    advice = f" To compare the runs in it, give {path / '*'}." * inside
    raise UserError(
        f"{path} is neither a run nor a sweep: it has no run.json or sweep.json.{advice}"
    )
