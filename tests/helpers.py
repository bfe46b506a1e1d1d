"""Small configs and data sets for the tests."""

import numpy as np

from jaxfd.config import load_config
from jaxfd.data.windows import window_labels
from jaxfd.evaluation.scoring import predict_batches, window_batches
from jaxfd.types import Dataset, Recording


def smoke_config(**overrides):
    """The tiny ISONet config. A double underscore in a name stands for a dot."""
    texts = {key.replace("__", "."): str(value) for key, value in overrides.items()}
    return load_config("isonet:smoke", texts)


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
