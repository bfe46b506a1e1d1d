"""Compares and orders names as people mean them."""

import re
import unicodedata


def spelling(text: str) -> str:
    """Returns what is left of a name without letter case, stray space and Unicode variants."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def natural(name: str) -> list[str | int]:
    """A sort key that puts run2 before run10."""
    parts = re.split(r"([0-9]{1,100})", spelling(name))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
