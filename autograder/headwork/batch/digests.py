"""Digests of what a score depends on, so that a regrade runs only what has changed."""

import ast
import hashlib
import importlib.metadata
import inspect
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from headwork.course import Assignment
from headwork.course.questions import STAFF_QUESTIONS
from headwork.course.shipping import MANIFEST, TESTS
from headwork.files import ENGINE, read_text
from headwork.result import Result
from headwork.sandbox.launcher import switched_off

if TYPE_CHECKING:
    from headwork.checks.collect import Suite

_SCORING_ROOMS = ("checks", "course", "grading", "intake", "sandbox", "slips", ".")
_TESTS = (*TESTS, "test_hidden.py")


class Basis(NamedTuple):
    """A result's ``digest``, in parts, so that a change can be explained."""

    work: str
    seed: str
    engine: str
    course: str

    def __str__(self) -> str:
        return ":".join(self)

    @classmethod
    def of(cls, result: Result) -> "Basis | None":
        """None for a result from before there were parts."""
        parts = result.digest.split(":")
        return cls(*parts) if len(parts) == len(cls._fields) else None


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def basis_for(assignment: Assignment, seed: int) -> Basis:
    """All but the submission's part."""
    rooms = (path for room in _SCORING_ROOMS for path in sorted((ENGINE / room).glob("*.py")))
    engine = digest(switched_off(), importlib.metadata.version("torch"), _contents(rooms))
    return Basis("", str(seed), engine, _contents(assignment.grading_files.values()))


def exercise_digests(assignment: Assignment, suite: "Suite") -> dict[str, str]:
    """Each covers every file of the assignment, less what is known to be another exercise's."""
    manifest, files = assignment.manifest, assignment.grading_files.values()
    tests = [path for path in files if path.name in _TESTS]
    mistakes = [p for p in files if p.parent.name == "mistakes" and p.stem in assignment.exercises]
    apart = {
        *tests,
        *mistakes,
        assignment.public / MANIFEST,
        assignment.staff_folder / STAFF_QUESTIONS,
    }
    layout = [(each.name, each.uses, each.drop, each.forbidden) for each in manifest.exercises]
    settings = replace(manifest, title="", exercises=(), questions=(), closing_questions=False)
    common = digest(settings, layout, _contents(path for path in files if path not in apart))
    code, digests = _TestCode(tests), {}
    for name, entry in assignment.exercises.items():
        cases = [case for case in suite.cases if case.mark.exercise == name]
        digests[name] = digest(
            common,
            replace(entry, hints=(), minutes=0),
            [case.key for case in cases],
            code.behind([case.function for case in cases], suite.telltales.get(name, ())),
            _contents(path for path in mistakes if path.stem == name),
        )
    return digests


class _TestCode:
    """The top-level statements of the files of tests, without their layout and comments."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._files = {path.resolve(): ast.parse(read_text(path)).body for path in files}
        self._statements = [node for body in self._files.values() for node in body]
        self._binding: dict[str, list[ast.stmt]] = defaultdict(list)
        for node in self._statements:
            for name in _bound_by(node) or [""]:  # what binds no name may affect any test
                self._binding[name].append(node)

    def behind(self, tests: Iterable[Callable[..., None]], names: Collection[str]) -> list[str]:
        """These tests and these names' definitions, with all that they name, directly or not."""
        own = [self._definition(test) for test in tests]
        if None in own or not self._binding.keys() >= set(names):  # so we cannot tell
            return [ast.dump(node) for node in self._statements]
        reached: set[str] = set()
        waiting = {"", *names, *(name for node in own if node for name in _named_in(node))}
        while waiting:
            reached.add(name := waiting.pop())
            for node in self._binding.get(name, ()):
                waiting |= set(_named_in(node)) - reached
        imports, code = set(), []
        for node in self._statements:
            bound = _bound_by(node)
            if isinstance(node, ast.ImportFrom) and bound:  # each of its names stands alone
                aliases = zip(node.names, bound, strict=True)
                imports |= {f"{node.module} {ast.dump(a)}" for a, n in aliases if n in reached}
            elif node in own or not bound or reached.intersection(bound):
                code.append(ast.dump(node))
        return [*sorted(imports), *code]

    def _definition(self, test: Callable[..., None]) -> ast.stmt | None:
        """By its place, since tests may share a name. None for one that other code made."""
        code = inspect.unwrap(test).__code__
        body = self._files.get(Path(code.co_filename).resolve(), ())
        node = next((n for n in body if (n.end_lineno or 0) >= code.co_firstlineno), None)
        return node if node and _bound_by(node) == [code.co_qualname] else None


def _bound_by(node: ast.stmt) -> list[str]:
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return [name]
        case ast.Import(aliases) | ast.ImportFrom(_, aliases) if aliases[0].name != "*":
            return [(alias.asname or alias.name).partition(".")[0] for alias in aliases]
    return []


def _named_in(node: ast.stmt) -> Iterator[str]:
    for part in ast.walk(node):
        match part:
            case ast.Name(name) | ast.Attribute(_, name) | ast.Constant(str(name)):
                yield name
            case ast.alias(name, str()):
                yield name


def _contents(files: Iterable[Path]) -> str:
    return digest([hashlib.sha256(path.read_bytes()).digest() for path in files])
