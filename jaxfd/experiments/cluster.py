"""Fans a sweep out to Slurm, or to local processes, through submitit."""

import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any

import submitit
from tqdm import tqdm

from jaxfd.errors import UserError
from jaxfd.experiments.material import Loader
from jaxfd.experiments.sweeps import work
from jaxfd.storage.compile_cache import enable_compile_cache
from jaxfd.storage.fingerprints import fingerprint
from jaxfd.storage.sweep_folder import SweepFolder
from jaxfd.sweep import SweepPlan

_MINUTES = 240
_MOST_TIMEOUTS = 100  # A job that reaches its time limit goes back into the queue.


class _Share(submitit.helpers.Checkpointable):
    """One job's runs. After pre-emption it is called again, and they resume from their folders."""

    def __call__(self, sweep: SweepFolder, plan: SweepPlan, runs: Sequence[int]) -> None:
        enable_compile_cache()
        work(sweep, plan, runs, Loader())


def fan_out(
    cluster: str,
    jobs: int,
    options: Mapping[str, Any],
    sweep: SweepFolder,
    plan: SweepPlan,
    runs: Sequence[int],
) -> None:
    """Deals the runs out to jobs, and waits for those.

    Each job has runs of its own, because a cluster's file locks may not reach across nodes.
    Results come back through the sweep's folder, so nothing is unpickled here.

    Args:
        cluster: `slurm` or `local`.
        jobs: How many at most.
        options: For submitit's `update_parameters`.
        sweep: The folder, which every node must see at the same path.
        plan: The sweep.
        runs: Those to do.
    """
    shares = [runs[job::jobs] for job in range(min(jobs, len(runs)))]
    shared = SweepFolder(sweep.path.resolve())
    name = f"jaxfd-{fingerprint(str(shared.path))[:10]}"
    if cluster == "slurm" and (queued := _queued(name)):
        raise UserError(
            f"The jobs {queued} are still at work on {sweep.path}. Repeat the command when they "
            f"have ended, or after `scancel {queued}`."
        )
    for run in runs:
        sweep.failure(run).unlink(missing_ok=True)
    try:
        executor = submitit.AutoExecutor(
            shared.jobs,
            cluster,
            slurm_max_num_timeout=_MOST_TIMEOUTS,
            local_max_num_timeout=_MOST_TIMEOUTS,
        )
        executor.update_parameters(**{"timeout_min": _MINUTES, **options, "name": name})
        with executor.batch():
            submitted = [executor.submit(_Share(), shared, plan, share) for share in shares]
    except (NameError, ValueError, TypeError, RuntimeError, AssertionError) as error:
        raise UserError(f"The jobs could not be submitted: {error}") from error

    numbers = " ".join(job.job_id for job in submitted)
    print(f"Submitted the jobs {numbers}. Their logs are in {sweep.jobs}.", file=sys.stderr)
    left = set(runs)
    with tqdm(total=len(runs), unit="run", mininterval=1 if sys.stderr.isatty() else 60) as bar:
        while submitted:
            time.sleep(1 + len(left) / 100)  # Spares a shared file system.
            submitted = [job for job in submitted if not job.done()]
            ended = {
                run
                for run in left
                if sweep.run(run).results.exists() or sweep.failure(run).exists()
            }
            left -= ended
            bar.update(len(ended))


def _queued(name: str) -> str:
    """Returns the numbers of the Slurm jobs of that name that are waiting or running."""
    command = ["squeue", "--noheader", f"--name={name}", "--format=%F"]
    try:
        listed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise UserError(f"--cluster=slurm cannot reach Slurm from here: {error}") from error
    return " ".join(dict.fromkeys(listed.split()))
