"""Bringing every student's result up to date."""

import contextlib
import hashlib
import importlib.metadata
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from headwork.batch.folder import Folder
from headwork.course import Assignment
from headwork.errors import UserError
from headwork.files import ENGINE
from headwork.intake.programs import choose_work
from headwork.intake.submission import Student, Submission
from headwork.intake.tree import code_files
from headwork.result import Result
from headwork.sandbox.launcher import Launcher, switched_off

if TYPE_CHECKING:
    from headwork.grading.grader import Grader

Track = Callable[[Iterable[Any], str, int], Iterable[Any]]
# Imports that many students' own code causes, and that would cost each of them a second.
CLASS_PRELOAD = ("torch.fx.experimental.symbolic_shapes", "torch.testing._comparison")
LARGE_CLASS = 20
_SCORING_ROOMS = ("checks", "course", "grading", "intake", "sandbox", "slips", ".")


@dataclass(frozen=True)
class Job:
    """A submission that has been read, and can travel to a worker."""

    students: tuple[Student, ...]
    files: dict[PurePosixPath, bytes]
    main: PurePosixPath | None
    late: bool | None
    remarks: tuple[str, ...]  # from the platform
    problems: tuple[str, ...]  # with the files

    def digest(self, conditions: str) -> str:
        files = [
            (path, hashlib.sha256(data).hexdigest()) for path, data in sorted(self.files.items())
        ]
        parts = conditions, files, self.main, self.late, self.remarks, self.problems
        return hashlib.sha256(ascii(parts).encode()).hexdigest()


def mark(
    assignment: Assignment,
    submissions: Sequence[Submission],
    folder: Folder,
    *,
    seed: int,
    jobs: int,
    secrets: Sequence[Path],
    track: Track,
) -> int:
    """Grade what is new or has changed, saving each result at once. Returns how many students."""
    conditions = _conditions(assignment, seed)

    def is_done(job: Job) -> bool:
        digest = job.digest(conditions)
        return all(folder.holds(student.key, digest) for student in job.students)

    pending = [submission for submission in submissions if not is_done(_read(submission))]
    if not pending:
        return 0
    preload = (
        *assignment.manifest.preload,
        *(CLASS_PRELOAD if len(pending) >= LARGE_CLASS else ()),
    )
    with contextlib.closing(Launcher(preload)) as launcher:
        from headwork.grading.grader import Grader
        from headwork.grading.pool import Pool

        grader = Grader(assignment, seed, launcher, secrets=secrets)
        grader.check_solution()
        with contextlib.closing(Pool(grader, min(jobs, len(pending)))) as pool:
            outcomes = pool.map(_grade, ((_read(each), conditions) for each in pending))
            try:
                for results, code in track(outcomes, "grading", len(pending)):
                    for result in results:
                        folder.save(result, code)
            except BrokenExecutor as error:
                raise UserError(
                    "A grading process was killed; run this again to resume."
                ) from error
    return sum(len(submission.students) for submission in pending)


def _read(submission: Submission) -> Job:
    files, problems = code_files(list(submission.entries))
    return Job(
        submission.students, files, submission.main, submission.late, submission.notes, (*problems,)
    )


def _grade(grader: "Grader", task: tuple[Job, str]) -> tuple[list[Result], str]:
    job, conditions = task
    assignment = grader.assignment
    work = choose_work(
        job.files, assignment.name, assignment.exercises, main=job.main, notes=job.problems
    )
    result = grader.grade_or_fault(work, job.students[0].key)
    notes, digest = (*job.remarks, *result.notes), job.digest(conditions)
    result = replace(result, late=job.late, notes=notes, digest=digest)
    results = [replace(result, student=s.key, name=s.name, student_id=s.id) for s in job.students]
    return results, "\n\n".join(f"# ======== {name}\n{code}" for name, code in work.code)


def _conditions(assignment: Assignment, seed: int) -> str:
    """A digest of all that a score depends on, apart from the submission."""
    digest = hashlib.sha256(
        repr((seed, switched_off(), importlib.metadata.version("torch"))).encode()
    )
    for path in _scoring_files(assignment):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def _scoring_files(assignment: Assignment) -> Iterator[Path]:
    yield from assignment.grading_files.values()
    for room in _SCORING_ROOMS:
        yield from sorted((ENGINE / room).glob("*.py"))
