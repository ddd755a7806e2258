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


class Code(Struct, frozen=True):
    """Another body for one of the student's functions, or another value for a constant."""

    helper: str | None  # the module, if it is not the main one
    owner: str | None  # the class
    name: str | None  # None for a constant
    source: str


class Run(Struct, frozen=True, tag=True):
    probe: bytes
    forbidden: tuple[str, ...]
    subject: str = ""  # the function or class whose calls are described in the reply
    patch: tuple[Code, ...] = ()
    copy_arguments: bool = False  # so that a call cannot modify the test's own
    watch: float = 0  # stop a call that takes this many seconds, and say where it was


class Try(Struct, frozen=True, tag=True):
    """Run the probes on each variant of the code. The reply holds a list of ``Attempt``."""

    probes: tuple[bytes, ...]
    forbidden: tuple[str, ...]
    subject: str
    code: tuple[Code, ...]
    variants: tuple[tuple[int, str], ...]  # a place in ``code``, and the source to put there
    steps: int  # that one variant may take
    tensors: bool  # whether the code works on tensors, which makes each step dearer
    direct: bool  # whether the probe is known to return just what its one call returns


class Survey(Struct, frozen=True, tag=True):
    """Run the probes, and watch every expression. The reply holds a ``Trace``."""

    probes: tuple[bytes, ...]
    forbidden: tuple[str, ...]
    code: tuple[Code, ...]
    statements: int  # that may be executed
    values: bool  # otherwise only what is reached


class Debug(Struct, frozen=True, tag=True):
    """Run a probe under the debugger. A reply with a ``Turn`` for its message wants a ``Typed``."""

    probe: bytes
    forbidden: tuple[str, ...]
    subject: str
    stops: dict[int, str]  # the calls of the subject to stop in, from 0, and what to say there
    at_once: bool  # stop at the student's first line, in whichever function
    seconds: float  # after which a run is stopped where it is
    sources: dict[str, str]  # the whole of each file or cell


class Typed(Struct, frozen=True, tag=True):
    line: str = ""  # with its line end, and so empty at the end of the input


Job = Run | Try | Survey
Request = Start | Prepare | Execute | Job | Debug | Typed


class Ending(StrEnum):
    RETURNED = "returned"
    RAISED = "raised"
    NOT_IMPLEMENTED = "not implemented"
    FORBIDDEN = "forbidden"
    OUT_OF_MEMORY = "out of memory"
    OUT_OF_TIME = "out of time"
    DIED = "died"


class Call(Struct, frozen=True):
    """One call of the student's code by a test. All of it is the student's process's word."""

    text: str
    size: int  # how many values it was given
    traits: tuple[str, ...]  # such as "mask is given"
    filler: tuple[str, ...] | None = None  # its constants, if it returned no more than those
    part: int | None = None  # where its result lies in the probe's list; WHOLE if it is all of it


WHOLE = -1
MAX_CONSTANTS = 2


class Reply(Struct, frozen=True):
    ending: Ending
    data: bytes = b""  # in the wire format
    message: str = ""
    printed: str = ""
    origin: str = ""  # the function or class whose stub was reached
    calls: tuple[Call, ...] = ()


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
