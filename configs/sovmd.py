"""SoVMD, composite dispersion entropy over scales, and softmax regression.

python launch.py --config=configs/sovmd.py          # ten modes and ten scales
python launch.py --config=configs/sovmd.py:smoke    # a tiny model, to try an installation

docs/results.md has the scores and durations.
"""

from ml_collections import ConfigDict

from jaxfd.config import default_config
from jaxfd.errors import check_choice


def get_config(variant: str = "paper") -> ConfigDict:
    check_choice("The variant", variant, ("paper", "smoke"))
    config = default_config()
    config.method = "sovmd"
    config.data.simulated.specimens = 20

    if variant == "smoke":
        config.data.simulated.specimens = 3
        config.data.window = 512
        config.data.overlap = 0.0
        config.sovmd.modes = 3
        config.sovmd.scales = 4
    return config
