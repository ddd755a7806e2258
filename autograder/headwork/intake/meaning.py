"""Code in a form that is equal wherever only its spelling differs."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Meaning = tuple[Any, ...]
_SPELLING = ("ctx", "annotation", "returns", "kind", "type_comment", "type_params", "simple")


def meaning(node: Any, known: Mapping[str, Meaning] = {}) -> Meaning:
    """Without layout, annotations or docstrings. ``known`` has what some names stand for."""
    match node:
        case list():
            return tuple(meaning(each, known) for each in node if not is_idle(each))
        case ast.Constant(value):
            return ("value", value if type(value) in (int, float) else repr(value))
        case ast.Name(name, ast.Load()) if name in known:
            return known[name]
        case ast.Name(name):
            return ("name", name)
        case ast.Attribute(owner, attribute):
            return (*meaning(owner, known), attribute)
        case ast.AnnAssign(target, _, value):
            return meaning(ast.Assign([target], value), known)  # type: ignore[arg-type]
        case ast.Call(ast.Name("super")):
            return ("super",)
        case ast.Call(function, arguments, keywords):
            named = sorted(keywords, key=lambda each: each.arg or "")
            return ("call", *(meaning(each, known) for each in (function, arguments, named)))
        case ast.AST():
            parts = (value for field, value in ast.iter_fields(node) if field not in _SPELLING)
            return (type(node).__name__, *(meaning(part, known) for part in parts))
    return (node,)


def is_idle(node: object) -> bool:
    """A docstring, ``pass``, ``...`` or a print."""
    match node:
        case ast.Pass() | ast.Expr(ast.Constant() | ast.Call(ast.Name("print"))):
            return True
    return False


def known_in(body: Iterable[ast.stmt]) -> dict[str, Meaning]:
    """What a module's imports stand for."""
    return {
        name: ("name", *origin.split("."))
        for node in body
        for name, origin in imported_by(node).items()
    }


def imported_by(node: ast.stmt) -> dict[str, str]:
    """Each name that the statement binds, with the dotted name that it stands for."""
    if isinstance(node, ast.ImportFrom):
        return {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
    if isinstance(node, ast.Import):
        plain = {a.name.partition(".")[0] for a in node.names if not a.asname}
        return {n: n for n in plain} | {a.asname: a.name for a in node.names if a.asname}
    return {}


def label(node: ast.stmt) -> str:
    """What a statement is about: it stays when the statement is edited."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return node.name
        case ast.Assign([target, *_]) | ast.AnnAssign(target) | ast.AugAssign(target):
            return ast.unparse(target).strip("()")
        case ast.Expr(ast.Call(function, [ast.Constant(str(first)), *_])):
            return f"{ast.unparse(function)}({first!r})"
        case ast.Expr(ast.Call(function)):
            return f"{ast.unparse(function)}()"
        case ast.ImportFrom(module):
            return f"from {module}"
        case ast.Import():
            return ast.unparse(node)
    return f"<{type(node).__name__}>"


def paired(
    *rounds: tuple[Sequence[object], Sequence[object]],
) -> dict[int, int]:
    """Positions in one list with those in another. Each round pairs what is left by equal keys.

    A key of None pairs with nothing.
    """
    pairs: dict[int, int] = {}
    for ours, theirs in rounds:
        taken = set(pairs.values())
        waiting: dict[object, list[int]] = {}
        for position, key in reversed(list(enumerate(theirs))):
            if position not in taken and key is not None:
                waiting.setdefault(key, []).append(position)
        for position, key in enumerate(ours):
            if position not in pairs and waiting.get(key):
                pairs[position] = waiting[key].pop()
    return pairs


def parameters(function: Function) -> dict[str, ast.expr | None]:
    """In order, each with its default."""
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    missing = [None] * (len(positional) - len(arguments.defaults))
    names = [each.arg for each in (*positional, *arguments.kwonlyargs)]
    return dict(zip(names, [*missing, *arguments.defaults, *arguments.kw_defaults], strict=True))
