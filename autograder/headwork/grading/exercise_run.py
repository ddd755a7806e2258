"""One implementation's attempt at one exercise, within its limits."""

from collections.abc import Iterable

from msgspec.structs import replace

from headwork.checks.collect import Case
from headwork.course import Assignment
from headwork.grading.diagnosis import Diagnosis
from headwork.grading.tester import Finding, Tester
from headwork.program import Statement
from headwork.result import Status
from headwork.sandbox.messages import Code, Ending, Reply, Run
from headwork.sandbox.runners import PAST_DEADLINE, Runner

MAX_DEATHS = 3  # each costs a new process
# After a time-out, the other tests share this part of the limit again, and each may take a part.
GRACE, GRACE_FOR_ONE = 0.3, 0.04
WATCH_SECONDS = 0.1  # for finding the line that a call is stuck on


class ExerciseRun:
    def __init__(
        self,
        assignment: Assignment,
        exercise: str,
        runner: Runner,
        seconds: float | None = None,
        *,
        patch: tuple[Code, ...] = (),
        copy_arguments: bool = False,
        thorough: bool = False,
        definition: Statement | None = None,
    ) -> None:
        """A ``thorough`` run looks into a time-out. One that is not ends there. ``definition`` is
        the student's, of this exercise.
        """
        self.exercise = exercise
        self.findings: list[Finding] = []
        self.diagnosis: Diagnosis | None = None
        self.spent = 0.0
        self._runner = runner
        self._all_stubs = definition is not None and _is_all_stubs(definition, assignment)
        self._request = Run(b"", assignment.forbidden_in(exercise), exercise, patch, copy_arguments)
        self._seconds = seconds or assignment.seconds_for(exercise)
        self._thorough = thorough
        self._goes_on = thorough and assignment.manifest.slip_credit is not None
        self._grace: float | None = None  # what is left of it, once a test has run out of time
        self._deaths = self._watched = 0
        self._stopped: Reply | None = None

    @property
    def passed(self) -> bool:
        return all(finding.passed for finding in self.findings)

    @property
    def untouched(self) -> bool:
        """Whether every test ran into this exercise's own stub, or into another on its way."""
        return all(
            finding.status is Status.NOT_STARTED
            and (finding.origin == self.exercise or self._all_stubs)
            for finding in self.findings
        )

    def take(self, tester: Tester, cases: Iterable[Case]) -> None:
        self.findings += [tester.examine_in_a_class(case, self.ask) for case in cases]

    def ask(self, probe: bytes) -> Reply:
        if self._stopped:
            return self._stopped
        request, limit = replace(self._request, probe=probe), self._seconds - self.spent
        if self._grace is not None:
            limit = GRACE_FOR_ONE * self._seconds
        reply, spent = self._runner.run(request, limit)
        self.spent += spent
        if reply is PAST_DEADLINE:
            return reply
        self._deaths += reply.ending in (Ending.DIED, Ending.OUT_OF_MEMORY)
        if self._deaths >= MAX_DEATHS:
            self._stop(reply.ending)
        if reply.ending is Ending.OUT_OF_TIME:
            reply = self._timed_out(request, self._seconds if self._grace is None else limit)
        if self._grace is not None:
            self._grace -= spent
        elif reply.ending is Ending.OUT_OF_TIME:
            self._grace = GRACE * self._seconds * self._goes_on
        if self._grace is not None and self._grace <= 0:
            self._stop(Ending.OUT_OF_TIME)
        return reply

    def _timed_out(self, request: Run, limit: float) -> Reply:
        """Run it once more, to see which call takes the time, and where."""
        message = f"It was still running after {limit:g} s of CPU time."
        seen = Reply(Ending.RETURNED)
        if self._thorough and self._watched < 2:
            self._watched += 1
            seen, _ = self._runner.run(replace(request, watch=WATCH_SECONDS), 5 * WATCH_SECONDS)
        if seen.ending is Ending.OUT_OF_TIME and seen.calls:
            message = f"{message} This call spends its time at\n{seen.message}"
            return Reply(Ending.OUT_OF_TIME, message=message, calls=seen.calls)
        return Reply(Ending.OUT_OF_TIME, message=f"{message} Is there a loop that never ends?")

    def _stop(self, ending: Ending) -> None:
        self._stopped = Reply(ending, message=f"Not run: an earlier test {_HOW[ending]}.")


def _is_all_stubs(definition: Statement, assignment: Assignment) -> bool:
    """A class counts as a stub while any of its methods is one, but the others may earn points.

    A student's release has no solution to count the methods in, and no points at stake.
    """
    if assignment.private is None:
        return definition.stub
    parts = sum(region.exercise == definition.name for region in assignment.solution.regions)
    return definition.stub and definition.source.count("raise NotImplementedError") >= parts > 0


_HOW = {
    Ending.OUT_OF_TIME: "ran out of time",
    Ending.OUT_OF_MEMORY: "ran out of memory",
    Ending.DIED: "crashed Python",
}
