"""`jaxfd export`, which writes a run's model as one file that needs no jaxfd."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from jaxfd.errors import UserError, printable

if TYPE_CHECKING:
    import numpy as np

    from jaxfd.inference.model import Model


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser(
        "export",
        help="write a trained model as one StableHLO or ONNX file",
        description="Writes one file that goes from raw samples to class probabilities and a "
        "novelty score, checks it against the model, and prints its path.",
        allow_abbrev=False,
    )
    parser.add_argument("folder", type=Path, metavar="RUN", help="the folder of a run or a sweep")
    parser.add_argument("out", type=Path, metavar="OUT", help="the file to write")
    parser.add_argument(
        "--format",
        choices=("stablehlo", "onnx"),
        help="default: onnx if OUT ends in .onnx, and otherwise stablehlo",
    )
    parser.add_argument(
        "--trial", metavar="NAME", help="such as fold0-seed1 (default: the best on validation data)"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if arguments.overrides:
        raise UserError("An export has no config; its options are --format and --trial.")
    folder, out = arguments.folder.expanduser(), arguments.out.expanduser()
    format = arguments.format or ("onnx" if out.suffix.lower() == ".onnx" else "stablehlo")
    _check_destination(out)

    from jaxfd.inference.export import TOLERANCE, export, metadata
    from jaxfd.inference.model import load
    from jaxfd.storage.compile_cache import enable_compile_cache
    from jaxfd.storage.files import replacing

    enable_compile_cache()
    model = load(folder, arguments.trial)
    content, difference = export(model, format, _examples(folder, model))
    try:
        with replacing(out.resolve()) as file:
            file.write(content)
    except OSError as error:  # It would name the temporary file.
        raise UserError(printable(f"{out} cannot be written ({error.strerror}).")) from error

    margin = metadata(model)["margin"]
    margins = f": windows of {model.window}, with {margin} more samples at each end for the filter"
    touchy = "That is so much because this model is sensitive to rounding; see docs/export.md."
    print(
        f"Exported {model.trial} as {format}, {len(content) / 1e6:.1f} MB. Its probabilities were "
        f"within {difference:.1g} of the model's.",
        *[touchy] * (difference > TOLERANCE),
        f"It takes float32 [batch, {model.window + 2 * margin}, {model.channels}] at "
        f"{model.rate:,.8g} Hz{margins * bool(margin)}.",
        *model.notes,
        sep="\n",
        file=sys.stderr,
    )
    print(out)


def _check_destination(out: Path) -> None:
    """Raises unless `out` can be a file, and is none that a run or a sweep keeps for itself."""
    from jaxfd.storage.run_folder import RunFolder
    from jaxfd.storage.sweep_folder import SweepFolder

    if out.exists() and not out.is_file():
        kind = "a folder" if out.is_dir() else "no ordinary file"
        raise UserError(printable(f"{out} is {kind}. Name a file, such as model.stablehlo."))
    target = out.resolve()
    for parent in target.parents:
        if parent.is_file():
            raise UserError(printable(f"{out} cannot be written: {parent} is a file."))
        for folder in RunFolder(parent), SweepFolder(parent):
            own = {*vars(folder).values(), parent / "report", parent / ".lock"} - {parent}
            # A sweep's runs guard their own files, and may hold an export beside them.
            own -= {getattr(folder, "runs", None)}
            if folder.manifest.exists() and own & {target, *target.parents}:
                raise UserError(
                    printable(f"{out} would be among the files of {parent}. Choose another name.")
                )


def _examples(folder: Path, model: Model) -> np.ndarray | None:
    """Returns the test windows that the run kept for its report, if it still has them."""
    from jaxfd.experiments.saved_run import find_run
    from jaxfd.storage.files import read_arrays

    try:
        windows = read_arrays(find_run(folder).trials / str(model.trial) / "test.npz")["examples"]
    except (UserError, OSError, KeyError):
        return None
    return windows if len(windows) and windows.shape[1:] == (model.window, model.channels) else None
