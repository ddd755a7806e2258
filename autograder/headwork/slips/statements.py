"""Edits of whole statements: one dropped, moved, added, or of another kind."""

import ast
import functools
import itertools
import textwrap
from collections.abc import Iterator
from typing import Any

from headwork.slips.edits import Edit, Kind
from headwork.slips.leaves import crowd, is_axis, named
from headwork.slips.operations import MEANT, SIGNS, subject_of
from headwork.slips.view import (
    CALLABLES,
    CONTAINERS,
    NUMBERS,
    TENSORS,
    View,
    number_in,
    sort_of,
    tokens,
)
from headwork.slips.vocabulary import Vocabulary
from headwork.trace import Sort

LOOPS = (ast.For, ast.While)
_GROWING: dict[Sort | None, tuple[str, ...]] = {Sort.LIST: ("append", "remove"), Sort.SET: ("add",)}
_COUNTING: dict[Sort | None, tuple[str, ...]] = {
    Sort.INT: ("+= 1", "-= 1"),
    Sort.BOOL: ("= True", "= False"),
}
_JUMPS = (ast.Return, ast.Break, ast.Continue, ast.Raise)


def statement_edits(view: View, node: Any, words: Vocabulary) -> Iterator[Edit]:
    if node is view.tree or isinstance(node, ast.FunctionDef | ast.Import | ast.ImportFrom):
        return
    yield from _moves(view, node)
    if view.reached(node):
        yield from _rewrites(view, node)
        yield from _axes_from_the_end(view, node)
        yield from _exchanges(view, node)
    yield from _additions(view, node, words)


def gaps(view: View, statement: Any) -> Iterator[bool]:
    """Where a statement could be missing: after this one, and before it if it begins a block."""
    if view.reached(statement) and not view.source(statement).startswith("elif"):
        if view.block_of(statement)[0] is statement:
            yield False
        if not isinstance(statement, _JUMPS):
            yield True


def _rewrites(view: View, node: Any) -> Iterator[Edit]:
    text = view.source(node)
    options: list[tuple[float, Kind, str]] = []
    if not hasattr(node, "body"):
        stub = isinstance(node, ast.Raise | ast.Assert)
        options.append((2.5 if stub else 4.6, Kind.EXTRA, "pass"))
    match node:
        case ast.AugAssign():
            target, value = view.source(node.target), view.operand(node.value)
            sign = SIGNS[type(node.op)]
            if view.sort(node.target) not in NUMBERS:
                options.append((3.2, Kind.IN_PLACE, f"{target} = {target} {sign} {value}"))
            options.append((3.8, Kind.OPERATOR, f"{target} = {value}"))
            options += [(3.4, Kind.OPERATOR, f"{target} {s}= {value}") for s in MEANT[sign][:2]]
            names = named(view.variables(node), *filter(None, [view.sort(node.value)]))
            options += [
                (4.6 + crowd(len(names)), Kind.EXPRESSION, f"{target} = {n}") for n in names
            ]
        case ast.Assign(targets=[target]) if not isinstance(target, ast.Tuple):
            name, value = view.source(target), view.operand(node.value)
            if not isinstance(target, ast.Name) or name in view.variables(node):
                signs = "|&" if view.sort(node.value) in (Sort.BOOLS, Sort.BOOL) else "+-*"
                for rank, sign in enumerate(signs):
                    text = f"{name} = {name} {sign} {value}"
                    options.append((3 + rank, Kind.OPERATOR, text))
                options.append((5, Kind.OPERATOR, f"{name}.append({value})"))
                for extreme in ("max", "min") if view.sort(node.value) in NUMBERS else ():
                    options.append((3.6, Kind.FORGOTTEN, f"{name} = {extreme}({name}, {value})"))
            options.append((5.5, Kind.EXTRA, value))
            if isinstance(node.value, ast.Name | ast.Subscript):
                options.append((5.5, Kind.ORDER, f"{view.source(node.value)} = {name}"))
        case ast.Expr(value=ast.Compare(ops=[ast.Eq()])):
            options.append((1, Kind.OPERATOR, text.replace(" == ", " = ", 1)))
        case ast.Expr():
            # A value that is worked out and thrown away.
            wasted = view.sort(node.value) not in (None, Sort.NONE, Sort.MODULE)
            subject = getattr(node.value, "left", node.value)
            while (inner := subject_of(view, subject)) is not None:
                subject = inner
            names = [view.source(subject)] if isinstance(subject, ast.Name) else []
            for rank, name in enumerate(names + sorted(view.locals) * wasted):
                cost = (1.5 if wasted else 6) + 2 * bool(rank)
                options.append((cost, Kind.FORGOTTEN, f"{name} = {text}"))
            options.append((2 if wasted else 6.5, Kind.FORGOTTEN, f"return {text}"))
            if text.startswith("print("):
                options.append((4, Kind.FLOW, f"return {text.removeprefix('print')}"))
        case ast.Return():
            options += [(5.2, Kind.FLOW, each) for each in _jumps(view, node)]
            if node.value and "Error" in text:
                options.append((1.5, Kind.FLOW, f"raise {view.source(node.value)}"))
            options += [(c + 2, Kind.EXPRESSION, t) for c, t in _returns(view, node, False)]
        case ast.Break() | ast.Continue() | ast.Pass():
            options += [(4.0, Kind.FLOW, each) for each in _jumps(view, node)]
            options += [(c + 1, Kind.FLOW, t) for c, t in _returns(view, node, False)]
        case ast.If() | ast.While():
            yield from _keywords(view, node)
            yield from (
                view.replacing(node.test, t, 5.4, Kind.CONDITION) for t in ("True", "False")
            )
    for cost, kind, changed in options:
        yield view.replacing(node, changed, cost, kind)


def _axes_from_the_end(view: View, node: Any) -> Iterator[Edit]:
    """A statement that counts several axes from the front, and so takes their number as fixed."""
    axes = [
        each for each in view.parts_of(node) if (number_in(each) or -1) > 0 and is_axis(view, each)
    ]
    spans = sorted((*view.span(each), each.value) for each in axes if type(each.value) is int)
    for count in (3, 4, 2) if len(spans) > 1 else ():
        text, position = "", spans[0][0]
        for start, end, axis in spans:
            text, position = f"{text}{view.text[position:start]}{axis - count}", end
        yield Edit(3, Kind.AXIS, node, spans[0][0], position, text, spans[0][0])


def _exchanges(view: View, node: Any) -> Iterator[Edit]:
    """Two numbers or two like variables that stand in each other's places, in different terms."""
    leaves = [
        each
        for each in view.parts_of(node)
        if number_in(each) is not None or getattr(each, "id", "self") in view.locals - {"self"}
        if view.is_loaded(each)
    ]
    pairs = [
        (one, other)
        for one, other in itertools.combinations(sorted(leaves, key=view.span)[:12], 2)
        if view.parent[one] is not view.parent[other] and view.source(one) != view.source(other)
        if type(one) is type(other) and view.sort(one) is view.sort(other)
    ]
    for one, other in pairs:
        (start, after), (before, end) = view.span(one), view.span(other)
        text = view.source(other) + view.text[after:before] + view.source(one)
        yield Edit(4.2 + crowd(len(pairs)), Kind.ORDER, node, start, end, text, start)


def _keywords(view: View, node: Any) -> Iterator[Edit]:
    start, word = view.span(node)[0], view.source(node).partition(" ")[0]
    others = {"if": ("elif", "while"), "elif": ("if",), "while": ("if",)}[word]
    for other in others:
        yield Edit(3.4, Kind.FLOW, node, start, start + len(word), other, start)


def _jumps(view: View, node: ast.AST) -> tuple[str, ...]:
    return ("break", "continue") if any(isinstance(n, LOOPS) for n in view.around(node)) else ()


def _moves(view: View, node: Any) -> Iterator[Edit]:
    if view.source(node).startswith("elif"):
        return
    block = view.block_of(node)
    place = block.index(node)
    outer = [n for n in view.around(node) if isinstance(n, ast.stmt) and n is not view.tree]
    outer = [n for n in outer if not view.source(n).startswith("elif")][:3]
    for depth, parent in enumerate(outer):
        cost = (3.2 if node is block[-1] else 5) + 0.6 * depth
        yield _moved(view, [node], parent, True, cost, Kind.INDENTATION)
        yield _moved(view, [node], parent, False, 4.6 + 0.6 * depth, Kind.ORDER)
    if outer and 0 < place < len(block) - 1:
        yield _moved(view, block[place:], outer[0], True, 4.6, Kind.INDENTATION)
    for distance, earlier in enumerate(reversed(block[max(place - 4, 0) : place])):
        yield _moved(view, [node], earlier, False, 4.6 + 0.7 * distance, Kind.ORDER)
    for distance, later in enumerate(block[place + 2 : place + 5]):
        yield _moved(view, [node], later, True, 5.4 + 0.7 * distance, Kind.ORDER)
    if place and (body := getattr(block[place - 1], "body", None)):
        yield _moved(view, [node], body[-1], True, 3.8, Kind.INDENTATION)
    if loop := next((each for each in block[place + 1 :] if isinstance(each, LOOPS)), None):
        yield _moved(view, [node], loop.body[0], False, 4.8, Kind.ORDER)


def _moved(view: View, nodes: list[Any], to: Any, after: bool, cost: float, kind: Kind) -> Edit:
    start, end = view.span(nodes[0])[0], view.span(nodes[-1])[1]
    lines = textwrap.dedent(" " * nodes[0].col_offset + view.text[start:end])
    put = view.inserting(to, after, lines, cost)
    if put.start >= end:
        text = f"pass{view.text[end : put.start]}{put.text}"
        return Edit(cost, kind, nodes[0], start, put.start, text, start)
    text = f"{put.text}{view.text[put.start : start]}pass"
    return Edit(cost, kind, nodes[0], put.start, end, text, start)


def _additions(view: View, node: Any, words: Vocabulary) -> Iterator[Edit]:
    block, parent = view.block_of(node), view.parent[node]
    for after in gaps(view, node):
        options = [*_updates(view, node, after), *(_uses(view, node, words) if after else ())]
        if after and node is block[-1]:
            if isinstance(parent, ast.FunctionDef):
                options += _returns(view, node, True)
            elif isinstance(parent, ast.If):
                options += [(4.4, jump) for jump in _jumps(view, node)]
                options += [(cost + 2.5, text) for cost, text in _returns(view, node, True)]
        elif not after and parent is view.tree:
            options += _openings(view, node, words)
        for cost, text in options:
            yield view.inserting(node, after, text, cost)
    yield from _resets(view, node)
    yield from _remainders(view, node)


def _uses(view: View, node: Any, words: Vocabulary) -> Iterator[tuple[float, str]]:
    """A value that was just worked out, and that nothing takes."""
    name = getattr(node.targets[0], "id", "") if isinstance(node, ast.Assign) else ""
    if name in words.unused:
        variables = view.after(node)
        for other in sorted(view.locals & variables.keys() - {name}):
            sort = sort_of(variables[other])
            for method in ("append", "extend") if sort is Sort.LIST else _GROWING.get(sort, ()):
                yield 3.8, f"{other}.{method}({name})"
            if sort in (*NUMBERS, Sort.FLOATS):
                yield 5.4, f"{other} = {other} + {name}"


def _resets(view: View, node: Any) -> Iterator[Edit]:
    """One table is kept up to date at some key, and its companion was forgotten."""
    target = node.targets[0] if isinstance(node, ast.Assign) else None
    if isinstance(target, ast.Subscript) and view.reached(node):
        key, variables = view.source(target.slice), view.variables(node)
        for name in named(variables, Sort.LIST, Sort.DICT):
            for value in ("False", "True", "0") if name != view.source(target.value) else ():
                yield view.inserting(node, True, f"{name}[{key}] = {value}", 5.2)


def _remainders(view: View, node: Any) -> Iterator[Edit]:
    """What a slice leaves out, or what is left over when a loop ends, was never seen to."""
    if not view.reached(node) or hasattr(node, "body"):
        return
    start, end = view.span(node)
    loop = next((each for each in view.around(node) if isinstance(each, LOOPS)), None)
    if loop and isinstance(node, ast.Expr):
        yield view.inserting(loop, True, view.source(node), 5.0)
    for part in (each for each in view.parts_of(node) if isinstance(each, ast.Slice)):
        first, last = view.span(part)
        if loop and part.lower and part.upper:
            rest = view.text[start : view.span(part.upper)[0]] + view.text[last:end]
            yield view.inserting(loop, True, rest, 4.0)
        edge = {"1:": "0", ":-1": "-1"}.get(view.source(part))
        if edge and isinstance(node, ast.Assign) and last < (stop := view.span(node.targets[0])[1]):
            target = view.text[start:first] + edge + view.text[last:stop]
            yield from (view.inserting(node, True, f"{target} = {n}", 4.0) for n in (0, 1))


def _returns(view: View, node: Any, after: bool) -> list[tuple[float, str]]:
    variables = view.after(node) if after else view.variables(node)
    names = [n for n in variables if n in view.locals and sort_of(variables[n]) not in CALLABLES]
    values = [(3.0, name) for name in reversed(names)]
    values += [(3.8, f"len({name})") for name in names if sort_of(variables[name]) in CONTAINERS]
    values += [(3.8, text) for text in ("0", "False", "True", "[]")]
    return [(cost, f"return {value}") for cost, value in values]


def _openings(view: View, node: Any, words: Vocabulary) -> Iterator[tuple[float, str]]:
    """A forgotten case, a forgotten copy, or a variable that was never given its first value."""
    variables = view.variables(node)
    for name in view.parameters:
        sort = sort_of(variables.get(name, []))
        if sort in CONTAINERS:
            yield 5.0, f"{name} = list({name})"
            for value in ("0", "[]", "False", "None"):
                yield 5.4 if words.crash else 6.2, f"if not {name}:\n    return {value}"
        elif sort in TENSORS:
            yield 5.2, f"{name} = {name}.clone()"
        elif sort is Sort.OTHER:  # an iterator, which the first loop uses up
            yield 5.0, f"{name} = list({name})"
        elif sort is Sort.INT:
            yield 7, f"if {name} == 0:\n    return []"
    if words.crash and words.crash.error in ("NameError", "UnboundLocalError"):
        loaded = {each.id for each in view.expressions if isinstance(each, ast.Name)}
        for name in sorted(loaded - variables.keys()):
            yield from ((4.5, f"{name} = {value}") for value in ("0", "[]", "None", "-1", "()"))


def _updates(view: View, node: Any, after: bool) -> Iterator[tuple[float, str]]:
    """A variable that is set once before a loop, and that the loop was meant to keep up to date."""
    loops = [each for each in view.around(node) if isinstance(each, LOOPS)]
    if not loops:
        return
    variables = view.after(node) if after else view.variables(node)
    fresh = [name for name in variables if name in _changed_in(view, loops[-1]) - {"_"}]
    # A test against the best so far, whose branch then fails to keep the new best.
    tested = set(tokens(view.source(getattr(view.parent[node], "test", node))))
    stale = sorted(view.locals & variables.keys() - _changed_in(view, loops[0]) - {"self"})
    last = after and node is view.block_of(node)[-1]
    for name in stale:
        sort = sort_of(variables[name])
        cost = _constancy(view, name) + 1.5 * (name in fresh) + 0.5 * (not last) + crowd(len(fresh))
        for other in fresh:
            related = {sort, sort_of(variables[other])}
            if len(related) == 1 or Sort.NONE in related or related <= {*NUMBERS, Sort.FLOATS}:
                yield cost - 2 * ({name, other} <= tested), f"{name} = {other}"
                yield cost + 1.2, f"{name} = {name} + {other}"
            for rank, method in enumerate(_GROWING.get(sort, ())):
                yield cost + rank, f"{name}.{method}({other})"
        for step in _COUNTING.get(sort, ()):
            yield cost - 0.5, f"{name} {step}"


@functools.lru_cache(maxsize=256)
def _constancy(view: View, name: str) -> float:
    """How plausible it is that a variable was meant to keep its first value."""
    for node in view.statements:
        if isinstance(node, ast.Assign):
            target, value = node.targets[0], node.value
            pairs = zip(
                getattr(target, "elts", [target]), getattr(value, "elts", [value]), strict=False
            )
            for each, first in pairs if isinstance(target, ast.Tuple) else [(target, value)]:
                if getattr(each, "id", "") == name:
                    reads = any(getattr(part, "id", "") in view.locals for part in ast.walk(first))
                    return 2.2 if not reads else 3.2 if isinstance(first, ast.Name) else 4.6
    return 6


@functools.lru_cache(maxsize=256)
def _changed_in(view: View, loop: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(loop):
        if isinstance(getattr(node, "ctx", None), ast.Store):
            names.add(view.source(node).partition("[")[0])
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            names.add(view.source(node).partition(".")[0])
    return names
