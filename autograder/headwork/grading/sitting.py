"""One implementation's attempt at one exercise, within its limits."""

from collections.abc import Iterable

from headwork.checks.collect import Case
from headwork.course import Assignment
from headwork.grading.diagnosis import Diagnosis
from headwork.grading.examiner import Examiner, Finding
from headwork.result import Status
from headwork.sandbox.messages import Ending, Reply, Run
from headwork.sandbox.runners import Runner

MAX_DEATHS = 3  # each costs a new process


class Sitting:
    def __init__(
        self, assignment: Assignment, exercise: str, runner: Runner, seconds: float | None = None
    ) -> None:
        self.exercise = exercise
        self.findings: list[Finding] = []
        self.diagnosis: Diagnosis | None = None
        self.spent = 0.0
        self._runner = runner
        self._forbidden = assignment.forbidden_in(exercise)
        self._seconds = seconds or assignment.seconds_for(exercise)
        self._deaths = 0
        self._stopped: Reply | None = None

    @property
    def passed(self) -> bool:
        return all(finding.passed for finding in self.findings)

    @property
    def untouched(self) -> bool:
        """Whether every test ran into this exercise's own stub."""
        return all(
            finding.status is Status.NOT_STARTED and finding.origin == self.exercise
            for finding in self.findings
        )

    def take(self, examiner: Examiner, cases: Iterable[Case]) -> None:
        self.findings += [examiner.examine(case, self.ask) for case in cases]

    def ask(self, probe: bytes) -> Reply:
        if self._stopped:
            return self._stopped
        reply, spent = self._runner.run(Run(probe, self._forbidden), self._seconds - self.spent)
        self.spent += spent
        if reply.ending is Ending.OUT_OF_TIME:
            message = f"It was still running after {self._seconds:g} s of CPU time."
            reply = Reply(reply.ending, message=f"{message} Is there a loop that never ends?")
        self._deaths += reply.ending in (Ending.DIED, Ending.OUT_OF_MEMORY)
        if reply.ending is Ending.OUT_OF_TIME or self._deaths >= MAX_DEATHS:
            self._stopped = Reply(
                reply.ending, message=f"Not run: an earlier test {_HOW[reply.ending]}."
            )
        return reply


_HOW = {
    Ending.OUT_OF_TIME: "ran out of time",
    Ending.OUT_OF_MEMORY: "ran out of memory",
    Ending.DIED: "crashed Python",
}
