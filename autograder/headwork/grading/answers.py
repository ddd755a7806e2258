"""Where right answers come from: the reference solution, or recordings of it."""

import copy
from types import ModuleType
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from headwork.course import Assignment, load_library
from headwork.errors import UserError, require_format
from headwork.sandbox import wire
from headwork.sandbox.probes import reference_module, run_packed

FORMAT = 1
PUBLIC_SEED = -1  # of a student's own checks; a class's seed is never negative


class Symptom(Struct, frozen=True):
    """A known mistake without its code: how it shows, and what to say about it."""

    exercise: str
    name: str
    diagnosis: str
    telltale: str | None
    when: dict[str, tuple[float, float]]
    evidence: str


class Recordings(Struct, frozen=True):
    """All that a student release knows about the solution: outputs, in the wire format."""

    format: int
    symptoms: list[Symptom]
    outputs: dict[str, bytes]


class Answers(Protocol):
    symptoms: list[Symptom]

    def output(self, key: str, probe: bytes, mistake: Symptom | None = None) -> Any:
        """What the reference, or a known mistake, returns for the probe that ``key`` names."""


class LiveAnswers:
    """Runs the reference in this process, once for each probe."""

    def __init__(self, assignment: Assignment) -> None:
        self._solution = assignment.solution
        self._mistakes = {(m.exercise, m.name): m for m in load_library(assignment).mistakes}
        try:
            self.reference: ModuleType = reference_module(self._solution.source)
        except Exception as error:
            raise UserError(f"{self._solution.path} does not load ({error!r}); fix it.") from error
        self.outputs: dict[str, bytes] = {}
        self.symptoms = [
            Symptom(m.exercise, m.name, m.diagnosis, m.telltale, dict(m.when), m.evidence)
            for m in self._mistakes.values()
        ]

    def output(self, key: str, probe: bytes, mistake: Symptom | None = None) -> Any:
        key = _key_for(key, mistake)
        if key not in self.outputs:
            module = self.reference
            if mistake:
                wrong = self._mistakes[mistake.exercise, mistake.name]
                module = reference_module(wrong.apply(self._solution))
            self.outputs[key] = wire.encode(run_packed(probe, module))
        return wire.decode(self.outputs[key])

    def emptied(self) -> "LiveAnswers":
        other = copy.copy(self)
        other.outputs = {}
        return other

    def recordings(self) -> bytes:
        return msgspec.msgpack.encode(Recordings(FORMAT, self.symptoms, self.outputs))


class RecordedAnswers:
    def __init__(self, assignment: Assignment) -> None:
        path = assignment.recordings_path
        try:
            recordings = msgspec.msgpack.decode(path.read_bytes(), type=Recordings)
        except (OSError, msgspec.DecodeError) as error:
            raise UserError(f"{path} is damaged; unpack student.zip again.") from error
        require_format(path, recordings.format, FORMAT)
        self.symptoms = recordings.symptoms
        self._outputs = recordings.outputs

    def output(self, key: str, probe: bytes, mistake: Symptom | None = None) -> Any:
        if (recorded := self._outputs.get(_key_for(key, mistake))) is None:
            raise UserError("This test has no recording; restore test_public.py from student.zip.")
        return wire.decode(recorded)


def answers_for(assignment: Assignment) -> Answers:
    return LiveAnswers(assignment) if assignment.private else RecordedAnswers(assignment)


def _key_for(key: str, mistake: Symptom | None) -> str:
    return f"{key}::{mistake.name}" if mistake else key
