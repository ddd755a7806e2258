"""A unit together with what was seen while it ran: all that an edit is chosen from."""

import ast
import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from headwork.slips.edits import Edit, Kind
from headwork.slips.units import Offsets, Unit
from headwork.trace import Sort, Value, Watched

TENSORS = (Sort.FLOATS, Sort.INTS, Sort.BOOLS)
NUMBERS = (Sort.INT, Sort.FLOAT)
SEQUENCES = (Sort.LIST, Sort.TUPLE, Sort.STR, Sort.BYTES)
CONTAINERS = (*SEQUENCES, Sort.SET, Sort.DICT)
CALLABLES = (Sort.MODULE, Sort.FUNCTION)
Variables = dict[str, list[Value]]

_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.List, ast.ListComp, ast.JoinedStr)
_LITERALS = {bool: Sort.BOOL, int: Sort.INT, float: Sort.FLOAT, str: Sort.STR, bytes: Sort.BYTES}
_TOKEN = re.compile(r"'[^']*'|[\w.]*\d\.\d+|\w+|[-+*/%@&|^~<>=!]+|\[")


@functools.lru_cache(maxsize=16384)
def tokens(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(text))


class View:
    def __init__(self, unit: Unit, watched: Watched) -> None:
        self.unit, self.text, self.outer = unit, unit.text, watched.outer
        self.tree: Any = ast.parse(unit.text).body[0]
        nodes = list(ast.walk(self.tree))
        self.number = {node: number for number, node in enumerate(nodes)}
        self.parent: dict[ast.AST, Any] = {c: n for n in nodes for c in ast.iter_child_nodes(n)}
        self._watched, self._offset = watched, Offsets(unit.text)
        self._spans: dict[ast.AST, tuple[int, int]] = {}
        self._variables: dict[ast.AST, Variables] = {}
        self.values = functools.cache(self._values)
        self.sort = functools.cache(self._sort)
        self.after = functools.cache(self._after)
        self.busy = functools.cache(self._busy)
        self.statements: list[Any] = [n for n in _in_order(self.tree) if isinstance(n, ast.stmt)]
        self.expressions: list[Any] = [n for n in _in_order(self.tree) if isinstance(n, ast.expr)]

    # The text

    def span(self, node: Any) -> tuple[int, int]:
        if node not in self._spans:
            start = self._offset(node.lineno, node.col_offset)
            self._spans[node] = start, self._offset(node.end_lineno, node.end_col_offset)
        return self._spans[node]

    def source(self, node: ast.AST) -> str:
        start, end = self.span(node)
        return self.text[start:end]

    def operand(self, node: ast.AST) -> str:
        """Its source, in brackets unless it needs none."""
        return self.source(node) if isinstance(node, _ATOMS) else f"({self.source(node)})"

    def replacing(
        self, node: Any, text: str, cost: float, kind: Kind, *, at: Any = None, wraps: bool = False
    ) -> Edit:
        """``at`` is the part that changes, where the node may run over several lines."""
        start, end = self.span(node)
        bare = isinstance(node, ast.stmt | ast.Slice | ast.Starred | ast.keyword)
        bare |= isinstance(node, ast.Tuple) and self.text[start] != "("
        text = text if bare or text.isidentifier() else f"({text})"
        place = self.span(at)[0] if at else start
        if isinstance(at, ast.Attribute):
            place = self.span(at)[1] - 1
        return Edit(cost, kind, node, start, end, text, place, wraps)

    def inserting(self, beside: Any, after: bool, lines: str, cost: float) -> Edit:
        indent = " " * beside.col_offset
        text = lines.replace("\n", f"\n{indent}")
        start, end = self.span(beside)
        if after:
            return Edit(
                cost, Kind.FORGOTTEN, beside, end, end, f"\n{indent}{text}", end, True, True
            )
        return Edit(
            cost, Kind.FORGOTTEN, beside, start, start, f"{text}\n{indent}", start, True, True
        )

    # The structure

    def statement_of(self, node: ast.AST) -> Any:
        while not isinstance(node, ast.stmt):
            node = self.parent[node]
        return node

    def parts_of(self, statement: ast.AST) -> list[Any]:
        """The expressions of its own line."""
        return self._parts.get(statement, [])

    @functools.cached_property
    def _parts(self) -> dict[ast.AST, list[Any]]:
        found: dict[ast.AST, list[Any]] = {}
        for node in self.expressions:
            found.setdefault(self.statement_of(node), []).append(node)
        return found

    def around(self, node: ast.AST) -> Iterator[Any]:
        while node in self.parent:
            node = self.parent[node]
            yield node

    def block_of(self, statement: ast.stmt) -> list[Any]:
        fields = vars(self.parent.get(statement, statement)).values()
        return next((f for f in fields if isinstance(f, list) and statement in f), [statement])

    def is_loaded(self, node: ast.AST) -> bool:
        """Whether it is a value that something else could stand for."""
        plain = not isinstance(node, ast.Slice | ast.Starred) and not self.is_callee(node)
        indices = isinstance(node, ast.Tuple) and self.text[self.span(node)[0]] != "("
        indices &= isinstance(self.parent[node], ast.Subscript)
        return plain and not indices and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)

    def is_callee(self, node: ast.AST) -> bool:
        return getattr(self.parent[node], "func", None) is node

    def is_field(self, node: ast.AST) -> bool:
        """Whether it is an attribute of a record."""
        if not isinstance(node, ast.Attribute) or self.is_callee(node):
            return False
        return self.sort(node.value) in (Sort.TUPLE, Sort.OTHER)

    def is_condition(self, node: ast.AST) -> bool:
        parent = self.parent[node]
        if isinstance(parent, ast.BoolOp):
            return self.is_condition(parent)
        return getattr(parent, "test", None) is node or node in getattr(parent, "ifs", ())

    def _busy(self, statement: Any) -> int:
        """How many operations its own line holds."""
        whole = getattr(statement, "value", None) or getattr(statement, "test", None)
        operations = (ast.Call, ast.BinOp, ast.Subscript, ast.Compare)
        parts = ast.walk(whole or getattr(statement, "iter", statement))
        return sum(isinstance(part, operations) for part in parts)

    @functools.cached_property
    def parameters(self) -> list[str]:
        arguments = getattr(self.tree, "args", None)
        return [each.arg for each in (*arguments.args, *arguments.kwonlyargs)] if arguments else []

    @functools.cached_property
    def locals(self) -> set[str]:
        nodes = self.number
        stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        return stored | {node.arg for node in nodes if isinstance(node, ast.arg)}

    # What was seen

    def reached(self, node: ast.AST) -> bool:
        statement = self.statement_of(node)
        return statement is self.tree or self.number[statement] in self._watched.scopes

    def _values(self, node: Any) -> list[Value]:
        if (number := number_in(node)) is not None or isinstance(node, ast.Constant):
            value = node.value if number is None else number
            return [Value(_LITERALS.get(type(value), Sort.NONE), (), "", False)]
        seen = self._watched.values.get(self.number[node])
        if not seen and isinstance(node, ast.Name | ast.Attribute):
            return self.variables(node).get(self.source(node), [])
        return seen or []

    def _sort(self, node: ast.AST) -> Sort | None:
        return sort_of(self.values(node))

    def variables(self, node: ast.AST) -> Variables:
        """All that can be named here, fields such as ``self.norm`` too, with their values."""
        inner = (ast.stmt, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.Lambda)
        scope = (
            node
            if isinstance(node, ast.stmt)
            else next(each for each in self.around(node) if isinstance(each, inner))
        )
        if scope not in self._variables:
            self._variables[scope] = self._variables_in(scope)
        return self._variables[scope]

    def _after(self, statement: ast.stmt) -> Variables:
        """The variables just after a statement: those before it, and what it assigned."""
        block = self.block_of(statement)
        later = [each for each in block[block.index(statement) + 1 :] if self.reached(each)]
        if later:
            return self.variables(later[0])
        assigned = {
            node.id: self.values(statement.value) if node in statement.targets else []
            for node in ast.walk(statement)
            if isinstance(statement, ast.Assign) and isinstance(node, ast.Name)
            if isinstance(node.ctx, ast.Store)
        }
        return self.variables(statement) | assigned

    @functools.cached_property
    def all_variables(self) -> Variables:
        found: Variables = {}
        for scope in self._watched.scopes.values():
            for name, values in scope.items():
                found[name] = list(dict.fromkeys([*found.get(name, ()), *values]))
        return found

    def _variables_in(self, scope: Any) -> Variables:
        if not isinstance(scope, ast.stmt):
            heads = [part.target for part in getattr(scope, "generators", ())] or [scope.args]
            parts = [part for head in heads for part in ast.walk(head)]
            names = {getattr(part, "id", None) or getattr(part, "arg", None) for part in parts}
            found: Variables = {name: [] for name in sorted(filter(None, names))}
            for node in ast.walk(scope):
                if isinstance(node, ast.Name) and node.id in found:
                    found[node.id] += self._watched.values.get(self.number[node], [])
            return self.variables(scope if scope is self.tree else self.parent[scope]) | found
        own = self._watched.scopes.get(self.number[scope])
        if own is None:
            return self.all_variables
        functions = [each for each in self.around(scope) if isinstance(each, ast.FunctionDef)]
        known = self.all_variables | own if len(functions) > 1 else own
        return {name: [value] for name, value in self.outer.items()} | known


def sort_of(values: Sequence[Value]) -> Sort | None:
    for value in values:
        if value.sort is not Sort.NONE:
            return value.sort
    return Sort.NONE if values else None


def digests(values: Iterable[Value], rare: bool = False) -> set[str]:
    return {value.digest for value in values if value.digest and (value.rare or not rare)}


def number_in(node: ast.AST) -> float | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return None if (number := number_in(node.operand)) is None else -number
    value = node.value if isinstance(node, ast.Constant) else None
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def callee_of(node: ast.AST) -> str:
    function = getattr(node, "func", None)
    return getattr(function, "attr", None) or getattr(function, "id", "")


def _in_order(node: ast.AST) -> Iterator[ast.AST]:
    """Every node that a result depends on: not what is printed, nor the text of an error."""
    if isinstance(node, ast.pattern):
        return
    yield node
    if isinstance(node, ast.Raise) and node.exc:
        yield getattr(node.exc, "func", node.exc)
    elif not isinstance(node, ast.JoinedStr) and number_in(node) is None:
        for child in ast.iter_child_nodes(node):
            if callee_of(child) != "print":
                yield from _in_order(child)
