"""How much of an attempt some code is, counted in operations that could carry an idea."""

import ast
from collections import Counter
from collections.abc import Iterable

from headwork.slips.units import parsed
from headwork.slips.view import callee_of

MAX_GROWTH = 5  # operations that one slip's repair may add
# These give an answer its shape or its type, and nothing more.
_FILLING = """zeros ones full eye empty rand randn zeros_like ones_like full_like empty_like rand_like
    randn_like new_zeros new_ones new_full new_empty tensor Tensor as_tensor size len dim numel
    clone copy detach contiguous to bool float long int double list tuple set dict range print item
    tolist super __init__ __import__ import_module NotImplementedError"""
_FILLERS = set(_FILLING.split())
_CONTROL = (ast.If, ast.IfExp, ast.For, ast.While, ast.comprehension)


def operations(texts: Iterable[str]) -> Counter[str]:
    found: Counter[str] = Counter()
    for node in (node for text in texts for node in ast.walk(parsed(text) or ast.Pass())):
        if isinstance(node, ast.Call):
            found[callee_of(node)] += callee_of(node) not in _FILLERS
        elif isinstance(node, ast.BinOp | ast.AugAssign | ast.BoolOp):
            found[type(node.op).__name__] += 1
        elif isinstance(node, ast.Subscript):
            found["[]"] += getattr(node.value, "attr", "") != "shape"
        elif isinstance(node, (ast.Compare, *_CONTROL)):
            found[type(node).__name__] += 1
    return +found


def growth(before: str, after: str) -> int:
    """The operations that an edit adds. One that it only exchanges was there already."""
    old, new = operations([before]), operations([after])
    return (new - old).total() - min((old - new).total(), 1)
