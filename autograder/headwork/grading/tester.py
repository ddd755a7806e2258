"""Running one test against one implementation."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pytest
import torch

from headwork.checks import Check, Probe
from headwork.checks.collect import Case
from headwork.checks.compare import Tolerance
from headwork.grading.answers import Answers
from headwork.grading.evidence import evidence_of
from headwork.result import Status
from headwork.sandbox import wire
from headwork.sandbox.messages import MAX_TEXT, Ending, Reply
from headwork.sandbox.probes import pack

Ask = Callable[[bytes], Reply]
"""Runs a packed probe on the implementation that is being examined."""
Adjust = Callable[[Any, Any], Any]
"""From the student's output and the reference's to what the test is shown."""

MAX_REMEMBERED = 2**19  # bytes, of one test that passed
_SHOWN_WITH_THE_CALL = (Status.FAILED, Status.CRASHED, Status.OUT_OF_TIME, Status.OUT_OF_MEMORY)
_STATUS = {
    Ending.RAISED: Status.CRASHED,
    Ending.DIED: Status.CRASHED,
    Ending.NOT_IMPLEMENTED: Status.NOT_STARTED,
    Ending.FORBIDDEN: Status.FORBIDDEN,
    Ending.OUT_OF_TIME: Status.OUT_OF_TIME,
    Ending.OUT_OF_MEMORY: Status.OUT_OF_MEMORY,
}


class Exchange(NamedTuple):
    """One probe of a test, and what came back."""

    probe: bytes
    reply: Reply
    key: str | None  # of the reference's output, if the test asked for that too


@dataclass(frozen=True)
class Finding:
    case: Case
    status: Status
    evidence: str = ""
    printed: str = ""
    origin: str = ""  # the stub that was reached
    sketch: str = ""  # of the wrong output
    bounds: int = 0
    exchanges: tuple[Exchange, ...] = ()
    tolerance: Tolerance | None = None  # if the last exchange failed to match the reference
    modified: bool = False  # it failed because an argument was modified
    size: int = 0  # of the failing call

    @property
    def passed(self) -> bool:
        return self.status is Status.PASSED


class _NoValue(BaseException):
    """The student's code did not return. No ``except Exception`` in a test may swallow this."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply


class _Fault(BaseException):
    """Our side failed."""


class Tester:
    """Holds what is the same for a whole class: the seed, the packed probes and the answers."""

    __test__ = False  # for pytest, which goes by the name

    def __init__(self, answers: Answers, seed: int, reference: Ask | None) -> None:
        self.answers = answers
        self.seed = seed
        self.reference = reference
        self._packed: dict[str, bytes] = {}
        self._sound: dict[str, bool] = {}
        self._passes: dict[str, Finding] = {}
        self._unasked = functools.lru_cache(maxsize=64)(reference) if reference else None

    def examine(
        self, case: Case, ask: Ask, adjust: Adjust | None = None, *, explain: bool = True
    ) -> Finding:
        exchanges: list[Exchange] = []

        def run(packed: bytes, key: str | None = None) -> Any:
            exchanges.append(Exchange(packed, _ours(lambda: ask(packed)), key))
            value = value_of(exchanges[-1].reply)
            return adjust(value, self.expected(exchanges[-1])) if adjust else value

        def both(probe: Probe, count: int) -> tuple[Any, Any]:
            key = f"{self.seed}::{case.key}::{count}"
            if key not in self._packed:
                self._packed[key] = _ours(lambda: pack(probe))
            expected = _ours(lambda: self.answers.output(key, self._packed[key]))
            return run(self._packed[key], key), expected

        check = Check(lambda probe: run(_ours(lambda: pack(probe))), both)
        status, origin, sketch, size = Status.PASSED, "", "", 0
        failure: str | BaseException = ""
        try:
            case.run(check, self.seed)
        except _NoValue as stop:
            status, failure = _STATUS[stop.reply.ending], stop.reply.message
            origin, sketch = stop.reply.origin, failure.rpartition("\n")[2]
        except _Fault as fault:
            status, failure = Status.GRADER_FAULT, f"The grader failed: {fault}"
        except (AssertionError, pytest.fail.Exception) as error:
            status, failure, sketch = (
                Status.FAILED,
                error.with_traceback(None),
                _sketch(check.output) if explain else "",
            )
        except Exception as error:
            status, failure = self._blame(case, ask, error)
        evidence = str(failure)
        if explain and exchanges and status in _SHOWN_WITH_THE_CALL:
            evidence, size = evidence_of(failure, exchanges[-1].reply, check)
        if sketch:
            sketch = hashlib.sha256(f"{case.key}{sketch}".encode()).hexdigest()[:12]
        printed = _printed(exchanges)
        details = tuple(exchanges), check.tolerance, check.modified, size
        return Finding(case, status, evidence, printed, origin, sketch, check.bounds, *details)

    def examine_in_a_class(self, case: Case, ask: Ask) -> Finding:
        """Right answers are often equal to the byte. Those that passed before need no judging."""
        known, asked = self._passes.get(case.key), []
        for exchange in known.exchanges if known else ():
            asked.append(exchange._replace(reply=(reply := ask(exchange.probe))))
            if reply.ending is not Ending.RETURNED or reply.data != exchange.reply.data:
                break
        else:
            if known:
                return replace(known, exchanges=tuple(asked), printed=_printed(asked))

        def going_on(probe: bytes) -> Reply:
            return asked.pop(0).reply if asked and asked[0].probe == probe else ask(probe)

        finding = self.examine(case, going_on)
        size = sum(len(each.probe) + len(each.reply.data) for each in finding.exchanges)
        if finding.passed and size <= MAX_REMEMBERED:
            self._passes[case.key] = finding
        return finding

    def expected(self, exchange: Exchange) -> Any:
        """The reference's output for the same probe, or None if it is not to be had."""
        if exchange.key:
            return self.answers.output(exchange.key, exchange.probe)
        try:
            return value_of(self._unasked(exchange.probe)) if self._unasked else None
        except Exception:  # the probe may hold something strange that the student returned
            return None

    def would_go_on(self, case: Case, exchanges: Sequence[Exchange], outputs: list[bytes]) -> bool:
        """Whether a test would pass, or go on to a further probe, on other replies to these."""
        replies = zip(exchanges, outputs, strict=False)

        def reply() -> tuple[Any, Exchange]:
            for exchange, output in replies:
                return wire.decode(output), exchange
            raise _NoValue(Reply(Ending.RETURNED))

        def both(probe: Probe, count: int) -> tuple[Any, Any]:
            output, exchange = reply()
            return output, self.expected(exchange)

        try:
            case.run(Check(lambda probe: reply()[0], both), self.seed)
        except _NoValue:
            return True
        except (Exception, pytest.fail.Exception):
            return False
        return True

    def _blame(self, case: Case, ask: Ask, error: BaseException) -> tuple[Status, str]:
        """The test itself broke: on strange data from the student, or on the reference's too."""
        if self.reference and ask is not self.reference and case.key not in self._sound:
            self._sound[case.key] = self.examine(case, self.reference).passed
        if ask is self.reference or not self._sound.get(case.key, True):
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


def _printed(exchanges: Sequence[Exchange]) -> str:
    return "".join(exchange.reply.printed for exchange in exchanges)[:MAX_TEXT]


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
