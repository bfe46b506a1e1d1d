"""Self-attention within windows of a map, plain or shifted (Liu et al., 2021)."""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxfd.layers.fence import fence
from jaxfd.layers.linear import TokenDense
from jaxfd.layers.products import row_sums


class WindowAttention(nn.Module):
    """Lets each token of [batch, rows, columns, channels] attend to those in its window.

    The map may have any size. Windows that reach past its edge hold fewer tokens.

    Attributes:
        heads: Each takes an equal share of the channels.
        window: Tokens along a window's side.
        shifted: Whether the windows are moved by half a side, along each axis that has
            several.
    """

    heads: int
    window: int = 4
    shifted: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        batch, channels = x.shape[0], x.shape[-1]
        rows, columns = (_Axis(length, self.window, self.shifted) for length in x.shape[1:3])
        x = jnp.pad(x, ((0, 0), rows.padding, columns.padding, (0, 0)))
        x = jnp.roll(x, (-rows.shift, -columns.shift), (1, 2))

        projected = TokenDense(3 * channels, name="projection")(fence(x).reshape(-1, channels))
        grid = batch, rows.count, rows.size, columns.count, columns.size, self.heads, -1
        order = 5, 0, 1, 3, 2, 4, 6  # Heads, batch, windows, their tokens, and channels.
        query, key, value = jnp.split(projected, 3, axis=1)
        query *= (channels // self.heads) ** -0.5
        parts = [fence(one.reshape(grid).transpose(order)) for one in (query, key, value)]
        bias = self._bias(rows, columns)
        windows = (one.reshape(self.heads, batch, *bias.shape[2:4], -1) for one in parts)
        attended = _attend(*windows, bias)
        attended = fence(attended.reshape(parts[0].shape).transpose(np.argsort(order)))

        y = TokenDense(channels, name="merge")(attended.reshape(-1, channels)).reshape(x.shape)
        y = jnp.roll(fence(y), (rows.shift, columns.shift), (1, 2))
        return y[:, : rows.length, : columns.length]

    def _bias(self, rows: "_Axis", columns: "_Axis") -> jax.Array:
        """Returns what is added to the scores, [heads, 1, windows, tokens, tokens]."""
        span = 2 * self.window - 1
        table = self.param("bias", nn.initializers.normal(0.02), (span**2, self.heads))
        row, column = np.indices((rows.size, columns.size)).reshape(2, -1)
        offsets = (row[:, None] - row) * span + column[:, None] - column
        allowed = np.kron(rows.together(), columns.together())
        return jnp.where(allowed, table.T[:, None, None, offsets + span**2 // 2], -jnp.inf)


@dataclass(frozen=True)
class _Axis:
    """How an axis is cut: it is padded to whole windows, then rolled back by the shift."""

    length: int
    window: int
    shifted: bool

    @property
    def size(self) -> int:
        return min(self.window, self.length)

    @property
    def count(self) -> int:
        return -(-self.length // self.size)

    @property
    def padding(self) -> tuple[int, int]:
        return 0, -self.length % self.size

    @property
    def shift(self) -> int:
        return self.window // 2 if self.shifted and self.count > 1 else 0

    def together(self) -> np.ndarray:
        """Returns which places may attend to each other, [count, size, size].

        Padding keeps to itself, and so does what the roll brought round from the other end.
        """
        regions = np.pad(1 + (np.arange(self.length) < self.shift), self.padding)
        regions = np.roll(regions, -self.shift).reshape(self.count, self.size)
        return regions[:, :, None] == regions[:, None, :]


@jax.custom_vjp
def _attend(query: jax.Array, key: jax.Array, value: jax.Array, bias: jax.Array) -> jax.Array:
    """Attention on [heads, batch, windows, tokens, width], with one bias for the whole batch."""
    return _attend_forward(query, key, value, bias)[0]


def _attend_forward(
    query: jax.Array, key: jax.Array, value: jax.Array, bias: jax.Array
) -> tuple[jax.Array, tuple[jax.Array, ...]]:
    scores = (query @ key.mT).astype(jnp.float32) + bias
    powers = jnp.exp(scores - scores.max(-1, keepdims=True))
    weights = (powers * (1 / row_sums(powers))).astype(value.dtype)
    return weights @ value, (query, key, value, weights)


def _attend_backward(saved: tuple[jax.Array, ...], gradient: jax.Array) -> tuple[jax.Array, ...]:
    query, key, value, weights = saved
    gradient = fence(gradient)
    of_weights = (gradient @ value.mT).astype(jnp.float32)
    of_scores = weights * (of_weights - row_sums(weights * of_weights))
    of_products = fence(of_scores.astype(query.dtype))
    # Matrices this small are faster to transpose first than to read across.
    of_key, of_value = fence(of_products.mT) @ query, fence(weights.mT) @ gradient
    return of_products @ key, of_key, of_value, of_products.sum(1, jnp.float32, keepdims=True)


_attend.defvjp(_attend_forward, _attend_backward)
