"""The platform's gradebook, with a column filled for each assignment."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, cast

from headwork.batch.cells import id_key, names_agree
from headwork.batch.comments import LATENESS, put_comment
from headwork.batch.gradebook import EXCUSED, Gradebook, fill, read_gradebook
from headwork.batch.people import Person, Roster, read_roster
from headwork.errors import UserError
from headwork.intake.submission import Kind, Student
from headwork.intake.tables import plain
from headwork.reports.spreadsheet import csv_text
from headwork.result import Result
from headwork.term.allowances import Cell
from headwork.term.graded import Graded
from headwork.term.policy import Policy
from headwork.term.students import Enrolled
from headwork.term.sums import Line, Sum
from headwork.term.wording import number, tags

if TYPE_CHECKING:
    from headwork.course import Assignment


@dataclass(frozen=True)
class Book:
    roster: Roster
    columns: dict[str, Gradebook]  # by assignment
    worksheet_of: str  # Moodle's worksheet is for one assignment

    def excused(self, students: Sequence[Enrolled]) -> set[Cell]:
        rows = dict(self.roster.table.rows)
        return {
            (student.key, name)
            for name, book in self.columns.items()
            for student in students
            for row in student.rows
            if book.column is not None and plain(rows[row.line][book.column]) in EXCUSED
        }


def read_book(path: Path, policy: Policy, graded: Sequence[Graded]) -> Book:
    roster = read_roster(path)
    if roster.worksheet:
        graded = [_owner_of_worksheet(roster, graded)]
    columns: dict[str, Gradebook] = {}
    for each in graded:
        name, book = each.homework.name, _column(roster, policy, each, graded)
        for other in (other for other, taken in columns.items() if taken.heading == book.heading):
            raise UserError(
                f"{book.heading!r} in {path} fits both {other} and {name}; give each its column "
                f"in {policy.path}."
            )
        columns[name] = book
    return Book(roster, columns, graded[0].homework.name if roster.worksheet else "")


def filled(book: Book, sums: Sequence[Sum]) -> tuple[str, list[str]]:
    """The file, and an account of it. A cell with no final points is left as it was."""
    table = book.roster.table
    places = {line: place for place, (line, _) in enumerate(table.rows, 1)}
    canvas = any(Kind.CANVAS in person.ids for person in book.roster.people)
    grid: list[list[str]] = []
    account = []
    for name, column in book.columns.items():
        lines = {s.student: line for s in sums for line in s.lines if line.name == name}
        people = {person.line: person for person in column.roster.people}
        rows = [(s, line, people[row.line]) for s, line in lines.items() for row in s.rows]
        final = {
            str(row.line): row for _, line, row in rows if line.work and line.points is not None
        }
        done = fill(column, [_result(str(row.line), line) for _, line, row in rows], final)
        cells = list(csv.reader(io.StringIO(done.text, newline="")))
        place = len(table.header) if column.column is None else column.column
        grid = grid or [row[: len(table.header)] for row in cells]
        excused = [(student, row) for student, line, row in rows if line.excused]
        unmarked = [
            (s, row) for s, row in excused if plain(cells[places[row.line]][place]) not in EXCUSED
        ]
        for _, row in unmarked if canvas else ():
            cells[places[row.line]][place] = "EX"
        for old, new in zip(grid, cells, strict=True):
            if column.column is None:
                old.append(new[place])
            else:
                old[place] = new[place]
        for _, line, row in rows:
            if str(row.line) in final:
                put_comment(column, grid[places[row.line]], LATENESS, _lateness(line))
        kind = "the new column" if done.added else "the column"
        lists = {
            "Changed": [f"{who} from {old} to {new}" for who, old, new in done.changed],
            "Missing, and left as they were": [
                s.key for s, line, _ in rows if not line.work and not line.excused
            ],
            "Waiting, and left as they were": [s.key for s, line, _ in rows if line.waits],
            "To be excused on the platform": [] if canvas else [s.key for s, _ in unmarked],
        }
        account.append(
            f"{name}: {done.written} scores out of {done.out_of:g} in {kind} {done.heading!r}."
        )
        account += [f"  {title}: {'; '.join(names)}." for title, names in lists.items() if names]
    return csv_text(grid), account


def _lateness(line: Line) -> str:
    """Why the grade is less than the score in the student's feedback, if it is."""
    if not (line.work and line.share):
        return ""
    before, after = number(line.work.score), number(line.points or 0)
    return f"{', '.join(tags(replace(line, dropped=False)))}, so {before} points count as {after}."


def _result(student: str, line: Line) -> Result:
    score, most = float(line.points or 0), line.graded.max_score
    return Result(assignment=line.name, student=student, seed=0, score=score, max_score=most)


def _column(
    roster: Roster, policy: Policy, graded: Graded, everything: Sequence[Graded]
) -> Gradebook:
    """What ``grade`` was told of the column serves where the term's file is silent."""
    path, homework, told = roster.table.path, graded.homework, graded.register
    heading = homework.column or (told.column if told.column in roster.table.header else None)
    alone = sum(each.assignment == graded.assignment for each in everything) == 1
    title = (told.title or graded.assignment) if alone else homework.name
    # A column is found by these two, which the output folder has, so the course is not needed.
    named = SimpleNamespace(name=homework.name, manifest=SimpleNamespace(title=title))
    assignment = cast("Assignment", named)
    try:
        book = read_gradebook(path, assignment, heading, homework.out_of)
        if book.column is not None and not book.out_of and told.out_of:
            book = read_gradebook(path, assignment, heading, told.out_of)
    except UserError as error:
        sentence = str(error)
        for flag, key in (("--column", "column"), ("--out-of", "out_of")):
            sentence = sentence.replace(flag, f"{homework.name}'s {key} in {policy.path}")
        raise UserError(sentence) from error
    if book.column is not None and not book.out_of:
        raise UserError(
            f"{path} does not say how many points {book.heading!r} is worth; give "
            f"{homework.name} a line like out_of = {graded.max_score:g} in {policy.path}."
        )
    return book


def _owner_of_worksheet(roster: Roster, graded: Sequence[Graded]) -> Graded:
    rows = {id_key(p.ids.get(Kind.PARTICIPANT, "")): p for p in roster.people}

    def agree(student: Student, person: Person) -> bool:
        shared = student.ids.keys() & person.ids.keys()
        same = all(id_key(student.ids[kind]) == id_key(person.ids[kind]) for kind in shared)
        return same and names_agree(student.name, person.name)

    def fits(each: Graded) -> bool:
        ids = ((w.student, w.student.ids.get(Kind.PARTICIPANT)) for w in each.works)
        found = [agree(s, rows[id_key(n)]) for s, n in ids if n and id_key(n) in rows]
        return bool(found) and all(found)

    fitting = [each for each in graded if fits(each)] if graded[1:] else graded
    if len(fitting) != 1:
        raise UserError(
            f"{roster.table.path} is the worksheet of one assignment, and its participants do not "
            f"show which; pass the file from Moodle's Grades, Export."
        )
    return fitting[0]
