"""WiSARD with addresses of 4 to 32 bits, over ten folds.

python launch.py --config=configs/sweeps/wisard_bits.py --config.data.name=cwru
"""

from jaxfd.sweep import Sweep, grid


def get_config(variant: str = "short") -> Sweep:
    points = grid(
        {"features.name": ["statistical", "histogram", "arma"], "wisard.bits": [4, 8, 16, 32]}
    )
    return Sweep(f"wisard:{variant}", points, {"split.folds": 10, "split.all_folds": True})
