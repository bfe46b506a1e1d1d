"""Joins the compiled loop to a feed, and holds the state on the devices."""

import time

import jax
import numpy as np

from jaxfd.data.batches import Supplied, Supply
from jaxfd.training import hosts
from jaxfd.training.devices import Spread
from jaxfd.training.optimizers import Rates
from jaxfd.training.step import Keys, TrainState


class Stepper:
    """Takes steps on whatever the feed supplies, and notes where the time goes.

    Attributes:
        step: How many steps the state has had.
        timings: Seconds in `steps`, with their compilation; in the first supply, `feed_start`;
            and waiting for later ones, `feed_wait`.
    """

    def __init__(self, spread: Spread, supply: Supply, keys: Keys, rates: Rates) -> None:
        self._spread, self._supply, self._keys, self._rates = spread, supply, keys, rates
        self._placed, self._needs_supply_at = Supplied(), 0
        self.timings = dict.fromkeys(("steps", "feed_start", "feed_wait"), 0.0)

    def start(self, state: TrainState) -> None:
        """Puts the writer's state, which has an axis for the seeds, on every device."""
        state = hosts.from_writer(state)
        self.step = int(state.step[0])
        self._state = self._spread.replicate(state)

    def state(self) -> TrainState:
        """Returns a copy, because the next steps reuse the state's memory."""
        return jax.tree.map(np.array, self._state)

    def take(self, count: int) -> dict[str, np.ndarray]:
        """Takes `count` more steps, and returns their mean metrics, each [seeds]."""
        last, sums = self.step + count, []
        while self.step < last:
            asked = time.perf_counter()
            if self.step >= self._needs_supply_at:
                supplied, self._needs_supply_at = self._supply(self.step)
                self._placed = self._spread.place(supplied)
                del supplied
            ready, stop = time.perf_counter(), min(self._needs_supply_at, last)
            self._state, summed = self._spread(
                self._state, self._placed, self._keys, self._rates, stop - self.step
            )
            sums.append(jax.device_get(summed))
            self.timings["feed_wait" if self.timings["steps"] else "feed_start"] += ready - asked
            self.timings["steps"] += time.perf_counter() - ready
            self.step = stop
        return jax.tree.map(lambda *parts: np.sum(parts, axis=0, dtype=float) / count, *sums)
