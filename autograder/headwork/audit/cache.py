"""What earlier audits found, under a digest of all that each finding depends on."""

import ast
import contextlib
import functools
import hashlib
import re
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from headwork.audit.experiments import Outcome
from headwork.course import Assignment
from headwork.course.questions import STAFF_QUESTIONS
from headwork.course.shipping import MANIFEST, TESTS
from headwork.errors import UserError
from headwork.files import ENGINE, read_text, write_atomically
from headwork.grading.grader import Grader
from headwork.sandbox.launcher import switched_off

FORMAT = 1
MAX_OUTCOMES = 20_000  # the oldest go first


class _Stored(Struct):
    format: int
    outcomes: dict[str, Outcome]


class Cache:
    """Only an outcome with nothing to report is kept, so whatever is reported was just seen."""

    def __init__(self, path: Path | None, *, fresh: bool = False) -> None:
        self._path = path
        self.outcomes: dict[str, Outcome] = {}
        if path and not fresh:
            with contextlib.suppress(OSError, msgspec.DecodeError):
                stored = msgspec.json.decode(path.read_bytes(), type=_Stored)
                self.outcomes = stored.outcomes if stored.format == FORMAT else {}

    def keep(self, keys: Iterable[str], outcome: Outcome) -> None:
        for key in keys:
            self.outcomes.pop(key, None)
            if not outcome.problems and not outcome.advice:
                self.outcomes[key] = outcome

    def close(self) -> None:
        stored = _Stored(FORMAT, dict(list(self.outcomes.items())[-MAX_OUTCOMES:]))
        if self._path:
            with contextlib.suppress(OSError, UserError):  # an installed course is read-only
                write_atomically(self._path, msgspec.json.encode(stored))


def cache_path(assignment: Assignment) -> Path:
    return assignment.root / ".headwork" / "audits" / f"{assignment.name}.json"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def behaviour_of(source: str) -> list[tuple[str, str]]:
    """Each top-level statement, by name, without layout, comments or docstrings."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    return [(getattr(node, "name", ""), ast.dump(node)) for node in tree.body]


class Fingerprints:
    """A digest for each exercise. It covers the engine, the installed packages and every file that
    a score depends on, less only what is known to belong to another exercise.
    """

    def __init__(self, grader: Grader) -> None:
        self._assignment = assignment = grader.assignment
        self._code = behaviour_of(assignment.solution.source) + behaviour_of(assignment.starter)
        self._owners: dict[str, set[str]] = {}  # of each test and telltale
        for case in grader.suite.cases:
            self._owners.setdefault(case.function.__name__, set()).add(case.mark.exercise)
        for exercise, telltales in grader.suite.telltales.items():
            for name in telltales:
                self._owners.setdefault(name, set()).add(exercise)
        tests, others = _split(assignment)
        self._tests = [each for path in tests for each in behaviour_of(read_text(path))]
        # A test that other code names is a helper, and a helper belongs to everyone.
        for name in _names_in(code for _, code in self._tests):
            self._owners.pop(name, None)
        settings = replace(
            assignment.manifest, title="", exercises=(), questions=(), closing_questions=False
        )
        self._common = digest(_surroundings(), switched_off(), settings, _contents(others))

    def of(self, exercise: str, reached: Collection[str]) -> str:
        """``reached`` are the definitions that its tests, or its wrong versions, call."""
        assignment, solution = self._assignment, self._assignment.solution
        loose = _names_in(code for name, code in self._code if not name)
        near = solution.reachable({exercise, *reached, *assignment.used_by(exercise), *loose})
        code = [text for name, text in self._code if name in near or name not in solution.exercises]
        tests = [
            text
            for name, text in self._tests
            if exercise in self._owners.get(name, [exercise]) and not _VOCABULARY.fullmatch(text)
        ]
        entries = [replace(e, hints=(), minutes=0) for e in assignment.manifest.exercises]
        return digest(self._common, exercise, code, tests, [e for e in entries if e.name in near])


_VOCABULARY = re.compile(r"ImportFrom\(module='headwork\.checks', (?!.*asname=').*")


def _split(assignment: Assignment) -> tuple[list[Path], dict[str, Path]]:
    """The files of tests, and the others that are not covered exercise by exercise."""
    tests, others = [], dict(assignment.grading_files)
    for each in (assignment, *assignment.sources):
        own = [*(each.public / name for name in TESTS), each.staff_folder / "test_hidden.py"]
        tests += [path for path in own if path.is_file()]
        covered = {
            *own,
            each.solution_path,
            each.public / MANIFEST,
            each.staff_folder / STAFF_QUESTIONS,
        }
        covered |= {each.staff_folder / "mistakes.py", *each.staff_folder.glob("mistakes/*")}
        others = {place: path for place, path in others.items() if path not in covered}
    return tests, others


def _names_in(dumps: Iterable[str]) -> set[str]:
    return {name for dump in dumps for name in re.findall(r"\b(?:id|attr|value)='(\w+)'", dump)}


def _contents(files: Mapping[str, Path]) -> list[tuple[str, str]]:
    return [(place, hashlib.sha256(p.read_bytes()).hexdigest()) for place, p in files.items()]


@functools.cache
def _surroundings() -> str:
    engine = {str(path.relative_to(ENGINE)): path for path in sorted(ENGINE.rglob("*.py"))}
    packages = {path.name for folder in sys.path for path in Path(folder).glob("*.dist-info")}
    return digest(sys.version, sys.platform, sorted(packages), _contents(engine))
