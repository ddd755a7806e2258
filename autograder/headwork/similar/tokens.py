"""A function as a row of words that renaming, layout and idle lines do not change.

copydetect's own filter makes one word of every name, so that ``x.softmax(d)`` equals ``x.sum(d)``.
Tensor code is little else, and so the words here come from the syntax tree.
"""

import ast
import builtins
import keyword
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_BUILT_IN = frozenset(dir(builtins))
_LEXEME = re.compile(
    r"""(?P<text>(?s:"{3}.*?"{3}|'{3}.*?'{3})|"[^"\n]*"|'[^'\n]*')|(?P<comment>#.*)|\w+|\S"""
)
_MIRRORED = {ast.Gt: "Lt", ast.GtE: "LtE"}
_NOT_CODE = ("annotation", "returns", "decorator_list", "type_params", "ctx")


class Token(NamedTuple):
    word: str
    line: int  # from 1, in the statement


def tokens_of(function: Definition, known: Collection[str]) -> list[Token]:
    """Of its body. ``known`` are the names that the staff chose, which no student can change."""
    return _Reader(function, known).body()


def tokens_in_text(source: str, known: Collection[str]) -> list[Token]:
    """For code that does not parse."""
    tokens = []
    for line, lexeme in _lexemes(source):
        if not lexeme.lastgroup:
            word = lexeme[0]
            chosen = word.isidentifier() and not (word in known or keyword.iskeyword(word))
            tokens.append(Token("name" if chosen and word not in _BUILT_IN else word, line))
    return tokens


def comments_in(source: str) -> Iterator[tuple[int, str]]:
    """Each with its line."""
    if "#" in source:
        yield from ((line, each[0]) for line, each in _lexemes(source) if each["comment"])


def _lexemes(source: str) -> Iterator[tuple[int, re.Match[str]]]:
    line, position = 1, 0
    for lexeme in _LEXEME.finditer(source):
        line += source.count("\n", position, position := lexeme.start())
        yield line, lexeme


class _Reader:
    """A variable is called after how it got its first value.

    One that is set once and read once stands for its value, as if it had never been named.
    """

    def __init__(self, function: Definition, known: Collection[str]) -> None:
        self._function, self._known = function, known
        names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        self._reads = Counter(name.id for name in names if isinstance(name.ctx, ast.Load))
        self._writes = Counter(name.id for name in names if isinstance(name.ctx, ast.Store))
        self._values: dict[str, list[Token]] = {}
        given = function.args
        arguments = enumerate([*given.posonlyargs, *given.args, *given.kwonlyargs])
        self._roles = {argument.arg: f"argument {place}" for place, argument in arguments}

    def body(self) -> list[Token]:
        return self._all(self._function.body, self._function.lineno)

    def _all(self, value: object, line: int) -> list[Token]:
        if isinstance(value, ast.AST):
            return self._node(value, getattr(value, "lineno", line))
        if isinstance(value, list):
            return [token for each in value for token in self._all(each, line)]
        return []

    def _node(self, node: ast.AST, line: int) -> list[Token]:
        match node:
            case ast.Name(name):
                return self._values.pop(name, None) or [Token(self._word_for(name), line)]
            case ast.Constant(value):
                return [Token(_constant(value), line)]
            case ast.Attribute(owner, name):
                chosen = getattr(owner, "id", "") == "self" and name not in self._known
                return [*self._all(owner, line), Token(".own" if chosen else f".{name}", line)]
            case ast.Call(function, arguments, keywords):
                if getattr(function, "id", "") == "print":
                    return []
                named = sorted(keywords, key=lambda each: each.arg or "")
                inside = self._all([*arguments, *named], line)
                return [*self._all(function, line), Token("(", line), *inside]
            case ast.keyword(name, value):
                return [Token(f"{name}=", line), *self._all(value, line)]
            case ast.BinOp(left, sign, right):
                return self._all([left, sign, right], line)
            case ast.Compare(left, [sign], [right]):
                sides = [self._all(left, line), self._all(right, line)]
                if isinstance(sign, ast.Eq | ast.NotEq):
                    sides.sort(key=lambda side: [token.word for token in side])
                one, other = reversed(sides) if type(sign) in _MIRRORED else sides
                return [*one, Token(_MIRRORED.get(type(sign), type(sign).__name__), line), *other]
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                return self._assignment(target, value, line)
            case ast.AugAssign(target, sign, value):
                return self._assignment(target, ast.BinOp(target, sign, value), line)
            case ast.If(test, body, otherwise):
                return self._branches(self._all(test, line), body, otherwise, line)
            case ast.UnaryOp(sign, operand):
                return self._all([sign, operand], line)
            case ast.For(target, source):
                self._name(target, f"item {_kind_of(source)}")
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                for each in node.generators:  # they name what stands before them
                    self._name(each.target, f"item {_kind_of(each.iter)}")
            case ast.Expr(ast.Constant()) | ast.Pass() | ast.Assert():
                return []
            case ast.Import() | ast.ImportFrom() | ast.JoinedStr():
                return []
            case ast.Expr(value):
                return self._all(value, line)
        parts = [value for field, value in ast.iter_fields(node) if field not in _NOT_CODE]
        return [Token(type(node).__name__, line), *self._all(parts, line)]

    def _branches(
        self, test: list[Token], body: list[ast.stmt], otherwise: list[ast.stmt], line: int
    ) -> list[Token]:
        while otherwise and test and test[0].word == "Not":
            test, body, otherwise = test[1:], otherwise, body
        branches = self._all([*body, *otherwise], line)
        return [Token("If", line), *test, *branches] if branches else []

    def _assignment(self, target: ast.expr, value: ast.expr, line: int) -> list[Token]:
        tokens = self._all(value, line)
        if isinstance(target, ast.Name) and target.id not in self._roles:
            reads, writes = self._reads[target.id], self._writes[target.id]
            if reads == 0 or reads == writes == 1:
                self._values[target.id] = tokens
                return []
        self._name(target, _kind_of(value))
        return [*self._all(target, line), Token("=", line), *tokens]

    def _name(self, target: ast.expr, role: str) -> None:
        if isinstance(target, ast.Name):
            self._roles.setdefault(target.id, role)
        for place, part in enumerate(getattr(target, "elts", ())):
            self._name(part, f"part {place} of {role}")

    def _word_for(self, name: str) -> str:
        if name in self._roles:
            return self._roles[name]
        fixed = name not in self._writes and (name in self._known or name in _BUILT_IN)
        return name if fixed else "name"


def _kind_of(value: ast.expr) -> str:
    match value:
        case ast.Constant(constant):
            return f"from {_constant(constant)}"
        case ast.Call(ast.Name(name)) if name in _BUILT_IN:
            return f"from {name}"
        case ast.Call(ast.Attribute(owner, name)) if getattr(owner, "id", "") != "self":
            return f"from .{name}"
    return f"from {type(value).__name__}"


def _constant(value: object) -> str:
    if isinstance(value, str | bytes):
        return "text"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return hex(value) if type(value) is int else repr(value)  # repr refuses very long numbers
