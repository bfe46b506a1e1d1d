"""Works through a sweep's runs. Any number of processes may do so in one folder."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import filelock

from jaxfd.config import check_values
from jaxfd.errors import UserError, cause_of, printable
from jaxfd.experiments.material import Loader, source_key
from jaxfd.experiments.run import run_experiment
from jaxfd.experiments.sweep_results import gather
from jaxfd.storage.files import write_json
from jaxfd.storage.fingerprints import code_fingerprint
from jaxfd.storage.run_folder import default_path, without_location
from jaxfd.storage.sweep_folder import SweepFolder, open_sweep
from jaxfd.sweep import SweepPlan

# Has the listed runs of a plan done elsewhere, and returns when that has ended.
FanOut = Callable[[SweepFolder, SweepPlan, Sequence[int]], None]


def run_sweep(
    plan: SweepPlan, workdir: Path | None = None, name: str = "sweep", fan_out: FanOut | None = None
) -> tuple[SweepFolder, dict[str, Any]]:
    """Does the runs that have not finished, and returns the folder and its results.json."""
    by_source: dict[str, list[int]] = {}  # Runs on one data set go together, so it loads once.
    for run in range(len(plan.points)):
        by_source.setdefault(source_key(plan.config(run)), []).append(run)
    loader = Loader()
    data = _fingerprints(plan, list(by_source.values()), loader)
    identity = {"bases": list(map(without_location, plan.bases.values())), "points": plan.points}
    path = workdir or default_path(name, identity, [data, code_fingerprint()])
    sweep = open_sweep(Path(path).expanduser(), name, plan, data)

    runs = [run for group in by_source.values() for run in group]
    left = [run for run in runs if not sweep.run(run).results.exists()]
    print(f"{name}: {len(left):,} of {len(runs):,} runs to do, in {path}", file=sys.stderr)
    if fan_out and left:
        fan_out(sweep, plan, left)
    else:
        work(sweep, plan, left, loader)

    with sweep.locked():
        results = gather(sweep.path)
        write_json(sweep.results, results)
    if pending := sum(run["status"] == "pending" for run in results["runs"]):
        raise UserError(
            f"The jobs ended with {pending:,} runs not done; see their logs in {sweep.jobs}. "
            "The same command goes on from here."
        )
    if results["test"] is None:
        raise UserError(f"Every run failed. The first: {results['runs'][0]['error']}")
    return sweep, results


def work(sweep: SweepFolder, plan: SweepPlan, runs: Sequence[int], loader: Loader) -> None:
    """Does the runs that no other process holds, then waits for the rest and takes over any."""
    busy = []
    for run in runs:
        try:
            with sweep.claim(run).acquire(blocking=False):
                _attempt(sweep, plan, run, loader)
        except filelock.Timeout:
            busy.append(run)
    for run in busy:
        print(f"Waiting for the process that has {sweep.run(run).path}.", file=sys.stderr)
        with sweep.claim(run):
            if not sweep.failure(run).exists():
                _attempt(sweep, plan, run, loader)


def _attempt(sweep: SweepFolder, plan: SweepPlan, run: int, loader: Loader) -> None:
    if sweep.run(run).results.exists():
        return
    sweep.failure(run).unlink(missing_ok=True)
    print(f"\nRun {run + 1:,} of {len(plan.points):,}", file=sys.stderr)
    try:
        run_experiment(plan.config(run), sweep.run(run).path, plan.name(run), loader)
    except Exception as error:  # Whatever it was, the other runs may do without it.
        cause = cause_of(error)
        write_json(sweep.failure(run), {"error": cause})
        print(printable(f"{plan.name(run)} failed: {cause}"), file=sys.stderr)


def _fingerprints(plan: SweepPlan, groups: list[list[int]], loader: Loader) -> dict[str, str]:
    """Loads each data set, the first one last. Raises only if none can be loaded."""
    found: dict[str, str] = {}
    for runs in reversed(groups):
        config = plan.config(runs[0])
        last_hope = runs is groups[0] and not found
        with suppress(*() if last_hope else (UserError, OSError)):  # Its runs will say why.
            check_values(config, "data.")
            found[str(runs[0])] = loader.dataset(config)[1]
    return found
