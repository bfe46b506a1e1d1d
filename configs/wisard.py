"""Statistical, histogram or ARMA features, selected by a C4.5 tree and classified by WiSARD.

python launch.py --config=configs/wisard.py          # the best set on validation data
python launch.py --config=configs/wisard.py:paper    # tries every number of bins and every order
python launch.py --config=configs/wisard.py:smoke    # a tiny model, to try an installation

docs/results.md has the scores and durations.
"""

from ml_collections import ConfigDict

from jaxfd.config import default_config
from jaxfd.errors import check_choice


def get_config(variant: str = "short") -> ConfigDict:
    check_choice("The variant", variant, ("short", "paper", "smoke"))
    config = default_config()
    config.method = "wisard"
    config.data.window = 4096
    config.wisard.bits = 32  # The best in the paper, and on our validation data.

    if variant == "paper":
        config.features.tries = 100

    if variant == "smoke":
        config.data.simulated.specimens = 3
        config.data.window = 512
        config.data.overlap = 0.0
        config.features.tries = 2
        config.wisard.tics = 32
    return config
