"""Who is who: the download, the roster and the gradebook brought together, before any grading."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from headwork.batch.cells import name_keys
from headwork.batch.gradebook import Gradebook, read_gradebook
from headwork.batch.matching import Matched, match
from headwork.batch.people import Person, Roster, read_roster
from headwork.batch.register import Member, Register, load_register, save_register
from headwork.batch.times import Listed, Timed, read_times, with_times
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
    """``out`` is left with the students' ids and times, for later runs and for the term."""
    download = read_download(
        path, assignment.name, out, layout, assignment.exercises, deadline=deadline, roster=roster
    )
    listed = read_roster(roster) if roster and not download.used_roster else None
    book = read_gradebook(gradebook, assignment, column, out_of) if gradebook else None
    if book and book.column is not None and not book.out_of:
        raise UserError(
            f"{gradebook} does not say how many points {book.heading!r} is worth; "
            f"give them with --out-of."
        )
    submissions, rows, remarks, sheets = download.submissions, {}, [], Listed()
    if listed and book and _has_groups(book.roster) and not _has_groups(listed):
        submissions = _matched(submissions, book.roster).submissions
    if listed:
        matched = _matched(submissions, listed)
        submissions, remarks = matched.submissions, _left_over(matched, listed)
        sheets.add(listed, matched)
    if book:
        matched = _matched(submissions, book.roster)
        submissions, rows = matched.submissions, matched.rows
        sheets.add(book.roster, matched)
    old = load_register(out) if out else None
    if not old or old.assignment != assignment.name:
        old = Register(assignment=assignment.name)
    owners = [" ".join(sorted(s.id or s.key for s in e.students)) for e in download.submissions]
    typed = read_times(times, submissions) if times else {}
    timed = with_times(submissions, owners, typed, sheets, old.times)
    found = Class(timed.submissions, book, rows)
    if out:
        tables = [table for table in (listed, book and book.roster) if table]
        register = Register(
            assignment=assignment.name,
            title=assignment.manifest.title,
            column=book.heading if book and column else old.column,
            out_of=(book and book.out_of) or old.out_of,
            members=_members(timed, tables, old),
            times=timed.given,
            deadline=deadline or "",
        )
        save_register(out, register)
    if old.deadline and not deadline:
        remarks.append(
            f"The last run had --deadline {old.deadline!r}. This one has none, so later commits "
            f"are graded; pass it again to leave them out."
        )
    if not book and (column or out_of):
        remarks.append("--column and --out-of do nothing without --gradebook.")
    for line in (*_account(path, download, found), *download.remarks, *remarks, *timed.remarks):
        say(line)
    return found


def _members(timed: Timed, tables: Sequence[Roster], old: Register) -> dict[str, Member]:
    """What an earlier run's roster told of a student still holds on a run without it."""
    counts = (Counter(key for p in table.people for key in name_keys(p.name)) for table in tables)
    shared = {key for count in counts for key in count if count[key] > 1}
    members = {}
    for place, submission in enumerate(timed.submissions):
        for student in submission.students:
            known = old.members.get(student.key)
            known = known if known and known.id == student.id else Member()
            members[student.key] = Member(
                student.id,
                {**known.ids, **student.ids},
                student.group,
                known.namesake or not shared.isdisjoint(name_keys(student.name)),
                submission.submitted,
                timed.doubts.get(place, ""),
            )
    return members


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
