"""What the feature functions share: checks, a loop over signals, and freedom from units."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jaxfd.errors import UserError


def check_at_least(least: int, **options: int) -> None:
    """Raises unless every option is a whole number, `least` or more."""
    for name, value in options.items():
        if not hasattr(value, "__index__") or value < least:
            raise UserError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_signals(x: jax.Array, samples: int, purpose: str) -> None:
    """Raises unless `x` holds real signals of at least `samples` samples, time last."""
    if jnp.iscomplexobj(x):
        raise UserError(f"{purpose} needs real signals, not {x.dtype}.")
    if x.ndim == 0 or x.shape[-1] < samples:
        raise UserError(
            f"{purpose} needs at least {samples:,} samples on the last axis, "
            f"but the shape is {x.shape}."
        )


def map_signals(function: Callable[..., jax.Array], x: jax.Array, *others: jax.Array) -> jax.Array:
    """Applies a function of one float32 signal over the leading axes of `x` and `others`.

    A CPU takes one signal at a time, which keeps the work in its cache and the result independent
    of the batch. A signal that holds a NaN or an infinity gives NaN throughout.
    """
    *leading, time = x.shape
    rows = (x.astype(jnp.float32).reshape(-1, time), *(other.reshape(-1) for other in others))

    @jax.jit  # Traced once for both platforms.
    def guarded(signal: jax.Array, *scalars: jax.Array) -> jax.Array:
        return jnp.where(jnp.isnan(jnp.sum(signal - signal)), jnp.nan, function(signal, *scalars))

    def in_turn(*rows: jax.Array) -> jax.Array:
        # Stored, so that the work on a signal is not fused with the loop's indexing.
        return lax.map(lambda row: stored(guarded(stored(row[0]), *row[1:])), rows)

    results = lax.platform_dependent(*rows, cpu=in_turn, default=jax.vmap(guarded))
    return results.reshape((*leading, *results.shape[1:]))


def dot(a: jax.Array, b: jax.Array) -> jax.Array:
    """Multiplies in full float32, which a GPU does only when asked."""
    return jnp.matmul(a, b, precision="highest")


def take(values: jax.Array, start: jax.Array, size: int) -> jax.Array:
    """Returns values[start : start + size] for a traced start, which must keep it in range."""
    return lax.dynamic_slice_in_dim(values, start, size, allow_negative_indices=False)


def rescale(signal: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Returns (signal - signal[0]) / unit, of a size near one, and the unit.

    Powers of the result neither overflow nor vanish, and a constant becomes exactly zero. The unit
    is a power of two, so sums of whole numbers that were equal stay equal.
    """
    moved = signal - signal[0]
    size = jnp.maximum(jnp.sum(jnp.abs(moved) / len(signal)), jnp.finfo(jnp.float32).tiny)
    exponent = lax.bitcast_convert_type(size, jnp.int32) & 0x7F800000
    unit = lax.bitcast_convert_type(exponent, jnp.float32)
    return moved / unit, unit


def centre(signal: jax.Array) -> jax.Array:
    """Subtracts the mean of one signal."""
    return signal - signal.mean()


def count_values(values: jax.Array, size: int, *, where: jax.Array | bool = True) -> jax.Array:
    """Counts how often each integer below `size` occurs, in float32."""
    index = stored(jnp.where(where, values, size).astype(jnp.uint32))
    return jnp.zeros(size, jnp.int32).at[index].add(1, mode="drop").astype(jnp.float32)


def stored(values: jax.Array) -> jax.Array:
    """Returns `values`, which XLA must then store on a CPU and not fuse into their uses.

    Fusion can repeat work for every use, or leave a loop unvectorised. It ignores barriers, but
    does not cross a conditional.
    """

    def behind_branch(values: jax.Array) -> jax.Array:
        return lax.cond(lax.optimization_barrier(True), lambda v: v, jnp.zeros_like, values)

    return lax.platform_dependent(values, cpu=behind_branch, default=lambda v: v)
