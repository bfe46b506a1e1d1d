"""Squeeze-and-excitation (Hu et al., 2018)."""

import flax.linen as nn
import jax

from jaxfd.layers.linear import Dense


class SqueezeExcite(nn.Module):
    """Weights each channel of [batch, time, channels] by a gate on all channels' means."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        channels = x.shape[-1]
        hidden = nn.relu(Dense(max(channels // 16, 4), name="squeeze")(x.mean(1)))
        return x * nn.sigmoid(Dense(channels, name="excite")(hidden))[:, None]
