"""Turns the rows of an array into the recordings that methods learn from and score."""

from collections.abc import Hashable, Sequence

import numpy as np

from jaxfd.data.datasets import MAX_AMPLITUDE
from jaxfd.data.splits import set_aside
from jaxfd.data.windows import Grid
from jaxfd.types import Recording


def checked_windows(rows: np.ndarray, name: str) -> np.ndarray:
    """[n, time] or [n, time, channels] -> [n, time, channels]"""
    windows = rows[..., None] if rows.ndim == 2 else rows
    if windows.ndim != 3 or not 0 < windows.shape[2] <= windows.shape[1]:
        raise ValueError(
            f"{name} must be [n, time] or [n, time, channels], with channels last and no more of "
            f"them than samples, but has the shape {rows.shape}."
        )
    if (peak := max(windows.max(), -windows.min())) > MAX_AMPLITUDE:
        raise ValueError(f"{name} holds {peak:g}, but values must be within {MAX_AMPLITUDE:g}.")
    return windows


def as_recordings(windows: np.ndarray, length: int, rate: float) -> list[Recording]:
    """Makes a recording of each row, which is repeated if it is shorter than `length`."""
    if windows.shape[1] < length:
        windows = np.pad(windows, ((0, 0), (0, length - windows.shape[1]), (0, 0)), "wrap")
    return [Recording("X", window, rate, "") for window in windows]


def divided(
    rows: Sequence[Recording], groups: Sequence[Hashable], grid: Grid
) -> tuple[tuple[Recording, ...], tuple[Recording, ...]]:
    """Returns the training and the validation rows.

    A class validates on its last groups, or on its last rows if it cannot spare a group.
    """
    held = set(set_aside(dict(zip(rows, groups, strict=True)), grid)[1])
    validated = {one.label for one in held}
    rest: dict[Recording, Hashable] = {
        one: number for number, one in enumerate(rows) if one.label not in validated
    }
    held.update(set_aside(rest, grid)[1])
    if not held:
        raise ValueError("Each class has only 1 sample, which leaves none to validate on.")
    return tuple(one for one in rows if one not in held), tuple(one for one in rows if one in held)
