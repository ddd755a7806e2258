"""What is known about the work as a whole, and makes some edits likelier than others."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from headwork.slips.view import View, callee_of, number_in, tokens
from headwork.trace import Crash, Sort

_QUOTED = re.compile(r"""``["']?([^`\s"']{1,20})["']?``|["']([^"'\s]{1,20})["']""")
_NUMBER = re.compile(r"(?<![\w.])\d[\d_]*(?:\.\d+)?(?:e-?\d+)?")


class Vocabulary:
    def __init__(self, own: Sequence[View], reference: Sequence[View], crash: Crash | None) -> None:
        self.crash = crash
        self.functions = {view.unit.name: view for view in own if not view.unit.owner}
        self.methods = {view.unit.name: view for view in own if view.unit.owner}
        nodes = [node for view in (*own, *reference) for node in view.expressions]
        prose = "\n".join(view.unit.docstring.partition(">>>")[0] for view in own)
        self.numbers = _unique(
            [n for n in map(number_in, nodes) if n is not None]
            + [ast.literal_eval(n) for n in _NUMBER.findall(prose) if not re.match(r"0\d|.*_$", n)]
        )
        self.strings = _unique(
            [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
            + [one or other for one, other in _QUOTED.findall(prose)]
        )
        written = Counter(token for view in own for token in tokens(view.text))
        theirs = Counter(token for view in reference for token in tokens(view.text))
        private = {name for view in reference for name in view.locals - {*view.parameters}}
        self.calls = _unique([callee_of(n) for v in reference for n in v.expressions])
        self.fields = _unique(
            [n.attr for v in (*own, *reference) for n in v.expressions if v.is_field(n)]
        )
        # A slip often leaves something unused, and the reference has what a slip left out.
        self.unused = {name for view in own for name in _unused(view, written)}
        self.lacking = {t for t in theirs.keys() - written.keys() - private if _is_word(t)}
        self.scarce = {t for t in theirs - written if _is_word(t)} - private - self.lacking
        self.used_once = {name for view in own for name, n in _loads(view).items() if n == 1}

    def is_unknown(self, view: View, name: ast.Name) -> bool:
        known = view.variables(name).keys() | view.outer.keys()
        return name.id not in known and not hasattr(builtins, name.id)


def _loads(view: View) -> Counter[str]:
    """How often each of its variables is read."""
    names = (n for n in view.number if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
    return Counter(name.id for name in names if name.id in view.locals)


def _unused(view: View, written: Counter[str]) -> set[str]:
    fields = {
        name.removeprefix("self.")
        for name, values in view.all_variables.items()
        if name.startswith("self.") and (values[0].sort is not Sort.BOOL)
    }
    return (view.locals - _loads(view).keys() - {"_", "self"}) | {
        name for name in fields if not written[name]
    }


def _is_word(token: str) -> bool:
    """Or a number that is not in every program."""
    return (token[0].isalnum() or token[0] in "_'") and token not in ("0", "1", "2", "0.0", "1.0")


def _unique(items: list[Any]) -> list[Any]:
    return [item for item, _ in Counter(items).most_common(16)]
