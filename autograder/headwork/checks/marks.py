"""Decorators that tie tests and telltales to their exercise."""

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
    return _tag("headwork_mark", Mark(name, weight, supporting))


def telltale(name: str) -> Callable[[F], F]:
    """Register a function from ``draw`` to a probe on which the exercise's mistakes show."""
    return _tag("headwork_telltale", name)


def _tag(attribute: str, value: object) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        setattr(function, attribute, value)
        return function

    return decorate
