"""Small configs and data sets for the tests."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from jaxfd.config import load_config
from jaxfd.data.windows import window_labels
from jaxfd.evaluation.scoring import predict_batches, window_batches
from jaxfd.types import Dataset, Recording


def smoke_config(**overrides):
    """The tiny ISONet config. A double underscore in a name stands for a dot."""
    texts = {key.replace("__", "."): str(value) for key, value in overrides.items()}
    return load_config("isonet:smoke", texts)


# The quickest run that still has two batch norms, checkpoints and a last short test batch.
TINY = {"model.depth": 2, "data.window": 256, "train.steps": 6, "train.eval_every": 3}


def tiny_config(**overrides):
    return smoke_config(**TINY | overrides)


def tiny_flags(**overrides):
    settings = TINY | overrides
    return [f"--config.{key.replace('__', '.')}={value}" for key, value in settings.items()]


def launch(*flags, devices=1):
    """Starts launch.py on that many virtual CPU devices."""
    command = [sys.executable, Path(__file__).parents[1] / "launch.py", *flags]
    cpu = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ | cpu, text=True, **pipes)


def finish(process, status=0):
    """Waits for a process, and returns its output and its messages."""
    try:
        output, messages = process.communicate(timeout=400)
    finally:
        process.kill()
    assert process.returncode == status, messages
    return output, messages


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


def recording(name, label, length=1000, channels=1, **known):
    signal = np.random.default_rng(list(name.encode())).normal(size=(length, channels))
    return Recording(name, signal.astype(np.float32), 1000.0, label, **known)


def dataset(recordings):
    return Dataset(tuple(dict.fromkeys(one.label for one in recordings)), tuple(recordings))


def rig(specimens, conditions, length=1000):
    """Each specimen under each condition. `specimens` gives each class's number of them."""
    return dataset(
        [
            recording(f"{label}{n}-{c}", label, length, specimen=f"{label}{n}", condition=str(c))
            for label, count in specimens.items()
            for n in range(count)
            for c in range(conditions)
        ]
    )


def predict_windows(predict, params, recordings, classes, grid):
    """Returns each window's class number and logits."""
    logits, _ = predict_batches(predict, params, window_batches(recordings, grid))
    return window_labels(recordings, classes, grid), logits


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}
