"""`jaxfd train`, which is also what launch.py runs."""

import argparse
import json
import logging
import os
import signal
import sys
from pathlib import Path

from jaxfd.errors import UserError


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser(
        "train",
        help="train and score a method",
        description="Trains and scores a method. The same command resumes a stopped run.",
        epilog="Set any key of the config with --config.KEY=VALUE, as in --config.data.name=cwru.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--config",
        required=True,
        metavar="CONFIG[:VARIANT]",
        help="a config file, or the name of a shipped one, such as isonet or isonet:paper",
    )
    parser.add_argument(
        "--workdir", type=Path, help="the run's folder (default: runs/<config>-<hash>)"
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.add_argument("--print-config", action="store_true", help="list the keys and stop")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    # A run survives a kill at any moment, whereas an exception thrown into a save or an import
    # can be swallowed or buried in tracebacks.
    previous = signal.signal(signal.SIGINT, _stop_at_once)
    try:
        _train(arguments)
    finally:
        signal.signal(signal.SIGINT, previous)


def _stop_at_once(*_: object) -> None:
    os.write(2, b"\nStopped. The same command resumes.\n")
    os._exit(130)


def _quiet_failed_checkpoints() -> None:
    """Orbax raises a failed save or restore, but its threads also each print a traceback."""
    for library in ("absl", "asyncio"):
        logging.getLogger(library).setLevel(logging.CRITICAL)

    def report(unraisable: "sys.UnraisableHookArgs") -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = report


def _train(arguments: argparse.Namespace) -> None:
    from jaxfd.config import flatten, load_config, locate_config

    config = load_config(arguments.config, arguments.overrides)
    if arguments.print_config:
        print(*(f"{key}={value}" for key, value in flatten(config).items()), sep="\n")
        return

    from jax.errors import JaxRuntimeError

    from jaxfd.experiments.run import run_experiment
    from jaxfd.reports.summary import summary
    from jaxfd.storage.compile_cache import enable_compile_cache

    _quiet_failed_checkpoints()
    enable_compile_cache()
    try:
        name = locate_config(arguments.config)[0].stem
        folder, results = run_experiment(config, arguments.workdir, name)
    except JaxRuntimeError as error:
        if "out of memory" not in str(error).lower():
            raise
        raise UserError(
            "The device ran out of memory. Lower train.batch_size, data.window or model.width."
        ) from error
    print(file=sys.stderr)
    print(json.dumps(results, indent=2) if arguments.json else summary(results, folder))
