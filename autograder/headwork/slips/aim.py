"""How unlikely each place is to hold the slip, given where the tests went and what they saw."""

import ast
import functools
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from headwork.slips.edits import MOVES, Edit, Kind, Later
from headwork.slips.operations import subject_of
from headwork.slips.statements import LOOPS
from headwork.slips.view import View, callee_of, digests
from headwork.trace import Crash, Trace

MOST = 3.2  # that a place can add: values can all be right, and a gradient or a dtype still wrong
NEARER, IDLE, ENOUGH = 0.6, 1.0, 6  # a statement is idle once so many of its edits were in vain


@dataclass(frozen=True)
class Evidence:
    """Runs of the student's code, and the reference's on the first of them."""

    failing: Trace
    also_failing: Sequence[Trace] = ()
    passing: Sequence[Trace] = ()
    reference: Sequence[View] = ()
    has_the_form: bool = False  # the result has the right types and shapes, and wrong values
    hints: Collection[str] = ()  # words that the repair is likely to hold


class Effects:
    """What the edits of each statement did to the result. Those of the faulty one tend to change
    it without spoiling what was right, and now and then bring it nearer.
    """

    def __init__(self) -> None:
        self._tried: Counter[ast.stmt] = Counter()
        self._costs: dict[ast.stmt, float] = {}

    def note(self, statement: ast.stmt, changed: bool, before: float, after: float) -> None:
        """``before`` and ``after`` say how near the result was to right, 0 for a crash."""
        self._tried[statement] += after > 0 or not before  # a crash of its own making tells nothing
        if changed and after >= before:
            cost = -NEARER * (after > before > 0)
            self._costs[statement] = min(cost, self._costs.get(statement, 0))

    def costs(self) -> dict[ast.stmt, float]:
        return {each: IDLE for each, n in self._tried.items() if n >= ENOUGH} | self._costs


class Aim:
    def __init__(self, view: View, number: int, evidence: Evidence, right: set[str]) -> None:
        self._view, self._right = view, right
        self._costs: dict[Any, float] = dict.fromkeys(view.statements, 0.0)
        self._nodes: dict[Any, float] = {}
        self._cleared: dict[tuple[Any, bool], float] = {}
        if view.unit.name in (None, "__init__"):
            self._costs = dict.fromkeys(view.statements, 1.5)
        self._costs[view.tree] += 2  # the defaults, which the student was given
        self._by_reach(number, evidence)
        if crash := evidence.failing.crash:
            self._by_crash(number, crash)
        self._by_values()

    def at(self, edit: Edit | Later) -> float:
        key = edit.node, edit.wraps
        if isinstance(edit.node, ast.stmt):
            moves = isinstance(edit, Edit) and edit.kind in MOVES
            cost = self._costs[edit.node] * (edit.node is not self._view.tree)
            return min(max(cost, -0.8), 0.5) if edit.missing or moves else cost
        if isinstance(edit, Edit) and edit.kind is Kind.EXTRA and _cuts_the_graph(edit.node):
            return 0  # values say nothing about it
        if key not in self._cleared:
            within = [edit.node] * (not edit.wraps) + list(self._view.around(edit.node))
            self._cleared[key] = 2.2 * any(map(self._is_rightly_made, within))
            self._cleared[key] += min(self._nodes.get(n, 0) for n in (edit.node, *within[:2]))
            statement = self._view.statement_of(edit.node)
            places = [statement]
            if edit.wraps and isinstance(self._view.parent[edit.node], ast.Assign):
                places += self._next_use(statement)  # a step added here or there is the same step
            self._cleared[key] += min(self._costs[place] for place in places)
        return min(self._cleared[key], MOST)

    def _next_use(self, assignment: Any) -> list[Any]:
        made, statements = _names(assignment, ast.Store), self._view.statements
        later = statements[statements.index(assignment) + 1 :]
        return [each for each in later if made & _names(each, ast.Load)][:1]

    def _by_reach(self, number: int, evidence: Evidence) -> None:
        """One slip lies on the way of every failing test, and likelier off that of the others."""
        for statement in self._view.statements[1:]:
            place = self._view.number[statement]
            if any(place not in each.functions[number].scopes for each in evidence.also_failing):
                self._costs[statement] += 2.5
            elif evidence.passing:
                passed = [place in each.functions[number].scopes for each in evidence.passing]
                self._costs[statement] -= 0 if any(passed) else 1

    def _by_crash(self, number: int, crash: Crash) -> None:
        view = self._view
        for depth, (unit, line, column) in enumerate(reversed(crash.places)):
            statement = next((s for s in reversed(view.statements) if s.lineno <= line), None)
            if unit != number or statement is None:
                continue
            if crash.error == "TooManySteps":
                loops = [n for n in (statement, *view.around(statement)) if isinstance(n, LOOPS)]
                endless = [loop for loop in loops if isinstance(loop, ast.While)] or loops
                for node in ast.walk(endless[-1]) if endless else ():
                    if node in self._costs:
                        self._costs[node] -= 1 / (1 + depth)
                continue
            self._costs[statement] -= 0.5 if depth else 0.9
            for node in view.expressions:
                if (node.lineno, node.end_col_offset) == (line, column) and not depth:
                    self._nodes[node] = -0.5
            used = set(_names(statement, ast.Load))
            for earlier in reversed(view.statements[1 : view.statements.index(statement)]):
                if made := used & _names(earlier, ast.Store):
                    self._costs[earlier] -= 0.6
                    used -= made

    def _by_values(self) -> None:
        """What flows into a right value is right. A wrong value made of right ones is suspect."""
        view, vouched = self._view, set[str]()
        for statement in reversed(view.statements[1:]):
            value = getattr(statement, "value", None)
            if value is None or not view.reached(statement):
                continue
            made, used = _names(statement, ast.Store), _names(statement, ast.Load)
            in_loop = any(isinstance(node, LOOPS) for node in view.around(statement))
            flows = bool(made & vouched) and not in_loop
            vouched -= made
            if flows:
                self._costs[statement] += 1.5
            if flows or (self._is_right(value) and not isinstance(value, ast.Name)):
                vouched |= used
            elif self._right and digests(view.values(value), rare=True):
                inputs = [
                    n for n in ast.walk(value) if isinstance(n, ast.Name) and n in view.number
                ]
                rare = [n for n in inputs if digests(view.values(n), rare=True)]
                if rare and not self._is_right(value):
                    self._costs[statement] += -0.8 if all(map(self._is_right, rare)) else 0.3

    def _is_rightly_made(self, node: ast.AST) -> bool:
        """A right value that is only named or handed on may still be in the wrong place."""
        if not self._is_right(node) or isinstance(node, ast.Name):
            return False
        view, subject = self._view, subject_of(self._view, node)
        if len(view.values(node)) == 1 and any(isinstance(n, LOOPS) for n in view.around(node)):
            return False  # it may be right in the first turn only, and stand still
        return subject is None or view.values(subject) != view.values(node)

    def _is_right(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.expr):
            return False
        rare = digests(self._view.values(node), rare=True)
        return bool(rare) and rare <= self._right


def _cuts_the_graph(node: ast.AST) -> bool:
    return callee_of(node) == "detach" or getattr(node, "attr", "") == "data"


@functools.lru_cache(maxsize=1024)
def _names(statement: Any, context: type) -> set[str]:
    """Those of its own line, not of the block that it heads."""
    parts = [v for f, v in ast.iter_fields(statement) if f not in ("body", "orelse", "handlers")]
    roots = [n for part in parts for n in (part if isinstance(part, list) else [part])]
    nodes = (n for root in roots if isinstance(root, ast.AST) for n in ast.walk(root))
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, context)}
