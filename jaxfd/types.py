"""The values that pass between the folders of the package."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    import jax

PyTree = Any


class Signal(Protocol):
    """Samples in float32, [time, channels]: an array, or a stand-in for one that is on disk."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, time: slice, /) -> Signal: ...
    def __array__(self) -> np.ndarray: ...


class FaultOrders(NamedTuple):
    """A bearing's fault frequencies as multiples of the shaft speed."""

    inner: float
    outer: float
    ball: float  # Twice the spin frequency: the flaw strikes both races on each turn.
    cage: float


@dataclass(frozen=True, eq=False)
class Recording:
    """A labelled signal, or a stretch of one, that knows where it came from.

    Attributes:
        name: Identifies the acquisition. Signals captured together share it.
        signal: The samples; `np.asarray` reads them.
        rate: Sampling rate in Hz.
        label: The class.
        specimen: The physical part, if known.
        condition: The operating condition, if known.
        rpm: Shaft speed, if known.
        orders: The bearing's fault orders, if known.
        start: Position of the first sample within the acquisition.
    """

    name: str
    signal: Signal
    rate: float
    label: str
    specimen: str | None = None
    condition: str | None = None
    rpm: float | None = None
    orders: FaultOrders | None = None
    start: int = 0

    @property
    def length(self) -> int:
        return len(self.signal)

    @property
    def stop(self) -> int:
        return self.start + self.length

    def stretch(self, start: int, stop: int) -> Recording:
        """Returns samples `start` to `stop` of this signal, without copying them."""
        return replace(self, signal=self.signal[start:stop], start=self.start + start)


@dataclass(frozen=True)
class Source:
    """A data set that is yet to be read. `notes` are caveats that go with every result.

    `recordings` reads as it goes and keeps nothing, so a set need not fit in memory.
    """

    classes: tuple[str, ...]
    recordings: Iterable[Recording]
    simulated: bool = False
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dataset:
    """A `Source` that has been read, checked and brought to one rate.

    It is `low_passed` if the rates were mixed, and new recordings must then be so too.
    """

    classes: tuple[str, ...]
    recordings: tuple[Recording, ...]
    simulated: bool = False
    notes: tuple[str, ...] = ()
    low_passed: bool = False


@dataclass(frozen=True)
class Task:
    """All that a method may learn from. Test data has no place here, so it cannot leak.

    `target` is for adaptation: stretches of the domain that will be tested, with nothing left in
    them that tells a class.
    """

    classes: tuple[str, ...]
    train: tuple[Recording, ...]
    validation: tuple[Recording, ...]
    target: tuple[Recording, ...] = ()


class Batch(NamedTuple):
    """Training windows, augmented and through the front end."""

    inputs: jax.Array  # [batch, time, channels], or [batch, frames, bins, channels]
    label: jax.Array  # [batch], positions in the list of classes


class Prediction(NamedTuple):
    """What a method says about windows."""

    logits: jax.Array  # [batch, classes]
    features: jax.Array  # [batch, features]


class Scores(NamedTuple):
    """What a finished model says about windows."""

    probabilities: jax.Array  # [batch, classes], calibrated
    novelty: jax.Array  # [batch]; above 1, a window is unknown
