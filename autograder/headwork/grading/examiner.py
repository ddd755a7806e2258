"""Running one test against one implementation."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pytest
import torch

from headwork.checks import Check, Probe
from headwork.checks.collect import Case
from headwork.grading.answers import Answers
from headwork.result import Status
from headwork.sandbox import wire
from headwork.sandbox.messages import MAX_TEXT, Ending, Reply
from headwork.sandbox.probes import pack

Ask = Callable[[bytes], Reply]
"""Runs a packed probe on the implementation that is being examined."""

_STATUS = {
    Ending.RAISED: Status.CRASHED,
    Ending.DIED: Status.CRASHED,
    Ending.NOT_IMPLEMENTED: Status.NOT_STARTED,
    Ending.FORBIDDEN: Status.FORBIDDEN,
    Ending.OUT_OF_TIME: Status.OUT_OF_TIME,
    Ending.OUT_OF_MEMORY: Status.OUT_OF_MEMORY,
}


@dataclass(frozen=True)
class Finding:
    case: Case
    status: Status
    evidence: str = ""
    printed: str = ""
    origin: str = ""  # the stub that was reached
    sketch: str = ""  # of the wrong output
    bounds: int = 0

    @property
    def passed(self) -> bool:
        return self.status is Status.PASSED


class _NoValue(BaseException):
    """The student's code did not return. No ``except Exception`` in a test may swallow this."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply


class _Fault(BaseException):
    """Our side failed."""


class Examiner:
    """Holds what is the same for a whole class: the seed, the packed probes and the answers."""

    def __init__(self, answers: Answers, seed: int, reference: Ask | None) -> None:
        self.answers = answers
        self.seed = seed
        self._reference = reference
        self._packed: dict[str, bytes] = {}
        self._sound: dict[str, bool] = {}

    def examine(self, case: Case, ask: Ask) -> Finding:
        printed: list[str] = []

        def run(packed: bytes) -> Any:
            reply = _ours(lambda: ask(packed))
            printed.append(reply.printed)
            return value_of(reply)

        def both(probe: Probe, count: int) -> tuple[Any, Any]:
            key = f"{case.key}::{count}"
            if key not in self._packed:
                self._packed[key] = _ours(lambda: pack(probe))
            packed = self._packed[key]
            expected = _ours(lambda: self.answers.output(f"{self.seed}::{key}", packed))
            return run(packed), expected

        check = Check(lambda probe: run(_ours(lambda: pack(probe))), both)
        status, evidence, origin, sketch = Status.PASSED, "", "", ""
        try:
            case.run(check, self.seed)
        except _NoValue as stop:
            status, evidence = _STATUS[stop.reply.ending], stop.reply.message
            origin, sketch = stop.reply.origin, evidence.rpartition("\n")[2]
        except _Fault as fault:
            status, evidence = Status.GRADER_FAULT, f"The grader failed: {fault}"
        except (AssertionError, pytest.fail.Exception) as failure:
            status, evidence, sketch = Status.FAILED, str(failure), _sketch(check.output)
        except Exception as error:
            status, evidence = self._blame(case, ask, error)
        if status in (Status.FAILED, Status.CRASHED) and (inputs := check.inputs()):
            evidence = f"{evidence[:MAX_TEXT]}\n(inputs: {inputs})".lstrip()
        if sketch:
            sketch = hashlib.sha256(f"{case.key}{sketch}".encode()).hexdigest()[:12]
        output = "".join(printed)[:MAX_TEXT]
        return Finding(case, status, evidence, output, origin, sketch, check.bounds)

    def _blame(self, case: Case, ask: Ask, error: BaseException) -> tuple[Status, str]:
        """The test itself broke: on strange data from the student, or on the reference's too."""
        if self._reference and ask is not self._reference and case.key not in self._sound:
            self._sound[case.key] = self.examine(case, self._reference).passed
        if ask is self._reference or not self._sound.get(case.key, True):
            return Status.GRADER_FAULT, f"The test itself failed: {error!r}"
        return Status.FAILED, "the result does not have the form that the docstring describes"


def value_of(reply: Reply) -> Any:
    if reply.ending is not Ending.RETURNED:
        raise _NoValue(reply)
    try:
        return wire.decode(reply.data)
    except wire.WireError as error:
        message = f"Your result cannot be checked: {str(error)[:100]}."
        raise _NoValue(Reply(Ending.RAISED, message=message)) from None


def _ours(action: Callable[[], Any]) -> Any:
    try:
        return action()
    except Exception as error:
        raise _Fault(repr(error)) from error


def _sketch(value: Any, room: int = 500) -> str:
    """A summary, of about ``room`` values, that two outputs share if only rounding parts them."""
    if isinstance(value, torch.Tensor):
        flat = value.flatten().double().nan_to_num(7, 8, 9).abs()
        moments = [float((flat * torch.arange(len(flat)).mul(k).cos().abs()).sum()) for k in (0, 1)]
        return f"{list(value.shape)}{value.dtype}{_sketch(moments)}"
    if isinstance(value, dict | list):
        parts = list(value.values() if isinstance(value, dict) else value)[: min(50, room)]
        return f"[{','.join(_sketch(part, room // max(len(parts), 2)) for part in parts)}]"
    return f"{value:.3g}" if isinstance(value, float) else repr(value)[:100]
