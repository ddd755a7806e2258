"""Repairs of a definition that never got to run: its name is wrong, or its syntax."""

import difflib
import re
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from headwork.program import Program, Statement
from headwork.slips.units import parsed

MAX_REPAIRS = 12
_SWAPS = {"=": ["=="], "==": ["="], "=>": [">="], "=<": ["<="], "&&": ["and"], "||": ["or"]}
_SWAPS |= {
    "!": ["not "],
    "else if": ["elif"],
    ")": ["]", ""],
    "]": [")", ""],
    "(": [""],
    ";": [":"],
}
_PARTS = re.compile(r"else if|[=<>!&|]+|\w+|\S")


def meant_as(program: Program, exercise: str, taken: Collection[str]) -> Statement | None:
    """The definition that was probably meant to be this exercise."""
    names = {s.name.lower(): s for s in program.statements if s.name and not s.stub}
    names = {name: each for name, each in names.items() if each.name not in taken}
    close = difflib.get_close_matches(exercise.lower(), names, 1, 0.7)
    return names[close[0]] if close else None


def under_its_name(program: Program, definition: Statement, exercise: str) -> Program:
    alias = Statement(definition.file, definition.line, f"{exercise} = {definition.name}")
    return replace(program, statements=(*program.statements, alias))


def with_sound_syntax(program: Program, broken: Statement) -> Iterator[tuple[int, Program]]:
    """Each program that one mark more, less or different gives, and the line of that mark."""
    try:
        compile(broken.source, broken.file, "exec", dont_inherit=True)
    except SyntaxError as error:
        blamed = (error.lineno or 1) - 1
    except (ValueError, RecursionError, MemoryError):
        return
    else:
        return
    lines, found = broken.source.split("\n"), 0
    for number in (n for n in (blamed, blamed - 1) if 0 <= n < len(lines) <= 300):
        for line in _retyped(lines[number]) if len(lines[number]) <= 200 else ():
            source = "\n".join([*lines[:number], line, *lines[number + 1 :]])
            if parsed(source):
                mended = replace(broken, source=source, syntax_error=None, essential=True)
                yield broken.line + number, _exchanged(program, broken, mended)
                if (found := found + 1) == MAX_REPAIRS:
                    return


def _retyped(line: str) -> Iterator[str]:
    code = line.partition("  #")[0].rstrip()
    indent = len(code) - len(code.lstrip())
    yield from (code + mark for mark in (":", ")", "]", "):", '"', "'", ","))
    for width in sorted(range(0, 21, 2), key=lambda width: abs(width - indent)):
        yield " " * width + code.lstrip()
    parts = list(_PARTS.finditer(code))
    for part in parts:
        for other in _SWAPS.get(part[0], ()):
            yield code[: part.start()] + other + code[part.end() :]
    for part in reversed(parts):
        yield from (code[: part.end()] + mark + code[part.end() :] for mark in ")],")


def _exchanged(program: Program, old: Statement, new: Statement) -> Program:
    def among(statements: tuple[Statement, ...]) -> tuple[Statement, ...]:
        return tuple(new if each is old else each for each in statements)

    helpers = {name: among(statements) for name, statements in program.helpers.items()}
    return replace(program, statements=among(program.statements), helpers=helpers)
