"""``--overrides``: the staff's adjustments and comments, on top of the scores."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from headwork.batch.cells import id_key, name_keys, names_agree, number_in, spellings
from headwork.batch.matching import OWN, key_of
from headwork.batch.people import HEADINGS
from headwork.errors import UserError
from headwork.intake.submission import Kind, Student
from headwork.intake.tables import Table, plain, read_table
from headwork.result import Adjustment, Result

_NAMES = ("student name", "full name", "name")
# "id" and "student id" mean the id in grades.csv, whichever kind that is.
_ANY = ("id", "student id", "student", *_NAMES, "group", "team")
_KINDS = {plain(h): kind for kind, heads in HEADINGS.items() if kind in OWN for h in heads}
_KINDS = {head: kind for head, kind in _KINDS.items() if head not in map(plain, _ANY)}
_WHO = (*_KINDS, *_ANY)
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


def has_who(cells: set[str]) -> bool:
    """Whether a header's ``plain`` cells have a column that says who."""
    return not cells.isdisjoint(map(plain, _WHO))


def who_columns(table: Table) -> dict[str, int]:
    return {plain(name): column for name in _WHO if (column := table.column(name)) is not None}


def read_overrides(path: Path, students: Sequence[Student]) -> list[Override]:
    def is_header(cells: set[str]) -> bool:
        return has_who(cells) and not cells.isdisjoint(map(plain, _POINTS + _COMMENT))

    table = read_table(path, is_header, "the columns student, points and comment", strict=True)
    table.refuse_long_rows()
    who = who_columns(table)
    points, comment = table.column(*_POINTS), table.column(*_COMMENT)
    if points is None and len([head for head in table.header if head.strip()]) > len(who) + 1:
        raise UserError(f"{path} has no column called points; name the column of adjustments so.")
    roll = Roll(students)
    overrides = []
    for line, row in table.rows:
        place = f"{path}:{line}"
        if swallows_a_row(row, table, roll):
            raise UserError(f"{place} has a cell that swallows other rows; close its quote.")
        named = roll.find(
            {head: row[n].strip() for head, n in who.items() if row[n].strip()}, place
        )
        cell = row[points].strip() if points is not None else ""
        if (amount := number_in(cell) if cell else 0.0) is None:
            raise UserError(f"{place} has {cell!r} for points; write a number such as -2.5.")
        text = row[comment].strip() if comment is not None else ""
        if amount or text:
            overrides += [Override(s.key, s.id, amount, text, s.name) for s in named]
    return overrides


def adjusted(result: Result, overrides: Sequence[Override]) -> Result:
    """Extra credit may pass the maximum, but no score falls below zero."""
    adjustments = tuple(Adjustment(o.points, o.comment) for o in overrides if o.is_for(result))
    earned = sum(exercise.score for exercise in result.exercises) + result.kept
    earned += sum(question.score or 0.0 for question in result.questions)
    score = max(0.0, round(earned + sum(each.points for each in adjustments), 2))
    return replace(result, score=score, adjustments=adjustments)


def swallows_a_row(row: list[str], table: Table, roll: "Roll") -> bool:
    """A quote left open is closed by the next one, which makes good CSV of two rows."""
    lines = (line for cell in row for line in cell.split("\n")[1:])
    parts = (line.split(table.separator) for line in lines)
    return any(
        len(cells) >= len(table.header) and any(roll.fitting("student", c.strip()) for c in cells)
        for cells in parts
    )


class Roll:
    """Finds students by their ``student`` column, else by an id, a name or their group."""

    def __init__(self, students: Sequence[Student]) -> None:
        self._by_key = {student.key: student for student in students}
        self._by_id: dict[tuple[Kind | None, str], set[Student]] = defaultdict(set)
        self._by_name: dict[str, set[Student]] = defaultdict(set)
        self._by_group: dict[str, set[Student]] = defaultdict(set)
        for student in students:
            own = {kind: text for kind, text in student.ids.items() if kind in OWN}
            for text in (student.id or student.key, *own.values()):
                self._by_id[None, id_key(text)].add(student)
            for kind, text in own.items():
                self._by_id[kind, key_of(kind, text)].add(student)
            if not own:  # an id of no kind may be of any
                for kind in OWN:
                    self._by_id[kind, key_of(kind, student.id or student.key)].add(student)
            for key in name_keys(student.name) | name_keys(student.key):
                self._by_name[key].add(student)
            for key in spellings(student.group) if student.group else ():
                self._by_group[key].add(student)

    def fitting(self, heading: str, text: str) -> set[Student]:
        if (kind := _KINDS.get(heading, Kind.UNKNOWN)) is not Kind.UNKNOWN:
            return self._by_id[kind, key_of(kind, text)]
        if heading in ("group", "team") and self._by_group:
            return self._in_group(text)
        if text in self._by_key and heading == "student":
            return {self._by_key[text]}
        named = {student for key in name_keys(text) for student in self._by_name[key]}
        named |= {self._by_key[text]} if text in self._by_key else set()
        return (self._by_id[None, id_key(text)] or named) | self._in_group(text)

    def find(self, cells: dict[str, str], place: str) -> list[Student]:
        """One student, or a whole group. Every cell that names somebody must name the same."""
        if not cells:
            raise UserError(f"{place} names no student; fill it in, or remove the row.")
        fits = {heading: self.fitting(heading, text) for heading, text in cells.items()}
        first = next((heading for heading in cells if fits[heading]), None)
        text = cells[first] if first else next(iter(cells.values()))
        number = cells.get("id") or cells.get("student id")
        if not first:
            raise UserError(
                f"{place} names {text!r}, who is not in this download; correct the row."
            )
        found = set.intersection(*filter(None, fits.values()))
        for heading in (heading for heading in cells if not fits[heading]):
            if heading in map(plain, ("student", *_NAMES)):
                found = {student for student in found if names_agree(cells[heading], student.name)}
            elif heading in _KINDS:
                found = {student for student in found if _KINDS[heading] not in student.ids}
            elif cells[heading] == number:
                found = {student for student in found if not student.id}
        if not found:
            both = " and ".join(map(repr, cells.values()))
            raise UserError(f"{place} has {both}, which are not one student's; correct the row.")
        whole_group = found == self._in_group(text) and len({each.group for each in found}) == 1
        if len(found) > 1 and not whole_group:
            keys = " or ".join(sorted(repr(student.key) for student in found))
            raise UserError(f"{place} names {text!r}, which fits several students; write {keys}.")
        return sorted(found, key=lambda student: student.key)

    def _in_group(self, text: str) -> set[Student]:
        return {student for key in spellings(text) for student in self._by_group[key]}
