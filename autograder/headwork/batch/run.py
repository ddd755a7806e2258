"""``headwork grade`` from start to finish."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from headwork.batch.folder import Folder, locked, settle
from headwork.batch.gradebook import Filled, fill, read_gradebook
from headwork.batch.marking import Track, mark
from headwork.batch.overrides import read_overrides
from headwork.batch.publish import listed, publish
from headwork.course import Assignment
from headwork.errors import UserError
from headwork.files import write_atomically
from headwork.intake.downloads import read_download
from headwork.result import Result


@dataclass(frozen=True)
class Outcome:
    results: list[Result]
    graded: int  # the others were unchanged
    gradebook: Filled | None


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
    say: Callable[[str], None] = print,
    track: Track = lambda results, label, length: results,
) -> Outcome:
    """Every input is read before anything is graded, so a slip costs no waiting."""
    if out.resolve() == path.resolve():
        raise UserError(f"{out} holds the submissions; choose another folder for --out.")
    for own in (gradebook, overrides):
        if own and own.resolve() in {out.resolve() / n for n in ("gradebook.csv", "grades.csv")}:
            raise UserError(f"{own} would be overwritten; rename it, or choose another --out.")
    download = read_download(path, assignment.name, out)
    students = [student.key for student in download.students]
    say(f"Read {path} as {download.reading}: {len(students)} student{'s' * (len(students) > 1)}.")
    if download.ignored:
        say(f"These belong to no student, and were left out: {listed(download.ignored)}.")
    changes = read_overrides(overrides, download.students) if overrides else None
    book = read_gradebook(gradebook, assignment, column) if gradebook else None
    with locked(out):
        settings = settle(out, assignment.name, seed, changes)
        if changes is None and settings.overrides:
            say(f"Keeping the {len(settings.overrides)} overrides of an earlier run.")
        folder = Folder(out, students)
        if moved := folder.set_aside_others():
            say(f"Moved {moved} earlier results, of students not in it, to {out / 'set-aside'}.")
        graded = mark(
            assignment,
            download.submissions,
            folder,
            seed=settings.seed,
            jobs=jobs,
            secrets=[path, out],
            track=track,
        )
        results = publish(assignment, folder, students, settings.overrides)
        filled = fill(book, results) if book else None
        if filled:
            write_atomically(out / "gradebook.csv", filled.text)
    return Outcome(results, graded, filled)
