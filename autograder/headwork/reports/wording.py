"""The feedback on one exercise, as plain sentences that every report shares."""

from collections.abc import Sequence
from dataclasses import dataclass

from headwork.result import ExerciseResult, Status, Verdict


@dataclass(frozen=True)
class Complaint:
    """One failed expectation."""

    label: str
    evidence: str
    printed: str
    hidden: bool


def complaints(tests: Sequence[Verdict]) -> list[Complaint]:
    """The failures that each say something new: one crash may fail twenty tests."""
    found: list[Complaint] = []
    seen: set[str] = set()
    for test in tests:
        cause = test.evidence.partition("\n(inputs:")[0] if test.status != Status.FAILED else ""
        if test.status is Status.PASSED or seen & {test.label, cause or test.label}:
            continue
        seen |= {test.label, cause or test.label}
        if not test.evidence.startswith("Not run:"):
            found.append(Complaint(test.label, test.evidence, test.printed, test.hidden))
    return found


def regrade_note(names: Sequence[str]) -> str:
    if not names:
        return ""
    return f"Graded on top of a correct {' and '.join(names)}, so that no mistake costs twice."


def uncounted_note(tests: Sequence[Verdict]) -> str:
    if any(test.status is Status.FORBIDDEN for test in tests):
        return "A forbidden call costs the whole exercise."
    if any(test.status is Status.PASSED and not test.score for test in tests):
        return "Some tests pass but earn nothing yet, because a constant could pass them too."
    return ""


def remarks(exercise: ExerciseResult) -> list[str]:
    notes = regrade_note(exercise.regraded_with), uncounted_note(exercise.tests)
    return [note for note in notes if note]


def as_text(tests: Sequence[Verdict], diagnosis: str | None) -> str:
    """For a platform's plain-text box."""
    if tests and all(test.status is Status.NOT_STARTED for test in tests):
        return f"Not started: {tests[0].evidence}" if tests[0].evidence else "Not started."
    passed = sum(test.status is Status.PASSED for test in tests)
    lines = [f"{passed} of {len(tests)} tests pass. {uncounted_note(tests)}".strip()]
    lines += [f"\n{diagnosis}"] if diagnosis else []
    for complaint in complaints(tests):
        lines.append(f"\n✗ {complaint.label}")
        lines += [f"    {line}" for line in complaint.evidence.splitlines()]
        lines += [f"    printed: {line}" for line in complaint.printed.splitlines()[:10]]
    return "\n".join(lines)
