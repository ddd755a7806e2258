"""A result as the rows that a platform shows: two for each exercise, one public and one hidden."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from headwork.reports.wording import as_text, clues_of, points, regrade_note, slip_text
from headwork.result import Clue, ExerciseResult, Result, Status, Verdict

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
    return [_as_counted(row, e) for e in result.exercises for row in _rows(e, openly_wrong)]


def summary_of(result: Result) -> str:
    lines = [GRADER_FAULT] if result.faulty else []
    lines += [f"Graded file: {result.file}."] if result.file else []
    lines += result.notes
    lines.append("Passing the public tests is not a full score: hidden tests count too.")
    if result.questions:
        names = ", ".join(each.name for each in result.questions)
        lines.append(f"The written questions ({names}) are not in this score: the staff mark them.")
    if unanswered := ", ".join(each.name for each in result.questions if not each.answered):
        lines.append(f"No answer was found to: {unanswered}.")
    return "\n".join(lines)


def written_rows(result: Result) -> dict[str, str]:
    """Each answer as plain text, by a row's name, for whoever marks it there. It has no points."""
    return {
        f"{each.name} (written; left to manual grading)": "\n\n".join(
            [*each.notes, each.answer or "No answer was found."]
        )
        for each in result.questions
    }


def _as_counted(row: Row, exercise: ExerciseResult) -> Row:
    """A platform adds up the rows' maximums, so those of extra credit have none."""
    if not exercise.max_score:
        return replace(row, text=f"For practice, with no points.\n{row.text}")
    if exercise.extra_credit:
        text = f"Extra credit, for up to {points(row.max_score)} points.\n{row.text}"
        return replace(row, max_score=0.0, text=text)
    return row


def _rows(exercise: ExerciseResult, openly_wrong: set[str]) -> Iterator[Row]:
    """A slip is proved with every test, so it and its credit go with the hidden row."""
    name, shown_early = exercise.name, exercise.name in openly_wrong
    if not exercise.tests:
        yield Row(name, False, 0, exercise.max_score, False, "Nothing was graded.")
        return
    public = [test for test in exercise.tests if not test.hidden]
    hidden = [test for test in exercise.tests if test.hidden]
    clues = clues_of(exercise)
    early = [clue for clue in clues if not hidden or (shown_early and not clue.hidden)]
    decided = slip_text(exercise), _credit(exercise)
    note = regrade_note([used for used in exercise.regraded_with if used in openly_wrong])
    if not hidden:
        text = _text(public, early, decided, note)
        yield Row(name, False, exercise.score, exercise.max_score, not shown_early, text)
        return
    earned = round(sum(test.score for test in public), 2)
    score = earned if exercise.credit else min(earned, exercise.score)
    max_score = round(sum(test.max_score for test in public), 2)
    yield Row(name, False, score, max_score, not shown_early, _text(public, early, (), note))
    late = [clue for clue in clues if clue not in early]
    yield Row(
        name,
        True,
        round(exercise.score - score, 2),
        round(exercise.max_score - max_score, 2),
        all(test.status is Status.PASSED for test in hidden) and not any(decided),
        _text(hidden, late, decided, regrade_note(exercise.regraded_with)),
    )


def _credit(exercise: ExerciseResult) -> str:
    if not (credit := exercise.credit):
        return ""
    change = "gains" if credit.points > 0 else "loses"
    return f"{credit.reason} So this row {change} {points(abs(credit.points))} points."


def _text(tests: Sequence[Verdict], clues: Sequence[Clue], more: Sequence[str], note: str) -> str:
    causes = "\n\n".join(filter(None, (*more, *(clue.text for clue in clues))))
    return f"{as_text(tests, causes)}\n{note}".strip()
