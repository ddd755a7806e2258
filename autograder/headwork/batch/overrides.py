"""``--overrides``: the staff's adjustments and comments, on top of the scores."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from headwork.batch.cells import id_key, name_keys, number_in
from headwork.errors import UserError
from headwork.intake.submission import Student
from headwork.intake.tables import plain, read_table
from headwork.result import Adjustment, Result

_WHO = ("id", "student id", "sid", "student", "student name", "name", "username")
_POINTS = ("points", "adjustment", "point adjustment", "points adjustment", "adjust", "delta")
_COMMENT = ("comment", "comments", "reason", "note", "feedback")


class Override(Struct, frozen=True):
    student: str
    student_id: str
    points: float
    comment: str

    def is_for(self, result: Result) -> bool:
        """By id where there is one: a name changes its form when a namesake joins the class."""
        if self.student_id:
            return self.student_id == result.student_id
        return self.student == result.student


def read_overrides(path: Path, students: Sequence[Student]) -> list[Override]:
    def is_header(cells: set[str]) -> bool:
        return all(cells & set(map(plain, names)) for names in (_WHO, _POINTS + _COMMENT))

    table = read_table(path, is_header, "the columns student, points and comment")
    who = [column for name in _WHO if (column := table.column(name)) is not None]
    points, comment = table.column(*_POINTS), table.column(*_COMMENT)
    if points is None and len([head for head in table.header if head.strip()]) > len(who) + 1:
        raise UserError(f"{path} has no column called points; name the column of adjustments so.")
    roll = _Roll(students)
    overrides = []
    for line, row in table.rows:
        place = f"{path}:{line}"
        if any(cell.strip() for cell in row[len(table.header) :]):
            raise UserError(f"{place} has more cells than the header; put its comment in quotes.")
        student = roll.find(next((row[c].strip() for c in who if row[c].strip()), ""), place)
        cell = row[points].strip() if points is not None else ""
        if (amount := number_in(cell) if cell else 0.0) is None:
            raise UserError(f"{place} has {cell!r} for points; write a number such as -2.5.")
        text = row[comment].strip() if comment is not None else ""
        if amount or text:
            overrides.append(Override(student.key, student.id, amount, text))
    return overrides


def adjusted(result: Result, overrides: Sequence[Override]) -> Result:
    """Extra credit may pass the maximum, but no score falls below zero."""
    adjustments = tuple(Adjustment(o.points, o.comment) for o in overrides if o.is_for(result))
    earned = sum(exercise.score for exercise in result.exercises)
    score = max(0.0, round(earned + sum(each.points for each in adjustments), 2))
    return replace(result, score=score, adjustments=adjustments)


class _Roll:
    """Finds a student by their ``student`` column, else their id, else their name."""

    def __init__(self, students: Sequence[Student]) -> None:
        self._by_key = {student.key: student for student in students}
        self._by_id: dict[str, set[Student]] = defaultdict(set)
        self._by_name: dict[str, set[Student]] = defaultdict(set)
        for student in students:
            self._by_id[id_key(student.id or student.key)].add(student)
            for key in name_keys(student.name) | name_keys(student.key):
                self._by_name[key].add(student)

    def find(self, text: str, place: str) -> Student:
        if text in self._by_key:
            return self._by_key[text]
        found = self._by_id[id_key(text)] or {s for k in name_keys(text) for s in self._by_name[k]}
        if len(found) == 1:
            return next(iter(found))
        if found:
            keys = " or ".join(sorted(repr(student.key) for student in found))
            raise UserError(f"{place} names {text!r}, which fits several students; write {keys}.")
        raise UserError(f"{place} names {text!r}, who is not in this download; correct the row.")
