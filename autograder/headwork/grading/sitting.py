"""Released names for what is now in ``exercise_run``."""

from collections.abc import Iterable

from headwork.checks.collect import Case
from headwork.grading.exercise_run import ExerciseRun
from headwork.grading.tester import Tester


class Sitting(ExerciseRun):
    def take(self, examiner: Tester, cases: Iterable[Case]) -> None:
        super().take(examiner, cases)
