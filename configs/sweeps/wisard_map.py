"""WiSARD with a random and a linear map, over ten folds.

python launch.py --config=configs/sweeps/wisard_map.py --config.data.name=cwru
"""

from jaxfd.sweep import Sweep, grid


def get_config(variant: str = "short") -> Sweep:
    points = grid(
        {"features.name": ["statistical", "histogram", "arma"], "wisard.map": ["random", "linear"]}
    )
    return Sweep(f"wisard:{variant}", points, {"split.folds": 10, "split.all_folds": True})
