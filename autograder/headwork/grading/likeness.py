"""Whether a student's code fails a test in just the way that a known mistake does."""

import enum
import hashlib

import msgspec
from msgspec import Struct

from headwork.checks.collect import Case
from headwork.checks.compare import Tolerance, first_difference
from headwork.grading.answers import Symptom
from headwork.grading.examiner import Ask, Examiner, Finding
from headwork.sandbox import wire
from headwork.sandbox.messages import Ending

MAX_KEPT = 2**16  # bytes of an output; of a larger one, only the digest is kept


class Likeness(enum.Enum):
    SAME_OUTPUT = enum.auto()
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


def likeness(examiner: Examiner, symptom: Symptom, finding: Finding) -> Likeness:
    """``finding`` is the student's, from this examiner."""
    theirs = failure_of(examiner, symptom, finding.case)
    if theirs is None or not finding.exchanges:
        return Likeness.NONE
    last, probes = finding.exchanges[-1], len(finding.exchanges)
    if theirs.ending is Ending.OUT_OF_TIME:  # or merely a long test
        return Likeness.BOTH_LOOP if last.reply.ending is theirs.ending else Likeness.NONE
    if finding.passed or probes > theirs.probes:
        return Likeness.STUDENT_IS_RIGHT
    if probes < theirs.probes or last.reply.ending is not theirs.ending:
        return Likeness.NONE
    if theirs.ending is Ending.RAISED:
        return Likeness.BOTH_RAISE
    if _same(last.reply.data, theirs.output, finding.tolerance or Tolerance()):
        return Likeness.SAME_OUTPUT
    # Where the reference's output was not asked for, outputs may differ by chance alone.
    return Likeness.OTHER_OUTPUT if last.key else Likeness.NONE


def failure_of(examiner: Examiner, symptom: Symptom, case: Case) -> _Failure | None:
    """None if the mistake passes the test, or if a student release has no recording of it."""

    def run(ask: Ask) -> bytes:
        finding = examiner.examine(case, ask, explain=False)
        if finding.passed or not finding.exchanges:
            return b""
        reply = finding.exchanges[-1].reply
        output = reply.data if len(reply.data) <= MAX_KEPT else _digest(reply.data)
        return msgspec.msgpack.encode(_Failure(len(finding.exchanges), reply.ending, output))

    kept = examiner.answers.on_test(f"{examiner.seed}::{case.key}", symptom, run)
    return msgspec.msgpack.decode(kept, type=_Failure) if kept else None


def _same(own: bytes, theirs: bytes, tolerance: Tolerance) -> bool:
    if theirs in (own, _digest(own)):
        return True
    try:
        return first_difference(wire.decode(own), wire.decode(theirs), tolerance) is None
    except wire.WireError:
        return False


def _digest(output: bytes) -> bytes:
    return hashlib.sha256(output).digest()
