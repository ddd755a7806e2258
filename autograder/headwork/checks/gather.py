"""One suite from the tests of several assignments, each of which keeps its own helpers."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from headwork.checks.collect import Case, Suite, collect
from headwork.checks.draw import Draw
from headwork.checks.probing import Probe, under_names
from headwork.contents import Tests

Telltale = Callable[[Draw], Probe]


def gather(folders: Iterable[tuple[Tests, Path, Path | None]]) -> Suite:
    folders = list(folders)
    cases: list[Case] = []
    telltales: dict[str, dict[str, Telltale]] = {}
    for tests, public, private in folders:
        # A mix needs no tests of its own, and may itself be brought from.
        suite = collect(public, private, shared=tests.shared, optional=len(folders) > 1)
        cases += [replace(c, tests=tests) for c in suite.cases if counts(c.mark.exercise, tests)]
        add_telltales(telltales, suite.telltales, tests)
    return Suite(sorted(cases, key=lambda case: case.hidden), telltales)


def counts(exercise: str, tests: Tests) -> bool:
    return tests.exercises is None or exercise in tests.exercises


def add_telltales(
    known: dict[str, dict[str, Telltale]], more: dict[str, dict[str, Telltale]], tests: Tests
) -> None:
    """A source's come first, since its mistakes may count on their order."""
    for exercise, theirs in more.items():
        if counts(exercise, tests):
            own = known.get(exercise, {})
            if tests.renamed:
                theirs = {n: functools.partial(_probe, t, tests.renamed) for n, t in theirs.items()}
            known[exercise] = theirs | {n: t for n, t in own.items() if n not in theirs}


def _probe(telltale: Telltale, renamed: Mapping[str, str], draw: Draw) -> Probe:
    return under_names(telltale(draw), renamed)
