"""What the feature functions share: checks, a loop over signals, and freedom from units."""

from collections.abc import Callable
from typing import Any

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

    def guarded(row: Any) -> jax.Array:
        return jnp.where(jnp.isnan(total(row[0] - row[0])), jnp.nan, function(*row))

    results = lax.platform_dependent(
        rows, cpu=lambda rows: lax.map(guarded, rows), default=jax.vmap(guarded)
    )
    return results.reshape((*leading, *results.shape[1:]))


def dot(a: jax.Array, b: jax.Array) -> jax.Array:
    """Multiplies in full float32, which a GPU does only when asked."""
    return jnp.matmul(a, b, precision="highest")


def total(values: jax.Array) -> jax.Array:
    """Sums the last axis as a product, which a CPU runs several times faster than a reduction."""
    return dot(values, jnp.ones(values.shape[-1], values.dtype))


def rescale(signal: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Returns (signal - signal[0]) / unit, of a size near one, and the unit.

    Powers of the result neither overflow nor vanish, and a constant becomes exactly zero. The unit
    is a power of two, so sums of whole numbers that were equal stay equal.
    """
    moved = signal - signal[0]
    size = jnp.maximum(total(jnp.abs(moved) / len(signal)), jnp.finfo(jnp.float32).tiny)
    exponent = lax.bitcast_convert_type(size, jnp.int32) & 0x7F800000
    unit = lax.bitcast_convert_type(exponent, jnp.float32)
    return moved / unit, unit


def centre(signal: jax.Array) -> jax.Array:
    """Subtracts the mean of one signal."""
    return signal - total(signal) / len(signal)
