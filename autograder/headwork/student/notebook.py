"""The ``check`` of a notebook's cells."""

import functools
import inspect

from rich.console import Console

from headwork.course import Assignment, find_course
from headwork.intake.programs import Work
from headwork.program import Program
from headwork.reports.terminal import check_report
from headwork.student.check import Checker
from headwork.student.workspace import suggestion


def check(exercise: str | None = None) -> None:
    """Run the public tests on what the notebook has defined so far, and show the result."""
    namespace = inspect.stack(context=0)[1].frame.f_globals
    assignments = list(find_course().assignments.values())
    assignment = max(
        assignments,
        key=lambda each: (exercise in each.exercises, len(each.exercises & namespace.keys())),
    )
    console = Console()
    if exercise and exercise not in assignment.exercises:
        print(f"There is no exercise {exercise!r}; {suggestion(exercise, assignment.exercises)}")
        return
    work = Work(Program(assignment.name, ()))
    result = _checker(assignment).check(work, [exercise] if exercise else [], namespace)
    console.print(check_report(result, "!python -m headwork"), soft_wrap=True)


@functools.cache
def _checker(assignment: Assignment) -> Checker:
    return Checker(assignment, None)
