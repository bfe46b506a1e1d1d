"""ISOConv (Xiang et al., 2025), and the plain convolution that it folds into."""

from collections.abc import Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxfd.layers.convolution import conv1d
from jaxfd.types import PyTree


def fan_in_uniform(fan_in: int) -> nn.initializers.Initializer:
    """Returns an initialiser that is uniform within 1 / sqrt(fan_in) of zero, as PyTorch's is."""

    def initialise(key: jax.Array, shape: PyTree, dtype: PyTree = jnp.float32) -> jax.Array:
        return jax.random.uniform(key, shape, dtype, -1, 1) * fan_in**-0.5

    return initialise


class Conv(nn.Module):
    """An unpadded convolution: [batch, time, in] -> [batch, time - size + 1, features]."""

    features: int
    size: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        initialiser = fan_in_uniform(x.shape[-1] * self.size)
        kernel = self.kernel(x.shape[-1], initialiser)
        bias = self.param("bias", initialiser, (self.features,))
        return (conv1d(x, kernel) + bias).astype(x.dtype)

    def kernel(self, inputs: int, initialiser: nn.initializers.Initializer) -> jax.Array:
        """Returns the weights, [size, in, features]."""
        return self.param("kernel", initialiser, (self.size, inputs, self.features))


class ISOConv(Conv):
    """A convolution whose kernel is trained as the product of two factors.

    `base` is the paper's G, and `mixing` its F, which mixes the taps of each input channel.
    The extra factor changes how training moves, but not what the layer can compute.
    """

    def kernel(self, inputs: int, initialiser: nn.initializers.Initializer) -> jax.Array:
        base = self.param("base", initialiser, (inputs, self.size, self.features))
        mixing = self.param("mixing", nn.initializers.zeros, (self.size, self.size, inputs))
        return fold_kernel(base, mixing)


def fold_kernel(base: jax.Array, mixing: jax.Array) -> jax.Array:
    """Returns W[m, i, o] = sum over s of (F[m, s, i] + [m == s]) * G[i, s, o].

    Args:
        base: G, [in, size, out]. In this order the product needs no large transpose.
        mixing: F, [size, size, in].

    Returns:
        The plain kernel, [size, in, out].
    """
    per_input = mixing.transpose(2, 0, 1) + jnp.eye(len(mixing), dtype=mixing.dtype)
    return jnp.matmul(per_input, base, precision="highest").swapaxes(0, 1)


def fold(variables: PyTree) -> PyTree:
    """Turns the parameters of every `ISOConv` in a tree into those of the equal `Conv`."""
    if not isinstance(variables, Mapping):
        return variables
    if variables.keys() == {"base", "mixing", "bias"}:
        kernel = fold_kernel(variables["base"], variables["mixing"])
        return {"kernel": kernel, "bias": variables["bias"]}
    return {name: fold(inner) for name, inner in variables.items()}
