"""Edits of a call's arguments: two swapped, one dropped, renamed or added."""

import ast
import itertools
from collections.abc import Iterator

from headwork.slips.edits import Edit, Kind
from headwork.slips.leaves import TAKE_AXES, crowd, named, package
from headwork.slips.view import (
    CONTAINERS,
    NUMBERS,
    TENSORS,
    View,
    callee_of,
)
from headwork.slips.vocabulary import Vocabulary
from headwork.trace import Sort

_REDUCE = (
    "sum mean var std var_mean std_mean max min amax amin any all argmax argmin logsumexp norm"
)
_MAKE = "zeros ones full empty tensor arange rand randn randint zeros_like ones_like full_like eye"
_OPTIONS = [
    (_REDUCE, "keepdim=True", 3),
    ("var std var_mean std_mean", "unbiased=False", 3),
    ("sort sorted", "reverse=True", 3),
    ("sort argsort", "descending=True", 3),
    ("sort argsort", "stable=True", 5),
    ("topk", "largest=False", 5),
    ("cross_entropy nll_loss", "reduction='sum'", 4),
    ("cross_entropy nll_loss", "reduction='none'", 4),
    ("gelu GELU", "approximate='tanh'", 3),
    ("multinomial", "replacement=True", 5),
    ("dropout", "training=self.training", 3),
    ("enumerate", "start=1", 4),
    ("tril triu", "diagonal=1", 3),
    ("tril triu", "diagonal=-1", 3),
    *((f"{_REDUCE} {' '.join(TAKE_AXES)} sort topk", f"dim={n}", 3.6) for n in (-1, 1, 0, 2, -2)),
    *(("sort sorted min max", f"key=lambda item: item[{n}]", 5) for n in (0, 1)),
    ("sort sorted min max", "key=len", 5),
]
_KEYWORDS = "dim axis, keepdim keepdims, reverse descending, min max, start_dim end_dim"


def argument_edits(view: View, node: ast.Call, words: Vocabulary) -> Iterator[Edit]:
    name, variables = callee_of(node), view.variables(node)
    given, keywords = list(map(view.source, node.args)), list(map(view.source, node.keywords))
    taken = {keyword.arg for keyword in node.keywords}
    options = [
        (3.4 + crowd(len(given)), Kind.ORDER, each + keywords)
        for each in swaps(given[:6])
        if len(given) <= 6
    ]
    for place in range(len(everything := given + keywords)):
        rest = everything[:place] + everything[place + 1 :]
        options.append((3.8 if place >= len(given) - 1 else 4.8, Kind.ARGUMENT, rest))
    for place, keyword in enumerate(node.keywords, len(given)):
        for group in (g.split() for g in _KEYWORDS.split(",") if keyword.arg in g.split()):
            for other in group:
                renamed = f"{other}={view.source(keyword.value)}"
                changed = [*everything[:place], renamed, *everything[place + 1 :]]
                options.append((4.2, Kind.ARGUMENT, changed))
    extras = [(cost, option) for names, option, cost in _OPTIONS if name in names.split()]
    if name in _MAKE.split() or name.startswith("new_"):
        torch, tensors = package(view, "torch"), named(variables, *TENSORS)[:2]
        extras += [(3.4, f"dtype={torch}.{dtype}") for dtype in ("bool", "long", "float32")]
        extras += [(4, f"{part}={each}.{part}") for each in tensors for part in ("device", "dtype")]
    for each in view.parameters:
        extras += [(3.0 if each in words.unused else 6.0, f"{each}={each}")] * (each != "self")
    extras += _left_to_defaults(view, node, words)
    extras += [(3.0, "generator=generator")] * ("generator" in variables and "rand" in name)
    for cost, option in extras:
        if option.partition("=")[0] not in taken:
            kind = {"dim": Kind.AXIS, "dtype": Kind.DTYPE}.get(option.partition("=")[0])
            options.append((cost, kind or Kind.ARGUMENT, [*everything, option]))
    sorts = (*TENSORS, *NUMBERS, *CONTAINERS, Sort.BOOL, Sort.NONE)
    names = [each for each in named(variables, *sorts) if each not in view.outer]
    for each in (*names, "True", "0", "1", "-1"):
        cost = 5 + crowd(len(names)) - 0.8 * (each in view.parameters)
        options.append((cost, Kind.ARGUMENT, [*given, each, *keywords]))
        if given and (name == "range" or each in words.unused or words.crash):
            options.append((cost + 0.8, Kind.ARGUMENT, [each, *everything]))
    if name == "append" and len(given) == 1:
        text = f"{view.source(node.func).removesuffix(name)}insert(0, {given[0]})"
        yield view.replacing(node, text, 3.4, Kind.FUNCTION, at=node.func)
    if len(given) > 1:
        options.append((6, Kind.SYNTAX, [f"({', '.join(given)})", *keywords]))
        options.append((6, Kind.SYNTAX, [f"({', '.join(given[:2])})", *everything[2:]]))
    start, end = view.span(node.func)[1], view.span(node)[1]
    start = view.text.index("(", start)
    for cost, kind, arguments in options:
        at = end - 2 if arguments[:-1] == everything else start - 1  # a call may take many lines
        yield Edit(cost, kind, node, start, end, f"({', '.join(arguments)})", at)


def _left_to_defaults(view: View, node: ast.Call, words: Vocabulary) -> Iterator[tuple[float, str]]:
    """The optional parameters of a function or a module that is written in Python."""
    variables = view.variables(node)
    fields = (name for name in variables if name.startswith("self."))
    names = [*sorted(view.locals & variables.keys() - {"self"}), *fields]
    for callee in variables.get(view.source(node.func), [])[:1]:
        for option in callee.options:
            yield 4.6, f"{option}=True"
            for name in names:
                last = name.rpartition(".")[2]
                akin = not set(option.split("_")).isdisjoint(last.split("_"))
                if akin or last in words.unused:
                    yield 4.2 - akin, f"{option}={name}"


def swaps(parts: list[str]) -> Iterator[list[str]]:
    for first, second in itertools.combinations(range(len(parts)), 2):
        swapped = parts.copy()
        swapped[first], swapped[second] = parts[second], parts[first]
        yield swapped
