"""MiniRocket, from the `baselines` extra. It is scored, but not saved.

python launch.py --config=configs/minirocket.py
"""

from ml_collections import ConfigDict

from jaxfd.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.method = "minirocket"
    config.data.window = 4096
    return config
