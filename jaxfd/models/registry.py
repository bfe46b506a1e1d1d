"""The networks by name."""

from collections.abc import Callable
from functools import partial

import flax.linen as nn
from ml_collections import ConfigDict

from jaxfd.errors import UserError, check_choice
from jaxfd.layers.activations import ACTIVATIONS
from jaxfd.models.cnn import CNN, GROUPS, ChannelAttentionCNN, GroupedCNN, MultiScaleCNN
from jaxfd.models.isonet import ISONet
from jaxfd.models.resnet import ResNet18
from jaxfd.models.transformer import PATCH, Transformer
from jaxfd.models.wdcnn import WDCNN

MAX_WEIGHTS = 200_000_000  # In one layer. The paper's largest has 1.2 million.
MAX_PATCHES = 1024  # Attention's memory grows with their square.


def _check_length(setting: str, shortest: int, length: int) -> None:
    if length < shortest:
        raise UserError(
            f"{setting} needs inputs of at least {shortest} samples or STFT frames, but "
            f"data.window gives {length}."
        )


def _cnn(kind: type[CNN], config: ConfigDict, classes: int, length: int) -> CNN:
    check_choice("model.activation", config.activation, ACTIVATIONS)
    model = kind(classes, config.depth, config.width, activation=config.activation)
    setting = f"model.depth={model.depth}"
    if kind is not MultiScaleCNN:
        model = model.clone(kernel_size=config.kernel_size)
        setting += f" with model.kernel_size={model.kernel_size}"
    _check_length(setting, model.shortest_window, length)
    if (model.width * 2 ** (model.depth - 1)) ** 2 // 2 * model.kernel_size > MAX_WEIGHTS:
        raise UserError(
            f"model.width={model.width}, doubled over model.depth={model.depth} blocks, is past "
            f"the limit of {MAX_WEIGHTS:,} weights in a layer."
        )
    return model


def _grouped_cnn(config: ConfigDict, classes: int, length: int) -> CNN:
    if config.width % GROUPS:
        raise UserError(
            f"model.name={config.name} convolves in {GROUPS} groups, so model.width must be a "
            f"multiple of {GROUPS}, not {config.width}."
        )
    return _cnn(GroupedCNN, config, classes, length)


def _transformer(config: ConfigDict, classes: int, length: int) -> Transformer:
    _check_length(f"model.name={config.name}", PATCH, length)
    if length > MAX_PATCHES * PATCH:
        raise UserError(
            f"model.name={config.name} takes inputs of at most {MAX_PATCHES * PATCH} samples or "
            f"STFT frames, but data.window gives {length}."
        )
    return Transformer(classes)


def _wdcnn(config: ConfigDict, classes: int, length: int) -> WDCNN:
    _check_length(f"model.name={config.name}", WDCNN.shortest_window, length)
    return WDCNN(classes)


MODELS: dict[str, Callable[[ConfigDict, int, int], nn.Module]] = {
    "isonet": partial(_cnn, ISONet),
    "cnn": partial(_cnn, CNN),
    "ca_cnn": partial(_cnn, ChannelAttentionCNN),
    "msgf_cnn": partial(_cnn, MultiScaleCNN),
    "gfac_cnn": _grouped_cnn,
    "transformer": _transformer,
    "wdcnn": _wdcnn,
    "resnet18": lambda config, classes, length: ResNet18(classes),
}


def build_model(config: ConfigDict, classes: int, length: int) -> tuple[nn.Module, nn.Module]:
    """Returns the network to train, and the one that predicts from its folded variables.

    `config` is the `model` section, and `length` that of the input's time axis.
    """
    check_choice("model.name", config.name, MODELS)
    model = MODELS[config.name](config, classes, length)
    return model, model.clone(plain=True) if isinstance(model, ISONet) else model
