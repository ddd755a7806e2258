"""``headwork debug``: a student's failing test, in the debugger."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}
