"""Bringing every student's result up to date."""

import contextlib
import hashlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from headwork.batch.digests import Basis, basis_for, digest, exercise_digests
from headwork.batch.folder import Folder
from headwork.course import Assignment
from headwork.errors import UserError
from headwork.intake.programs import Work, choose_work
from headwork.intake.submission import Student, Submission
from headwork.intake.tree import code_files
from headwork.result import Result
from headwork.sandbox.launcher import Launcher
from headwork.startup import importing_torch

if TYPE_CHECKING:
    from headwork.grading.grader import Grader

Track = Callable[[Iterable[Any], str, int], Iterable[Any]]
# Imports that many students' own code causes, and that would cost each of them a second.
CLASS_PRELOAD = ("torch.fx.experimental.symbolic_shapes", "torch.testing._comparison")
LARGE_CLASS = 20


@dataclass(frozen=True)
class Job:
    """A submission that has been read, and can travel to a worker."""

    students: tuple[Student, ...]
    files: dict[PurePosixPath, bytes]
    main: PurePosixPath | None
    late: bool | None
    remarks: tuple[str, ...]  # from the platform
    problems: tuple[str, ...]  # with the files

    @property
    def work(self) -> str:
        """A digest of the submission alone."""
        files = [
            (path, hashlib.sha256(data).hexdigest()) for path, data in sorted(self.files.items())
        ]
        return digest(files, self.main, self.remarks, self.problems)

    def basis(self, shared: Basis) -> Basis:
        return shared._replace(work=self.work)

    def digest(self, conditions: str) -> str:  # a released name
        return digest(conditions, self.work)


@dataclass(frozen=True)
class _Task:
    job: Job
    basis: Basis
    digests: dict[str, str]  # of each exercise
    earlier: Result | None  # if only the assignment has changed since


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
    shared = basis_for(assignment, seed)

    def is_done(job: Job) -> bool:
        basis = str(job.basis(shared))
        return all(folder.holds(student.key, basis) for student in job.students)

    pending = [submission for submission in submissions if not is_done(_read(submission))]
    if not pending:
        return 0
    preload = (
        *assignment.manifest.preload,
        *(CLASS_PRELOAD if len(pending) >= LARGE_CLASS else ()),
    )
    with contextlib.closing(Launcher(preload)) as launcher:
        with importing_torch():
            from headwork.grading.grader import Grader
            from headwork.grading.pool import Pool

        grader = Grader(assignment, seed, launcher, secrets=secrets)
        grader.check_solution()
        digests = exercise_digests(assignment, grader.suite)
        tasks = (_task(_read(each), shared, digests, folder) for each in pending)
        with contextlib.closing(Pool(grader, min(jobs, len(pending)))) as pool:
            outcomes = pool.map(_grade, tasks)
            try:
                for results, code in track(outcomes, "grading", len(pending)):
                    for result in results:
                        folder.save(result, code)
            except BrokenExecutor as error:
                raise UserError(
                    "A grading process was killed; run this again to resume."
                ) from error
    return sum(len(submission.students) for submission in pending)


def work_digest(submission: Submission) -> str:
    return _read(submission).work


def _read(submission: Submission) -> Job:
    files, problems = code_files(list(submission.entries))
    return Job(
        submission.students, files, submission.main, submission.late, submission.notes, (*problems,)
    )


def _task(job: Job, shared: Basis, digests: dict[str, str], folder: Folder) -> _Task:
    basis, earlier = job.basis(shared), None
    with contextlib.suppress(OSError, UserError):
        old = folder.load(job.students[0].key)
        same = (was := Basis.of(old)) and was._replace(course=basis.course) == basis
        if same and not old.faulty and [each.name for each in old.exercises] == list(digests):
            earlier = old
    return _Task(job, basis, digests, earlier)


def _grade(grader: "Grader", task: _Task) -> tuple[list[Result], str]:
    job, assignment = task.job, grader.assignment
    work = choose_work(
        job.files, assignment.name, assignment.exercises, main=job.main, notes=job.problems
    )
    result = _in_part(grader, work, task) or grader.grade_or_fault(work, job.students[0].key)
    result = replace(
        result,
        late=job.late,
        notes=tuple(dict.fromkeys((*job.remarks, *result.notes))),
        exercises=tuple(replace(e, digest=task.digests[e.name]) for e in result.exercises),
        digest=str(task.basis),
    )
    results = [replace(result, student=s.key, name=s.name, student_id=s.id) for s in job.students]
    return results, "\n\n".join(f"# ======== {name}\n{code}" for name, code in work.code)


def _in_part(grader: "Grader", work: Work, task: _Task) -> Result | None:
    """None where all of it has to be graded, which is also how a fault of ours gets reported."""
    from headwork.grading.regrade import regraded

    if task.earlier and work.program:
        changed = [e.name for e in task.earlier.exercises if e.digest != task.digests[e.name]]
        if len(changed) < len(task.digests):
            with contextlib.suppress(Exception):
                return regraded(grader, work, task.earlier, changed)
    return None
