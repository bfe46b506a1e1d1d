"""ISONet with one size changed at a time: batch, depth, width and kernel.

python launch.py --config=configs/sweeps/isonet_sizes.py --config.data.name=cwru
"""

from jaxfd.sweep import Sweep, grid


def get_config(variant: str = "short") -> Sweep:
    points = [
        {},
        *grid({"train.batch_size": [8, 16, 64, 128]}),
        *grid({"model.depth": [3, 5]}),
        *grid({"model.width": [4, 8, 16, 32, 128, 256]}),
        *grid({"model.kernel_size": [3, 5, 7, 11]}),
    ]
    return Sweep(f"isonet:{variant}", points, {"num_seeds": 3})
