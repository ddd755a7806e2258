"""Grading some exercises of a submission again, and keeping the rest of its result."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from headwork.grading.grader import Grader
from headwork.grading.submission import Grading
from headwork.intake.programs import Work
from headwork.result import ExerciseResult, Result


def regraded(grader: Grader, work: Work, earlier: Result, changed: Collection[str]) -> Result:
    """``earlier`` is of the same work, seed and exercises.

    An exercise that uses a changed one depends on it in one way only: whether the reference must
    stand in for it. So it runs again only where that has turned.
    """
    assert work.program
    assignment = grader.assignment
    exercises = {each.name: each for each in earlier.exercises}
    notes, result = earlier.notes, grader.result(work, earlier.student, None)
    waiting = [name for name in assignment.exercises if name in changed]
    while waiting:
        failed = _failed(exercises.values())
        grading = Grading(grader, work.program, waiting, None, failed - set(waiting))
        if grader.finds_slips:
            grading.find_slips()
        result = grader.result(work, earlier.student, grading)
        exercises |= {each.name: each for each in result.exercises}
        notes += result.notes
        turned = failed ^ _failed(exercises.values())
        others = (name for name in assignment.exercises if name not in waiting)
        waiting = [name for name in others if turned.intersection(assignment.used_by(name))]
    return replace(
        result,
        exercises=tuple(exercises.values()),
        score=round(sum(each.score for each in exercises.values()), 2),
        notes=tuple(dict.fromkeys(notes)),
        printed=earlier.printed,
        protections=result.protections or earlier.protections,
    )


def _failed(exercises: Iterable[ExerciseResult]) -> set[str]:
    """On the student's own code, whatever they earned with the reference standing in."""
    return {each.name for each in exercises if not each.passed or each.regraded_with}
