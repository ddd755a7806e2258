"""``headwork hint``: one more step each time it is asked."""

import contextlib
from pathlib import Path

from headwork.course import Course
from headwork.errors import UserError
from headwork.files import write_atomically
from headwork.student.workspace import suggestion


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
