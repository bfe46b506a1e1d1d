"""ISOConv (Xiang et al., 2025), and how it folds into a plain convolution."""

from collections.abc import Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxfd.layers.linear import Conv, fan_in_uniform
from jaxfd.types import PyTree


class ISOConv(Conv):
    """A convolution whose kernel is trained as the product of two factors.

    `base` is the paper's G, and `mixing` its F, which mixes the taps of each input channel.
    The extra factor changes how training moves, but not what the layer can compute.
    """

    def kernel(self, inputs: int) -> jax.Array:
        initialiser = fan_in_uniform(inputs * self.size)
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
