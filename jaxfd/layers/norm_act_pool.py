"""Batch norm, activation and max-pooling as one layer."""

from collections.abc import Callable
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxfd.layers.activations import Activation
from jaxfd.layers.batch_norm import BatchNorm
from jaxfd.layers.pooling import maximum, pools


class NormActPool(BatchNorm):
    """Computes max_pool(activation(batch_norm(x))), with most of the work at the pooled size.

    Batch norm is affine and no activation has a peak, so a pool is won by its largest or its
    smallest input. Only that winner is normalised, activated and differentiated.
    """

    activation: str
    pool: int

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        """[batch, time, channels] -> [batch, time // pool, channels], less the remainder."""
        gain, shift = self.gain_and_shift(x, train)
        activation = Activation(self.activation, train, name="activation")
        if activation.random:
            return maximum(pools(activation(x * gain + shift), self.pool), axis=2).astype(x.dtype)

        members = _members(jax.lax.stop_gradient(x), self.pool)
        (high, high_at), (low, low_at) = _best(members, jnp.greater), _best(members, jnp.less)
        high_wins = activation(high * gain + shift) >= activation(low * gain + shift)
        winner = _take(x, jnp.where(high_wins, high_at, low_at), self.pool, x.shape[1])
        return activation(winner * gain + shift).astype(x.dtype)


def _members(x: jax.Array, pool: int) -> list[jax.Array]:
    """Returns each pool's first members, its second, and so on. XLA fuses these; a reduce, not."""
    return [pools(x, pool)[:, :, index] for index in range(pool)]


def _best(members: list[jax.Array], beats: Callable[..., jax.Array]) -> tuple[jax.Array, jax.Array]:
    """Returns each pool's best member and its place. The first wins a tie."""
    best, place = members[0], jnp.zeros(members[0].shape, jnp.int8)
    for index, member in enumerate(members[1:], 1):
        wins = beats(member, best)
        best, place = jnp.where(wins, member, best), jnp.where(wins, index, place)
    return best, place


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _take(x: jax.Array, place: jax.Array, pool: int, time: int) -> jax.Array:
    """Returns each pool's member at `place`. For why it goes by place, see `maximum`."""
    taken, *others = _members(x, pool)
    for index, member in enumerate(others, 1):
        taken = jnp.where(place == index, member, taken)
    return taken


def _take_backward(
    pool: int, time: int, place: jax.Array, gradient: jax.Array
) -> tuple[jax.Array, None]:
    won = place[:, :, None] == jnp.arange(pool, dtype=place.dtype)[:, None]
    spread = jnp.where(won, gradient[:, :, None], 0).reshape(len(place), -1, place.shape[-1])
    return jnp.pad(spread, ((0, 0), (0, time % pool), (0, 0))), None


_take.defvjp(lambda x, place, *sizes: (_take(x, place, *sizes), place), _take_backward)
