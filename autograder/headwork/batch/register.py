"""What an output folder knows beside its results: who is who, and the times that it was given."""

import contextlib
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from headwork.batch.folder import locked
from headwork.errors import UserError, require_format
from headwork.files import write_atomically
from headwork.intake.submission import Kind

FORMAT = 1
# Hidden, so that a folder which holds nothing else yet still counts as empty.
FILE = ".class.json"


class Member(Struct, frozen=True, omit_defaults=True):
    """A student of the last run, with every id that its download and its tables gave."""

    id: str = ""
    ids: dict[Kind, str] = {}
    group: str = ""
    namesake: bool = False  # a list of the class has somebody else of this name
    submitted: datetime | None = None
    doubt: str = ""  # why no time is known, although one was given


class GivenTime(Struct, frozen=True):
    submitted: datetime
    typed: bool  # it came from --times, not from a worksheet
    digest: str  # of the submission that it was given for


class Register(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    assignment: str
    title: str = ""
    column: str = ""  # the heading that --column chose, on any run
    out_of: float | None = None  # the platform's points for it, if a run was told them
    members: dict[str, Member] = {}  # by ``student``
    times: dict[str, GivenTime] = {}  # by the download's own id for the submission's owners
    deadline: str = ""  # the last run's, as it was typed


class _Stamp(Struct):
    format: int
    assignment: str


def load_register(root: Path) -> Register | None:
    """Folders from before it existed have none."""
    path = root / FILE
    if not path.is_file():
        return None
    try:
        require_format(path, msgspec.json.decode(path.read_bytes(), type=_Stamp).format, FORMAT)
        return msgspec.json.decode(path.read_bytes(), type=Register)
    except msgspec.DecodeError as error:
        raise UserError(
            f"{path} is damaged ({error}); delete it, and grade again with any times and roster."
        ) from error


def save_register(root: Path, register: Register) -> None:
    """Another assignment's folder is left alone: the run is about to refuse it."""
    with contextlib.suppress(OSError, msgspec.DecodeError):
        held = msgspec.json.decode((root / "run.json").read_bytes(), type=_Stamp)
        if held.assignment != register.assignment:
            return
    with locked(root):
        write_atomically(root / FILE, msgspec.json.format(msgspec.json.encode(register), indent=1))
