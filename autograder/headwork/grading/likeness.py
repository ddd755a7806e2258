"""Whether a student's code fails a test in just the way that a known mistake does."""

import contextlib
import enum
import functools
import hashlib
from collections.abc import Callable
from typing import Any

import msgspec
import torch
from msgspec import Struct
from torch import Tensor

from headwork.checks.collect import Case
from headwork.checks.compare import Tolerance, first_difference, leaves
from headwork.grading.answers import Symptom
from headwork.grading.tester import Ask, Finding, Tester
from headwork.sandbox import wire
from headwork.sandbox.messages import Ending

MAX_KEPT = 2**16  # bytes of an output; of a larger one, only the digest is kept
MAX_FINDINGS = 4096  # whose likenesses are remembered
VARIED = 8  # different numbers, on which two faults do not agree by chance
SHARE_OF_VARIED, SHARE_OF_PLAIN = 0.25, 0.75  # of the wrong numbers, to count as mostly the same


class Likeness(enum.Enum):
    SAME_OUTPUT = enum.auto()
    MOSTLY_SAME = enum.auto()  # they part in a corner, such as a row with no allowed key
    SAME_ERROR = enum.auto()
    BOTH_RAISE = enum.auto()
    BOTH_LOOP = enum.auto()
    OTHER_OUTPUT = enum.auto()
    STUDENT_IS_RIGHT = enum.auto()  # on an input that the mistake gets wrong
    NONE = enum.auto()  # the mistake passes, or the two cannot be compared


class _Failure(Struct, array_like=True):
    """Where a mistake stops in a test, and with what."""

    probes: int
    ending: Ending
    output: bytes


class Likenesses:
    """One tester's findings, held against the mistakes. Many in a class fail alike."""

    def __init__(self, tester: Tester) -> None:
        self.tester = tester
        self._known: Callable[..., dict[str, Likeness]] = functools.lru_cache(MAX_FINDINGS)(
            lambda *finding: {}
        )

    def of(self, symptom: Symptom, finding: Finding) -> Likeness:
        if not finding.exchanges:
            return Likeness.NONE
        reply = finding.exchanges[-1].reply
        ending = () if finding.passed else (reply.ending, hash(reply.data), reply.message)
        known = self._known(finding.case.key, len(finding.exchanges), *ending)
        if symptom.name not in known:
            known[symptom.name] = _likeness(self.tester, symptom, finding)
        return known[symptom.name]


def _likeness(tester: Tester, symptom: Symptom, finding: Finding) -> Likeness:
    theirs = failure_of(tester, symptom, finding.case)
    if theirs is None:
        return Likeness.NONE
    last, probes = finding.exchanges[-1], len(finding.exchanges)
    if theirs.ending is Ending.OUT_OF_TIME:  # or merely a long test
        return Likeness.BOTH_LOOP if last.reply.ending is theirs.ending else Likeness.NONE
    if finding.passed or probes > theirs.probes:
        return Likeness.STUDENT_IS_RIGHT
    if probes < theirs.probes or last.reply.ending is not theirs.ending:
        return Likeness.NONE
    if theirs.ending is Ending.RAISED:
        same = theirs.output in map(_digest, last.reply.message.encode().splitlines())
        return Likeness.SAME_ERROR if same else Likeness.BOTH_RAISE
    return _of_outputs(tester, finding, theirs.output)


def failure_of(tester: Tester, symptom: Symptom, case: Case) -> _Failure | None:
    """None if the mistake passes the test, or if a student release has no recording of it."""

    def run(ask: Ask) -> bytes:
        finding = tester.examine(case, ask, explain=False)
        if finding.passed or not finding.exchanges:
            return b""
        reply = finding.exchanges[-1].reply
        output = reply.data if len(reply.data) <= MAX_KEPT else _digest(reply.data)
        if reply.ending is Ending.RAISED:  # its words might quote the solution
            output = _digest(reply.message.encode().partition(b"\n")[0])
        return msgspec.msgpack.encode(_Failure(len(finding.exchanges), reply.ending, output))

    kept = tester.answers.on_test(f"{tester.seed}::{case.key}", symptom, run)
    return msgspec.msgpack.decode(kept, type=_Failure) if kept else None


def _of_outputs(tester: Tester, finding: Finding, theirs: bytes) -> Likeness:
    last, tolerance = finding.exchanges[-1], finding.tolerance or Tolerance()
    if theirs == last.reply.data or theirs == _digest(last.reply.data):
        return Likeness.SAME_OUTPUT
    with contextlib.suppress(wire.WireError):
        own, wrong = wire.decode(last.reply.data), wire.decode(theirs)
        if first_difference(own, wrong, tolerance) is None:
            return Likeness.SAME_OUTPUT
        if last.key and _mostly_same(own, wrong, tester.expected(last), tolerance):
            return Likeness.MOSTLY_SAME
    # Where the reference's output was not asked for, outputs may differ by chance alone.
    return Likeness.OTHER_OUTPUT if last.key else Likeness.NONE


def _mostly_same(own: Any, wrong: Any, right: Any, tolerance: Tolerance) -> bool:
    tensors = [list(filter(torch.is_tensor, leaves(each))) for each in (own, wrong, right)]
    shapes = [[tensor.shape for tensor in each] for each in tensors]
    if not shapes[0] == shapes[1] == shapes[2]:
        return False
    verdicts = map(functools.partial(_alike, tolerance=tolerance), *tensors)
    telling = (verdict for verdict in verdicts if verdict is not None)
    return next(telling, False) and all(telling)


def _alike(own: Tensor, wrong: Tensor, right: Tensor, tolerance: Tolerance) -> bool | None:
    """Whether enough of the numbers that either gets wrong are the same. None if both are right."""

    def close(one: Tensor, other: Tensor) -> Tensor:
        return torch.isclose(one.double(), other.double(), *tolerance, equal_nan=True)

    missed = ~close(wrong, right)
    shared = wrong[missed & close(own, wrong)].double().nan_to_num()
    if not len(shared) and missed.any():
        return False
    if not (either := int((missed | ~close(own, right)).sum())):
        return None
    # Two faults agree far more easily on True, 0 or NaN than on numbers that all differ.
    share = SHARE_OF_VARIED if len(shared.unique()) >= VARIED else SHARE_OF_PLAIN
    return len(shared) > share * either


def _digest(output: bytes) -> bytes:
    return hashlib.sha256(output).digest()
