"""The module-level names that a statement binds, and what its code does with the others."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from headwork.program import Statement

PLAIN = ""  # the use of a name as a value, which says nothing about what it must be
STAR = "*"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# Where a function or a class is handed over without being called: by position, and by keyword.
_TAKES_A_CALLABLE = {"isinstance": 1, "issubclass": 1, "super": 0, "map": 0, "filter": 0}
_CALLABLE_KEYWORDS = ("key", "dtype")


@dataclass
class Names:
    bound: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)  # as by ``Block.forward = forward``
    read: set[str] = field(default_factory=set)
    origins: dict[str, str] = field(default_factory=dict)  # the dotted name imported or aliased
    # The attributes that its functions will ask of each name when they are called.
    uses: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))


def tree_of(statement: Statement) -> ast.Module:
    """Empty for a statement that does not parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse("" if statement.syntax_error else statement.source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def names_of(statement: Statement) -> Names:
    names = Names({statement.name} if statement.name else set())
    tree = tree_of(statement)
    # No recursion: a student's expression may be nested deeper than our stack.
    pending: list[tuple[ast.AST, ast.AST, tuple[set[str], ...], bool]] = [(tree, tree, (), False)]
    while pending:
        node, parent, scopes, later = pending.pop()
        if not scopes:
            names.bound.update(_bound_by(node))
            names.origins.update(_origins(node))
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            if not any(node.id in scope for scope in scopes):
                names.read.add(node.id)
                if later:
                    names.uses[node.id].add(_use(node, parent))
                elif _stores_into(parent, node):
                    names.changed.add(node.id)
        elif isinstance(node, (*_FUNCTIONS, *_COMPREHENSIONS)):
            scopes = (*scopes, _locals_of(node))
        elif isinstance(node, ast.ClassDef):
            scopes = (*scopes, set())
        for part, child in _children(node):
            in_body = part == "body" and isinstance(node, _FUNCTIONS)
            pending.append((child, node, scopes, later or in_body))
    return names


class Index:
    """Which of a module's statements give each name its value."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self.names = {statement: names_of(statement) for statement in statements}
        self.setters: dict[str, list[Statement]] = {}
        for statement, names in self.names.items():
            for name in names.bound | names.changed:
                if name == statement.name:  # earlier drafts no longer count
                    self.setters[name] = []
                self.setters.setdefault(name, []).append(statement)

    def needed_by(self, roots: Iterable[str]) -> dict[str, str]:
        """These names and all that they read, directly or not, each with the first such root."""
        needed = {root: root for root in roots}
        seen: set[Statement] = set()
        for root in list(needed):
            pending = [root]
            while pending:
                for statement in self.setters.get(pending.pop(), ()):
                    if statement not in seen:
                        seen.add(statement)
                        found = sorted(n for n in self.names[statement].read if n not in needed)
                        needed |= dict.fromkeys(found, root)
                        pending += found
        return needed


def _stores_into(parent: ast.AST, name: ast.Name) -> bool:
    inside = isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is name
    return inside and isinstance(getattr(parent, "ctx", None), ast.Store)


def _children(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Without the annotations, which the grader never evaluates."""
    for part, value in ast.iter_fields(node):
        if part not in ("annotation", "returns", "ctx"):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield part, child


def _bound_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name):
            return [name]
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler():
            return [node.name] if node.name else []
        case ast.alias():
            return [node.asname or node.name.partition(".")[0]]
    return []


def _locals_of(scope: ast.AST) -> set[str]:
    bound: set[str] = set()
    declared: set[str] = set()
    pending = list(ast.iter_child_nodes(scope))
    while pending:
        node = pending.pop()
        bound.update(_bound_by(node))
        if isinstance(node, ast.Global):
            declared.update(node.names)
        elif not isinstance(node, (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)):
            pending += ast.iter_child_nodes(node)
    return bound - declared


def _origins(node: ast.AST) -> dict[str, str]:
    match node:
        case ast.Import(aliases):
            return {_bound_by(a)[0]: a.name if a.asname else _bound_by(a)[0] for a in aliases}
        case ast.ImportFrom(module, aliases, level):
            return {_bound_by(a)[0]: f"{'.' * level}{module or ''}.{a.name}" for a in aliases}
        case ast.Assign([ast.Name(name)], value):
            parts = []
            while isinstance(value, ast.Attribute):
                parts.append(value.attr)
                value = value.value
            if isinstance(value, ast.Name):
                return {name: ".".join([value.id, *reversed(parts)])}
    return {}


def _use(name: ast.Name, parent: ast.AST) -> str:
    match parent:
        case ast.Attribute(attr=attribute):
            return attribute
        case ast.Subscript(value) if value is name:
            return "__getitem__"
        case ast.keyword(keyword) if keyword in _CALLABLE_KEYWORDS:
            return "__call__"
        case ast.Call(function, arguments):
            position = _TAKES_A_CALLABLE.get(getattr(function, "id", ""), len(arguments))
            if function is name or name in arguments[position : position + 1]:
                return "__call__"
    return PLAIN
