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
    check_at_least,
    check_signals,
)

_METHODS = ("yule_walker", "burg")
_FREQUENCIES = (np.arange(16) + 0.5) / 32  # Of the spectrum's features, in cycles per sample.
_ROUNDING = 1e-12  # An error with less than this share of the energy is not modelled further.
_TINY = float(np.finfo(np.float32).tiny)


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
    reflections, variances = _reflections(x, order, methods)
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


def _reflections(x: jax.Array, order: int, methods: tuple[str, ...]) -> tuple[jax.Array, jax.Array]:
    """Returns reflection coefficients and noise variances, each [..., order, methods].

    Working from autocovariances passes over the samples once, instead of once for each order. It
    takes float64, since it squares a narrow-band signal's range of levels.
    """
    *leading, time = x.shape
    with jax.enable_x64(True):
        rows, summary = x.astype(jnp.float32).reshape(-1, time), partial(_summary, order=order)
        # A CPU takes one signal at a time, which stays in its cache.
        sums, ends = lax.platform_dependent(
            rows, cpu=partial(lax.map, summary), default=jax.vmap(summary)
        )
        sums, ends = sums.T, ends.T
        k = jnp.stack([_lattice(sums, ends if one == "burg" else None) for one in methods], -1)
        variances = sums[0, :, None] / time * jnp.cumprod((1 - k) * (1 + k), axis=0)
        found = (one.astype(jnp.float32).swapaxes(0, 1) for one in (k, variances))
        reflections, variances = (one.reshape(*leading, order, len(methods)) for one in found)
    return reflections, variances


def _summary(signal: jax.Array, *, order: int) -> tuple[jax.Array, jax.Array]:
    """Returns a signal's sums of x[t] x[t + lag] for lags 0 to `order`, and its ends.

    In blocks of `order` samples, those sums are the diagonals of one matrix product.
    """
    signal = signal.astype(jnp.float64) - signal[0]  # So that a constant gives exact zeros.
    signal -= signal @ jnp.ones_like(signal) / len(signal)
    blocks = jnp.pad(signal, (0, -len(signal) % order + order)).reshape(-1, order)
    products = blocks[:-1].T @ jnp.concatenate([blocks[:-1], blocks[1:]], axis=1)
    # Rows that are one longer shift each by one, which turns diagonals into columns.
    skewed = jnp.pad(products.ravel(), (0, order)).reshape(order, -1)[:, : order + 1]
    ends = jnp.concatenate([signal[-order:], jnp.zeros(order), signal[:order]])
    return jnp.ones(order) @ skewed, ends


def _lattice(sums: jax.Array, ends: jax.Array | None) -> jax.Array:
    """Returns reflection coefficients, [order, n], from lagged sums, [order + 1, n].

    It follows the correlations of the forward errors, with themselves and with the backward ones,
    for a signal with zeros around it. That is Yule-Walker's estimate. Burg's leaves out the errors
    that reach past the signal, which come from filtering its `ends`: the last samples, as many
    zeros, and the first samples, [3 * order, n].
    """
    order = len(sums) - 1
    t = jnp.arange(3 * order)[:, None]

    def step(state: Any, lag: jax.Array) -> Any:
        own, cross, errors = state
        cross = jnp.pad(cross[1:], ((0, 1), (0, 0)))  # The backward errors fall one behind.
        product, energy = cross[order], 2 * own[order]
        if errors:
            f, b = errors[0], jnp.pad(errors[1][:-1], ((1, 0), (0, 0)))
            outside = (t >= order) & (t < 2 * order + lag)
            product -= jnp.where(outside, f * b, 0).sum(0)
            energy -= jnp.where(outside, f * f + b * b, 0).sum(0)
        exhausted = energy <= _ROUNDING * jnp.maximum(own[order], sums[0])
        k = jnp.where(exhausted, 0, jnp.clip(-2 * product / energy, -1, 1))
        own, cross = (
            (1 + k * k) * own + k * (cross + cross[::-1]),
            cross + 2 * k * own + k * k * cross[::-1],
        )
        return (own, cross, errors and (f + k * b, b + k * f)), k

    lagged = jnp.concatenate([sums[:0:-1], sums])
    start = lagged, lagged, () if ends is None else (ends, ends)
    return lax.scan(step, start, jnp.arange(1, order + 1))[1]
