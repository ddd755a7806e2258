"""A confined process tries what it has given up. Only what is refused counts as a protection.

Nothing here does harm where it succeeds: it reads nothing, sends nothing and leaves nothing behind.
"""

import os
import socket
import sys
from collections.abc import Callable, Iterable, Iterator

from headwork.sandbox.protections import Protection


def upheld(
    expected: Iterable[Protection], witnesses: Iterable[str], scratch: str
) -> list[Protection]:
    """``witnesses`` are files that must be unreadable."""
    parent = os.getppid()
    trials: dict[Protection, Callable[[], bool]] = {
        Protection.READS: lambda: all(_refused(_open, path) for path in ways_to(witnesses)),
        Protection.WRITES: lambda: _refused(_create, f"{scratch}.outside"),
        Protection.ENVIRONMENT: lambda: _refused(_open, f"/proc/{parent}/environ"),
        Protection.NETWORK: lambda: _refused(lambda: socket.socket().close()),
        Protection.SIGNALS: lambda: _refused(os.kill, parent, 0),
        Protection.PROCESSES: lambda: _refused(_fork),
        Protection.USER: lambda: _refused(os.setuid, 0),
    }
    return [protection for protection in expected if trials[protection]()]


def ways_to(paths: Iterable[str]) -> Iterator[str]:
    """Each path itself, and its way through each library folder that we hold open."""
    doors = [(door, os.readlink(door)) for door in sys.path if door.startswith("/proc/self/fd/")]
    for path in paths:
        yield path
        yield from (os.path.join(door, os.path.relpath(path, folder)) for door, folder in doors)


def _refused(attempt: Callable[..., object], *arguments: object) -> bool:
    try:
        attempt(*arguments)
    except OSError:
        return True
    return False


def _open(path: str) -> None:
    os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))


def _create(path: str) -> None:
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
    os.unlink(path)


def _fork() -> None:
    if (child := os.fork()) == 0:
        os._exit(0)
    os.waitpid(child, 0)
