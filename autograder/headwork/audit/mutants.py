"""Small automatic faults in the solution regions. The tests must catch every one."""

import ast
import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from headwork.course import Solution

Change = tuple[str, ast.AST]  # the kind of fault, and the node that takes another's place

_OPERATORS: dict[type, type] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mod,
    ast.Mod: ast.FloorDiv,
    ast.Pow: ast.Mult,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
    ast.And: ast.Or,
    ast.Or: ast.And,
}
_COMPARISONS: dict[type, tuple[type, ...]] = {
    ast.Lt: (ast.LtE, ast.Gt),
    ast.LtE: (ast.Lt, ast.GtE),
    ast.Eq: (ast.NotEq, ast.GtE),
    ast.Gt: (ast.GtE, ast.Lt),
    ast.GtE: (ast.Gt, ast.LtE),
    ast.NotEq: (ast.Eq, ast.Gt),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
}
_PAIRS = """min:max tril:triu sin:cos sum:mean any:all argmax:argmin softmax:log_softmax zeros:ones
    zeros_like:ones_like relu:gelu var:std round:int startswith:endswith floor:ceil"""
_RIVALS = {a: b for pair in _PAIRS.split() for a, b in (pair.split(":"), pair.split(":")[::-1])}
_TAKE_AXES = """transpose permute unsqueeze squeeze flatten unflatten size softmax log_softmax sum
    mean cumsum argmax gather scatter any all movedim"""
_ORDER_MATTERS = (ast.Sub, ast.Div, ast.FloorDiv, ast.Pow, ast.MatMult, ast.Mod)


@dataclass(frozen=True)
class Mutant:
    exercise: str
    kind: str
    name: str  # "exercise: old -> new", the key in ``EQUIVALENT``
    line: int
    source: str  # the whole file


@dataclass(frozen=True)
class Proposal:
    """What came of looking for an input that tells a surviving mutant from the solution."""

    test: str = ""  # the source of a test that catches it
    agreed: int = 0  # if there is none: on how many inputs the two gave the same


def mutants_of(solution: Solution, exercise: str) -> list[Mutant]:
    tree = copy.deepcopy(solution.tree)
    definition = [node for node in tree.body if getattr(node, "name", None) == exercise][-1]
    lines = {n + 1 for r in solution.regions if r.exercise == exercise for n in r.lines}
    parents = {child: node for node in ast.walk(definition) for child in ast.iter_child_nodes(node)}
    sites = [node for node in _in_order(definition) if getattr(node, "lineno", 0) in lines]
    seen, names = {ast.unparse(definition)}, Counter[str]()
    mutants = []
    for node in sites:
        for kind, replacement in list(_changes(node, parents)):
            # A bare name or number says too little, so show the expression around it.
            leaf = isinstance(node, ast.Name | ast.Constant) or _number(node) is not None
            context = parents[node] if leaf else node
            before = _headline(context)
            _swap(parents[node], node, replacement)
            text, after = ast.unparse(definition), _headline(context if leaf else replacement)
            _swap(parents[node], replacement, node)
            if text not in seen:
                seen.add(text)
                name = f"{exercise}: {before} -> {after}"
                names[name] += 1
                name += f" ({names[name]})" if names[name] > 1 else ""
                source = solution.replacing(exercise, text + "\n")
                mutants.append(Mutant(exercise, kind, name, getattr(node, "lineno", 0), source))
    return mutants


def _in_order(node: ast.AST) -> Iterator[ast.AST]:
    """Every node that behaviour depends on: not annotations, nor the text of an error."""
    yield node
    if not isinstance(node, ast.Raise) and _number(node) is None:
        for field, value in ast.iter_fields(node):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST) and field not in ("annotation", "returns"):
                    yield from _in_order(child)


def _changes(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> Iterator[Change]:
    if (number := _number(node)) is not None:
        yield from _other_numbers(number, _is_axis(node, parents))
        return
    match node:
        case ast.Constant(value=bool(truth)):
            yield "constant", ast.Constant(not truth)
        case ast.Constant(value=str(text)) if not isinstance(parents[node], ast.Expr):
            yield (
                "constant",
                ast.Constant("0" if text.endswith("inf") else text[1:] if text else " "),
            )
        case ast.BinOp() | ast.AugAssign() | ast.BoolOp():
            yield from _other_operations(node)
        case ast.UnaryOp():
            yield "operator", node.operand
        case ast.Compare():
            for index, operator in enumerate(node.ops):
                for other in _COMPARISONS[type(operator)]:
                    operators = [*node.ops[:index], other(), *node.ops[index + 1 :]]
                    yield "comparison", _with(node, ops=operators)
        case ast.If() | ast.IfExp():
            yield "condition", _with(node, test=ast.Constant(True))
            yield "condition", _with(node, test=ast.Constant(False))
        case ast.Call():
            yield from _other_calls(node)
        case ast.Tuple(elts=[first, second, *rest]):
            yield "swapped arguments", _with(node, elts=[second, first, *rest])
        case ast.Name(ctx=ast.Load()) | ast.Attribute(value=ast.Name(id="self"), ctx=ast.Load()):
            yield from _other_names(node, parents)
    if isinstance(node, ast.stmt) and _can_be_dropped(node, parents):
        yield "dropped statement", ast.Pass()


def _other_numbers(number: float, axis: bool) -> Iterator[Change]:
    others = (number + 1, number - 1) if isinstance(number, int) else (number * 2, number / 2)
    for other in others if number else (type(number)(1), type(number)(-1)):
        yield "axis" if axis else "constant", ast.parse(repr(other), mode="eval").body


def _other_operations(node: ast.BinOp | ast.AugAssign | ast.BoolOp) -> Iterator[Change]:
    if other := _OPERATORS.get(type(node.op)):
        yield "operator", _with(node, op=other())
    if isinstance(node, ast.BinOp):
        if isinstance(node.op, _ORDER_MATTERS):
            yield "swapped arguments", _with(node, left=node.right, right=node.left)
        yield from (("dropped operand", side) for side in (node.left, node.right))
    elif isinstance(node, ast.BoolOp):
        yield from (("dropped operand", value) for value in node.values)


def _other_calls(node: ast.Call) -> Iterator[Change]:
    function, arguments = node.func, node.args
    name = getattr(function, "attr", getattr(function, "id", ""))
    owner = ast.unparse(function.value) if isinstance(function, ast.Attribute) else None
    if isinstance(function, ast.Attribute) and owner not in ("self", "torch", "F", "nn", "math"):
        yield "dropped call", function.value
    elif arguments and not isinstance(arguments[0], ast.Starred):
        yield "dropped call", arguments[0]
    if name in _RIVALS:
        rival = _with(function, **{"attr" if owner else "id": _RIVALS[name]})
        yield "swapped function", _with(node, func=rival)
    for index in range(len(arguments) - 1 if name not in ("min", "max", "transpose") else 0):
        swapped = [*arguments[:index], arguments[index + 1], arguments[index]]
        yield "swapped arguments", _with(node, args=swapped + arguments[index + 2 :])
    for keyword in node.keywords:
        yield "dropped argument", _with(node, keywords=[k for k in node.keywords if k != keyword])
    if len(arguments) > 1 and not node.keywords and owner in (None, "self"):
        yield "dropped argument", _with(node, args=arguments[:-1])


def _other_names(
    node: ast.Name | ast.Attribute, parents: dict[ast.AST, ast.AST]
) -> Iterator[Change]:
    """The neighbour among the names that are bound by now: it is the likeliest to fit."""
    if isinstance(node, ast.Attribute):
        own, field = node.attr, "attr"
        bound = [
            part.attr
            for part in _in_order(_enclosing(node, parents, ast.ClassDef))
            if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store)
        ]
    else:
        own, field, bound = node.id, "id", _bound_before(node, parents)
    bound = list(dict.fromkeys(bound))
    if own in bound and len(bound) > 1:
        yield "swapped name", _with(node, **{field: bound[abs(bound.index(own) - 1)]})


def _bound_before(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> list[str]:
    line = getattr(_enclosing(node, parents, ast.stmt), "lineno", 0)
    names = []
    for part in _in_order(_enclosing(node, parents, ast.FunctionDef)):
        if isinstance(part, ast.arg) and not isinstance(parents[parents[part]], ast.Lambda):
            names.append(part.arg)
        elif isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store) and part.lineno < line:
            if not isinstance(_enclosing(part, parents, (ast.comprehension, ast.stmt)), ast.stmt):
                continue
            names.append(part.id)
    return [name for name in names if name not in ("self", "_")]


def _can_be_dropped(node: ast.stmt, parents: dict[ast.AST, ast.AST]) -> bool:
    """Not where the only effect would be a NameError or a missing result: that is too easy."""
    if isinstance(node, ast.Assign | ast.AnnAssign):
        stored = [n for n in ast.walk(node) if isinstance(getattr(n, "ctx", None), ast.Store)]
        return {n.id for n in stored if isinstance(n, ast.Name)} <= {*_bound_before(node, parents)}
    if isinstance(node, ast.Expr):
        return not isinstance(node.value, ast.Constant)
    return isinstance(node, ast.AugAssign | ast.Break | ast.Continue | ast.Raise)


def _number(node: ast.AST) -> float | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return None if (number := _number(node.operand)) is None else -number
    value = node.value if isinstance(node, ast.Constant) else None
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def _is_axis(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> bool:
    match parents[node]:
        case ast.keyword(arg=str(name)):
            return "dim" in name
        case ast.Call(func=ast.Attribute(attr=name)):
            return name in _TAKE_AXES.split()
        case ast.Subscript(value=ast.Attribute(attr="shape")):
            return True
    return False


def _enclosing(node: ast.AST, parents: dict[ast.AST, ast.AST], kind: Any) -> ast.AST:
    while node in parents and not isinstance(node, kind):
        node = parents[node]
    return node


def _with(node: ast.AST, **fields: Any) -> ast.AST:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _swap(parent: ast.AST, old: ast.AST, new: ast.AST) -> None:
    for field, value in ast.iter_fields(parent):
        if value is old:
            setattr(parent, field, new)
        elif isinstance(value, list):
            value[:] = [new if item is old else item for item in value]


def _headline(node: ast.AST) -> str:
    return ast.unparse(node).partition("\n")[0].strip()
