"""A student's own check, for a terminal or a notebook."""

import re
import textwrap

from rich.text import Text

from headwork.reports.wording import complaints
from headwork.result import ExerciseResult, Result, Status

WIDTH = 92
MAX_PRINTED_LINES = 20


def check_report(result: Result, command: str | None, width: int = WIDTH) -> Text:
    """``command`` is how this user runs Headwork. Without it, no next step is suggested."""
    width = min(width, WIDTH)
    passed = [each for each in result.exercises if each.passed]
    tally = f"public tests: {len(passed)} of {len(result.exercises)} exercises pass"
    title = f"{result.file or result.assignment}  "
    text = Text.assemble((title, "bold"), tally.rjust(width - len(title)), "\n\n")
    for note in result.notes:
        text.append(_wrapped(f"! {note}", 2, width), "yellow")
    text.append(_printed(result.printed, 2))
    quiet = [each for each in passed if not each.diagnosis and not _first_print(each)]
    ticks = "   ".join(f"✓\0{each.name}" for each in quiet)
    text.append(_wrapped(ticks, 2, width).replace("\0", " "), "green")
    for exercise in result.exercises:
        if exercise not in quiet:
            text.append(_exercise(exercise, width, command))
    if command:
        text.append("\n").append(_next_step(result, command))
    return text


def _exercise(exercise: ExerciseResult, width: int, command: str | None) -> Text:
    name, text = exercise.name, Text()
    if exercise.status is Status.NOT_STARTED:
        return text.append(f"  · {name}   not started\n", "dim")
    if exercise.waits_for:
        return text.append(f"  … {name}   waits for {', '.join(exercise.waits_for)}\n", "yellow")
    if exercise.passed:
        caveat = "   passes the public tests, but:" if exercise.diagnosis else ""
        text.append(f"  ✓ {name}{caveat}\n", "yellow" if caveat else "green")
        text.append(_printed(_first_print(exercise), 6))
    else:
        status = "" if exercise.status is Status.FAILED else f"   {exercise.status}"
        text.append(f"  ✗ {name}{status}\n", "bold red")
        first = complaints(exercise.tests)[0]
        text.append(_wrapped(first.label, 6, width))
        text.append(textwrap.indent(first.evidence, " " * 8) + "\n" if first.evidence else "")
        text.append(_printed(first.printed, 8))
    if exercise.diagnosis:
        text.append(_wrapped(exercise.diagnosis, 6, width), "bold cyan")
    if exercise.status is Status.OUT_OF_TIME and command:
        text.append(f"      To see its prints as they come: {command} check --debug\n")
    return text


def _next_step(result: Result, command: str) -> Text:
    todo = [each for each in result.exercises if not each.passed or each.diagnosis]
    if not todo:
        return Text(
            "Only the public tests ran: hidden tests will try more inputs against the docstrings.\n"
            f"Next: {command} pack"
        )
    first = next((each for each in todo if not each.waits_for), todo[0])
    place = re.sub(r"\.py, line ", ".py:", first.place or first.name)
    return Text(
        f"Next: {place}.  Stuck? {command} hint {first.name}\n"
        "Only the public tests ran; your grade includes hidden ones."
    )


def _first_print(exercise: ExerciseResult) -> str:
    return next((test.printed for test in exercise.tests if test.printed), "")


def _printed(output: str, indent: int) -> Text:
    lines = output.splitlines()
    shown = lines[:MAX_PRINTED_LINES] + ["…"] * (len(lines) > MAX_PRINTED_LINES)
    return Text("".join(f"{' ' * indent}│ {line}\n" for line in shown), "dim")


def _wrapped(sentence: str, indent: int, width: int) -> str:
    margin = " " * indent
    lines = textwrap.wrap(
        sentence, width, initial_indent=margin, subsequent_indent=margin, break_long_words=False
    )
    return "".join(f"{line}\n" for line in lines)
