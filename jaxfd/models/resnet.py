"""ResNet-18 (He et al., 2016) in one dimension."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxfd.layers.batch_norm import BatchNorm
from jaxfd.layers.linear import Conv
from jaxfd.layers.pooling import overlapping_max_pool
from jaxfd.models.ends import as_channels, classify
from jaxfd.types import Prediction

# Features and stride.
_BLOCKS = ((64, 1), (64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), (512, 1))


class ConvNorm(nn.Module):
    """Convolution and batch norm: [batch, time, in] -> [batch, ceil(time / stride), features]."""

    features: int
    size: int
    stride: int = 1

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        sizes = self.features, self.size, self.stride, self.size // 2
        return BatchNorm(name="norm")(Conv(*sizes, use_bias=False, name="conv")(x), train=train)


class ResidualBlock(nn.Module):
    """Two convolutions and a shortcut, which is projected where the block strides and widens."""

    features: int
    stride: int

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        y = nn.relu(ConvNorm(self.features, 3, self.stride, name="first")(x, train=train))
        y = ConvNorm(self.features, 3, name="second")(y, train=train)
        if self.stride > 1:
            x = ConvNorm(self.features, 1, self.stride, name="shortcut")(x, train=train)
        return nn.relu(x + y)


class ResNet18(nn.Module):
    """A strided stem, eight residual blocks and a mean over time."""

    classes: int

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> Prediction:
        """Classifies inputs, [batch, time, ...], of any length."""
        x = ConvNorm(64, 7, 2, name="stem")(as_channels(x), train=train)
        x = nn.relu(overlapping_max_pool(x))  # The same as ReLU first, on half the values.
        for index, sizes in enumerate(_BLOCKS):
            x = ResidualBlock(*sizes, name=f"block{index}")(x, train=train)
        return classify(x.mean(1, dtype=jnp.float32), self.classes)
