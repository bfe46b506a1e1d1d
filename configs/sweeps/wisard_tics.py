"""WiSARD with thermometers of 1 to 256 tics, over ten folds.

python launch.py --config=configs/sweeps/wisard_tics.py --config.data.name=cwru
"""

from jaxfd.sweep import Sweep, grid


def get_config(variant: str = "short") -> Sweep:
    points = grid(
        {
            "features.name": ["statistical", "histogram", "arma"],
            "wisard.tics": [1, 10, 20, 50, 100, 256],
        }
    )
    return Sweep(f"wisard:{variant}", points, {"split.folds": 10, "split.all_folds": True})
