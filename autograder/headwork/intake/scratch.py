"""Marking the statements that could take away a name which an exercise needs.

``B, T, F = 2, 3, 8`` is scratch, and ``F = torch.nn.functional`` is a repair. Only the values can
tell them apart, so the marks say what each name is needed for, and the loader holds them to it.
"""

import builtins
from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from headwork.intake.names import PLAIN, STAR, Index, names_of
from headwork.program import Need, Statement

MAX_NEEDS = 100  # for one statement; this and the next bound the work on a hostile file
MAX_USES = 50


def with_needs(
    statements: Sequence[Statement], exercises: Collection[str] | None, own: Collection[str] = ()
) -> tuple[Statement, ...]:
    """``own`` names the student's modules. With no ``exercises``, every definition counts."""
    if not _rebinds_anything(statements):
        return tuple(statements)
    index = Index(statements)
    defined = dict.fromkeys(statement.name for statement in statements if statement.name)
    roots = {name: name for name in defined if exercises is None or name in exercises}
    needed = index.needed_by(roots)
    uses = _uses(index, needed, roots if exercises else ())
    earlier = set(vars(builtins))
    written: set[str] = set()  # the exercises that the student has defined so far
    relied_on = set(roots)  # the names that the functions so far make use of
    libraries: set[str] = set()  # the names that stand for somebody else's code
    marked = []
    for statement in statements:
        names = index.names[statement]
        imported = {
            name
            for name, origin in names.origins.items()
            if (top := origin.partition(".")[0])
            and (top not in own if statement.imports else top in libraries)
        }
        at_risk = list(uses) if STAR in names.bound else sorted(names.bound & uses.keys())
        needs = tuple(
            Need(
                name,
                needed[name],
                uses[name],
                in_use=name in relied_on,
                foreign=name in written and (name in imported or STAR in imported),
            )
            for name in at_risk
            if name in earlier
        )
        marked.append(replace(statement, needs=needs))
        earlier |= names.bound
        relied_on.update(names.uses)
        libraries -= names.bound
        libraries |= imported
        if exercises and statement.name and statement.name in roots and not statement.stub:
            written.add(statement.name)
    return tuple(marked)


def _rebinds_anything(statements: Sequence[Statement]) -> bool:
    """Most files do not, and are spared the reading of their definitions."""
    seen = {STAR, *vars(builtins)}
    for statement in statements:
        bound = {statement.name} if statement.name else names_of(statement).bound
        if not seen.isdisjoint(bound):
            return True
        seen |= bound
    return False


def _uses(
    index: Index, needed: Collection[str], roots: Collection[str]
) -> dict[str, tuple[str, ...]]:
    """A name that is also used as a plain value may be a constant, and is the student's to set."""
    uses: dict[str, set[str]] = defaultdict(set, {root: set() for root in roots})
    setters = dict.fromkeys(s for name in needed for s in index.setters.get(name, ()))
    for statement in setters:
        for name, attributes in index.names[statement].uses.items():
            uses[name] |= attributes
    uses |= {root: {"__call__"} for root in roots}
    telling = [(name, attributes) for name, attributes in uses.items() if PLAIN not in attributes]
    return {name: tuple(sorted(attributes)[:MAX_USES]) for name, attributes in telling[:MAX_NEEDS]}
