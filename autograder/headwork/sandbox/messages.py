"""What the grader and a student's process say to each other."""

from enum import StrEnum
from typing import IO

from msgspec import Struct

from headwork.program import Statement

MAX_MESSAGE = 24 * 2**20
MAX_TEXT = 2000


class Confinement(Struct, frozen=True):
    memory_mb: float
    cpu_seconds: float  # the kernel's own limit, should the grader die
    secrets: tuple[str, ...]  # paths that must stay unreadable
    readable: tuple[str, ...]
    without: tuple[str, ...]  # mechanisms to leave out
    witnesses: tuple[str, ...] = ()  # files among the secrets, which the process tries to open


class StandIns(Struct, frozen=True):
    """Reference definitions that take the place of the student's."""

    source: str
    names: tuple[str, ...]


class Start(Struct, frozen=True, tag=True):
    """Confine yourself, and say how. No student code has run when this is answered."""

    scratch: str
    confinement: Confinement | None


class Prepare(Struct, frozen=True, tag=True):
    assignment: str
    helpers: tuple[str, ...]
    forbidden: tuple[str, ...]  # in any exercise
    stand_ins: StandIns | None = None


class Execute(Struct, frozen=True, tag=True):
    statement: Statement
    helper: str | None


class Run(Struct, frozen=True, tag=True):
    probe: bytes
    forbidden: tuple[str, ...]


Request = Start | Prepare | Execute | Run


class Ending(StrEnum):
    RETURNED = "returned"
    RAISED = "raised"
    NOT_IMPLEMENTED = "not implemented"
    FORBIDDEN = "forbidden"
    OUT_OF_MEMORY = "out of memory"
    OUT_OF_TIME = "out of time"
    DIED = "died"


class Reply(Struct, frozen=True):
    ending: Ending
    data: bytes = b""  # in the wire format
    message: str = ""
    printed: str = ""
    origin: str = ""  # the function or class whose stub was reached


def send(stream: IO[bytes], message: bytes) -> None:
    remaining = memoryview(len(message).to_bytes(4) + message)
    while remaining:
        remaining = remaining[stream.write(remaining) :]


def receive(stream: IO[bytes]) -> bytes:
    size = int.from_bytes(_read(stream, 4))
    if size > MAX_MESSAGE:
        raise ValueError("the message is too large")
    return _read(stream, size)


def _read(stream: IO[bytes], size: int) -> bytes:
    # The streams are unbuffered: a buffered one cannot be closed while a thread is reading it.
    data = bytearray()
    while len(data) < size:
        if not (chunk := stream.read(size - len(data))):
            raise EOFError
        data += chunk
    return bytes(data)
