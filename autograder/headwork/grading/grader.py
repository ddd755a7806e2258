"""The one grading path."""

import contextlib
import copy
import functools
import math
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import torch
from msgspec.structs import replace

from headwork.checks.gather import gather
from headwork.course import Assignment
from headwork.errors import UserError
from headwork.grading.answers import LiveAnswers, answers_for
from headwork.grading.diagnosis import Diagnostician
from headwork.grading.finder import Finder
from headwork.grading.questions import question_results
from headwork.grading.reference import Reference
from headwork.grading.scoring import as_counted
from headwork.grading.submission import Grading
from headwork.grading.tester import Ask, Tester
from headwork.intake.programs import Work
from headwork.result import ExerciseResult, Result, Status
from headwork.sandbox import wire
from headwork.sandbox.launcher import Launcher, switched_off
from headwork.sandbox.libraries import installed_copies, readable_paths, witnesses
from headwork.sandbox.messages import Confinement, Ending, Prepare, Reply, StandIns
from headwork.sandbox.probes import run_packed
from headwork.sandbox.runners import InProcess, Loading, Runner, Sandboxed
from headwork.sandbox.supply import Supply

SIFTING_MB = 128  # edited programs may eat memory, and a platform's container has little to spare


P = ParamSpec("P")
R = TypeVar("R")


def _in_its_surroundings(
    method: Callable[Concatenate["Grader", P], R],
) -> Callable[Concatenate["Grader", P], R]:
    """The reference and the tests may import the assignment's modules, and open its data."""

    @functools.wraps(method)
    def wrapped(grader: "Grader", /, *args: P.args, **kwargs: P.kwargs) -> R:
        with grader.assignment.surroundings:
            return method(grader, *args, **kwargs)

    return wrapped


class Grader:
    """Grades any number of submissions to one assignment, with one seed.

    With no ``launcher``, code runs in this process: that is for one's own code only. With
    ``public_only``, it is a student's own check: no hidden tests, no confinement, no stand-ins.
    ``secrets`` are folders to keep from the submissions, beside the course itself.
    """

    def __init__(
        self,
        assignment: Assignment,
        seed: int,
        launcher: Launcher | None,
        *,
        public_only: bool = False,
        secrets: Sequence[Path] = (),
    ) -> None:
        self.assignment = assignment
        self.public_only = public_only
        self.secrets = secrets
        self.supply: Supply | None = None
        if launcher:
            torch.set_num_threads(1)  # as in the students' processes, and so that we can fork
            rules = None if public_only else _confinement(assignment, secrets)
            self.supply = Supply(
                launcher, assignment.manifest.limits.memory_mb, rules, assignment.given_files
            )
        with assignment.surroundings:
            self.suite = gather(
                (*each[:2], None if public_only else each[2]) for each in assignment.tests
            )
            self.answers = answers_for(assignment)
            self.reference_code = None if public_only else Reference(assignment, self.answers.given)
        self.cases = {
            name: [case for case in self.suite.cases if case.mark.exercise == name]
            for name in assignment.exercises
        }
        for name, cases in self.cases.items():
            if not any(not case.hidden and not case.mark.supporting for case in cases):
                raise UserError(
                    f"{assignment.public} has no public test of {name}'s values; add one."
                )
        self.seconds_taken: dict[str, float] = {}  # by each test, on the solution
        self.reference = _asking(self.answers) if isinstance(self.answers, LiveAnswers) else None
        self.tester = Tester(self.answers, seed, self.reference)
        self.diagnostician = Diagnostician(self.suite, self.answers, self.tester)
        self.finder = Finder()
        manifest = assignment.manifest
        # Edited programs loop and crash, so they never run in this process.
        self.finds_slips = bool(launcher) and manifest.find_slips
        self.finds_slips &= manifest.slips_in_check or not public_only

    def reseeded(self, seed: int) -> "Grader":
        assert isinstance(self.answers, LiveAnswers)
        other = copy.copy(self)
        other.tester = Tester(self.answers.emptied(), seed, self.reference)
        other.diagnostician = Diagnostician(self.suite, other.tester.answers, other.tester)
        return other

    def in_process(self) -> "Grader":
        other = copy.copy(self)
        other.supply, other.finds_slips = None, False
        return other

    @_in_its_surroundings
    def check_solution(self) -> None:
        """Prove that the reference passes. Its outputs are then ready for a whole class."""
        assert self.reference
        for name, cases in self.cases.items():
            findings = []
            for case in cases:
                start = time.process_time()
                finding = self.tester.examine(case, self.reference)
                self.seconds_taken[case.key] = time.process_time() - start
                findings.append(finding)
                if not finding.passed:
                    raise UserError(
                        f"{self.assignment.solution_path} fails {case.name} "
                        f"({' '.join(finding.evidence.split())}); correct it or the test."
                    )
            self.diagnostician.prepare(name, findings if self.public_only else ())

    @_in_its_surroundings
    def grade(
        self,
        work: Work,
        student: str,
        *,
        only: Collection[str] | None = None,
        namespace: dict[str, Any] | None = None,
    ) -> Result:
        """``namespace`` holds definitions that are already loaded, as in a notebook."""
        grading = self.begin(work, only, namespace)
        if grading and self.finds_slips:
            grading.find_slips()
        return self.result(work, student, grading)

    @_in_its_surroundings
    def begin(
        self, work: Work, only: Collection[str] | None, namespace: dict[str, Any] | None = None
    ) -> Grading | None:
        """Run the tests. A student's own check shows their verdict before it looks for slips."""
        names = [name for name in self.assignment.exercises if only is None or name in only]
        return Grading(self, work.program, names, namespace) if work.program else None

    @_in_its_surroundings
    def result(self, work: Work, student: str, grading: Grading | None) -> Result:
        exercises = self._unscored(Status.NOT_STARTED)
        if grading:
            listed = self.assignment.exercises
            exercises = tuple(as_counted(each, listed[each.name]) for each in grading.exercises())
        return Result(
            assignment=self.assignment.name,
            student=student,
            seed=self.tester.seed,
            score=round(sum((exercise.score for exercise in exercises), 0.0), 2),
            max_score=self.assignment.points,
            notes=(*work.notes, *(grading.notes if grading else ())),
            exercises=exercises,
            file=work.program.file if work.program else None,
            printed=grading.printed if grading else "",
            protections=tuple(sorted(map(str, grading.protections))) if grading else (),
            questions=question_results(work, self.assignment),
        )

    def grade_or_fault(self, work: Work, student: str) -> Result:
        """For where nobody is watching: our own failure must not end the run, nor pass for a 0."""
        try:
            return self.grade(work, student)
        except Exception as error:
            blank = self.grade(Work(None, (f"The grader failed: {error!r}",)), student)
            with contextlib.suppress(Exception):  # reading them may be what failed
                blank = replace(blank, questions=question_results(work, self.assignment))
            return replace(blank, exercises=self._unscored(Status.GRADER_FAULT))

    def _unscored(self, status: Status) -> tuple[ExerciseResult, ...]:
        return tuple(
            as_counted(ExerciseResult(name=name, score=0.0, max_score=e.points, status=status), e)
            for name, e in self.assignment.exercises.items()
        )

    def runner(
        self,
        loading: Loading,
        stand_ins: StandIns | None = None,
        namespace: dict[str, Any] | None = None,
        *,
        deadline: float = math.inf,
        sifting: bool = False,
    ) -> Runner:
        plan, supply = plan_for(self.assignment, loading, stand_ins), self.supply
        if supply is None:
            return InProcess(plan, loading, namespace)
        if sifting:
            memory_mb = min(supply.memory_mb, SIFTING_MB)
            supply = Supply(supply.launcher, memory_mb, supply.rules, supply.given)
        limit = self.assignment.manifest.limits.statement_seconds
        return Sandboxed(supply, plan, loading, limit, deadline)

    # Released names.
    rehearse = check_solution
    examiner = property(lambda self: self.tester)


def plan_for(assignment: Assignment, loading: Loading, stand_ins: StandIns | None) -> Prepare:
    rules = {rule for name in assignment.exercises for rule in assignment.forbidden_in(name)}
    return Prepare(assignment.name, tuple(loading.program.helpers), tuple(sorted(rules)), stand_ins)


def _confinement(assignment: Assignment, secrets: Sequence[Path]) -> Confinement:
    roots = dict.fromkeys(each.root for each in (assignment, *assignment.sources))
    ours = [root / name for root in roots for name in ("solutions", ".git")]  # git has them too
    hidden = [p.resolve() for p in (*installed_copies(), *ours, *secrets)]
    return Confinement(
        memory_mb=assignment.manifest.limits.memory_mb,
        cpu_seconds=300 + sum(map(assignment.seconds_for, assignment.exercises)),
        secrets=tuple(map(str, hidden)),
        readable=tuple(map(str, readable_paths(hidden))),
        without=switched_off(),
        witnesses=tuple(map(str, witnesses(hidden))),
    )


def _asking(answers: LiveAnswers) -> Ask:
    return lambda probe: Reply(Ending.RETURNED, wire.encode(run_packed(probe, answers.reference)))
