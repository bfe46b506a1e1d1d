"""SoVMD: chooses VMD's penalty, and if wanted its number of modes, by particle swarm."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxfd.dsp.envelope import envelope
from jaxfd.dsp.per_signal import check_at_least, check_signals, rescale
from jaxfd.dsp.vmd import map_on_cores, vmd
from jaxfd.errors import UserError

_INERTIA = 0.7
_PULL = 1.5  # Towards a particle's own best position, and towards the swarm's.
_ALPHA_STEP = 0.02  # The grid's greatest spacing in ln(alpha).


class Setting(NamedTuple):
    """Arguments for `vmd`, and their mean `decomposition_cost` over the windows searched."""

    alpha: float
    modes: int
    cost: float


@functools.partial(jax.jit, static_argnames="modes")
def decomposition_cost(windows: ArrayLike, *, modes: int, alpha: ArrayLike) -> jax.Array:
    """Returns the modes' mean envelope entropy, from 0 to 1, plus the share of energy left over.

    Windows are standardised first. A constant one costs 1, like any flat envelope.

    Args:
        windows: Samples, [..., time].
        modes: How many modes to extract.
        alpha: The bandwidth penalty; broadcast to the leading axes.

    Returns:
        The cost of each window, [...].
    """
    signals = jnp.vectorize(rescale, signature="(t)->(t),()")(jnp.asarray(windows, jnp.float32))[0]
    signals -= signals.mean(-1, keepdims=True)
    deviation = signals.std(-1, keepdims=True)
    signals /= jnp.where(deviation > 0, deviation, 1)
    found = vmd(signals, modes=modes, alpha=alpha).modes
    envelopes = envelope(found) + 1e-20  # So that a silent mode's is flat.
    shares = envelopes / envelopes.sum(-1, keepdims=True)
    entropy = -jnp.sum(shares * jnp.log(shares), -1) / np.log(signals.shape[-1])
    return entropy.mean(-1) + jnp.mean((signals - found.sum(-2)) ** 2, -1)


def search_parameters(
    key: jax.Array,
    windows: ArrayLike,
    *,
    modes: tuple[int, int] = (10, 10),
    alpha: tuple[float, float] = (200.0, 5000.0),
    particles: int = 10,
    iterations: int = 15,
) -> Setting:
    """Returns the one setting with the least mean `decomposition_cost` that the swarm finds.

    Particles move freely, but are scored at the nearest point of a grid, whose alphas are at most
    2% apart and include both bounds. No point is scored twice.

    Args:
        key: Draws the swarm's start and its pulls.
        windows: Training windows of all classes, [n, time].
        modes: The least and the greatest number of modes.
        alpha: The least and the greatest bandwidth penalty, searched on a log scale.
        particles: The size of the swarm.
        iterations: How often the swarm moves after its start.
    """
    rows = jnp.asarray(windows)
    if rows.ndim != 2 or len(rows) == 0:
        raise UserError(f"The search needs windows as [n, time], not shape {rows.shape}.")
    check_signals(rows, 2, "The search")
    if not np.isfinite(rows).all():
        raise UserError("The search needs finite windows, but they hold NaN or infinity.")
    if not 1 <= modes[0] <= modes[1]:
        raise UserError(f"The range of modes needs 1 <= least <= greatest, not {modes}.")
    if not 0 < alpha[0] <= alpha[1] < np.inf:
        raise UserError(f"The range of alpha needs 0 < least <= greatest, not {alpha}.")
    check_at_least(1, particles=particles)
    check_at_least(0, iterations=iterations)
    alphas = np.geomspace(*alpha, 1 + int(np.ceil(np.log(alpha[1] / alpha[0]) / _ALPHA_STEP)))
    counts = range(modes[0], modes[1] + 1)

    @functools.cache
    def setting_at(alpha_index: int, count_index: int) -> Setting:
        penalty, count = float(alphas[alpha_index]), counts[count_index]
        costs = map_on_cores(
            lambda window, alpha: decomposition_cost(window, modes=count, alpha=alpha),
            rows,
            penalty,
        )
        return Setting(penalty, count, float(np.mean(np.asarray(costs, np.float64))))

    grid = (len(alphas), len(counts))
    best = _swarm(key, lambda *point: setting_at(*point).cost, grid, particles, iterations)
    return setting_at(*best)


def _swarm(
    key: jax.Array,
    cost: Callable[..., float],
    grid: tuple[int, ...],
    particles: int,
    iterations: int,
) -> list[int]:
    """Returns the best indices found into a grid of the given shape, for `cost(*indices)`."""
    draws = np.asarray(jax.random.uniform(key, (1 + iterations, 2, particles, len(grid))))
    sizes = np.array(grid)

    def indices(position: np.ndarray) -> list[int]:
        """Gives each index an equal share of the unit interval."""
        return np.minimum(position * sizes, sizes - 1).astype(int).tolist()

    def score(positions: np.ndarray) -> np.ndarray:
        return np.array([cost(*indices(position)) for position in positions])

    positions = own_best = draws[0, 0]
    velocities = np.zeros_like(positions)
    own_cost = score(positions)
    for own_pull, swarm_pull in _PULL * draws[1:]:
        velocities = (
            _INERTIA * velocities
            + own_pull * (own_best - positions)
            + swarm_pull * (own_best[own_cost.argmin()] - positions)
        )
        positions = np.clip(positions + velocities, 0, 1)
        costs = score(positions)
        own_best = np.where((costs < own_cost)[:, None], positions, own_best)
        own_cost = np.minimum(costs, own_cost)
    return indices(own_best[own_cost.argmin()])
