"""Running the two zips as a student and a platform will, each on the engine that it carries."""

import io
import os
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from headwork.course import Assignment
from headwork.errors import UserError
from headwork.files import write_atomically
from headwork.platforms.workdir import HANDED_IN, RESULT, grading_command
from headwork.result import load_result

_CHECK = """
import contextlib
import sys
from pathlib import Path
release, submission, output = map(Path, sys.argv[1:])
sys.path.insert(0, str(release))
from headwork.course import find_course
from headwork.result import save_result
from headwork.sandbox.launcher import Launcher
from headwork.startup import importing_torch
[assignment] = find_course(release).assignments.values()
with contextlib.closing(Launcher(assignment.manifest.preload)) as launcher:
    with importing_torch():
        from headwork.student.check import Checker
    from headwork.student.workspace import Workspace
    work = Workspace(assignment, submission).read()
    save_result(Checker(assignment, launcher).check(work), output)
"""


def verify(assignment: Assignment, student_zip: bytes, autograder_zip: bytes) -> None:
    """The starter, filled in with the solution and handed in alone, must score in full in both."""
    solved = assignment.solution.only([*assignment.exercises, *assignment.given])
    with tempfile.TemporaryDirectory(prefix="headwork-verify-") as scratch:
        release, platform = Path(scratch, "release"), Path(scratch, "platform")
        zipfile.ZipFile(io.BytesIO(student_zip)).extractall(release)
        zipfile.ZipFile(io.BytesIO(autograder_zip)).extractall(platform / "source")
        file = f"{assignment.name}.py"
        for folder in (release, platform / HANDED_IN):
            write_atomically(folder / file, solved)
        check = [sys.executable, "-P", "-c", _CHECK, release, release / file, release / RESULT]
        with ThreadPoolExecutor(2) as pool:
            faults = pool.map(_fault, (check, grading_command(platform)), (release, platform))
            for name, fault in zip(("student.zip", "autograder.zip"), list(faults), strict=True):
                if fault:
                    raise UserError(
                        f"In {assignment.name}'s {name}, {fault.replace(scratch + os.sep, '')}; "
                        f"check that all it needs is in {assignment.public} or in the library."
                    )


def _fault(command: list[str | Path], folder: Path) -> str | None:
    done = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
    )
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2]
        return f"the grader stops ({last.removeprefix('headwork.errors.UserError: ')})"
    result = load_result(folder / RESULT)
    for exercise in result.exercises:
        if not exercise.passed or exercise.regraded_with:
            evidence = [test.evidence for test in exercise.failures[:1]]
            cause = " ".join(" ".join([*evidence, *result.notes[:1]]).split()) or exercise.status
            return f"the solution fails {exercise.name} ({cause[:400]})"
    return None
