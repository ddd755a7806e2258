"""An edit, and the kinds of edit that a student is told about."""

import ast
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    ARGUMENT = "an argument"
    AXIS = "an axis"
    COMPARISON = "a comparison"
    CONDITION = "a condition"
    CONSTANT = "a constant"
    DTYPE = "a dtype"
    EXPRESSION = "an expression"
    EXTRA = "a step too many"
    FLOW = "the flow of control"
    FORGOTTEN = "a forgotten step"
    FUNCTION = "another function"
    INDENTATION = "the indentation"
    IN_PLACE = "an in-place operation"
    INDEX = "an index or a bound"
    NAME = "a name"
    OPERATOR = "an operator"
    ORDER = "the order"
    SYNTAX = "the syntax"
    VARIABLE = "another variable"


MOVES = (Kind.ORDER, Kind.INDENTATION)


class Edit(NamedTuple):
    """``text`` in place of part of a unit's text.

    ``cost`` is about the negative logarithm of how often people make the slip that it undoes:
    2 for a wrong axis, 8 for something far-fetched.
    """

    cost: float
    kind: Kind
    node: ast.AST  # where the slip is
    start: int
    end: int
    text: str
    at: int  # the place whose line is reported
    wraps: bool = False  # it takes the node's value as right, and does one more thing to it
    missing: bool = False  # it adds a statement


class Later(NamedTuple):
    """Edits that are not worth writing out until all cheaper ones have failed.

    ``cost`` is the least that one has, and ``text`` holds the words that they would bring.
    """

    cost: float
    node: ast.AST
    text: str
    edits: Callable[[], Iterable["Edit | Later"]]
    wraps: bool = False
    missing: bool = False


Edits = Iterator[Edit | Later]
