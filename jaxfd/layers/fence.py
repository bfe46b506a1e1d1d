"""Keeps XLA's CPU compiler from fusing operations that are faster apart."""

import jax
from jax.experimental.xla_metadata import set_xla_metadata

from jaxfd.layers.spelling import tuned_for_cpu


def fence(x: jax.Array) -> jax.Array:
    """Returns `x`. On a CPU it is written to memory here, in row-major order, as is its gradient.

    Arithmetic that is fused with a reshaping transpose is not vectorised, and is repeated for
    each of its users. `optimization_barrier` is removed too early to prevent that.
    """
    return _fence(x) if tuned_for_cpu(x) else x


@jax.jit
def _opaque(x: jax.Array) -> jax.Array:
    return jax.lax.optimization_barrier(x.ravel())


@jax.custom_vjp
def _fence(x: jax.Array) -> jax.Array:
    return set_xla_metadata(_opaque(x), inlineable="false").reshape(x.shape)


_fence.defvjp(lambda x: (_fence(x), None), lambda _, gradient: (_fence(gradient),))


def transpose(x: jax.Array, *axes: int) -> jax.Array:
    """`x.transpose(axes)`, as a plain copy between two fences."""
    return fence(fence(x).transpose(axes))
