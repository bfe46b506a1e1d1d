"""WDCNN (Zhang et al., 2017): a small CNN whose first kernels are wide."""

import flax.linen as nn
import jax

from jaxfd.layers.batch_norm import BatchNorm
from jaxfd.layers.linear import Conv, Dense
from jaxfd.layers.norm_act_pool import NormActPool
from jaxfd.models.ends import as_channels, classify
from jaxfd.types import Prediction

# Features, size, stride and padding.
_CONVOLUTIONS = ((16, 64, 16, 24), (32, 3, 1, 1), (64, 3, 1, 1), (64, 3, 1, 1), (64, 3, 1, 0))


class WDCNN(nn.Module):
    """Five blocks of convolution, batch norm, ReLU and max-pooling, then two dense layers."""

    classes: int
    shortest_window = 1024  # Leaves the last convolution four inputs.

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> Prediction:
        """Classifies inputs, [batch, time, ...]. The weights' shapes depend on `time`."""
        x = as_channels(x)
        for index, sizes in enumerate(_CONVOLUTIONS):
            x = Conv(*sizes, use_bias=False, name=f"conv{index}")(x)
            x = NormActPool("relu", 2, name=f"norm{index}")(x, train=train)
        x = Dense(100, name="hidden")(x.reshape(x.shape[0], -1))
        return classify(nn.relu(BatchNorm(name="hidden_norm")(x, train=train)), self.classes)
