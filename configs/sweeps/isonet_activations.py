"""ISONet with each activation that its authors offer.

python launch.py --config=configs/sweeps/isonet_activations.py --config.data.name=cwru
"""

from jaxfd.sweep import Sweep, grid


def get_config(variant: str = "short") -> Sweep:
    names = ["mish", "relu", "relu6", "prelu", "rrelu", "arelu", "elu", "celu", "selu", "gelu"]
    points = grid({"model.activation": [*names, "smish", "tanhexp", "serf"]})
    return Sweep(f"isonet:{variant}", points, {"num_seeds": 3})
