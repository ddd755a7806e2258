"""Code as a row of statements that keep their own text, whether or not they parse."""

import ast
import re
from dataclasses import dataclass, replace
from functools import cached_property

from headwork.intake.meaning import imported_by, label, meaning
from headwork.intake.names import tree_of
from headwork.intake.statements import is_placeholder, split
from headwork.program import Statement

DOCSTRING = "<docstring>"
_STRING = (
    r'''(?:"""(?:\\.|[^\\])*?"""|\'\'\'(?:\\.|[^\\])*?\'\'\''''
    r"""|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*')"""
)
_DOCSTRING = re.compile(
    rf"((?:[ \t]*(?:#[^\n]*)?\n)*)([ \t]*[rRuU]?(?>{_STRING})[ \t]*(?:#[^\n]*)?\n)", re.DOTALL
)
_TOKEN = re.compile(rf"[fF][rR]?{_STRING}|{_STRING}|#[^\n]*|\.?\w+|\S", re.DOTALL)
_CODE_LINE = re.compile(r"(?m)^([ \t]*)[^\s#]")


@dataclass(frozen=True)
class Piece:
    """One statement, on whole lines. The last piece of a block has only a lead."""

    lead: str  # the blank lines and comments above it
    text: str = ""
    node: ast.stmt | None = None  # None if it does not parse
    name: str | None = None  # of the function or class that it defines
    label: str | None = None
    cell: int = 0

    @cached_property
    def meaning(self) -> object:
        """Equal for two statements that do the same. A definition is known by its name."""
        if self.name or self.label == DOCSTRING or not self.node:
            return self.label
        return meaning(self.node)

    @property
    def indent(self) -> str:
        return indent_of(self.text)

    @property
    def imports(self) -> dict[str, str]:
        return imported_by(self.node) if self.node else {}

    @property
    def is_placeholder(self) -> bool:
        return bool(self.node and is_placeholder(self.node))

    @property
    def holds_a_stub(self) -> bool:
        return "NotImplementedError" in names_in(self.text)

    def at(self, indent: str) -> "Piece":
        def moved(text: str) -> str:
            return re.sub(f"(?m)^{self.indent}(?=.)", indent, text)

        return replace(self, lead=moved(self.lead), text=moved(self.text))


@dataclass(frozen=True)
class Parts:
    """A function or a class."""

    header: str  # the decorators and the signature
    node: ast.stmt  # the header alone
    body: list[Piece]


def outline(text: str, cell: int = 0) -> list[Piece]:
    """Joined again, the pieces give the text, with a line end after its last line."""
    text = text if text.endswith("\n") or not text else f"{text}\n"
    pieces = []
    # Taken off first, since a badly indented line below would take it along.
    if docstring := _DOCSTRING.match(text):
        pieces.append(Piece(docstring[1], docstring[2], label=DOCSTRING, cell=cell))
        text = text[docstring.end() :]
    indent, lines, done = indent_of(text), re.findall(r"[^\n]*\n", text), 0
    for statement in split(re.sub(f"(?m)^{indent}", "", text), ""):
        start = statement.line - 1
        stop = start + statement.source.rstrip().count("\n") + 1
        stop = _past_inner_comments(lines, stop, indent)
        node = next(iter(tree_of(statement).body), None)
        lead, own = "".join(lines[done:start]), "".join(lines[max(start, done) : stop])
        strayed = not (node or statement.name) or (isinstance(node, ast.Return) and not indent)
        if start < done:  # after a semicolon
            pieces[-1] = Piece(pieces[-1].lead, pieces[-1].text + own, cell=cell)
        elif strayed and pieces and pieces[-1].name:  # a line of it that lost its indent
            pieces[-1] = replace(pieces[-1], text=pieces[-1].text + lead + own, node=None)
        else:
            about = statement.name or (label(node) if node else None)
            pieces.append(Piece(lead, own, node, statement.name, about, cell))
        done = max(done, stop)
    return [*pieces, Piece("".join(lines[done:]), cell=cell)]


def _past_inner_comments(lines: list[str], stop: int, indent: str) -> int:
    for number in range(stop, len(lines)):
        if re.match(rf"{indent}[ \t]+#", lines[number]):
            stop = number + 1
        elif lines[number].strip():
            break
    return stop


def joined(pieces: list[Piece]) -> str:
    return "".join(piece.lead + piece.text for piece in pieces)


def indent_of(text: str) -> str:
    line = _CODE_LINE.search(text)
    return line[1] if line else ""


def parts_of(definition: Piece) -> Parts | None:
    """None if even its first lines do not parse."""
    text, depth = definition.text, 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if token[0] == ":" and not depth:
            header, (rest, _, body) = text[: token.end()], text[token.end() :].partition("\n")
            if _CODE_LINE.match(rest):
                rest, body = "", f"{definition.indent}    {rest.strip()}\n{body}"
            node = header_node(header := f"{header}{rest}\n")
            return Parts(header, node, outline(body)) if node else None
    return None


def header_node(header: str) -> ast.stmt | None:
    return node_of(f"{header}{indent_of(header)} pass\n")


def node_of(text: str) -> ast.stmt | None:
    flush = re.sub(f"(?m)^{indent_of(text)}", "", text)
    return next(iter(tree_of(Statement("", 1, flush)).body), None)


def names_in(text: str) -> set[str]:
    """The words of the code, without attributes, comments and plain strings."""
    names = set()
    for token in _TOKEN.findall(text):
        if token.isidentifier():
            names.add(token)
        elif token[0] in "fF":
            names.update(re.findall(r"\{\s*(\w+)", token))
    return names
