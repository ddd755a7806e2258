"""Edits of one word: another number, string, variable or attribute."""

import ast
import difflib
import math
from collections.abc import Iterator
from typing import Any

from headwork.slips.edits import Edit, Kind
from headwork.slips.view import (
    CALLABLES,
    CONTAINERS,
    NUMBERS,
    TENSORS,
    Variables,
    View,
    callee_of,
    number_in,
    sort_of,
)
from headwork.slips.vocabulary import Vocabulary
from headwork.trace import Sort, Value

_ON_AXES = """transpose permute unsqueeze squeeze flatten unflatten size softmax log_softmax sum
    mean var std cumsum argmax argmin gather scatter scatter_ any all movedim swapaxes cat stack
    amax amin logsumexp flip argsort select unbind"""
TAKE_AXES = _ON_AXES.split()
# People take one of a group for another.
_RIVALS = """
    min max, amin amax, argmin argmax, minimum maximum, max argmax amax, min argmin amin,
    tril triu, sin cos, sum mean, any all, softmax log_softmax sigmoid, zeros ones full empty,
    var std, zeros_like ones_like, new_zeros new_ones, relu gelu tanh sigmoid silu,
    int round float, floor ceil round, startswith endswith, view reshape, permute transpose,
    reshape permute, append extend add insert update, pop remove discard, cat stack,
    gather scatter, sqrt rsqrt square, exp log log2 log10, rand randn, rand_like randn_like,
    squeeze unsqueeze, eq ne, lt le gt ge, logical_and logical_or, sort argsort,
    sorted reversed list, sort reverse, train eval, upper lower, find rfind index, split chunk,
    strip lstrip rstrip removeprefix removesuffix, len sum max, matmul mm bmm mul dot,
    repeat expand repeat_interleave tile, cross_entropy nll_loss, Tensor tensor, values indices,
    keys values items, T mT, weight bias, item tolist, cumsum sum cumprod, set list tuple,
    detach clone, clamp_min clamp_max, float long bool double int, range enumerate, shape size,
    choice choices sample, randint randrange, float32 float64 long bool int32, numel dim,
    numel sum, random rng, heappush heappop heappushpop, encode decode, pop popleft,
    update subtract,
    ValueError TypeError KeyError IndexError RuntimeError Exception AssertionError
"""
_GROUPS = [group.split() for group in _RIVALS.split(",")]
_SETTINGS = (("mean", "sum", "none"), ("left", "right"), ("strict", "ignore", "replace"))
_DTYPES = {"float", "long", "bool", "double", "int", "float32", "float64", "int32", "Tensor"}
PACKAGES = {
    "F": "torch.nn.functional",
    "nn": "torch.nn",
    "np": "numpy",
    **{name: name for name in ("torch", "math", "random", "itertools", "heapq", "copy")},
}


def package(view: View, name: str) -> str:
    """An expression for a module, whether or not the student imported it."""
    if name in view.outer or name not in PACKAGES:
        return name
    return f"__import__('importlib').import_module('{PACKAGES[name]}')"


def leaf_edits(view: View, node: Any, words: Vocabulary) -> Iterator[Edit]:
    if (number := number_in(node)) is not None:
        yield from _numbers(view, node, number, words)
    elif isinstance(node, ast.Constant):
        yield from _constants(view, node, words)
    elif isinstance(node, ast.Name | ast.Attribute):
        yield from _other_words(view, node, words)
        if isinstance(node, ast.Name) or view.source(node) in view.variables(node):
            yield from _other_variables(view, node, words)
    elif isinstance(node, ast.List | ast.Tuple) and not node.elts:
        for name in named(view.variables(node), Sort.LIST, Sort.TUPLE):
            yield view.replacing(node, f"list({name})", 5, Kind.VARIABLE)
        for text in ("0", "[]", "()", "None"):
            yield view.replacing(node, text, 5, Kind.CONSTANT)


def named(variables: Variables, *sorts: Sort) -> list[str]:
    return [name for name, values in variables.items() if sort_of(values) in sorts]


def crowd(count: int) -> float:
    """What it adds to an edit's cost to be one of so many."""
    return 0.5 * math.log(max(count, 1))


def is_axis(view: View, node: ast.AST) -> bool:
    parent = view.parent[node]
    if isinstance(parent, ast.keyword):
        return "dim" in (parent.arg or "") or parent.arg == "axis"
    if isinstance(parent, ast.Subscript):
        return getattr(parent.value, "attr", "") == "shape"
    return callee_of(parent) in TAKE_AXES


def _numbers(view: View, node: Any, number: float, words: Vocabulary) -> Iterator[Edit]:
    others: list[tuple[float, Any]]
    index = any(isinstance(each, ast.Subscript) for each in list(view.around(node))[:3])
    kind = Kind.INDEX if index or callee_of(view.parent[node]) == "range" else Kind.CONSTANT
    if is_axis(view, node):
        kind, others = Kind.AXIS, [(2, -1), (2.2, 1), (2.4, 0), (2.4, -2), (2.6, 2), (3.5, 3)]
    elif isinstance(number, int):
        others = [(2.8, number + 1), (2.8, number - 1), (3.6, -1), (3.6, 0), (4, 1), (4.5, -number)]
        others += [(5, 2), (5.5, number + 2), (5.5, number - 2), (6.5, None), (6.5, 0.5)]
        others += [(4, number * 10), (4.5, number // 10)] * (abs(number) >= 10)
        if isinstance(view.parent[node], ast.AugAssign):  # adding 0 would only switch it off
            others = [(cost + 3 * (other == 0), other) for cost, other in others]
        others += [(8, each) for each in range(3, 13)] * (number > 1)
    else:
        others = [(4.5, each) for each in (1 - number, -number, number * 10, number / 10, 0, 1, 2)]
        others += [(4, 0.5)] * (0 < number < 1) + [(4.5, number**0.5)] * (number > 1)
        others += [(5, round(number + step, 6)) for step in (0.1, -0.1)]
    if kind is not Kind.AXIS:
        others += [(5 - (type(n) is float is type(number)), n) for n in words.numbers]
        names = named(view.variables(node), *NUMBERS)
        for name in names:
            cost = 3.6 if name in words.unused | words.lacking else 4.2 + crowd(len(names))
            yield view.replacing(node, name, cost, Kind.EXPRESSION)
        for entry in _entries_at_hand(view, node):
            yield view.replacing(node, entry, 4.2, Kind.EXPRESSION)
        for name in named(view.variables(node), *CONTAINERS):
            yield view.replacing(node, f"len({name})", 6.5, kind)
    if kind is Kind.CONSTANT:
        cost = 3.5 if abs(number) > 1000 else 5.5
        yield view.replacing(node, "float('-inf')", cost, kind)
        yield view.replacing(node, "-1e30", 3 if 0 < abs(number) < 1e-3 else cost + 0.2, kind)
        yield view.replacing(node, "float('inf')", cost + 1.5, kind)
    for cost, other in others:
        if other != number:
            yield view.replacing(node, repr(other), cost, kind)
    if isinstance(number, float) and number.is_integer():
        yield view.replacing(node, repr(int(number)), 5, Kind.DTYPE)


def _entries_at_hand(view: View, node: ast.AST) -> Iterator[str]:
    """What belongs to the key that a loop over a dict has come to."""
    for loop in view.around(node):
        if isinstance(loop, ast.For) and view.sort(loop.iter) is Sort.DICT:
            yield f"{view.operand(loop.iter)}[{view.source(loop.target)}]"


def _constants(view: View, node: ast.Constant, words: Vocabulary) -> Iterator[Edit]:
    value = node.value
    others: list[tuple[float, Any]] = [(6.5, 0), (7, None), (7, False), (7, True), (7, [])]
    if isinstance(value, bool):
        others.append((2.8, not value))
    elif isinstance(value, str):
        others += [(3 + crowd(len(words.strings)), each) for each in words.strings]
        others += [(5, each) for each in ("", f"-{value}", value[1:], value[:-1], value * 2)]
        others += [(4.5, each) for each in (f" {value}", f"{value} ", value.strip())]
        others += [(5, value.upper()), (5, value.lower()), (6, f"[{value}]"), (6, f"<{value}>")]
        others += [(3, each) for choices in _SETTINGS if value in choices for each in choices]
        others += [(3.2, "-1e30")] * (value == "-inf")
    for cost, other in others:
        if repr(other) != repr(value):
            yield view.replacing(node, repr(other), cost, Kind.CONSTANT)
    sorts = (view.sort(node),) if value is not None else (*TENSORS, *NUMBERS, *CONTAINERS)
    for name in named(view.variables(node), *filter(None, sorts)):
        yield view.replacing(node, name, 6, Kind.VARIABLE)


def _other_words(view: View, node: Any, words: Vocabulary) -> Iterator[Edit]:
    """Another function or attribute of a library."""
    word = getattr(node, "attr", None) or node.id
    if not isinstance(node.ctx, ast.Load) or (isinstance(node, ast.Name) and word in view.locals):
        return
    others = {
        other: 2.6 + crowd(len(group) - 1) * 1.5
        for group in reversed(_GROUPS)
        if word in group
        for other in group
    }
    if view.is_callee(node):
        others = {name: 6.5 for name in words.calls if name} | others
        others[word[:-1] if word.endswith("_") else f"{word}_"] = 3 if word.endswith("_") else 6
    elif view.is_field(node) and view.source(node) not in view.variables(node):
        others = dict.fromkeys(words.fields, 3.4 + crowd(len(words.fields))) | others
    if word == "inf":
        yield view.replacing(node, "1e30", 3.2, Kind.CONSTANT)
    if words.crash and isinstance(node, ast.Attribute):
        close = difflib.get_close_matches(word, words.crash.near, 4, 0.5)
        others |= dict.fromkeys(close, 3.0)
    prefix = view.source(node).removesuffix(word)
    for other, cost in others.items():
        if other != word:
            kind = Kind.DTYPE if {word, other} <= _DTYPES else Kind.FUNCTION
            kind = Kind.IN_PLACE if word.rstrip("_") == other.rstrip("_") else kind
            yield view.replacing(node, prefix + other, cost, kind, at=node)
    if isinstance(node, ast.Attribute) and view.sort(node.value) is Sort.PACKAGE:
        for other in {"torch", "math", "F"} - {view.source(node.value)}:
            if words.crash and view.is_callee(node):
                yield view.replacing(
                    node, f"{package(view, other)}.{word.lower()}", 5, Kind.FUNCTION
                )


def _other_variables(view: View, node: Any, words: Vocabulary) -> Iterator[Edit]:
    own, variables = view.source(node), view.variables(node)
    values = view.values(node)
    if isinstance(node.ctx, ast.Store):
        statement = view.statement_of(node)
        names = [name for name in variables if name in view.locals and name != own]
        alike = sort_of(
            values or view.values(statement.value) if hasattr(statement, "value") else []
        )
        for name in names:
            cost = 4 if own in words.unused | {"_"} else 5.5
            cost += 1.5 * (sort_of(variables[name]) is not alike) * (own != "_")
            yield view.replacing(node, name, cost + crowd(len(names)), Kind.VARIABLE)
        return
    if isinstance(node, ast.Name) and words.is_unknown(view, node):
        yield from _for_unknown_name(view, node)
    if sort_of(values) is Sort.PACKAGE or own == "self" or (not values and view.is_callee(node)):
        return
    unlike = {
        name: _unlikeness(values, theirs) + 0.8 * ((name in view.outer) != (own in view.outer))
        for name, theirs in variables.items()
        if name not in (own, "self", "_") and _could_stand(values, theirs, view.is_callee(node))
    }
    for name, distance in unlike.items():
        cost = 2.4 + distance + crowd(sum(other <= distance for other in unlike.values()))
        kind = Kind.FUNCTION if view.is_callee(node) else Kind.VARIABLE
        yield view.replacing(node, name, cost, kind, at=node)
    if sort_of(values) in (*NUMBERS, Sort.BOOL, Sort.STR):
        for text in ("0", "1", "-1"):
            yield view.replacing(node, text, 7.5, Kind.CONSTANT)
    if sort_of(values) is Sort.INT:
        for name in (names := named(variables, *CONTAINERS)):
            yield view.replacing(node, f"len({name})", 4.4 + crowd(len(names)), Kind.EXPRESSION)


def _for_unknown_name(view: View, node: ast.Name) -> Iterator[Edit]:
    """A misspelling, a forgotten ``self.`` or a forgotten import; in one place or throughout."""
    known = [*view.variables(node), "True", "False", "None", "len", "range", "sorted", "enumerate"]
    close = difflib.get_close_matches(node.id, known, 3, 0.5)
    others = [package(view, node.id), f"self.{node.id}", *close]
    others += [f"{package(view, name)}.{node.id}" for name in ("torch", "math", "F")]
    costs = dict.fromkeys(view.locals & set(known), 3.0) | dict.fromkeys(others, 1.0)
    uses = [each for each in view.expressions if getattr(each, "id", None) == node.id]
    first = min(uses, key=view.span)
    for other, cost in sorted(costs.items()):
        if node is first and other != node.id:
            start, text, end = view.span(node)[0], "", view.span(node)[0]
            for use_start, use_end in sorted(map(view.span, uses)):
                text, end = text + view.text[end:use_start] + other, use_end
            yield Edit(cost, Kind.NAME, node, start, end, text, start)


def _could_stand(own: list[Value], other: list[Value], called: bool) -> bool:
    sort = sort_of(other)
    if sort is Sort.PACKAGE:
        return False
    if called or sort in CALLABLES:
        return sort_of(own) is sort or (sort_of(own) in CALLABLES and sort is Sort.MODULE)
    return True


def _unlikeness(own: list[Value], other: list[Value]) -> float:
    mine, theirs = sort_of(own), sort_of(other)
    if mine is None or theirs is None:
        return 2
    if mine is theirs:
        return 0 if own[0].shape == other[0].shape else 1
    related = any(mine in group and theirs in group for group in (TENSORS, NUMBERS, CONTAINERS))
    return 2 if related or Sort.NONE in (mine, theirs) else 3.8
