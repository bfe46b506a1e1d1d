"""Each feature set under WiSARD and under C4.5, over ten folds.

python launch.py --config=configs/sweeps/wisard_features.py --config.data.name=cwru
"""

from jaxfd.sweep import Sweep, grid


def get_config(variant: str = "short") -> Sweep:
    points = grid(
        {"features.name": ["statistical", "histogram", "arma"], "method": ["wisard", "c45"]}
    )
    return Sweep(f"wisard:{variant}", points, {"split.folds": 10, "split.all_folds": True})
