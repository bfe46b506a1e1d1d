"""Variational mode decomposition (Dragomiretskiy and Zosso, 2014).

A mirrored signal's spectrum is real but for a fixed phase, and the method only weights and adds
spectra, so the sweeps use real arithmetic.
"""

import functools
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.typing import ArrayLike

from jaxfd.dsp.per_signal import check_at_least, check_signals
from jaxfd.errors import UserError

_FOLDS = (8, 4, 4)  # A sum over bins adds up this many slices, stage by stage.
_LONG = 2**16  # Longer signals' modes are inverted one at a time, to save memory.
_RESOLUTION = 1e-15  # A change below this share of a signal's energy is float32 rounding.


class Decomposition(NamedTuple):
    """What `vmd` returns.

    Attributes:
        modes: The components, by rising frequency, [..., modes, time].
        frequencies: Their centres in cycles a sample, from 0 to 0.5, [..., modes].
        sweeps: How many sweeps each signal took, [...].
    """

    modes: jax.Array
    frequencies: jax.Array
    sweeps: jax.Array


def vmd(
    signals: ArrayLike,
    *,
    modes: int,
    alpha: ArrayLike = 2000.0,
    tau: float = 0.0,
    tolerance: float = 1e-7,
    max_sweeps: int = 500,
) -> Decomposition:
    """Splits each signal into narrow-band modes, in float32.

    A direct call on a CPU uses all cores. Traced, it uses one, and cannot check values: a signal
    with a NaN then gives NaN modes and frequencies.

    Args:
        signals: Real samples, [..., time].
        modes: How many modes to extract. They start evenly spaced from frequency 0.
        alpha: The bandwidth penalty, larger for narrower modes; broadcast to the leading axes.
        tau: The step of the dual ascent, which makes the modes add up to the signal; 0 lets them
            leave noise out. It must be below 4, and is compiled in.
        tolerance: A signal stops once a sweep changes its modes' spectra by a sum of squares of
            at most `2 * time * tolerance`, or by no more than rounding.
        max_sweeps: Where it stops otherwise.
    """
    samples: Any = signals if isinstance(signals, jax.Array) else np.asarray(signals)
    penalties = alpha if isinstance(alpha, jax.Array) else np.asarray(alpha)
    check_signals(samples, 2, "VMD")
    leading = samples.shape[:-1]
    pairs = zip(penalties.shape[::-1], leading[::-1], strict=False)
    if penalties.ndim > len(leading) or any(size not in (1, full) for size, full in pairs):
        raise UserError(f"VMD's alpha, of shape {penalties.shape}, must broadcast to {leading}.")
    check_at_least(1, modes=modes, max_sweeps=max_sweeps)
    _check_values(signals=samples, least=-np.inf)
    _check_values(alpha=penalties, tau=tau, tolerance=tolerance, least=0)
    if tau >= 4:
        raise UserError(f"VMD's tau must be below 4, or it diverges, not {tau}.")
    decompose = functools.partial(
        _vmd, tolerance=float(tolerance), max_sweeps=max_sweeps, modes=int(modes), tau=float(tau)
    )
    return map_on_cores(decompose, samples, penalties)


def map_on_cores(function: Callable[..., Any], signals: Any, alpha: Any) -> Any:
    """Returns `function(signals, alpha)`, where that treats each signal, [..., time], alone.

    XLA runs a program's loops on one core. So a CPU is given a call for each signal, from several
    threads, and one compilation serves every batch size. Traced values are just passed on.
    """
    traced = isinstance(signals, jax.core.Tracer) or isinstance(alpha, jax.core.Tracer)
    if traced or jax.default_backend() != "cpu" or signals.size == 0:
        return function(signals, alpha)
    *leading, time = signals.shape
    rows = np.asarray(signals, np.float32).reshape(-1, time)
    alphas = np.broadcast_to(np.asarray(alpha, np.float32), leading).ravel()
    results: list[Any] = [None] * len(rows)
    waiting = iter(range(len(rows)))

    def work() -> None:
        try:
            for row in waiting:
                results[row] = jax.block_until_ready(function(rows[row], alphas[row]))
        finally:
            list(waiting)  # After an error or an interrupt, this stops the other threads.

    # This thread works too, on values even if a caller is being traced.
    with ThreadPoolExecutor(_cores()) as pool, jax.core.eval_context():
        others = [pool.submit(work) for _ in range(min(_cores(), len(rows)) - 1)]
        work()
        for other in others:
            other.result()
    return jax.tree.map(
        lambda *parts: jax.device_put(np.stack(parts).reshape((*leading, *parts[0].shape))),
        *results,
    )


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _check_values(*, least: float, **arrays: ArrayLike) -> None:
    """Raises unless all values that are not traced are finite in float32, and `least` or more."""
    for name, array in arrays.items():
        if not isinstance(array, jax.core.Tracer):
            values = np.asarray(array)
            bad = values[~((np.abs(values) <= np.finfo(np.float32).max) & (values >= least))]
            if bad.size:
                bound = f" and at least {least}" if np.isfinite(least) else ""
                raise UserError(f"VMD's {name} must be finite{bound}, not {bad[0]}.")


@functools.partial(jax.jit, static_argnames=("modes", "tau"))
def _vmd(
    signals: jax.Array,
    alpha: jax.Array,
    tolerance: jax.Array,
    max_sweeps: jax.Array,
    *,
    modes: int,
    tau: float,
) -> Decomposition:
    *leading, time = signals.shape
    rows = (
        signals.astype(jnp.float32).reshape(-1, time),
        jnp.broadcast_to(alpha, leading).astype(jnp.float32).ravel(),
    )

    def decompose(signal: jax.Array, alpha: jax.Array, *, cpu: bool) -> Decomposition:
        # A power of two scales exactly, and keeps squares within float32's range.
        exponent = jnp.frexp(jnp.abs(signal).max())[1]
        scale = jnp.ldexp(np.float32(1), jnp.clip(exponent, -60, 126))
        spectrum = _to_spectrum(signal / scale)
        rounding = _RESOLUTION * jnp.sum(spectrum**2)
        limit = jnp.maximum(2 * time * tolerance / scale / scale, rounding)
        solve: Callable = functools.partial(_solve, time=time, modes=modes, tau=tau, unroll=not cpu)
        if cpu:
            solve = _as_one_kernel(solve)
        spectra, centres, sweeps = solve(spectrum, alpha, limit, max_sweeps)
        order = jnp.argsort(centres)
        return Decomposition(_to_waves(spectra[order], time) * scale, centres[order], sweeps)

    # A CPU takes one signal at a time, which stays in its cache and is the same in any batch.
    found = lax.platform_dependent(
        *rows,
        cpu=lambda *rows: lax.map(lambda row: decompose(*row, cpu=True), rows),
        default=jax.vmap(functools.partial(decompose, cpu=False)),
    )
    return jax.tree.map(lambda x: x.reshape((*leading, *x.shape[1:])), found)


def _solve(
    spectrum: jax.Array,
    alpha: jax.Array,
    limit: jax.Array,
    max_sweeps: jax.Array,
    *,
    time: int,
    modes: int,
    tau: float,
    unroll: bool,
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Sweeps over one spectrum, [bins], until the squared change is at most `limit`.

    Returns:
        The modes' spectra, [modes, bins], their centres, [modes], and the number of sweeps.
    """
    frequencies = np.arange(len(spectrum), dtype=np.float32) / (2 * time)

    def update_mode(k: jax.Array, state: tuple) -> tuple:
        spectra, centres, residual, change = state
        offsets = frequencies - centres[k]
        penalty = alpha * offsets * offsets
        # The Wiener filter and the centre of power are both written as steps. Rounding errors
        # then shrink with the steps, so float32 stops where float64 would.
        step = (residual - penalty * spectra[k]) / (1 + penalty)
        spectra = spectra.at[k].add(step)
        power = spectra[k] ** 2
        energy, moment, moved = _totals(power, offsets * power, step * step)
        centres = centres.at[k].add(moment / jnp.where(energy > 0, energy, 1))
        return spectra, centres, residual - step, change + moved

    def sweep(state: tuple) -> tuple:
        spectra, centres, residual, dual, _, sweeps = state
        spectra, centres, residual, change = lax.fori_loop(
            0, modes, update_mode, (spectra, centres, residual, 0.0), unroll=unroll
        )
        if tau:  # The residual is the spectrum, less the modes, plus `dual`.
            ascent = tau / 2 * (residual - dual)
            residual, dual = residual + ascent, dual + ascent
        return spectra, centres, residual, dual, change, sweeps + 1

    def unfinished(state: tuple) -> jax.Array:
        *_, change, sweeps = state
        return (sweeps == 0) | (change > limit) & (sweeps < max_sweeps)

    spectra = jnp.zeros((modes, len(spectrum)), jnp.float32)
    centres = np.arange(modes, dtype=np.float32) / (2 * modes)
    start: tuple = spectra, centres, spectrum, spectra[0] if tau else None, 0.0, np.int32(0)
    end = lax.while_loop(unfinished, sweep, start)
    return end[0], end[1], end[-1]


def _totals(*vectors: jax.Array) -> tuple[jax.Array, ...]:
    """Sums each vector, first by adding slices of it, which every XLA version vectorises."""
    for count in _FOLDS:
        vectors = tuple(functools.reduce(lax.add, jnp.split(one, count)) for one in vectors)
    zeros = (np.float32(0),) * len(vectors)
    return lax.reduce(vectors, zeros, lambda a, b: tuple(map(lax.add, a, b)), (0,))


def _phases(time: int) -> np.ndarray:
    """Returns the phase factors, [time], of a mirrored signal's spectrum."""
    return np.exp(1j * np.pi * (0.5 - time // 2) / time * np.arange(time)).astype(np.complex64)


def _to_spectrum(signal: jax.Array) -> jax.Array:
    """Returns the real spectrum of a signal mirrored to twice its length, padded for `_FOLDS`."""
    time = len(signal)
    mirrored = jnp.pad(signal, (time // 2, time - time // 2), mode="symmetric")
    spectrum = (jnp.fft.rfft(mirrored)[:time] * _phases(time).conj()).real
    return jnp.pad(spectrum, (0, -time % math.prod(_FOLDS)))


def _to_waves(spectra: jax.Array, time: int) -> jax.Array:
    """Undoes `_to_spectrum` for each row. The last bin stands in for the Nyquist bin."""

    def invert(spectrum: jax.Array) -> jax.Array:
        turned = spectrum[:time] * _phases(time)
        return jnp.fft.irfft(jnp.append(turned, turned[-1].real))[time // 2 : time // 2 + time]

    return jax.vmap(invert)(spectra) if time <= _LONG else lax.map(invert, spectra)


def _as_one_kernel(function: Callable) -> Callable:
    """Asks XLA's CPU compiler for one native function, loops included.

    Each operation would otherwise be dispatched alone, which takes longer than its arithmetic.
    `function` must use nothing that XLA hands to a library: no FFT, product of matrices or
    `jnp.sum`. A `lax.reduce` of several arrays is safe.
    """
    return lambda *arguments: set_xla_metadata(
        jax.jit(function)(*arguments), xla_cpu_small_call="true", inlineable="false"
    )
