"""A student's code, cut into top-level statements that can run, or fail, one at a time."""

import re

from msgspec import Struct

_IN_CELL = re.compile(r"(.*), \w+ cell (\d+)")


class Need(Struct, frozen=True):
    """What an exercise asks of a name that a statement is about to bind again."""

    name: str
    exercise: str
    uses: tuple[str, ...]  # attributes, with ``__call__`` for a call
    in_use: bool = False  # by a definition above the statement
    foreign: bool = False  # the statement would put a library's version in place of an answer


class Statement(Struct, frozen=True):
    """One top-level statement."""

    file: str  # "attention.py", or "attention.ipynb, code cell 4"
    line: int
    source: str
    name: str | None = None  # of the function or class it defines
    essential: bool = False  # a definition, an import or a constant: never a student's experiment
    stub: bool = False  # a definition that is still as the starter had it
    imports: tuple[str, ...] = ()
    syntax_error: str | None = None  # "line 41 has a syntax error (...)"
    needs: tuple[Need, ...] = ()

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}"

    @property
    def file_and_cell(self) -> tuple[str, int | None]:
        match = _IN_CELL.fullmatch(self.file)
        return (match[1], int(match[2])) if match else (self.file, None)


class Program(Struct, frozen=True):
    """The file to grade, and the student's own modules that it imports."""

    file: str
    statements: tuple[Statement, ...]
    helpers: dict[str, tuple[Statement, ...]] = {}

    def everything(self) -> list[Statement]:
        return [s for module in (*self.helpers.values(), self.statements) for s in module]

    def definition(self, name: str) -> Statement | None:
        """The last definition of ``name``, which is the one that counts."""
        return next((s for s in reversed(self.everything()) if s.name == name), None)
