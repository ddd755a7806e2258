"""When each submission was handed in: from ``--times``, a worksheet, or an earlier run."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from headwork.batch.matching import Matched
from headwork.batch.people import Roster
from headwork.batch.register import GivenTime
from headwork.batch.roll import WHO, Roll, who_is_in
from headwork.errors import UserError
from headwork.intake.moments import AmbiguousDateError, day_comes_first, read_moment
from headwork.intake.submission import Submission
from headwork.intake.tables import Table, plain, read_table
from headwork.intake.tree import code_files

_WORKSHEET = ("Last modified (submission)", "Zuletzt geändert (Abgabe)")
_HEADINGS = (
    *("submitted", "submitted at", "submitted on", "submission time", "submission date"),
    *("date submitted", "time submitted", "handed in", *_WORKSHEET, "timestamp", "time", "date"),
)
_NO_TIME = ("", "na", "none", "null", "missing", "notsubmitted", "nosubmission")
_CLOCK = re.compile(r"\d[:h]\d\d")
_CHANGED = "the submission changed after its time was given"


@dataclass
class Listed:
    """What the worksheets say, by each submission's place in the class."""

    times: dict[int, datetime] = field(default_factory=dict)
    errors: dict[int, UserError] = field(default_factory=dict)  # which --times can make up for

    def add(self, roster: Roster, matched: Matched) -> None:
        if (column := _worksheet_column(roster)) is None:
            return
        cells = _Column(roster.table, column)
        for place, submission in enumerate(matched.submissions):
            rows = (matched.rows[s.key] for s in submission.students if s.key in matched.rows)
            try:
                found = [moment for person in rows if (moment := cells.at(person.line))]
            except UserError as error:
                self.errors[place] = error
            else:
                if found:  # a team's work is as late as its last change
                    self.times[place] = max(found, key=lambda moment: moment.replace(tzinfo=None))


@dataclass(frozen=True)
class Timed:
    submissions: list[Submission]
    given: dict[str, GivenTime]  # for the folder to remember
    doubts: dict[int, str]  # why a submission has no time, although it was given one
    remarks: list[str]


def read_times(path: Path, submissions: Sequence[Submission]) -> dict[int, datetime | None]:
    """By each submission's place in the class. An empty cell takes back a remembered time."""
    table = read_table(
        path,
        lambda cells: bool(cells & WHO and cells & set(map(plain, _HEADINGS))),
        "the columns student and submitted",
        strict=True,
    )
    table.refuse_long_rows()
    places = {s.key: place for place, each in enumerate(submissions) for s in each.students}
    roll = Roll.of(student for each in submissions for student in each.students)
    cells = _Column(table, table.column(*_HEADINGS) or 0)
    times: dict[int, datetime | None] = {}
    lines: dict[int, int] = {}
    for line, row in table.rows:
        moment = cells.at(line)
        try:
            students = roll.find(who_is_in(table, row), f"{path}:{line}")
        except UserError:
            if moment:
                raise
            continue  # an export also lists those who handed in nothing
        for student in students:
            place = places[student]
            if moment and times.get(place) not in (None, moment):
                raise UserError(
                    f"{path}:{line} and line {lines[place]} give different times for the work of "
                    f"{student}; keep the one for the attempt that is graded."
                )
            if not times.get(place):
                times[place], lines[place] = moment, line
    return times


def with_times(
    submissions: Sequence[Submission],
    owners: Sequence[str],
    typed: Mapping[int, datetime | None],
    listed: Listed,
    remembered: Mapping[str, GivenTime],
) -> Timed:
    """A typed time outranks a worksheet's, and either outranks the download's.

    ``owners`` names each submission in a way that no roster changes.
    """
    timed, given, doubts = list(submissions), dict(remembered), {}
    kept, changed, reused = 0, [], []
    for place, (submission, owner) in enumerate(zip(submissions, owners, strict=True)):
        if place in typed and not typed[place]:
            given.pop(owner, None)
        old, new = given.get(owner), typed.get(place) or listed.times.get(place)
        digest = _digest(submission) if old or new else ""
        holds = old and old.digest == digest
        if old and holds and not typed.get(place) and (old.typed or not new):
            kept, new = kept + 1, old.submitted
        elif new:
            if old and not holds and old.submitted == new:
                reused.append(submission.students[0].key)
            given[owner] = GivenTime(new, bool(typed.get(place)), digest)
        elif error := listed.errors.get(place):
            if isinstance(error, AmbiguousDateError):
                raise error
            doubts[place] = "the worksheet's time could not be read"
        elif old and not submission.submitted:
            doubts[place] = _CHANGED
            changed.append(submission.students[0].key)
        timed[place] = replace(submission, submitted=new or submission.submitted)
    remarks = [f"Keeping the {kept} time{'s' * (kept > 1)} of an earlier run."] if kept else []
    if unread := [listed.errors[place] for place in doubts if place in listed.errors]:
        remarks.append(f"{unread[0]} Left with no time, until --times gives one: {len(unread)}.")
    for title, names in (
        ("Changed since their time was given, so they need a new one from --times", changed),
        ("Changed since the last run, yet given the same time; check it", reused),
    ):
        remarks += [f"{title}: {'; '.join(names)}."] if names else []
    return Timed(timed, given, doubts, remarks)


class _Column:
    """A column of dates, which helps to read its own cells."""

    def __init__(self, table: Table, column: int) -> None:
        self._path = table.path
        self._cells = {line: row[column].strip() for line, row in table.rows}
        self._day_first = day_comes_first(self._cells.values())
        # A workbook stores midnight as a bare date, and one minute past 23:59 is a likely time.
        self._has_midnights = table.workbook and any(map(_CLOCK.search, self._cells.values()))

    def at(self, line: int) -> datetime | None:
        text = self._cells[line]
        if plain(text) in _NO_TIME and "#" not in text:
            return None
        if self._has_midnights and re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            text += " 00:00"
        return read_moment(text, f"{self._path}:{line}", self._day_first)


def _worksheet_column(roster: Roster) -> int | None:
    """In any language, two columns of dates follow the maximum: the submission's, the grade's."""
    table, worksheet = roster.table, roster.worksheet
    named = table.column(*_WORKSHEET)
    if named is not None or not worksheet or worksheet.maximum is None:
        return named
    lines = {person.line for person in roster.people}
    rows = [row for line, row in table.rows if line in lines]
    dated = [
        column
        for column in range(worksheet.maximum + 1, len(table.header))
        if all(row[column].strip() == "-" or _CLOCK.search(row[column]) for row in rows)
    ]
    return dated[0] if len(dated) == 2 else None


def _digest(submission: Submission) -> str:
    entries = list(submission.entries)
    sizes = sorted((str(entry.path), entry.size) for entry in entries)
    code = sorted(
        (str(p), hashlib.sha256(d).hexdigest()) for p, d in code_files(entries)[0].items()
    )
    parts = sizes, code, submission.late, str(submission.submitted)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
