"""The fork server: it imports torch once, and forks a process for whoever asks.

It starts as a new interpreter with an empty environment and is only ever sent file descriptors,
so its children inherit no solution, hidden test or other student's work.
"""

import contextlib
import gc
import os
import select
import signal
import socket
from collections.abc import Sequence

from headwork.sandbox import confine, guard, worker


def run(control_fd: int, modules: Sequence[str]) -> None:
    """Each request brings two pipes for the child, and a lifeline.

    We write the child's id to the lifeline. When the grader shuts its end, or dies, we kill the
    child's process group and write its exit code.
    """
    worker.warm_up(modules)
    guard.warm_up()
    with contextlib.suppress(ImportError):  # a student's own machine needs no confinement
        confine.warm_up()
    gc.freeze()  # or each child's first collection would copy every page
    control = socket.socket(fileno=control_fd)
    children: dict[int, int] = {}  # by lifeline
    try:
        while True:
            for ready in select.select([control_fd, *children], [], [])[0]:
                if ready != control_fd:
                    _end(children.pop(ready), ready)
                    continue
                message, descriptors, _, _ = socket.recv_fds(control, 1, 3)
                if not message:
                    return
                requests, replies, lifeline = descriptors
                children[lifeline] = _fork(requests, replies, [control_fd, lifeline, *children])
                _tell(lifeline, children[lifeline])
    finally:
        for lifeline, pid in children.items():
            _end(pid, lifeline)
        os._exit(0)


def _fork(requests: int, replies: int, others: list[int]) -> int:
    if (pid := os.fork()) == 0:
        os.setsid()
        for descriptor in others:
            os.close(descriptor)
        worker.serve(requests, replies)
    os.close(requests)
    os.close(replies)
    return pid


def _end(pid: int, lifeline: int) -> None:
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError):
            kill(pid, signal.SIGKILL)
    _tell(lifeline, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os.close(lifeline)


def _tell(lifeline: int, number: int) -> None:
    with contextlib.suppress(OSError):
        os.write(lifeline, number.to_bytes(4, signed=True))
