"""Plain ``pytest`` for an assignment's tests: one process, so that debuggers and IDEs work.

A student release loads this from its ``conftest.py``. In a course:

    pytest -p headwork.student.plugin solutions/01_attention/test_hidden.py --submission FILE
"""

import importlib
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from headwork.checks.collect import PROBES, Suite, case_of, telltales_in
from headwork.course import Assignment, find_course
from headwork.errors import UserError
from headwork.grading.answers import PUBLIC_SEED, answers_for
from headwork.grading.diagnosis import Diagnostician
from headwork.grading.examiner import Examiner
from headwork.grading.grader import plan_for
from headwork.grading.notes import loading_notes
from headwork.grading.sitting import Sitting
from headwork.imports import library_of
from headwork.result import Status
from headwork.sandbox.runners import InProcess, Loading
from headwork.student.workspace import Workspace


class _Bench:
    """One submission, loaded once for all the tests."""

    def __init__(self, assignment: Assignment, submission: Path | None) -> None:
        default = assignment.solution_path if assignment.private else assignment.public
        work = Workspace(assignment, submission or default).read()
        assert work.program
        answers, loading = answers_for(assignment), Loading(work.program)
        probes = (
            importlib.import_module("probes") if (assignment.public / PROBES).exists() else None
        )
        self.assignment = assignment
        self.examiner = Examiner(answers, PUBLIC_SEED, None)
        telltales = telltales_in(vars(probes)) if probes else {}
        self.diagnostician = Diagnostician(Suite([], telltales), answers)
        self.runner = InProcess(plan_for(assignment, loading, None), loading)
        self.notes = [*work.notes, *loading_notes(loading)]
        self.stuck: set[str] = set()

    def run(self, item: pytest.Function) -> None:
        case = case_of(item)
        name = case.mark.exercise
        if name not in self.assignment.exercises:
            pytest.skip(f"{name} is not part of this assignment")
        if name in self.stuck:
            pytest.fail(f"Not run: an earlier test of {name} ran out of time.", pytrace=False)
        sitting = Sitting(self.assignment, name, self.runner)
        finding = self.examiner.examine(case, sitting.ask)
        if finding.passed:
            return
        lines = [f"{name}: {case.label}", finding.evidence]
        if finding.evidence.startswith("Timeout"):
            self.stuck.add(name)
        elif finding.status is Status.NOT_STARTED:
            lines += self.notes
        elif diagnosis := self.diagnostician.diagnose(name, sitting.ask):
            lines.append(f"{diagnosis.evidence} {diagnosis.text}".strip())
        pytest.fail("\n".join(lines), pytrace=False)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--submission", type=Path, help="The script or notebook to test.")


def pytest_pycollect_makemodule(module_path: Path) -> None:
    """Both test files import from ``probes.py``, and from the library."""
    if assignment := _assignment_of(module_path):
        sys.path.insert(0, str(assignment.public))
        if library := library_of(assignment.public):
            sys.path.append(str(library.parent))


@pytest.fixture(scope="module")
def check(request: pytest.FixtureRequest) -> Iterator[_Bench]:
    """Holds the submission. A test is handed its real ``check`` and ``draw`` when it is called."""
    assignment = _assignment_of(request.path)
    assert assignment, f"{request.path} belongs to no assignment"
    try:
        bench = _Bench(assignment, request.config.getoption("submission"))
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
    bench.run(pyfuncitem)
    return True


def _assignment_of(test_file: Path) -> Assignment | None:
    folder = test_file.resolve().parent
    for root in (folder, folder.parent.parent):
        try:
            assignments = find_course(root).assignments.values()
        except UserError:
            continue
        return next((each for each in assignments if folder in (each.public, each.private)), None)
    return None
