"""Chooses between a layer's plain spelling and the one that is tuned for a CPU."""

import jax


def tuned_for_cpu(x: jax.Array) -> bool:
    """Whether to use the CPU's spelling on `x`.

    Not if its batch is symbolic: that is an export, which must run anywhere and at any size.
    """
    return jax.default_backend() == "cpu" and not any(map(jax.export.is_symbolic_dim, x.shape))
