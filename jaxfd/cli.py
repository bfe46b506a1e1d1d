"""The `jaxfd` command. Slow libraries are imported only by the subcommands that need them."""

import argparse
import json
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from jaxfd.errors import UserError

_OVERRIDE = "--config."


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status."""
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

    train = commands.add_parser(
        "train",
        help="train and score a method",
        description="Trains and scores a method. The same command resumes a stopped run.",
        epilog="Set any key of the config with --config.KEY=VALUE, as in --config.data.name=cwru.",
        allow_abbrev=False,
    )
    train.add_argument(
        "--config",
        required=True,
        metavar="CONFIG[:VARIANT]",
        help="a config file, or the name of a shipped one, such as isonet or isonet:paper",
    )
    train.add_argument(
        "--workdir", type=Path, help="the run's folder (default: runs/<config>-<hash>)"
    )
    train.add_argument("--json", action="store_true", help="print the results as JSON")
    train.add_argument("--print-config", action="store_true", help="list the keys and stop")
    train.set_defaults(run=_train)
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


def _train(arguments: argparse.Namespace) -> None:
    from jaxfd.config import check_ranges, flatten, load_config, locate_config

    config = load_config(arguments.config, arguments.overrides)
    check_ranges(config)
    if arguments.print_config:
        print(*(f"{key}={value}" for key, value in flatten(config).items()), sep="\n")
        return

    from jax.errors import JaxRuntimeError

    from jaxfd.experiments.run import run_experiment
    from jaxfd.reports.summary import summary
    from jaxfd.storage.compile_cache import enable_compile_cache

    enable_compile_cache()
    try:
        name = locate_config(arguments.config)[0].stem
        run, results = run_experiment(config, arguments.workdir, name)
    except JaxRuntimeError as error:
        if "out of memory" not in str(error).lower():
            raise
        raise UserError(
            "The device ran out of memory. Lower train.batch_size, data.window or model.width."
        ) from error
    print(file=sys.stderr)
    print(json.dumps(results, indent=2) if arguments.json else summary(results, run))
