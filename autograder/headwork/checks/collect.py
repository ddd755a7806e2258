"""Collecting an assignment's tests with pytest, once, so that they can run for a whole class."""

import contextlib
import importlib
import inspect
import io
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from headwork.checks.check import Check
from headwork.checks.draw import Draw
from headwork.checks.marks import Mark
from headwork.checks.probing import Probe
from headwork.contents import Tests
from headwork.errors import UserError
from headwork.imports import importing_from

PUBLIC_TESTS, HIDDEN_TESTS, PROBES = "test_public.py", "test_hidden.py", "probes.py"
_SETTINGS = Path(__file__).with_name("pytest.ini")


@dataclass(frozen=True)
class Case:
    """One test, with one set of parameters."""

    name: str
    label: str
    hidden: bool
    mark: Mark
    function: Callable[..., None]
    parameters: dict[str, Any]
    fixtures: tuple[str, ...]
    tests: Tests = field(default_factory=Tests)  # that it is one of

    @property
    def key(self) -> str:
        origin = self.tests.origin and f"{self.tests.origin}::"
        return f"{origin}{'hidden' if self.hidden else 'public'}::{self.name}"

    def run(self, check: Check, seed: int) -> None:
        check.renamed = self.tests.renamed
        # A test draws the same inputs in every assignment that brings it.
        draw = Draw(seed, self.key.removeprefix(f"{self.tests.origin}::"))
        offered = {"check": check, "draw": draw}
        self.function(**self.parameters, **{name: offered[name] for name in self.fixtures})


@dataclass(frozen=True)
class Suite:
    cases: list[Case]
    telltales: dict[str, dict[str, Callable[[Draw], Probe]]]  # by exercise, then by name


def collect(
    public: Path, private: Path | None, *, shared: Collection[str] = (), optional: bool = False
) -> Suite:
    """``shared`` modules are the student's too. With ``optional``, there may be no tests here."""
    files = [public / PUBLIC_TESTS, *([private / HIDDEN_TESTS] if private else [])]
    if not files[0].is_file() and not optional:
        raise UserError(f"{files[0]} is missing; every assignment needs it.")
    collector = _Collector()
    with importing_from([file.parent for file in files], shared):
        for file in filter(Path.is_file, files):
            collector.read(file)
        probes = vars(importlib.import_module("probes")) if (public / PROBES).is_file() else {}
    return Suite([case_of(item) for item in collector.items], telltales_in(probes))


def telltales_in(namespace: dict[str, Any]) -> dict[str, dict[str, Callable[[Draw], Probe]]]:
    telltales: dict[str, dict[str, Callable[[Draw], Probe]]] = {}
    for name, value in namespace.items():
        if inspect.isfunction(value) and (exercise := getattr(value, "headwork_telltale", None)):
            telltales.setdefault(exercise, {})[name] = value
    return telltales


def case_of(item: pytest.Function) -> Case:
    function = item.obj
    mark, label = getattr(function, "headwork_mark", None), inspect.getdoc(function)
    if mark is None or not label:
        raise UserError(f"{item.path}: give {item.name} a docstring and an @exercise decorator.")
    if any(item.get_closest_marker(marker) for marker in ("skip", "skipif", "xfail")):
        raise UserError(f"{item.path}: {item.name} is graded, so remove its skip or xfail mark.")
    parameters = dict(item.callspec.params) if hasattr(item, "callspec") else {}
    fixtures = tuple(n for n in inspect.signature(function).parameters if n not in parameters)
    if unknown := set(fixtures) - {"check", "draw"}:
        raise UserError(
            f"{item.path}: {item.name} asks for the fixture {min(unknown)}; graded tests get "
            f"only check and draw, so call a plain function instead."
        )
    label = " ".join(label.split("\n\n")[0].split())
    hidden = item.path.name != PUBLIC_TESTS
    return Case(item.name, label, hidden, mark, function, parameters, fixtures)


class _Collector:
    """A pytest plugin that keeps what is collected."""

    def __init__(self) -> None:
        self.items: list[pytest.Function] = []
        self.errors: list[str] = []

    def read(self, file: Path) -> None:
        options = [
            *("--collect-only", "--noconftest", "--import-mode=importlib", "--capture=no"),
            "--assert=plain",  # a rewritten assert would print the hidden test's source
            "--disable-plugin-autoload",
            *("-p", "no:cacheprovider", "-p", "no:faulthandler", "--tb=native"),
            *("-p", "no:unraisableexception"),  # it has the collector walk all of torch, twice
            *(
                "-c",
                str(_SETTINGS),
                "--rootdir",
                str(file.parent),
                "--confcutdir",
                str(file.parent),
            ),
        ]
        # The user's options are for their own runs of pytest.
        with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()):
            patch.delenv("PYTEST_ADDOPTS", raising=False)
            patch.delenv("PYTEST_PLUGINS", raising=False)
            code = pytest.main([*options, str(file)], plugins=[self])
        if self.errors or code not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            reason = self.errors[0] if self.errors else f"pytest ended with {code!r}"
            raise UserError(f"{file} does not load ({reason}); correct it.")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.errors.append(report.longreprtext.strip().splitlines()[-1].removeprefix("E   "))

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, pytest.Function):
            self.items.append(item)
