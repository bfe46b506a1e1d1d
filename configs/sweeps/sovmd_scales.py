"""SoVMD with 1 to 20 scales.

python launch.py --config=configs/sweeps/sovmd_scales.py --config.data.name=cwru
"""

from jaxfd.sweep import Sweep, grid


def get_config(variant: str = "paper") -> Sweep:
    points = grid({"sovmd.scales": range(1, 21)})
    return Sweep(f"sovmd:{variant}", points, {"num_seeds": 3})
