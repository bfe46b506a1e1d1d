"""`jaxfd train`, which is also what launch.py runs."""

import argparse
import json
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from jaxfd.errors import UserError


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser(
        "train",
        help="train and score a method",
        description="Trains and scores a run or a sweep. The same command resumes a stopped one.",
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

    jobs = parser.add_argument_group("a sweep as several jobs")
    jobs.add_argument("--cluster", choices=("slurm", "local"), help="where the jobs run")
    jobs.add_argument("--jobs", type=int, metavar="N", help="how many (default: 16; local, 2)")
    jobs.add_argument(
        "--job-option",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="for submitit, such as gpus_per_node=1, timeout_min=60 or slurm_partition=gpu",
    )
    hosts = parser.add_argument_group("one model on several hosts, each with the same command")
    hosts.add_argument(
        "--coordinator",
        metavar="ADDRESS:PORT",
        help="host 0's address and a free port, or auto under Slurm, Open MPI or on a TPU pod",
    )
    hosts.add_argument("--hosts", type=int, metavar="N", help="how many there are")
    hosts.add_argument("--host", type=int, metavar="I", help="this one's number, from 0")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    with stopping_at_once():
        _train(arguments)


@contextmanager
def stopping_at_once() -> Iterator[None]:
    """Makes Ctrl-C end the process. A run survives a kill at any moment, whereas an exception
    thrown into a save or an import can be swallowed or buried in tracebacks."""
    previous = signal.signal(signal.SIGINT, _stop_at_once)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _stop_at_once(*_: object) -> None:
    os.write(2, b"\nStopped. The same command resumes.\n")
    os._exit(130)


def prepare() -> None:
    """Sets the process up for training."""
    from jaxfd.storage.compile_cache import enable_compile_cache

    _quiet_failed_checkpoints()
    enable_compile_cache()


def _quiet_failed_checkpoints() -> None:
    """Orbax raises a failed save or restore, but its threads also each print a traceback."""
    for library in ("absl", "asyncio"):
        logging.getLogger(library).setLevel(logging.CRITICAL)

    def report(unraisable: "sys.UnraisableHookArgs") -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = report


def _train(arguments: argparse.Namespace) -> None:
    from jaxfd.config import flatten, locate_config
    from jaxfd.sweep import SweepPlan, load_experiment

    experiment = load_experiment(arguments.config, arguments.overrides)
    _check_flags(arguments, isinstance(experiment, SweepPlan))
    if arguments.print_config:
        if isinstance(experiment, SweepPlan):
            lines = _listed(experiment.bases[""])
            lines += [
                f"run {n}: {' '.join(_listed(one))}" for n, one in enumerate(experiment.points)
            ]
        else:
            lines = _listed(flatten(experiment))
        print(*lines, sep="\n")
        return

    from jaxfd.experiments.followers import follow, leading
    from jaxfd.training import hosts

    prepare()
    name = locate_config(arguments.config)[0].stem
    work = partial(lead, experiment, name, arguments.workdir, arguments.json, _fan_out(arguments))
    if not arguments.coordinator:
        return work()
    with hosts.joined(arguments.coordinator, arguments.hosts, arguments.host):
        if not hosts.is_writer():
            return follow()
        with leading():
            return work()


def lead(
    experiment: Any, name: str, workdir: Path | None, as_json: bool, fan_out: Any = None
) -> None:
    """Does a run or a sweep, and prints its results."""
    from jaxfd.experiments.run import run_experiment
    from jaxfd.experiments.sweeps import run_sweep
    from jaxfd.reports.summary import summary, sweep_summary
    from jaxfd.sweep import SweepPlan

    if isinstance(experiment, SweepPlan):
        sweep, results = run_sweep(experiment, workdir, name, fan_out)
        text = sweep_summary(results, sweep)
    else:
        run, results = run_experiment(experiment, workdir, name)
        text = summary(results, run)
    print(file=sys.stderr)
    print(json.dumps(results, indent=2) if as_json else text)


def _listed(values: dict[str, Any]) -> list[str]:
    return [f"{key}={value}" for key, value in values.items()]


def _check_flags(arguments: argparse.Namespace, is_sweep: bool) -> None:
    cluster, coordinator = arguments.cluster, arguments.coordinator
    hosts, host = arguments.hosts, arguments.host
    if cluster and (coordinator or not is_sweep):
        raise UserError("--cluster needs a sweep's config, and no --coordinator.")
    if not cluster and (arguments.jobs is not None or arguments.job_option):
        raise UserError("--jobs and --job-option need --cluster.")
    if arguments.jobs is not None and arguments.jobs < 1:
        raise UserError(f"--jobs must be 1 or more, not {arguments.jobs}.")
    if not coordinator and (hosts, host) != (None, None):
        raise UserError("--hosts and --host need --coordinator.")
    if coordinator and coordinator != "auto":
        address, _, port = coordinator.rpartition(":")
        if not (address and port.isdecimal() and 0 < int(port) < 2**16):
            raise UserError(f"--coordinator must be ADDRESS:PORT or auto, not {coordinator!r}.")
        if host not in range(hosts or 0):
            raise UserError("--coordinator needs --hosts=N, and --host from 0 to N - 1.")


def _fan_out(arguments: argparse.Namespace) -> Any:
    if not arguments.cluster:
        return None
    try:
        from jaxfd.experiments.cluster import fan_out
    except ModuleNotFoundError as error:
        raise UserError('--cluster needs submitit: pip install ".[slurm]" in a clone.') from error
    options = {}
    for option in arguments.job_option:
        key, equals, options[key] = option.partition("=")
        if not equals:
            raise UserError(f"--job-option must be KEY=VALUE, not {option!r}.")
        with suppress(ValueError):  # Numbers and lists are JSON; the rest is text.
            options[key] = json.loads(options[key])
    jobs = arguments.jobs or (16 if arguments.cluster == "slurm" else 2)
    return partial(fan_out, arguments.cluster, jobs, options)
