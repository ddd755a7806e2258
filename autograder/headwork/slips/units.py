"""The functions and constants behind an exercise, in a plain form that is easy to edit as text."""

import ast
import bisect
import functools
import hashlib
import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from headwork.program import Program, Statement

MAX_UNIT = 6000  # characters; no slip is sought in a longer function
_WORD = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True)
class Unit:
    """A function, a method or an assignment, without comments, docstrings and annotations.

    ``text`` has one statement on each line. ``lines`` leads back from a place in it to the line
    that the student wrote.
    """

    statement: Statement
    helper: str | None
    owner: str | None
    name: str | None
    text: str
    lines: tuple[tuple[int, int], ...]  # where a part begins in ``text``, and its line
    docstring: str = ""

    def line_at(self, offset: int) -> int:
        index = bisect.bisect_right(self.lines, offset, key=lambda entry: entry[0])
        return self.lines[max(index - 1, 0)][1]

    def edited(self, start: int, end: int, text: str) -> "Unit":
        shift = len(text) - (end - start)
        lines = [(at + shift * (at >= end), n) for at, n in self.lines if not start < at < end]
        changed = self.text[:start] + text + self.text[end:]
        return replace(self, text=changed, lines=tuple(sorted(lines)))

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.owner} {self.text}".encode()).hexdigest()[:16]


def needed_by(program: Program, names: Collection[str], opaque: Collection[str] = ()) -> Program:
    """The program less what these names do not lead to. They lead no further than ``opaque``."""
    wanted, kept = set(names), set[Statement]()
    while found := [s for s in program.everything() if s not in kept and _sets(s) & wanted]:
        kept.update(found)
        wanted.update(*(_uses(s) for s in found if s.name not in opaque))
    kept.update(s for s in program.everything() if s.imports and not s.name)

    def among(statements: tuple[Statement, ...]) -> tuple[Statement, ...]:
        return tuple(statement for statement in statements if statement in kept)

    helpers = {name: among(statements) for name, statements in program.helpers.items()}
    return Program(program.file, among(program.statements), helpers)


def names_in(program: Program) -> set[str]:
    return set().union(*map(_sets, program.everything()))


def units_of(program: Program, without: Collection[str] = ()) -> list[Unit]:
    """Of each name's last definition, which is the one that counts."""
    units = []
    for helper, statements in (*program.helpers.items(), (None, program.statements)):
        last = {statement.name: statement for statement in statements}
        for statement in statements:
            counts = not statement.name or last[statement.name] is statement
            if counts and statement.name not in without:
                units += [replace(unit, helper=helper) for unit in _units_in(statement)]
    return units


@functools.lru_cache(maxsize=1024)
def plain_text(statement: Statement) -> str:
    """Equal for statements that differ only in layout, comments, docstrings and annotations."""
    tree = parsed(statement.source)
    try:
        return ast.unparse(_Plain().visit(tree)) if tree else statement.source
    except (RecursionError, ValueError):
        return statement.source


def parsed(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class Offsets:
    """From the syntax tree's lines and byte columns to places in the text."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self._ascii = text.isascii()
        self._starts = [0]
        for line in self._lines:
            self._starts.append(self._starts[-1] + len(line) + 1)

    def __call__(self, line: int, column: int) -> int:
        if not self._ascii:
            column = len(self._lines[line - 1].encode()[:column].decode(errors="ignore"))
        return self._starts[line - 1] + column


def _uses(statement: Statement) -> set[str]:
    return set(_WORD.findall(plain_text(statement)))


@functools.lru_cache(maxsize=4096)
def _sets(statement: Statement) -> frozenset[str]:
    """The names that a statement binds, or whose objects it may change."""
    if statement.name:
        return frozenset([statement.name])
    names = set()
    for node in ast.walk(parsed(statement.source) or ast.Pass()):
        root: ast.AST | None = None
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            root = getattr(node.value.func, "value", None)
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            root = node
        while isinstance(root, ast.Attribute | ast.Subscript):
            root = root.value
        if isinstance(root, ast.Name):
            names.add(root.id)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name)
    return frozenset(names)


@functools.lru_cache(maxsize=1024)
def _units_in(statement: Statement) -> tuple[Unit, ...]:
    tree = None if statement.syntax_error else parsed(statement.source)
    try:
        made = [_unit(statement, *each) for each in _parts(tree.body[0])] if tree else []
    except (RecursionError, ValueError, IndexError, SyntaxError):
        return ()
    return tuple(unit for unit in made if len(unit.text) <= MAX_UNIT)


def _parts(node: ast.stmt) -> Iterator[tuple[str | None, ast.stmt]]:
    if isinstance(node, ast.ClassDef):
        yield from ((node.name, each) for each in node.body if isinstance(each, ast.FunctionDef))
    elif isinstance(node, ast.FunctionDef) or (
        isinstance(node, ast.Assign)
        and all(isinstance(t, ast.Name | ast.Tuple) for t in node.targets)
    ):
        yield None, node


def _unit(statement: Statement, owner: str | None, node: ast.stmt) -> Unit:
    docstring = ""
    if isinstance(node, ast.FunctionDef):
        docstring, node.decorator_list = ast.get_docstring(node) or "", []
    node = ast.fix_missing_locations(_Plain().visit(node))
    text = re.sub(r"\n+", "\n", ast.unparse(node)).strip()
    offset, lines = Offsets(text), {}
    again = ast.parse(text).body[0]
    for written, plain in zip(_walk(node), _walk(again), strict=True):
        if hasattr(plain, "lineno"):
            lines[offset(plain.lineno, plain.col_offset)] = written.lineno
        if isinstance(plain, ast.If) and plain.orelse:  # an ``else`` has no node of its own
            at = text.find(
                "else:",
                offset(plain.body[-1].end_lineno or 1, 0),
                offset(plain.orelse[0].lineno, 0),
            )
            above = statement.source.split("\n")[: written.orelse[0].lineno]
            elses = [n for n, line in enumerate(above, 1) if line.lstrip().startswith("else")]
            lines |= {at: elses[-1]} if at >= 0 and elses else {}
        if isinstance(plain, ast.Attribute):  # a chain of calls may run over several lines
            lines[offset(plain.lineno, plain.end_col_offset or 0) - len(plain.attr)] = (
                written.end_lineno
            )
    places = tuple(sorted((at, statement.line + line - 1) for at, line in lines.items()))
    return Unit(statement, None, owner, getattr(node, "name", None), text, places, docstring)


def _walk(node: ast.AST) -> Iterator[Any]:
    """Not into an f-string, whose parts have no true positions."""
    yield node
    if not isinstance(node, ast.JoinedStr):
        for child in ast.iter_child_nodes(node):
            yield from _walk(child)


class _Plain(ast.NodeTransformer):
    def generic_visit(self, node: ast.AST) -> ast.AST:
        for field in ("annotation", "returns"):
            if isinstance(node, ast.arg | ast.FunctionDef) and hasattr(node, field):
                setattr(node, field, None)
        return super().generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        if isinstance(node.value, ast.Constant):
            return ast.copy_location(ast.Pass(), node)
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if ast.get_docstring(node) is not None and len(node.body) > 1:
            del node.body[0]
        self.generic_visit(node)
        node.body = [self._unannotated(each) for each in node.body]
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        return node

    def _unannotated(self, node: ast.stmt) -> ast.stmt:
        if isinstance(node, ast.AnnAssign) and node.value:
            return ast.copy_location(ast.Assign([node.target], node.value), node)
        return node
