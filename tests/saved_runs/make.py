"""Trains a tiny run on simulated data, and stores it with its outputs for test_saved_runs.py.

python tests/saved_runs/make.py METHOD NAME    # writes tests/saved_runs/NAME.zip

Add one whenever a run's files change, and keep the old ones: they stand for users' folders. The
`*-uncalibrated` ones were made with an earlier jaxfd on PYTHONPATH, which wrote no judge.npz.
"""

import os
import sys
import tempfile
import zipfile
from pathlib import Path

import jax
import numpy as np

from jaxfd.config import load_config
from jaxfd.experiments.run import run_experiment
from jaxfd.methods.registry import build_method
from jaxfd.storage.files import read_arrays, read_model, write_arrays

SMALL = {"data.overlap": 0, "data.window": 256, "data.simulated.seconds": 0.25}
SETTINGS = {
    # The gate hears more in a long window.
    "isonet": {"data.overlap": 0, "model.depth": 2, "train.steps": 60},
    "ssgnet": SMALL | {"input.frame": 16, "input.hop": 16, "model.bands": 1, "data.feed": "device"},
    "dann": SMALL | {"data.simulated.seconds": 0.5, "train.steps": 60},
    "sovmd": SMALL,
    "wisard": SMALL | {"features.name": "arma"},
}
KEPT = ("*.json", "trials/*/*.json", "trials/*/*.npz")


def thin(path):
    """Zeroes all but the largest entries of a big file's big arrays, so that it compresses."""
    arrays = read_arrays(path)
    for array in arrays.values():
        if path.stat().st_size > 100_000 and array.size > 2000 and array.dtype.kind == "f":
            array[np.abs(array) < np.quantile(np.abs(array), 0.97)] = 0
    write_arrays(path, arrays)


def outputs(config, classes, trial, windows):
    predict, params = build_method(config, classes).predict, read_model(trial / "model.npz")
    if not (trial / "judge.npz").exists():
        return {"probabilities": jax.nn.softmax(predict(params, windows).logits)}
    from jaxfd.methods.judge import judged

    return judged(
        predict, params, jax.device_put(read_model(trial / "judge.npz")), windows
    )._asdict()


def make(method, archive):
    config, run = load_config(f"{method}:smoke", SETTINGS[method]), Path("run")
    classes = run_experiment(config, run, method)[1]["data"]["classes"]
    (trial,) = run.glob("trials/*")
    examples = read_arrays(trial / "test.npz")["examples"]
    windows = examples.reshape(-1, config.data.window, 1)[:4].astype(np.float32)
    for path in trial.glob("*.npz"):
        thin(path)
    expected = outputs(config, len(classes), trial, windows)
    write_arrays(Path("expected.npz"), {"windows": windows, **expected})
    with zipfile.ZipFile(archive, "x", zipfile.ZIP_LZMA) as file:
        for path in ["expected.npz", *sorted(one for kept in KEPT for one in run.glob(kept))]:
            file.write(path)


if __name__ == "__main__":
    method, name = sys.argv[1:]
    archive = Path(__file__).resolve().with_name(f"{name}.zip")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        make(method, archive)
