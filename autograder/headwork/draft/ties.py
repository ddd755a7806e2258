"""The solution as someone else might have written it: with every tie broken the other way.

An input on which the two differ has more than one right answer, unless the contract speaks of ties.
"""

import ast
import copy
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from torch import Tensor

SPEAKS_OF_TIES = r"\bties?\b|\btied\b|tie-break|\bequal(ly)? (count|score|frequen|often|common)"
_CHOOSING = ("max", "min", "sorted", "sort", "most_common", "argmax", "argmin")


def with_ties_reversed(tree: ast.Module) -> list[ast.Module]:
    """Sets are reversed in a version of their own, or ``max(set(...))`` would be so twice."""
    return [_reversing(tree, names) for names in (_CHOOSING, ("set",))]


def _reversing(tree: ast.Module, names: tuple[str, ...]) -> ast.Module:
    """Each ``max(...)`` becomes ``otherwise(max)(...)``, and so for the other names."""
    tree = copy.deepcopy(tree)
    otherwise = f"__import__({__name__!r}, fromlist=['']).otherwise"
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] in names:
            node.func = ast.Call(ast.parse(otherwise, mode="eval").body, [node.func], [])
    return tree


def otherwise(function: Any) -> Callable[..., Any]:
    owner = getattr(function, "__self__", None)

    def call(*args: Any, **options: Any) -> Any:
        if key := options.get("key"):  # the later parts of a tuple are there to break ties
            options["key"] = lambda item: k[:1] if isinstance(k := key(item), tuple) else k
        if function is set:
            return _Backwards(*args)
        if function in (max, min, sorted) and len(args) == 1:
            return function(list(args[0])[::-1], **options)
        if isinstance(owner, Counter):
            return Counter(dict(reversed(owner.items()))).most_common(*args, **options)
        if isinstance(owner, list):
            owner.reverse()
        if isinstance(owner, Tensor) and function.__name__.startswith("arg"):
            axis = args[0] if args else options.get("dim")
            if axis is not None:
                last = getattr(owner.flip(axis), function.__name__)(*args, **options)
                return owner.shape[axis] - 1 - last
        return function(*args, **options)

    return call


class _Backwards(set[Any]):
    def __iter__(self) -> Iterator[Any]:
        return reversed(list(super().__iter__()))
