"""An audit from start to finish."""

import contextlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from headwork.audit import trials
from headwork.audit.mutants import mutants_of
from headwork.audit.shapes import shape_only
from headwork.audit.structure import structural_problems
from headwork.course import Assignment, Course, Library, load_library
from headwork.errors import UserError
from headwork.files import read_text
from headwork.grading.allowances import Fault
from headwork.grading.grader import Grader
from headwork.grading.pool import Pool
from headwork.release.leaks import leaks
from headwork.release.student import student_files
from headwork.result import Status
from headwork.sandbox.launcher import Launcher

Track = Callable[[Iterable[Any], str, int], Iterable[Any]]
"""Wraps a stage's results, given its name and length, to show progress."""


@dataclass
class Audit:
    assignment: str
    problems: list[str] = field(default_factory=list)
    public_tests: int = 0
    hidden_tests: int = 0
    alternatives: int = 0
    mistakes: int = 0
    breaches: int = 0
    mutants: Counter[str] = field(default_factory=Counter)  # by kind
    outcomes: Counter[str] = field(default_factory=Counter)  # of the mutants
    bounds: int = 0
    seeds: int = 0
    restyled: int = 0  # of the breaches: known mistakes in another style
    small_faults: dict[str, list[float]] = field(default_factory=dict)  # the shares that they cost


def audit(
    course: Course,
    assignment: Assignment,
    *,
    seeds: int = 1,
    jobs: int = 1,
    exercises: Collection[str] = (),
    mutants: bool = True,
    track: Track = lambda results, stage, length: results,
) -> Audit:
    """``exercises`` and ``mutants`` narrow the audit, for an author who is at work on one."""
    if unknown := set(exercises) - set(assignment.exercises):
        raise UserError(f"{assignment.name} has no exercise {min(unknown)}; see headwork list.")
    with contextlib.ExitStack() as stack:
        launcher = stack.enter_context(contextlib.closing(Launcher(assignment.manifest.preload)))
        grader = Grader(assignment, 0, launcher)
        grader.rehearse()
        grader.finds_slips = False
        assert grader.supply
        stack.enter_context(contextlib.closing(grader.supply)).reuse = True
        pool = stack.enter_context(contextlib.closing(Pool(grader, jobs)))
        run = _Run(grader, pool, load_library(assignment), exercises or assignment.exercises, track)
        run.read_files(course)
        run.grade_whole_files()
        run.grade_wrong_versions()
        if assignment.manifest.slip_credit is not None:
            run.grade_small_faults()
        if mutants:
            run.grade_mutants()
        run.try_seeds(seeds)
    run.report.problems = list(dict.fromkeys(run.report.problems))
    return run.report


class _Run:
    def __init__(
        self, grader: Grader, pool: Pool, library: Library, names: Collection[str], track: Track
    ) -> None:
        self.grader, self.pool, self.library = grader, pool, library
        self.names, self.track = names, track
        self.assignment = assignment = grader.assignment
        self.correct = [trials.version(grader, "the solution", assignment.solution.source)] + [
            trials.version(grader, f"alternatives/{path.name}", read_text(path))
            for path in sorted(assignment.staff_folder.glob("alternatives/*.py"))
        ]
        self.wrong: list[trials.Version] = []
        self.seconds: dict[str, float] = {}
        hidden = [case.hidden for cases in grader.cases.values() for case in cases]
        self.report = Audit(
            assignment.name,
            public_tests=hidden.count(False),
            hidden_tests=hidden.count(True),
            alternatives=len(self.correct) - 1,
        )

    def read_files(self, course: Course) -> None:
        report = self.report
        report.problems += structural_problems(self.grader, self.library, report.alternatives)
        report.problems += leaks(student_files(self.assignment), course.assignments.values())

    def grade_whole_files(self) -> None:
        grader, report, solution = self.grader, self.report, self.assignment.solution
        self.seconds, report.bounds, problems = trials.measure_solution(grader, self.correct[0])
        report.problems += problems
        worthless = [trials.version(grader, "the starter", self.assignment.starter)] + [
            trials.version(grader, f"an answer of all {fill}s", shape_only(solution, fill))
            for fill in (0, 1)
        ]
        for problems in self._stage("correct solutions", trials.try_correct, self.correct):
            report.problems += problems
        for problems in self._stage("empty answers", trials.try_worthless, worthless):
            report.problems += problems

    def grade_wrong_versions(self) -> None:
        mistakes = [each for each in self.library.mistakes if each.exercise in self.names]
        breaches = [each for each in self.library.breaches if each.exercise in self.names]
        self.report.mistakes, self.report.breaches = len(mistakes), len(breaches)
        self.report.restyled = sum(bool(breach.like) for breach in breaches)
        affected = trials.affected_exercises(self.grader)
        jobs = [(mistake, affected[mistake.exercise]) for mistake in mistakes]
        for problems, version in (
            *self._stage("mistakes", trials.try_mistake, jobs),
            *self._stage("breaches", trials.try_breach, breaches),
        ):
            self.report.problems += problems
            self.wrong += [version] if version.killers else []

    def grade_small_faults(self) -> None:
        jobs = [(name, fault) for name in self.names for fault in Fault]
        outcomes = self._stage("small faults", trials.try_small_fault, jobs)
        for (_, fault), (lost, problems) in zip(jobs, outcomes, strict=True):
            self.report.problems += problems
            if lost:
                self.report.small_faults.setdefault(fault.words, []).append(lost)

    def grade_mutants(self) -> None:
        report, equivalent = self.report, dict(self.library.equivalent)
        # A mutant that takes ten times as long as the solution is not going to finish.
        jobs = [
            (mutant, min(self.assignment.seconds_for(name), 0.5 + 10 * self.seconds[name]))
            for name in self.names
            for mutant in mutants_of(self.assignment.solution, name)
        ]
        for mutant, status in self._stage("mutants", trials.try_mutant, jobs):
            report.mutants[mutant.kind] += 1
            reason = equivalent.pop(mutant.name, "").strip()
            if status is Status.PASSED:
                report.outcomes["equivalent" if reason else "survived"] += 1
                if not reason:
                    report.problems.append(
                        f"a mutant of line {mutant.line} survives: {mutant.name}"
                    )
            elif status is Status.GRADER_FAULT:
                report.problems.append(f"the grader fails on the mutant {mutant.name}")
            else:
                report.outcomes[f"caught {_MEANS.get(status, 'by an error')}"] += 1
                if reason:
                    report.problems.append(f"listed as equivalent, but caught: {mutant.name}")
        report.problems += [
            f"listed as equivalent, but there is no such mutant: {name}"
            for name in equivalent
            if name.partition(":")[0] in self.names
        ]

    def try_seeds(self, seeds: int) -> None:
        self.report.seeds = seeds
        jobs = [(seed, self.correct, self.wrong) for seed in range(1, seeds)]
        for problems in self._stage("seeds", trials.try_seed, jobs):
            self.report.problems += problems

    def _stage(self, name: str, trial: Callable[[Grader, Any], Any], jobs: list[Any]) -> Any:
        return self.track(self.pool.map(trial, jobs), f"{self.assignment.name}: {name}", len(jobs))


_MEANS = {Status.FAILED: "by a wrong result", Status.OUT_OF_TIME: "by a time-out"}
