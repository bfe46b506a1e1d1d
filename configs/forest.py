"""A random forest on statistics and the envelope spectrum. It is scored, but not saved.

python launch.py --config=configs/forest.py
"""

from ml_collections import ConfigDict

from jaxfd.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.method = "forest"
    config.data.window = 4096
    return config
