"""Edits that take a value as it is and do one more thing to it: the step that was forgotten."""

import ast
import functools
from collections.abc import Iterator
from typing import Any

from headwork.slips.edits import Edit, Kind
from headwork.slips.leaves import crowd, is_axis, named, package
from headwork.slips.view import CONTAINERS, NUMBERS, TENSORS, View, number_in, sort_of
from headwork.slips.vocabulary import Vocabulary
from headwork.trace import Sort

# A cost, and the steps that have it. □ is the value.
_ON_ANY_TENSOR = """
    4.6 □.clone(); □.transpose(1, 2); □.transpose(-2, -1); □.item(); □[0]; □.unsqueeze(-1)
    5.2 □.unsqueeze(1); □.unsqueeze(0); □.contiguous(); □.tolist(); □.squeeze(-1); □.T
    6.0 □[-1]; □.squeeze(0); □.squeeze(1); □.flatten(); □[:, -1]; □[:, 0]; □[:, 1:]; □[:, :-1]
    6.5 □.unsqueeze(2); □.unsqueeze(-2); □.sum(); □.sum(-1); □.transpose(0, 1); □[:, None, None]
    7.0 □.flatten(0, 1); □.flip(-1); □.tril(); □.triu(); □.max(); □.detach(); □[:, -1:]
"""
_STEPS = {
    Sort.FLOATS: """
        4.2 -□
        5.4 □.sqrt(); □.softmax(-1); □.log_softmax(-1); □.mean(); □ ** 2; 1 - □
        6.2 □.exp(); □.log(); □.relu(); □.tanh(); □.abs(); □.nan_to_num(); □.mean(-1); □.argmax(-1)
        6.8 □ * 2; □ / 2; □ + 1; 1 / □; □.sigmoid(); □ != 0
    """,
    Sort.INTS: """
        4.0 □ + 1; □ - 1
        5.8 □.clamp(min=1); □.clamp(min=0); -□; □ * 2; □ // 2; 1 - □; □ == 0; □ // 2 * 2
    """,
    Sort.BOOLS: """
        3.2 ~□
        5.6 □.any(); □.all(); □.any(-1); □.all(-1)
    """,
    Sort.INT: """
        3.4 □ + 1; □ - 1
        5.4 -□; □ ** 0.5; □ * 2; □ // 2; [□]
        6.6 □ + 2; □ - 2; max(□, 0); max(□, 1); abs(□); (□,); range(□); □ ** 2; float(□); □ * 3
        7.5 □ * 4; □ - 3; str(□); □ % 2
    """,
    Sort.FLOAT: """
        4.4 -□; round(□); int(□)
        5.6 1 - □; □ ** 0.5; 1 / □; □ + 1; □ - 1
        6.8 abs(□); □ * 2; □ / 2; □ ** 2; [□]
    """,
    Sort.BOOL: "3.6 not □",
    Sort.STR: """
        5.0 [□]; □[1:]; □[2:]
        6.2 □.lower(); □.strip(); len(□); □[:-1]; □[0]; (□,); int(□); □.split()
    """,
    Sort.LIST: """
        4.2 list(□)
        5.2 sorted(□); len(□); □[0]; □[1:]; □[:-1]; □[::-1]; □[-1]; [□]; range(len(□))
        6.4 tuple(□); set(□); enumerate(□); □[1]; sorted(□, reverse=True); sum(□); max(□); ''.join(□)
    """,
    Sort.TUPLE: """
        4.2 □[0]; □[1]; list(□)
        5.6 len(□); □[-1]; (□,); [□]; □[::-1]; range(len(□)); enumerate(□); □[1:]
    """,
    Sort.SET: "4.6 set(□); list(□); sorted(□); len(□)",
    Sort.DICT: "4.6 list(□); □.items(); □.values(); sorted(□); dict(□); len(□)",
    Sort.OTHER: "5.0 list(□); □[0]; □[-1]; len(□)",
    Sort.FUNCTION: "3.5 □()",
    Sort.MODULE: "5.5 □.weight",
}
_CASTS = ("□.bool()", "□.float()", "□.long()")


def _table(text: str) -> list[tuple[float, str]]:
    rows = [line.strip().split(" ", 1) for line in text.strip().splitlines()]
    return [(float(cost), step) for cost, steps in rows for step in steps.split("; ")]


_TABLES = {
    sort: _table(text) + _table(_ON_ANY_TENSOR) * (sort in TENSORS) for sort, text in _STEPS.items()
}


def step_edits(view: View, node: Any, words: Vocabulary) -> Iterator[Edit]:
    sort = view.sort(node)
    if not view.is_loaded(node) or sort is Sort.PACKAGE or view.source(node) == "self":
        return
    operand, place = view.operand(node), placing(view, node)
    for cost, kind, step in _steps(view, node, sort, words):
        yield view.replacing(node, step.replace("□", operand), cost + place, kind, wraps=True)
    if view.is_condition(node):
        for cost, step in ((3.8, "not □"), (3.6, "□ is not None"), (5, "□ is None")):
            if sort is not Sort.BOOL:
                yield view.replacing(node, step.replace("□", operand), cost, Kind.CONDITION)
        if isinstance(node, ast.UnaryOp):
            yield view.replacing(node, f"{view.operand(node.operand)} is None", 3.6, Kind.CONDITION)
        for name in named(view.variables(node), *CONTAINERS, Sort.INT):
            if name not in view.outer:
                cost = 5 if words.crash else 6.2
                yield view.replacing(node, f"{name} and {operand}", cost, Kind.CONDITION)
                yield view.replacing(node, f"not {name} or {operand}", cost + 0.3, Kind.CONDITION)


def placing(view: View, node: ast.AST) -> float:
    """A step can often be added where a variable is set or where it is used, with one effect. The
    line that looks too bare is the one that lost it.
    """
    statement = view.statement_of(node)
    whole = getattr(statement, "value", None) or getattr(statement, "test", statement)
    operations = (ast.Call, ast.BinOp, ast.Subscript, ast.Compare)
    busy = min(sum(isinstance(part, operations) for part in ast.walk(whole)), 4)
    if isinstance(node, ast.Name):
        return -0.7 if not busy else 0.1 * busy + 0.15
    return 0.1 * busy + 0.4 * (node is not whole)


def _steps(
    view: View, node: Any, sort: Sort | None, words: Vocabulary
) -> Iterator[tuple[float, Kind, str]]:
    literal = isinstance(node, ast.Constant) or number_in(node) is not None
    if sort is None or (literal and sort is not Sort.STR and is_axis(view, node)):
        return
    for cost, step in _TABLES.get(sort, ()) if not literal or sort is Sort.STR else ():
        kind = Kind.INDEX if step[1:] in (" + 1", " - 1") else Kind.FORGOTTEN
        yield cost, Kind.OPERATOR if step in ("~□", "not □", "-□") else kind, step
    variables = view.variables(node)
    if sort in TENSORS:
        yield from ((5.0, Kind.DTYPE, step) for step in _CASTS)
        for name in [each for each in named(variables, *TENSORS) if each in view.parameters][:2]:
            yield 5.4, Kind.FORGOTTEN, f"□.to({name}.device)"
            yield 5.6, Kind.DTYPE, f"□.to({name}.dtype)"
    elif sort is Sort.LIST:
        yield 6, Kind.FORGOTTEN, f"{package(view, 'torch')}.tensor(□)"
    if not literal:
        yield from ((cost, Kind.FORGOTTEN, step) for cost, step in _own_calls(view, node, words))
    if isinstance(view.parent[node], ast.Return):
        for name in view.locals & variables.keys():
            yield 5.2, Kind.FORGOTTEN, f"(□, {name})"
    for name, values in variables.items():
        if name != view.source(node) and (other := sort_of(values)):
            alike = values[0].shape == view.values(node)[0].shape
            cost = 0.4 * (not alike) + crowd(len(variables)) + literal + 0.6 * (name in view.outer)
            for own, step in _with_variable(sort, other):
                yield own + cost, Kind.FORGOTTEN, step.replace("◇", name)


def _own_calls(view: View, node: ast.AST, words: Vocabulary) -> Iterator[tuple[float, str]]:
    """The module's parts, and the student's own functions."""
    if view.sort(node) in (Sort.FLOATS, Sort.INTS):
        modules = [n for n in named(view.variables(node), Sort.MODULE) if n != "self"]
        yield from ((4.2 + crowd(len(modules)), f"{name}(□)") for name in modules)
    for name, value in view.outer.items():
        if value.sort is Sort.FUNCTION and name.islower() and name != view.unit.name:
            known = words.functions.get(name)
            if not known or len(known.parameters) == 1:
                yield 6.8, f"{name}(□)"


@functools.cache
def _with_variable(sort: Sort, other: Sort) -> list[tuple[float, str]]:
    """◇ is the variable."""
    if sort is Sort.FLOATS and other is Sort.FLOATS:
        return _table("3.8 ◇ + □\n5.0 □ * ◇; □ - ◇\n5.8 □ / ◇")
    if sort is Sort.BOOLS and other is Sort.BOOLS:
        return _table("3.8 □ & ◇; □ | ◇; □ & ~◇; □ | ~◇")
    if sort in TENSORS and other is Sort.BOOLS:
        return _table("4.6 □[◇]; □ * ◇\n5.4 □.masked_fill(~◇, 0); □.masked_fill(◇, 0); □[~◇]")
    if sort in (Sort.FLOATS, Sort.FLOAT) and other in NUMBERS:
        return _table("4.8 □ / ◇; □ * ◇; □ + ◇\n5.4 □ / ◇ ** 0.5; □ * ◇ ** 0.5\n6.2 □ - ◇; □ ** ◇")
    if sort in (Sort.INT, Sort.INTS) and other in (Sort.INT, Sort.INTS):
        return _table("4.0 □ + ◇; □ - ◇\n5.2 □ * ◇\n5.8 □ // ◇; □ % ◇; min(□, ◇); max(□, ◇)")
    if sort is Sort.INT and other in CONTAINERS:
        return _table("5.6 ◇[□]\n6.0 □ + len(◇); □ - len(◇); min(□, len(◇))")
    if sort is other and sort in (Sort.LIST, Sort.STR, Sort.TUPLE):
        return _table("4.4 □ + ◇; ◇ + □")
    if sort is Sort.LIST and other in (Sort.INT, Sort.STR):
        return _table(
            "4.6 □ + [◇]\n5.2 [◇] + □" + "\n5.0 □[:◇]\n5.6 □[◇:]; □ * ◇" * (other is Sort.INT)
        )
    if sort is Sort.BOOL and other is Sort.BOOL:
        return _table("4.4 □ and ◇; □ or ◇\n5.2 □ and not ◇")
    return _table("5.6 ◇[□]") if other is Sort.DICT and sort not in TENSORS else []
