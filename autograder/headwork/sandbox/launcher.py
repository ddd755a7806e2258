"""Starting student processes: from a fork server on Linux, and afresh elsewhere."""

import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import psutil

from headwork.files import ENGINE
from headwork.sandbox.libraries import library_folders

# All else in the grader's environment may be a secret.
_INHERITED: tuple[str, ...] = (
    "SYSTEMROOT",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "OPENBLAS_CORETYPE",
)
_INHERITED += ("PATH", "TEMP") if sys.platform == "win32" else ()
_SETTINGS = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "MPLBACKEND": "agg",
    "PYTHONHASHSEED": "0",
    "PYTHONBREAKPOINT": "0",
    "PYTHONUTF8": "1",
    "TORCHDYNAMO_DISABLE": "1",  # for the ways to the compiler that ``eager`` does not cover
    "USER": "student",
    "USERNAME": "student",
}
# The engine's parent folder may be a checkout or a bundle, so it must not stay on the path.
_BOOTSTRAP = """
import sys
sys.path[:] = {libraries!r} + [{engine!r}]
import headwork
del sys.path[-1]
from headwork.startup import importing_torch
with importing_torch():
    from headwork.sandbox import {module}
{module}.{call}
"""


def switched_off() -> tuple[str, ...]:
    """The mechanisms that ``HEADWORK_WITHOUT=fork,landlock,truncate,seccomp,user`` takes away."""
    return tuple(os.environ.get("HEADWORK_WITHOUT", "").replace(",", " ").lower().split())


def can_fork() -> bool:
    return sys.platform == "linux" and hasattr(os, "fork") and "fork" not in switched_off()


@dataclass(frozen=True)
class Child:
    pid: int
    requests: IO[bytes]
    replies: IO[bytes]
    kill: Callable[[], int]  # returns the exit code


class Launcher:
    """Create it early: it imports torch in the background while the grader does the same."""

    def __init__(self, preload: Sequence[str] = ()) -> None:
        self._preload = ["headwork.checks", "jaxtyping", *preload]
        self._control: socket.socket | None = None
        self._spares: list[subprocess.Popen[bytes]] = []
        self._server: subprocess.Popen[bytes] | None = None
        if can_fork():
            self._start_server()
        else:
            self.stock(1)

    def launch(self) -> Child:
        if self._control is None:
            self.stock(1)
            return _child_of(self._spares.pop(0))
        try:
            return _forked_by(self._control)
        except (OSError, EOFError):  # without confinement, a submission can kill the server
            self._stop_server()
            return _forked_by(self._start_server())

    def stock(self, spares: int) -> None:
        """Without fork a process takes seconds to start, so start some ahead of need."""
        while self._control is None and len(self._spares) < spares:
            call = f"serve_alone({self._preload!r})"
            self._spares.append(_python("worker", call, subprocess.PIPE))

    def close(self) -> None:
        for spare in self._spares:
            _child_of(spare).kill()
            spare.communicate()
        self._spares.clear()
        if self._control and self._server:
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                self._control.shutdown(socket.SHUT_RDWR)  # the server now ends its children
                self._server.wait(1)
            self._stop_server()

    def _stop_server(self) -> None:
        if self._control and self._server:
            self._control.close()
            self._server.kill()
            self._server.wait()

    def _start_server(self) -> socket.socket:
        self._control, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            call = f"run({theirs.fileno()}, {self._preload!r})"
            self._server = _python("server", call, subprocess.DEVNULL, pass_fds=[theirs.fileno()])
        return self._control


def _python(module: str, call: str, streams: int, **options: Any) -> subprocess.Popen[bytes]:
    code = _BOOTSTRAP.format(
        libraries=[str(folder) for folder in library_folders()],
        engine=str(ENGINE.parent),
        module=module,
        call=call,
    )
    return subprocess.Popen(
        [sys.executable, "-P", "-c", code],
        env={name: os.environ[name] for name in _INHERITED if name in os.environ} | _SETTINGS,
        cwd=Path(sys.executable).anchor,
        stdin=streams,
        stdout=streams,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
        **options,
    )


def _forked_by(control: socket.socket) -> Child:
    (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
    lifeline, theirs = socket.socketpair()

    def read_number() -> int:
        if len(data := lifeline.recv(4, socket.MSG_WAITALL)) < 4:
            raise EOFError("the fork server has stopped")
        return int.from_bytes(data, signed=True)

    def kill() -> int:
        with lifeline:
            try:
                lifeline.shutdown(socket.SHUT_WR)
                return read_number()
            except (OSError, EOFError):
                kill_tree(pid)
                return -9

    with contextlib.ExitStack() as on_failure:
        on_failure.enter_context(lifeline)
        writer = on_failure.enter_context(open(requests, "wb", 0))
        reader = on_failure.enter_context(open(replies, "rb", 0))
        with theirs, open(their_requests, "rb", 0), open(their_replies, "wb", 0):
            socket.send_fds(control, [b"."], [their_requests, their_replies, theirs.fileno()])
        pid = read_number()
        on_failure.pop_all()
    return Child(pid, writer, reader, kill)


def _child_of(process: subprocess.Popen[bytes]) -> Child:
    def kill() -> int:
        kill_tree(process.pid)
        return process.wait()

    assert process.stdin and process.stdout
    return Child(process.pid, process.stdin, process.stdout, kill)


def kill_tree(pid: int) -> None:
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        for member in (*process.children(recursive=True), process):
            with contextlib.suppress(psutil.Error):
                member.kill()
