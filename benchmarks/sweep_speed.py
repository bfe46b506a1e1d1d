"""Measures seeds and sweeps as whole commands. Run it on an idle machine.

python benchmarks/sweep_speed.py seeds     # ten seeds of a small CNN, beside ten PyTorch runs
python benchmarks/sweep_speed.py memory    # memory over a sweep of 1,000 tiny runs; Linux only
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

from commands import LAUNCH, compare_commands

SMALL_CNN = {
    "num_seeds": 10,
    "model.name": "cnn",
    "model.depth": 3,
    "model.width": 16,
    "data.window": 1024,
    "train.batch_size": 64,
    "train.steps": 500,
    # As on the PyTorch side, which standardises each window and does not augment.
    "input.scaling": "window",
    **dict.fromkeys(("augment.equalizer_db", "augment.gain_db", "augment.noise"), 0),
    "augment.flip": False,
}
SWEEP = """
from jaxfd.sweep import Sweep, draws, log_uniform, uniform

def get_config():
    choices = {
        "optimizer.learning_rate": log_uniform(1e-4, 1e-1),
        "augment.noise": uniform(0, 1),
        "model.width": range(2, 42),
    }
    settings = {"model.depth": 1, "data.window": 256, "data.overlap": 0, "train.steps": 10}
    return Sweep("isonet:smoke", draws(RUNS, choices), settings)
"""


def memory(runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tiny.py").write_text(SWEEP.replace("RUNS", str(runs)))
        command, started = [*LAUNCH, "--config=tiny.py"], time.perf_counter()
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
            marks = {f"{runs * tenth // 10:,} of {runs:,}" for tenth in range(1, 11)}
            for line in process.stderr:
                if (place := line.strip().partition(", ")[2]) in marks:
                    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
                    size = pages * os.sysconf("SC_PAGE_SIZE") / 1e6
                    print(
                        f"{place}: {size:,.0f} MB at {time.perf_counter() - started:.0f} s",
                        flush=True,
                    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("seeds", "memory"))
    parser.add_argument("overrides", nargs="*", help="for seeds: config values as KEY=VALUE")
    parser.add_argument("--runs", type=int, default=1000, help="for memory")
    arguments = parser.parse_args()
    if arguments.what == "seeds":
        compare_commands(SMALL_CNN | dict(text.split("=") for text in arguments.overrides))
    else:
        memory(arguments.runs)
