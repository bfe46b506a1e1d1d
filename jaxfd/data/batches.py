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


class Supplied(NamedTuple):
    """What a feed hands to the compiled loop, for its `draw` to read."""

    shared: PyTree = None  # The same for every seed and device.
    block: Batch | None = None  # Each field is [seeds, steps, this host's rows, ...].


# step -> (what serves that step, the first later step that needs a new supply)
Supply = Callable[[int], tuple[Supplied, int]]


class Plan(NamedTuple):
    """The numbers that decide a run's batches. They are traced, so changing them is free."""

    length: np.ndarray  # [stretches]
    label: np.ndarray  # [stretches]
    cumulative: np.ndarray  # [stretches], the chance of drawing this stretch or an earlier one
    limits: Augmentation
    fitted: PyTree  # The front end's statistics.


class Picks(NamedTuple):
    """The windows of one batch. Every field has a row for each."""

    stretch: jax.Array
    offset: jax.Array  # The first sample, within the stretch.
    key: jax.Array  # Raw key data for the window's augmentation.

    def part(self, index: jax.Array | int, parts: int) -> "Picks":
        """Returns the rows that one of several devices or hosts works on."""
        return Picks(*(field.reshape(parts, -1, *field.shape[1:])[index] for field in self))


def make_plan(
    stretches: Sequence[Recording],
    classes: Sequence[str],
    fitted: PyTree,
    limits: Augmentation,
    *,
    balanced: bool,
) -> Plan:
    """Weights stretches by length; if `balanced`, so that all classes are equally likely."""
    lengths = np.array([one.length for one in stretches], np.int32)
    labels = np.array([classes.index(one.label) for one in stretches], np.int32)
    weights = lengths / (np.bincount(labels, lengths)[labels] if balanced else 1.0)
    cumulative = (np.cumsum(weights) / weights.sum()).astype(np.float32)
    pad = partial(np.pad, pad_width=(0, round_up(len(labels)) - len(labels)), mode="edge")
    limits = Augmentation._make(map(np.float32, limits))
    return Plan(
        pad(lengths), pad(labels), pad(cumulative), limits, fitted
    )  # Padding is never drawn.


def round_up(size: int) -> int:
    """Rounds to a power of two, so that folds of like size share a compilation; not a large one."""
    return 1 << int(size - 1).bit_length() if size < 2**24 else size


@dataclass(frozen=True)
class Recipe:
    """The settings that decide the shapes of a run's batches."""

    batch_size: int
    window: int
    span: int  # Samples that a feed fetches for each window.
    front_end: FrontEnd

    @classmethod
    def from_config(cls, config: ConfigDict) -> "Recipe":
        window = config.data.window
        span = Augmentation(**config.augment).span(window)
        return cls(config.train.batch_size, window, span, FrontEnd.from_config(config))

    def pick(self, plan: Plan, key: jax.Array, step: jax.Array) -> Picks:
        """Draws stretches with replacement, and any position within each. `key` is raw key data."""
        key = jax.random.fold_in(jax.random.wrap_key_data(key), step)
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
        change = jax.vmap(partial(augment, window=self.window, limits=plan.limits))
        windows = change(jax.random.wrap_key_data(picks.key), sources, available)
        return Batch(self.front_end(plan.fitted, windows), plan.label[picks.stretch])
