"""What a student release says of itself, since the student's own files lie among ours."""

import hashlib
from pathlib import Path

import msgspec
from msgspec import Struct

from headwork.errors import UserError, require_format

FORMAT = 1
CONTENTS = "headwork/contents.json"
ORIGINALS = "headwork/originals.json"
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


class Originals(Struct, frozen=True, kw_only=True):
    """A release as it was built, to tell later what the student has changed."""

    format: int = FORMAT
    edited: int = 0  # when the assignment's files last changed, in seconds since 1970
    files: dict[str, str] = {}  # each with its fingerprint
    texts: dict[str, str] = {}  # of the files that students edit in place, but the notebook
    cells: dict[str, str] = {}  # the notebook's, by id, each with its fingerprint


def read_originals(folder: Path) -> Originals | None:
    """None for a release from before they were kept. A check does without damaged ones."""
    try:
        originals = msgspec.json.decode((folder / ORIGINALS).read_bytes(), type=Originals)
    except (OSError, msgspec.DecodeError):
        return None
    require_format(folder / ORIGINALS, originals.format, FORMAT)
    return originals


def fingerprint(data: bytes | str) -> str:
    """The same with either kind of line end, since editors and git change them."""
    data = data.encode(errors="replace") if isinstance(data, str) else data
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:20]
