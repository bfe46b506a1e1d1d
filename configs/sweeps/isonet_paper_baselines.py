"""The ISONet paper's main table, with stand-ins for the four networks that it does not specify.

python launch.py --config=configs/sweeps/isonet_paper_baselines.py --config.data.name=cwru
"""

from jaxfd.sweep import Sweep, grid


def get_config(variant: str = "short") -> Sweep:
    names = ["isonet", "cnn", "ca_cnn", "msgf_cnn", "gfac_cnn", "transformer"]
    return Sweep(f"isonet:{variant}", grid({"model.name": names}), {"num_seeds": 3})
