"""Autoregressive models, x[t] + sum(a[i] x[t - i]) = e[t], of signals without their mean.

A constant signal gives zeros, and one that holds a NaN or an infinity gives NaN.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxfd.dsp.per_signal import (
    centre,
    check_at_least,
    check_signals,
    dot,
    map_signals,
    rescale,
    stored,
)

_METHODS = ("yule_walker", "burg")
_FREQUENCIES = (np.arange(16) + 0.5) / 32  # Of the spectrum's features, in cycles per sample.
_TINY = float(np.finfo(np.float32).tiny)
_Errors = tuple[jax.Array, jax.Array]  # Of forward and backward prediction.


class Autoregression(NamedTuple):
    """A fitted model. statsmodels gives the coefficients the opposite sign."""

    coefficients: jax.Array  # [..., order]
    reflections: jax.Array  # [..., order]
    variance: jax.Array  # Of the noise e, [...].


@partial(jax.jit, static_argnames="order")
def yule_walker(x: jax.Array, *, order: int) -> Autoregression:
    """Fits signals, [..., time], to their autocovariances, which divide by the whole length."""
    return _one_model(x, order, "yule_walker")


@partial(jax.jit, static_argnames="order")
def burg(x: jax.Array, *, order: int) -> Autoregression:
    """Fits signals, [..., time], by minimising forward and backward errors order by order."""
    return _one_model(x, order, "burg")


@partial(jax.jit, static_argnames="order")
def arma_features(x: jax.Array, *, order: int) -> jax.Array:
    """Returns the features in `arma_names(order)`: [..., time] to [..., 4 * order + 18].

    They are both methods' models, and the Yule-Walker spectrum's natural logarithm at 16
    frequencies. The name is the literature's; there is no moving-average part.
    """
    return _features(_fit(x, order, _METHODS)[0])


@partial(jax.jit, static_argnames="order")
def arma_features_by_order(x: jax.Array, *, order: int) -> jax.Array:
    """Returns the features of orders 1 to `order` from one pass, [..., order, 4 * order + 18].

    Row p - 1 holds order p, laid out as `arma_names(order)` with zeros for the lags beyond p.
    `arma_columns(p, highest=order)` picks out what `arma_features` gives at order p.
    """
    return jnp.moveaxis(_features(_fit(x, order, _METHODS)[1]), 0, -2)


def arma_names(order: int) -> tuple[str, ...]:
    """Names the columns of `arma_features`."""
    check_at_least(1, order=order)
    lags = range(1, order + 1)
    model = [*(f"a{lag}" for lag in lags), *(f"k{lag}" for lag in lags), "variance"]
    spectrum = [f"log_psd{j}" for j in range(len(_FREQUENCIES))]
    return (*(f"{method}_{name}" for method in _METHODS for name in model), *spectrum)


def arma_columns(order: int, *, highest: int) -> np.ndarray:
    """Returns where `arma_names(order)` lie among `arma_names(highest)`."""
    check_at_least(order, highest=highest)
    return np.flatnonzero(np.isin(arma_names(highest), arma_names(order)))


class _Fit(NamedTuple):
    """Models of one order, with an axis of methods before the lags and frequencies."""

    model: Autoregression
    response: jax.Array  # 1 + sum(a[i] z^-i) at the features' frequencies.


def _one_model(x: jax.Array, order: int, method: str) -> Autoregression:
    coefficients, reflections, variance = _fit(x, order, (method,))[0].model
    return Autoregression(coefficients[..., 0, :], reflections[..., 0, :], variance[..., 0])


def _features(fit: _Fit) -> jax.Array:
    coefficients, reflections, variance = fit.model
    models = jnp.concatenate([coefficients, reflections, variance[..., None]], axis=-1)
    response = fit.response[..., 0, :]
    gain = response.real**2 + response.imag**2
    spectrum = jnp.log(jnp.maximum(variance[..., :1], _TINY)) - jnp.log(jnp.maximum(gain, _TINY))
    return jnp.concatenate([*jnp.unstack(models, axis=-2), spectrum], axis=-1)


def _fit(x: jax.Array, order: int, methods: tuple[str, ...]) -> tuple[_Fit, _Fit]:
    """Returns the fit at `order`, and those at 1 to `order` along a new first axis."""
    check_at_least(1, order=order)
    check_signals(x, order + 1, f"An autoregression of order {order}")
    lattice = map_signals(partial(_lattice, order=order, methods=methods), x)
    reflections, variances = jnp.unstack(lattice, axis=-3)  # [..., order, methods] each.
    lags = np.arange(1, order + 1)
    delays = np.exp(-2j * np.pi * lags[:, None] * _FREQUENCIES).astype(np.complex64)

    def step_up(state: tuple[_Fit, jax.Array], inputs: Any) -> tuple[tuple[_Fit, jax.Array], _Fit]:
        (((a, _, _), response), backward), (k, variance, lag, delay) = state, inputs
        k = k[..., None]
        model = Autoregression(a + k * backward, jnp.where(lags <= lag, every, 0), variance)
        fit = _Fit(model, response + k * delay * response.conj())
        return (fit, jnp.concatenate([k, (backward + k * a)[..., :-1]], axis=-1)), fit

    every = jnp.swapaxes(reflections, -1, -2)
    zeros = jnp.zeros_like(every)
    flat = jnp.ones((*every.shape[:-1], len(_FREQUENCIES)), jnp.complex64)
    start = _Fit(Autoregression(zeros, zeros, zeros[..., 0]), flat), zeros + (lags == 1)
    inputs = jnp.moveaxis(reflections, -2, 0), jnp.moveaxis(variances, -2, 0), lags, delays
    (last, _), fits = lax.scan(step_up, start, inputs)
    return last, fits


def _lattice(signal: jax.Array, *, order: int, methods: tuple[str, ...]) -> jax.Array:
    """Returns reflection coefficients and noise variances, [2, order, methods].

    Yule-Walker's estimate is Burg's on the signal with `order` zeros at each end. Filtering the
    samples keeps the digits that float32 autocovariances lose on narrow-band signals.
    """
    scaled, unit = rescale(signal)
    scaled, time = centre(scaled), len(signal)
    margins = [order * (method == "yule_walker") for method in methods]
    rows = jnp.stack([jnp.pad(scaled, (margin, 2 * order - margin)) for margin in margins])
    lengths, t = time + 2 * np.array(margins)[:, None], jnp.arange(time + 2 * order)
    signs = jnp.array([-1.0, 1.0])[:, None, None]

    def align(forward: jax.Array, backward: jax.Array, lag: jax.Array | int) -> _Errors:
        return jnp.pad(forward[:, 1:], ((0, 0), (0, 1))), jnp.where(t < lengths - lag, backward, 0)

    def step(state: tuple[_Errors, jax.Array], lag: jax.Array) -> Any:
        (f, b), variance = state
        # The energies of f - b and f + b give k within [-1, 1], and 1 - k^2 without cancellation.
        apart, together = _energies(f + signs * b)
        energy = jnp.maximum(apart + together, _TINY)
        k = (apart - together) / energy
        variance *= 4 * (apart / energy) * (together / energy)
        errors = align(f + k[:, None] * b, b + k[:, None] * f, lag + 1)
        return (errors, variance), (k, variance)

    power = jnp.full(len(methods), jnp.mean(scaled**2) * unit * unit)
    lags = jnp.arange(1, order + 1)
    return jnp.stack(lax.scan(step, (align(rows, rows, 1), power), lags, unroll=2)[1])


def _energies(errors: jax.Array) -> jax.Array:
    """Sums squares over the last axis, in the spelling that this JAX vectorises on a CPU."""
    *leading, time = errors.shape
    if jax.__version_info__ < (0, 11):
        return dot(jnp.ones(time), (errors**2).reshape(-1, time).T).reshape(leading)
    return stored(errors**2).sum(axis=-1)
