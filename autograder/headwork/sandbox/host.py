"""Running a student's statements and probes, and describing how each one ended."""

import bdb
import contextlib
import dis
import io
import traceback
from collections.abc import Callable
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace

from headwork.sandbox import debugging, wire
from headwork.sandbox.calls import Calls
from headwork.sandbox.guard import ForbiddenCall, Guard
from headwork.sandbox.messages import (
    MAX_TEXT,
    Debug,
    Ending,
    Execute,
    Job,
    Prepare,
    Reply,
    Run,
    Try,
)
from headwork.sandbox.modules import Implementation, MissingDefinition, Modules
from headwork.sandbox.patches import patched
from headwork.sandbox.stuck import Stuck, watched
from headwork.sandbox.tracing import survey
from headwork.sandbox.variants import Variants

_ALLOCATION_FAILURES = ("can't allocate memory", "not enough memory", "bad_alloc")


class Host:
    """Lives in the same process as the student's code."""

    def __init__(self, plan: Prepare, *, capture: bool) -> None:
        self._capture = capture
        self._guard = Guard(plan.forbidden)
        self.modules = Modules(plan)
        self._variants = Variants(self.modules.namespace)

    def execute(self, request: Execute) -> Reply:
        return self._attempt(lambda: self.modules.execute(request.statement, request.helper))

    def run(self, request: Job) -> Reply:
        with self._guard.enforcing(request.forbidden):
            if isinstance(request, Run):
                return self._run(request)
            with contextlib.redirect_stdout(_Output()), contextlib.redirect_stderr(_Output()):
                if isinstance(request, Try):
                    return Reply(Ending.RETURNED, msgpack.encode(self._variants.attempt(request)))
                trace = survey(request, self.modules.namespace)
                return Reply(Ending.RETURNED, msgpack.encode(trace))

    def _run(self, request: Run) -> Reply:
        namespace = self.modules.namespace
        calls = Calls(Implementation(namespace), request.subject, request.copy_arguments)

        def action() -> Any:
            with patched(request.patch, namespace), watched(request.watch, self._is_students):
                return calls.during(request.probe)

        reply = self._attempt(action)
        if self._guard.caught:
            message = f"It calls {self._guard.caught}, which this exercise asks you to do without."
            return Reply(Ending.FORBIDDEN, message=message, printed=reply.printed)
        return replace(reply, calls=calls.described())

    def debug(self, request: Debug, ask: debugging.Ask) -> Reply:
        return debugging.debug(request, self.modules, self._guard, ask)

    def close(self) -> None:
        self._guard.remove()
        self.modules.unload()

    def _attempt(self, action: Callable[[], Any]) -> Reply:
        output = _Output()
        with contextlib.ExitStack() as stack:
            if self._capture:
                stack.enter_context(contextlib.redirect_stdout(output))
                stack.enter_context(contextlib.redirect_stderr(output))
            try:
                reply = Reply(Ending.RETURNED, wire.encode(action()))
            except bdb.BdbQuit:
                raise KeyboardInterrupt from None
            except Stuck as stuck:
                reply = Reply(Ending.OUT_OF_TIME, message=str(stuck))
            except (Exception, SystemExit, ForbiddenCall) as error:
                reply = self._describe(error)
        return replace(reply, printed=output.getvalue())

    def _describe(self, error: BaseException) -> Reply:
        if isinstance(error, MissingDefinition):
            return Reply(Ending.NOT_IMPLEMENTED, message=f"{error} is missing.", origin=str(error))
        if isinstance(error, wire.WireError):
            return Reply(Ending.RAISED, message=f"Your result cannot be checked: {error}.")
        frames = [
            (frame, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
            if self._is_students(frame.f_code.co_filename)
        ]
        summary = f"{type(error).__name__}: {error}".removesuffix(": ")[:600]
        if isinstance(error, NotImplementedError) and self._raised_by_student(error):
            origin = frames[-1][0].f_code.co_qualname.partition(".")[0]
            return Reply(Ending.NOT_IMPLEMENTED, message=f"{origin} is not written.", origin=origin)
        if not frames:
            summary = (
                f"{summary}\n(raised while the test was calling your code or using its result)"
            )
        lines = [
            f"{entry.filename}, line {entry.lineno}, in {entry.name}\n    {entry.line}"
            for entry in traceback.StackSummary.extract(frames[-3:])
        ]
        memory = isinstance(error, MemoryError) or any(f in summary for f in _ALLOCATION_FAILURES)
        ending = Ending.OUT_OF_MEMORY if memory else Ending.RAISED
        return Reply(ending, message="\n".join([*lines, summary]))

    def _raised_by_student(self, error: BaseException) -> bool:
        """Torch raises NotImplementedError too: for a wrong dtype, or a call of a ModuleList."""
        last = error.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        if last is None or not self._is_students((code := last.tb_frame.f_code).co_filename):
            return False
        return dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"

    def _is_students(self, file: str) -> bool:
        in_notebook = "ipykernel_" in file or file.startswith("<ipython-input")
        return file in self.modules.files or in_notebook


class _Output(io.StringIO):
    """Keeps the start of what is printed, so that a flood takes no memory."""

    def write(self, text: str) -> int:
        if (room := MAX_TEXT - self.tell()) > 0:
            super().write(text[:room].encode(errors="replace").decode())
        return len(text)
