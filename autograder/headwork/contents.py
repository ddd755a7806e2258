"""What a student release says of itself, since the student's own files lie among ours."""

import hashlib
from pathlib import Path

import msgspec
from msgspec import Struct

from headwork.errors import UserError, require_format

FORMAT = 1
CONTENTS = "headwork/contents.json"
BROUGHT = "brought"  # a release's folder for what came from other assignments


class Tests(Struct, frozen=True):
    """The tests in one assignment's folders, and how they apply to the assignment in hand."""

    origin: str = ""  # the assignment that they were brought from
    exercises: tuple[str, ...] | None = None  # those whose tests count; None is all
    renamed: dict[str, str] = {}  # definitions that have another name here
    shared: tuple[str, ...] = ()  # modules that the student's code has too


class Contents(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    given: dict[str, str] = {}  # the files that come with the starter, each with its digest
    tests: tuple[Tests, ...] = (Tests(),)


def read_contents(folder: Path) -> Contents:
    path = folder / CONTENTS
    try:
        contents = msgspec.json.decode(path.read_bytes(), type=Contents)
    except (FileNotFoundError, NotADirectoryError):
        return Contents()
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(f"{path} is damaged; unpack student.zip again.") from error
    require_format(path, contents.format, FORMAT)
    return contents


def digest_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
