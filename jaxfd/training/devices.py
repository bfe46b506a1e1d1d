"""Spreads a loop of steps over devices with `pmap`, and over seeds with `vmap`."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxfd.data.batches import Supplied
from jaxfd.errors import UserError
from jaxfd.layers.batch_axis import AXIS
from jaxfd.training.optimizers import Rates
from jaxfd.training.step import Advance, Keys, Metrics, TrainState
from jaxfd.types import PyTree

_ROWS = 2  # The axis of a supplied block that holds the batch's rows.


def devices_per_host(batch_size: int) -> int:
    """Returns the most devices of each host that can share a batch equally."""
    rows, remainder = divmod(batch_size, jax.process_count())
    if remainder:
        raise UserError(
            f"train.batch_size={batch_size} must divide among {jax.process_count()} hosts."
        )
    return max(count for count in range(1, jax.local_device_count() + 1) if rows % count == 0)


class Spread:
    """An `Advance` for several seeds on all devices. It compiles once for each set of shapes.

    The state is the same on every device. Its arrays, the keys and the metrics have a first axis
    for the seeds. A call uses up the state that it is given.
    """

    def __init__(self, advance: Advance, batch_size: int) -> None:
        self._local = devices_per_host(batch_size)
        hosts = range(jax.process_count())
        devices = [one for host in hosts for one in jax.local_devices(host)[: self._local]]
        self.devices = len(devices)
        self._mesh = Mesh(np.array(jax.local_devices()[: self._local]), (AXIS,))
        self._advance = jax.pmap(
            _over_seeds(advance),
            AXIS,
            in_axes=(None, Supplied(None, _ROWS), 0, None, None),  # type: ignore[arg-type]
            out_axes=None,
            devices=devices,
            donate_argnums=0,
        )

    def replicate(self, values: PyTree) -> PyTree:
        """Copies arrays to each of this host's devices."""
        return jax.device_put(values, NamedSharding(self._mesh, PartitionSpec()))

    def place(self, supplied: Supplied) -> Supplied:
        """Gives each of this host's devices all that is shared, and its own rows of the block."""

        def divide(field: np.ndarray) -> jax.Array:
            parts = field.reshape(*field.shape[:_ROWS], self._local, -1, *field.shape[_ROWS + 1 :])
            spec = PartitionSpec(*[None] * _ROWS, AXIS)
            return jax.device_put(parts, NamedSharding(self._mesh, spec))

        return Supplied(self.replicate(supplied.shared), jax.tree.map(divide, supplied.block))

    def __call__(
        self, state: TrainState, placed: Supplied, keys: Keys, rates: Rates, count: int
    ) -> tuple[TrainState, Metrics]:
        # pmap needs an argument with an axis for the devices, and there may be no block.
        copies = jax.tree.map(lambda key: np.stack([key] * self._local), keys)
        return self._advance(state, placed, copies, rates, count)


def _over_seeds(advance: Advance) -> Callable[..., Any]:
    def mapped(state: TrainState, supplied: Supplied, keys: Keys, *numbers: Any) -> Any:
        def one_seed(state: TrainState, block: PyTree, keys: Keys) -> Any:
            return advance(state, Supplied(supplied.shared, block), keys, *numbers)

        own = state, supplied.block, keys
        if len(keys.data) > 1:
            return jax.vmap(one_seed)(*own)
        # An axis of one would still turn every matrix product into a slower, batched one.
        outputs = one_seed(*jax.tree.map(lambda array: array[0], own))
        return jax.tree.map(lambda array: array[None], outputs)

    return mapped
