"""Edits of one operation: its operator, its operands or its indices."""

import ast
import itertools
from collections.abc import Iterator
from typing import Any

from headwork.slips.arguments import argument_edits, swaps
from headwork.slips.edits import Edit, Kind
from headwork.slips.leaves import crowd, named
from headwork.slips.view import (
    CALLABLES,
    CONTAINERS,
    TENSORS,
    View,
    callee_of,
    number_in,
    sort_of,
    tokens,
)
from headwork.slips.vocabulary import Vocabulary
from headwork.trace import Sort

SIGNS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.MatMult: "@",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.And: "and",
    ast.Or: "or",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}
# For each operator, those that were meant instead, the likeliest first.
MEANT = {
    sign: others.split(",")
    for sign, others in {
        "+": "-,*,|",
        "-": "+,/",
        "*": "/,**,@,+,//,&",
        "/": "//,*,-,%",
        "//": "/,%,*",
        "%": "//,-",
        "**": "*",
        "@": "*",
        "&": "|",
        "|": "&",
        "^": "**,|,&",
        "<<": ">>",
        ">>": "<<",
        "and": "or,&",
        "or": "and,|",
        "<": "<=,>,>=,!=,==",
        "<=": "<,>=,>,==,!=",
        ">": ">=,<,<=,!=,==",
        ">=": ">,<=,<,==,!=",
        "==": "!=,>=,<=,>,<,in",
        "is": "is not,==",
        "!=": "==,<,>,>=,<=,not in",
        "is not": "is,!=",
        "in": "not in,==",
        "not in": "in,!=",
    }.items()
}


def operation_edits(view: View, node: Any, words: Vocabulary) -> Iterator[Edit]:
    match node:
        case ast.BinOp():
            yield from _binary(view, node)
        case ast.BoolOp():
            yield from _logical(view, node)
        case ast.Compare():
            yield from _comparisons(view, node)
        case ast.UnaryOp() if number_in(node) is None:
            yield view.replacing(node, view.source(node.operand), 2.8, Kind.OPERATOR)
            for sign in ("~", "not ", "-"):
                yield view.replacing(node, sign + view.operand(node.operand), 4.5, Kind.OPERATOR)
        case ast.IfExp():
            yes, test, no = map(view.operand, (node.body, node.test, node.orelse))
            yield view.replacing(node, f"{no} if {test} else {yes}", 3.5, Kind.CONDITION)
            yield from (view.replacing(node, each, 5.5, Kind.CONDITION) for each in (yes, no))
        case ast.Subscript():
            yield from _subscripts(view, node)
        case ast.Slice():
            yield from _slices(view, node)
        case ast.Tuple() | ast.List() | ast.Set() if node.elts:
            yield from _elements(view, node)
        case ast.Starred(ctx=ast.Load()):
            yield view.replacing(node, view.source(node.value), 5, Kind.OPERATOR)
        case ast.Attribute(ctx=ast.Load()) if view.sort(node.value) is not Sort.PACKAGE:
            if not view.is_callee(node) and view.source(node.value) != "self":
                cost = 1.5 if node.attr == "data" else 4.5
                yield view.replacing(node, view.source(node.value), cost, Kind.EXTRA, at=node)
            if node.attr == "T":
                text = f"{view.operand(node.value)}.transpose(1, 2)"
                yield view.replacing(node, text, 4.5, Kind.AXIS, at=node)
        case ast.Call():
            yield from _calls(view, node)
            yield from argument_edits(view, node, words)
        case ast.Lambda(args=ast.arguments(args=[item])):
            yield from _tie_breaks(view, node.body, item.arg, words)
        case ast.ListComp() | ast.GeneratorExp() | ast.SetComp():
            for condition in node.generators[-1].ifs:
                yield view.replacing(condition, "True", 5.5, Kind.CONDITION)
            yield from _filters(view, node)


def _tie_breaks(view: View, key: ast.expr, item: str, words: Vocabulary) -> Iterator[Edit]:
    """A key for sorting that stops short."""
    parts = ", ".join(map(view.source, key.elts if isinstance(key, ast.Tuple) else [key]))
    for part in ("", "[0]", "[1]", "[2]", *(f".{name}" for name in words.fields)):
        yield view.replacing(key, f"({parts}, {item}{part})", 4.2, Kind.FORGOTTEN)


def _filters(view: View, node: Any) -> Iterator[Edit]:
    """A comprehension that was meant to leave some items out."""
    end, variables = view.span(node)[1] - 1, view.variables(node.elt)
    for target in ast.walk(node.generators[-1].target):
        if isinstance(target, ast.Name):
            sort = sort_of(variables.get(target.id, []))
            others = [name for name in named(variables, *filter(None, [sort])) if name != target.id]
            tests = [
                (4.5, "{}"),
                *((4.6 + crowd(len(others)), f"{{}} != {name}") for name in others),
            ]
            tests += [
                (6.0, f"{{}} {sign} {name}")
                for name in others
                for sign in ("is not", "<", ">", "==")
            ]
            for cost, test in tests:
                text = f" if {test.format(target.id)}"
                yield Edit(cost, Kind.CONDITION, node, end, end, text, end - 1)


def _binary(view: View, node: ast.BinOp) -> Iterator[Edit]:
    left, sign, right = view.operand(node.left), SIGNS[type(node.op)], view.operand(node.right)
    for rank, other in enumerate(MEANT[sign]):
        text = f"{left} {other} {right}"
        if other == "**":  # whole numbers would grow without end
            text = f"{left} ** min({right}, 16)" if view.sort(node.right) is Sort.INT else text
        yield view.replacing(node, text, 2.8 + 0.6 * rank, Kind.OPERATOR, at=node.right)
    if sign not in "*&|" and (sign != "+" or view.sort(node.left) in CONTAINERS):
        yield view.replacing(node, f"{right} {sign} {left}", 3.8, Kind.ORDER)
    by_one = number_in(node.right) == 1 and sign in "+-"
    kind = Kind.INDEX if by_one else Kind.EXTRA
    yield view.replacing(node, left, 2.6 if by_one else 4.2, kind, at=node.right)
    yield view.replacing(node, right, 4.8, Kind.EXTRA)
    for cost, text in _regrouped(view, node):
        yield view.replacing(node, text, cost, Kind.ORDER)


def _regrouped(view: View, node: ast.BinOp) -> Iterator[tuple[float, str]]:
    """The same terms, with the brackets elsewhere."""
    left, sign, right = view.operand(node.left), SIGNS[type(node.op)], view.operand(node.right)
    if isinstance(inner := node.left, ast.BinOp):
        first, second = view.operand(inner.left), view.operand(inner.right)
        yield 4.2, f"{first} {SIGNS[type(inner.op)]} ({second} {sign} {right})"
        yield 5.5, f"({first} {sign} {right}) {SIGNS[type(inner.op)]} {second}"
    if isinstance(inner := node.right, ast.BinOp):
        first, second = view.operand(inner.left), view.operand(inner.right)
        yield 4.2, f"({left} {sign} {first}) {SIGNS[type(inner.op)]} {second}"
    for side, pattern in ((node.left, f"{{}} {sign} {right}"), (node.right, f"{left} {sign} {{}}")):
        for part in subject_of(view, side), getattr(side, "slice", None):  # f(a) + b for f(a + b)
            if part is not None and view.is_loaded(part):
                yield 4.8, _with(view, side, part, pattern.replace("{}", view.operand(part), 1))


def subject_of(view: View, node: Any) -> Any:
    """What a call or a subscript works on: the ``x`` of ``x.f()``, ``f(x)`` and ``x[0]``."""
    if isinstance(node, ast.Subscript):
        return node.value
    if isinstance(node, ast.UnaryOp):
        return node.operand
    if not isinstance(node, ast.Call):
        return None
    owner = getattr(node.func, "value", None)
    if owner and view.sort(owner) in (*TENSORS, *CONTAINERS):
        return owner
    return node.args[0] if node.args and not isinstance(node.args[0], ast.Starred) else None


def _with(view: View, node: ast.AST, part: ast.AST, text: str) -> str:
    (start, end), (part_start, part_end) = view.span(node), view.span(part)
    return f"{view.text[start:part_start]}({text}){view.text[part_end:end]}"


def _logical(view: View, node: ast.BoolOp) -> Iterator[Edit]:
    parts, sign = list(map(view.operand, node.values)), SIGNS[type(node.op)]
    for rank, other in enumerate(MEANT[sign]):
        yield view.replacing(node, f" {other} ".join(parts), 3 + rank, Kind.OPERATOR)
    for index, dropped in enumerate(node.values):
        rest = f" {sign} ".join(parts[:index] + parts[index + 1 :])
        yield view.replacing(node, rest, 4.5, Kind.CONDITION, at=dropped)
        if isinstance(first := node.values[0], ast.Compare) and not isinstance(
            dropped, ast.Compare
        ):
            again = f"{view.operand(first.left)} {SIGNS[type(first.ops[0])]} {parts[index]}"
            whole = f" {sign} ".join([*parts[:index], again, *parts[index + 1 :]])
            cost = 1.5 if isinstance(dropped, ast.Constant) else 4
            yield view.replacing(node, whole, cost, Kind.COMPARISON, at=dropped)
    yield view.replacing(node, f" {sign} ".join(reversed(parts)), 5, Kind.ORDER)


def _comparisons(view: View, node: ast.Compare) -> Iterator[Edit]:
    parts = [view.operand(node.left)]
    for operator, operand in zip(node.ops, node.comparators, strict=True):
        parts += [SIGNS[type(operator)], view.operand(operand)]
    for index in range(1, len(parts), 2):
        for rank, other in enumerate(MEANT[parts[index]]):
            text = " ".join([*parts[:index], other, *parts[index + 1 :]])
            yield view.replacing(node, text, 2.2 + 0.6 * rank, Kind.COMPARISON)
    if len(parts) == 3 and view.sort(node.left) in CONTAINERS and parts[1] in ("==", "!=", "is"):
        text = f"{'' if parts[1] == '!=' else 'not '}{parts[0]}"
        yield view.replacing(node, text, 4.5, Kind.CONDITION)
    if parts[1] == "in":
        yield view.replacing(node, f"{parts[2]} in {parts[0]}", 5.5, Kind.ORDER)


def _subscripts(view: View, node: ast.Subscript) -> Iterator[Edit]:
    value, index = view.operand(node.value), node.slice
    if isinstance(node.ctx, ast.Load):
        yield view.replacing(node, value, 4.2, Kind.INDEX)
        if isinstance(node.value, ast.Call) and (inner := subject_of(view, node.value)):
            first = f"{view.operand(inner)}[{view.source(index)}]"
            yield view.replacing(node, _with(view, node.value, inner, first), 4.5, Kind.ORDER)
        cost = 1.0 if view.sort(node.value) in CALLABLES else 6
        yield view.replacing(node, f"{value}({view.source(index)})", cost, Kind.SYNTAX)
        if view.is_loaded(index):
            yield view.replacing(node, view.source(index), 6.5, Kind.EXTRA)
    parts = (
        list(map(view.source, index.elts)) if isinstance(index, ast.Tuple) else [view.source(index)]
    )
    options: list[tuple[float, list[str]]] = []
    tensor, habits = view.sort(node.value) in TENSORS, _indices_like(view, index)
    for place in range(len(parts) + 1) if tensor else ():
        for cost, extra in ((3.6, ":"), (4.6, "None"), (4.6, "..."), (5.5, "0"), (5.5, "-1")):
            options.append((cost, [*parts[:place], extra, *parts[place:]]))
    for place, part in enumerate(parts):
        others = [":", "..."] * tensor
        if ":" not in part and part not in ("None", "..."):
            others += [f"{part}:", f":{part}", f"{part}:{part} + 1"]
        elif tensor or part != ":":
            others += ["0", "-1", *(["None"] * tensor), *filter(None, part.split(":"))]
        options += [(4.8, [*parts[:place], other, *parts[place + 1 :]]) for other in others]
    options += [(3.6 + crowd(len(habits)), [each]) for each in habits]
    for cost, changed in options:
        start, end = view.span(index)
        yield Edit(cost, Kind.INDEX, node, start, end, ", ".join(changed), start)


def _indices_like(view: View, index: ast.expr) -> list[str]:
    """Those that the function uses elsewhere, and that share a variable with this one."""
    names = view.locals.intersection(tokens(view.source(index)))
    used = {view.source(n.slice) for n in view.expressions if isinstance(n, ast.Subscript)}
    return sorted(each for each in used - {view.source(index)} if names.intersection(tokens(each)))


def _slices(view: View, node: ast.Slice) -> Iterator[Edit]:
    lower, upper, step = (view.source(p) if p else "" for p in (node.lower, node.upper, node.step))
    options = [
        (4, upper, lower),
        (4.2, "", upper),
        (4.2, lower, ""),
        (3.8, "1", ""),
        (3.8, "", "-1"),
    ]
    names = named(view.variables(node), Sort.INT)
    bounds = [(4.0, "1"), (4.0, "-1"), *((4.4 + crowd(len(names)), name) for name in names)]
    for cost, bound in bounds:
        options += [(cost, bound, upper)] * (not lower) + [(cost, lower, bound)] * (not upper)
        if upper and bound != "-1":  # the same length, from another start
            options.append((cost + 1.5, lower or bound, f"{lower or bound} + {upper}"))
    for cost, start, stop in options:
        text = f"{start}:{stop}" + f":{step}" * bool(step)
        yield view.replacing(node, text, cost + 1.2 * (not lower and not upper), Kind.INDEX)
    for other in ("", "2", "-1"):
        yield view.replacing(node, f"{lower}:{upper}:{other}", 6.5, Kind.INDEX)


def _elements(view: View, node: Any) -> Iterator[Edit]:
    parts = list(map(view.source, node.elts))
    opening = view.source(node)[0]
    bare = isinstance(node, ast.Tuple) and view.span(node)[0] == view.span(node.elts[0])[0]
    pattern = "{}," if bare else {"(": "({},)", "[": "[{}]", "{": "{{{}}}"}.get(opening, "{},")
    options = [(3.6, Kind.ORDER, each) for each in swaps(parts)] if len(parts) < 7 else []
    for place, element in enumerate(node.elts):
        before, after = parts[:place], parts[place + 1 :]
        options += [(5, Kind.EXTRA, before + after)] * (len(parts) > 1)
        options.append((6, Kind.FORGOTTEN, [*before, parts[place], *parts[place:]]))
        if view.sort(element) in (Sort.LIST, Sort.TUPLE):
            options.append((5, Kind.OPERATOR, [*before, f"*{view.operand(element)}", *after]))
    if isinstance(getattr(node, "ctx", None), ast.Store):
        options += [(5, Kind.FORGOTTEN, each) for each in (["_", *parts], [*parts, "_"])]
    elif view.is_loaded(node):
        sorts = {view.sort(each) for each in node.elts} - {None}
        names = named(view.variables(node), *sorts)  # type: ignore[arg-type]
        for name, place in itertools.product(names, {0, len(parts)}):
            longer = [*parts[:place], name, *parts[place:]]
            options.append((5.2 + crowd(len(names)), Kind.FORGOTTEN, longer))
        if len(parts) == 1:
            yield view.replacing(node, parts[0], 4.5, Kind.EXTRA)
    start, end = view.span(node)
    for cost, kind, changed in options:
        yield Edit(cost, kind, node, start, end, pattern.format(", ".join(changed)), start)


def _calls(view: View, node: ast.Call) -> Iterator[Edit]:
    """Leave the call out, or make it before or after its neighbour."""
    subject = subject_of(view, node)
    yield view.replacing(node, view.source(node.func), 6, Kind.SYNTAX, at=node.func)
    if len(node.args) == 1:
        text = f"{view.source(node.func)}[{view.source(node.args[0])}]"
        cost = 2.0 if view.sort(node.func) in (*CONTAINERS, *TENSORS) else 6
        yield view.replacing(node, text, cost, Kind.SYNTAX, at=node.func)
    if subject is None:
        return
    cost = 1.8 if callee_of(node) == "detach" else 3.8
    yield view.replacing(node, view.source(subject), cost, Kind.EXTRA, at=node.func)
    if (inner := subject_of(view, subject)) is not None:
        first = _with(view, node, subject, view.source(inner))
        yield view.replacing(node, _with(view, subject, inner, first), 4, Kind.ORDER, at=node.func)
        if (callee_of(node), callee_of(subject)) == ("log", "softmax"):
            fused = "log_softmax".join(view.source(subject).rsplit("softmax", 1))
            yield view.replacing(node, fused, 2.5, Kind.FUNCTION, at=node.func)
    elif isinstance(subject, ast.BinOp):
        for side in (subject.left, subject.right):
            text = _with(view, subject, side, _with(view, node, subject, view.source(side)))
            yield view.replacing(node, text, 4.6, Kind.ORDER, at=node.func)
    if callee_of(node) == "gather" and len(node.args) == 2:
        text = (
            f"{view.operand(subject)}.scatter({', '.join(map(view.source, [*node.args, subject]))})"
        )
        yield view.replacing(node, text, 4.5, Kind.FUNCTION, at=node.func)
    if callee_of(node) in ("view", "reshape") and len(node.args) > 2:
        sizes = list(map(view.source, node.args))
        sizes[1:3] = sizes[2], sizes[1]
        text = f"{view.source(node.func)}({', '.join(sizes)}).transpose(1, 2)"
        yield view.replacing(node, text, 5, Kind.FORGOTTEN, at=node.func)
