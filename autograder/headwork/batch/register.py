"""What an output folder knows beside its results: who is who, and the times that it was given."""

from datetime import datetime
from pathlib import Path

from msgspec import Struct

from headwork.batch.folder import assignment_in, locked
from headwork.batch.stored import load_record, save_record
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


def load_register(root: Path) -> Register | None:
    """Folders from before it existed have none."""
    if not (root / FILE).is_file():
        return None
    return load_record(root / FILE, Register, FORMAT, "grade again with any times and roster")


def save_register(root: Path, register: Register) -> None:
    """Another assignment's folder is left alone: the run is about to refuse it."""
    if assignment_in(root) in (None, register.assignment):
        with locked(root):
            save_record(root / FILE, register)
