"""Decorators that tie tests and telltales to their exercise."""

import inspect
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Mark:
    exercise: str
    weight: float
    supporting: bool


def exercise(name: str, *, weight: float = 1, supporting: bool = False) -> Callable[[F], F]:
    """Make a test count towards an exercise. Its docstring is the label that students read.

    A test is ``supporting`` when a constant of the right shape could pass it. It then counts only
    once a test of real values has passed.
    """
    if weight <= 0:
        raise ValueError("a test's weight must be positive")
    tag: Callable[[F], F] = _tag("headwork_mark", Mark(name, weight, supporting))
    return lambda function: _beside_its_namesake(tag(function))


def telltale(name: str) -> Callable[[F], F]:
    """Register a function from ``draw`` to a probe on which the exercise's mistakes show."""
    return _tag("headwork_telltale", name)


def _beside_its_namesake(test: F) -> F:
    """A second ``def`` of one name would replace the first in silence, so that gets a number."""
    namespace, name = getattr(inspect.unwrap(test), "__globals__", {}), test.__name__
    earlier = namespace.get(name)
    if earlier is not test and hasattr(earlier, "headwork_mark") and test.__qualname__ == name:
        numbered = (f"{name}_{number}" for number in itertools.count(1))
        namespace[next(each for each in numbered if each not in namespace)] = namespace.pop(name)
    return test


def _tag(attribute: str, value: object) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        setattr(function, attribute, value)
        return function

    return decorate
