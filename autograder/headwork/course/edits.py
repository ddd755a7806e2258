"""Edits that quote a definition's code, and survive a change of its layout or of its local names.

A quote is an expression or a run of statements, and is matched on the syntax tree. In it ``_``,
``_2`` and so on stand for any expression or any whole block. Its replacement may use those, and
``_0`` for all that was quoted.
"""

import ast
import builtins
import copy
import functools
import re
import textwrap
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

_WILDCARD = re.compile(r"_\d*")
_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_NAME_FIELD = {ast.Name: "id", ast.arg: "arg", ast.FunctionDef: "name"}
_IGNORED = ("ctx", "annotation", "returns", "kind", "type_comment")


class EditError(ValueError):
    """Its message completes a sentence that begins with a mistake's name."""


@dataclass(frozen=True, eq=False)
class _Scope:
    names: frozenset[str]
    parameters: frozenset[str]  # of an exercise; a contract fixes these


Meanings = dict[tuple[_Scope, str], str]
"""For a local as the quotes call it, what the definition calls it now."""


@dataclass
class _Match:
    nodes: list[ast.AST]
    meanings: Meanings = field(default_factory=dict)
    wildcards: dict[str, Any] = field(default_factory=dict)

    @property
    def renames(self) -> int:
        return sum(quoted != actual for (_, quoted), actual in self.meanings.items())

    def agrees_with(self, known: Meanings) -> bool:
        return all(_fits(known, *key, actual) for key, actual in self.meanings.items())


class Quoted:
    """A definition, and the place in it of each quote.

    The quotes are read together. After a renaming, those that fit only one place show what the old
    names have become, which in turn places the others. Of several places, those in the
    methods that students write come before those in the ``given`` ones.
    """

    def __init__(
        self,
        definition: str,
        outer_names: Collection[str],
        quotes: Iterable[str],
        given: Collection[str] = (),
    ) -> None:
        self._lines = definition.splitlines(keepends=True)
        self._tree = _Plain().visit(ast.parse(definition).body[0])
        self._outer = {*outer_names, *vars(builtins)}
        self._scopes: dict[ast.AST, tuple[_Scope, ...]] = {}  # around each node, innermost first
        self._blocks: list[list[ast.AST]] = [[self._tree]]
        self._survey(self._tree, ())
        self._meanings: Meanings = {}
        self._places = {quote: list(self._matches(quote)) for quote in dict.fromkeys(quotes)}
        self._narrow()
        methods = (part for part in self._tree.body if getattr(part, "name", None) in given)
        handed = {node for method in methods for node in ast.walk(method)}
        for quote, found in self._places.items():
            self._places[quote] = [m for m in found if m.nodes[0] not in handed] or found

    def check(self, edits: Mapping[str, str]) -> None:
        self._replacements(edits)

    def edited(self, edits: Mapping[str, str]) -> str:
        """The definition after these edits. The functions that they leave alone keep their text."""
        pending, lines = self._replacements(edits), self._lines.copy()
        parts = self._tree.body if isinstance(self._tree, ast.ClassDef) else [self._tree]
        for old in reversed(parts):
            waiting = len(pending)
            new = self._rebuilt([old], pending)
            if len(pending) < waiting:
                start, new = _kept_head(old, new, lines)
                indent = re.match(r"\s*", lines[start])
                code = "".join(f"{ast.unparse(ast.fix_missing_locations(n))}\n" for n in new)
                lines[start : old.end_lineno] = [textwrap.indent(code, indent[0] if indent else "")]
        if pending:
            raise EditError("has edits that overlap; make them one edit")
        return "".join(lines)

    def translated(self, code: str, quote: str) -> str:
        """Text that speaks of the code at ``quote``, with the locals' present names."""
        names = next(map(self._names_at, self._places.get(quote, ())), {})
        return re.sub(r"""(?<![\w.'"])\w+(?![\w=])""", lambda m: names.get(m[0], m[0]), code)

    # Finding

    def _survey(self, node: ast.AST, scopes: tuple[_Scope, ...]) -> None:
        self._scopes[node] = scopes
        if isinstance(node, _SCOPES):
            own = [a.arg for a in ast.walk(getattr(node, "args", ast.Pass())) if type(a) is ast.arg]
            scope = _Scope(frozenset([*own, *_bound_in(node)]), frozenset(() if scopes else own))
            scopes = (scope, *scopes)
        for _, value in _fields(node):
            children = value if isinstance(value, list) else [value]
            if children and isinstance(children[0], ast.stmt):
                self._blocks.append(children)
            for child in children:
                if isinstance(child, ast.AST):
                    self._survey(child, scopes)
        if isinstance(getattr(node, "generators", None), list):
            # A comprehension's first iterable is worked out in the scope around it.
            self._survey(vars(node)["generators"][0].iter, scopes[1:])

    def _matches(self, quote: str) -> Iterator[_Match]:
        try:
            pattern: list[Any] = _parsed(quote)
        except EditError:
            return
        if len(pattern) == 1 and isinstance(pattern[0], ast.Expr):
            pattern = [pattern[0].value]
            runs = [[node] for node in self._scopes if type(node) is type(pattern[0])]
        else:
            runs = [b[n : n + len(pattern)] for b in self._blocks for n in range(len(b))]
        for run in runs:
            if self._same(pattern, run, match := _Match(run)):
                match.wildcards["_0"] = run if isinstance(run[0], ast.stmt) else run[0]
                yield match

    def _same(self, pattern: Any, node: Any, match: _Match) -> bool:
        if (name := _wildcard(pattern)) and isinstance(node, ast.expr | list):
            return _dump(match.wildcards.setdefault(name, node)) == _dump(node)
        if type(pattern) is not type(node):
            return False
        if isinstance(pattern, list):
            pairs = zip(pattern, node, strict=True)
            return len(pattern) == len(node) and all(self._same(*pair, match) for pair in pairs)
        if not isinstance(pattern, ast.AST):
            return bool(pattern == node)
        return all(
            self._same_name(value, node, match)
            if name == _NAME_FIELD.get(type(node))
            else self._same(value, getattr(node, name), match)
            for name, value in _fields(pattern)
        )

    def _same_name(self, quoted: str, node: ast.AST, match: _Match) -> bool:
        actual, scopes = getattr(node, _NAME_FIELD[type(node)]), self._scopes[node]
        scope = next((each for each in scopes if actual in each.names), None)
        if scope is None:
            return bool(quoted == actual)
        if quoted != actual and (quoted in self._outer or quoted in scopes[-1].parameters):
            return False
        fits = _fits(match.meanings, scope, quoted, actual)
        match.meanings[scope, quoted] = actual
        return fits

    def _narrow(self) -> None:
        """Leave each quote the places that agree with what the other quotes show."""
        places = self._places
        literal = {quote: [m for m in found if not m.renames] for quote, found in places.items()}
        if all(literal[quote] or not places[quote] for quote in places):
            places.update(literal)
            return
        # Quotes that still fit to the letter go first, so that a stale one cannot mislead them.
        order = sorted(places, key=lambda quote: not literal[quote])
        while True:
            before = len(self._meanings)
            for quote in order:
                found = places[quote] = [m for m in places[quote] if m.agrees_with(self._meanings)]
                for key, actual in found[0].meanings.items() if found else ():
                    if all(match.meanings.get(key) == actual for match in found):
                        self._meanings[key] = actual
            if len(self._meanings) == before and not self._keep_names(order):
                return

    def _keep_names(self, quotes: list[str]) -> bool:
        """Where nothing else decides, a name that is still there means what it did."""
        for quote in quotes:
            found = self._places[quote]
            if len(found) > 1:
                fewest = min(match.renames for match in found)
                self._places[quote] = [match for match in found if match.renames == fewest]
                if len(self._places[quote]) < len(found):
                    return True
        return False

    # Replacing

    def _names_at(self, match: _Match) -> dict[str, str]:
        names = {quoted: actual for (_, quoted), actual in match.meanings.items()}
        for scope in reversed(self._scopes[match.nodes[0]]):
            names |= {q: actual for (home, q), actual in self._meanings.items() if home is scope}
        return names

    def _replacements(self, edits: Mapping[str, str]) -> dict[ast.AST, tuple[_Match, list[Any]]]:
        """For the first node of each place, the match and the code that takes its place."""
        codes = {quote: _parsed(new) for quote, new in edits.items()}
        own = {name for code in codes.values() for name in _bound_anywhere(code)}
        replacements = {}
        for quote, code in codes.items():
            match = self._place_of(quote, code)
            names = self._names_at(match)
            visible = {name for scope in self._scopes[match.nodes[0]] for name in scope.names}
            # An edit's own variables must not collide with the solution's new names.
            names |= {name: f"{name}_" for name in own & set(names.values()) - names.keys()}
            known = self._outer | visible | own | names.keys() | match.wildcards.keys()
            for node in (part for statement in code for part in ast.walk(statement)):
                if attribute := _NAME_FIELD.get(type(node)):
                    if (name := getattr(node, attribute)) not in known:
                        raise EditError(f"uses {name}, which is not defined there; correct it")
                    setattr(node, attribute, names.get(name, name))
            if name := _misplaced_block(code, match):
                raise EditError(f"uses {name} as a value, but it stands for statements; correct it")
            if match.nodes[0] in replacements:
                raise EditError("has edits that overlap; make them one edit")
            replacements[match.nodes[0]] = match, code
        return replacements

    def _place_of(self, quote: str, code: list[ast.stmt]) -> _Match:
        if not _parsed(quote) or len(found := self._places[quote]) != 1:
            count = len(self._places[quote])
            raise EditError(
                f"edits {quote!r}, which occurs {count} times; quote code that occurs once"
            )
        [match] = found
        if isinstance(match.nodes[0], ast.stmt):
            return match
        for statement in self._scopes:
            if isinstance(statement, ast.Expr) and statement.value is match.nodes[0]:
                return _Match([statement], match.meanings, match.wildcards)
        if len(code) != 1 or not isinstance(code[0], ast.Expr):
            raise EditError(
                f"puts no expression in the place of {quote!r}; quote a whole statement"
            )
        return match

    def _rebuilt(self, value: Any, pending: dict[ast.AST, Any], match: _Match | None = None) -> Any:
        """A copy with the edits made. Inside an edit's own code, ``match`` fills its wildcards."""
        if match and (name := _wildcard(value)) in match.wildcards:
            filling = self._rebuilt(match.wildcards[name], pending)
            return (
                filling if type(filling) is list or type(value) is not list else [ast.Expr(filling)]
            )
        if isinstance(value, list):
            items: list[Any] = []
            rest = value.copy()
            while rest:
                if isinstance(rest[0], ast.stmt) and rest[0] in pending:
                    found, code = pending.pop(rest[0])
                    items += self._rebuilt(code, pending, found) or [ast.Pass()]
                    del rest[: len(found.nodes)]
                elif match and _wildcard(rest[:1]) in match.wildcards:
                    items += self._rebuilt([rest.pop(0)], pending, match)
                else:
                    items.append(self._rebuilt(rest.pop(0), pending, match))
            return items
        if not isinstance(value, ast.AST):
            return value
        if value in pending:
            found, [statement] = pending.pop(value)
            return self._rebuilt(statement.value, pending, found)
        node = copy.copy(value)
        for name, child in _fields(value):
            setattr(node, name, self._rebuilt(child, pending, match))
        return node


@functools.lru_cache(maxsize=16)
def names_of(module: ast.Module) -> frozenset[str]:
    """What a module defines or imports."""
    return frozenset(_bound_in(module))


class _Plain(ast.NodeTransformer):
    """A local's annotation makes no difference."""

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if node.value is None:
            return node
        return ast.copy_location(ast.Assign([node.target], node.value), node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        node.body = [n if isinstance(n, ast.AnnAssign) else self.visit(n) for n in node.body]
        return node


def _parsed(code: str) -> list[ast.stmt]:
    try:
        tree = ast.parse(textwrap.dedent(code))
    except (SyntaxError, ValueError):
        raise EditError(f"has {code!r}, which is not Python; write whole code") from None
    return (_Plain().visit(tree) if ":" in code else tree).body


def _kept_head(old: ast.stmt, new: list[Any], lines: list[str]) -> tuple[int, list[Any]]:
    """The first line to write again, and what to write. A signature stays as it was laid out."""
    start = min(part.lineno for part in (old, *getattr(old, "decorator_list", ()))) - 1
    if isinstance(old, ast.FunctionDef) and len(new) == 1 and isinstance(new[0], ast.FunctionDef):
        body = new[0].body = new[0].body[ast.get_docstring(new[0]) is not None :]
        first = old.body[0]
        heads = [_dump([each.args, each.decorator_list]) for each in (old, new[0])]
        if heads[0] == heads[1] and not lines[first.lineno - 1][: first.col_offset].strip():
            return first.lineno - 1, body
    return start, new


def _fits(known: Meanings, scope: _Scope, quoted: str, actual: str) -> bool:
    """Whether a name may mean this local. Two names never mean the same one."""
    if (scope, quoted) in known:
        return known[scope, quoted] == actual
    return not any(home is scope and name == actual for (home, _), name in known.items())


def _wildcard(pattern: Any) -> str:
    match pattern:
        case ast.Name(id=name) | [ast.Expr(value=ast.Name(id=name))] if _WILDCARD.fullmatch(name):
            return name
    return ""


def _misplaced_block(code: list[ast.stmt], match: _Match) -> str | None:
    nodes = [node for statement in code for node in ast.walk(statement)]
    alone = {node.value for node in nodes if isinstance(node, ast.Expr)}
    names = (_wildcard(node) for node in nodes if node not in alone)
    return next((name for name in names if isinstance(match.wildcards.get(name), list)), None)


def _fields(node: ast.AST) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in ast.iter_fields(node) if name not in _IGNORED]


def _dump(value: Any) -> str:
    return str([*map(_dump, value)]) if isinstance(value, list) else ast.unparse(value)


def _binds(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    return getattr(node, "arg" if isinstance(node, ast.arg) else "name", None)


def _bound_in(scope: ast.AST) -> Iterator[str]:
    for child in ast.iter_child_nodes(scope):
        if name := _binds(child):
            yield name
        if not isinstance(child, (*_SCOPES, ast.ClassDef)):
            yield from _bound_in(child)


def _bound_anywhere(code: list[ast.stmt]) -> Iterator[str]:
    return filter(None, (_binds(node) for statement in code for node in ast.walk(statement)))
