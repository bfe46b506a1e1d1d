"""The training step: a pure function of the state, the data and a key."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from jaxfd.types import Batch, PyTree

Metrics = dict[str, jax.Array]

# (what a feed supplied, step) -> batch
Draw = Callable[[PyTree, jax.Array], Batch]

# (params, batch_stats, batch, key) -> (loss, (new batch_stats, metrics))
Objective = Callable[[PyTree, PyTree, Batch, jax.Array], tuple[jax.Array, tuple[PyTree, Metrics]]]


class TrainState(NamedTuple):
    """All that changes during training."""

    step: jax.Array
    params: PyTree
    batch_stats: PyTree
    optimizer: PyTree

    @property
    def variables(self) -> PyTree:
        return {"params": self.params, "batch_stats": self.batch_stats}


# (state, data, key, count) -> (state after `count` more steps, their summed metrics)
Advance = Callable[[TrainState, PyTree, jax.Array, int], tuple[TrainState, Metrics]]


def initial_state(variables: PyTree, optimizer: optax.GradientTransformation) -> TrainState:
    params = variables["params"]
    return TrainState(jnp.zeros((), int), params, variables["batch_stats"], optimizer.init(params))


def make_advance(
    draw: Draw, objective: Objective, optimizer: optax.GradientTransformation
) -> Advance:
    """Compiles a loop of training steps, which uses up the state that it is given.

    One compilation serves every count and key. Each step's randomness comes from the key and
    the step's number, so the result does not depend on how the steps are grouped into calls.
    """

    @jax.jit
    def step(state: TrainState, data: PyTree, key: jax.Array) -> tuple[TrainState, Metrics]:
        (loss, (batch_stats, metrics)), grads = jax.value_and_grad(objective, has_aux=True)(
            state.params,
            state.batch_stats,
            draw(data, state.step),
            jax.random.fold_in(key, state.step),
        )
        updates, optimizer_state = optimizer.update(grads, state.optimizer, state.params)
        params = optax.apply_updates(state.params, updates)
        metrics = {"loss": loss, **metrics, "gradient_norm": optax.tree.norm(grads)}
        return TrainState(state.step + 1, params, batch_stats, optimizer_state), metrics

    def advance(
        state: TrainState, data: PyTree, key: jax.Array, count: int
    ) -> tuple[TrainState, Metrics]:
        def add_step(_: jax.Array, carry: tuple[TrainState, Metrics]) -> tuple[TrainState, Metrics]:
            state, metrics = step(carry[0], data, key)
            return state, optax.tree.add(carry[1], metrics)

        zeros = optax.tree.zeros_like(jax.eval_shape(step, state, data, key)[1])
        return jax.lax.fori_loop(0, count, add_step, (state, zeros))

    return jax.jit(advance, donate_argnums=0)
