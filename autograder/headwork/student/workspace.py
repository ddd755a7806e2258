"""Working out which assignment, file and exercises a student means."""

import contextlib
import difflib
import sys
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from headwork.course import Assignment, Course
from headwork.errors import UserError
from headwork.intake.local import local_files, local_work
from headwork.intake.programs import Work
from headwork.intake.versions import OLDEST, needs_newer_python

POLL_SECONDS = 0.04
Stamps = list[tuple[Path, int, int]]


@dataclass(frozen=True)
class Workspace:
    assignment: Assignment
    path: Path  # a file, or a folder to choose one from
    exercises: tuple[str, ...] = ()  # none means all

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    def stamps(self) -> Stamps:
        """Changes whenever a file that could matter is saved."""
        stamps = []
        for file in local_files(self.path):
            with contextlib.suppress(OSError):  # an editor is replacing it
                stamps.append((file, file.stat().st_mtime_ns, file.stat().st_size))
        return stamps

    def next_save(self, last: Stamps | None) -> Stamps:
        """Waits until the files have changed and come to rest. Polling works on any drive."""
        before = last
        while (stamps := self.stamps()) == last or stamps != before:
            before = stamps
            time.sleep(POLL_SECONDS)
        return stamps

    def read(self) -> Work:
        work = local_work(self.path, self.assignment.name, self.assignment.exercises)
        if work.program is None:
            raise UserError(work.notes[0])
        return with_warnings(work)


def with_warnings(work: Work) -> Work:
    """Adds a note on each statement that this Python reads, and that the grader's may not."""
    if work.program is None or sys.version_info[:2] == OLDEST:
        return work
    oldest = "{}.{}".format(*OLDEST)
    notes = [
        f"{statement.place}: {statement.name or 'this'} has syntax that Python {oldest} rejects, "
        f"and the grader's Python may be that old; write it another way."
        for statement in work.program.everything()
        if not statement.syntax_error and needs_newer_python(statement.source)
    ]
    return replace(work, notes=(*work.notes, *notes))


def find_workspace(course: Course, words: Sequence[str]) -> Workspace:
    """Each word is a path, an exercise or an assignment."""
    assignments = list(course.assignments.values())
    paths, exercises = [], []
    for word in words:
        if owners := [each for each in assignments if word in each.exercises]:
            assignments = owners
            exercises.append(word)
        elif Path(word).exists():
            paths.append(Path(word))
        elif word in course.assignments:
            assignments = [course.assignments[word]]
        else:
            known = [name for each in assignments for name in each.exercises]
            raise UserError(f"{word} is neither a file nor an exercise; {suggestion(word, known)}")
    if len(paths) > 1:
        raise UserError(f"Name one file or folder, not both {paths[0]} and {paths[1]}.")
    only = assignments[0]
    path = paths[0] if paths else only.public if only.private is None else Path()
    return Workspace(_assignment_of(path, assignments), path, tuple(exercises))


def suggestion(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return f"did you mean {close[0]}?" if close else "check the spelling, or see headwork list."


def _assignment_of(path: Path, assignments: list[Assignment]) -> Assignment:
    stems = {file.stem for file in path.glob("*.*py*")} if path.is_dir() else {path.stem}
    found = [each for each in assignments if each.name in stems or len(assignments) == 1]
    if not found and path.is_file():
        found = [
            each for each in assignments if local_work(path, each.name, each.exercises).program
        ]
    if len(found) != 1:
        raise UserError(
            f"Cannot tell which assignment {path.resolve()} is for; name your file, "
            f"as in: headwork check {assignments[0].name}.py"
        )
    return found[0]
