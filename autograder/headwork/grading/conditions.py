"""What sets the calls that fail apart from those that pass, such as having a mask."""

from collections.abc import Sequence

from headwork.grading.evidence import printable
from headwork.grading.tester import Exchange, Finding
from headwork.result import Status

MIN_TESTS = 2  # on each side; with fewer, some trait would fit by chance
MOSTLY = 0.7


def failing_condition(findings: Sequence[Finding]) -> str:
    """A sentence that is true of these tests, or nothing."""
    failed = [f for f in findings if not f.passed and f.exchanges and f.exchanges[-1].reply.calls]
    crashes = all(finding.status is Status.CRASHED for finding in failed)
    # A supporting test may pass on wrong values, but not on a crash.
    passed = [f for f in findings if f.passed and (crashes or not f.case.mark.supporting)]
    if len(failed) < max(MIN_TESTS, sum(not f.passed for f in findings)) or len(passed) < MIN_TESTS:
        return ""
    bad = [_traits(finding.exchanges[-1:]) for finding in failed]
    good = [_traits(finding.exchanges) for finding in passed]
    for one, other, verb in ((bad, good, "fails"), (good, bad, "works")):
        for trait in one[0][0]:
            if verb == "fails":
                holds = all(trait in some for some, _ in one)
                exceptions = sum(trait in some for some, _ in other)
            else:
                holds = all(trait in every for _, every in one)
                exceptions = sum(trait in every for _, every in other)
            explains = len(one) >= MOSTLY * (len(one) + exceptions)
            if holds and explains and len(other) - exceptions >= MIN_TESTS:
                return f"In these tests, it {verb} only when {printable(trait)[:80]}."
    return ""


def _traits(exchanges: Sequence[Exchange]) -> tuple[dict[str, None], set[str]]:
    """Those of some call, in order, and those of every call."""
    calls = [call.traits[:40] for exchange in exchanges for call in exchange.reply.calls[:20]]
    some = dict.fromkeys(trait for traits in calls for trait in traits)
    return some, set(some).intersection(*calls)
