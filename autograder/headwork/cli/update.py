"""``update``: a new release, with the student's answers kept."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}
