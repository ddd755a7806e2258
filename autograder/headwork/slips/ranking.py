"""All the edits of some functions, the likeliest first.

An edit's own cost says how natural it is. To that we add how unlikely its place is, given where
the failing test went and what it worked out on the way.
"""

import ast
import functools
import heapq
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from headwork.slips.aim import Aim, Evidence
from headwork.slips.edits import MOVES, Edit, Edits, Kind, Later
from headwork.slips.leaves import leaf_edits
from headwork.slips.operations import operation_edits
from headwork.slips.pieces import piece_edits
from headwork.slips.statements import statement_edits
from headwork.slips.steps import step_edits
from headwork.slips.style import MOST_IN_STYLE, Style
from headwork.slips.units import Unit
from headwork.slips.view import View, callee_of, tokens
from headwork.slips.vocabulary import Vocabulary
from headwork.trace import Watched

MAX_CODE = 12_000  # characters in all the functions together
MAX_EDITS, MAX_RIVALS = 60_000, 32
AIM_IN_A_TIE, STEP_IN_A_TIE, MARGIN = 0.3, 0.6, 0.2
FAR_FETCHED = 4.8
_ASSIGNMENT = re.compile(r"^(\w+ = |return )(.+)$")
# Steps that change only a result's form, and steps that change only its values.
_FORM = {"item", "tolist", "squeeze", "unsqueeze", "flatten", "contiguous", "to", "float", "long"}
_FORM |= {"bool", "detach", "tuple", "str", "len", "range", "enumerate", "weight", "values"}
_VALUES = {"sqrt", "exp", "log", "relu", "tanh", "abs", "sigmoid", "nan_to_num", "flip", "tril"}
_VALUES |= {"triu", "softmax", "log_softmax", "clone", "detach"}
_CASTS = {"dtype", "type_as"}


class Candidate(NamedTuple):
    cost: float
    unit: int
    edit: Edit
    view: View

    @property
    def text(self) -> str:
        return self.view.text[: self.edit.start] + self.edit.text + self.view.text[self.edit.end :]

    @property
    def statement(self) -> ast.stmt:
        return self.view.statement_of(self.edit.node)

    @property
    def kind(self) -> Kind:
        """Whatever is done to a cast, the student is best told that it is about a dtype."""
        view, edit = self.view, self.edit
        before = set(tokens(view.text[edit.start : edit.end]))
        parent = view.parent.get(edit.node)
        around = {getattr(parent, "attr", None), getattr(parent, "arg", None)}
        around.add(callee_of(parent or edit.node))
        words = before ^ set(tokens(edit.text)) | (around if edit.kind is Kind.VARIABLE else set())
        return Kind.DTYPE if words & _CASTS and not edit.missing else edit.kind

    @property
    def brings(self) -> set[str]:
        """The words and signs that it adds."""
        before = self.view.text[self.edit.start : self.edit.end]
        return set(tokens(self.edit.text)) - set(tokens(before))

    def is_like(self, other: "Candidate") -> bool:
        """Whether it is about the same edit, written another way."""
        same = self.edit.kind is other.edit.kind and self.edit.missing == other.edit.missing
        return same and self.brings == other.brings

    def noting(self, function: str) -> str:
        """Its text, with the value of the edited statement passed through a function."""
        view, edit = self.view, self.edit
        value = getattr(view.statement_of(edit.node), "value", None)
        start, end = view.span(value) if value else (0, 0)
        if edit.missing or (isinstance(edit.node, ast.stmt) and edit.kind in MOVES):
            return self.text
        if isinstance(edit.node, ast.stmt):
            return _ASSIGNMENT.sub(rf"\1{function}((\2))", edit.text, 1).join(
                (view.text[: edit.start], view.text[edit.end :])
            )
        if not start <= edit.start <= edit.end <= end:
            return self.text
        inner = view.text[start : edit.start] + edit.text + view.text[edit.end : end]
        return f"{view.text[:start]}{function}(({inner})){view.text[end:]}"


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


class Ranking:
    """An iterator over the edits. ``right`` holds the digests of what the reference worked out."""

    def __init__(self, units: Sequence[Unit], evidence: Evidence, right: set[str]) -> None:
        self._own = own = [View(*p) for p in zip(units, evidence.failing.functions, strict=True)]
        self._evidence = evidence
        self._words = Vocabulary(own, evidence.reference, evidence.failing.crash)
        self._queue: list[tuple[float, int, int, Edit | Later]] = []
        self._aims: dict[int, Aim] = {}
        self._extra: dict[ast.stmt, float] = {}
        self._order = itertools.count()
        seen, room = worked_out(evidence.failing.functions), MAX_CODE
        for number, view in enumerate(own):
            reached = not view.unit.name or any(map(view.reached, view.statements[1:]))
            if reached and (room := room - len(view.text)) >= 0:
                self._aims[number] = Aim(view, number, evidence, right)
                self._add(number, _edits(view, own, evidence.reference, seen, self._words))

    def __iter__(self) -> Iterator[Candidate]:
        while self._queue and next(self._order) < MAX_EDITS:
            cost, _, number, edit = heapq.heappop(self._queue)
            if isinstance(edit, Later):
                self._add(number, edit.edits())
            else:
                yield Candidate(cost, number, edit, self._own[number])

    def adjust(self, costs: Mapping[ast.stmt, float]) -> None:
        """From now on, the edits of these statements cost so much more."""
        if costs != self._extra:
            changes = {each: cost - self._extra.get(each, 0) for each, cost in costs.items()}
            self._extra = dict(costs)
            self._queue = [
                (cost + self._among(changes, unit, edit), order, unit, edit)
                for cost, order, unit, edit in self._queue
            ]
            heapq.heapify(self._queue)

    def rivals(self, found: Candidate, unsent: Iterable[Candidate]) -> list[Candidate]:
        """The untried edits that would undo a likelier slip than this one.

        The aim and the reference say what to try first, but little about two repairs that work.
        """
        style, place = Style(self._own), found.statement

        def plain(cost: float, edit: Edit | Later) -> float:
            return edit.cost + AIM_IN_A_TIE * (cost - edit.cost) + STEP_IN_A_TIE * edit.wraps

        def likelihood(each: Candidate) -> float:
            return plain(each.cost, each.edit) + style.of(each.view, each.edit)

        bound, rivals = likelihood(found) - MARGIN, list(unsent)
        while self._queue and next(self._order) < MAX_EDITS:
            cost, _, number, edit = self._queue.pop()
            elsewhere = self._own[number].statement_of(edit.node) is not place
            if elsewhere and plain(cost, edit) < bound + MOST_IN_STYLE * edit.wraps:
                if isinstance(edit, Later):
                    self._add(number, edit.edits())
                else:
                    rivals.append(Candidate(cost, number, edit, self._own[number]))
        ranked = sorted((likelihood(each), n) for n, each in enumerate(rivals))
        better = [
            (cost, rivals[n])
            for cost, n in ranked
            if cost < bound and (rivals[n].statement is not place or rivals[n].is_like(found))
        ]
        if all(each.statement is place for _, each in better):
            return []
        # A repair that is far-fetched has many rivals, and is the likeliest to lose to one.
        most = MAX_RIVALS * (1 if bound < FAR_FETCHED else 4)
        same_step = [n for n, (_, each) in enumerate(better) if each.brings >= found.brings]
        aimed = sorted(range(len(better)), key=lambda n: better[n][0] + better[n][1].cost)
        chosen = {*range(MAX_RIVALS // 2), *aimed[:most], *same_step[:MAX_RIVALS]}
        return [each for n, (_, each) in enumerate(better) if n in chosen]

    def _among(self, costs: Mapping[ast.stmt, float], unit: int, edit: Edit | Later) -> float:
        """How a statement's edits fared says nothing about what is missing beside it."""
        return 0 if edit.missing else costs.get(self._own[unit].statement_of(edit.node), 0)

    def _add(self, number: int, edits: Iterable[Edit | Later]) -> None:
        for edit in edits:
            cost = edit.cost + self._aims[number].at(edit)
            cost += self._among(self._extra, number, edit)
            cost -= _promise(self._own[number], edit, self._words, self._evidence)
            heapq.heappush(self._queue, (round(cost, 3), next(self._order), number, edit))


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
        dropped = words.used_once.intersection(before) - new
        promise -= 1.0 * any(before.count(name) == 1 for name in dropped)  # or a lambda bound it
        new.difference_update(before)
        if edit.wraps and not edit.missing and new.isdisjoint(evidence.hints):
            promise -= 2.0 * bool(new & (_FORM if evidence.has_the_form else _VALUES))
    if new & words.unused:
        promise += 1.4
    if not new.isdisjoint(evidence.hints):
        promise += 2.0
    return promise + (0.8 if new & words.lacking else 0.6 if new & words.scarce else 0)
