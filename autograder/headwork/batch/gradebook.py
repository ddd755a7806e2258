"""``--gradebook``: the platform's own export, with this assignment's column filled in."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from headwork.batch.cells import id_key, name_keys, number_in
from headwork.course import Assignment
from headwork.errors import UserError
from headwork.intake.tables import Table, plain, read_table
from headwork.reports.spreadsheet import csv_text
from headwork.result import Result

_IDS = (
    *("ID", "Identifier", "Username", "SID", "Student ID", "SIS User ID", "SIS Login ID"),
    *("ID number", "Email", "Email address"),
)
_NAMES = ("Student", "Full name", "Name")
_FIRST, _LAST = ("First name",), ("Last name", "Surname")
# Columns that platforms derive from an assignment's own, or from a group of assignments.
_DERIVED = re.compile(
    r"(?i)(max points|submission time|lateness.*|(current|final) (score|points|grade)"
    r"|\((feedback|percentage|letter)\))\s*$"
)
_EXCUSED = ("ex", "excused", "exempt")


@dataclass(frozen=True)
class Gradebook:
    table: Table
    column: int | None  # None when it has to be added
    heading: str
    out_of: float | None = None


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


def read_gradebook(path: Path, assignment: Assignment, heading: str | None) -> Gradebook:
    known = set(map(plain, _IDS + _NAMES + _FIRST + _LAST))
    table = read_table(path, lambda cells: len(cells & known) > 1, "students' names and ids")
    if heading and (column := table.column(heading)) is not None:
        return Gradebook(table, column, table.header[column], _points_possible(table, column))
    wanted = [heading] if heading else [assignment.name, assignment.manifest.title]
    pattern = re.compile(rf"(?<![^\W_])({'|'.join(map(re.escape, wanted))})(?![^\W_])", re.I)
    found = [n for n, head in enumerate(table.header) if pattern.search(head)]
    found = [n for n in found if not _DERIVED.search(table.header[n])]
    if not found and not heading and (grade := table.column("Grade")) is not None:
        found = [grade]  # Moodle's worksheet for one assignment
    if len(found) > 1:
        heads = " and ".join(repr(table.header[n]) for n in found)
        raise UserError(f"{path} has the columns {heads}; choose one with --column.")
    if found:
        return Gradebook(table, found[0], table.header[found[0]], _points_possible(table, found[0]))
    if heading:
        raise UserError(f"{path} has no column {heading!r}; give --column as the header spells it.")
    return Gradebook(table, None, assignment.manifest.title)


def fill(book: Gradebook, results: Sequence[Result]) -> Filled:
    table, max_score = book.table, results[0].max_score
    header = table.header + ([book.heading] if book.column is None else [])
    column = len(table.header) if book.column is None else book.column
    rows = [
        [_with_point(c, table) for c in row] + [""] * (len(header) - len(row))
        for _, row in table.rows
    ]
    possible = next(filter(_is_points_row, rows), None)
    if possible and book.column is None:
        possible[column] = f"{max_score:g}"
    people = [row for row in rows if row is not possible and _label(table, row)]
    out_of = book.out_of or max_score
    matched = _match(table, people, results)
    written, excused = 0, []
    for place, result in matched.items():
        row = people[place]
        if row[column].strip().casefold() in _EXCUSED:
            excused.append(result.student)
        elif not result.faulty:
            row[column] = f"{round(result.score * out_of / max_score, 2):.10g}"
            written += 1
    placed = {result.student for result in matched.values()}
    absent = [row for place, row in enumerate(people) if place not in matched]
    excused += [_label(table, row) for row in absent if row[column].strip().casefold() in _EXCUSED]
    return Filled(
        csv_text([header, *rows]),
        book.heading,
        book.column is None,
        written,
        out_of,
        [label for row in absent if (label := _label(table, row)) not in excused],
        [result.student for result in results if result.student not in placed],
        excused,
    )


def _with_point(cell: str, table: Table) -> str:
    """We write commas between cells, so a re-saved file's decimal commas must go."""
    decimal = table.separator != "," and re.fullmatch(r"-?\d+,\d{1,2}", cell)
    return cell.replace(",", ".") if decimal else cell


def _points_possible(table: Table, column: int) -> float | None:
    """Canvas has a row for them, Blackboard puts them in the heading, the others in a column."""
    heading = table.header[column]
    beside = table.column(f"{heading} - Max Points", "Maximum Grade")
    cells = [row[column] for _, row in table.rows if _is_points_row(row)]
    cells += re.findall(r"(?i)Total Pts: (?:up to )?([\d.,]+)", heading)
    cells += [row[beside] for _, row in table.rows if beside is not None]
    cell = next((cell for cell in cells if cell.strip()), None)
    if cell is not None and number_in(cell) is None:
        raise UserError(
            f"{table.path} gives {cell!r} as the points of {heading!r}; write a number."
        )
    return None if cell is None else number_in(cell)


def _is_points_row(row: list[str]) -> bool:
    return "pointspossible" in map(plain, row)


def _cell(table: Table, row: list[str], names: Sequence[str]) -> str:
    return "" if (column := table.column(*names)) is None else row[column].strip()


def _name(table: Table, row: list[str]) -> str:
    parts = _cell(table, row, _FIRST), _cell(table, row, _LAST)
    return _cell(table, row, _NAMES) or " ".join(parts).strip()


def _label(table: Table, row: list[str]) -> str:
    name, number = _name(table, row), _cell(table, row, _IDS)
    return f"{name} ({number})" if name and number else name or number


def _match(table: Table, people: list[list[str]], results: Sequence[Result]) -> dict[int, Result]:
    """By id, in the column that knows most of them. By name only where nothing is in doubt."""
    keys = {result.student: id_key(result.student_id or result.student) for result in results}
    columns = [column for name in _IDS if (column := table.column(name)) is not None]
    indexes = [
        {id_key(row[c]): n for n, row in enumerate(people) if row[c].strip()} for c in columns
    ]
    by_id = max([{}, *indexes], key=lambda index: sum(key in index for key in keys.values()))
    by_name: dict[str, set[int]] = defaultdict(set)
    for place, row in enumerate(people):
        for key in name_keys(_name(table, row)):
            by_name[key].add(place)
    emails = {key: place for index in indexes for key, place in index.items() if "@" in key}
    exact, loose = [], []
    for result in results:
        key = keys[result.student]
        if key in by_id or key in emails:
            exact.append((by_id[key] if key in by_id else emails[key], result))
        elif not (by_id and result.student_id):  # else that row is a namesake's
            places = {p for form in name_keys(result.name or result.student) for p in by_name[form]}
            loose += [(places.pop(), result)] if len(places) == 1 else []
    loose = [(place, result) for place, result in loose if place not in dict(exact)]
    claims = Counter(place for place, _ in exact + loose)
    return {place: result for place, result in exact + loose if claims[place] == 1}
