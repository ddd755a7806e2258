"""What was seen while some functions ran: which parts were reached, and with what values."""

from enum import StrEnum

from msgspec import Struct


class Sort(StrEnum):
    FLOATS = "floats"  # these three are tensors
    INTS = "ints"
    BOOLS = "bools"
    FLOAT = "float"
    INT = "int"
    BOOL = "bool"
    STR = "str"
    BYTES = "bytes"
    NONE = "none"
    LIST = "list"
    TUPLE = "tuple"
    SET = "set"
    DICT = "dict"
    MODULE = "module"  # of torch.nn
    PACKAGE = "package"
    FUNCTION = "function"
    OTHER = "other"


class Value(Struct, frozen=True, array_like=True):
    sort: Sort
    shape: tuple[int, ...]
    digest: str  # empty for what is not data
    rare: bool  # so that meeting it in two programs is no coincidence
    options: tuple[str, ...] = ()  # of what can be called, the parameters that have a default


class Watched(Struct):
    """One function. A node is known by its place in ``ast.walk``."""

    values: dict[int, list[Value]] = {}  # of each expression that was evaluated
    scopes: dict[int, dict[str, list[Value]]] = {}  # before each statement that was reached
    outer: dict[str, Value] = {}  # the module's own names


class Crash(Struct, frozen=True):
    error: str  # its type
    places: list[tuple[int, int, int]]  # function, line and end column; the innermost last
    near: list[str]  # attributes that are spelt like the missing one


class Trace(Struct, frozen=True):
    functions: list[Watched]
    crash: Crash | None = None
