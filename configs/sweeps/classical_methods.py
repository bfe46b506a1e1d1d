"""The two classical methods against C4.5, a random forest and MiniRocket, on the same windows.

python launch.py --config=configs/sweeps/classical_methods.py --config.data.name=cwru
"""

from jaxfd.sweep import Sweep, grid


def get_config(variant: str = "short") -> Sweep:
    points = grid({"method": ["sovmd", "wisard", "c45", "forest", "minirocket"]})
    return Sweep(f"wisard:{variant}", points, {"num_seeds": 3})
