"""``headwork similar``: pairs of submissions for a person to compare."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}
