"""``headwork grade`` from start to finish."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from headwork.batch import returning
from headwork.batch.changes import Changes, hold_scores, is_regrade, record_changes
from headwork.batch.comments import with_comments
from headwork.batch.folder import Folder, locked, require_ours, settle
from headwork.batch.gradebook import Filled, fill
from headwork.batch.history import History
from headwork.batch.identify import read_class
from headwork.batch.marking import Track, mark
from headwork.batch.marks import check_marks, take_marks
from headwork.batch.overrides import read_overrides
from headwork.batch.publish import listed, publish
from headwork.batch.renames import follow_renames
from headwork.course import Assignment
from headwork.errors import UserError
from headwork.files import write_atomically
from headwork.result import Result


@dataclass(frozen=True)
class Outcome:
    results: list[Result]
    graded: int  # the others were unchanged
    gradebook: Filled | None
    changes: Changes = field(default_factory=Changes)
    returned: returning.Returned | None = None


def grade_class(
    assignment: Assignment,
    path: Path,
    out: Path,
    *,
    seed: int | None = None,
    jobs: int = 1,
    overrides: Path | None = None,
    gradebook: Path | None = None,
    column: str | None = None,
    out_of: float | None = None,
    roster: Path | None = None,
    layout: str | None = None,
    times: Path | None = None,
    deadline: str | None = None,
    never_lower: bool | None = None,
    marks: Sequence[Path] = (),
    secrets: Sequence[Path] = (),
    say: Callable[[str], None] = print,
    track: Track = lambda results, label, length: results,
) -> Outcome:
    """Every input is read before anything is graded, so a slip costs no waiting."""
    if out.resolve() == path.resolve():
        raise UserError(f"{out} holds the submissions; choose another folder for --out.")
    written = ("gradebook.csv", "grades.csv", "changes.csv", "set-aside/old-gradebook.csv")
    tables = [*filter(None, (gradebook, overrides, roster, times)), *marks]
    for own in tables:
        if own.resolve() in {out.resolve() / name for name in written}:
            raise UserError(f"{own} would be overwritten; rename it, or choose another --out.")
    require_ours(out)
    found = read_class(
        assignment,
        path,
        out,
        layout=layout,
        roster=roster,
        gradebook=gradebook,
        column=column,
        out_of=out_of,
        times=times,
        deadline=deadline,
        say=say,
    )
    students = [student.key for student in found.students]
    given = read_overrides(overrides, found.students) if overrides else None
    with locked(out):
        check_marks(out, marks, assignment, found.submissions)
        settings = settle(out, assignment.name, seed, given, say, never_lower)
        if given is None and (count := len(settings.overrides)):
            say(f"Keeping the {count} override{'s' * (count > 1)} of an earlier run.")
        folder = Folder(out, students)
        if (old := folder.set_aside_gradebook()) and not gradebook:
            say(f"Moved the last run's gradebook to {old}; pass --gradebook for a current one.")
        settings, renamed = follow_renames(folder, found.submissions, settings)
        if renamed:
            say(f"Keeping the results and marks of {renamed} whom this download names otherwise.")
        if moved := folder.set_aside_others():
            say(f"Moved {moved} earlier results, of students not in it, to {out / 'set-aside'}.")
        (out / returning.FILE).unlink(missing_ok=True)
        history = History(out)
        graded = mark(
            assignment,
            found.submissions,
            folder,
            seed=settings.seed,
            jobs=jobs,
            secrets=[path, out, *secrets, *tables],
            track=track,
        )
        for submission in found.submissions:
            for student in submission.students:
                folder.relabel(student, submission)
        undo = bool(never_lower) and not is_regrade(folder, history, students)
        hold_scores(folder, history, students, never_lower=settings.never_lower, undo=undo)
        marked = take_marks(folder, marks, assignment, found.submissions, say)
        teams = [[student.key for student in each.students] for each in found.submissions]
        results = publish(assignment, folder, students, settings.overrides, marked, teams, say)
        if idle := [o.student for o in settings.overrides if not any(map(o.is_for, results))]:
            say(f"These have overrides, but are not in this class: {listed(idle, len(idle))}.")
        filled = None
        if book := found.book:
            filled = with_comments(book, fill(book, results, found.rows), results, found.rows)
            write_atomically(out / "gradebook.csv", filled.text)
        returned = returning.write_zip(assignment.manifest.title, folder, found.submissions)
        changes = record_changes(folder, history, students)
    return Outcome(results, graded, filled, changes, returned)
