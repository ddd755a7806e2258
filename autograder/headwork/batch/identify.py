"""Who is who: the download, the roster and the gradebook brought together, before any grading."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from headwork.batch.gradebook import Gradebook, read_gradebook
from headwork.batch.matching import Matched, match
from headwork.batch.people import Person, Roster, read_roster
from headwork.course import Assignment
from headwork.errors import UserError
from headwork.intake.downloads import Download, read_download
from headwork.intake.submission import Student, Submission


@dataclass(frozen=True)
class Class:
    submissions: list[Submission]
    book: Gradebook | None
    rows: dict[str, Person]  # each student's row in the gradebook

    @property
    def students(self) -> list[Student]:
        return [student for submission in self.submissions for student in submission.students]


def read_class(
    assignment: Assignment,
    path: Path,
    out: Path | None = None,
    *,
    layout: str | None = None,
    roster: Path | None = None,
    gradebook: Path | None = None,
    column: str | None = None,
    out_of: float | None = None,
    times: Path | None = None,
    deadline: str | None = None,
    say: Callable[[str], None] = print,
) -> Class:
    download = read_download(path, assignment.name, out, layout, assignment.exercises)
    listed = read_roster(roster) if roster else None
    book = read_gradebook(gradebook, assignment, column, out_of) if gradebook else None
    if book and book.column is not None and not book.out_of:
        raise UserError(
            f"{gradebook} does not say how many points {book.heading!r} is worth; "
            f"give them with --out-of."
        )
    submissions, rows, remarks = download.submissions, {}, []
    if listed and book and _has_groups(book.roster) and not _has_groups(listed):
        submissions = _matched(submissions, book.roster).submissions
    if listed:
        matched = _matched(submissions, listed)
        submissions, remarks = matched.submissions, _left_over(matched, listed)
    if book:
        matched = _matched(submissions, book.roster)
        submissions, rows = matched.submissions, matched.rows
    found = Class(submissions, book, rows)
    if not book and (column or out_of):
        remarks.append("--column and --out-of do nothing without --gradebook.")
    for line in (*_account(path, download, found), *remarks):
        say(line)
    return found


def _has_groups(roster: Roster) -> bool:
    return any(person.group for person in roster.people)


def _matched(submissions: list[Submission], roster: Roster) -> Matched:
    matched = match(submissions, roster).or_refuse()
    if not matched.rows:
        raise UserError(
            f"{roster.table.path} has none of the download's students, such as "
            f"{submissions[0].students[0].key}; pass this class's file, or a --roster whose "
            f"columns link the two."
        )
    return matched


def _left_over(matched: Matched, roster: Roster) -> list[str]:
    students = (student.key for each in matched.submissions for student in each.students)
    placed = set(matched.rows.values())
    lists = {
        "Not in the roster": [key for key in students if key not in matched.rows],
        "In the roster, with no submission": [p.label for p in roster.people if p not in placed],
    }
    return [f"{title}: {'; '.join(names)}." for title, names in lists.items() if names]


def _account(path: Path, download: Download, found: Class) -> list[str]:
    """How the path was read, with every entry that is not plainly a student's."""
    count = len(found.students)
    groups = sum(bool(each.students[1:] or each.students[0].group) for each in found.submissions)
    among = f", with {groups} group{'s' * (groups > 1)}" if groups else ""
    lines = [f"Read {path} as {download.reading}: {count} student{'s' * (count > 1)}{among}."]
    doubtful = [
        f"{each.students[0].key} ({each.students[0].id}) or {other.key} ({other.id})"
        for each in found.submissions
        if (other := each.or_else)
    ]
    lists = {
        "Not named by the platform, and graded under their own names": download.added,
        "Strays, which belong to no student and were left out": download.ignored,
        "Read the first way, though either fits; a --gradebook or --roster settles it": doubtful,
    }
    return lines + [f"{title}: {'; '.join(names)}." for title, names in lists.items() if names]
