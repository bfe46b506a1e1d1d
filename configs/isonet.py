"""ISONet (Xiang et al., 2025) at the paper's size.

python launch.py --config=configs/isonet.py          # a short schedule with augmentation
python launch.py --config=configs/isonet.py:paper    # the paper's recipe
python launch.py --config=configs/isonet.py:smoke    # a tiny network, to try an installation

docs/results.md has the scores and durations.
"""

from ml_collections import ConfigDict

from jaxfd.config import default_config
from jaxfd.errors import check_choice


def get_config(variant: str = "short") -> ConfigDict:
    check_choice("The variant", variant, ("short", "paper", "smoke"))
    config = default_config()
    config.model.name = "isonet"
    config.optimizer.name = "adan"

    if variant == "paper":
        epoch = 76  # Steps in one pass over the paper's 2,412 training windows.
        config.train.steps = 200 * epoch
        config.train.eval_every = epoch
        config.train.balanced = False
        config.optimizer.learning_rate = 5e-4
        config.optimizer.schedule = "steps"  # A tenth after 60, 120 and 180 of the 200 epochs.
        return config

    config.train.steps = 1000
    config.optimizer.learning_rate = 1.5e-3
    config.optimizer.schedule = "cosine"
    # These keep the network from leaning on a level or a tone that changes with the load.
    config.augment.equalizer_db = 3.0
    config.augment.gain_db = 1.5
    config.augment.noise = 0.3
    config.augment.flip = True

    if variant == "smoke":
        config.data.simulated.specimens = 3
        config.model.width = 4
        config.optimizer.learning_rate = 3e-3
        config.train.steps = 20
        config.train.log_every = 5
        config.train.eval_every = 10
    return config
