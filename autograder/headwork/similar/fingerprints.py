"""From a submission's text to its functions, each with the fingerprints that copydetect picks."""

import ast
import contextlib
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from copydetect.utils import get_document_fingerprints
from msgspec import structs

from headwork.intake.cells import Reading
from headwork.intake.names import tree_of
from headwork.program import Statement
from headwork.reports.listing import file_blocks
from headwork.similar.tokens import Definition, Token, comments_in, tokens_in_text, tokens_of

RUN = 6  # words in a fingerprint: about half a line, so that most outlast a moved statement
WINDOW = 2  # of so many fingerprints in a row, at least one is kept
LEAST_WORDS = 3  # in a comment that can tell anything


@dataclass(frozen=True)
class Function:
    """Its lines count from 0."""

    name: str  # "split_heads", or "MultiHeadAttention.forward"
    lines: Sequence[str]
    prints: dict[int, set[int]]  # the lines that each fingerprint covers
    comments: dict[str, int]  # the words of each, with its line
    docstring: range
    file: str = ""
    first_line: int = 1

    @property
    def exercise(self) -> str:
        return self.name.partition(".")[0]


class Fingerprinter:
    """Leaves out whatever is in the code that every student was given."""

    def __init__(self, starter: str, solution: str, also_given: Iterable[str] = ()) -> None:
        self._known = _names_in(starter)
        self._given: set[int | str] = set()
        self._seen: dict[str, list[Function]] = {}
        self._window = 1  # which are kept depends on their neighbours, so all of the given must go
        functions = [f for code in (starter, *also_given) for f in self.functions_in(code)]
        self._given.update(*(f.prints for f in functions), *(f.comments for f in functions))
        self._given.update(_fingerprints(tokens_in_text(starter, self._known), self._window))
        self._given.update(list(self._between_gaps(starter, solution)))
        self._seen, self._window = {}, WINDOW

    def _between_gaps(self, starter: str, solution: str) -> Iterator[int]:
        """A given line reads differently once an answer uses what it sets."""
        given = {each.name: set(each.lines) for each in self.functions_in(starter)}
        for function in self.functions_in(solution):
            for key, lines in function.prints.items():
                if {function.lines[line] for line in lines} <= given.get(function.name, set()):
                    yield key

    def functions_in(self, code: str) -> list[Function]:
        """``code`` is a script, or a submission as an output folder keeps it."""
        found = []
        for statement in _statements_in(code):
            if statement.source not in self._seen:
                self._seen[statement.source] = list(self._read(statement))
            found += [
                replace(each, file=statement.file, first_line=statement.line + each.first_line - 1)
                for each in self._seen[statement.source]
            ]
        return found

    def _read(self, statement: Statement) -> Iterator[Function]:
        source = statement.source
        lines, comments = source.split("\n"), dict(comments_in(source))
        if statement.name and statement.syntax_error:
            tokens = tokens_in_text(source, self._known)
            yield self._function(statement.name, lines, 1, tokens, comments, range(0))
        with contextlib.suppress(RecursionError):  # nobody writes so by hand
            for name, node in _definitions(tree_of(statement)):
                own, tokens = lines[node.lineno - 1 : node.end_lineno], tokens_of(node, self._known)
                yield self._function(name, own, node.lineno, tokens, comments, _docstring(node))

    def _function(
        self,
        name: str,
        lines: list[str],
        first: int,
        tokens: list[Token],
        comments: dict[int, str],
        docstring: range,
    ) -> Function:
        prints = {
            key: {token.line - first for start in starts for token in tokens[start : start + RUN]}
            for key, starts in _fingerprints(tokens, self._window).items()
            if key not in self._given
        }
        said = {}
        for line in range(len(lines)):
            words = re.findall(r"\w+", comments.get(first + line, "").lower())
            if len(words) >= LEAST_WORDS and " ".join(words) not in self._given:
                said[" ".join(words)] = line
        return Function(name, lines, prints, said, docstring, first_line=first)


def _fingerprints(tokens: list[Token], window: int) -> dict[int, list[int]]:
    """The places where each starts."""
    if len(tokens) < RUN:
        return {}
    # copydetect calls hash() on slices, which differs from run to run for text but not for numbers.
    numbers = tuple(zlib.crc32(token.word.encode(errors="replace")) for token in tokens)
    _, starts = get_document_fingerprints(numbers, RUN, window)
    return {int(key): places for key, places in starts.items()}


def _statements_in(code: str) -> Iterator[Statement]:
    """As the grader reads them, so that a notebook gives what its script would."""
    for block in file_blocks(code, ()):
        reading, lines = Reading(), block.source.split("\n")
        if re.search(r", (markdown|raw) cell \d+$", block.title):
            reading.text_cell(block.source, block.title)
        else:
            reading.code_cell(block.source, block.title)
        for statement in reading.statements:
            if "def " in statement.source or "lambda" in statement.source:
                yield _with_last_comment(statement, lines)


def _with_last_comment(statement: Statement, lines: list[str]) -> Statement:
    """A statement's source stops where its code does."""
    *_, last = own = statement.source.split("\n")
    whole = "".join(lines[statement.line + len(own) - 2 :][:1])
    rest = whole.removeprefix(last)
    if rest == whole or not rest.lstrip().startswith("#"):
        return statement
    return structs.replace(statement, source=statement.source + rest)


def _definitions(node: ast.AST, owner: str = "") -> Iterator[tuple[str, Definition]]:
    """The outermost functions. Other top-level code is mostly tried out from the handout."""
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield owner + child.name, child
            case ast.Assign([ast.Name(name)], ast.Lambda() as function):
                yield owner + name, function
            case ast.ClassDef(name):
                yield from _definitions(child, f"{owner}{name}.")
            case ast.stmt() | ast.ExceptHandler():
                yield from _definitions(child, owner)


def _docstring(function: Definition) -> range:
    if isinstance(function, ast.Lambda) or ast.get_docstring(function) is None:
        return range(0)
    text = function.body[0]
    return range(text.lineno - function.lineno, (text.end_lineno or 0) - function.lineno + 1)


def _names_in(starter: str) -> frozenset[str]:
    names: set[str] = set()
    for node in ast.walk(ast.parse(starter)):
        match node:
            case ast.Name(name) | ast.Attribute(attr=name):
                names.add(name)
            case ast.FunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.alias(name, alias):
                names.add(alias or name)
    return frozenset(names)
