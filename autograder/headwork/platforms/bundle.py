"""The folder that travels to a platform: the engine as source, one assignment and its seed."""

import contextlib
import stat
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from headwork.course import Assignment, find_course
from headwork.errors import UserError
from headwork.intake.programs import Work, choose_work
from headwork.intake.tree import code_files, entries_of
from headwork.result import Result
from headwork.sandbox.launcher import Launcher
from headwork.startup import importing_torch

FORMAT = 1
FOLDER, LABEL = "headwork_bundle", "bundle.json"
IN_OTTER_ZIP = f"files/{FOLDER}"


class Label(Struct, frozen=True):
    format: int
    assignment: str
    seed: int
    version: str  # of the Headwork that built it
    torch: str


@dataclass(frozen=True)
class Bundle:
    folder: Path
    label: Label
    assignment: Assignment

    def grade(self, submission: Path) -> Result:
        """Grade a folder that holds all that one student handed in.

        The folder around it is the platform's, and as secret as the bundle: Gradescope keeps the
        results of earlier attempts there, hidden tests included.
        """
        assignment = self.assignment
        with contextlib.closing(Launcher(assignment.manifest.preload)) as launcher:
            with importing_torch():
                from headwork.grading.grader import Grader

            try:
                files, notes = code_files(entries_of(submission))
                work = choose_work(files, assignment.name, assignment.exercises, notes=notes)
            except UserError as problem:
                work = Work(None, (str(problem),))
            secrets = [self.folder, submission.parent]
            grader = Grader(assignment, self.label.seed, launcher, secrets=secrets)
            return grader.grade_or_fault(work, "submission")


def open_bundle(folder: Path) -> Bundle:
    label = msgspec.json.decode((folder / LABEL).read_bytes(), type=Label)
    if label.format > FORMAT:
        raise UserError(f"This bundle was built by Headwork {label.version}; upgrade to open it.")
    return Bundle(folder, label, find_course(folder / "course").assignment(label.assignment))


@contextlib.contextmanager
def closed_to_others(folder: Path) -> Iterator[None]:
    """Without Landlock, file modes are all that keep an unprivileged process out.

    The mode is put back, since the platform may collect the results as another user. A folder that
    is not ours to close stays open, and then the result does not call it unreadable.
    """
    mode = folder.stat().st_mode
    everybodys = mode & stat.S_ISVTX or folder == folder.parent  # as are /tmp and /
    with contextlib.ExitStack() as undo:
        if not everybodys:
            with contextlib.suppress(OSError):
                folder.chmod(0o700)
                undo.callback(folder.chmod, mode)
        yield


@contextlib.contextmanager
def unpacked_bundle(autograder_zip: Path) -> Iterator[Bundle]:
    with tempfile.TemporaryDirectory(prefix="headwork-bundle-") as scratch:
        try:
            with zipfile.ZipFile(autograder_zip) as archive:
                archive.getinfo(f"{IN_OTTER_ZIP}/{LABEL}")
                archive.extractall(scratch)
            bundle = open_bundle(Path(scratch, IN_OTTER_ZIP))
        except (zipfile.BadZipFile, KeyError, msgspec.DecodeError) as error:
            raise UserError(
                f"{autograder_zip} is not a bundle; pass the autograder.zip that build made."
            ) from error
        yield bundle
