"""This end of the debugger: showing what it prints, and passing on commands and Ctrl-C."""

import contextlib
import math
import os
import signal
import sys
from collections.abc import Iterator

from headwork.sandbox.debugger import Turn
from headwork.sandbox.messages import Debug, Ending, Reply, Typed
from headwork.sandbox.process import StudentProcess
from headwork.sandbox.runners import Sandboxed

MAX_ENDS = 4


def converse(runner: Sandboxed, request: Debug) -> Reply:
    """Returns the last reply: that of a run which has ended, or a wish to quit or restart."""
    reply, _ = runner.run(request, math.inf)
    ends = 0
    while reply.ending is Ending.RETURNED and reply.message in (Turn.GO_ON, Turn.COMMAND):
        assert runner.process
        line = _command(reply.printed) if reply.message == Turn.COMMAND else ""
        # One end of the input leaves ``interact``, and the next leaves pdb.
        if (ends := 0 if line else ends + 1) > MAX_ENDS:
            return Reply(Ending.RETURNED, message=Turn.QUIT)
        reply = _until_a_prompt(runner.process, line)
    return reply


def _until_a_prompt(process: StudentProcess, line: str) -> Reply:
    with _interrupting(process):
        reply = process.ask(Typed(line), math.inf)
        while reply.ending is Ending.RETURNED and reply.message == Turn.GO_ON:
            print(reply.printed, end="", flush=True)
            reply = process.ask(Typed(), math.inf)
    return reply


def _command(prompt: str) -> str:
    """Piped commands are shown, so that the output reads well."""
    typed = sys.stdin.isatty()
    if typed:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401
    while True:
        try:
            line = input(prompt).encode(errors="replace").decode().removeprefix("\ufeff")
        except KeyboardInterrupt:
            print()
        except EOFError:
            print()
            return ""
        else:
            if not typed:
                print(line, flush=True)
            return f"{line}\n"


@contextlib.contextmanager
def _interrupting(process: StudentProcess) -> Iterator[None]:
    """The first Ctrl-C goes to the debugger. A second ends code that does not hear it."""

    def forward(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if sys.platform == "win32":  # where a signal can only end a process
            raise KeyboardInterrupt
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGINT)

    before = signal.signal(signal.SIGINT, forward)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
