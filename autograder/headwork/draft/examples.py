"""A docstring's example, as a test of the values that it shows."""

import ast
import doctest
from collections.abc import Collection, Sequence
from typing import Any

from headwork.draft.writing import Test

_ROUNDING = ("round", "torch.round", "np.round")


def of_examples(
    exercise: str, examples: Sequence[doctest.Example], own: Collection[str], name: str
) -> Test | None:
    """``own`` names belong to the file, so the probe takes them from the student's."""
    statements: list[Any] = []
    for example in examples:
        tree = ast.parse(example.source)
        match tree.body:
            case [ast.Expr(value=value)] if example.exc_msg:
                tree = ast.parse(f"print(attempt(lambda: ({ast.unparse(value)})))")
            case [ast.Expr(value=value)] if example.want and not _is_print(value):
                tree = ast.parse(f"print(({ast.unparse(value)}))")
        statements += _Recording(own).visit(tree).body
    lines = [ast.unparse(statement) for statement in statements]
    count = "".join(lines).count("shown.append(")
    if count == 1 and lines[-1].startswith("shown.append("):
        probe = *lines[:-1], ast.unparse(statements[-1].value.args[0])
    else:
        probe = "shown = []", *lines, "shown"
    label = "The example in the docstring."
    return Test(exercise, name, label, (), probe, supporting=True) if count else None


class _Recording(ast.NodeTransformer):
    def __init__(self, own: Collection[str]) -> None:
        self._own = own

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(f"impl.{node.id}") if node.id in self._own else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if not _is_print(node):
            return node
        shown = node.args[0] if len(node.args) == 1 else ast.Tuple(node.args)
        return ast.Call(ast.Name("shown.append"), [_unrounded(shown)], [])


def _is_print(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func) == "print"


def _unrounded(node: Any) -> Any:
    """An example rounds for its reader. Another correct answer may round the other way."""
    match node:
        case ast.Call(args=[value, *_]) if ast.unparse(node.func) in _ROUNDING:
            return _unrounded(value)
        case ast.Call(func=ast.Attribute(value=value, attr="round")) | ast.FormattedValue(value):
            return _unrounded(value)
        case ast.Call(func=ast.Attribute(attr="tolist" | "item") as method):
            method.value = _unrounded(method.value)
        case ast.JoinedStr(values=parts):
            return ast.List([_unrounded(part) for part in parts])
        case ast.Tuple() | ast.List():
            node.elts = [_unrounded(part) for part in node.elts]
        case ast.ListComp():
            node.elt = _unrounded(node.elt)
        case ast.DictComp():
            node.value = _unrounded(node.value)
    return node
