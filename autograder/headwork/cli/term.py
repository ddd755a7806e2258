"""``headwork term``: lateness and totals."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}
