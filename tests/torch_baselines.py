"""WDCNN and ResNet-18 from PyTorch's own layers, for the tests to compare with."""

import numpy as np
import torch
from torch import nn


def wdcnn(channels, classes, flattened):
    layers = [nn.Conv1d(channels, 16, 64, 16, 24, bias=False)]
    for inputs, outputs, padding in (16, 32, 1), (32, 64, 1), (64, 64, 1), (64, 64, 0):
        layers += [nn.BatchNorm1d(inputs), nn.ReLU(), nn.MaxPool1d(2)]
        layers += [nn.Conv1d(inputs, outputs, 3, padding=padding, bias=False)]
    layers += [nn.BatchNorm1d(64), nn.ReLU(), nn.MaxPool1d(2), TimeMajor(), nn.Flatten()]
    layers += [nn.Linear(flattened, 100), nn.BatchNorm1d(100), nn.ReLU(), nn.Linear(100, classes)]
    names = [f"{kind}{index}" for index in range(5) for kind in ("conv", "norm")]
    return nn.Sequential(*layers), [*names, "hidden", "hidden_norm", "head"]


def resnet18(channels, classes):
    layers, parts = [conv_norm(channels, 64, 7, 2), nn.ReLU(), nn.MaxPool1d(3, 2, 1)], ["stem"]
    inputs = 64
    for index, outputs in enumerate(np.repeat([64, 128, 256, 512], 2).tolist()):
        layers.append(BasicBlock(inputs, outputs))
        parts += [f"block{index}/first", f"block{index}/second"]
        parts += [f"block{index}/shortcut"] * (inputs != outputs)
        inputs = outputs
    layers += [nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(512, classes)]
    names = [f"{part}/{kind}" for part in parts for kind in ("conv", "norm")]
    return nn.Sequential(*layers), [*names, "head"]


def conv_norm(inputs, outputs, size, stride):
    conv = nn.Conv1d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm1d(outputs))


class TimeMajor(nn.Module):
    def forward(self, x):
        return x.mT


class BasicBlock(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(
            conv_norm(inputs, outputs, 3, stride), nn.ReLU(), conv_norm(outputs, outputs, 3, 1)
        )
        self.shortcut = conv_norm(inputs, outputs, 1, 2) if stride == 2 else nn.Identity()

    def forward(self, x):
        return torch.relu(self.body(x) + self.shortcut(x))


def parameters_by_flax_path(network, names):
    """Flax stores each of these with its axes reversed."""
    layers = [layer for layer in network.modules() if hasattr(layer, "weight")]
    found = {}
    for name, layer in zip(names, layers, strict=True):
        found[f"{name}/{'scale' if layer.weight.ndim == 1 else 'kernel'}"] = layer.weight
        if layer.bias is not None:
            found[f"{name}/bias"] = layer.bias
    return found
