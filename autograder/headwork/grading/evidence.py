"""A failed test in a few lines: the call, what came of it, and the pattern in the difference."""

from typing import Any

from headwork.checks import Check
from headwork.checks.check import Mismatch
from headwork.checks.compare import first_difference
from headwork.checks.patterns import pattern_in
from headwork.literals import is_small, literal
from headwork.sandbox.messages import MAX_TEXT, WHOLE, Call, Ending, Reply

MAX_CALLS_SHOWN = 3


def evidence_of(failure: str | BaseException, reply: Reply, check: Check) -> tuple[str, int]:
    """The lines, and the size of the call."""
    calls, lines = list(reply.calls), [str(failure)[:MAX_TEXT]]
    if reply.ending is not Ending.RETURNED:
        calls = calls[-1:]
    elif isinstance(failure, Mismatch):
        actual, expected, names = failure.actual, failure.expected, failure.names
        if actual is check.output and (call := _call_behind(failure, calls)):
            calls = [call]
            if call.part != WHOLE:
                actual, expected, names = actual[call.part], expected[call.part], ()
                lines = [str(first_difference(actual, expected, failure.tolerance))]
            if is_small(actual) and is_small(expected):
                lines = _side_by_side(actual, expected, bool(names), lines[0])
        lines.append(pattern_in(actual, expected, failure.tolerance))
    shown = list(dict.fromkeys(printable(call.text) for call in calls))
    if len(shown) > MAX_CALLS_SHOWN:
        shown[MAX_CALLS_SHOWN - 1 :] = ["(and more calls)"]
    if not shown and (inputs := check.inputs() if reply.ending is Ending.RAISED else ""):
        lines.append(f"(inputs: {inputs})")
    size = max((min(max(call.size, 1), 10**9) for call in calls), default=0)
    return "\n".join(filter(None, [*shown, *lines])), size


def printable(text: str) -> str:
    """One line of a student's process's text, which cannot steer a terminal."""
    text = text[:MAX_TEXT]
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _call_behind(mismatch: Mismatch, calls: list[Call]) -> Call | None:
    """The one call whose result is the first thing that differs."""
    actual, expected = mismatch.actual, mismatch.expected
    if len(calls) == 1 and calls[0].part == WHOLE:
        return calls[0]
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        pairs = enumerate(zip(actual, expected, strict=True))
        wrong = next((n for n, pair in pairs if first_difference(*pair, mismatch.tolerance)), None)
        return next((call for call in calls if wrong is not None and call.part == wrong), None)
    return None


def _side_by_side(actual: Any, expected: Any, pair: bool, difference: str) -> list[str]:
    """Where rounding would make the two look alike, the exact difference is added."""
    got, wanted = (
        literal(tuple(value) if pair and isinstance(value, list) else value)
        for value in (actual, expected)
    )
    if len(got + wanted) < 60:
        return [f"gave {got}; expected {wanted}", difference * (got == wanted)]
    return [f"gave     {got}", f"expected {wanted}", difference]
