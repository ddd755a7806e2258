"""``headwork check``: the public tests, once or at every save."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from headwork.course import Assignment
from headwork.errors import UserError
from headwork.grading.answers import PUBLIC_SEED
from headwork.grading.grader import Grader
from headwork.grading.questions import answers_in
from headwork.intake.programs import Work
from headwork.result import Result
from headwork.sandbox.launcher import Launcher
from headwork.student.workspace import Workspace

_BREAKPOINT = re.compile(r"(?m)^[^#\n]*\b(breakpoint|set_trace)\(")
SPARE_PROCESSES = 2


def has_breakpoint(work: Work) -> bool:
    statements = work.program.everything() if work.program else []
    return any(_BREAKPOINT.search(statement.source) for statement in statements)


class Checked:
    """The public tests' verdict. The search for slips takes longer, so it is asked for apart."""

    def __init__(
        self, grader: Grader, work: Work, exercises: Sequence[str], namespace: dict[str, Any] | None
    ) -> None:
        self._grader, self._work, self._exercises = grader, work, exercises
        # What an exercise uses is checked too, to tell whether it is waiting for something.
        needed = [*exercises, *grader.assignment.used_by(*exercises)]
        self._grading = grader.begin(work, needed or None, namespace)
        self.result = self._result()

    def with_slips(self, stop: Callable[[], bool] = lambda: False) -> Result:
        if self._grading and self._grader.finds_slips:
            self._grading.find_slips(stop)
        return self._result()

    def _result(self) -> Result:
        result = self._grader.result(self._work, "", self._grading)
        if not self._exercises:
            return result
        shown = {*self._exercises, *(name for e in result.exercises for name in e.waits_for)}
        exercises = tuple(e for e in result.exercises if e.name in shown)
        return replace(result, exercises=exercises, questions=())


class Checker:
    """Runs the code in a process of its own, so that a loop or a crash is reported, not suffered.

    With no launcher, or when the code holds a breakpoint, it runs right here.
    """

    def __init__(self, assignment: Assignment, launcher: Launcher | None) -> None:
        self._grader = Grader(assignment, PUBLIC_SEED, launcher, public_only=True)

    def check(
        self, work: Work, exercises: Sequence[str] = (), namespace: dict[str, Any] | None = None
    ) -> Result:
        return self.begin(work, exercises, namespace).result

    def begin(
        self, work: Work, exercises: Sequence[str] = (), namespace: dict[str, Any] | None = None
    ) -> Checked:
        grader = self._grader.in_process() if has_breakpoint(work) else self._grader
        return Checked(grader, work, exercises, namespace)

    def watch(self, workspace: Workspace, slips: bool = False) -> Iterator[Result | UserError]:
        """A verdict now, and another whenever the work has changed.

        With ``slips``, a verdict comes again once a line is found. A save ends the search.
        """
        last: object = None
        stamps = None

        def saved_again() -> bool:
            return stamps != workspace.stamps()

        while True:
            stamps = workspace.next_save(stamps)
            try:
                work = workspace.read()
            except UserError as problem:
                if last != (last := str(problem)):
                    yield problem
                continue
            if last != (last := (work, answers_in(work, workspace.assignment))):
                checked = self.begin(work, workspace.exercises)
                yield checked.result
                found = checked.with_slips(saved_again) if slips else checked.result
                if slips and saved_again():
                    last = None
                elif any(exercise.slips for exercise in found.exercises):
                    yield found
                if self._grader.supply:
                    self._grader.supply.launcher.stock(SPARE_PROCESSES)
