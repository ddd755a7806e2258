"""``headwork build``: everything for one assignment, once its solution has passed."""

import contextlib
import json
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

from headwork import __version__
from headwork.course import Assignment, Course
from headwork.errors import UserError
from headwork.files import write_atomically
from headwork.grading.grader import Grader
from headwork.imports import LIBRARY
from headwork.release.archive import zipped
from headwork.release.leaks import leaks_of
from headwork.release.otter import autograder_zip
from headwork.release.prairielearn import question_files
from headwork.release.questions import MARKING_GUIDE, marking_guide
from headwork.release.student import student_files
from headwork.release.verify import verify

DEFAULT_IMAGE = f"headwork-grader:{__version__}"


def build(
    course: Course,
    assignment: Assignment,
    out: Path,
    seed: int,
    image: str | None = None,
    *,
    run_zips: bool = True,
    workflow: bool = False,
    say: Callable[[str], None] = lambda remark: None,
) -> Path:
    """Returns the folder that was written. ``say`` is told what the instructor should know."""
    for each in (assignment, *assignment.sources):
        for shipped in (each.public, each.staff_folder, each.root / LIBRARY):
            if out.resolve().is_relative_to(shipped):
                raise UserError(f"{out} is in {shipped}, which is shipped; choose another --out.")
    Grader(assignment, seed, None).check_solution()
    files = student_files(assignment, say, workflow=workflow)
    if leak := next(leaks_of(files, assignment, course), None):
        raise UserError(f"In {assignment.name}'s student release, {leak}; take it out.")
    if assignment.mix and assignment.given:
        say(f"Students get the solution of {', '.join(assignment.given)}, which exercises use.")
    student, autograder = zipped(files), autograder_zip(assignment, seed)
    if run_zips:
        verify(assignment, student, autograder)
    folder = out / assignment.name
    question = folder / "prairielearn"
    made = question_files(assignment, seed, student, image or DEFAULT_IMAGE, _identity(question))
    write_atomically(folder / "student.zip", student)
    write_atomically(folder / "autograder.zip", autograder)
    (folder / MARKING_GUIDE).unlink(missing_ok=True)
    if assignment.questions:
        write_atomically(folder / MARKING_GUIDE, marking_guide(assignment))
        say(
            f"The autograder gives {assignment.exercise_points:g} of {assignment.name}'s "
            f"{assignment.points:g} points. Gradescope and PrairieLearn leave the written "
            f"questions to their manual grading; {folder / MARKING_GUIDE} says how."
        )
    shutil.rmtree(question / "tests", ignore_errors=True)
    for name, data in made.items():
        write_atomically(question / name, data)
    return folder


def _identity(question: Path) -> uuid.UUID:
    """PrairieLearn knows a question by its UUID, so a rebuild keeps it."""
    with contextlib.suppress(OSError, ValueError, KeyError):
        return uuid.UUID(json.loads((question / "info.json").read_bytes())["uuid"])
    return uuid.uuid4()
