"""ISONet (Xiang et al., 2025) and its twin with plain kernels."""

import flax.linen as nn
import jax

from jaxfd.layers.isoconv import Conv, ISOConv, fan_in_uniform
from jaxfd.layers.norm_act_pool import NormActPool
from jaxfd.layers.pooling import maximum
from jaxfd.types import Prediction

_POOL = 3


class ISONet(nn.Module):
    """Blocks of ISOConv, batch norm, activation and max-pooling, then a global maximum.

    The defaults are the paper's. With `plain`, it is the ordinary CNN that ISONet folds into.
    """

    classes: int
    depth: int = 4
    width: int = 64
    kernel_size: int = 9
    activation: str = "mish"
    plain: bool = False

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> Prediction:
        """Classifies inputs, [batch, time, ...], at least `shortest_window` long.

        Axes after time, such as a spectrogram's bins, all count as channels.
        """
        x = x.reshape(*x.shape[:2], -1)
        conv = Conv if self.plain else ISOConv
        for block in range(self.depth):
            x = conv(self.width * 2**block, self.kernel_size, name=f"conv{block}")(x)
            x = NormActPool(self.activation, _POOL, name=f"norm{block}")(x, train=train)
        features = maximum(x, axis=1).astype("float32")
        initialiser = fan_in_uniform(features.shape[-1])
        head = nn.Dense(self.classes, use_bias=False, kernel_init=initialiser, name="head")
        return Prediction(head(features), features)

    @property
    def shortest_window(self) -> int:
        """The receptive field of one output of the last block, in samples."""
        length = 1
        for _ in range(self.depth):
            length = length * _POOL + self.kernel_size - 1
        return length
