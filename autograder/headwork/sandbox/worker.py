"""The life of a student's process: it answers requests until the grader hangs up."""

import contextlib
import importlib
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import torch
from msgspec import msgpack

from headwork.sandbox import wire
from headwork.sandbox.confine import confine
from headwork.sandbox.host import Host
from headwork.sandbox.messages import (
    Debug,
    Ending,
    Execute,
    Prepare,
    Reply,
    Request,
    Run,
    Start,
    Survey,
    Try,
    Typed,
    receive,
    send,
)

_REQUESTS = msgpack.Decoder(Request)


def warm_up(modules: Sequence[str]) -> None:
    """Pay for slow imports once, and outside any student's limits."""
    torch.set_num_threads(1)  # a fork hangs if its parent has used torch's thread pool
    torch.set_num_threads = lambda _: None  # type: ignore[assignment]
    for module in modules:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    wire.encode(torch.ones(2, 2).matmul(torch.ones(2, 2)).softmax(-1))


def serve(requests_fd: int, replies_fd: int) -> NoReturn:
    try:
        with open(requests_fd, "rb", 0) as requests, open(replies_fd, "wb", 0) as replies:

            def ask(reply: Reply) -> str:
                send(replies, msgpack.encode(reply))
                return msgpack.decode(receive(requests), type=Typed).line

            host: Host | None = None
            while True:
                match _REQUESTS.decode(receive(requests)):
                    case Start() as start:
                        reply = _start(start)
                    case Prepare() as plan:
                        if host:
                            host.close()
                        host, reply = Host(plan, capture=True), Reply(Ending.RETURNED)
                    case Execute() as statement if host:
                        reply = host.execute(statement)
                    case Run() | Try() | Survey() as job if host:
                        reply = host.run(job)
                    case Debug() as session if host:
                        reply = host.debug(session, ask)
                send(replies, msgpack.encode(reply))
    finally:
        os._exit(1)  # without the student's exit handlers and threads


def serve_alone(modules: Sequence[str]) -> NoReturn:
    """Where there is no fork, each process starts afresh and talks over its standard streams."""
    requests, replies = os.dup(0), os.dup(1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    warm_up(modules)
    serve(requests, replies)


def _start(start: Start) -> Reply:
    os.chdir(start.scratch)
    tempfile.tempdir = start.scratch
    os.environ.update(HOME=start.scratch, USERPROFILE=start.scratch, TMPDIR=start.scratch)
    sys.argv = ["submission"]
    has_modules = any(Path().rglob("*.py"))  # the assignment's own helpers
    try:
        protections = confine(start.confinement, Path(start.scratch)) if start.confinement else []
    except Exception as error:
        return Reply(Ending.RAISED, message=repr(error))
    if has_modules:
        sys.path.insert(0, start.scratch)
        sys.dont_write_bytecode = True
    return Reply(Ending.RETURNED, wire.encode((os.getpid(), [p.value for p in protections])))
