"""Which exercise and test to debug, and what to say of them first."""

from collections.abc import Iterator
from textwrap import indent

from headwork.course import Assignment
from headwork.errors import UserError
from headwork.reports import wording
from headwork.result import ExerciseResult, Result, Status, Verdict
from headwork.student.workspace import suggestion


def choose_exercise(result: Result, name: str | None, test: str | None) -> ExerciseResult | None:
    """The one named, else the first that was begun and fails. None if there is no failure."""
    names = [each.name for each in result.exercises]
    if name is not None and any(each.name == name for each in result.questions):
        raise UserError(f"{name} is a written question, with no code to run; name an exercise.")
    if name is not None and name not in names:
        raise UserError(f"{result.assignment} has no exercise {name}; {suggestion(name, names)}")
    failing = [each for each in result.exercises if each.failures and name in (None, each.name)]
    having = [each for each in failing if any((test or "") in t.name for t in each.failures)]
    return min(having or failing, key=lambda each: each.status is Status.NOT_STARTED, default=None)


def choose_test(exercise: ExerciseResult, name: str | None) -> Verdict:
    """By its name or a part of it, else the one that the student's feedback shows first."""
    failures = wording.in_reading_order(exercise.tests)
    exact = [test for test in failures if test.name == name]
    fitting = exact or [test for test in failures if (name or "") in test.name]
    if not fitting:
        names = ", ".join(test.name for test in failures)
        raise UserError(
            f"No failing test of {exercise.name} is called {name}; write one of {names}."
        )
    return fitting[0]


def nothing_fails(result: Result, name: str | None) -> str:
    if name is None:
        return f"{result.student} passes every test, so there is nothing to debug."
    uses = " and ".join(result.exercise(name).regraded_with)
    more = f" That is on top of a correct {uses}, so debug that." if uses else ""
    return f"{result.student} passes every test of {name}.{more}"


def heading(result: Result, exercise: ExerciseResult, assignment: Assignment) -> Iterator[str]:
    score = f"{wording.points(exercise.score)} of {wording.points(exercise.max_score)}"
    who = result.student if result.name in result.student else f"{result.name} ({result.student})"
    yield f"{who}: {exercise.name}, {score}, {exercise.status}. Seed {result.seed}."
    failing = [each.name for each in result.exercises if each.failures and each is not exercise]
    if failing:
        yield f"Also failing: {', '.join(failing)}."
    if uses := " and ".join(exercise.regraded_with):
        yield f"A correct {uses} stands in for the student's, as it did for the grade."
    elif uses := " and ".join(n for n in assignment.used_by(exercise.name) if n in failing):
        yield f"It runs on the student's own {uses}, so the fault may lie there."
    yield from (f"Note: {note}" for note in result.notes)


def account(exercise: ExerciseResult, test: Verdict, evidence: str) -> Iterator[str]:
    """The test's label, what it saw, and what the grader made of it."""
    yield f"\n✗ {test.label} ({'hidden' if test.hidden else 'public'}: {test.name})"
    found = [
        evidence,
        *(clue.text for clue in wording.clues_of(exercise)),
        wording.slip_text(exercise),
    ]
    yield from (indent(text, "    ") for text in found if text)
    others = [t.name for t in wording.in_reading_order(exercise.tests) if t is not test]
    if others:
        more = f" and {len(others) - 4} more" if others[4:] else ""
        yield f"For another failing test, pass --test: {', '.join(others[:4])}{more}."
