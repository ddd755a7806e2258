"""Finding written work that would otherwise pass for a stub."""

import ast
import re
import textwrap
from collections.abc import Collection, Iterator, Sequence

from headwork.intake.names import Index, tree_of
from headwork.intake.statements import is_placeholder, split, working_body
from headwork.program import Program, Statement

_INDENTED_DEFINITION = re.compile(r"(?m)^([ \t]+)(?:def|class)[ \t]+(\w+)(?!\w|\(\s*self\b)")
_MAIN_GUARD = re.compile(r"if\W+__name__\s*==")


def settled(
    statements: Sequence[Statement], asides: Collection[Statement], exercises: Collection[str]
) -> tuple[tuple[Statement, ...], list[str]]:
    """The statements that count, and a note for each place outside the code that is drawn on.

    An aside counts only if it gives a name that the exercises need and the code proper lacks.
    """
    taken = _wanted(statements, asides, exercises) if asides else {}
    kept = [s for s in statements if s not in asides or s in taken]
    kept += _misplaced(kept, exercises)
    worked = {s.name for s in kept if s.name and not s.stub}
    places: dict[str, list[str]] = {}
    for statement in kept:
        if statement in taken:
            places.setdefault(statement.file, []).append(taken[statement])
    notes = [_aside_note(file, names[:8]) for file, names in places.items()]
    return tuple(s for s in kept if not (s.stub and s.name in worked)), notes


def raises_left_in(program: Program, exercises: Collection[str]) -> Iterator[str]:
    """Notes on each ``raise NotImplementedError`` that stands in the way of real code."""
    for definition in filter(None, map(program.definition, exercises)):
        if "NotImplementedError" not in definition.source:
            continue
        for function in ast.walk(tree_of(definition)):
            if isinstance(function, ast.FunctionDef) and (raised := _raise_in_the_way(function)):
                yield (
                    f"The raise NotImplementedError on line {definition.line + raised.lineno - 1} "
                    f"of {definition.file} was left in, so {definition.name} stops there; "
                    f"delete that line."
                )
                break


def _raise_in_the_way(function: ast.FunctionDef) -> ast.stmt | None:
    body = working_body(function)
    if all(map(is_placeholder, body)):
        return None
    for node in body:
        if is_placeholder(node):
            return node
        if any(isinstance(part, ast.Return) for part in ast.walk(node)):
            break  # a raise after this may never be reached
    return None


def _wanted(
    statements: Sequence[Statement], asides: Collection[Statement], exercises: Collection[str]
) -> dict[Statement, str]:
    """The asides to take, each with the name that it is taken for."""
    code = Index([s for s in statements if s not in asides and not s.stub])
    offered = Index([s for s in statements if s in asides and not s.stub])
    # An assignment in a page of prose is an example, unless it stands beside an answer.
    answering = {s.file for s in offered.names if s.name in exercises}
    taken: dict[Statement, str] = {}
    seen: set[str | Statement] = set()
    pending = list(exercises)
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        index, setters = code, code.setters.get(name, [])
        if not any(name in code.names[statement].bound for statement in setters):
            setters = offered.setters.get(name, [])
            index, setters = (
                offered,
                [s for s in setters if s.name or s.imports or s.file in answering],
            )
            taken |= {statement: name for statement in setters if statement not in taken}
        pending += [read for s in setters if s not in seen for read in index.names[s].read]
        seen.update(setters)
    return taken


def _aside_note(file: str, names: list[str]) -> str:
    listed = ", ".join(names)
    if (kind := file.rpartition(", ")[2].partition(" ")[0]) in ("markdown", "raw"):
        return (
            f"{file} is not code, but {listed} was taken from it; change this {kind} cell to code."
        )
    return f"{file} has {listed} only in a commented-out cell, which was graded; uncomment it."


def _misplaced(statements: Sequence[Statement], exercises: Collection[str]) -> list[Statement]:
    """Exercises that are written only inside other code, where no test can reach them."""
    missing = set(exercises) - {s.name for s in statements if not s.stub}
    found: dict[str, Statement] = {}
    for outer in statements if missing else ():
        # Any other block runs as the file loads, and its definitions with it.
        if not (outer.name or outer.syntax_error or _MAIN_GUARD.match(outer.source)):
            continue
        for match in _INDENTED_DEFINITION.finditer(outer.source):
            indent, name = match.groups()
            if name not in missing:
                continue
            missing.remove(name)
            block = re.compile(rf".*(\n({indent}[ \t)].*|[ \t]*$))*", re.MULTILINE)
            source = block.match(outer.source, match.start())
            assert source
            if not any(inner.stub for inner in split(textwrap.dedent(source[0]), outer.file)):
                line = outer.line + outer.source.count("\n", 0, match.start())
                problem = f"{outer.file}, line {line} is indented, inside other code"
                found[name] = Statement(outer.file, line, source[0], name, syntax_error=problem)
    # An import or an assignment may still give the name.
    others = [s for s in statements if found and not s.name and not _MAIN_GUARD.match(s.source)]
    given = Index(others).setters
    return [statement for name, statement in found.items() if name not in given]
