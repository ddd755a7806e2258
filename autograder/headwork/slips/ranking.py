"""All the edits of some functions, the likeliest first.

An edit's own cost says how natural it is. To that we add how unlikely its place is, given where
the failing test went and what it worked out on the way.
"""

import ast
import functools
import heapq
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from headwork.slips.edits import Edit, Edits, Kind, Later
from headwork.slips.leaves import leaf_edits
from headwork.slips.operations import operation_edits
from headwork.slips.pieces import piece_edits
from headwork.slips.statements import LOOPS, statement_edits
from headwork.slips.steps import step_edits
from headwork.slips.units import Unit
from headwork.slips.view import View, digests, tokens
from headwork.slips.vocabulary import Vocabulary
from headwork.trace import Crash, Trace, Watched

MAX_CODE = 12_000  # characters in all the functions together
MAX_EDITS = 60_000
_ASSIGNMENT = re.compile(r"^(\w+ = |return )(.+)$")
# Steps that change only a result's form, and steps that change only its values.
_FORM = {"item", "tolist", "squeeze", "unsqueeze", "flatten", "contiguous", "to", "float", "long"}
_FORM |= {"bool", "detach", "tuple", "str", "len", "range", "enumerate", "weight", "values"}
_VALUES = {"sqrt", "exp", "log", "relu", "tanh", "abs", "sigmoid", "nan_to_num", "flip", "tril"}
_VALUES |= {"triu", "softmax", "log_softmax", "clone", "detach"}
_MOVES = (Kind.ORDER, Kind.INDENTATION)


class Candidate(NamedTuple):
    cost: float
    unit: int
    edit: Edit
    view: View

    @property
    def text(self) -> str:
        return self.view.text[: self.edit.start] + self.edit.text + self.view.text[self.edit.end :]

    def noting(self, function: str) -> str:
        """Its text, with the value of the edited statement passed through a function."""
        view, edit = self.view, self.edit
        value = getattr(view.statement_of(edit.node), "value", None)
        start, end = view.span(value) if value else (0, 0)
        if isinstance(edit.node, ast.stmt) and not edit.missing and edit.kind not in _MOVES:
            return _ASSIGNMENT.sub(rf"\1{function}((\2))", edit.text, 1).join(
                (view.text[: edit.start], view.text[edit.end :])
            )
        if edit.missing or not start <= edit.start <= edit.end <= end:
            return self.text
        inner = view.text[start : edit.start] + edit.text + view.text[edit.end : end]
        return f"{view.text[:start]}{function}(({inner})){view.text[end:]}"


@dataclass(frozen=True)
class Evidence:
    """Runs of the student's code, and the reference's on the first of them."""

    failing: Trace
    also_failing: Sequence[Trace] = ()
    passing: Sequence[Trace] = ()
    reference: Sequence[View] = ()
    has_the_form: bool = False  # the result has the right types and shapes, and wrong values
    hints: Collection[str] = ()  # words that the repair is likely to hold


def worked_out(functions: Sequence[Watched]) -> set[str]:
    """The digests of all the rare values that were seen."""
    return {
        value.digest
        for watched in functions
        for values in (
            *watched.values.values(),
            *(v for s in watched.scopes.values() for v in s.values()),
        )
        for value in values
        if value.rare
    }


def candidates(units: Sequence[Unit], evidence: Evidence, right: set[str]) -> Iterator[Candidate]:
    """``right`` holds the digests of what the reference worked out."""
    own = [View(*pair) for pair in zip(units, evidence.failing.functions, strict=True)]
    words = Vocabulary(own, evidence.reference, evidence.failing.crash)
    seen = worked_out(evidence.failing.functions)
    queue: list[tuple[float, int, int, Edit | Later]] = []
    aims, order = {}, itertools.count()

    def add(number: int, edits: Iterable[Edit | Later]) -> None:
        for edit in edits:
            cost = edit.cost + aims[number].at(edit) - _promise(own[number], edit, words, evidence)
            heapq.heappush(queue, (round(cost, 3), next(order), number, edit))

    room = MAX_CODE
    for number, view in enumerate(own):
        reached = not view.unit.name or any(map(view.reached, view.statements[1:]))
        if reached and (room := room - len(view.text)) >= 0:
            aims[number] = _Aim(view, number, evidence, right)
            add(number, _edits(view, own, evidence.reference, seen, words))
    while queue and next(order) < MAX_EDITS:
        cost, _, number, edit = heapq.heappop(queue)
        if isinstance(edit, Later):
            add(number, edit.edits())
        else:
            yield Candidate(cost, number, edit, own[number])


def _edits(
    view: View, own: Sequence[View], reference: Sequence[View], seen: set[str], words: Vocabulary
) -> Edits:
    for node in view.expressions:
        if view.reached(node):
            yield from leaf_edits(view, node, words)
            yield from operation_edits(view, node, words)
            yield Later(2, node, "", functools.partial(step_edits, view, node, words), wraps=True)
    for node in view.statements:
        yield from statement_edits(view, node, words)
    counterpart = [each for each in reference if each.unit.name == view.unit.name]
    for source in counterpart or reference:
        yield from piece_edits(view, source, seen, words)
    for source in own:
        yield Later(5, view.tree, "", functools.partial(piece_edits, view, source, seen, words))


def _promise(view: View, edit: Edit | Later, words: Vocabulary, evidence: Evidence) -> float:
    """For bringing in what the code leaves unused, or what the reference has and it lacks. Less
    for being long, for dropping a variable's only use, or for not fitting the symptom.
    """
    new, promise = set(tokens(edit.text)), 0.0
    if isinstance(edit, Edit):
        before = tokens(view.text[edit.start : edit.end])
        promise -= 0.15 * min(max(len(tokens(edit.text)) - len(before) - 1, 0), 8)
        promise -= 1.0 * bool(words.used_once.intersection(before) - new)
        new.difference_update(before)
        if edit.wraps and not edit.missing and new.isdisjoint(evidence.hints):
            promise -= 2.0 * bool(new & (_FORM if evidence.has_the_form else _VALUES))
    if new & words.unused:
        promise += 1.4
    if not new.isdisjoint(evidence.hints):
        promise += 2.0
    return promise + (0.8 if new & words.lacking else 0.4 if new & words.scarce else 0)


class _Aim:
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
            moves = isinstance(edit, Edit) and edit.kind in _MOVES
            cost = self._costs[edit.node] * (edit.node is not self._view.tree)
            return min(max(cost, -0.8), 0.5) if edit.missing or moves else cost
        if key not in self._cleared:
            within = [edit.node] * (not edit.wraps) + list(self._view.around(edit.node))
            self._cleared[key] = 2.2 * any(map(self._is_right, within))
            self._cleared[key] += min(self._nodes.get(n, 0) for n in (edit.node, *within[:2]))
            statement = self._view.statement_of(edit.node)
            places = [statement]
            if edit.wraps and isinstance(self._view.parent[edit.node], ast.Assign):
                places += self._next_use(statement)  # a step added here or there is the same step
            self._cleared[key] += min(self._costs[place] for place in places)
        return self._cleared[key]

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

    def _is_right(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.expr):
            return False
        rare = digests(self._view.values(node), rare=True)
        return bool(rare) and rare <= self._right


@functools.lru_cache(maxsize=1024)
def _names(statement: Any, context: type) -> set[str]:
    """Those of its own line, not of the block that it heads."""
    parts = [v for f, v in ast.iter_fields(statement) if f not in ("body", "orelse", "handlers")]
    roots = [n for part in parts for n in (part if isinstance(part, list) else [part])]
    nodes = (n for root in roots if isinstance(root, ast.AST) for n in ast.walk(root))
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, context)}
