"""``headwork build``: everything for one assignment, once its solution has passed."""

import contextlib
import json
import shutil
import uuid
from pathlib import Path

from headwork import __version__
from headwork.course import Assignment, Course
from headwork.errors import UserError
from headwork.files import write_atomically
from headwork.grading.grader import Grader
from headwork.release.archive import zipped
from headwork.release.leaks import leaks
from headwork.release.otter import autograder_zip
from headwork.release.prairielearn import question_files
from headwork.release.student import student_files

DEFAULT_IMAGE = f"headwork-grader:{__version__}"


def build(
    course: Course, assignment: Assignment, out: Path, seed: int, image: str | None = None
) -> Path:
    """Returns the folder that was written."""
    Grader(assignment, seed, None).rehearse()
    files = student_files(assignment)
    if leak := next(leaks(files, course.assignments.values()), None):
        raise UserError(f"In {assignment.name}'s student release, {leak}; take it out.")
    student, autograder = zipped(files), autograder_zip(assignment, seed)
    folder = out / assignment.name
    question = folder / "prairielearn"
    made = question_files(assignment, seed, student, image or DEFAULT_IMAGE, _identity(question))
    write_atomically(folder / "student.zip", student)
    write_atomically(folder / "autograder.zip", autograder)
    shutil.rmtree(question / "tests", ignore_errors=True)
    for name, data in made.items():
        write_atomically(question / name, data)
    return folder


def _identity(question: Path) -> uuid.UUID:
    """PrairieLearn knows a question by its UUID, so a rebuild keeps it."""
    with contextlib.suppress(OSError, ValueError, KeyError):
        return uuid.UUID(json.loads((question / "info.json").read_bytes())["uuid"])
    return uuid.uuid4()
