"""The one grading path."""

import contextlib
import copy
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import torch
from msgspec.structs import replace

from headwork.checks.collect import Case, collect
from headwork.course import Assignment
from headwork.errors import UserError
from headwork.grading import scoring
from headwork.grading.answers import LiveAnswers, answers_for
from headwork.grading.diagnosis import Diagnostician
from headwork.grading.examiner import Ask, Examiner
from headwork.grading.notes import loading_notes
from headwork.grading.sitting import Sitting
from headwork.intake.programs import Work
from headwork.result import ExerciseResult, Result, Status
from headwork.sandbox import wire
from headwork.sandbox.launcher import Launcher, switched_off
from headwork.sandbox.libraries import installed_copies, readable_paths, witnesses
from headwork.sandbox.messages import Confinement, Ending, Prepare, Reply, StandIns
from headwork.sandbox.probes import run_packed
from headwork.sandbox.runners import InProcess, Loading, Runner, Sandboxed
from headwork.sandbox.supply import Supply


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
        self._public_only = public_only
        self.secrets = secrets
        self.supply: Supply | None = None
        if launcher:
            torch.set_num_threads(1)  # as in the students' processes, and so that we can fork
            rules = None if public_only else _confinement(assignment, secrets)
            self.supply = Supply(launcher, assignment.manifest.limits.memory_mb, rules)
        self.suite = collect(assignment.public, None if public_only else assignment.staff_folder)
        self.cases = {
            name: [case for case in self.suite.cases if case.mark.exercise == name]
            for name in assignment.exercises
        }
        for name, cases in self.cases.items():
            if not any(not case.hidden and not case.mark.supporting for case in cases):
                raise UserError(
                    f"{assignment.public} has no public test of {name}'s values; add one."
                )
        self.seconds_taken: dict[str, float] = {}  # by each test, in the rehearsal
        self.answers = answers_for(assignment)
        self.diagnostician = Diagnostician(self.suite, self.answers)
        self.reference = _asking(self.answers) if isinstance(self.answers, LiveAnswers) else None
        self.examiner = Examiner(self.answers, seed, self.reference)

    def reseeded(self, seed: int) -> "Grader":
        assert isinstance(self.answers, LiveAnswers)
        other = copy.copy(self)
        other.examiner = Examiner(self.answers.emptied(), seed, self.reference)
        return other

    def in_process(self) -> "Grader":
        other = copy.copy(self)
        other.supply = None
        return other

    def rehearse(self) -> None:
        """Prove that the reference passes. Its outputs are then ready for a whole class."""
        assert self.reference
        for name, cases in self.cases.items():
            for case in cases:
                start = time.process_time()
                finding = self.examiner.examine(case, self.reference)
                self.seconds_taken[case.key] = time.process_time() - start
                if not finding.passed:
                    raise UserError(
                        f"{self.assignment.solution_path} fails {case.name} "
                        f"({' '.join(finding.evidence.split())}); correct it or the test."
                    )
            self.diagnostician.prepare(name)

    def grade(
        self,
        work: Work,
        student: str,
        *,
        only: Collection[str] | None = None,
        namespace: dict[str, Any] | None = None,
    ) -> Result:
        """``namespace`` holds definitions that are already loaded, as in a notebook."""
        names = [name for name in self.assignment.exercises if only is None or name in only]
        result = Result(
            assignment=self.assignment.name,
            student=student,
            seed=self.examiner.seed,
            score=0.0,
            max_score=self.assignment.points,
            notes=work.notes,
        )
        if work.program is None:
            return replace(result, exercises=self._unscored(Status.NOT_STARTED))
        loading = Loading(work.program)
        with contextlib.closing(self.runner(loading, namespace=namespace)) as runner:
            sittings = self._sit(names, runner)
        exercises = {name: self._score(sitting, loading) for name, sitting in sittings.items()}
        notes = loading_notes(loading)
        failed = {name for name, exercise in exercises.items() if not exercise.passed}
        for name in names:
            blockers = tuple(used for used in self.assignment.used_by(name) if used in failed)
            if name in failed and blockers and not sittings[name].untouched:
                exercises[name] = self._without_cascade(exercises[name], blockers, loading)
        return replace(
            result,
            score=round(sum(exercise.score for exercise in exercises.values()), 2),
            exercises=tuple(exercises.values()),
            notes=(*work.notes, *notes),
            file=work.program.file,
            printed=loading.printed or "",
            protections=tuple(sorted(map(str, runner.protections))),
        )

    def grade_or_fault(self, work: Work, student: str) -> Result:
        """For where nobody is watching: our own failure must not end the run, nor pass for a 0."""
        try:
            return self.grade(work, student)
        except Exception as error:
            blank = self.grade(Work(None, (f"The grader failed: {error!r}",)), student)
            return replace(blank, exercises=self._unscored(Status.GRADER_FAULT))

    def _unscored(self, status: Status) -> tuple[ExerciseResult, ...]:
        return tuple(
            ExerciseResult(name=name, score=0.0, max_score=exercise.points, status=status)
            for name, exercise in self.assignment.exercises.items()
        )

    def runner(
        self,
        loading: Loading,
        stand_ins: StandIns | None = None,
        namespace: dict[str, Any] | None = None,
    ) -> Runner:
        plan = plan_for(self.assignment, loading, stand_ins)
        if self.supply is None:
            return InProcess(plan, loading, namespace)
        limit = self.assignment.manifest.limits.statement_seconds
        return Sandboxed(self.supply, plan, loading, limit)

    def _sit(self, names: Sequence[str], runner: Runner) -> dict[str, Sitting]:
        """All public tests come first, so that nothing they show can come from a hidden one."""
        sittings = {name: Sitting(self.assignment, name, runner) for name in names}
        for hidden in (False,) if self._public_only else (False, True):
            for name, sitting in sittings.items():
                passed_so_far = sitting.passed
                sitting.take(self.examiner, _of_kind(self.cases[name], hidden))
                # A student's own check also names mistakes that only hidden tests would catch.
                if (self._public_only or not sitting.passed) and passed_so_far:
                    self._diagnose(sitting)
        return sittings

    def _diagnose(self, sitting: Sitting) -> None:
        hopeless = (Status.FORBIDDEN, Status.GRADER_FAULT)
        if not sitting.untouched and not any(f.status in hopeless for f in sitting.findings):
            sitting.diagnosis = self.diagnostician.diagnose(sitting.exercise, sitting.ask)

    def _score(self, sitting: Sitting, loading: Loading) -> ExerciseResult:
        result = scoring.score(self.assignment.exercises[sitting.exercise], sitting)
        definition = loading.program.definition(sitting.exercise)
        if definition is None:
            return result
        reason = definition.syntax_error or loading.skipped.get(definition)
        if reason and result.status is Status.NOT_STARTED:
            tests = tuple(replace(t, status=Status.CRASHED, evidence=reason) for t in result.tests)
            result = replace(result, status=Status.CRASHED, tests=tests)
        return replace(result, place=definition.place)

    def _without_cascade(
        self, first: ExerciseResult, blockers: tuple[str, ...], loading: Loading
    ) -> ExerciseResult:
        """Try again on top of the reference's version of what this exercise uses."""
        if self._public_only:
            return replace(first, waits_for=blockers, diagnosis=None, mistake=None)
        needed = {*blockers, *self.assignment.used_by(*blockers)}
        stand_ins = StandIns(self.assignment.solution.only(needed), blockers)
        with contextlib.closing(self.runner(loading.afresh(), stand_ins)) as runner:
            sitting = self._sit([first.name], runner)[first.name]
        second = scoring.score(self.assignment.exercises[first.name], sitting)
        second = scoring.without_student_data(second, sitting)
        if second.score > first.score or second.status is Status.GRADER_FAULT:
            return replace(second, regraded_with=blockers, place=first.place)
        # The first run shows the student's own errors. Only the second can tell whose mistake.
        return replace(first, diagnosis=second.diagnosis, mistake=second.mistake)


def plan_for(assignment: Assignment, loading: Loading, stand_ins: StandIns | None) -> Prepare:
    rules = {rule for name in assignment.exercises for rule in assignment.forbidden_in(name)}
    return Prepare(assignment.name, tuple(loading.program.helpers), tuple(sorted(rules)), stand_ins)


def _confinement(assignment: Assignment, secrets: Sequence[Path]) -> Confinement:
    solutions = assignment.staff_folder.parent
    history = solutions.with_name(".git")  # a repository holds the solutions too
    hidden = [p.resolve() for p in (*installed_copies(), solutions, history, *secrets)]
    return Confinement(
        memory_mb=assignment.manifest.limits.memory_mb,
        cpu_seconds=300 + sum(map(assignment.seconds_for, assignment.exercises)),
        secrets=tuple(map(str, hidden)),
        readable=tuple(map(str, readable_paths(hidden))),
        without=switched_off(),
        witnesses=tuple(map(str, witnesses(hidden))),
    )


def _of_kind(cases: list[Case], hidden: bool) -> list[Case]:
    return [case for case in cases if case.hidden == hidden]


def _asking(answers: LiveAnswers) -> Ask:
    return lambda probe: Reply(Ending.RETURNED, wire.encode(run_packed(probe, answers.reference)))
