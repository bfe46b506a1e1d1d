"""Variational mode decomposition (Dragomiretskiy and Zosso, 2014)."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike


class Decomposition(NamedTuple):
    """Modes [..., modes, time], their frequencies [..., modes], and the sweeps taken [...]."""

    modes: jax.Array
    frequencies: jax.Array
    sweeps: jax.Array


@functools.partial(jax.jit, static_argnames="modes")
def vmd(
    signals: ArrayLike,
    *,
    modes: int,
    alpha: ArrayLike = 2000.0,
    tolerance: float = 1e-7,
    max_sweeps: int = 500,
) -> Decomposition:
    """Splits signals, [..., time], into narrow-band modes of rising frequency."""
    signals = jnp.asarray(signals, jnp.float32)
    *leading, time = signals.shape
    rows = signals.reshape(-1, time), jnp.broadcast_to(jnp.float32(alpha), leading).reshape(-1)

    def one(row: tuple[jax.Array, jax.Array]) -> Decomposition:
        return _decompose(*row, modes, tolerance, max_sweeps)

    found = jax.lax.platform_dependent(
        rows, cpu=lambda rows: jax.lax.map(one, rows), default=jax.vmap(one)
    )
    return jax.tree.map(lambda x: x.reshape(*leading, *x.shape[1:]), found)


def _decompose(
    signal: jax.Array, alpha: jax.Array, modes: int, tolerance: float, max_sweeps: int
) -> Decomposition:
    time = len(signal)
    bins = np.arange(time, dtype=np.float32) / (2 * time)

    def sweep(state: tuple) -> tuple:
        spectra, residual, centres, _, count = state
        updated = []
        for k in range(modes):
            total = residual + spectra[k]
            updated.append(total / (1 + alpha * (bins - centres[k]) ** 2))
            residual = total - updated[-1]
        new = jnp.stack(updated)
        shift = jnp.sum((bins - centres[:, None]) * new**2, 1) / (jnp.sum(new**2, 1) + 1e-30)
        return new, residual, centres + shift, jnp.sum((new - spectra) ** 2), count + 1

    spectra, _, centres, _, count = jax.lax.while_loop(
        lambda state: (state[3] > 2 * time * tolerance) & (state[4] < max_sweeps),
        sweep,
        (
            jnp.zeros((modes, time)),
            jax.scipy.fft.dct(signal),
            jnp.arange(modes) / (2 * modes),
            jnp.inf,
            0,
        ),
    )
    order = jnp.argsort(centres)
    spectra = spectra[order]
    phase = np.pi * (time - 1) * (0.5 - time // 2) / time
    nyquist = np.cos(phase) * (-1.0) ** (np.arange(time) + time // 2) / (2 * time)
    waves = jax.scipy.fft.idct(spectra) + spectra[:, -1:] * nyquist
    return Decomposition(waves, centres[order], count)
