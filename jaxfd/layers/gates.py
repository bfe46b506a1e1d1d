"""Attention gates for convolutional networks. Each keeps the shape [batch, rows, columns, in]."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxfd.layers.batch_norm import BatchNorm
from jaxfd.layers.linear import Conv, Conv2D, Dense
from jaxfd.layers.pooling import maximum
from jaxfd.layers.residual import ConvNorm
from jaxfd.layers.squeeze_excite import SqueezeExcite, bottleneck


class GlobalAttention(nn.Module):
    """GAM (Liu et al., 2021): a gate from each pixel's channels, then one from its neighbours."""

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        channels, narrow = x.shape[-1], max(x.shape[-1] // 4, 1)
        x *= nn.sigmoid(bottleneck(x, narrow))
        hidden = nn.relu(ConvNorm(narrow, 7, name="first")(x, train=train))
        return x * nn.sigmoid(ConvNorm(channels, 7, name="second")(hidden, train=train))


class BlockAttention(nn.Module):
    """CBAM (Woo et al., 2018): gates on channels, then on pixels, each from means and maxima."""

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        pixels = x.reshape(x.shape[0], -1, x.shape[-1])
        summaries = jnp.stack([pixels.mean(1), maximum(pixels, axis=1)])
        x *= nn.sigmoid(bottleneck(summaries, use_bias=False).sum(0))[:, None, None]
        summaries = jnp.stack([x.mean(3), maximum(x, axis=3)], axis=-1)
        return x * nn.sigmoid(Conv2D(1, 7, padding=3, use_bias=False, name="conv")(summaries))


class EfficientChannelAttention(nn.Module):
    """ECA (Wang et al., 2020): a gate on each channel from its own and its neighbours' means."""

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        size = max(int(math.log2(x.shape[-1]) + 1) // 2 | 1, 3)
        conv = Conv(1, size, padding=size // 2, use_bias=False, name="conv")
        return x * nn.sigmoid(conv(x.mean((1, 2))[..., None]))[:, None, None, :, 0]


class SelectiveKernel(nn.Module):
    """SK (Li et al., 2019): each channel chooses between a plain and a dilated convolution."""

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        channels, paths = x.shape[-1], []
        for gap in 1, 2:
            conv = Conv2D(channels, 3, padding=gap, dilation=gap, use_bias=False, name=f"conv{gap}")
            paths.append(nn.relu(BatchNorm(name=f"norm{gap}")(conv(x), train=train)))
        plain, dilated = paths
        hidden = Dense(32, use_bias=False, name="squeeze")((plain + dilated).mean((1, 2)))
        hidden = nn.relu(BatchNorm(name="norm")(hidden, train=train))
        scores = Dense(2 * channels, use_bias=False, name="excite")(hidden)
        weights = nn.softmax(scores.reshape(x.shape[0], 2, 1, 1, channels), axis=1)
        return plain * weights[:, 0] + dilated * weights[:, 1]


GATES: dict[str, type[nn.Module]] = {
    "gam": GlobalAttention,
    "cbam": BlockAttention,
    "se": SqueezeExcite,
    "eca": EfficientChannelAttention,
    "sk": SelectiveKernel,
}
