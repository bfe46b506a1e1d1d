"""The errors that users see as one message, without a traceback, and help in wording them."""

from collections.abc import Collection, Sequence

_MOST_PROBLEMS = 30


class UserError(Exception):
    """A problem with the command, config or data, which the message says how to fix."""


class Problems(UserError):
    """Several recordings' problems, a line each, so that one attempt shows them all."""

    def __init__(self, problems: Sequence[str]) -> None:
        self.problems = list(problems)
        lines = [*map(printable, problems[:_MOST_PROBLEMS])]
        if len(problems) > _MOST_PROBLEMS:
            lines.append(f"... and {len(problems) - _MOST_PROBLEMS:,} more.")
        heading = [f"The recordings have {len(problems):,} problems:"] * (len(problems) > 1)
        super().__init__("\n  ".join(heading + lines))


def cause_of(error: Exception) -> str:
    """Words any error for a record, or for another process."""
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"


def printable(text: str) -> str:
    """Spells out control characters, so that text from a file cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def some(names: Sequence[str], most: int = 10) -> str:
    """Lists the first names for a message, and counts the rest."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return printable(", ".join(names[:most])) + more


def check_choice(key: str, value: object, choices: Collection[object]) -> None:
    """Raises unless `value`, the setting of config key `key`, is one of `choices`."""
    if value not in choices:
        raise UserError(f"{key} cannot be {value!r}; choose from {', '.join(map(str, choices))}.")
