"""How every network begins and ends."""

import jax
import jax.numpy as jnp

from jaxfd.layers.linear import Dense
from jaxfd.types import Prediction


def as_channels(x: jax.Array) -> jax.Array:
    """[batch, time, ...] -> [batch, time, channels]: a spectrogram's bins count as channels."""
    return x.reshape(*x.shape[:2], -1)


def classify(features: jax.Array, classes: int, *, use_bias: bool = True) -> Prediction:
    """Adds a dense `head` on [batch, features] to the calling module. It works in float32."""
    features = features.astype(jnp.float32)
    return Prediction(Dense(classes, use_bias, name="head")(features), features)
