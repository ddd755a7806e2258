"""What grading a submission produces. Every report is drawn from these records."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from headwork.errors import UserError, require_format
from headwork.files import write_atomically

FORMAT = 1


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_STARTED = "not started"
    CRASHED = "crashed"
    OUT_OF_TIME = "out of time"
    OUT_OF_MEMORY = "out of memory"
    FORBIDDEN = "forbidden call"
    GRADER_FAULT = "grader fault"


class Verdict(Struct, frozen=True, kw_only=True):
    """The outcome of one test."""

    name: str
    label: str
    hidden: bool
    status: Status
    score: float = 0.0
    max_score: float = 0.0
    evidence: str = ""
    printed: str = ""  # kept for public tests only
    size: int = 0  # how many values the failing call was given; the smallest is shown first


class Slip(Struct, frozen=True, kw_only=True):
    """A line of the student's, where a small edit was proved to make every test pass."""

    line: int  # from 1, in the file or in the cell
    cell: int | None
    file: str
    source: str  # the line as the student wrote it
    kind: str  # of the edit, such as "an axis"; never the edit itself
    missing: bool = False  # a whole statement belongs next to this line, which may itself be right


class Clue(Struct, frozen=True):
    """A known mistake that matched, or a pattern in which tests fail."""

    text: str
    hidden: bool  # it was learnt from hidden tests, so it shows only when they do
    mistake: str | None = None


class Credit(Struct, frozen=True):
    """What an exercise's score has beyond the sum of its tests' points, and why."""

    points: float  # negative where an answer that is no attempt was held to a limit
    label: str  # a few words, such as "one slip"
    reason: str  # a sentence


class Excerpt(Struct, frozen=True):
    """One top-level definition, as the student wrote it."""

    file: str
    cell: int | None
    line: int
    source: str


class ExerciseResult(Struct, frozen=True, kw_only=True):
    name: str
    score: float
    max_score: float
    status: Status
    diagnosis: str | None = None  # the words of every known mistake that matched, costliest first
    mistake: str | None = None  # the name of the first
    fingerprint: str | None = None  # equal for students whose wrong output is the same
    regraded_with: tuple[str, ...] = ()  # exercises for which the reference stood in
    waits_for: tuple[str, ...] = ()  # failed exercises that this one uses, when nothing stood in
    place: str | None = None  # where the student defined it
    tests: tuple[Verdict, ...] = ()
    slips: tuple[Slip, ...] = ()
    clues: tuple[Clue, ...] = ()
    credit: Credit | None = None
    hollow: bool = False  # it is written, but holds no attempt
    code: tuple[Excerpt, ...] = ()  # of a failed exercise, with the student's helpers that it calls
    digest: str = ""  # of all that this exercise's score depends on
    extra_credit: bool = False  # its ``max_score`` is no part of the result's

    @property
    def passed(self) -> bool:
        return self.status is Status.PASSED

    @property
    def failures(self) -> list[Verdict]:
        return [test for test in self.tests if test.status is not Status.PASSED]


class QuestionResult(Struct, frozen=True, kw_only=True):
    """A written question, which a person marks."""

    name: str
    max_score: float
    score: float | None = None  # None until it is marked
    comment: str = ""  # the marker's
    extra_credit: bool = False
    prompt: str = ""
    answer: str = ""  # Markdown, in which ``picture:0`` is the first of ``pictures``
    pictures: tuple[str, ...] = ()  # as data URLs
    answered: bool = False  # if not, ``answer`` is other text in which the answer may lie
    blank: bool = False  # there is certainly no answer, so it needs no marker
    notes: tuple[str, ...] = ()
    digest: str = ""  # of the answer: a mark holds only for what the marker read
    marked: bool = False  # by a person
    outdated: str = ""  # what became of an earlier mark, in a sentence

    def unmarked(self) -> "QuestionResult":
        score = 0.0 if self.blank or not self.max_score else None
        return replace(self, score=score, comment="", marked=False, outdated="")


class Adjustment(Struct, frozen=True):
    """Points added or taken by the staff, and why."""

    points: float
    comment: str = ""


class Result(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    assignment: str
    student: str
    seed: int
    score: float  # with the written marks so far, ``kept`` and the adjustments
    max_score: float  # with the questions, and without extra credit
    notes: tuple[str, ...] = ()
    exercises: tuple[ExerciseResult, ...] = ()
    name: str = ""
    student_id: str = ""
    late: bool | None = False  # None when the platform did not say
    file: str | None = None  # the file that was graded; None when nothing was usable
    printed: str = ""  # by the file's top-level code
    protections: tuple[str, ...] = ()
    adjustments: tuple[Adjustment, ...] = ()
    digest: str = ""  # of everything the score depends on: a regrade skips what has not changed
    submitted: datetime | None = None  # with no zone where its source gave none
    questions: tuple[QuestionResult, ...] = ()
    kept: float = 0.0  # points that a regrade would have taken, had it been allowed to

    @property
    def pending(self) -> bool:
        """Whether a written answer is still to be marked, so that the score is not final."""
        return any(question.score is None for question in self.questions)

    @property
    def exercises_score(self) -> float:
        return round(sum((exercise.score for exercise in self.exercises), 0.0), 2)

    @property
    def exercises_max_score(self) -> float:
        written = sum(each.max_score for each in self.questions if not each.extra_credit)
        return round(self.max_score - written, 2)

    @property
    def faulty(self) -> bool:
        """Whether the grader failed, so that the score must not be used."""
        return any(exercise.status is Status.GRADER_FAULT for exercise in self.exercises)

    def exercise(self, name: str) -> ExerciseResult:
        return next(exercise for exercise in self.exercises if exercise.name == name)


def save_result(result: Result, path: Path) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(result), indent=1))


def load_result(path: Path) -> Result:
    try:
        result = msgspec.json.decode(path.read_bytes(), type=Result)
    except msgspec.DecodeError as error:
        raise UserError(f"{path} is not a result ({error}); delete it to regrade.") from error
    require_format(path, result.format, FORMAT)
    return result
