"""The Hilbert envelope."""

import jax
import jax.numpy as jnp


def envelope(signals: jax.Array) -> jax.Array:
    """Returns the magnitude of the analytic signal, as `abs(scipy.signal.hilbert(signals))`.

    Args:
        signals: Real samples, [..., time], taken as periodic.

    Returns:
        The envelopes, [..., time].
    """
    time = signals.shape[-1]
    bins = jnp.arange(time // 2 + 1)
    turn = jnp.where((bins == 0) | (2 * bins == time), 0, -1j)  # A quarter turn, where one exists.
    return jnp.hypot(signals, jnp.fft.irfft(jnp.fft.rfft(signals) * turn, n=time))
