"""What a model says about a recording, and about each of its windows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False)
class Timeline:
    """The scores of a recording's windows, in order.

    Attributes:
        classes: The names of the columns of `probabilities`.
        start: Of each window, in seconds, [windows].
        seconds: The length of a window.
        probabilities: [windows, classes]; they sum to 1 for unknown windows too.
        novelty: [windows]; above 1, a window is unknown.
    """

    classes: Sequence[str]
    start: np.ndarray
    seconds: float
    probabilities: np.ndarray
    novelty: np.ndarray

    def __len__(self) -> int:
        return len(self.start)

    @property
    def known(self) -> np.ndarray:
        return self.novelty <= 1

    @property
    def labels(self) -> list[str]:
        """Each window's likeliest class, or `unknown`."""
        numbers = np.where(self.known, self.probabilities.argmax(1), -1)
        names = (*self.classes, UNKNOWN)
        return [names[number] for number in numbers]


@dataclass(frozen=True, eq=False)
class Verdict:
    """What a model says about one recording.

    Attributes:
        file: Its path, or None for an array.
        label: A class, or `unknown` if more than half of the windows are.
        confidence: The class's probability; for `unknown`, the share of unknown windows.
        novelty: The median over the windows.
        known: False for `unknown`, which tells it from a class of that name.
        likeliest: The class of the greatest probability, even for `unknown`.
        probabilities: By class: the mean over the known windows, or for `unknown` over all.
        timeline: The scores of each window.
        notes: Where the file was not read as asked.
    """

    file: str | None
    label: str
    confidence: float
    novelty: float
    known: bool = field(repr=False)
    likeliest: str = field(repr=False)
    probabilities: dict[str, float] = field(repr=False)
    timeline: Timeline = field(repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def of(cls, file: str | None, timeline: Timeline, notes: tuple[str, ...] = ()) -> "Verdict":
        unknown = float(np.mean(~timeline.known))
        known = unknown <= 0.5
        counted = timeline.probabilities[timeline.known] if known else timeline.probabilities
        mean = counted.mean(0, dtype=float)
        likeliest = timeline.classes[mean.argmax()]
        label, confidence = (likeliest, float(mean.max())) if known else (UNKNOWN, unknown)
        novelty = float(np.median(timeline.novelty))
        probabilities = dict(zip(timeline.classes, mean.tolist(), strict=True))
        return cls(
            file, label, confidence, novelty, known, likeliest, probabilities, timeline, notes
        )

    def to_dict(self) -> dict[str, Any]:
        """Returns plain values, as `jaxfd predict --json` prints them: counts, but no timeline."""
        values = {
            key: value for key, value in vars(self).items() if key not in ("timeline", "notes")
        }
        unknown = int(np.sum(~self.timeline.known))
        return values | {"windows": len(self.timeline), "unknown_windows": unknown}
