"""The methods by name."""

from collections.abc import Callable

from ml_collections import ConfigDict

from jaxfd.errors import check_choice
from jaxfd.methods import adaptation, network, outside, sovmd, wisard
from jaxfd.methods.method import Method

METHODS: dict[str, Callable[[ConfigDict, int], Method]] = {
    "network": network.build,
    "adaptation": adaptation.build,
    "sovmd": sovmd.build,
    "wisard": wisard.build,
    "c45": wisard.build_tree,
    "forest": outside.forest,
    "minirocket": outside.minirocket,
    "svm": outside.svm,
    "ann": outside.ann,
}


def build_method(config: ConfigDict, classes: int) -> Method:
    """Sets up `config.method` for that many classes, or raises if its settings are wrong."""
    check_choice("method", config.method, METHODS)
    return METHODS[config.method](config, classes)
