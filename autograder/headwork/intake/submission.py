"""Who handed in what."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from headwork.intake.tree import Entry


@dataclass(frozen=True)
class Student:
    key: str  # the ``student`` of a result; no two in a class share one
    name: str = ""
    id: str = ""


@dataclass(frozen=True)
class Submission:
    students: tuple[Student, ...]  # several for a group
    entries: tuple[Entry, ...]
    late: bool = False
    notes: tuple[str, ...] = ()
    main: PurePosixPath | None = None  # the file to grade, when the user named it
