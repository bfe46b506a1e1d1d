"""The `device` feed: signals stay on the accelerator, and windows are cut inside the step."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import jax
import numpy as np

from jaxfd.data.batches import Plan, Recipe, Supplied, Supply, round_up
from jaxfd.data.store import MEMORY_BYTES
from jaxfd.errors import UserError
from jaxfd.types import Batch, Recording

_MAX_SAMPLES = 2**31 - 2**25  # Positions are 32-bit integers, and the padding needs room.


def fits(stretches: Sequence[Recording]) -> bool:
    """Whether the signals take at most a quarter of an accelerator, or little of a host."""
    limit = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0) // 4
    numbers = sum(one.length * one.signal.shape[1] for one in stretches)
    return numbers <= _MAX_SAMPLES and 4 * numbers <= (limit or MEMORY_BYTES)


@contextmanager
def supply(
    recipe: Recipe, plan: Plan, stretches: Sequence[Recording], keys: np.ndarray
) -> Iterator[Supply]:
    """Lays the stretches end to end. That one supply serves every step, seed and device."""
    starts = np.cumsum([0, *(one.length for one in stretches)])
    if starts[-1] > _MAX_SAMPLES:
        raise UserError(f"data.feed=device holds {_MAX_SAMPLES:,} samples at most; use tfdata.")

    def everything(step: int) -> tuple[Supplied, int]:
        # Zeros after the last stretch keep its final windows' spans in bounds.
        shape = round_up(starts[-1] + recipe.span), stretches[0].signal.shape[1]
        samples = np.zeros(shape, np.float32)
        for start, one in zip(starts, stretches, strict=False):
            samples[start : start + one.length] = one.signal
        return Supplied((plan, samples, np.resize(starts, len(plan.length)))), sys.maxsize

    yield everything


def draw(
    recipe: Recipe, supplied: Supplied, key: jax.Array, step: jax.Array, part: tuple[int, int]
) -> Batch:
    """Returns a device's `part` of one seed's batch, inside the compiled loop."""
    plan, samples, starts = supplied.shared
    picks = recipe.pick(plan, key, step).part(*part)
    cut = partial(jax.lax.dynamic_slice_in_dim, samples, slice_size=recipe.span)
    return recipe.prepare(plan, picks, jax.vmap(cut)(starts[picks.stretch] + picks.offset))
