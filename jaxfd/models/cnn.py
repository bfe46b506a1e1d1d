"""The CNN that ISONet is built on, and our reconstructions of its paper's three variants."""

import flax.linen as nn
import jax

from jaxfd.layers.linear import Conv, MultiScaleConv
from jaxfd.layers.norm_act_pool import NormActPool
from jaxfd.layers.pooling import maximum
from jaxfd.layers.squeeze_excite import SqueezeExcite
from jaxfd.models.ends import as_channels, classify
from jaxfd.types import Prediction

_POOL = 3
GROUPS = 4


class CNN(nn.Module):
    """Blocks of convolution, batch norm, activation and max-pooling, then a global maximum.

    The width doubles with each block. The defaults are those of the ISONet paper.
    """

    classes: int
    depth: int = 4
    width: int = 64
    kernel_size: int = 9
    activation: str = "mish"

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> Prediction:
        """Classifies inputs, [batch, time, ...], at least `shortest_window` long."""
        x = as_channels(x)
        for index in range(self.depth):
            x = self.block(x, index, train)
        return classify(maximum(x, axis=1), self.classes, use_bias=False)

    def block(self, x: jax.Array, index: int, train: bool) -> jax.Array:
        x = self.convolve(x, self.width * 2**index, index)
        return NormActPool(self.activation, _POOL, name=f"norm{index}")(x, train=train)

    def convolve(self, x: jax.Array, features: int, index: int) -> jax.Array:
        """[batch, time, in] -> [batch, time - kernel_size + 1, features]"""
        return Conv(features, self.kernel_size, name=f"conv{index}")(x)

    @property
    def shortest_window(self) -> int:
        """The receptive field of one output of the last block, in samples."""
        length = 1
        for _ in range(self.depth):
            length = length * _POOL + self.kernel_size - 1
        return length


class ChannelAttentionCNN(CNN):
    """Adds squeeze-and-excitation after each block."""

    def block(self, x: jax.Array, index: int, train: bool) -> jax.Array:
        return SqueezeExcite(name=f"attention{index}")(super().block(x, index, train))


class MultiScaleCNN(CNN):
    """Adds parallel kernels of 3 and 5 taps to each convolution."""

    def convolve(self, x: jax.Array, features: int, index: int) -> jax.Array:
        return MultiScaleConv(features, self.kernel_size, shorter=(3, 5), name=f"conv{index}")(x)


class GroupedCNN(CNN):
    """From the second block on, convolves in `GROUPS` groups and mixes them with one tap."""

    def convolve(self, x: jax.Array, features: int, index: int) -> jax.Array:
        if index == 0:
            return super().convolve(x, features, index)
        x = Conv(features, self.kernel_size, groups=GROUPS, name=f"conv{index}")(x)
        return Conv(features, 1, name=f"mix{index}")(x)
