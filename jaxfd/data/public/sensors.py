"""Reads `data.channels` for a set whose sensors are known beforehand."""

from collections.abc import Sequence

from jaxfd.errors import check_choice


def split_channels(text: str) -> list[str]:
    """Returns the names or numbers in a comma-separated list."""
    return [part.strip() for part in text.split(",") if part.strip()]


def choose_sensors(text: str, names: Sequence[str], usual: int = 0) -> list[int]:
    """Returns the positions in `names` that `text` lists by name or number, or else `usual`.

    `names` are in lower case.
    """
    positions = {name: index for index, name in enumerate(names)}
    positions |= {str(index): index for index in range(len(names))}
    chosen = split_channels(text.lower())
    for channel in chosen:
        check_choice("data.channels", channel, positions)
    return [positions[channel] for channel in chosen] or [usual]
