"""Matrix products, and sums spelled as products, whose gradients are fast on a CPU too."""

import jax
import jax.numpy as jnp

from jaxfd.layers.spelling import tuned_for_cpu


def matmul(a: jax.Array, b: jax.Array) -> jax.Array:
    """[..., m, k] @ [k, n], or [..., m, k] @ [..., k, n] with the same leading axes."""
    if not tuned_for_cpu(a):
        return a @ b
    if b.ndim == 2:
        return _matmul(a.reshape(-1, len(b)), b).reshape(*a.shape[:-1], -1)
    return _matmul(a, b)


@jax.custom_vjp
def _matmul(a: jax.Array, b: jax.Array) -> jax.Array:
    return a @ b


def _matmul_backward(
    saved: tuple[jax.Array, jax.Array], gradient: jax.Array
) -> tuple[jax.Array, jax.Array]:
    a, b = saved
    # Summing over the rows takes half the time for a wide result as for a tall one. Without the
    # barriers, XLA would undo the choice.
    if b.shape[-2] <= b.shape[-1]:
        return gradient @ b.mT, jax.lax.optimization_barrier(a.mT @ gradient)
    return gradient @ b.mT, jax.lax.optimization_barrier(gradient.mT @ a).mT


_matmul.defvjp(lambda a, b: (a @ b, (a, b)), _matmul_backward)


def row_sums(x: jax.Array) -> jax.Array:
    """[..., n] -> [..., 1]. On a CPU, a product with ones sums short rows twice as fast."""
    if not tuned_for_cpu(x):
        return x.sum(-1, keepdims=True)
    sums = x.reshape(-1, x.shape[-1]) @ jnp.ones(x.shape[-1], x.dtype)
    return sums.reshape(*x.shape[:-1], 1)
