"""``--gradebook``: the platform's own export, with this assignment's column filled in."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from headwork.batch.cells import number_in
from headwork.batch.matching import match
from headwork.batch.people import Person, Roster, is_points_row, read_roster
from headwork.course import Assignment
from headwork.errors import UserError
from headwork.intake.submission import Kind, Student, Submission
from headwork.intake.tables import Table, plain
from headwork.reports.spreadsheet import csv_text
from headwork.result import Result

# Columns that platforms derive from an assignment's own, or from a group of assignments.
_DERIVED = re.compile(
    r"(?i)(max points|submission time|lateness.*|(current|final) (score|points|grade)( \(.*\))?"
    r"|\((feedback|percentage|letter)\))\s*$"
)
# What Canvas, Moodle and Blackboard add to a title, and how a course numbers its assignments.
_ADDED = re.compile(r"(?i)\s*(\((\d+|real|points|punkte|brut)\)|\[total pts.*)\s*$")
_NUMBERING = re.compile(
    r"(?i)\d+|(?<![^\W\d_])(a|assignment|aufgabe|devoir|exercise|homework|hw|lab|pa|problem set"
    r"|programming|project|ps|pset|tarea|week)(?![^\W\d_])"
)
EXCUSED = ("ex", "excused", "exempt")
_UNFILLED = ("", "-", "needs grading", "in progress")


@dataclass(frozen=True)
class Gradebook:
    table: Table
    column: int | None  # None when it has to be added
    heading: str
    out_of: float | None = None  # None when nothing says
    roster: Roster = field(kw_only=True)


@dataclass(frozen=True)
class Filled:
    text: str
    heading: str
    added: bool
    written: int
    out_of: float
    missing: list[str]  # in the gradebook, with no submission
    unmatched: list[str]  # with a submission, not in the gradebook
    excused: list[str]
    changed: list[tuple[str, str, str]] = field(default_factory=list)  # whose cell, from, to
    pending: list[str] = field(default_factory=list)  # with a written answer still to be marked


def read_gradebook(
    path: Path, assignment: Assignment, heading: str | None, out_of: float | None = None
) -> Gradebook:
    if out_of is not None and not 0 < out_of < math.inf:
        raise UserError(f"A column cannot be out of {out_of:g}; give --out-of a number above 0.")
    roster = read_roster(path)
    table = roster.table
    column = _named_column(roster, heading) if heading else _own_column(roster, assignment)
    if column is None:
        return Gradebook(table, None, assignment.manifest.title, out_of, roster=roster)
    heading, given = table.header[column], _points_possible(roster, column)
    if given and out_of and given != out_of:
        raise UserError(
            f"{path} says that {heading!r} is out of {given:g}, not {out_of:g}; "
            f"leave out --out-of, or correct the file."
        )
    return Gradebook(table, column, heading, given or out_of, roster=roster)


def fill(
    book: Gradebook, results: Sequence[Result], rows: Mapping[str, Person] | None = None
) -> Filled:
    """``rows`` has each student's row, as ``match`` found it. A row in doubt is left alone."""
    table, max_score = book.table, results[0].max_score
    rows = _rows_of(results, book.roster) if rows is None else rows
    header = table.header + ([book.heading] if book.column is None else [])
    column = len(table.header) if book.column is None else book.column
    cells = {
        line: [_with_point(cell, table) for cell in row] + [""] * (len(header) - len(row))
        for line, row in table.rows
    }
    out_of = book.out_of or max_score
    if book.column is None and (possible := next(filter(is_points_row, cells.values()), None)):
        possible[column] = f"{out_of:g}"
    placed = {rows[result.student]: result for result in results if result.student in rows}
    written, missing, excused, changed, pending = 0, [], [], [], []
    for person in book.roster.people:
        row, result = cells[person.line], placed.get(person)
        old = row[column].strip()
        if old.casefold() in EXCUSED:
            excused.append(result.student if result else person.label)
        elif not result:
            missing.append(person.label)
        elif result.pending:
            pending.append(result.student)
        elif not result.faulty:
            # An assignment of nothing but practice and extra credit has no scale.
            score = round(result.score * out_of / max_score if max_score else result.score, 2)
            row[column] = f"{score:.10g}"
            written += 1
            if old.casefold() not in _UNFILLED and number_in(old) != score:
                changed.append((person.label, old, row[column]))
    unmatched = [result.student for result in results if result.student not in rows]
    text, added = csv_text([header, *cells.values()]), book.column is None
    lists = missing, unmatched, excused, changed, pending
    return Filled(text, book.heading, added, written, out_of, *lists)


def _rows_of(results: Sequence[Result], roster: Roster) -> dict[str, Person]:
    """A result does not keep its id's kind, so a platform's own table is taken to be its own."""
    kinds = {kind for person in roster.people for kind in person.ids}
    kinds &= {Kind.CANVAS, Kind.PARTICIPANT}
    students = (
        Student(r.student, r.name, r.student_id, dict.fromkeys(kinds, r.student_id))
        if r.student_id
        else Student(r.student, r.name)
        for r in results
    )
    return match([Submission((student,), ()) for student in students], roster).rows


def _named_column(roster: Roster, heading: str) -> int:
    header, path = roster.table.header, roster.table.path
    found = (
        [n for n, head in enumerate(header) if head.strip() == heading.strip()]
        or [n for n, head in enumerate(header) if plain(head) == plain(heading) != ""]
        or _mentions(roster, [heading])
    )
    if not found:
        raise UserError(f"{path} has no column {heading!r}; give --column as the header spells it.")
    if found[1:]:
        raise UserError(f"{path} has {_columns(roster, found)}; choose one with --column.")
    if found[0] in roster.columns:
        raise UserError(f"{heading!r} in {path} says who a student is; give another --column.")
    return found[0]


def _own_column(roster: Roster, assignment: Assignment) -> int | None:
    """The one whose heading is the assignment's name or title, apart from any numbering."""
    table, titles = roster.table, (assignment.name, assignment.manifest.title)
    if roster.worksheet and roster.worksheet.grade is not None:
        return roster.worksheet.grade
    found = _mentions(roster, titles)
    if len(found) == 1 and _bare(table.header[found[0]]) in map(_bare, titles):
        return found[0]
    if found:
        raise UserError(
            f"{table.path} has {_columns(roster, found)}, which may be for other work; "
            f"name this assignment's with --column."
        )
    if roster.worksheet:  # Moodle would not import a column that we added
        raise UserError(f"{table.path} has no plain column of grades; name it with --column.")
    grade = table.column("Grade")
    if grade is not None and any(row[grade].strip() not in _UNFILLED for _, row in table.rows):
        raise UserError(
            f"{table.path} has marks under 'Grade', which may be for other work; "
            f"name this assignment's column with --column."
        )
    return grade


def _mentions(roster: Roster, titles: Sequence[str]) -> list[int]:
    words = "|".join(r"[\W_]*".join(map(re.escape, title.split())) for title in titles)
    pattern = re.compile(rf"(?<![^\W_])({words})(?![^\W_])", re.IGNORECASE)
    heads = ((n, head) for n, head in enumerate(roster.table.header) if n not in roster.columns)
    return [n for n, head in heads if pattern.search(head) and not _DERIVED.search(head)]


def _bare(heading: str) -> str:
    return plain(_NUMBERING.sub("", _ADDED.sub("", heading)))


def _columns(roster: Roster, found: Sequence[int]) -> str:
    heads = " and ".join(repr(roster.table.header[n]) for n in found)
    return f"the column{'s' * (len(found) > 1)} {heads}"


def _with_point(cell: str, table: Table) -> str:
    """We write commas between cells, so a re-saved file's decimal commas must go."""
    decimal = table.separator != "," and re.fullmatch(r"-?\d+,\d{1,2}", cell)
    return cell.replace(",", ".") if decimal else cell


def _points_possible(roster: Roster, column: int) -> float | None:
    """Canvas has a row for them, Blackboard puts them in the heading, the others in a column."""
    table, heading = roster.table, roster.table.header[column]
    beside = table.column(f"{heading} - Max Points", "Maximum Grade")
    if roster.worksheet and column == roster.worksheet.grade:
        beside = roster.worksheet.maximum
    places = [(line, row[column]) for line, row in table.rows if is_points_row(row)]
    places += [(0, cell) for cell in re.findall(r"(?i)Total Pts: (?:up to )?([\d.,]+)", heading)]
    lines = {person.line for person in roster.people} if beside is not None else ()
    places += [(line, row[beside or 0]) for line, row in table.rows if line in lines]
    points = None
    for line, cell in (place for place in places if place[1].strip()):
        number = number_in(cell)
        if number is None or number < 0 or points not in (None, number):
            remedy = "write a number" if points is None else f"write {points:g}, as above"
            raise UserError(
                f"{table.path}{f':{line}' if line else ''} gives {cell.strip()!r} as the points "
                f"of {heading!r}; {remedy}."
            )
        points = number
    return points
