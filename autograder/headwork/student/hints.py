"""``headwork hint``: one more step each time it is asked."""

import contextlib
from pathlib import Path

from rich.text import Text

from headwork.course import Course
from headwork.errors import UserError
from headwork.files import write_atomically
from headwork.result import Result, Status
from headwork.student.workspace import suggestion

ALL_PASS = "No exercise fails the public tests. Name one to see its hints."


def first_failing(result: Result) -> str | None:
    """An exercise that is begun comes before one that is not, and one that waits comes last."""
    failing = [each for each in result.exercises if not each.passed or each.diagnosis]
    failing.sort(key=lambda each: (bool(each.waits_for), each.status is Status.NOT_STARTED))
    return failing[0].name if failing else None


def hint_text(course: Course, name: str) -> Text:
    hints, total = next_hints(course, name)
    text = Text(f"{name}\n")
    for number, hint in enumerate(hints, 1):
        text.append(
            f"Hint {number} of {total}: {hint}\n", "bold" if number == len(hints) else "dim"
        )
    more = len(hints) < total
    return text.append("Ask again for the next one." if more else "There are no more hints.")


def next_hints(course: Course, name: str) -> tuple[tuple[str, ...], int]:
    """The hints revealed so far, the new one last, and how many there are in all."""
    owners = {n: each for each in course.assignments.values() for n in each.exercises}
    if name not in owners:
        raise UserError(f"There is no exercise {name!r}; {suggestion(name, owners)}")
    assignment = owners[name]
    hints = assignment.exercises[name].hints
    home = assignment.public if assignment.private is None else Path()
    counter = home / ".headwork" / f"{assignment.name}.{name}.hints"
    seen = 0
    with contextlib.suppress(OSError, ValueError):
        seen = max(0, int(counter.read_text()))
    seen = min(seen + 1, len(hints))
    write_atomically(counter, str(seen))
    return hints[:seen], len(hints)
