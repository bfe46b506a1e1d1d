"""ISONet and the plain CNN on few labelled windows of each class.

python launch.py --config=configs/sweeps/isonet_shots.py --config.data.name=cwru
"""

from jaxfd.sweep import Sweep, grid


def get_config(variant: str = "short") -> Sweep:
    points = grid({"data.shots": [1, 2, 5, 10, 20, 50], "model.name": ["isonet", "cnn"]})
    return Sweep(f"isonet:{variant}", points, {"num_seeds": 3})
