"""ISONet and the plain CNN under each of the paper's five optimisers.

python launch.py --config=configs/sweeps/isonet_optimizers.py --config.data.name=cwru
"""

from jaxfd.sweep import Sweep, grid


def get_config(variant: str = "short") -> Sweep:
    optimizers: list[dict[str, object]] = [
        {"optimizer.name": name} for name in ("adan", "adamax", "adabelief", "came")
    ]
    # Adadelta sets its own step size, which a rate of 1 leaves as it is.
    optimizers.append({"optimizer.name": "adadelta", "optimizer.learning_rate": 1.0})
    points = grid({"model.name": ["isonet", "cnn"]}, optimizers)
    return Sweep(f"isonet:{variant}", points, {"num_seeds": 3})
