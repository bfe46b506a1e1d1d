"""WiSARD without bleaching, and with it at each step and confidence, over ten folds.

python launch.py --config=configs/sweeps/wisard_bleaching.py --config.data.name=cwru
"""

from jaxfd.sweep import Sweep, grid


def get_config(variant: str = "short") -> Sweep:
    on = {"wisard.bleaching": [True]}
    bleachings = [
        {"wisard.bleaching": False},
        *grid(on, {"wisard.step": [1, 2, 5, 10]}),
        *grid(on, {"wisard.confidence": [0.6, 0.7, 0.8, 0.9, 0.95]}),
    ]
    points = grid({"features.name": ["statistical", "histogram", "arma"]}, bleachings)
    return Sweep(f"wisard:{variant}", points, {"split.folds": 10, "split.all_folds": True})
