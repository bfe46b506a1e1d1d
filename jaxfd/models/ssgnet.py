"""SSG-Net (Xu et al., 2024): three branches on a spectrogram. The layers' sizes are our choice."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxfd.layers.activations import Activation
from jaxfd.layers.dropout import Dropout
from jaxfd.layers.gates import GATES
from jaxfd.layers.layer_norm import LayerNorm
from jaxfd.layers.linear import Conv2D
from jaxfd.layers.norm_act_pool import NormActPool
from jaxfd.layers.pooling import band_means
from jaxfd.layers.residual import ConvNorm, ResidualBlock
from jaxfd.layers.swin import PatchEmbedding, PatchMerging, SwinBlock
from jaxfd.models.ends import classify
from jaxfd.types import Prediction

BRANCHES = ("swin", "resnet", "cnn")
ATTENTIONS = (*GATES, "none")
REDUCTION = 8  # Every branch divides the frames and the bins by this.


class SwinBranch(nn.Module):
    """[batch, frames, bins, in] -> [batch, ceil(frames / 8), ceil(bins / 8), 96]"""

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        x = PatchEmbedding(48, name="embedding")(x)
        x = SwinBlock(heads=3, name="block0")(x)
        x = SwinBlock(heads=3, shifted=True, name="block1")(x)
        x = PatchMerging(name="merging")(x)
        x = SwinBlock(heads=6, name="block2")(x)
        x = SwinBlock(heads=6, shifted=True, name="block3")(x)
        return LayerNorm(name="norm")(x)


class ResNetBranch(nn.Module):
    """[batch, frames, bins, in] -> [batch, ceil(frames / 8), ceil(bins / 8), 64]"""

    activation: str

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        x = ConvNorm(16, 3, 2, name="stem")(x, train=train)
        x = Activation(self.activation, train, name="activation")(x)
        for index, features in enumerate((32, 64)):
            x = ResidualBlock(features, 2, self.activation, name=f"block{index}")(x, train=train)
        return x


class GatedBranch(nn.Module):
    """[batch, frames, bins, in] -> [batch, frames // 8, bins // 8, 64]"""

    activation: str
    attention: str

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        for index, features in enumerate((16, 32, 64)):
            x = Conv2D(features, 3, padding=1, use_bias=False, name=f"conv{index}")(x)
            x = NormActPool(self.activation, 2, name=f"norm{index}")(x, train=train)
        if self.attention == "none":
            return x
        return GATES[self.attention](name="attention")(x, train=train)


class SSGNet(nn.Module):
    """Averages each branch's output, and classifies the concatenated averages.

    Attributes:
        classes: The number of logits.
        branches: Some of `BRANCHES`, in the order of their features.
        attention: One of `ATTENTIONS`, which ends the `cnn` branch.
        activation: That of the two convolutional branches.
        bands: Frequency bands that are averaged apart. The paper's global average is 1.
    """

    classes: int
    branches: tuple[str, ...] = BRANCHES
    attention: str = "gam"
    activation: str = "hardswish"
    bands: int = 1

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> Prediction:
        """Classifies spectrograms, [batch, frames, bins, channels], of at least 8 by 8."""
        branches = {
            "swin": SwinBranch(name="swin"),
            "resnet": ResNetBranch(self.activation, name="resnet"),
            "cnn": GatedBranch(self.activation, self.attention, name="cnn"),
        }
        means = [band_means(branches[name](x, train=train), self.bands) for name in self.branches]
        features = jnp.concatenate(means, axis=-1).reshape(x.shape[0], -1)
        return classify(Dropout(0.1, name="dropout")(features, train=train), self.classes)
