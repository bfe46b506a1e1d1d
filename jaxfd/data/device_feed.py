"""The `device` feed: signals stay on the accelerator, and windows are cut inside the step.

A batch is a pure function of a key, which the step derives from the seed and the step number.
Resuming therefore needs no iterator state.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxfd.dsp.augment import Augmentation, augment
from jaxfd.types import Batch, Recording


class Signals(NamedTuple):
    """Training stretches, end to end."""

    samples: jax.Array  # [total time + padding, channels]
    start: jax.Array  # [stretches], positions in `samples`
    length: jax.Array  # [stretches]
    label: jax.Array  # [stretches]


def upload(recordings: Sequence[Recording], classes: Sequence[str], padding: int) -> Signals:
    """Puts recordings on the device, with `padding` zeros after them so that slices fit."""
    lengths = np.array([recording.length for recording in recordings])
    zeros = np.zeros((padding, recordings[0].signal.shape[1]), np.float32)
    samples = np.concatenate([*(recording.signal for recording in recordings), zeros])
    labels = np.array([classes.index(recording.label) for recording in recordings])
    return Signals(*jax.device_put((samples, np.cumsum(lengths) - lengths, lengths, labels)))


def draw_batch(
    key: jax.Array, signals: Signals, *, batch_size: int, window: int, limits: Augmentation
) -> Batch:
    """Draws augmented windows, [batch_size, window, channels], with replacement.

    A stretch is drawn in proportion to its length, and then any position within it.
    """
    stretch_key, offset_key, augment_key = jax.random.split(key, 3)
    weights = signals.length / signals.length.sum()
    stretch = jax.random.choice(stretch_key, len(weights), (batch_size,), p=weights)
    length = signals.length[stretch]
    offset = jax.random.randint(offset_key, (batch_size,), 0, length - window + 1)

    cut = partial(jax.lax.dynamic_slice_in_dim, signals.samples, slice_size=limits.span(window))
    sources = jax.vmap(cut)(signals.start[stretch] + offset)
    available = jnp.minimum(length - offset, limits.span(window))
    keys = jax.random.split(augment_key, batch_size)
    windows = jax.vmap(partial(augment, window=window, limits=limits))(keys, sources, available)
    return Batch(windows, signals.label[stretch])
