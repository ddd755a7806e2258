"""Extensions and excused work, from the staff's tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from headwork.batch.cells import number_in
from headwork.batch.gradebook import EXCUSED
from headwork.batch.roll import WHO, Roll, who_is_in
from headwork.errors import UserError
from headwork.intake.tables import plain, read_table
from headwork.term.policy import EVERY, MAX_DAYS, Policy
from headwork.term.students import Enrolled, known_in

_ASSIGNMENT = ("assignment", "assignment name", "homework")
_DAYS = ("days", "extra days", "extension", "extension days", "days extended")

Cell = tuple[str, str]  # a student and an assignment


@dataclass
class Allowances:
    days: dict[Cell, float] = field(default_factory=dict)
    excused: set[Cell] = field(default_factory=set)


@dataclass(frozen=True)
class _Row:
    line: int
    students: list[str]
    assignments: list[str]
    every: bool
    days: str


def read_allowances(policy: Policy, students: Sequence[Enrolled]) -> Allowances:
    """Where a row for a group or for every assignment meets a student's own, the longer holds."""
    found = Allowances()
    for row in _rows(policy.excused, policy, students, False) if policy.excused else ():
        found.excused.update((s, a) for s in row.students for a in row.assignments)
    lines: dict[object, int] = {}
    for row in _rows(policy.extensions, policy, students, True) if policy.extensions else ():
        place = f"{policy.extensions}:{row.line}"
        cells = [(student, name) for student in row.students for name in row.assignments]
        if plain(row.days) in EXCUSED:
            found.excused.update(cells)
            continue
        days = _days(row.days, place)
        line = lines.setdefault((*row.students, row.every, *row.assignments), row.line)
        if line != row.line:
            raise UserError(
                f"{place} gives {row.students[0]} a second extension for the same work, after line "
                f"{line}; keep one row, with all the days."
            )
        found.days.update({cell: max(days, found.days.get(cell, 0)) for cell in cells})
    return found


def _rows(path: Path, policy: Policy, students: Sequence[Enrolled], days: bool) -> Iterator[_Row]:
    wanted = [WHO, set(map(plain, _ASSIGNMENT)), *([set(map(plain, _DAYS))] if days else [])]
    table = read_table(
        path,
        lambda cells: all(cells & each for each in wanted),
        f"the columns student{', assignment and days' if days else ' and assignment'}",
        strict=True,
    )
    table.refuse_long_rows()
    names = {plain(each.name): each.name for each in policy.assignments}
    which, amount = table.column(*_ASSIGNMENT) or 0, table.column(*_DAYS)
    rolls: dict[str, Roll] = {}
    for line, row in table.rows:
        place, text = f"{path}:{line}", row[which].strip()
        name = names.get(plain(text), "")
        if not name and plain(text) != EVERY:
            raise UserError(
                f"{place} has the assignment {text!r}, which is not in {policy.path}; "
                f"write {', '.join(names.values())} or {EVERY}."
            )
        if name not in rolls:
            known = ((each.key, alias) for each in students for alias in known_in(name, each))
            rolls[name] = Roll(known, "the term's grades or its roster")
        found = rolls[name].find(who_is_in(table, row), place)
        cell = "" if amount is None else row[amount].strip()
        yield _Row(line, found, [name] if name else list(names.values()), not name, cell)


def _days(cell: str, place: str) -> float:
    days = number_in(re.sub(r"(?i)\s*d(ays?)?$", "", cell))
    if days is None or not 0 <= days <= MAX_DAYS:
        raise UserError(
            f"{place} has {cell!r} for days; write a number from 0 to {MAX_DAYS}, or excused."
        )
    return days
