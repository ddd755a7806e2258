"""Where right answers come from: the reference solution, or recordings of it."""

import ast
import copy
import functools
import sys
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from headwork.course import Assignment, Mistake, load_mistakes
from headwork.errors import UserError, require_format
from headwork.intake.programs import program_of
from headwork.sandbox import wire
from headwork.sandbox.messages import Ending, Reply
from headwork.sandbox.patches import STEP, Steps, TooManySteps, counting
from headwork.sandbox.probes import reference_module, run_packed
from headwork.slips.units import names_in, units_of

FORMAT = 1
PUBLIC_SEED = -1  # of a student's own checks; a class's seed is never negative
MISTAKE_STEPS = 20_000
TestRun = Callable[[Callable[[bytes], Reply]], bytes]
"""Runs one test on an implementation, and returns what is to be kept of that."""


class Symptom(Struct, frozen=True):
    """A known mistake without its code: how it shows, and what to say about it."""

    exercise: str
    name: str
    diagnosis: str
    telltale: str | None
    when: dict[str, tuple[float, float]]
    evidence: str
    edge_case: bool = False
    by_tests: bool = False  # and not on the exercise's first telltale, if it names none

    def __hash__(self) -> int:
        return hash((self.exercise, self.name))


class Recordings(Struct, frozen=True):
    """All that a student release knows about the solution: outputs, in the wire format."""

    format: int
    symptoms: list[Symptom]
    outputs: dict[str, bytes]
    given: list[str] = []  # the starter's own definitions by name, and its functions by digest


class Answers(Protocol):
    symptoms: list[Symptom]
    given: list[str]

    def output(self, key: str, probe: bytes, mistake: Symptom | None = None) -> Any:
        """What the reference, or a known mistake, returns for the probe that ``key`` names."""

    def on_test(self, key: str, mistake: Symptom, run: TestRun) -> bytes:
        """What ``run`` keeps of a known mistake's run of a test. It is empty if not known."""


class LiveAnswers:
    """Runs the reference in this process, once for each probe."""

    def __init__(self, assignment: Assignment) -> None:
        self._solution = assignment.solution
        self._mistakes = {(m.exercise, m.name): m for m in load_mistakes(assignment).mistakes}
        try:
            self.reference: ModuleType = reference_module(self._solution.source)
        except Exception as error:
            raise UserError(f"{self._solution.path} does not load ({error!r}); fix it.") from error
        self.outputs: dict[str, bytes] = {}
        self.symptoms = [_symptom_of(mistake) for mistake in self._mistakes.values()]
        starter = program_of(assignment.starter, "starter")
        self.given = [unit.digest for unit in units_of(starter)]
        self.given += sorted(names_in(starter) - set(self._solution.exercises))
        self._wrong = functools.lru_cache(maxsize=256)(self._load_mistake)

    def output(self, key: str, probe: bytes, mistake: Symptom | None = None) -> Any:
        key = _key_for(key, mistake)
        if key not in self.outputs:
            module = self._wrong(mistake.exercise, mistake.name) if mistake else self.reference
            vars(module)[STEP] = Steps(sys.maxsize)
            self.outputs[key] = wire.encode(run_packed(probe, module))
        return wire.decode(self.outputs[key])

    def on_test(self, key: str, mistake: Symptom, run: TestRun) -> bytes:
        def ask(probe: bytes) -> Reply:
            module = self._wrong(mistake.exercise, mistake.name)
            vars(module)[STEP] = Steps(MISTAKE_STEPS)
            try:
                return Reply(Ending.RETURNED, wire.encode(run_packed(probe, module)))
            except TooManySteps:
                return Reply(Ending.OUT_OF_TIME)
            except Exception as error:
                return Reply(Ending.RAISED, message=f"{type(error).__name__}: {error}")

        key = _key_for(f"test::{key}", mistake)
        if key not in self.outputs:
            with warnings.catch_warnings(action="ignore"):  # wrong code provokes many
                self.outputs[key] = run(ask)
        return self.outputs[key]

    def _load_mistake(self, exercise: str, name: str) -> ModuleType:
        """Its loops count their steps, since some mistakes never end."""
        source = self._mistakes[exercise, name].apply(self._solution)
        return reference_module(f"{STEP} = id\n{counting(ast.unparse(ast.parse(source)))}")

    def emptied(self) -> "LiveAnswers":
        other = copy.copy(self)
        other.outputs = {}
        return other

    def recordings(self) -> bytes:
        return msgspec.msgpack.encode(Recordings(FORMAT, self.symptoms, self.outputs, self.given))


class RecordedAnswers:
    def __init__(self, assignment: Assignment) -> None:
        path = assignment.recordings_path
        try:
            recordings = msgspec.msgpack.decode(path.read_bytes(), type=Recordings)
        except (OSError, msgspec.DecodeError) as error:
            raise UserError(f"{path} is damaged; unpack student.zip again.") from error
        require_format(path, recordings.format, FORMAT)
        self.symptoms = recordings.symptoms
        self.given = recordings.given
        self._outputs = recordings.outputs

    def output(self, key: str, probe: bytes, mistake: Symptom | None = None) -> Any:
        if (recorded := self._outputs.get(_key_for(key, mistake))) is None:
            raise UserError("This test has no recording; restore test_public.py from student.zip.")
        return wire.decode(recorded)

    def on_test(self, key: str, mistake: Symptom, run: TestRun) -> bytes:
        return self._outputs.get(_key_for(f"test::{key}", mistake), b"")


def answers_for(assignment: Assignment) -> Answers:
    return LiveAnswers(assignment) if assignment.private else RecordedAnswers(assignment)


def _symptom_of(mistake: Mistake) -> Symptom:
    words = mistake.exercise, mistake.name, mistake.diagnosis
    signs = mistake.telltale, dict(mistake.when), mistake.evidence
    return Symptom(*words, *signs, mistake.edge_case, bool(mistake.file) and not mistake.when)


def _key_for(key: str, mistake: Symptom | None) -> str:
    return f"{key}::{mistake.name}" if mistake else key
