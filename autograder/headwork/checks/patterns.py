"""How a wrong result differs from the right one, when that can be said in a sentence."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from headwork.checks.compare import Tolerance, first_difference

MAX_VALUES = 20_000
_MIN_VALUES = 3  # fewer fit any pattern


def pattern_in(actual: Any, expected: Any, tolerance: Tolerance) -> str:
    """Of the first part that differs. Empty if there is none."""
    if isinstance(expected, Tensor):
        fits = isinstance(actual, Tensor) and 0 < actual.numel() == expected.numel() <= MAX_VALUES
        return next(_tensor_patterns(actual, expected, tolerance), "") if fits else ""
    if isinstance(expected, dict) and isinstance(actual, dict) and actual.keys() == expected.keys():
        actual, expected = [actual[key] for key in expected], list(expected.values())
    if not isinstance(expected, list) or not isinstance(actual, list):
        return ""
    if all(type(item) in (int, str) for item in (*actual, *expected)):
        return next(_list_patterns(actual, expected), "")
    for got, wanted in zip(actual, expected, strict=False) if len(actual) == len(expected) else ():
        if first_difference(got, wanted, tolerance):
            return pattern_in(got, wanted, tolerance)
    return ""


def _list_patterns(actual: list[Any], expected: list[Any]) -> Iterator[str]:
    if not actual or not expected:
        return
    for shorter, longer, fault in ((actual, expected, "missing"), (expected, actual, "too many")):
        if shorter == longer[:-1]:
            yield f"It is right but for the end, where one item is {fault}."
        if shorter == longer[1:]:
            yield f"It is right but for the start, where one item is {fault}."
    if len(actual) == len(expected) >= _MIN_VALUES:
        if actual == expected[::-1]:
            yield "It is in reverse order."
        if sorted(map(repr, actual)) == sorted(map(repr, expected)):
            yield "It has the right items in another order."
        if all(type(item) is int for item in (*actual, *expected)):
            gaps = {a - b for a, b in zip(actual, expected, strict=True)}
            if len(gaps) == 1:
                yield _offset(gaps.pop())


def _tensor_patterns(actual: Tensor, expected: Tensor, tolerance: Tolerance) -> Iterator[str]:
    got, wanted = actual.double(), expected.double()
    limits = tolerance if expected.is_floating_point() else Tolerance(0, 0)

    def same(first: Tensor, second: Tensor) -> bool:
        return first.shape == second.shape and torch.allclose(first, second, *limits, True)

    if same(got, wanted):
        yield "The values are right; only the dtype differs."
    if wanted.numel() < _MIN_VALUES:
        return
    if same(got.flatten(), wanted.flatten()):
        yield "The values are right, and in the right order; only the shape differs."
    for first in range(got.dim()):
        for second in range(first + 1, got.dim()):
            if same(got.transpose(first, second), wanted):
                yield "It is transposed: two of its axes have changed places."
    if got.shape != wanted.shape:
        return
    wrong = ~torch.isclose(got, wanted, *limits, equal_nan=True)
    if expected.dtype is torch.bool and wrong.all():
        yield "Every value is the opposite of what it should be."
    if got[wrong].isnan().all():
        yield "Every value is NaN." if wrong.all() else "Every value that differs is NaN."
    yield from _only_at_an_edge(wrong)
    finite = wanted.isfinite()
    if expected.dtype is not torch.bool and len(wanted[finite].unique()) >= _MIN_VALUES:
        largest = wanted.where(finite, 0).abs().argmax()
        mine, theirs = float(got.flatten()[largest]), float(wanted.flatten()[largest])
        if abs(mine / theirs - 1) > 0.005 and mine and same(got * (theirs / mine), wanted):
            yield f"Every value is {mine / theirs:.3g} times what it should be."
        if same(got - (mine - theirs), wanted):
            yield _offset(mine - theirs)
        if 0 < (gap := float((got - wanted)[wrong].abs().max())) < 0.005 * abs(theirs):
            yield f"It is very near: no value is off by more than {gap:.1g}."
    for axis, size in enumerate(got.shape):
        for own, other in ((0, 1), (1, 0)) if size >= _MIN_VALUES else ():
            part = wanted.narrow(axis, other, size - 1)
            if same(got.narrow(axis, own, size - 1), part) and (part != part.flatten()[0]).any():
                yield f"It is shifted by one along axis {axis}."
    if expected.is_floating_point() and same(got.flatten().sort()[0], wanted.flatten().sort()[0]):
        yield "It has the right values in other places."


def _only_at_an_edge(wrong: Tensor) -> Iterator[str]:
    for axis, size in enumerate(wrong.shape):
        places = wrong.movedim(axis, 0).reshape(size, -1).any(dim=1).nonzero().flatten().tolist()
        if size >= _MIN_VALUES and places in ([0], [size - 1]):
            which = "last" if places[0] else "first"
            names = {1: ["value"], 2: ["row", "column"]}.get(wrong.dim())
            part = names[axis] if names else f"place along axis {axis}"
            yield f"Only the {which} {part} is wrong."


def _offset(gap: float) -> str:
    return f"Every value is {abs(gap):.3g} too {'large' if gap > 0 else 'small'}."
