"""Joins the compiled loop to a feed."""

import time
from dataclasses import dataclass, field

import jax

from jaxfd.data.batches import Supply
from jaxfd.training.step import Advance, TrainState


@dataclass
class Stepper:
    """Takes steps on whatever the feed supplies, and notes where the time goes.

    Attributes:
        timings: Seconds in `steps`, with their compilation; in the first supply, `feed_start`;
            and waiting for later ones, `feed_wait`.
    """

    advance: Advance
    supply: Supply
    key: jax.Array
    timings: dict[str, float] = field(
        default_factory=lambda: dict.fromkeys(("steps", "feed_start", "feed_wait"), 0.0)
    )

    def take(self, state: TrainState, count: int) -> tuple[TrainState, dict[str, float]]:
        """Returns the state after `count` more steps, and their mean metrics."""
        step = int(state.step)
        last, sums = step + count, []
        while step < last:
            asked = time.perf_counter()
            data, stop = self.supply(step)
            supplied = time.perf_counter()
            state, summed = self.advance(state, data, self.key, min(stop, last) - step)
            sums.append(jax.device_get(summed))
            self.timings["feed_wait" if self.timings["steps"] else "feed_start"] += supplied - asked
            self.timings["steps"] += time.perf_counter() - supplied
            step = stop
        return state, {name: sum(float(one[name]) for one in sums) / count for name in sums[0]}
