"""How much of an attempt some code is, counted in operations that could carry an idea."""

import ast
import functools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from headwork.slips.units import parsed
from headwork.slips.view import callee_of

MAX_GROWTH = 5  # operations that one slip's repair may add
# These give an answer its shape or its type, and nothing more.
_FILLING = """zeros ones full eye empty rand randn zeros_like ones_like full_like empty_like
    rand_like randn_like new_zeros new_ones new_full new_empty tensor Tensor as_tensor size len dim
    numel clone copy detach contiguous to bool float long int double list tuple set dict range
    print item tolist super __init__ __import__ import_module NotImplementedError"""
_FILLERS = set(_FILLING.split())
_CONTROL = (ast.If, ast.IfExp, ast.For, ast.While, ast.comprehension)


def operations(texts: Iterable[str]) -> Counter[str]:
    return sum(map(_operations_in, texts), Counter())


@functools.lru_cache(maxsize=256)
def _operations_in(text: str) -> Counter[str]:
    found: Counter[str] = Counter()
    for node in ast.walk(parsed(text) or ast.Pass()):
        if isinstance(node, ast.Call):
            found[callee_of(node)] += callee_of(node) not in _FILLERS
        elif isinstance(node, ast.BinOp | ast.AugAssign | ast.BoolOp):
            found[type(node.op).__name__] += 1
        elif isinstance(node, ast.Subscript):
            found["[]"] += getattr(node.value, "attr", "") != "shape"
        elif isinstance(node, (ast.Compare, *_CONTROL)):
            found[type(node).__name__] += 1
    return +found


@dataclass(frozen=True)
class Room:
    """How far a repair may go, and still be that of a slip."""

    growth: int  # operations that it may add; negative if no repair would do
    idea: Counter[str]  # the reference's operations, of which it may bring half

    def holds(self, before: Iterable[str], after: Iterable[str], pair: bool) -> bool:
        """An operation that an edit only exchanges was there already. Two edits together could
        rebuild a short function, so they may add less.
        """
        old, new = operations(before), operations(after)
        added, removed, kept = new - old, (old - new).total(), (old & new).total()
        exchanged = min(removed, 1 + pair)
        limit = min(self.growth, max(kept - 1, 0)) if pair else self.growth
        # One function for another is a slip, unless the rest had to be changed to suit it.
        brought = (added & self.idea).total() - (exchanged if not pair or not kept else 0)
        return (
            added.total() - exchanged <= limit
            and brought <= self.idea.total() / 2
            and removed <= kept + 2
        )
