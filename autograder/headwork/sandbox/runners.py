"""A loaded submission that probes can be run on: in a process of its own, or in ours."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from headwork.program import Program, Statement
from headwork.sandbox import wire
from headwork.sandbox.host import Host
from headwork.sandbox.messages import MAX_TEXT, Debug, Ending, Execute, Job, Prepare, Reply
from headwork.sandbox.process import START_SECONDS, StudentProcess
from headwork.sandbox.supply import Supply

IMPORT_FACTOR = 5  # a definition or an import may take this many times a statement's limit
LOAD_FACTOR = 5  # and so may all the other statements together
WHOLE_FACTOR = 15  # and one whole load this many
MAX_FATAL_STATEMENTS = 10
PAST_DEADLINE = Reply(Ending.OUT_OF_TIME, message="Not run: the whole submission ran out of time.")
_FATAL = (Ending.OUT_OF_TIME, Ending.OUT_OF_MEMORY, Ending.DIED)


@dataclass
class Loading:
    """What loading a program has taught us. A statement that fails is paid for only once."""

    program: Program
    skipped: dict[Statement, str] = field(default_factory=dict)
    printed: str | None = None
    spent: float = 0.0  # on statements that are not essential, in one load and in fatal ones
    fatal: set[Statement] = field(default_factory=set)  # those that cost a process
    remarks: dict[Statement, list[str]] = field(default_factory=dict)  # on parts left out

    def afresh(self) -> "Loading":
        """For a load with stand-ins, where a statement that merely raised may now succeed."""
        skipped = {statement: self.skipped[statement] for statement in self.fatal}
        return Loading(self.program, skipped, "", self.spent, set(self.fatal))

    def requests(self) -> Iterator[Execute]:
        for helper, statements in (*self.program.helpers.items(), (None, self.program.statements)):
            for statement in statements:
                if statement not in self.skipped and not statement.syntax_error:
                    yield Execute(statement, helper)

    def note(self, statement: Statement, reply: Reply) -> None:
        if reply.ending is Ending.RETURNED:
            # Only the first load speaks: a later one may come after a hidden test.
            if statement not in self.remarks:
                self.remarks[statement] = self._remarks_in(reply)
        elif reply.ending is Ending.OUT_OF_TIME:
            self.skipped[statement] = "it ran out of time"
        else:
            lines = [line for line in reply.message.splitlines() if not line.startswith((" ", "("))]
            reason = next((line for line in lines if ", line " not in line), "it failed")
            self.skipped[statement] = reason.rstrip(".")[:200]

    @staticmethod
    def _remarks_in(reply: Reply) -> list[str]:
        """What ``Modules.execute`` returned, if the student's code has not meddled with it."""
        try:
            remarks = wire.decode(reply.data)
        except wire.WireError:
            return []
        texts = remarks[:10] if isinstance(remarks, list) else []
        return [text[:300] for text in texts if isinstance(text, str) and text.isprintable()]


class Runner(Protocol):
    protections: set[str]

    def run(self, request: Job, seconds: float) -> tuple[Reply, float]:
        """The reply, and the time that it took."""

    def settle(self) -> None:
        """Called between exercises."""

    def close(self) -> None: ...


class Sandboxed:
    """Keeps one process for as long as it behaves, and loads a new one when it does not."""

    def __init__(
        self,
        supply: Supply,
        plan: Prepare,
        loading: Loading,
        statement_seconds: float,
        deadline: float = math.inf,
    ) -> None:
        """``deadline`` is a time on ``time.monotonic``, after which nothing more is run."""
        self._deadline = deadline
        self._supply = supply
        self._plan = plan
        self._loading = loading
        self._limit = statement_seconds
        self._process: StudentProcess | None = None
        self._threads = 0  # once it was loaded
        self.protections: set[str] = set()

    def run(self, request: Job | Debug, seconds: float) -> tuple[Reply, float]:
        while self._process is None or not self._process.alive:
            if self._time_left() <= 0:
                return PAST_DEADLINE, 0.0
            self._process = self._supply.take()
            self._load(self._process)
        if (left := self._time_left()) <= 0:
            return PAST_DEADLINE, 0.0
        before = self._process.seconds
        reply = self._process.ask(request, min(seconds, left))
        if reply.ending is Ending.OUT_OF_TIME and left < seconds:
            reply = PAST_DEADLINE
        if reply.ending in _FATAL:
            self._process.close()
        return reply, self._process.seconds - before

    @property
    def process(self) -> StudentProcess | None:
        """The one that ran the last request."""
        return self._process

    def close(self) -> None:
        if self._process:
            self._supply.give_back(self._process)

    def settle(self) -> None:
        """Give up a process in which a test left a thread running: its time would be blamed on
        the next exercise.
        """
        if self._process and self._process.alive and self._process.threads > self._threads:
            self._process.close()

    def _time_left(self) -> float:
        return self._deadline - time.monotonic()

    def _load(self, process: StudentProcess) -> None:
        self.protections = set(process.protections)
        if process.ask(self._plan, START_SECONDS).ending is not Ending.RETURNED:
            raise RuntimeError("a student process could not be prepared; check 'forbidden'")
        loading, printed, spent = self._loading, "", self._loading.spent
        start = process.seconds
        for request in loading.requests():
            statement, before = request.statement, process.seconds
            if self._time_left() <= 0:
                return
            patient = statement.essential or spent < LOAD_FACTOR * self._limit
            patient &= before - start < WHOLE_FACTOR * self._limit
            if not patient or len(loading.fatal) >= MAX_FATAL_STATEMENTS:
                loading.skipped[statement] = "the code above it had used up the time for loading"
                continue
            reply = process.ask(
                request, self._limit * (IMPORT_FACTOR if statement.essential else 1)
            )
            loading.note(statement, reply)
            printed = (printed + reply.printed)[:MAX_TEXT]
            if reply.ending in _FATAL:
                loading.fatal.add(statement)
                loading.spent += process.seconds - before
                process.close()
                return
            if not statement.essential:
                spent += process.seconds - before
        if loading.printed is None:
            loading.printed = printed
        self._threads = process.threads


class InProcess:
    """No limits and no protection, so that prints, breakpoints and IDEs work on one's own code."""

    def __init__(
        self, plan: Prepare, loading: Loading, namespace: dict[str, Any] | None = None
    ) -> None:
        self.protections: set[str] = set()
        self._host = Host(plan, capture=False)
        try:
            self._host.modules.namespace.update(namespace or {})
            for request in loading.requests():
                loading.note(request.statement, self._host.execute(request))
        except BaseException:
            self.close()
            raise

    def run(self, request: Job, seconds: float) -> tuple[Reply, float]:
        return self._host.run(request), 0.0

    def settle(self) -> None:
        pass

    def close(self) -> None:
        self._host.close()
