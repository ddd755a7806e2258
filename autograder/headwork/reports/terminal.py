"""A student's own check, for a terminal or a notebook."""

import re
from collections.abc import Sequence

from rich.text import Text

from headwork.intake.prose import ANSWERS
from headwork.reports.wording import (
    clues_of,
    complaints,
    place_of,
    points,
    slip_lines,
    slip_sentence,
    visible,
)
from headwork.reports.wrapping import side_by_side, wrapped, wrapped_evidence
from headwork.result import ExerciseResult, QuestionResult, Result, Status

WIDTH = 92
MAX_PRINTED_LINES = 20
# The background is unknown, so sentences keep the reader's own colour. Marks get mid-tones that
# stand out on black and on white, as the sixteen named colours and "dim" do not.
GOOD, BAD, WARN, POINTER, QUIET = (f"color({number})" for number in (28, 167, 130, 32, 244))
_BODY, _EVIDENCE = " " * 6, " " * 8


def check_report(
    result: Result, command: str | None, width: int = WIDTH, soft_wrap: bool = True
) -> Text:
    """``command`` is how this user runs Headwork. Without it, no next step is suggested.

    ``soft_wrap`` says that the screen folds a long line by itself, so a call is left whole.
    """
    width = min(width, WIDTH)
    passed = [each for each in result.exercises if each.passed]
    tally = f"public tests: {len(passed)} of {len(result.exercises)} exercises pass"
    text = _spread(_bold(result.file or result.assignment), tally, "", width).append("\n")
    for note in result.notes:
        text.append(wrapped(note, _mark("!", WARN), width))
    text.append(_printed(result.printed, "  ", width))
    quiet = [each for each in passed if not clues_of(each) and not _first_print(each)]
    text.append(
        side_by_side((Text.assemble(("✓ ", f"bold {GOOD}"), e.name) for e in quiet), "  ", width)
    )
    for exercise in result.exercises:
        if exercise not in quiet:
            text.append(_exercise(exercise, width, command, soft_wrap))
    text.append(_questions(result.questions, width))
    if command:
        text.append("\n").append(_next_step(result, command, width))
        text.rstrip()
    return text


def slips_report(result: Result, width: int = WIDTH) -> Text:
    """The lines that the search found with the public tests. It follows ``check_report``."""
    width, text = min(width, WIDTH), Text()
    for exercise in result.exercises:
        if not exercise.slips:
            continue
        title = Text.assemble("Where to look in ", _bold(exercise.name))
        text.append("\n").append(wrapped(title, _mark("→", POINTER), width))
        for place, source in slip_lines(exercise).items():
            text.append(_source(place, source, width))
        text.append(wrapped(slip_sentence(exercise, public_only=True), _BODY, width))
    text.rstrip()
    return text


def _exercise(exercise: ExerciseResult, width: int, command: str | None, soft_wrap: bool) -> Text:
    name, clues = exercise.name, clues_of(exercise)
    if exercise.status is Status.NOT_STARTED:
        text = wrapped(f"{name}   not started", _mark("·", QUIET), width)
        for excerpt in exercise.code[:1]:
            first_line = excerpt.source.partition("\n")[0]
            text.append(_source(place_of(excerpt, exercise), first_line, width))
    elif exercise.waits_for:
        waiting = f"{name}   waits for {', '.join(exercise.waits_for)}"
        text = wrapped(waiting, _mark("…", WARN), width)
    elif exercise.passed:
        caveat = "   passes the public tests, but:" if clues else ""
        text = wrapped(name + caveat, _mark("✓", WARN if clues else GOOD), width)
        text.append(_printed(_first_print(exercise), _BODY, width))
    else:
        text = _failure(exercise, width, soft_wrap)
    for clue in clues:
        text.append(wrapped(_bold(clue.text) if clue.mistake else clue.text, _BODY, width))
    if exercise.status is Status.OUT_OF_TIME and command:
        advice = Text("To see its prints as they come:"), Text(f"{command} check --debug")
        text.append(side_by_side(advice, _BODY, width, " "))
    return text


def _questions(questions: Sequence[QuestionResult], width: int) -> Text:
    """Only whether each is answered: a person says how well."""
    if not questions:
        return Text()
    tally = f"{sum(each.answered for each in questions)} of {len(questions)} answered"
    text = Text("\n").append(_spread(_bold("written questions"), tally, "", width))
    for each in questions:
        mark = _mark("✓", GOOD) if each.answered else _mark("·", QUIET)
        text.append(wrapped(each.name + "   not answered" * (not each.answered), mark, width))
        for note in each.notes:
            text.append(wrapped(note, _BODY, width))
    return text


def _failure(exercise: ExerciseResult, width: int, soft_wrap: bool) -> Text:
    status = "" if exercise.status is Status.FAILED else f"   {exercise.status}"
    score = f"{points(exercise.score)} of {points(exercise.max_score)}"
    credit = f"{score}: {exercise.credit.label}" if exercise.credit else ""
    text = _spread(_bold(exercise.name + status), credit, _mark("✗", BAD), width)
    for first in complaints(exercise.tests)[:1]:
        text.append(wrapped(first.label, _BODY, width))
        text.append(wrapped_evidence(first.evidence, _EVIDENCE, width, soft_wrap))
        text.append(_printed(first.printed, _EVIDENCE, width))
    return text


def _next_step(result: Result, command: str, width: int) -> Text:
    todo = [each for each in result.exercises if not each.passed or clues_of(each)]
    if not todo:
        caveat = (
            "Only the public tests ran: hidden tests will try more inputs against the docstrings."
        )
        unanswered = next((each.name for each in result.questions if not each.answered), None)
        step = (
            f"answer {unanswered} in {ANSWERS} or in the notebook."
            if unanswered
            else f"{command} pack"
        )
        return wrapped(caveat, "", width).append(wrapped(f"Next: {step}", "", width))
    first = next((each for each in todo if not each.waits_for), todo[0])
    place = re.sub(r"\.py, line ", ".py:", first.place or first.name)
    steps = Text(f"Next: {visible(place)}."), Text(f"Stuck? {command} hint {first.name}")
    caveat = "Only the public tests ran; your grade includes hidden ones."
    return side_by_side(steps, "", width, "  ").append(wrapped(caveat, "", width))


def _first_print(exercise: ExerciseResult) -> str:
    return next((test.printed for test in exercise.tests if test.printed), "")


def _printed(output: str, margin: str, width: int) -> Text:
    rule = Text.assemble(margin, ("│ ", QUIET))
    lines = Text().join(wrapped(line, rule, width, rule) for line in output.splitlines()).split()
    cut = [rule + "…"] if len(lines) > MAX_PRINTED_LINES else []
    return Text().join(line + "\n" for line in [*lines[:MAX_PRINTED_LINES], *cut] if line)


def _source(place: str, source: str, width: int) -> Text:
    return side_by_side((Text(visible(place)), _bold(source.expandtabs(4))), _BODY, width)


def _spread(left: Text, right: str, margin: str | Text, width: int) -> Text:
    """``right`` ends at the right edge, or goes below where there is no room."""
    gap = width - len(margin) - left.cell_len - len(right)
    if gap >= 2 or not right:
        return wrapped(Text.assemble(left, " " * gap, right) if right else left, margin, width)
    return wrapped(left, margin, width).append(wrapped(right, " " * len(margin), width))


def _mark(sign: str, colour: str) -> Text:
    return Text.assemble("  ", (sign, f"bold {colour}"), " ")


def _bold(words: str) -> Text:
    return Text(visible(words), "bold")
