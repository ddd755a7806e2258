"""How well an edit suits the way in which the student writes.

A forgotten step can often be put back on several lines. Their own names and habits tell which.
"""

import ast
import re
from collections import Counter
from collections.abc import Sequence

from headwork.slips.edits import Edit, Kind
from headwork.slips.view import View, callee_of, tokens

MOST_IN_STYLE = 1.5  # that a step can gain
_SIZE = re.compile(r"[\w.]+\.(shape(\[.*\])?|size\(-?\d?\)|numel\(\))|len\([\w.]+\)|self\.\w+")
_ALIAS = re.compile(r"[\w.]+(\[.*:.*\]|\.detach\(\))?")
# Parts of a variable's name, and the steps that they promise.
_PROMISES = {
    ("scale", "denom", "root", "std", "factor"): {"sqrt", "**", "rsqrt"},
    ("prob", "weight"): {"softmax"},
    ("keep", "allow", "block", "hid", "ignor", "forbid", "real"): {"~"},
    ("resid",): {"+"},
    ("activ",): {"relu", "gelu", "tanh"},
    ("copy",): {"clone", "list"},
}


class Style:
    def __init__(self, own: Sequence[View]) -> None:
        self._shapes = Counter(
            _shape(view, view.source(statement).partition("\n")[0])
            for view in own
            for statement in view.statements[1:]
        )
        self._helpers = {view.unit.name for view in own if not view.unit.owner}
        # Somebody who does one thing on each line did not mean to do two on this one.
        counts = sorted(view.busy(each) for view in own for each in view.statements[1:])
        self._sparse = len(counts) > 5 and counts[len(counts) * 3 // 4] <= 1

    def of(self, view: View, edit: Edit) -> float:
        """What to add to the edit's cost."""
        old, new = Counter(tokens(view.text[edit.start : edit.end])), Counter(tokens(edit.text))
        # The less of their work it rewrites or goes round, the likelier it is what they meant.
        cost = 0.25 * min(max((new - old).total() - 3, 0), 10)
        cost += 3 * any(name in self._helpers for name in old.keys() - new.keys())
        cost += 2.5 * (edit.kind is Kind.IN_PLACE and _changes_an_alias(view, edit))
        return cost + self._of_a_step(view, edit)

    def _of_a_step(self, view: View, edit: Edit) -> float:
        statement = view.statement_of(edit.node)
        start, end = view.span(statement)
        step_in_a_line = edit.wraps and not edit.missing and not hasattr(statement, "body")
        if not step_in_a_line or not start <= edit.start <= edit.end <= end:
            return 0
        before = view.text[start:end].partition("\n")[0]
        after = (view.text[start : edit.start] + edit.text + view.text[edit.end : end]).split("\n")
        old, new = _shape(view, before), _shape(view, after[0])
        cost = -1.5 * (self._shapes[new] > 0 and new != old)
        cost += 0.8 * (
            self._sparse and view.busy(statement) > 0 and isinstance(edit.node, ast.Name)
        )
        if isinstance(statement, ast.Assign):
            step = set(tokens(edit.text)) - set(tokens(view.source(edit.node)))
            name = view.source(statement.targets[0]).lower()
            if _promises(name, step - view.locals):
                cost -= 1.2
            elif edit.node is statement.value and _promises(name, {callee_of(edit.node)}):
                cost += 1.0  # the name fits the value as it is
            elif _SIZE.fullmatch(view.source(statement.value)):
                cost += 2.5  # it only gives a size a name
        return max(cost, -MOST_IN_STYLE)


def _changes_an_alias(view: View, edit: Edit) -> bool:
    """Whoever gives a value a second name, and then changes it, meant to make a copy."""
    changed = tokens(view.text[edit.start : edit.end])[0]
    return any(
        isinstance(each, ast.Assign)
        and view.source(each.targets[0]) == changed
        and _ALIAS.fullmatch(view.source(each.value))
        for each in view.statements
    )


def _shape(view: View, line: str) -> tuple[str, ...]:
    """Equal for lines that do the same to other variables."""
    return tuple("_" if word in view.locals else word.rstrip("0123456789") for word in tokens(line))


def _promises(name: str, step: set[str]) -> bool:
    stems = {word[:4] for word in step if len(word) > 2 and word.isidentifier()} - {"self", "torc"}
    return any(stem in name for stem in stems) or any(
        step & steps and any(part in name for part in parts) for parts, steps in _PROMISES.items()
    )
