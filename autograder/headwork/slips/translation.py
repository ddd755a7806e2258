"""A piece of other code in the student's variables, matched by the values that they held."""

import ast
import heapq
import itertools
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from headwork.slips.leaves import PACKAGES, package
from headwork.slips.view import (
    NUMBERS,
    Variables,
    View,
    digests,
    sort_of,
)
from headwork.trace import Sort, Value

Rendering = tuple[float, str]  # what it costs to doubt the variables' match, and the text
HOLE = "□"


class Translator:
    def __init__(self, view: View, source: View, foreign: bool) -> None:
        """The pieces come from ``source``, which is ``foreign`` if it is the reference's."""
        self.view, self.source, self.foreign = view, source, foreign
        self._options: dict[tuple[str, ast.AST, int], list[Rendering]] = {}
        self._renderings: dict[tuple[ast.AST, ast.AST | None, int], list[Rendering]] = {}

    def rendered(self, piece: Any, variables: Variables, hole: Any = None) -> list[Rendering]:
        """The piece in the student's variables, in the few likeliest ways."""
        key = piece, hole, id(variables)
        if key not in self._renderings:
            self._renderings[key] = self._render(piece, variables, hole, 0)
        return self._renderings[key]

    def _render(self, piece: Any, variables: Variables, hole: Any, depth: int) -> list[Rendering]:
        source = self.source
        names = list(_free_names(piece, hole))
        distinct = {node.id: node for node in reversed(names)}
        choices = [self._stand_ins(node, variables, depth) for node in distinct.values()]
        combinations = itertools.islice(itertools.product(*choices), 200)
        found = []
        for chosen in heapq.nsmallest(5, combinations, key=lambda c: sum(g for g, _ in c)):
            texts = {name: text for name, (_, text) in zip(distinct, chosen, strict=True)}
            if len(set(texts.values())) < len(texts) and not isinstance(piece, ast.Assign):
                continue
            spans = [(source.span(node), texts[node.id]) for node in names]
            spans += [(source.span(hole), HOLE)] if hole else []
            (position, end), text = source.span(piece), ""
            for (start, stop), new in sorted(spans):
                text, position = text + source.text[position:start] + new, stop
            text += source.text[position:end]
            if "\n" in text:
                text = textwrap.dedent(" " * piece.col_offset + text)
            found.append((sum(guess for guess, _ in chosen), text))
        return [each for each in found if each[0] <= found[0][0] + 2]

    def _stand_ins(self, name: ast.Name, variables: Variables, depth: int) -> list[Rendering]:
        source, view = self.source, self.view
        if name.id not in source.locals or name.id == "self":
            return [(0, package(view, name.id) if name.id in PACKAGES else name.id)]
        if not self.foreign:
            return [(0, name.id)] if name.id in variables else []
        key = name.id, source.statement_of(name), id(variables)
        if key in self._options:
            return self._options[key]
        theirs = source.values(name) or source.all_variables.get(name.id, [])
        options = [
            (_distance(theirs, values) * (0.3 if other == name.id else 1), other)
            for other, values in variables.items()
            if other not in view.outer and other != "self"
        ]
        if isinstance(name.ctx, ast.Load) and depth < 2:
            for value in self._definitions(name):
                options += [
                    (guess + 0.9, f"({text})")
                    for guess, text in self._render(value, variables, None, depth + 1)[:2]
                ]
        self._options[key] = sorted(option for option in options if option[0] < 3)[:4]
        return self._options[key]

    def _definitions(self, name: ast.Name) -> list[ast.expr]:
        """The expression that last gave one of the reference's variables its value."""
        return [
            statement.value
            for statement in self.source.statements
            if isinstance(statement, ast.Assign) and statement.lineno < name.lineno
            if [getattr(target, "id", None) for target in statement.targets] == [name.id]
        ][-1:]


def _distance(theirs: Sequence[Value], mine: Sequence[Value]) -> float:
    """How unlikely it is that two variables play the same part."""
    first, second = sort_of(theirs), sort_of(mine)
    if first is None or second is None:
        return 2.2
    if first is not second:
        return 2.4 if Sort.NONE in (first, second) or {first, second} <= {*NUMBERS} else 9
    if digests(theirs, rare=True) & digests(mine, rare=True):
        return 0
    shared, either = digests(theirs) & digests(mine), digests(theirs) | digests(mine)
    if shared:
        return 1.1 - len(shared) / len(either)
    if first in (Sort.MODULE, Sort.OTHER, Sort.FUNCTION):
        return 0.5
    return 1.2 if theirs[0].shape == mine[0].shape and first is not Sort.INT else 1.9


def _free_names(
    node: ast.AST, hole: Any, bound: frozenset[str] = frozenset()
) -> Iterator[ast.Name]:
    if node is hole or isinstance(node, ast.JoinedStr):
        return
    if isinstance(node, ast.Name) and node.id not in bound:
        yield node
    heads = [part.target for part in getattr(node, "generators", ())]
    heads += [node.target] if isinstance(node, ast.For) else []
    bound |= {n.id for head in heads for n in ast.walk(head) if isinstance(n, ast.Name)}
    bound |= {each.arg for each in node.args.args} if isinstance(node, ast.Lambda) else set()
    for child in ast.iter_child_nodes(node):
        yield from _free_names(child, hole, bound)
