"""Checking a notebook twice: as the kernel has it, and as the grader will."""

import atexit
import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from headwork.course import Assignment
from headwork.intake.local import local_work, unsaved_work
from headwork.intake.programs import Work
from headwork.program import Program
from headwork.result import ExerciseResult, Result, Status
from headwork.sandbox.launcher import Launcher
from headwork.student import kernel
from headwork.student.check import Checked, Checker, has_breakpoint
from headwork.student.differences import Cause, Difference, differences, explained
from headwork.student.pack import remember_unsaved
from headwork.student.workspace import with_warnings

KERNEL = "this kernel"
_WRONG = (Status.FAILED, Status.CRASHED, Status.OUT_OF_TIME, Status.OUT_OF_MEMORY)
_CELL = re.compile(r"\w+ cell \d+")
_CELL_FILE = re.compile(r"(?m)^(.*ipykernel_\d+.\d+\.py|<ipython-input-[^>]*>)")
_NO_FILE = (
    "The saved notebook cannot be found from here, so the cells that you ran stand in for it, "
    "under the numbers in their brackets. Before you hand in, restart and run every cell."
)
_DEBUGGING = "The saved notebook is not checked while it holds a breakpoint."


@dataclass(frozen=True)
class Sources:
    """The two versions of a notebook."""

    ran: Work
    ran_file: dict[str, bytes]  # the cells that were run, as a notebook
    saved: Work | None = None
    path: Path | None = None


@dataclass(frozen=True)
class Outcome:
    result: Result  # the one to show
    work: Work | None  # that it came from; None for the kernel's own definitions
    warnings: tuple[str, ...] = ()  # on how the kernel and the file differ
    checked: Checked | None = None  # of that work


class Session:
    """Lasts as long as the kernel, so that torch is imported only once for the saved file."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.folder = Path.cwd() if assignment.private else assignment.public
        self._launcher = Launcher(assignment.manifest.preload)
        atexit.register(self._launcher.close)
        self._here = Checker(assignment, None)
        self.checker = Checker(assignment, self._launcher)

    def sources(self, namespace: dict[str, Any]) -> Sources:
        name, exercises = self.assignment.name, self.assignment.exercises
        file, data = kernel.as_notebook(kernel.cells_run() or [], self.assignment)
        ran = with_warnings(unsaved_work(self.folder, file, data, name, exercises))
        paths = kernel.notebooks_that_may_be_open(self.folder, namespace)
        works = {path: local_work(path, name, exercises) for path in paths}
        if not works:
            return Sources(ran, {str(file): data})

        def distance(path: Path) -> tuple[bool, int]:
            program = works[path].program
            found = differences(program, ran.program, exercises, namespace)
            return program is None, sum(each.cause is not Cause.NOT_RUN for each in found)

        path = min(works, key=distance)
        return Sources(ran, {str(file): data}, with_warnings(works[path]), path)

    def check(
        self, sources: Sources, names: Sequence[str], namespace: dict[str, Any], final: bool = False
    ) -> Outcome:
        """The result is the file's, unless the student is at work and the kernel ahead of it.

        With ``final`` it is the file's even then.
        """
        work = sources.saved or sources.ran
        if kernel.cells_run() is None:
            return Outcome(self._in_kernel(sources, names, namespace), None)
        if has_breakpoint(work):
            return Outcome(self._in_kernel(sources, names, namespace), None, (_DEBUGGING,))
        checked = self.checker.begin(work, names)
        graded = checked.result
        self._launcher.stock(1)
        found = self._differences(sources, names, namespace)
        stuck = any(each.status is Status.OUT_OF_TIME for each in graded.exercises)
        if stuck and not found:  # the same loop would hang the kernel
            return Outcome(graded, work, () if sources.saved else (_NO_FILE,), checked)
        here = self._in_kernel(sources, names, namespace)
        warnings = tuple(_warnings(here, graded, found, sources))
        causes = {each.cause for each in found}
        ahead = causes - {Cause.NOT_RUN, Cause.OVERRIDDEN} and not _only_in(here, graded)
        if not final and (ahead or causes == {Cause.NOT_SAVED} or work.program is None):
            unread = sources.saved.notes if sources.saved and not sources.saved.program else ()
            notes = *unread, *(sources.ran.notes if sources.ran.program else ())
            return Outcome(replace(here, notes=notes), None, warnings)
        return Outcome(_as_saved(graded, found), work, warnings, checked)

    def slips(self, outcome: Outcome, sources: Sources, names: Sequence[str]) -> Result | None:
        """Search the code that the outcome speaks of: the file's, or the cells that were run."""
        wrong = any(e.status in _WRONG and not e.waits_for for e in outcome.result.exercises)
        if not wrong or has_breakpoint(sources.ran) or not self.assignment.manifest.slips_in_check:
            return None
        result = (outcome.checked or self.checker.begin(sources.ran, names)).with_slips()
        self._launcher.stock(1)
        return result

    def _differences(
        self, sources: Sources, names: Sequence[str], namespace: dict[str, Any]
    ) -> list[Difference]:
        if not (sources.saved and sources.path):
            return []
        programs, everything = (
            (sources.saved.program, sources.ran.program),
            self.assignment.exercises,
        )
        unsaved = [
            each.name
            for each in differences(*programs, everything, namespace)
            if each.cause in (Cause.NOT_SAVED, Cause.NO_CELL)
        ]
        with contextlib.suppress(OSError):
            remember_unsaved(sources.path, unsaved)
        return differences(*programs, names or everything, namespace)

    def _in_kernel(
        self, sources: Sources, names: Sequence[str], namespace: dict[str, Any]
    ) -> Result:
        result = self._here.check(Work(Program(KERNEL, ())), names, namespace)
        exercises = tuple(_as_run(each, sources.ran, namespace) for each in result.exercises)
        return replace(result, exercises=exercises)


def _as_run(exercise: ExerciseResult, ran: Work, namespace: dict[str, Any]) -> ExerciseResult:
    """The kernel's definitions reach the tests without their source, which only we have."""
    tests = tuple(
        replace(test, evidence=_CELL_FILE.sub("its cell", test.evidence)) for test in exercise.tests
    )
    exercise = replace(exercise, tests=tests)
    if exercise.status is not Status.NOT_STARTED:
        return exercise
    definition = ran.program.definition(exercise.name) if ran.program else None
    if exercise.name not in namespace:
        return _waiting(exercise, "its cell to be run")
    if definition is None or definition.stub:
        return exercise
    evidence = definition.syntax_error or "It still reaches a raise NotImplementedError."
    tests = tuple(replace(test, evidence=evidence) for test in tests)
    return replace(exercise, status=Status.CRASHED, tests=tests)


def _waiting(exercise: ExerciseResult, what: str) -> ExerciseResult:
    return replace(exercise, status=Status.FAILED, waits_for=(what,))


def _as_saved(graded: Result, found: list[Difference]) -> Result:
    """Without the prints, which the student has seen under their cells and live from the tests."""
    missing = {each.name for each in found if each.cause in (Cause.NO_CELL, Cause.NOT_SAVED)}
    exercises = tuple(
        _waiting(each, "a saved cell")
        if each.status is Status.NOT_STARTED and each.name in missing
        else replace(each, tests=tuple(replace(test, printed="") for test in each.tests))
        for each in graded.exercises
    )
    return replace(graded, exercises=exercises, printed="")


def _only_in(one: Result, other: Result) -> set[str]:
    """The exercises that pass in one result and fail in the other."""
    failing = {each.name for each in other.exercises if not each.passed}
    return {each.name for each in one.exercises if each.passed} & failing


def _warnings(
    here: Result, graded: Result, found: list[Difference], sources: Sources
) -> Iterator[str]:
    if not sources.saved:
        yield _NO_FILE
        if sources.ran.program is None:
            yield "No exercise has been run since the kernel started; run the cells from the top."
    lost, gained = _only_in(here, graded), _only_in(graded, here)
    if not (found or lost or gained):
        return
    file = f"the saved {sources.path.name}" if sources.path else "a fresh run of your cells"
    live, saved = (
        f"{sum(each.passed for each in result.exercises)} of {len(result.exercises)}"
        for result in (here, graded)
    )
    yield (
        f"This kernel and {file} differ: {live} pass here, and {saved} there. "
        f"The grader sees only the file."
    )
    yield from explained(found)
    # With the same code on both sides, the cause is in what else has run.
    if lost and not found:
        yield f"Passing only in this kernel: {_with_places(lost, graded)}."
    if gained and not found:
        yield (
            f"Failing only in this kernel: {_with_places(gained, graded)}. Some other cell has "
            f"changed what it needs; restart, and run only the cells that define your work."
        )


def _with_places(names: set[str], result: Result) -> str:
    places = {each.name: each.place or "" for each in result.exercises if each.name in names}
    cells = {name: _CELL.search(place) for name, place in places.items()}
    return ", ".join(f"{name} ({cell[0]})" if cell else name for name, cell in cells.items())
