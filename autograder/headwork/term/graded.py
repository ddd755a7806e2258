"""What the term needs from an assignment's output folder."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from headwork.batch.register import Member, Register, load_register
from headwork.errors import UserError
from headwork.intake.submission import Kind, Student
from headwork.result import Result, load_result
from headwork.term.policy import Homework, Policy


@dataclass(frozen=True)
class Work:
    """One student's result, in brief."""

    student: Student
    score: float
    unfinished: str = ""  # why the score is not final
    late: bool | None = None
    submitted: datetime | None = None
    doubt: str = ""  # why no time is known, although one was given
    namesake: bool = False


@dataclass(frozen=True)
class Graded:
    homework: Homework
    assignment: str  # as the course calls it
    max_score: float
    works: list[Work]
    register: Register
    set_aside: list[str]  # who was graded once, but is not in the last download


def read_graded(policy: Policy) -> list[Graded]:
    found = [_read(policy, each, each.grades) for each in policy.assignments if each.grades]
    crossed = {each.homework.name: each for each in found if each.homework.name != each.assignment}
    for name, each in crossed.items():
        if each.assignment in crossed:
            raise UserError(
                f"{policy.path} gives {each.homework.grades} for {name}, but it holds the grades "
                f"for {each.assignment}; correct the path."
            )
    return found


def _read(policy: Policy, homework: Homework, root: Path) -> Graded:
    paths = sorted(path for path in (root / "results").glob("*.json") if path.name[0] != ".")
    if not paths:
        raise UserError(
            f"{policy.path} gives {root} for {homework.name}, which holds no results; name the "
            f"--out of its grade command, or leave out its grades until it has some."
        )
    register = load_register(root)
    members = register.members if register else {}
    works, kinds = [], set()
    for result in map(load_result, paths):  # one at a time, however large the class
        works.append(_work(result, members.get(result.student)))
        kinds.add((result.assignment, result.max_score))
    (assignment, max_score), *others = kinds
    if others or not _is_complete(root, register, works):
        raise UserError(f"The last run into {root} did not finish; run its grade command again.")
    register = register or Register(assignment=assignment)
    return Graded(homework, assignment, max_score, works, register, _set_aside(root, works))


def _set_aside(root: Path, works: Sequence[Work]) -> list[str]:
    """A result is also set aside when a namesake changes its key, and that one is not lost."""
    present = {work.student.id or work.student.key for work in works}
    found = []
    for path in sorted((root / "set-aside" / "results").glob("*.json")):
        with contextlib.suppress(UserError):
            result = load_result(path)
            found += [] if (result.student_id or result.student) in present else [result.student]
    return found


def _is_complete(root: Path, register: Register | None, works: Sequence[Work]) -> bool:
    """A student whom a stopped run did not reach must not be taken for missing, or on time."""
    if (root / "earlier" / "unfinished").exists():
        return False
    if not register:
        return (root / "grades.csv").exists()
    saved = {work.student.key: work.submitted for work in works}
    return saved == {key: member.submitted for key, member in register.members.items()}


def _work(result: Result, member: Member | None) -> Work:
    member = member or Member(ids=_ids_of(result))
    ids = member.ids or ({Kind.UNKNOWN: result.student_id} if result.student_id else {})
    unfinished = "a written answer is not marked yet" if result.pending else ""
    return Work(
        Student(result.student, result.name, result.student_id, ids, member.group),
        result.score,
        "the grader failed" if result.faulty else unfinished,
        result.late,
        result.submitted,
        member.doubt,
        member.namesake,
    )


def _ids_of(result: Result) -> dict[Kind, str]:
    """An older folder keeps one id, and only the platforms' habits show its kind."""
    name, number = result.name, result.student_id
    key = result.student.removesuffix(f" ({number})")
    if not number:
        return {} if name else {Kind.ENTRY: key}
    if "@" in number:
        return {Kind.EMAIL: number}
    if key == number:
        return {Kind.LOGIN if name else Kind.ENTRY: number}
    if not number.isdigit():
        return {Kind.ANONYMOUS if key == f"anon_{number}" else Kind.INSTITUTION: number}
    # Any other number may be a Moodle participant's, which another assignment gives to another.
    canvas = key == name and name.islower() and " " not in name
    return {Kind.CANVAS if canvas else Kind.PARTICIPANT: number}
