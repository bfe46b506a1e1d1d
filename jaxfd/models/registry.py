"""The networks by name."""

from collections.abc import Callable

import flax.linen as nn
from ml_collections import ConfigDict

from jaxfd.errors import UserError, check_choice
from jaxfd.layers.activations import ACTIVATIONS
from jaxfd.models.isonet import ISONet

MAX_WEIGHTS = 200_000_000  # In one layer. The paper's largest has 1.2 million.


def _isonet(config: ConfigDict, classes: int, length: int) -> tuple[nn.Module, nn.Module]:
    check_choice("model.activation", config.activation, ACTIVATIONS)
    model = ISONet(classes, config.depth, config.width, config.kernel_size, config.activation)
    if length < model.shortest_window:
        raise UserError(
            f"model.depth={model.depth} with model.kernel_size={model.kernel_size} needs inputs of "
            f"at least {model.shortest_window} samples or STFT frames, but data.window gives "
            f"{length}."
        )
    if (model.width * 2 ** (model.depth - 1)) ** 2 // 2 * model.kernel_size > MAX_WEIGHTS:
        raise UserError(
            f"model.width={model.width}, doubled over model.depth={model.depth} blocks, is past "
            f"the limit of {MAX_WEIGHTS:,} weights in a layer."
        )
    return model, model.clone(plain=True)


def _cnn(config: ConfigDict, classes: int, length: int) -> tuple[nn.Module, nn.Module]:
    _, plain = _isonet(config, classes, length)
    return plain, plain


MODELS: dict[str, Callable[[ConfigDict, int, int], tuple[nn.Module, nn.Module]]] = {
    "isonet": _isonet,
    "cnn": _cnn,
}


def build_model(config: ConfigDict, classes: int, length: int) -> tuple[nn.Module, nn.Module]:
    """Returns the network to train, and the one that predicts from its folded variables.

    `config` is the `model` section, and `length` that of the input's time axis.
    """
    check_choice("model.name", config.name, MODELS)
    return MODELS[config.name](config, classes, length)
