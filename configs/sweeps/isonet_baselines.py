"""ISONet against the plain CNN, WDCNN and ResNet-18.

python launch.py --config=configs/sweeps/isonet_baselines.py --config.data.name=cwru
"""

from jaxfd.sweep import Sweep, grid


def get_config(variant: str = "short") -> Sweep:
    points = grid({"model.name": ["isonet", "cnn", "wdcnn", "resnet18"]})
    return Sweep(f"isonet:{variant}", points, {"num_seeds": 3})
