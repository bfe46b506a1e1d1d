"""What reading a file gives, and the ways in which it fails."""

from dataclasses import dataclass

import numpy as np

from jaxfd.errors import UserError


@dataclass(frozen=True, eq=False)
class Channel:
    """One signal of a file.

    Attributes:
        name: What the file calls it, if anything.
        samples: Real numbers in the file's own type, [time].
        rate: Sampling rate in Hz, if the file settles it.
        rate_doubt: Why there is no rate although the file hints at one.
    """

    name: str | None
    samples: np.ndarray
    rate: float | None
    rate_doubt: str | None = None


@dataclass(frozen=True, eq=False)
class Measurement:
    """The chosen channels of a file.

    Attributes:
        signal: Samples in float32, [time, channels].
        rate: Sampling rate in Hz.
        channels: Their names. A channel that has none goes by its number.
        rate_is_stated: Whether the rate is the file's rather than the caller's.
    """

    signal: np.ndarray
    rate: float
    channels: tuple[str, ...]
    rate_is_stated: bool


class RateNeeded(UserError):
    """The file does not settle its rate. The caller adds how to give one."""


class ChannelNeeded(UserError):
    """The choice of channels is missing or fits none. The caller adds how to choose."""


class Unreadable(Exception):
    """What is wrong with a file, worded to follow its name: "is cut off"."""
