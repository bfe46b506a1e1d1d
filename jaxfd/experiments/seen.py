"""What a run's models have seen, so that a run which fine-tunes one can audit its own test.

Two machines' folders often use the same file names, and a file can be renamed. So a folder's
recordings are told by their samples, and a public set's by their names too.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from jaxfd.data.copies import digest
from jaxfd.data.domains import TwoFolders
from jaxfd.data.splits import Split
from jaxfd.types import Dataset, Recording

_MARKED = 1024  # Samples.


class Seen(NamedTuple):
    """The parts of one recording that a model was trained on, chosen on or adapted to."""

    origin: str  # Within one, equal names of specimens and conditions mean the same.
    name: str
    spans: list[list[int]]
    marks: Sequence[str] = ()  # Of its signals. Without any, only the name can tell it.
    specimen: str | None = None
    condition: str | None = None


def origin_of(data: ConfigDict, simulated: bool) -> str:
    """Names the set that a config's `data` section describes."""
    return f"{data.name} {data.simulated.seed}" if simulated else data.name


def marks_of(dataset: Dataset) -> dict[str, list[str]]:
    """Returns short hashes of each acquisition's signals: of their length and their middle."""
    marks = defaultdict(list)
    for one in dataset.recordings + (dataset.target if isinstance(dataset, TwoFolders) else ()):
        middle = one.signal[one.length // 2 : one.length // 2 + _MARKED]
        marks[one.name].append(f"{one.length}:{digest(middle)[:16]}")
    return dict(marks)


def seen_in(split: Split, origin: str, marks: dict[str, list[str]]) -> list[Seen]:
    spans = defaultdict(list)
    for one in split.task.train + split.task.validation + split.adaptation:
        spans[one.name, one.specimen, one.condition].append([one.start, one.stop])
    return [Seen(origin, key[0], own, marks[key[0]], *key[1:]) for key, own in spans.items()]


def stand_ins(
    seen: Sequence[Seen], origin: str, marks: dict[str, list[str]]
) -> tuple[Recording, ...]:
    """Returns stretches without samples, for the audit of a set with this origin and these marks.

    Each has the name that the set gives the same recording, or else one that it cannot have.
    """
    names = {mark: name for name, own in marks.items() for mark in own}
    stretches = []
    for one in seen:
        prefix = "" if one.origin == origin else f"\0{one.origin}: "
        by_name = not prefix and (origin != "folder" or not one.marks)
        same = [names[mark] for mark in one.marks if mark in names]
        name = same[0] if same else one.name if by_name else f"\0{one.name}"
        specimen, condition = (text and prefix + text for text in (one.specimen, one.condition))
        stretches += [
            Recording(name, np.empty((stop - start, 0)), 0, "", specimen, condition, start=start)
            for start, stop in one.spans
        ]
    return tuple(stretches)
