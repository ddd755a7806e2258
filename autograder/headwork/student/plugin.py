"""Plain ``pytest`` for an assignment's tests: one process, so that debuggers and IDEs work.

A student release loads this from its ``conftest.py``. In a course:

    pytest -p headwork.student.plugin solutions/01_attention/test_hidden.py --submission FILE
"""

import functools
import gc
import importlib
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path

import pytest

from headwork.checks.collect import PROBES, Case, Suite, case_of, telltales_in
from headwork.checks.gather import add_telltales, counts
from headwork.contents import Tests
from headwork.course import Assignment, find_course
from headwork.errors import UserError
from headwork.grading.answers import PUBLIC_SEED, answers_for
from headwork.grading.diagnosis import Diagnosis, Diagnostician
from headwork.grading.exercise_run import ExerciseRun
from headwork.grading.grader import plan_for
from headwork.grading.notes import loading_notes
from headwork.grading.tester import Tester
from headwork.imports import importing_from
from headwork.intake.programs import Work, program_of
from headwork.result import Status
from headwork.sandbox.messages import Ending, Reply
from headwork.sandbox.runners import InProcess, Loading
from headwork.student.workspace import Workspace


class _Bench:
    """One submission, loaded once for all the tests."""

    def __init__(self, assignment: Assignment, tests: Tests, submission: Path | None) -> None:
        if submission or assignment.private is None:
            work = Workspace(assignment, submission or assignment.public).read()
        else:
            work = Work(program_of(assignment.solution.source, assignment.solution_path.name))
        assert work.program
        self.assignment, self.tests = assignment, tests
        with assignment.surroundings:
            answers, loading = answers_for(assignment), Loading(work.program)
            suite = Suite([], {})
            for each, public, _ in assignment.tests:
                if (public / PROBES).is_file():
                    with importing_from([public], each.shared):
                        probes = vars(importlib.import_module("probes"))
                    add_telltales(suite.telltales, telltales_in(probes), each)
            self.runner = InProcess(plan_for(assignment, loading, None), loading)
        self.tester = Tester(answers, PUBLIC_SEED, None)
        self.diagnostician = Diagnostician(suite, answers, self.tester)
        self.notes = [*work.notes, *loading_notes(loading)]
        self.stuck: set[str] = set()
        self.diagnoses: dict[str, Diagnosis | None] = {}

    def run(self, item: pytest.Function) -> None:
        case = self._case_of(item)
        name = case.mark.exercise
        if name not in self.assignment.exercises:
            pytest.skip(f"{name} is not part of this assignment")
        if name in self.stuck:
            pytest.fail(f"Not run: an earlier test of {name} ran out of time.", pytrace=False)
        finding = self.tester.examine(case, functools.partial(self._ask, name))
        if finding.passed:
            return
        lines = [f"{name}: {case.label}", finding.evidence]
        if finding.status is Status.NOT_STARTED:
            lines += self.notes
        elif name not in self.stuck and (diagnosis := self._diagnose(name, item)):
            lines.append(f"{diagnosis.evidence} {diagnosis.text}".strip())
        pytest.fail("\n".join(lines), pytrace=False)

    def _case_of(self, item: pytest.Function) -> Case:
        return replace(case_of(item), tests=self.tests)

    def _ask(self, name: str, probe: bytes) -> Reply:
        if name in self.stuck:
            return Reply(Ending.OUT_OF_TIME)
        try:
            return ExerciseRun(self.assignment, name, self.runner).ask(probe)
        except pytest.fail.Exception:  # how pytest-timeout interrupts the student's code
            self.stuck.add(name)
            raise

    def _diagnose(self, name: str, item: pytest.Function) -> Diagnosis | None:
        """It takes all the exercise's tests in this file, whichever of them were selected."""
        if name not in self.diagnoses:
            assert isinstance(item.parent, pytest.Collector)
            items = (each for each in item.parent.collect() if isinstance(each, pytest.Function))
            cases = (self._case_of(each) for each in items if "check" in each.fixturenames)
            ask = functools.partial(self._ask, name)
            findings = [self.tester.examine(c, ask) for c in cases if c.mark.exercise == name]
            self.diagnoses[name] = self.diagnostician.diagnose(name, ask, findings)
        return self.diagnoses[name]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--submission", type=Path, help="The script or notebook to test.")


def pytest_configure() -> None:
    gc.freeze()  # pytest ends with full collections, which would walk all that torch imported


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    """A test file imports from its own ``probes.py``, and from the library."""
    if not isinstance(collector, pytest.Module) or not (home := _home_of(collector.path)):
        return (yield)
    assignment, tests, public = home
    with assignment.surroundings, importing_from([public, collector.path.parent], tests.shared):
        report = yield
    # Only some of another assignment's tests were brought.
    marks = (getattr(getattr(item, "obj", None), "headwork_mark", None) for item in report.result)
    kept = zip(report.result, marks, strict=True)
    report.result = [item for item, mark in kept if not mark or counts(mark.exercise, tests)]
    return report


@pytest.fixture(scope="module")
def check(request: pytest.FixtureRequest) -> Iterator[_Bench]:
    """Holds the submission. A test is handed its real ``check`` and ``draw`` when it is called."""
    home = _home_of(request.path)
    assert home, f"{request.path} belongs to no assignment"
    try:
        bench = _Bench(*home[:2], request.config.getoption("submission"))
    except UserError as problem:
        pytest.exit(str(problem), returncode=pytest.ExitCode.TESTS_FAILED)
    yield bench
    bench.runner.close()


@pytest.fixture
def draw() -> None:
    """See ``check``."""


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    bench = pyfuncitem.funcargs.get("check")
    if not isinstance(bench, _Bench):
        return None
    with bench.assignment.surroundings:
        bench.run(pyfuncitem)
    return True


@functools.cache  # so that a file's tests and its submission share the assignment's modules
def _home_of(test_file: Path) -> tuple[Assignment, Tests, Path] | None:
    """Its assignment, its set of tests there, and their public folder."""
    folder = test_file.resolve().parent
    for root in (folder, folder.parent.parent):
        try:
            assignments = find_course(root).assignments.values()
        except UserError:
            continue
        for each in (a for a in assignments if not a.private or folder in (a.public, a.private)):
            for tests, public, private in each.tests:
                if folder in (public, private):
                    return each, tests, public
    return None
