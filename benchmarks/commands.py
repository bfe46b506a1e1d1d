"""Times launch.py beside its PyTorch twin, from the start to the test score."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

HERE = Path(__file__).parent
LAUNCH = [sys.executable, HERE.parent / "launch.py"]


def compare_commands(
    overrides: Mapping[str, object], config: str = "isonet", twin_file: str = "torch_isonet.py"
) -> None:
    """Each side does all its runs in one process: with an empty compilation cache, and again."""
    settings = [f"{key}={value}" for key, value in overrides.items()]
    twin = [sys.executable, HERE / twin_file]
    commands = {
        "jaxfd": [*LAUNCH, f"--config={config}", *(f"--config.{one}" for one in settings)],
        "PyTorch, eager": [*twin, "eager", *settings],
        "PyTorch, compiled": [*twin, "compiled", *settings],
    }
    ours = None
    for name, command in commands.items():
        with tempfile.TemporaryDirectory() as cache:
            timings = [seconds(command, cache) for _ in range(2)]
        ours = ours or timings
        cold, warm = (f"{a:7.1f} s {a / b:5.2f}x" for a, b in zip(timings, ours, strict=True))
        print(f"{name:18} {cold}, and again {warm}", flush=True)


def seconds(command: Sequence[str | Path], cache: str) -> float:
    caches = {"JAX_COMPILATION_CACHE_DIR": cache, "TORCHINDUCTOR_CACHE_DIR": cache}
    caches["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"  # As in jaxfd's own folder.
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        subprocess.run(command, check=True, cwd=folder, env=os.environ | caches, stdout=sys.stderr)
        return time.perf_counter() - started
