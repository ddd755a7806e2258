"""The first difference between two pieces of data, in words."""

import math
import reprlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

_brief = reprlib.Repr()
_brief.maxlist = _brief.maxtuple = _brief.maxset = _brief.maxdict = 14
_brief.maxstring = _brief.maxother = 70

RESULT = "the result"  # the name of a whole output, whose parts go by their own names


class Tolerance(NamedTuple):
    """The default admits honest float32 arithmetic, in any order, on values near 1."""

    relative: float = 1e-4
    absolute: float = 1e-4


def first_difference(
    actual: Any,
    expected: Any,
    tolerance: Tolerance,
    name: str = RESULT,
    names: Sequence[str] = (),
) -> str | None:
    """Type before shape before values. ``names`` label the parts of a returned tuple."""
    if isinstance(expected, Tensor):
        return _tensor_difference(actual, expected, tolerance, name)
    if isinstance(expected, list | tuple):
        return _list_difference(actual, expected, tolerance, name, names)
    if isinstance(expected, dict):
        return _dict_difference(actual, expected, tolerance, name)
    if isinstance(expected, float):
        if isinstance(actual, Tensor) and actual.dim() == 0:
            actual = actual.item()
        if type(actual) in (int, float) and _close(actual, expected, tolerance):
            return None
    elif type(actual) is type(expected) and actual == expected:
        return None
    return f"{name} is {describe(actual)}; expected {describe(expected)}"


def describe(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"a tensor of shape {shape_of(value)}"
    if isinstance(value, float):
        return f"{value:.6g}" if value % 1 else repr(value)
    if isinstance(value, list | tuple) and any(map(torch.is_tensor, leaves(value))):
        return f"a sequence of {len(value)} with tensors in it"
    return _brief.repr(value)


def leaves(value: Any) -> Iterator[Any]:
    """All that lies inside nested lists, tuples, sets and dicts' values."""
    if isinstance(value, list | tuple | set | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def shape_of(tensor: Tensor) -> str:
    return "×".join(map(str, tensor.shape)) if tensor.dim() > 1 else str(list(tensor.shape))


def _close(actual: float, expected: float, tolerance: Tolerance) -> bool:
    both_nan = math.isnan(actual) and math.isnan(expected)
    return both_nan or math.isclose(
        actual, expected, rel_tol=tolerance.relative, abs_tol=tolerance.absolute
    )


def _tensor_difference(
    actual: Any, expected: Tensor, tolerance: Tolerance, name: str
) -> str | None:
    if not isinstance(actual, Tensor):
        return f"{name} is {describe(actual)}; expected a tensor"
    if actual.shape != expected.shape:
        return f"{name} has shape {shape_of(actual)}; expected {shape_of(expected)}"
    if actual.dtype != expected.dtype:
        return f"{name} has dtype {actual.dtype}; expected {expected.dtype}"
    if torch.equal(actual, expected):
        return None
    if expected.is_floating_point():
        wrong = ~torch.isclose(actual, expected, *tolerance, equal_nan=True)
    else:
        wrong = actual != expected
    if not wrong.any():
        return None
    index = tuple(wrong.nonzero()[0].tolist())
    got, wanted = describe(actual[index].item()), describe(expected[index].item())
    if not index:
        return f"{name} is {got}; expected {wanted}"
    share = f"{int(wrong.sum())} of {wrong.numel()} values differ"
    return f"{name} at {list(index)} is {got}; expected {wanted} ({share})"


def _list_difference(
    actual: Any, expected: Sequence[Any], tolerance: Tolerance, name: str, names: Sequence[str]
) -> str | None:
    if not isinstance(actual, list | tuple) or (names and len(actual) != len(expected)):
        wanted = f"({', '.join(names)})" if names else f"a sequence of {len(expected)}"
        return f"{name} is {describe(actual)}; expected {wanted}"
    if len(actual) != len(expected):
        shown = describe(actual)
        return f"{name} has length {len(actual)}; expected {len(expected)}. It is {shown}"
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        part = names[index] if index < len(names) else f"{name}[{index}]"
        if difference := first_difference(got, wanted, tolerance, part):
            return difference
    return None


def _dict_difference(
    actual: Any, expected: dict[Any, Any], tolerance: Tolerance, name: str
) -> str | None:
    if not isinstance(actual, dict) or actual.keys() != expected.keys():
        return f"{name} is {describe(actual)}; expected one with keys {describe(list(expected))}"
    for key in expected:
        part = str(key) if name == RESULT else f"{name}[{key!r}]"
        if difference := first_difference(actual[key], expected[key], tolerance, part):
            return difference
    return None
