"""Edits that take a value as it is and do one more thing to it: the step that was forgotten."""

import ast
import functools
from collections.abc import Iterable, Iterator
from typing import Any

from headwork.slips.edits import Edits, Kind, Later
from headwork.slips.leaves import crowd, is_axis, named, package
from headwork.slips.view import (
    CONTAINERS,
    NUMBERS,
    SEQUENCES,
    TENSORS,
    View,
    callee_of,
    number_in,
    sort_of,
)
from headwork.slips.vocabulary import Vocabulary
from headwork.trace import Sort

Step = tuple[float, Kind, str]
# A cost, and the steps that have it. □ is the value.
_ON_ANY_TENSOR = """
    4.6 □.clone(); □.transpose(1, 2); □.transpose(-2, -1); □.item(); □[0]; □.unsqueeze(-1)
    5.0 □.bool(); □.float(); □.long()
    5.2 □.unsqueeze(1); □.unsqueeze(0); □.contiguous(); □.tolist(); □.squeeze(-1); □.T
    6.0 □[-1]; □.squeeze(0); □.squeeze(1); □.flatten(); □[:, -1]; □[:, 0]; □[:, 1:]; □[:, :-1]
    6.5 □.unsqueeze(2); □.unsqueeze(-2); □.sum(); □.sum(-1); □.transpose(0, 1); □[:, None, None]
    7.0 □.flatten(0, 1); □.flip(-1); □.max(); □.detach(); □[:, -1:]; □[:-1]
"""
_STEPS = {
    Sort.FLOATS: """
        3.8 -□
        5.4 □.sqrt(); □.softmax(-1); □.log_softmax(-1); □.mean(); □ ** 2; 1 - □
        6.2 □.exp(); □.log(); □.relu(); □.tanh(); □.abs(); □.nan_to_num(); □.mean(-1); □.argmax(-1)
        6.8 □ * 2; □ / 2; □ + 1; 1 / □; □.sigmoid(); □ != 0
    """,
    Sort.INTS: """
        4.4 □ + 1; □ - 1
        5.8 □.clamp(min=1); □.clamp(min=0); -□; □ * 2; □ // 2; 1 - □; □ == 0; □ // 2 * 2
    """,
    Sort.BOOLS: """
        3.2 ~□
        5.6 □.any(); □.all(); □.any(-1); □.all(-1)
    """,
    Sort.INT: """
        3.4 □ + 1; □ - 1
        5.4 -□; □ ** 0.5; □ * 2; □ // 2; [□]
        6.0 □ + 2; □ - 2; max(□, 0); max(□, 1); abs(□); (□,); range(□); □ ** 2; float(□); □ * 3
        7.5 □ * 4; □ - 3; str(□); □ % 2
    """,
    Sort.FLOAT: """
        3.8 -□
        4.4 round(□); int(□)
        5.6 1 - □; □ ** 0.5; 1 / □; □ + 1; □ - 1
        6.8 abs(□); □ * 2; □ / 2; □ ** 2; [□]
    """,
    Sort.BOOL: "3.6 not □",
    Sort.STR: """
        5.0 [□]; □[1:]; □[2:]
        6.2 □.lower(); □.strip(); len(□); □[:-1]; □[0]; (□,); int(□); □.split(); □.encode()
    """,
    Sort.BYTES: "5.0 [□]; □.decode(); len(□)\n6.2 □[1:]; □[:-1]; □[0]; (□,); list(□)",
    Sort.LIST: """
        4.2 list(□)
        5.2 sorted(□); len(□); □[0]; □[1:]; □[:-1]; □[::-1]; □[-1]; [□]; range(len(□))
        6.4 □[-1:]; tuple(□); set(□); enumerate(□); □[1]; sorted(□, reverse=True)
        6.6 sum(□); max(□); ''.join(□)
    """,
    Sort.TUPLE: """
        4.2 □[0]; □[1]; list(□)
        5.6 len(□); □[-1]; (□,); [□]; □[::-1]; range(len(□)); enumerate(□); □[1:]
    """,
    Sort.SET: "4.6 set(□); list(□); sorted(□); len(□)",
    Sort.DICT: "4.6 list(□); □.items(); □.values(); sorted(□); dict(□); len(□)",
    Sort.OTHER: "5.0 list(□); □[0]; □[-1]; len(□); list(□)[::-1]",
    Sort.FUNCTION: "3.5 □()",
    Sort.MODULE: "5.5 □.weight",
}
_BLANKS = ("zeros", "ones", "empty", "clone")
_CASTS = ("□.bool()", "□.float()", "□.long()")


def _table(text: str) -> list[tuple[float, list[str]]]:
    rows = [line.strip().split(" ", 1) for line in text.strip().splitlines()]
    return [(float(cost), steps.split("; ")) for cost, steps in rows]


_TABLES = {
    sort: _table(text) + _table(_ON_ANY_TENSOR) * (sort in TENSORS) for sort, text in _STEPS.items()
}


def step_edits(view: View, node: Any, words: Vocabulary) -> Edits:
    sort = view.sort(node)
    if not view.is_loaded(node) or sort is Sort.PACKAGE or view.source(node) == "self":
        return
    operand, place = view.operand(node), placing(view, node)

    def taking(steps: Iterable[Step]) -> Edits:
        for cost, kind, step in steps:
            cost += place + _habit(view, node, step)
            yield view.replacing(node, step.replace("□", operand), cost, kind, wraps=True)

    def later(cost: float, text: str, steps: Iterable[Step]) -> Later:
        return Later(cost + place - 0.6, node, text, functools.partial(taking, steps), wraps=True)

    if view.is_condition(node):
        yield from _conditions(view, node, words)
    literal = isinstance(node, ast.Constant) or number_in(node) is not None
    if sort is None or (literal and sort is not Sort.STR and is_axis(view, node)):
        return
    for cost, row in _TABLES.get(sort, ()) if not literal or sort is Sort.STR else ():
        yield later(cost, "; ".join(row), [(cost, _kind_of(step), step) for step in row])
    if callee_of(node).removesuffix("_like").removeprefix("new_") in _BLANKS and sort in TENSORS:
        fills = ["float('-inf')", "0", "1", "-1", *named(view.variables(node), Sort.INT)]
        yield from taking((5, Kind.CONSTANT, f"□.fill_({each})") for each in fills)
    if not literal:
        yield later(4.2, " ".join(words.unused), _own_calls(view, node, words))
    unused = words.unused
    yield later(4.2, " ".join(unused), _with_variables(view, node, sort, literal, unused, True))
    yield later(4.4 + literal, "", _with_variables(view, node, sort, literal, unused, False))


def placing(view: View, node: ast.AST) -> float:
    """A step can often be added where a variable is set or where it is used, with one effect. The
    line that looks too bare is the one that lost it.
    """
    statement = view.statement_of(node)
    busy = min(view.busy(statement), 4)
    if isinstance(node, ast.Name):
        return -0.7 if not busy else 0.1 * busy + 0.15
    return 0.1 * busy + 0.4 * (view.parent[node] is not statement)


def _habit(view: View, node: ast.AST, step: str) -> float:
    """People invert a mask where they use it, unpack a pair at once, and negate a whole result."""
    parent = view.parent[node]
    if step == "~□":
        return -0.6 * isinstance(node, ast.Name)
    if step in ("□[0]", "□[1]") and view.sort(node) is Sort.TUPLE:
        return 1.0 * isinstance(node, ast.Name)
    if step == "-□":
        return -0.6 if isinstance(parent, ast.Return) else -0.3 * isinstance(parent, ast.stmt)
    return 0


def _kind_of(step: str) -> Kind:
    if step in ("□ + 1", "□ - 1"):
        return Kind.INDEX
    if step in _CASTS:
        return Kind.DTYPE
    return Kind.OPERATOR if step in ("~□", "not □", "-□") else Kind.FORGOTTEN


def _conditions(view: View, node: Any, words: Vocabulary) -> Edits:
    operand, options = view.operand(node), []
    if view.sort(node) is not Sort.BOOL:
        options += [(3.8, "not □"), (3.6, "□ is not None"), (5, "□ is None")]
    if isinstance(node, ast.UnaryOp):
        options.append((3.6, f"{view.operand(node.operand)} is None"))
    for name in named(view.variables(node), *CONTAINERS, Sort.INT):
        if name not in view.outer:
            cost = 5 if words.crash else 6.2
            options += [(cost, f"{name} and □"), (cost + 0.3, f"not {name} or □")]
    for cost, step in options:
        yield view.replacing(node, step.replace("□", operand), cost, Kind.CONDITION)


def _with_variables(
    view: View, node: Any, sort: Sort, literal: bool, unused: set[str], among_them: bool
) -> Iterator[Step]:
    variables = view.variables(node)
    for name, values in variables.items():
        other = sort_of(values)
        if (name.rpartition(".")[2] in unused) != among_them or not other:
            continue
        if name in view.locals and isinstance(view.parent[node], ast.Return):
            yield 5.2, Kind.FORGOTTEN, f"(□, {name})"
        if name in view.parameters[:3] and sort in TENSORS and other in TENSORS:
            yield 5.4, Kind.FORGOTTEN, f"□.to({name}.device)"
            yield 5.6, Kind.DTYPE, f"□.to({name}.dtype)"
        if name != view.source(node):
            alike = values[0].shape == view.values(node)[0].shape
            cost = 0.4 * (not alike) + 0.6 * crowd(len(variables)) + literal
            cost += 0.6 * (name in view.outer)
            for own, row in _with_variable(sort, other):
                yield from ((own + cost, Kind.FORGOTTEN, s.replace("◇", name)) for s in row)


def _own_calls(view: View, node: ast.AST, words: Vocabulary) -> Iterator[Step]:
    """The module's parts, and the student's own functions."""
    if view.sort(node) in (Sort.FLOATS, Sort.INTS):
        modules = [n for n in named(view.variables(node), Sort.MODULE) if n != "self"]
        modules += [n for n, seen in view.variables(node).items() if n in words.unused and not seen]
        yield from ((4.2 + crowd(len(modules)), Kind.FORGOTTEN, f"{n}(□)") for n in modules)
    elif view.sort(node) is Sort.LIST:
        yield 6, Kind.FORGOTTEN, f"{package(view, 'torch')}.tensor(□)"
    for name, value in view.outer.items():
        if value.sort is Sort.FUNCTION and name.islower() and name != view.unit.name:
            known = words.functions.get(name)
            if not known or len(known.parameters) == 1:
                yield 6.8, Kind.FORGOTTEN, f"{name}(□)"


@functools.cache
def _with_variable(sort: Sort, other: Sort) -> list[tuple[float, list[str]]]:
    """◇ is the variable."""
    if sort is Sort.FLOATS and other is Sort.FLOATS:
        return _table("3.8 ◇ + □\n5.0 □ * ◇; □ - ◇\n5.8 □ / ◇")
    if sort is Sort.BOOLS and other is Sort.BOOLS:
        return _table("3.8 □ & ◇; □ | ◇; □ & ~◇; □ | ~◇")
    if sort in TENSORS and other is Sort.BOOLS:
        return _table("4.6 □[◇]; □ * ◇\n5.4 □.masked_fill(~◇, 0); □.masked_fill(◇, 0); □[~◇]")
    if sort in (Sort.FLOATS, Sort.FLOAT) and other in NUMBERS:
        return _table(
            "4.8 □ / ◇; □ * ◇; □ + ◇\n5.4 □ / ◇ ** 0.5; □ * ◇ ** 0.5\n6.2 □ - ◇; □ ** ◇; □[:◇ // 2]"
        )
    if sort in TENSORS and other is Sort.INT and sort is not Sort.INTS:
        return _table("6.6 □[:◇]; □[:, :◇]")
    if sort in (Sort.INT, Sort.INTS) and other in (Sort.INT, Sort.INTS):
        return _table("4.0 □ + ◇; □ - ◇\n5.2 □ * ◇\n5.8 □ // ◇; □ % ◇; min(□, ◇); max(□, ◇)")
    if sort is Sort.INT and other in CONTAINERS:
        return _table("5.0 □ - len(◇)\n5.6 ◇[□]; □ + len(◇); min(□, len(◇))")
    if sort is Sort.INT and other in TENSORS:
        return _table("6.0 min(□, ◇.shape[-1])\n6.8 □ + ◇.shape[1]")
    if sort is other and sort in SEQUENCES:
        return _table("4.4 □ + ◇; ◇ + □")
    if sort is Sort.LIST and other in (Sort.INT, Sort.STR, Sort.BYTES):
        return _table(
            "4.6 □ + [◇]\n5.2 [◇] + □" + "\n5.0 □[:◇]\n5.6 □[◇:]; □ * ◇" * (other is Sort.INT)
        )
    if sort is Sort.BOOL and other is Sort.BOOL:
        return _table("4.4 □ and ◇; □ or ◇\n5.2 □ and not ◇")
    return _table("5.6 ◇[□]") if other is Sort.DICT and sort not in TENSORS else []
