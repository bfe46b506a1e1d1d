"""Several hosts that train one model.

Host 0, the writer, runs the experiment and alone touches its folder. The others follow its orders,
so no folder has to be shared. They talk in rounds: the writer puts in an order, each follower any
problem that it has met, and all hear all. On one host, an order goes nowhere.
"""

import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxfd.errors import UserError
from jaxfd.types import PyTree

_LEAST_BYTES = 4096  # Messages are padded to few sizes, since each size compiles.


@contextmanager
def joined(coordinator: str, hosts: int | None, host: int | None) -> Iterator[None]:
    """Connects to the other hosts. With `auto`, JAX asks Slurm, Open MPI or the TPU pod."""
    print("Waiting for the other hosts.", file=sys.stderr)
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's would wait for the call.
    try:
        if coordinator == "auto":
            jax.distributed.initialize(num_processes=hosts, process_id=host)
        else:
            jax.distributed.initialize(
                coordinator,
                hosts,
                host,
                cluster_detection_method="deactivate",
                coordinator_bind_address=coordinator,  # Or it would listen on every interface.
            )
    except (ValueError, RuntimeError) as error:
        raise UserError(f"The hosts could not connect: {error}") from error
    signal.signal(signal.SIGINT, on_interrupt)
    # Gloo, which joins CPUs, prints to standard output, where only the results belong.
    with open(os.dup(1), "w", errors="backslashreplace") as output, redirect_stdout(output):
        os.dup2(2, 1)
        if len(set(counts := _round(jax.local_device_count()))) > 1:
            raise UserError(f"Every host needs as many devices, but they have {counts}.")
        yield


def is_writer() -> bool:
    return jax.process_index() == 0


def order(**message: Any) -> None:
    """Sends the writer's next order, or raises if a follower has met a problem."""
    for host, problem in enumerate(_round(message)[1:], 1):
        if problem:
            raise UserError(f"Host {host}: {problem}")


def next_order(problem: str = "") -> dict[str, Any]:
    """Waits for the writer. An order that meets a follower's problem is void, and comes empty."""
    message, *problems = _round(problem)
    return {} if any(problems) else message


def from_writer(arrays: PyTree) -> PyTree:
    """Returns the writer's arrays. Every host passes arrays of those shapes."""
    return multihost_utils.broadcast_one_to_all(arrays) if jax.process_count() > 1 else arrays


def _round(message: Any) -> list[Any]:
    """Returns every host's message, which is anything that JSON can hold."""
    if jax.process_count() == 1:
        return [message]
    text = json.dumps(message).encode()
    try:
        longest = multihost_utils.process_allgather(np.int32(len(text))).max()
        padded = text.ljust(_LEAST_BYTES * (int(longest) // _LEAST_BYTES + 1))
        rows = multihost_utils.process_allgather(np.frombuffer(padded, np.uint8))
    except (ValueError, RuntimeError):
        # An orderly exit would wait minutes for the lost host, and then abort.
        os.write(2, b"\nerror: Lost contact with another host. The same commands resume.\n")
        os._exit(1)
    return [json.loads(row.tobytes()) for row in rows]
