"""ISONet (Xiang et al., 2025) and its twin with plain kernels."""

import jax

from jaxfd.layers.isoconv import ISOConv
from jaxfd.layers.linear import Conv
from jaxfd.models.cnn import CNN


class ISONet(CNN):
    """The CNN with ISOConv for its convolutions. With `plain`, it is what that folds into."""

    plain: bool = False

    def convolve(self, x: jax.Array, features: int, index: int) -> jax.Array:
        conv = Conv if self.plain else ISOConv
        return conv(features, self.kernel_size, name=f"conv{index}")(x)
