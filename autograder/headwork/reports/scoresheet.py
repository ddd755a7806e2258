"""How an exercise's score came about, test by test."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from headwork.reports.wording import counted, in_reading_order, points
from headwork.result import ExerciseResult, Status, Verdict


class Line(NamedTuple):
    """Tests that a reader could not tell apart."""

    label: str
    hidden: bool
    status: Status
    points: str  # of each
    evidence: str
    printed: str


def lines_of(tests: Sequence[Verdict]) -> list[tuple[Line, int]]:
    """Each line, and how many tests it stands for. Failures lead, and equal evidence adjoins."""
    failures = in_reading_order(tests)
    turn = {text: n for n, text in enumerate(dict.fromkeys(test.evidence for test in failures))}
    failures.sort(key=lambda test: turn[test.evidence])
    passes = [test for test in tests if test.status is Status.PASSED]
    scored = any(test.max_score for test in tests)
    lines = Counter(
        Line(
            test.label,
            test.hidden,
            test.status,
            f"{points(test.score)} / {points(test.max_score)}" if scored else "",
            test.evidence,
            test.printed,
        )
        for test in (*failures, *passes)
    )
    return list(lines.items())


def sum_of(exercise: ExerciseResult) -> str:
    """The score as a sum that a reader can check."""
    tests, credit = exercise.tests, exercise.credit
    passed = len(tests) - len(exercise.failures)
    tally = f"{passed} of {counted(len(tests), 'test')} {'passes' if passed == 1 else 'pass'}"
    if not exercise.max_score:
        return f"{tally}. This exercise is for practice, and has no points."
    # Taken from the score, so that the rounded figures still add up.
    earned = round(exercise.score - (credit.points if credit else 0), 2)
    sentence = f"{tally}, for {points(earned)} of {points(exercise.max_score)} points."
    if credit is None:
        return sentence
    change = round(exercise.score, 2) - earned
    if not round(change, 2):
        return f"{sentence} {credit.reason}"
    terms = f"{points(earned)} {'+' if change > 0 else '−'} {points(abs(change))}"
    return f"{sentence} {credit.reason} That makes {terms} = {points(exercise.score)}."
