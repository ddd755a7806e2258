"""``--overrides``: the staff's adjustments and comments, on top of the scores."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from headwork.batch.cells import names_agree, number_in
from headwork.batch.roll import WHO, Roll, who_is_in
from headwork.errors import UserError
from headwork.intake.submission import Student
from headwork.intake.tables import plain, read_table
from headwork.result import Adjustment, Result

_POINTS = ("points", "adjustment", "point adjustment", "points adjustment", "adjust", "delta")
_COMMENT = ("comment", "comments", "reason", "note", "feedback")


class Override(Struct, frozen=True, omit_defaults=True):
    student: str
    student_id: str
    points: float
    comment: str
    name: str = ""

    def is_for(self, result: Result) -> bool:
        graded = Student(result.student, result.name, result.student_id)
        return is_same_student(self.student, self.student_id, self.name, graded)


def is_same_student(key: str, student_id: str, name: str, student: Student) -> bool:
    """By id where there is one: a name changes its form when a namesake joins the class.

    The names must agree too, since the next download's ids may be of another kind.
    """
    if not (student_id and student.id):
        return key == student.key
    key = key.removesuffix(f" ({student_id})")
    name = name or ("" if student_id in key else key)  # older folders have no name
    return student_id == student.id and names_agree(name, student.name)


def read_overrides(path: Path, students: Sequence[Student]) -> list[Override]:
    def is_header(cells: set[str]) -> bool:
        return bool(cells & WHO) and not cells.isdisjoint(map(plain, _POINTS + _COMMENT))

    table = read_table(path, is_header, "the columns student, points and comment", strict=True)
    table.refuse_long_rows()
    points, comment = table.column(*_POINTS), table.column(*_COMMENT)
    others = [head for head in table.header if head.strip() and plain(head) not in WHO]
    if points is None and others[1:]:
        raise UserError(f"{path} has no column called points; name the column of adjustments so.")
    roll, by_key = Roll.of(students), {student.key: student for student in students}
    overrides = []
    for line, row in table.rows:
        place = f"{path}:{line}"
        roll.refuse_swallowed_rows(table, row, place)
        named = [by_key[key] for key in roll.find(who_is_in(table, row), place)]
        cell = row[points].strip() if points is not None else ""
        if (amount := number_in(cell) if cell else 0.0) is None:
            raise UserError(f"{place} has {cell!r} for points; write a number such as -2.5.")
        text = row[comment].strip() if comment is not None else ""
        if amount or text:
            overrides += [Override(s.key, s.id, amount, text, s.name) for s in named]
    return overrides


def adjusted(result: Result, overrides: Sequence[Override]) -> Result:
    adjustments = tuple(Adjustment(o.points, o.comment) for o in overrides if o.is_for(result))
    return totalled(result, adjustments)


def totalled(result: Result, adjustments: tuple[Adjustment, ...]) -> Result:
    """Extra credit may pass the maximum, but no score falls below zero."""
    earned = sum(exercise.score for exercise in result.exercises) + result.kept
    earned += sum(question.score or 0.0 for question in result.questions)
    score = max(0.0, round(earned + sum(each.points for each in adjustments), 2))
    return replace(result, score=score, adjustments=adjustments)
