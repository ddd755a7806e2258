"""The feedback on one exercise, as plain sentences that every report shares."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from headwork.result import Clue, Excerpt, ExerciseResult, QuestionResult, Slip, Status, Verdict

COMMAND = "python -m headwork"
# What would steer a terminal, or turn the text around it backwards.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# The lines of evidence that only say what the function was given: calls, and asides in brackets.
_INPUTS = re.compile(r"(?m)^[\w.]*\(.*\n?")
_LIMITS = (Status.OUT_OF_TIME, Status.OUT_OF_MEMORY)


@dataclass(frozen=True)
class Complaint:
    """One failed expectation."""

    label: str
    evidence: str
    printed: str
    hidden: bool


def points(number: float) -> str:
    return f"{round(number, 2) or 0:g}"


def score_of(graded: ExerciseResult | QuestionResult) -> str:
    if not graded.max_score:
        return "practice"
    score = "?" if graded.score is None else points(graded.score)
    return f"{score} / {points(graded.max_score)}{' extra' * graded.extra_credit}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def visible(text: str) -> str:
    """Control characters are spelt out, as Python would."""
    if not _CONTROLS.search(text):
        return text
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def in_reading_order(tests: Sequence[Verdict]) -> list[Verdict]:
    """The failures: public before hidden, and the smallest call first."""
    failures = [test for test in tests if test.status is not Status.PASSED]
    firsts = {test.status: test for test in reversed(failures)}

    def rank(test: Verdict) -> tuple[bool, bool, bool, int]:
        # Once a limit is reached, later tests may not have been run at all.
        echo = test.status in _LIMITS and test is not firsts[test.status]
        return echo, test.hidden, test.size <= 0, test.size

    return sorted(failures, key=rank)


def complaints(tests: Sequence[Verdict]) -> list[Complaint]:
    """The failures that each say something new: one crash may fail twenty tests."""
    found: list[Complaint] = []
    seen: set[str] = set()
    for test in in_reading_order(tests):
        marks = {test.label, _cause(test) or test.label}
        if not seen & marks:
            seen |= marks
            label = test.label if found else f"{_one_of_many(test, tests)}{test.label}"
            found.append(Complaint(label, test.evidence, test.printed, test.hidden))
    return found


def _one_of_many(smallest: Verdict, tests: Sequence[Verdict]) -> str:
    """The smallest call may test a corner, which is not the cause if the plain case fails too."""
    failures = [test for test in tests if test.status is not Status.PASSED]
    plain = tests[0].status is Status.FAILED and tests[0].label != smallest.label
    if plain and len(failures) > max(len(tests) / 2, 3):
        return f"{len(failures)} of {len(tests)} tests fail. The one with the smallest call: "
    return ""


def _cause(test: Verdict) -> str:
    if test.status in _LIMITS:
        return test.status
    return "" if test.status is Status.FAILED else _INPUTS.sub("", test.evidence).strip()


def clues_of(exercise: ExerciseResult) -> list[Clue]:
    """A result that was stored before there were clues has only its diagnosis."""
    clues = list(dict.fromkeys(exercise.clues))
    if (exercise.diagnosis or exercise.mistake) and not any(clue.mistake for clue in clues):
        text = exercise.diagnosis or exercise.mistake or ""
        others = [clue for clue in clues if clue.text != text]
        return [Clue(text, hidden=False, mistake=exercise.mistake), *others]
    return clues


def mistakes_of(exercise: ExerciseResult) -> dict[str, str]:
    """The words of every known mistake that matched, by its name."""
    return {clue.mistake: clue.text for clue in clues_of(exercise) if clue.mistake}


def home_of(code: Slip | Excerpt, exercise: ExerciseResult) -> str:
    """The file, and the cell. Only the exercise's place tells if that is no code cell."""
    if code.cell is None:
        return code.file
    kind = re.search(rf", (\w+) cell {code.cell}, line \d+$", exercise.place or "")
    return f"{code.file}, {kind[1] if kind else 'code'} cell {code.cell}"


def place_of(code: Slip | Excerpt, exercise: ExerciseResult) -> str:
    return f"{home_of(code, exercise)}{':' if code.cell is None else ', line '}{code.line}"


def slip_sentence(exercise: ExerciseResult, public_only: bool = False) -> str:
    """What the search proved, and no more. It is read below the lines that it speaks of."""
    slips, tests = exercise.slips, "every public test" if public_only else "every test"
    if len(slips) == 1:
        change = "added statement near" if slips[0].missing else "small change to"
        caveat = " The line itself may be right." if slips[0].missing else ""
        return f"One {change} this line ({slips[0].kind}) makes {tests} pass.{caveat}"
    changes = [
        f"{'an added statement near' if slip.missing else 'one to'} {line} ({slip.kind})"
        for slip, line in zip(slips, _lines_named(exercise), strict=True)
    ]
    number = "Two" if len(slips) == 2 else len(slips)
    return f"{number} small changes together make {tests} pass: {' and '.join(changes)}."


def _lines_named(exercise: ExerciseResult) -> list[str]:
    together = len({(slip.file, slip.cell) for slip in exercise.slips}) == 1
    return [f"line {s.line}" if together else place_of(s, exercise) for s in exercise.slips]


def slip_lines(exercise: ExerciseResult) -> dict[str, str]:
    """The source of each line that has a slip, by its place."""
    return {place_of(slip, exercise): slip.source.strip() for slip in exercise.slips}


def slip_text(exercise: ExerciseResult, public_only: bool = False) -> str:
    """``public_only`` says that the search tried only the public tests."""
    if not exercise.slips:
        return ""
    lines = [f"{place}   {source}" for place, source in slip_lines(exercise).items()]
    return "\n".join([*lines, slip_sentence(exercise, public_only)])


def regrade_note(names: Sequence[str]) -> str:
    if not names:
        return ""
    return f"Graded on top of a correct {' and '.join(names)}, so that no mistake costs twice."


def uncounted_note(tests: Sequence[Verdict]) -> str:
    if any(test.status is Status.FORBIDDEN for test in tests):
        return "A forbidden call costs the whole exercise."
    if any(test.status is Status.PASSED and test.max_score and not test.score for test in tests):
        return "Some tests pass but earn nothing yet, because a constant could pass them too."
    return ""


def remarks(exercise: ExerciseResult) -> list[str]:
    notes = regrade_note(exercise.regraded_with), uncounted_note(exercise.tests)
    return [note for note in notes if note]


def next_step(exercise: ExerciseResult) -> tuple[str, str]:
    """For a graded exercise that did not pass: what to do, and the command that helps."""
    check, hint = f"{COMMAND} check {exercise.name}", f"{COMMAND} hint {exercise.name}"
    unwritten = exercise.status is Status.NOT_STARTED
    if exercise.status is Status.GRADER_FAULT:
        return "Tell the course staff that the grader failed here.", ""
    if exercise.status is Status.FORBIDDEN:
        return "Write this step yourself, without the forbidden call. Then run", check
    if unwritten and exercise.code:
        return f"Compare your definition with the starter's {exercise.name}. Then run", check
    if unwritten or exercise.hollow:
        return "Read this exercise's part of the handout. For a first step, run", hint
    if exercise.slips:
        lines = " and ".join(dict.fromkeys(_lines_named(exercise)))
        start = f"Work a small case by hand, and follow it through {lines}."
        if exercise.status is Status.CRASHED:
            start = f"Read the error above, and then {lines}."
    elif exercise.status in _LIMITS:
        start = "Look for a loop that never ends, or a value that grows too large."
    else:
        start = "Work a small case by hand, and print each step of your code beside it."
    if all(test.hidden for test in exercise.failures):
        return f"{start} Only hidden tests fail, so choose a case like theirs. For a hint:", hint
    if uses := exercise.regraded_with or exercise.waits_for:
        return f"{start} Correct {' and '.join(uses)} too, and then run", check
    return f"{start} Then run", check


def as_text(tests: Sequence[Verdict], diagnosis: str | None) -> str:
    """For a platform's plain-text box."""
    if tests and all(test.status is Status.NOT_STARTED for test in tests):
        start = f"Not started: {tests[0].evidence}" if tests[0].evidence else "Not started."
        return f"{start}\n\n{diagnosis}" if diagnosis else start
    passed = sum(test.status is Status.PASSED for test in tests)
    lines = [f"{passed} of {len(tests)} tests pass. {uncounted_note(tests)}".strip()]
    lines += [f"\n{diagnosis}"] if diagnosis else []
    for complaint in complaints(tests):
        lines.append(f"\n✗ {complaint.label}")
        lines += [f"    {line}" for line in complaint.evidence.splitlines()]
        lines += [f"    printed: {line}" for line in complaint.printed.splitlines()[:10]]
    return "\n".join(lines)
