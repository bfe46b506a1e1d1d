"""SoVMD with all ten modes, and with the five highest.

python launch.py --config=configs/sweeps/sovmd_modes.py --config.data.name=cwru
"""

from jaxfd.sweep import Sweep, grid


def get_config(variant: str = "paper") -> Sweep:
    points = grid({"sovmd.highest": [10, 5]})
    return Sweep(f"sovmd:{variant}", points, {"num_seeds": 3})
