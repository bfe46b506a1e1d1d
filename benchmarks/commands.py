"""Times launch.py beside its PyTorch twin, from the start to the test score."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

HERE = Path(__file__).parent
LAUNCH = [sys.executable, HERE.parent / "launch.py"]


def compare_commands(overrides: Mapping[str, object]) -> None:
    """Each side trains all its seeds in one process, and starts with an empty compilation cache."""
    settings = [f"{key}={value}" for key, value in overrides.items()]
    twin = [sys.executable, HERE / "torch_isonet.py"]
    commands = {
        "jaxfd": [*LAUNCH, "--config=isonet", *(f"--config.{one}" for one in settings)],
        "PyTorch, eager": [*twin, "eager", *settings],
        "PyTorch, compiled": [*twin, "compiled", *settings],
    }
    timings = {}
    for name, command in commands.items():
        with tempfile.TemporaryDirectory() as folder:
            caches = {"JAX_COMPILATION_CACHE_DIR": folder, "TORCHINDUCTOR_CACHE_DIR": folder}
            started = time.perf_counter()
            subprocess.run(
                command, check=True, cwd=folder, env=os.environ | caches, stdout=sys.stderr
            )
            seconds = timings[name] = time.perf_counter() - started
        print(f"{name:18} {seconds:7.1f} s  {seconds / timings['jaxfd']:5.2f}x", flush=True)
