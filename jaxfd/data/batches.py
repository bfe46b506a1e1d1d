"""Which windows a training step sees, and how they are prepared.

Both are pure functions of a key and the step's number. The two feeds differ only in how they
fetch the samples in between, so they give the same batches, and neither has state to save.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from jaxfd.data.front_end import FrontEnd
from jaxfd.dsp.augment import Augmentation, augment
from jaxfd.types import Batch, PyTree, Recording

# step -> (what the feed's `draw` reads, the first later step that needs a new supply)
Supply = Callable[[int], tuple[PyTree, int]]


class Plan(NamedTuple):
    """The arrays that decide a run's batches."""

    key: jax.Array  # As raw key data, which TensorFlow can hold too.
    length: jax.Array  # [stretches]
    label: jax.Array  # [stretches]
    cumulative: jax.Array  # [stretches], the chance of drawing this stretch or an earlier one
    fitted: PyTree  # The front end's statistics.


class Picks(NamedTuple):
    """The windows of one batch. Every field has a row for each."""

    stretch: jax.Array
    offset: jax.Array  # The first sample, within the stretch.
    key: jax.Array  # Raw key data for the window's augmentation.


@dataclass(frozen=True)
class Recipe:
    """The settings that decide a run's batches."""

    batch_size: int
    window: int
    balanced: bool
    augmentation: Augmentation
    front_end: FrontEnd

    @classmethod
    def from_config(cls, config: ConfigDict) -> "Recipe":
        return cls(
            config.train.batch_size,
            config.data.window,
            config.train.balanced,
            Augmentation(**config.augment),
            FrontEnd.from_config(config),
        )

    @property
    def span(self) -> int:
        """How many samples a feed fetches for each window."""
        return self.augmentation.span(self.window)

    def plan(
        self, key: jax.Array, stretches: Sequence[Recording], classes: Sequence[str], fitted: PyTree
    ) -> Plan:
        """Weights stretches by length; if `balanced`, so that all classes are equally likely."""
        lengths = np.array([one.length for one in stretches])
        labels = np.array([classes.index(one.label) for one in stretches])
        weights = lengths / np.bincount(labels, lengths)[labels] if self.balanced else lengths
        cumulative = np.cumsum(weights) / weights.sum()
        return Plan(
            *jax.device_put((jax.random.key_data(key), lengths, labels, cumulative, fitted))
        )

    def pick(self, plan: Plan, step: jax.Array) -> Picks:
        """Draws stretches with replacement, and any position within each."""
        key = jax.random.fold_in(jax.random.wrap_key_data(plan.key), step)
        stretch_key, offset_key, augment_key = jax.random.split(key, 3)
        shape = (self.batch_size,)
        stretch = jnp.searchsorted(plan.cumulative, jax.random.uniform(stretch_key, shape), "right")
        offset = jax.random.randint(offset_key, shape, 0, plan.length[stretch] - self.window + 1)
        return Picks(stretch, offset, jax.random.key_data(jax.random.split(augment_key, shape)))

    def prepare(self, plan: Plan, picks: Picks, sources: jax.Array) -> Batch:
        """Augments the fetched samples, [batch, span, channels], and applies the front end.

        Samples past the end of a window's stretch may be anything; they are not read.
        """
        available = jnp.minimum(plan.length[picks.stretch] - picks.offset, self.span)
        change = jax.vmap(partial(augment, window=self.window, limits=self.augmentation))
        windows = change(jax.random.wrap_key_data(picks.key), sources, available)
        return Batch(self.front_end(plan.fitted, windows), plan.label[picks.stretch])
