"""``to-mark.csv``: a row for each written answer, and reading such a table back.

Each row has a key, which says whose answer it showed, which version of it, and what mark the row
held when it was written. So a copy that comes back days later shows what its marker changed.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from headwork.batch.cells import number_in
from headwork.batch.roll import WHO, Roll, who_is_in
from headwork.course import Question
from headwork.errors import UserError
from headwork.intake.submission import Student, Submission
from headwork.intake.tables import Table, plain, read_table
from headwork.reports.answers import Pile, state_of
from headwork.reports.direction import without_controls
from headwork.reports.spreadsheet import csv_text
from headwork.reports.wording import points, visible
from headwork.result import QuestionResult, Result

SHEET = "to-mark.csv"
EXCERPT = 1000  # characters of an answer; the report has all of it
PENDING = "pending"  # in place of points, it takes a mark back
_QUESTION = ("question", "question name")
_POINTS = ("points", "mark", "marks", "score", "grade")
_COMMENT = ("comment", "comments", "feedback", "remark", "remarks", "reason", "note")
_KEY = re.compile(r"(?i)k([0-9a-f]{8})-([0-9a-f]{8})-([0-9a-f]{6})-(x|\d+(?:p\d+)?)")


@dataclass(frozen=True)
class Key:
    who: str
    version: str  # of the answer
    comment: str  # a digest
    points: float | None

    def __str__(self) -> str:
        """No spreadsheet takes it for a number or a date."""
        mark = "x" if self.points is None else f"{self.points:.2f}".replace(".", "p")
        return f"k{self.who}-{self.version}-{self.comment}-{mark}"


@dataclass(frozen=True)
class Row:
    """What one row says of one answer."""

    path: Path
    line: int
    students: tuple[Student, ...]
    question: str
    points: float | None
    withdrawn: bool
    comment: str | None  # None where the table has no such column
    key: Key | None
    out_of: float | None

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def sets_points(self) -> bool:
        """Whether a person typed them. An empty cell never takes a mark away."""
        if self.points is None:
            return self.withdrawn and self.key is not None and self.key.points is not None
        return self.key is None or self.points != self.key.points

    @property
    def sets_comment(self) -> bool:
        if (
            self.key is None
            or self.comment is None
            or not (self.comment or self.points is not None)
        ):
            return bool(self.comment)
        return comment_digest(self.comment) != self.key.comment


def version_of(question: QuestionResult) -> str:
    """A mark holds for one answer, on one scale."""
    return _digest(question.digest, float(question.max_score))[:8]


def comment_digest(comment: str) -> str:
    return _digest(comment.replace("'", "").split())[:6]


def sheet_text(piles: Sequence[Pile], results: Sequence[Result]) -> str:
    header = ["student", "question", "points", "comment", "max_points", "status", "answer"]
    rows: list[Sequence[str | float]] = [[*header, "name", "id", "with", "key"]]
    for given in (given for pile in piles for given in pile.given):
        first, *others = (results[place] for place in given.members)
        answer = given.answer
        mark = answer.score if answer.marked else None
        who = _who(first.student, first.student_id, answer.name)
        remarks = " ".join([answer.outdated, *answer.notes]).strip()
        excerpt = " ".join(visible(answer.answer).split())
        rows.append(
            [
                without_controls(first.student),
                answer.name,
                "" if mark is None else mark,
                answer.comment,
                answer.max_score,
                f"{state_of(answer)}: {remarks}" if remarks else state_of(answer),
                excerpt[:EXCERPT] + "…" * (len(excerpt) > EXCERPT),
                without_controls(first.name),
                without_controls(first.student_id),
                without_controls(", ".join(each.student for each in others)),
                str(Key(who, version_of(answer), comment_digest(answer.comment), mark)),
            ]
        )
    return csv_text(rows)


def read_sheet(
    path: Path, questions: Mapping[str, Question], submissions: Sequence[Submission]
) -> list[Row]:
    """The rows that hold a mark or a comment. A column for each question will do too."""
    names = {plain(name): name for name in questions}

    def is_header(cells: set[str]) -> bool:
        return bool(cells & WHO and cells & {*map(plain, _POINTS), *names})

    table = read_table(path, is_header, "the columns student, question and points", strict=True)
    table.refuse_long_rows()
    return list(_Reader(table, questions, submissions).rows())


class _Reader:
    def __init__(
        self, table: Table, questions: Mapping[str, Question], submissions: Sequence[Submission]
    ) -> None:
        self._table, self._questions = table, questions
        self._teams = {s.key: each.students for each in submissions for s in each.students}
        students = [student for each in submissions for student in each.students]
        self._roll = Roll.of(students)
        self._by_key = {_who(s.key, s.id, name): s for s in students for name in questions}

    def rows(self) -> Iterator[Row]:
        table = self._table
        comment, stamp = table.column(*_COMMENT), table.column("key")
        for line, cells in table.rows:
            place = f"{table.path}:{line}"
            self._roll.refuse_swallowed_rows(table, cells, place)
            text = None if comment is None else _as_typed(cells[comment])
            key = None if stamp is None else _key(cells[stamp], place)
            for written, cell in self._marks(cells, text):
                name = self._question(written, key, place)
                students, own_key = self._students(cells, name, key, place)
                asked = self._questions.get(name)
                withdrawn = plain(cell) == PENDING
                out_of = self._out_of(cells, asked, own_key)
                mark = None if withdrawn else _points(cell, out_of, name, place)
                yield Row(table.path, line, students, name, mark, withdrawn, text, own_key, out_of)
                text = None  # a row of several marks has its comment once

    def _marks(self, cells: list[str], comment: str | None) -> list[tuple[str, str]]:
        """Each question that the row speaks of, with its cell of points."""
        table = self._table
        question, column = table.column(*_QUESTION), table.column(*_POINTS)
        wide = {name: n for name in self._questions if (n := table.column(name)) is not None}
        if question is None and wide:
            found = [(name, cells[n].strip()) for name, n in wide.items()]
            return [each for each in found if each[1]] or found[: bool(comment)]
        if column is None or (question is None and len(self._questions) != 1):
            raise UserError(
                f"{table.path} does not say which question each mark is for; "
                f"give it the columns question and points, as {SHEET} has."
            )
        name = next(iter(self._questions)) if question is None else cells[question].strip()
        return [(name, cells[column].strip())] if cells[column].strip() or comment else []

    def _question(self, written: str, key: Key | None, place: str) -> str:
        """A row of ours may be older than the manifest. Its mark is kept all the same."""
        found = next((name for name in self._questions if plain(name) == plain(written)), None)
        if found or (key and written):
            return found or written
        if not written:
            raise UserError(f"{place} names no question; fill it in, or remove the row.")
        known = f"choose from {', '.join(self._questions)}" if self._questions else "remove the row"
        raise UserError(f"{place} has {written!r}, which is no written question; {known}.")

    def _students(
        self, cells: list[str], question: str, key: Key | None, place: str
    ) -> tuple[tuple[Student, ...], Key | None]:
        """All who handed the answer in, and the key unless it was copied from another row."""
        said = who_is_in(self._table, list(map(_as_typed, cells)))
        keyed = self._by_key.get(key.who) if key else None
        written = Student(said.get("student", ""), said.get("name", ""), said.get("id", ""))
        as_written = key and key.who == _who(written.key, written.id, question)
        try:
            named = self._roll.find(said, place)
        except UserError:
            if keyed:  # a spreadsheet has garbled the name
                return self._teams[keyed.key], key
            if as_written:  # but not in this download
                return (written,), key
            raise
        team = tuple(dict.fromkeys(member for each in named for member in self._teams[each]))
        return team, key if keyed in team or as_written else None

    def _out_of(self, cells: list[str], asked: Question | None, key: Key | None) -> float | None:
        column = self._table.column("max_points")
        then = number_in(cells[column]) if key and column is not None else None
        return then if then is not None else asked.points if asked else None


def _points(cell: str, out_of: float | None, question: str, place: str) -> float | None:
    if not cell:
        return None
    earned, slash, whole = cell.partition("/")
    number = number_in(earned if slash and number_in(whole) == out_of else cell)
    if number is None:
        raise UserError(f"{place} has {cell!r} for points; write a number such as 2.5.")
    require_within(number, out_of, question, place)
    return abs(round(number, 2))


def require_within(mark: float | None, out_of: float | None, question: str, place: str) -> None:
    if mark and (mark < 0 or (out_of is not None and round(mark, 2) > round(out_of, 2))):
        raise UserError(
            f"{place} gives {mark:g} for {question}, which has from 0 to {points(out_of or 0)} "
            f"points; correct it, or use --overrides for a bonus or a penalty."
        )


def _key(cell: str, place: str) -> Key | None:
    if not cell.strip():
        return None
    if not (found := _KEY.fullmatch(cell.strip().lower())):
        raise UserError(f"{place} has {cell!r} for its key; restore that cell, or empty it.")
    mark = None if found[4] == "x" else float(found[4].replace("p", "."))
    return Key(found[1], found[2], found[3], mark)


def _as_typed(cell: str) -> str:
    """Without the apostrophes that kept a spreadsheet from running it."""
    return re.sub(r"(^|[;\t\n])'(?=[\s\"]*[=+@-])", r"\1", cell.strip())


def _who(student: str, student_id: str, question: str) -> str:
    return _digest(without_controls(student).strip(), student_id, question)[:8]


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
