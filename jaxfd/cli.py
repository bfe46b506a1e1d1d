"""The `jaxfd` command."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import metadata

from jaxfd.commands import data, export, finetune, inspect, predict, report, train
from jaxfd.errors import UserError

_COMMANDS = (train, predict, finetune, export, report, inspect, data)
_OVERRIDE = "--config."


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A class's name must not fail a finished run.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        overrides, rest = _take_overrides(sys.argv[1:] if argv is None else argv)
        arguments = _parser().parse_args(rest, argparse.Namespace(overrides=overrides))
        arguments.run(arguments)
    except (UserError, OSError, MemoryError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="jaxfd", description="Diagnoses machine faults from vibration and sound."
    )
    parser.add_argument("--version", action="version", version=metadata.version("jaxfd"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    for command in _COMMANDS:
        command.add_parser(commands)
    return parser


def _take_overrides(argv: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Separates `--config.KEY=VALUE` and `--config.KEY VALUE` from the other arguments."""
    overrides, rest = {}, []
    arguments = iter(argv)
    for argument in arguments:
        if not argument.startswith(_OVERRIDE):
            rest.append(argument)
            continue
        key, equals, value = argument.removeprefix(_OVERRIDE).partition("=")
        if not equals and (value := next(arguments, "--")).startswith("--"):
            raise UserError(f"{argument} needs a value, as in {argument}=VALUE.")
        overrides[key] = value
    return overrides, rest
