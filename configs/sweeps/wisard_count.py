"""WiSARD on each set's most important features, over ten folds.

python launch.py --config=configs/sweeps/wisard_count.py --config.data.name=cwru
"""

from jaxfd.sweep import Sweep, grid


def get_config(variant: str = "short") -> Sweep:
    points = grid(
        {
            "features.name": ["statistical", "histogram", "arma"],
            "features.count": [1, 2, 4, 8, 16, 32],
        }
    )
    return Sweep(f"wisard:{variant}", points, {"split.folds": 10, "split.all_folds": True})
