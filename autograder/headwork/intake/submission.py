"""Who handed in what."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from pathlib import PurePosixPath

from headwork.intake.tree import Entry


class Kind(StrEnum):
    """What an id counts. Two of different kinds may be equal, and then mean nothing by it."""

    CANVAS = "Canvas user id"
    PARTICIPANT = "Moodle participant id"
    INSTITUTION = "institution id"
    LOGIN = "user name"
    EMAIL = "e-mail address"
    ANONYMOUS = "anonymous id"
    UNKNOWN = "id"  # from a column that does not say
    GROUP = "Moodle group id"
    ENTRY = "file"  # the name of a file or folder that no platform named


@dataclass(frozen=True)
class Student:
    key: str  # the ``student`` of a result; no two in a class share one
    name: str = ""
    id: str = ""  # the one that is shown
    ids: Mapping[Kind, str] = field(default_factory=dict, hash=False)
    group: str = ""  # the group whose work this student is given


@dataclass(frozen=True)
class Submission:
    students: tuple[Student, ...]  # several for a group
    entries: tuple[Entry, ...]
    late: bool | None = None  # None when the platform does not say
    notes: tuple[str, ...] = ()
    main: PurePosixPath | None = None  # the file to grade, when the user named it
    or_else: Student | None = None  # the other owner that the file's name can be read as
    submitted: datetime | None = None  # with no zone where its source gives none
    reply_as: str = ""  # the path in a zip under which the platform takes feedback back
