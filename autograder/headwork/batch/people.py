"""The people in a roster or a gradebook, and which kind of id each column holds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from headwork.batch.cells import number_in
from headwork.errors import UserError
from headwork.intake.accounts import accounts_in
from headwork.intake.submission import Kind
from headwork.intake.tables import Table, plain, read_table

HEADINGS = {
    Kind.CANVAS: ("Canvas user id", "Canvas id"),
    Kind.PARTICIPANT: ("Participant", "Participant id", "Moodle participant id"),
    Kind.INSTITUTION: (
        *("Institution id", "SIS User ID", "SIS ID", "ID number", "SID", "Student ID"),
        *("Student number", "ID-Nummer", "Matrikelnummer"),
    ),
    Kind.LOGIN: ("Username", "SIS Login ID", "Login id", "Login"),
    Kind.EMAIL: ("Email", "Email address", "E-Mail-Adresse"),
    Kind.ANONYMOUS: ("Anonymous id",),
    Kind.UNKNOWN: ("ID", "Identifier", "User id"),
    Kind.GROUP: ("Canvas group id", "Group id", "Moodle group id"),
    Kind.ENTRY: ("File", "Folder"),
}
_NAMES = ("Full name", "Name", "Student name", "Vollständiger Name", "Student")
_FIRST = ("First name", "Given name", "Vorname", "Prénom", "Nombre")
_LAST = ("Last name", "Surname", "Family name", "Nachname", "Nom", "Nom de famille", "Apellido(s)")
_GROUPS = ("Group", "Group name", "Team", "Team name", "Gruppe", "Groupe", "Grupo")
_GRADE, _MAXIMUM = ("Grade", "Bewertung"), ("Maximum Grade", "Bestwertung")
_KNOWN = {
    plain(heading)
    for headings in (*HEADINGS.values(), _NAMES, _FIRST, _LAST, _GROUPS, _MAXIMUM)
    for heading in headings
}
# "Participant 21" or "Teilnehmer/in21": a word in the site's language, then the id.
_PARTICIPANT = re.compile(r"\s*([^\W\d_][^\d@]+?)\s*(\d+)\s*")


@dataclass(frozen=True, eq=False)
class Person:
    line: int
    name: str
    ids: Mapping[Kind, str]
    group: str

    @property
    def id(self) -> str:
        return next((self.ids[k] for k in Kind if k in self.ids and k is not Kind.GROUP), "")

    @property
    def label(self) -> str:
        return f"{self.name} ({self.id})" if self.name and self.id else self.name or self.id


@dataclass(frozen=True)
class Worksheet:
    """Moodle's grading worksheet. Its headings are translated, so its shape has to tell."""

    participant: int
    word: str  # for "Participant"
    grade: int | None
    maximum: int | None


@dataclass(frozen=True)
class Roster:
    table: Table
    people: list[Person]
    columns: frozenset[int]  # those that say who somebody is
    worksheet: Worksheet | None


def read_roster(path: Path, fewest: int = 2) -> Roster:
    """The header is the first row with ``fewest`` headings that we know."""
    table = read_table(
        path,
        lambda cells: len(cells & _KNOWN) >= fewest,
        "students' names and ids",
        is_first_row=lambda row: bool(_PARTICIPANT.fullmatch(row[0])) and any(map(number_in, row)),
        strict=True,
    )
    table.refuse_long_rows()
    if table.column("github_username") is not None and table.column("identifier") is not None:
        return _classrooms(table)
    worksheet = _worksheet(table)
    ids = _id_columns(table, worksheet)
    names, group = _name_columns(table), table.column(*_GROUPS)
    if worksheet and worksheet.grade is not None and table.column(*_MAXIMUM) is None:
        names, group = _by_position(table, worksheet.grade, ids, names, group)
    if (label := table.column("Student")) is not None and label not in names:
        ids.setdefault(Kind.UNKNOWN, label)
    columns = frozenset({*ids.values(), *names} | ({group} if group is not None else set()))
    people = []
    for line, row in table.rows:
        if any("\n" in row[column].strip() for column in columns):
            raise UserError(f"{path}:{line} has a cell that swallows other rows; close its quote.")
        own = {kind: text for kind, column in ids.items() if (text := _id_in(row[column]))}
        if found := _PARTICIPANT.fullmatch(own.get(Kind.PARTICIPANT, "")):
            own[Kind.PARTICIPANT] = found[2]
        elif worksheet and not own.get(Kind.PARTICIPANT, "").isdigit():
            continue  # a row of totals, which Moodle would not import either
        if "@" in own.get(Kind.LOGIN, ""):
            own.setdefault(Kind.EMAIL, own[Kind.LOGIN])
        name = " ".join(word for column in names for word in row[column].split())
        person = Person(line, name, own, "" if group is None else row[group].strip())
        if person.label and not is_points_row(row):
            people.append(person)
    return Roster(table, people, columns, worksheet)


def _classrooms(table: Table) -> Roster:
    """GitHub Classroom's own, whose ``name`` is a profile's and says nothing of who somebody is."""
    students = {each.line: each.student(each.group) for each in accounts_in(table)}
    people = [Person(line, s.name, s.ids, s.group) for line, s in students.items()]
    return Roster(table, people, frozenset(range(len(table.header))), None)


def is_points_row(row: list[str]) -> bool:
    """Canvas gives each column's points in a row of their own."""
    return "pointspossible" in map(plain, row)


def _id_in(cell: str) -> str:
    """A column with a gap is often saved as decimals, so that 12 becomes 12.0."""
    return re.sub(r"^(\d+)[.,]00?$", r"\1", cell.strip())


def _id_columns(table: Table, worksheet: Worksheet | None) -> dict[Kind, int]:
    found = {kind: table.column(*headings) for kind, headings in HEADINGS.items()}
    if worksheet:
        found[Kind.PARTICIPANT] = worksheet.participant
    elif table.column("canvas_user_id") is not None and found[Kind.INSTITUTION] is None:
        found[Kind.INSTITUTION] = table.column("user_id")  # Canvas's list of groups
    elif found[Kind.CANVAS] is None and _is_canvas_gradebook(table):
        found[Kind.CANVAS] = table.column("ID")
    if found[Kind.EMAIL] is None:
        columns = (n for n in range(len(table.header)) if n not in found.values())
        found[Kind.EMAIL] = next((n for n in columns if _holds_addresses(table, n)), None)
    if list(found.values()).count(found[Kind.UNKNOWN]) > 1:
        del found[Kind.UNKNOWN]
    return {kind: column for kind, column in found.items() if column is not None}


def _is_canvas_gradebook(table: Table) -> bool:
    return (
        table.column("SIS User ID", "SIS Login ID") is not None
        or any(is_points_row(row) for _, row in table.rows)
        or any(re.search(r"\(\d+\)\s*$", heading) for heading in table.header)
    )


def _holds_addresses(table: Table, column: int) -> bool:
    cells = _cells(table, column)
    own = len(set(cells)) == len(cells) > 0  # a tutor's address repeats
    return own and all(re.fullmatch(r"[^\s@]+@[^\s@]+", cell) for cell in cells)


def _name_columns(table: Table) -> list[int]:
    first, last, full = (table.column(*headings) for headings in (_FIRST, _LAST, _NAMES))
    if first is not None and last is None:  # beside a first name, "Name" is the last
        last = table.column("Name")
    if first is not None and last is not None:
        return [first, last]
    return [column for column in (full, first, last) if column is not None][:1]


def _worksheet(table: Table) -> Worksheet | None:
    column = table.column("Identifier", "ID") or 0
    heading = plain(table.header[column])
    found = [_PARTICIPANT.fullmatch(cell) for cell in _cells(table, column)]
    words = {plain(match[1]) for match in found if match}
    if len(words) != 1 or 2 * sum(map(bool, found)) <= len(found):
        return None
    [word] = words
    maximum, grade = table.column(*_MAXIMUM), table.column(*_GRADE)
    if maximum is None and grade is None and heading not in _KNOWN - {"id", "identifier"}:
        # The maximum is the same number on every row, and the grade stands before it.
        for place in range(column + 2, len(table.header)):
            numbers = set(map(number_in, _cells(table, place)))
            grades = map(number_in, _cells(table, place - 1))
            if len(numbers) == 1 and all(numbers) and None not in grades:
                maximum, grade = place, place - 1
    sure = word == "participant" or (maximum is not None and len(word) > 2)
    named = heading in _KNOWN - {"id", "identifier", "participant"}
    return Worksheet(column, word, grade, maximum) if sure and not named else None


def _by_position(
    table: Table, grade: int, ids: Mapping[Kind, int], names: list[int], group: int | None
) -> tuple[list[int], int | None]:
    """A worksheet runs: id, name unless blind, other ids, status, group if any, grade."""
    second, last_id = _cells(table, 1), max(ids.values())
    # With no other id to show that it is not blind, names differ more than statuses do.
    if grade > 2 and (last_id > 1 or 2 * len(set(second)) > len(second)):
        names = names if 1 in (table.column("Status"), *ids.values()) else [1]
    # If this is the status after all, it is harmless: no submission is named after it.
    if group is None and grade - 2 > last_id and grade - 1 != table.column("Status"):
        group = grade - 1
    return names, group


def _cells(table: Table, column: int) -> list[str]:
    return [cell for _, row in table.rows if (cell := row[column].strip())]
