"""Edits made of pieces of other code: the reference's, or the student's own from elsewhere."""

import ast
import functools
from collections import Counter
from collections.abc import Iterator
from typing import Any

from headwork.slips.edits import Edit, Edits, Kind, Later
from headwork.slips.statements import LOOPS, gaps
from headwork.slips.steps import placing
from headwork.slips.translation import HOLE, Translator
from headwork.slips.view import (
    TENSORS,
    View,
    callee_of,
    digests,
    number_in,
    tokens,
)
from headwork.slips.vocabulary import Vocabulary
from headwork.trace import Sort

MAX_PIECE = 130  # characters
REPLACING = 4.2  # the least that it costs to exchange an expression for a piece


def piece_edits(view: View, source: View, seen: set[str], words: Vocabulary) -> Edits:
    """``seen`` holds the digests of all that the student's code did work out."""
    borrowed = _Borrowed(view, source, seen, words)
    for statement in view.statements:
        if statement is not view.tree and view.reached(statement):
            yield from borrowed.within(statement)
            if borrowed.foreign:
                yield Later(
                    3.7, statement, "", functools.partial(borrowed.beside, statement), True, True
                )


class _Borrowed:
    def __init__(self, view: View, source: View, seen: set[str], words: Vocabulary) -> None:
        self.view, self.source, self.words = view, source, words
        self.foreign = source not in (*words.functions.values(), *words.methods.values())
        self._seen, self._translator = seen, Translator(view, source, self.foreign)
        self._parts: dict[Any, list[Any]] = {}
        for node in view.expressions:
            if view.is_loaded(node) and view.sort(node) not in (Sort.PACKAGE, Sort.MODULE):
                self._parts.setdefault(view.statement_of(node), []).append(node)
        self._pieces = [
            (node, self._doubt(node))
            for node in source.expressions
            if source.is_loaded(node)
            and not isinstance(node, ast.Name | ast.Constant)
            and number_in(node) is None
            and len(source.source(node)) <= MAX_PIECE
            and source.statement_of(node) is not source.tree
        ]

    def _doubt(self, piece: Any) -> float:
        """A piece is likely to be what is missing if the student's code never got its value."""
        if not self.foreign:
            return 2.5
        words = set(tokens(self.source.source(piece)))
        own = callee_of(piece) or getattr(piece, "attr", "")
        wanted = own in self.words.lacking | self.words.scarce | self.words.unused
        rare = digests(self.source.values(piece), rare=True)
        if rare and rare <= self._seen:
            return 1.0 if wanted else 4
        return 0 if wanted or words & self.words.unused else 0.8

    def within(self, statement: Any) -> Edits:
        nodes = self._parts.get(statement, ())
        if self.foreign and isinstance(statement, ast.If) and statement.orelse:
            yield Later(5.5, statement, "", functools.partial(self._for_else, statement))
        for piece, doubt in self._pieces:
            if doubt < 4 and nodes:
                edits = functools.partial(self._using, piece, doubt, nodes)
                yield Later(2.2 + doubt, statement, "", edits)

    def _for_else(self, statement: ast.If) -> Edits:
        """An ``else`` that takes in more than it should."""
        view = self.view
        start = view.text.find(
            "else:", view.span(statement.body[-1])[1], view.span(statement.orelse[0])[0]
        )
        for piece, _ in self._pieces if start >= 0 else ():
            if self.source.is_condition(piece):
                for guess, text in self._translator.rendered(piece, view.variables(statement)):
                    edit = f"elif {text}:"
                    yield Edit(
                        5.5 + guess, Kind.CONDITION, statement, start, start + 5, edit, start
                    )

    def _using(self, piece: Any, doubt: float, nodes: list[Any]) -> Edits:
        view, source = self.view, self.source
        text, theirs = source.source(piece), source.sort(piece)
        skeleton = _skeleton(source, piece)
        for node in nodes:
            yield from self._wrapped(node, piece, doubt)
            if not self.foreign:
                continue
            if isinstance(node, ast.Call) and isinstance(piece, ast.Call):
                yield from self._with_arguments(node, piece)
            conditions = view.is_condition(node) and source.is_condition(piece)
            mine = view.sort(node)
            both_tensors = mine in TENSORS and theirs in TENSORS
            if conditions or mine is theirs or both_tensors or None in (mine, theirs):
                own = _skeleton(view, node)
                least = 0.35 * len(skeleton - own) + 0.3 * len(own - skeleton)
                edits = functools.partial(self._replaced, node, piece, doubt, conditions)
                yield Later(
                    REPLACING + doubt + (min(least, 1.2) if conditions else least),
                    node,
                    text,
                    edits,
                )

    def _replaced(self, node: Any, piece: Any, doubt: float, conditions: bool) -> Edits:
        view, old = self.view, _bag(self.view.source(node))
        # Most of the reference in place of the student's own idea is no repair of it.
        whole = len(_skeleton(self.source, piece)) >= 0.6 * len(
            _skeleton(self.source, self.source.tree)
        )
        for guess, text in self._translator.rendered(piece, view.variables(node)):
            new = _bag(text)
            added, removed, kept = len(new - old), len(old - new), len(old & new)
            cost = REPLACING + doubt + guess + 0.35 * added + 0.3 * removed + 1.2 * (not kept)
            if added + removed and not (whole and added > 2):
                kind = Kind.CONDITION if conditions else Kind.EXPRESSION
                yield view.replacing(node, text, cost, kind if removed else Kind.FORGOTTEN)
            if conditions and not isinstance(view.parent[node], ast.BoolOp):
                for form in ("({1}) and {0}", "{0} or ({1})"):
                    joined = form.format(view.operand(node), text)
                    yield view.replacing(node, joined, 5.4 + doubt + guess, Kind.CONDITION)

    def _wrapped(self, node: Any, piece: Any, doubt: float) -> Edits:
        """Do to the student's value what the piece does to one of its operands."""
        view, source = self.view, self.source
        for depth, operand in _operands(source, piece):
            if source.sort(operand) is not view.sort(node) or isinstance(node, ast.Constant):
                continue
            values, theirs = view.values(node), source.values(operand)
            if self.foreign and digests(values, rare=True) & digests(theirs, rare=True):
                cost = 3.4
            else:
                cost = 4.4 if values[0].shape == theirs[0].shape else 5.2
                cost += 0.6 * (not theirs[0].shape and not digests(values) & digests(theirs))
            cost += doubt + 0.9 * depth + placing(view, node)
            (start, end), (first, last) = source.span(piece), source.span(operand)
            step = f"{source.text[start:first]} {source.text[last:end]}"
            edits = functools.partial(self._wrap, node, piece, operand, cost)
            yield Later(cost, node, step, edits, wraps=True)

    def _wrap(self, node: Any, piece: Any, operand: Any, cost: float) -> Edits:
        for guess, text in self._translator.rendered(piece, self.view.variables(node), operand):
            step = text.replace(HOLE, self.view.operand(node))
            yield self.view.replacing(node, step, cost + guess, Kind.FORGOTTEN, wraps=True)

    def _with_arguments(self, node: Any, piece: Any) -> Iterator[Edit]:
        view, same = self.view, callee_of(node) == callee_of(piece)
        end = view.span(node)[1] - 1
        comma = ", " if node.args or node.keywords else ""
        taken = {keyword.arg for keyword in node.keywords}
        extras = [(f"{k.arg}=", k.value) for k in piece.keywords if k.arg and k.arg not in taken]
        if same and not node.keywords:
            extras += [("", each) for each in piece.args[len(node.args) :][:1]]
        for prefix, value in extras:
            if same or prefix[:-1] in self.words.lacking | self.words.scarce:
                for guess, text in self._translator.rendered(value, view.variables(node)):
                    cost = (2.8 if same else 6) + guess
                    yield Edit(cost, Kind.ARGUMENT, node, end, end, comma + prefix + text, end - 1)

    def beside(self, statement: Any) -> Edits:
        """A statement of the reference's, where the student's code has come about as far."""
        view, source = self.view, self.source
        depth = sum(isinstance(each, LOOPS) for each in view.around(statement))
        for after in gaps(view, statement):
            progress = (view.statements.index(statement) + after) / len(view.statements)
            for piece, doubt in self._statements:
                if isinstance(piece, ast.Return) and (not after or self._returns_later(statement)):
                    continue
                theirs = sum(isinstance(each, LOOPS) for each in source.around(piece))
                cost = 4.4 + doubt + 1.2 * abs(depth - theirs)
                cost += 0.8 * (view.unit.name != source.unit.name)
                cost += 2.5 * abs(
                    progress - source.statements.index(piece) / len(source.statements)
                )
                cost -= 0.7 * self._follows(piece, statement, after)
                edits = functools.partial(self._insert, statement, after, piece, cost)
                yield Later(cost, statement, source.source(piece), edits, True, True)

    def _insert(self, statement: Any, after: bool, piece: Any, cost: float) -> Edits:
        variables = self.view.after(statement) if after else self.view.variables(statement)
        for guess, text in self._translator.rendered(piece, variables):
            if not self._overrides(text, statement, after):
                yield self.view.inserting(statement, after, text, cost + guess)

    def _returns_later(self, statement: Any) -> bool:
        return self.view.block_of(statement)[-1] is not statement

    def _overrides(self, added: str, beside: Any, after: bool) -> bool:
        """Whether it would only throw away what an earlier statement of the student's made. That
        statement is then the one with the slip.
        """
        name, equals, value = added.partition(" = ")
        if not equals or not name.isidentifier() or name in tokens(value):
            return False
        block = self.view.block_of(beside)
        for earlier in reversed(block[: block.index(beside) + after]):
            text = self.view.source(earlier)
            if name in tokens(text):
                return text.startswith(f"{name} = ")
        return False

    def _follows(self, piece: Any, statement: Any, after: bool) -> bool:
        """Whether the gap lies between statements like the piece's own neighbours."""
        theirs, mine = self.source.block_of(piece), self.view.block_of(statement)
        place, gap = theirs.index(piece), mine.index(statement) + after
        pairs = [(place - 1, gap - 1), (place + 1, gap)]
        return any(
            _operations(theirs[there]) & _operations(mine[here])
            for there, here in pairs
            if 0 <= there < len(theirs) and 0 <= here < len(mine)
        )

    @functools.cached_property
    def _statements(self) -> list[tuple[Any, float]]:
        found, source, words = [], self.source, self.words
        for node in source.statements:
            text = source.source(node)
            if node is source.tree or text.startswith("elif") or text.count("\n") > 1:
                continue
            if len(text) <= MAX_PIECE and not isinstance(node, ast.FunctionDef | ast.Pass):
                wanted = set(tokens(text)) & (words.lacking | words.unused | words.scarce)
                value = getattr(node, "value", None)
                rare = digests(source.values(value), rare=True) if value else set()
                doubt = 0 if wanted else 3 if rare and rare <= self._seen else 1
                found.append((node, doubt + 1.5 * self._has_its_like(node)))
        return found

    def _has_its_like(self, piece: Any) -> bool:
        theirs = _skeleton(self.source, piece)
        own = (_skeleton(self.view, each) for each in self.view.statements[1:])
        return len(theirs) > 3 and any(len(theirs & m) >= 0.5 * len(theirs | m) for m in own)


@functools.lru_cache(maxsize=2048)
def _operands(source: View, piece: Any) -> list[tuple[int, Any]]:
    """What a piece works on, and what those work on in turn."""

    def direct(node: Any) -> list[Any]:
        parts = [
            getattr(n, "value", n) if source.is_callee(n) or isinstance(n, ast.Starred) else n
            for n in ast.iter_child_nodes(node)
            if isinstance(n, ast.expr)
        ]
        data = (p for p in parts if source.is_loaded(p) and not isinstance(p, ast.Constant))
        return [part for part in data if source.sort(part) not in (None, Sort.PACKAGE, Sort.MODULE)]

    first = direct(piece)
    return [(0, part) for part in first] + [(1, inner) for part in first for inner in direct(part)]


@functools.lru_cache(maxsize=2048)
def _skeleton(view: View, node: Any) -> frozenset[tuple[str, int]]:
    """Its tokens, less those that name a variable."""
    text = (
        view.text.partition("\n")[2].replace("return ", "")
        if node is view.tree
        else view.source(node)
    )
    return frozenset(token for token in _bag(text) if token[0] not in view.locals)


@functools.lru_cache(maxsize=8192)
def _bag(text: str) -> frozenset[tuple[str, int]]:
    """Its tokens, as a set that can be subtracted."""
    counts = Counter(tokens(text))
    return frozenset((token, n) for token, count in counts.items() for n in range(count))


@functools.lru_cache(maxsize=2048)
def _operations(statement: ast.AST) -> set[str]:
    return {callee_of(node) for node in ast.walk(statement)} - {""}
