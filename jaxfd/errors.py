"""The error that users see as one message, without a traceback."""

from collections.abc import Collection


class UserError(Exception):
    """A problem with the command, config or data, which the message says how to fix."""


def check_choice(key: str, value: object, choices: Collection[object]) -> None:
    """Raises unless `value`, the setting of config key `key`, is one of `choices`."""
    if value not in choices:
        raise UserError(f"{key} cannot be {value!r}; choose from {', '.join(map(str, choices))}.")
