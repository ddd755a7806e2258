"""A result as the rows that a platform shows: two for each exercise, one public and one hidden."""

from collections.abc import Iterator
from dataclasses import dataclass

from headwork.reports.wording import as_text, regrade_note
from headwork.result import ExerciseResult, Result, Status

GRADER_FAULT = "The grader failed, so this score means nothing. Please tell the course staff."


@dataclass(frozen=True)
class Row:
    exercise: str
    hidden: bool
    score: float
    max_score: float
    passed: bool
    text: str

    @property
    def name(self) -> str:
        return f"{self.exercise} ({'hidden' if self.hidden else 'public'} tests)"


def rows_of(result: Result) -> list[Row]:
    """A public row says nothing that was learnt from a hidden test."""
    openly_wrong = {e.name for e in result.exercises if any(not t.hidden for t in e.failures)}
    return [row for exercise in result.exercises for row in _rows(exercise, openly_wrong)]


def summary_of(result: Result) -> str:
    lines = [GRADER_FAULT] if result.faulty else []
    lines += [f"Graded file: {result.file}."] if result.file else []
    lines += result.notes
    lines.append("Passing the public tests is not a full score: hidden tests count too.")
    return "\n".join(lines)


def _rows(exercise: ExerciseResult, openly_wrong: set[str]) -> Iterator[Row]:
    name, shown_early = exercise.name, exercise.name in openly_wrong
    if not exercise.tests:
        yield Row(name, False, 0, exercise.max_score, False, "Nothing was graded.")
        return
    public = [test for test in exercise.tests if not test.hidden]
    hidden = [test for test in exercise.tests if test.hidden]
    score, max_score = exercise.score, exercise.max_score
    if hidden:
        score = min(score, round(sum(test.score for test in public), 2))
        max_score = round(sum(test.max_score for test in public), 2)
    text = as_text(public, exercise.diagnosis if shown_early else None)
    note = regrade_note([used for used in exercise.regraded_with if used in openly_wrong])
    yield Row(name, False, score, max_score, not shown_early, f"{text}\n{note}".strip())
    if hidden:
        text = as_text(hidden, None if shown_early else exercise.diagnosis)
        yield Row(
            name,
            True,
            round(exercise.score - score, 2),
            round(exercise.max_score - max_score, 2),
            all(test.status is Status.PASSED for test in hidden),
            f"{text}\n{regrade_note(exercise.regraded_with)}".strip(),
        )
