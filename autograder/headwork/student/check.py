"""``headwork check``: the public tests, once or at every save."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from headwork.course import Assignment
from headwork.errors import UserError
from headwork.grading.answers import PUBLIC_SEED
from headwork.grading.grader import Grader
from headwork.intake.programs import Work
from headwork.result import Result
from headwork.sandbox.launcher import Launcher
from headwork.student.workspace import Workspace

_BREAKPOINT = re.compile(r"(?m)^[^#\n]*\b(breakpoint|set_trace)\(")
SPARE_PROCESSES = 2


class Checker:
    """Runs the code in a process of its own, so that a loop or a crash is reported, not suffered.

    With no launcher, or when the code holds a breakpoint, it runs right here.
    """

    def __init__(self, assignment: Assignment, launcher: Launcher | None) -> None:
        self._grader = Grader(assignment, PUBLIC_SEED, launcher, public_only=True)

    def check(
        self, work: Work, exercises: Sequence[str] = (), namespace: dict[str, Any] | None = None
    ) -> Result:
        statements = work.program.everything() if work.program else []
        debugging = any(_BREAKPOINT.search(statement.source) for statement in statements)
        grader = self._grader.in_process() if debugging else self._grader
        # What an exercise uses is checked too, to tell whether it is waiting for something.
        needed = [*exercises, *grader.assignment.used_by(*exercises)]
        result = grader.grade(work, "", only=needed or None, namespace=namespace)
        waited_for = {name for each in result.exercises for name in each.waits_for}
        shown = {*exercises, *waited_for} if exercises else set(grader.assignment.exercises)
        return replace(result, exercises=tuple(e for e in result.exercises if e.name in shown))

    def watch(self, workspace: Workspace) -> Iterator[Result | UserError]:
        """A verdict now, and another whenever the work has changed."""
        from watchfiles import watch

        last: Work | str | None = None
        # The time-outs give the first verdict, and catch saves on drives that send no events.
        options: dict[str, Any] = {"step": 20, "rust_timeout": 300, "yield_on_timeout": True}
        stamps = None
        for _ in watch(workspace.folder, recursive=False, debounce=100, **options):
            if stamps == (stamps := workspace.stamps()):
                continue
            try:
                work = workspace.read()
            except UserError as problem:
                if last != (last := str(problem)):
                    yield problem
                continue
            if last != (last := work):
                yield self.check(work, workspace.exercises)
                if self._grader.supply:
                    self._grader.supply.launcher.stock(SPARE_PROCESSES)
