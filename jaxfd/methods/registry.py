"""The methods by name."""

from collections.abc import Callable

from ml_collections import ConfigDict

from jaxfd.errors import check_choice
from jaxfd.methods import adaptation, detector, network, outside, sovmd, wisard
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
    """Sets up `config.method` for that many classes, or raises if its settings are wrong.

    One class leaves nothing to classify, so any method then gives the detector.
    """
    check_choice("method", config.method, METHODS)
    method = detector.build() if classes == 1 else METHODS[config.method](config, classes)
    return method._replace(hears_level=config.input.scaling != "window")
