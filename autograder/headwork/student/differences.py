"""Where a saved notebook differs from the cells that were run, and what to do about it."""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from headwork.intake.names import Index, tree_of
from headwork.program import Program, Statement

MAX_LISTED = 4


class Cause(Enum):
    NOT_RUN = auto()
    NOT_SAVED = auto()
    NO_CELL = auto()
    EDITED = auto()
    OVERRIDDEN = auto()


@dataclass(frozen=True)
class Difference:
    name: str
    cause: Cause
    cell: str = ""  # the saved one that counts
    other: str = ""  # the saved one that was run, when a later one overrides it


def differences(
    saved: Program | None, ran: Program | None, exercises: Collection[str], live: Collection[str]
) -> list[Difference]:
    """Over these exercises and all that they need. ``live`` has the names in the kernel."""
    file, kernel = (Index(program.statements if program else ()) for program in (saved, ran))
    started = [
        name
        for name in exercises
        if any(not each.stub for index in (file, kernel) for each in index.setters.get(name, ()))
    ]
    found = []
    for name in kernel.needed_by(started) | file.needed_by(started):
        counts, current = _last(file, name), _last(kernel, name)
        if counts is None:
            if current and not current.stub:
                found.append(Difference(name, Cause.NO_CELL))
        elif current is None:
            if name not in live and not counts.stub:
                found.append(Difference(name, Cause.NOT_RUN, _cell(counts)))
        elif (code := _code(kernel, current, name)) != _code(file, counts, name):
            if above := _with_code(file, name, code):
                found.append(Difference(name, Cause.OVERRIDDEN, _cell(counts), _cell(above)))
            elif counts.stub or _with_code(kernel, name, _code(file, counts, name)):
                found.append(Difference(name, Cause.NOT_SAVED, _cell(counts)))
            else:
                found.append(Difference(name, Cause.EDITED, _cell(counts)))
    return found


def explained(found: Collection[Difference]) -> Iterator[str]:
    """One sentence for each cause, since a restart or a late save touches many cells at once."""
    for cause in Cause:
        if not (alike := [each for each in found if each.cause is cause]):
            continue
        names = _listed([each.name for each in alike])
        cells = _listed([f"{each.name} ({each.cell})" for each in alike])
        if cause is Cause.NOT_RUN:
            yield f"Not run since the kernel started: {cells}. Run the cells from the top."
        elif cause is Cause.NOT_SAVED:
            yield f"Not saved since you ran it: {cells}. Save the notebook."
        elif cause is Cause.NO_CELL:
            yield f"Run here, but in no saved cell: {names}. Save, or restore the deleted cell."
        elif cause is Cause.EDITED:
            yield f"Saved with an edit that was not run: {cells}. Run that cell, and save."
        else:
            yield from (
                f"You ran {each.name} from {each.other}, but {each.cell} sets it again further "
                f"down. Delete the one that you do not want, and save."
                for each in alike
            )


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - MAX_LISTED} more" if len(items) > MAX_LISTED else ""
    return ", ".join(items[:MAX_LISTED]) + more


def _last(index: Index, name: str) -> Statement | None:
    """A setting such as ``torch.backends.x = 1`` is no new version of what was imported."""
    setters = index.setters.get(name, [])
    if any(statement.imports and not statement.name for statement in setters):
        setters = [statement for statement in setters if name in index.names[statement].bound]
    return setters[-1] if setters else None


def _code(index: Index, statement: Statement, name: str) -> str:
    """Equal for two statements that differ only in layout, comments or their other imports."""
    if statement.syntax_error:
        return statement.source.strip()
    return index.names[statement].origins.get(name) or ast.dump(tree_of(statement))


def _with_code(index: Index, name: str, code: str) -> Statement | None:
    binding = (statement for statement, names in index.names.items() if name in names.bound)
    return next((each for each in binding if _code(index, each, name) == code), None)


def _cell(statement: Statement) -> str:
    return statement.file.rpartition(", ")[2]
