"""One student process, held to its limits from outside."""

import contextlib
import math
import os
import queue
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path

import psutil
from msgspec import MsgspecError, msgpack
from msgspec.structs import replace

from headwork.files import copy_into
from headwork.sandbox import wire
from headwork.sandbox.launcher import Launcher
from headwork.sandbox.messages import (
    MAX_TEXT,
    Confinement,
    Ending,
    Reply,
    Request,
    Start,
    receive,
    send,
)
from headwork.sandbox.protections import Protection
from headwork.sandbox.stopwatch import Stopwatch, is_asleep

POLL_SECONDS = 0.05
START_SECONDS = 120
# Wall-clock time says little on a loaded machine, so it is only a backstop, and a generous one.
WALL_FACTOR, WALL_EXTRA = 30, 30
MAX_THREADS = 64
MAX_SCRATCH_BYTES, MAX_SCRATCH_FILES = 64 * 2**20, 1000
_REPLIES = msgpack.Decoder(Reply)


class StudentProcess:
    def __init__(
        self,
        launcher: Launcher,
        memory_mb: float,
        rules: Confinement | None,
        given: Mapping[str, Path] | None = None,
    ) -> None:
        """It works among copies of the ``given`` files, so what it does to them stays its own."""
        self._scratch = tempfile.mkdtemp(prefix="headwork-")
        try:
            copy_into(Path(self._scratch), given or {})
            self._given = _taken(self._scratch, math.inf)
            self._child = launcher.launch()
        except BaseException:
            shutil.rmtree(self._scratch, ignore_errors=True)
            raise
        self._watched = psutil.Process(self._child.pid)
        self._memory_limit = float("inf")
        self._time = Stopwatch()
        self._outgoing: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._incoming: queue.SimpleQueue[bytes | Exception] = queue.SimpleQueue()
        self.alive = True
        threading.Thread(target=self._carry_messages, daemon=True).start()
        reply = self.ask(Start(self._scratch, rules), START_SECONDS)
        if reply.ending is not Ending.RETURNED:
            self.close()
            raise RuntimeError(f"a student process could not be started: {reply.message}")
        # On Windows, the process that we started may be only a virtual environment's launcher.
        pid, protections = wire.decode(reply.data)
        self._watched = psutil.Process(pid)
        self._memory_limit = self._watched.memory_info().rss + memory_mb * 2**20
        self.protections = {Protection.PROCESS, Protection.LIMITS, *protections}

    @property
    def seconds(self) -> float:
        """CPU time so far. Time spent asleep counts too; time spent waiting for a core does not."""
        return self._time.cpu + self._time.slept

    @property
    def pid(self) -> int:
        return self._watched.pid

    @property
    def threads(self) -> int:
        """How many threads it has now, the main one included. One that is gone has none."""
        with contextlib.suppress(psutil.Error), self._watched.oneshot():
            if self.alive and self._watched.status() != psutil.STATUS_ZOMBIE:
                return self._watched.num_threads()
        return 0

    def ask(self, request: Request, seconds: float) -> Reply:
        allowed = self.seconds + seconds
        deadline = time.monotonic() + WALL_FACTOR * seconds + WALL_EXTRA
        self._outgoing.put(msgpack.encode(request))
        while True:
            try:
                message = self._incoming.get(timeout=POLL_SECONDS)
            except queue.Empty:
                if overrun := self._overrun(allowed, deadline):
                    self.close()
                    return overrun
            else:
                return self._read(message)

    def close(self) -> int:
        if not self.alive:
            return 0
        self.alive = False
        code = self._child.kill()
        self._outgoing.put(None)
        with contextlib.suppress(RecursionError):
            shutil.rmtree(self._scratch, ignore_errors=True)
        return code

    def _carry_messages(self) -> None:
        """Block on the pipes in a thread, since the other end may neither read nor write."""
        with self._child.requests as requests, self._child.replies as replies:
            while (message := self._outgoing.get()) is not None:
                try:
                    send(requests, message)
                    self._incoming.put(receive(replies))
                except (OSError, EOFError, ValueError) as error:
                    self._incoming.put(error)

    def _read(self, message: bytes | Exception) -> Reply:
        with contextlib.suppress(psutil.Error):
            self._time.restart(sum(self._watched.cpu_times()[:2]))
        if isinstance(message, OSError | EOFError):
            return Reply(Ending.DIED, message=_cause_of_death(self.close()))
        if isinstance(message, bytes):
            with contextlib.suppress(MsgspecError, UnicodeError, RecursionError):
                reply = _REPLIES.decode(message)
                return replace(
                    reply, message=_printable(reply.message), printed=_printable(reply.printed)
                )
        self.close()
        return Reply(Ending.DIED, message="Your code interfered with the channel to the grader.")

    def _overrun(self, allowed: float, deadline: float) -> Reply | None:
        try:
            with self._watched.oneshot():
                cpu, asleep = sum(self._watched.cpu_times()[:2]), is_asleep(self._watched)
                memory, threads = self._watched.memory_info().rss, self._watched.num_threads()
        except psutil.Error:
            return Reply(Ending.DIED, message=_cause_of_death(self.close()))
        self._time.tick(POLL_SECONDS, cpu, asleep)
        if self.seconds > allowed or time.monotonic() > deadline:
            return Reply(Ending.OUT_OF_TIME)
        if memory > self._memory_limit or threads > MAX_THREADS:
            return Reply(Ending.OUT_OF_MEMORY, message="Your code used more than its memory limit.")
        if self._overflows():
            return Reply(Ending.OUT_OF_MEMORY, message="Your code wrote too much to disk.")
        return None

    def _overflows(self) -> bool:
        room, places = self._given[0] + MAX_SCRATCH_BYTES, self._given[1] + MAX_SCRATCH_FILES
        size, count = _taken(self._scratch, places)
        return size > room or count > places


def _taken(scratch: str, enough: float) -> tuple[int, int]:
    """The bytes and the entries in a folder. Counting stops once there are more than enough."""
    size = count = 0
    with contextlib.suppress(OSError, RecursionError):
        for folder, folders, files in os.walk(scratch):
            count += len(folders) + len(files)
            if count > enough:
                break
            size += sum(os.lstat(os.path.join(folder, file)).st_size for file in files)
    return size, count


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return "Your code ended the Python process."
    names = {number.value: number.name for number in signal.Signals}
    return f"Python crashed while running your code ({names.get(-code, -code)})."


def _printable(text: str) -> str:
    """Shorten a student's text, and keep it from steering a terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else " " for c in text[:MAX_TEXT])
