"""pdb inside a student's process, which has no terminal: text travels to the grader and back."""

import contextlib
import functools
import io
import pdb
import signal
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from enum import StrEnum
from types import FrameType, TracebackType
from typing import Any, TextIO, cast

PIECE = 2000  # characters, as many as a reply keeps
MAX_OUTPUT = 50_000  # from one prompt to the next


class Turn(StrEnum):
    """What the debugger wants after it has printed something."""

    GO_ON = "go on"
    COMMAND = "command"
    RESTART = "restart"
    QUIT = "quit"


class Console(io.TextIOBase):
    """``talk`` hands over some text, and returns the answer."""

    def __init__(self, talk: Callable[[str, Turn], str]) -> None:
        self._talk = talk
        self._turn = threading.RLock()
        self._pending = ""
        self._room = MAX_OUTPUT
        self._talking = self._interrupted = False

    def write(self, text: str) -> int:
        with self._turn:
            if self._room > 0:
                self._pending += text[: self._room].encode(errors="replace").decode()
                self._room -= len(text)
                self._pending += "\n(The rest is left out.)\n" * (self._room <= 0)
            while "\n" in self._pending or len(self._pending) > PIECE:
                end = self._pending.rfind("\n", 0, PIECE) + 1 or PIECE
                piece, self._pending = self._pending[:end], self._pending[end:]
                self._say(piece, Turn.GO_ON)
        return len(text)

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        return self.hand_over(Turn.COMMAND)

    def hand_over(self, turn: Turn) -> str:
        with self._turn:
            prompt, self._pending, self._room = self._pending, "", MAX_OUTPUT
            return self._say(prompt, turn)

    def begin_line(self) -> None:
        """The debugger's own words always have room."""
        self._room = MAX_OUTPUT
        self.write("\n" * bool(self._pending))

    def interrupt(self) -> None:
        """Not in the middle of a message, which would put the two ends out of step."""
        self._interrupted = self._talking
        if not self._talking:
            raise KeyboardInterrupt

    def _say(self, text: str, turn: Turn) -> str:
        self._talking = True
        answer = self._talk(text, turn)
        self._talking = False
        if self._interrupted and turn is Turn.GO_ON:
            self.interrupt()
        self._interrupted = False
        return answer


class Debugger(pdb.Pdb):
    """Stops in the student's ``files`` only, and shows no frame of ours, of a test or of torch.

    A run that takes ``seconds`` of CPU time is stopped where it is, as by Ctrl-C.
    """

    def __init__(self, console: Console, files: Collection[str], seconds: float) -> None:
        stream = cast(TextIO, console)
        super().__init__(stdin=stream, stdout=stream, nosigint=True, readrc=False)
        self.has_stopped = False
        self._console, self._files, self._seconds = console, files, seconds
        self._at_prompt = False
        self._reason = ""

    @contextlib.contextmanager
    def attached(self) -> Iterator[None]:
        signal.signal(signal.SIGINT, functools.partial(self._interrupt, "Interrupted."))
        if hasattr(signal, "SIGPROF"):
            reason = f"Still running after {self._seconds:g} s of CPU time."
            signal.signal(signal.SIGPROF, functools.partial(self._interrupt, reason))
        stream = cast(TextIO, self._console)
        with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
            self._console.hand_over(Turn.GO_ON)  # from now on, Ctrl-C may be sent here
            self._time(self._seconds)
            try:
                yield
            finally:
                self._detach()

    def stop_on_entry(self, reason: str) -> None:
        """At the next line of the student's that runs."""
        self._reason = reason
        self.set_trace(sys._getframe().f_back)

    def stop_at(self, error: BaseException) -> None:
        """At the student's line that raised it, if one did."""
        self._detach()
        self.reset()
        if self.get_stack(None, error.__traceback__)[0]:
            self._reason = f"Stopped where this was raised: {type(error).__name__}: {error}"[:600]
            self._reason += "\nThe run is over: look around, or restart to step through it."
            self.interaction(None, error.__traceback__)

    def _interrupt(self, reason: str, number: int, frame: FrameType | None) -> None:
        if self._at_prompt:
            self._console.interrupt()
        else:
            self._reason = reason
            self.set_trace(frame)

    def _time(self, seconds: float) -> None:
        if hasattr(signal, "SIGPROF"):
            signal.setitimer(signal.ITIMER_PROF, seconds)

    def _detach(self) -> None:
        self._time(0)
        sys.settrace(None)

    # What pdb calls

    def stop_here(self, frame: FrameType) -> bool:
        return frame.f_code.co_filename in self._files and super().stop_here(frame)

    def user_call(self, frame: FrameType, argument_list: None) -> None:
        """A function's first line is a better place to stop than its ``def``."""

    def get_stack(
        self, f: FrameType | None, t: TracebackType | None
    ) -> tuple[list[tuple[FrameType, int]], int]:
        stack, place = super().get_stack(f, t)
        own = [n for n, (frame, _) in enumerate(stack) if frame.f_code.co_filename in self._files]
        return [stack[n] for n in own], max(0, sum(n <= place for n in own) - 1)

    def canonic(self, filename: str) -> str:
        return filename if filename in self._files else super().canonic(filename)

    def lookupmodule(self, filename: str) -> str | None:
        return next((name for name in (filename, f"{filename}.py") if name in self._files), None)

    def interaction(self, frame: FrameType | None, traceback: Any) -> None:
        self._at_prompt = self.has_stopped = True
        self._time(0)
        self._console.begin_line()
        if self._reason:
            self.message(self._reason)
        self._reason = ""
        stdin, sys.stdin = sys.stdin, self.stdin  # for ``interact``; the student's code has none
        try:
            super().interaction(frame, traceback)
        finally:
            sys.stdin, self._at_prompt = stdin, False
            self._time(self._seconds)

    def postcmd(self, stop: bool, line: str) -> bool:
        self._console.begin_line()
        return stop

    def do_quit(self, arg: str) -> bool:
        """q(uit)

        End the session.
        """
        return bool(self._console.hand_over(Turn.QUIT))

    def do_run(self, arg: str) -> bool:
        """restart

        Run the test again in a new process, and stop at the student's first line.
        """
        return bool(self._console.hand_over(Turn.RESTART))

    do_q = do_exit = do_EOF = do_quit
    do_restart = do_run
