"""Running a failed test again, to learn which of its calls to stop in."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from headwork.checks.collect import Case
from headwork.checks.compare import first_difference
from headwork.errors import UserError
from headwork.grading.evidence import printable
from headwork.grading.exercise_run import ExerciseRun
from headwork.grading.grader import Grader
from headwork.grading.tester import Finding, value_of
from headwork.program import Program
from headwork.result import ExerciseResult, Result, Status, Verdict
from headwork.sandbox.calls import MAX_CALLS
from headwork.sandbox.messages import Ending, Run, StandIns
from headwork.sandbox.runners import Loading, Sandboxed

LOOP_SECONDS = 0.5  # for a test that is known to run out of time
_RAISED = (Ending.RAISED, Ending.NOT_IMPLEMENTED, Ending.FORBIDDEN)


@dataclass(frozen=True)
class Rerun:
    finding: Finding
    before: tuple[Run, ...]  # all that the process ran ahead of the failing probe
    wrong_call: int | None = None  # where the test compares a list of the calls' results
    after_others: bool = False  # it fails only once the tests before it have run

    @property
    def probe(self) -> bytes:
        return self.finding.exchanges[-1].probe

    def stops(self) -> dict[int, str]:
        """The failing call by its number, or else each one that may be it. A crash needs none."""
        reply = self.finding.exchanges[-1].reply
        if reply.ending in _RAISED:
            return {}
        texts = [printable(call.text) for call in reply.calls]
        shown = set(self.finding.evidence.split("\n"))
        if self.wrong_call is not None:
            numbers = [self.wrong_call]
        elif reply.ending is not Ending.RETURNED and texts:
            # Later calls are not counted, but the error or the time limit will stop the run.
            numbers = [len(texts) - 1] if len(texts) <= MAX_CALLS else []
        elif len(shown & set(texts)) == 1 and not self.finding.passed:
            numbers = [n for n, text in enumerate(texts) if text in shown]
        else:
            numbers = list(range(len(texts) or MAX_CALLS))
        if len(numbers) == 1 and not self.finding.passed:
            return {numbers[0]: "Stopped at the start of the failing call."}
        return {n: f"Stopped at the start of the test's call number {n + 1}." for n in numbers}


class Bench:
    """Starts processes that hold one student's code, as it was when an exercise was graded."""

    def __init__(self, grader: Grader, program: Program, exercise: ExerciseResult) -> None:
        self._grader, self._assignment, self._exercise = grader, grader.assignment, exercise
        self._loading = Loading(program)
        self._stand_ins = None
        if names := exercise.regraded_with:
            needed = {*names, *self._assignment.used_by(*names)}
            self._stand_ins = StandIns(self._assignment.solution.only(needed), names)

    def start(self) -> Sandboxed:
        runner = self._grader.runner(self._loading, self._stand_ins)
        assert isinstance(runner, Sandboxed)
        return runner

    def rerun(self, test: Verdict, result: Result) -> Rerun:
        """Alone if it fails so. Otherwise an earlier test has left something behind."""
        case = self._case(self._exercise.name, test)
        if case is None:
            raise UserError(
                f"{self._assignment.name} has no test {test.name} now; pass the --course or "
                f"--bundle that it was graded with, or grade again."
            )
        seconds = LOOP_SECONDS if test.status is Status.OUT_OF_TIME else None
        alone = self._after([], case, seconds)
        if not alone.finding.passed or not (earlier := self._earlier(case, result)):
            return alone
        again = self._after(earlier, case, seconds)
        return alone if again.finding.passed else again

    def _after(self, earlier: Sequence[Case], case: Case, seconds: float | None) -> Rerun:
        requests = []
        with contextlib.closing(self.start()) as runner, self._assignment.surroundings:
            for each in (*earlier, case):
                name, last = each.mark.exercise, each is case
                limit = seconds if last else None
                run = ExerciseRun(self._assignment, name, runner, limit, thorough=last)
                finding = self._grader.tester.examine(each, run.ask)
                forbidden = self._assignment.forbidden_in(name)
                requests += [Run(exchange.probe, forbidden, name) for exchange in finding.exchanges]
        if finding.status is Status.GRADER_FAULT or not finding.exchanges:
            raise UserError(f"{case.name} is itself at fault ({finding.evidence}); correct it.")
        return Rerun(finding, tuple(requests[:-1]), self._wrong_call(finding), bool(earlier))

    def _wrong_call(self, finding: Finding) -> int | None:
        """The evidence cannot tell it from another call on tensors of the same shapes."""
        last = finding.exchanges[-1]
        parts = [call.part for call in last.reply.calls]
        listed = parts and parts == list(range(len(parts)))
        if finding.status is not Status.FAILED or not finding.tolerance or not listed:
            return None
        actual, expected = value_of(last.reply), self._grader.tester.expected(last)
        pairs = zip(actual, expected, strict=False) if isinstance(expected, list) else ()
        differences = (first_difference(*pair, finding.tolerance) for pair in pairs)
        return next((number for number, found in enumerate(differences) if found), None)

    def _earlier(self, case: Case, result: Result) -> list[Case]:
        """In the grader's order: every public test, and then every hidden one."""
        exercises = [self._exercise] if self._stand_ins else result.exercises
        tests = sorted(((e.name, t) for e in exercises for t in e.tests), key=lambda t: t[1].hidden)
        ended = (Status.OUT_OF_TIME, Status.OUT_OF_MEMORY)  # and took their process with them
        cases: list[Case] = []
        for name, test in tests:
            if (each := self._case(name, test)) is case:
                break
            cases = [] if test.status in ended else [*cases, *filter(None, [each])]
        return cases

    def _case(self, exercise: str, test: Verdict) -> Case | None:
        cases = self._grader.cases.get(exercise, ())
        return next((c for c in cases if (c.name, c.hidden) == (test.name, test.hidden)), None)
