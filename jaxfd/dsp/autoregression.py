"""Autoregressive models, x[t] + sum(a[i] x[t - i]) = e[t], of signals without their mean.

A constant signal gives zeros, and one that holds a NaN or an infinity gives NaN.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxfd.dsp.per_signal import centre, check_at_least, check_signals, dot, map_signals, rescale

_METHODS = ("yule_walker", "burg")
_FREQUENCIES = (np.arange(16) + 0.5) / 32  # Of the spectrum's features, in cycles per sample.
_TINY = float(np.finfo(np.float32).tiny)


class Autoregression(NamedTuple):
    """A fitted model. statsmodels gives the coefficients the opposite sign."""

    coefficients: jax.Array  # [..., order]
    reflections: jax.Array  # [..., order]
    variance: jax.Array  # Of the noise e, [...].


@partial(jax.jit, static_argnames="order")
def yule_walker(x: jax.Array, *, order: int) -> Autoregression:
    """Fits signals, [..., time], to their autocovariances, which divide by the whole length."""
    return Autoregression(*(part[-1] for part in _fit_orders(x, order, "yule_walker")))


@partial(jax.jit, static_argnames="order")
def burg(x: jax.Array, *, order: int) -> Autoregression:
    """Fits signals, [..., time], by minimising forward and backward errors order by order."""
    return Autoregression(*(part[-1] for part in _fit_orders(x, order, "burg")))


@partial(jax.jit, static_argnames="order")
def arma_features(x: jax.Array, *, order: int) -> jax.Array:
    """Returns the features in `arma_names(order)`: [..., time] to [..., 4 * order + 18].

    They are both methods' models, and the Yule-Walker spectrum's natural logarithm at 16
    frequencies. The name is the literature's; there is no moving-average part.
    """
    return arma_features_by_order(x, order=order)[..., -1, :]


@partial(jax.jit, static_argnames="order")
def arma_features_by_order(x: jax.Array, *, order: int) -> jax.Array:
    """Returns the features of orders 1 to `order` from one pass, [..., order, 4 * order + 18].

    Row p - 1 holds order p, laid out as `arma_names(order)` with zeros for the lags beyond p.
    `arma_columns(p, highest=order)` picks out what `arma_features` gives at order p.
    """
    models = [_fit_orders(x, order, method) for method in _METHODS]
    parts = [part for a, k, variance in models for part in (a, k, variance[..., None])]
    return jnp.moveaxis(jnp.concatenate([*parts, _log_spectrum(models[0])], axis=-1), 0, -2)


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


def _fit_orders(x: jax.Array, order: int, method: str) -> Autoregression:
    """Returns the models of orders 1 to `order` along a new first axis, padded with zeros."""
    check_at_least(1, order=order)
    check_signals(x, order + 1, f"An autoregression of order {order}")
    fitted = map_signals(partial(_lattice, order=order, method=method), x)
    power, reflections = fitted[..., 0], fitted[..., 1:]
    lags = jnp.arange(order)

    def step(state, inputs):
        a, reverse, variance = state
        k, lag = inputs
        reverse = jnp.concatenate([jnp.zeros_like(reverse[..., :1]), reverse[..., :-1]], axis=-1)
        a, reverse = a + k[..., None] * reverse, reverse + k[..., None] * a
        variance *= (1 - k) * (1 + k)
        return (a, reverse, variance), Autoregression(
            a[..., 1:], reflections * (lags <= lag), variance
        )

    one = jnp.zeros_like(fitted).at[..., 0].set(1)
    return lax.scan(step, (one, one, power), (jnp.moveaxis(reflections, -1, 0), lags))[1]


def _lattice(signal: jax.Array, *, order: int, method: str) -> jax.Array:
    scaled, unit = rescale(signal)
    scaled = centre(scaled)
    time = len(signal)
    padded = jnp.pad(scaled, (0, order))
    t = jnp.arange(time + order)

    def step(errors, lag):
        f, b = errors
        b = jnp.pad(b[:-1], (1, 0))
        if method == "burg":
            f, b = (jnp.where((t >= lag) & (t < time), e, 0) for e in (f, b))
        k = jnp.clip(-2 * dot(f, b) / jnp.maximum(dot(f, f) + dot(b, b), _TINY), -1, 1)
        return (f + k * b, b + k * f), k

    _, reflections = lax.scan(step, (padded, padded), jnp.arange(1, order + 1))
    return jnp.append(dot(scaled, scaled) / time * unit * unit, reflections)


def _log_spectrum(model: Autoregression) -> jax.Array:
    angles = 2 * np.pi * np.arange(1, model.coefficients.shape[-1] + 1)[:, None] * _FREQUENCIES
    real, imaginary = (
        1 + dot(model.coefficients, np.cos(angles)),
        dot(model.coefficients, np.sin(angles)),
    )
    return jnp.log(jnp.maximum(model.variance, _TINY))[..., None] - jnp.log(
        jnp.maximum(real**2 + imaginary**2, _TINY)
    )
