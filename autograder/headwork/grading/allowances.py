"""Small faults that can fail every test: the dtype, the precision, a modified argument.

The failed tests run again with the fault allowed for. What they then earn counts, less a share that
is the same in every exercise.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import torch
from torch import Tensor

from headwork.grading.tester import Ask, Finding, Tester
from headwork.result import Status
from headwork.sandbox import wire
from headwork.sandbox.messages import Ending

NEAR = 0.005  # of the largest value: the tanh form of GELU stays within this, a wrong variance not
FIRST_TESTS = 3  # if none of these shows a small fault, the others are not looked at


class Fault(Enum):
    """Its share of the points, its name, and the words that an edit which repairs it may hold."""

    DTYPE = 0.15, "the dtype", ("dtype", "bool", "float", "long", "item", "tolist")
    PRECISION = 0.15, "the precision", ("approximate", "eps")
    ARGUMENT = 0.10, "a modified argument", ("clone", "list", "copy")

    def __init__(self, cost: float, words: str, hints: tuple[str, ...]) -> None:
        self.cost, self.words, self.hints = cost, words, hints


@dataclass(frozen=True)
class Allowed:
    faults: tuple[Fault, ...]
    findings: list[Finding]  # of every test, with the faults allowed for


def allow(
    findings: Sequence[Finding], tester: Tester, asking: Callable[[bool], Ask]
) -> Allowed | None:
    """``asking`` is told whether the student's code must get copies of its arguments."""
    failed = [f for f in findings if f.status in (Status.FAILED, Status.CRASHED) and f.exchanges]
    modifies = any(finding.modified for finding in failed)
    returned = [f.exchanges[-1] for f in failed if f.exchanges[-1].reply.ending is Ending.RETURNED]
    seen: set[Fault] = set()
    for exchange in sorted(returned[: 2 * FIRST_TESTS], key=lambda e: not e.key)[:FIRST_TESTS]:
        try:
            corrected(wire.decode(exchange.reply.data), tester.expected(exchange), seen)
        except wire.WireError:
            continue
    if not seen and not modifies:
        return None
    ask, faults, again = asking(modifies), {Fault.ARGUMENT} if modifies else set(), list(findings)
    for place, finding in enumerate(findings):
        if any(finding is each for each in failed):
            own: set[Fault] = set()
            second = tester.examine(finding.case, ask, lambda a, e, own=own: corrected(a, e, own))  # type: ignore[misc]
            if second.passed:
                again[place] = second
                faults |= own or (set() if modifies else {Fault.PRECISION})
    if all(new is old for new, old in zip(again, findings, strict=True)):
        return None
    return Allowed(tuple(fault for fault in Fault if fault in faults), again)


def corrected(actual: Any, expected: Any, faults: set[Fault]) -> Any:
    """The student's output with its small faults put right, which are added to ``faults``."""
    if isinstance(expected, Tensor) and isinstance(actual, Tensor):
        return _tensor(actual, expected, faults) if actual.shape == expected.shape else actual
    if isinstance(expected, list) and isinstance(actual, list) and len(actual) == len(expected):
        return [corrected(*pair, faults) for pair in zip(actual, expected, strict=True)]
    if isinstance(expected, dict) and isinstance(actual, dict) and actual.keys() == expected.keys():
        return {key: corrected(actual[key], expected[key], faults) for key in actual}
    if type(expected) in (int, bool, list) and type(actual) is not type(expected):
        plain = actual.tolist() if isinstance(actual, Tensor) else actual
        if (
            isinstance(plain, int | float | list)
            and not _has_tensors(expected)
            and plain == expected
        ):
            faults.add(Fault.DTYPE)
            return expected
    elif type(expected) is type(actual) is float and math.isclose(actual, expected, rel_tol=NEAR):
        if not math.isclose(actual, expected, rel_tol=1e-4, abs_tol=1e-4):
            faults.add(Fault.PRECISION)
        return expected
    return actual


def _tensor(actual: Tensor, expected: Tensor, faults: set[Fault]) -> Tensor:
    if actual.dtype != expected.dtype:
        cast = actual.to(expected.dtype)
        both_float = actual.is_floating_point() and expected.is_floating_point()
        if actual.is_floating_point() and torch.equal(expected.to(actual.dtype), actual):
            cast = expected  # a large id is rounded in a float, and that is the same fault
        elif not both_float and not torch.equal(cast.to(actual.dtype), actual):
            return actual
        faults.add(Fault.DTYPE)
        actual = cast
    if not expected.is_floating_point() or not expected.numel():
        return actual
    near = NEAR * float(expected.abs().nan_to_num(0, 0).max())
    if torch.allclose(actual, expected, 1e-4, 1e-4, equal_nan=True):
        return expected
    if torch.allclose(actual, expected, 0, near, equal_nan=True):
        faults.update([Fault.PRECISION] if expected.element_size() >= 4 else [])
        return expected
    return actual


def _has_tensors(value: Any) -> bool:
    return any(map(_has_tensors, value)) if isinstance(value, list) else isinstance(value, Tensor)
