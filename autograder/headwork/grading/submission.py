"""One submission's way through the grader: tests, tests again on sound parts, then the search."""

import contextlib
import functools
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from headwork.grading import scoring
from headwork.grading.allowances import Allowed, allow
from headwork.grading.attempts import Written
from headwork.grading.conditions import failing_condition
from headwork.grading.credit import credited
from headwork.grading.diagnosis import Diagnosis
from headwork.grading.exercise_run import ExerciseRun
from headwork.grading.finder import Failure, can_be_searched
from headwork.grading.given import given_code
from headwork.grading.notes import given_notes, loading_notes
from headwork.grading.tester import Ask, Finding
from headwork.program import Program
from headwork.result import Clue, Excerpt, ExerciseResult, Slip, Status, Verdict
from headwork.sandbox.messages import StandIns
from headwork.sandbox.runners import Loading, Runner
from headwork.slips import typos

if TYPE_CHECKING:
    from headwork.grading.grader import Grader

MOSTLY_RIGHT = 0.6  # of the points: code that earns this much is an attempt, however short it is


@dataclass
class Outcome:
    """All the tests of one exercise in one process, and what was learnt from them."""

    run: ExerciseRun
    stand_ins: StandIns | None = None
    diagnoses: list[tuple[Diagnosis, bool]] = field(default_factory=list)  # and whether hidden
    allowed: Allowed | None = None
    telltales: Ask | None = None


class Grading:
    def __init__(
        self,
        grader: "Grader",
        program: Program,
        names: Sequence[str],
        namespace: dict[str, Any] | None,
        failed_before: Collection[str] = (),  # of the exercises that are not among ``names``
    ) -> None:
        self._grader, self._assignment, self._program = grader, grader.assignment, program
        self._loading = Loading(program)
        self._slip_credit = None if grader.public_only else self._assignment.manifest.slip_credit
        self._deadline = time.monotonic() + self._assignment.manifest.limits.deadline_seconds
        self._slips: dict[str, tuple[Slip, ...]] = {}
        with contextlib.closing(self._start(self._loading, namespace=namespace)) as runner:
            self._first = self._run(names, runner)
        self.protections = runner.protections
        self.printed = self._loading.printed or ""
        self.notes = loading_notes(self._loading)
        self._failed = [name for name, outcome in self._first.items() if not outcome.run.passed]
        self._unsound = {*self._failed, *failed_before}
        self._written = {name: self._written_for(name) for name in self._failed}
        self._second = {
            name: self._on_sound_parts(name)
            for name in self._failed
            if self._blockers(name) and not grader.public_only and self._is_begun(name)
        }
        self._departures = given_code(self._assignment).departures(program)
        self.given_notes = given_notes(self._departures, self._openly_wrong())
        self.notes += self.given_notes
        if time.monotonic() > self._deadline:
            self.notes.append("The submission as a whole ran out of time; what had passed counts.")

    def find_slips(self, stop: Callable[[], bool] = lambda: False) -> None:
        for name in self._failed:
            outcome = self._second.get(name) or self._first[name]
            waits = self._blockers(name) and name not in self._second and self._is_begun(name)
            if not outcome.run.passed and not waits and can_be_searched(outcome.run.findings):
                failure = self._failure(name, outcome, stop)
                with self._assignment.surroundings:
                    self._slips[name] = self._grader.finder.slips(failure)

    def exercises(self) -> tuple[ExerciseResult, ...]:
        return tuple(map(self._result, self._first))

    # Running

    def _start(self, loading: Loading, stand_ins: StandIns | None = None, **options: Any) -> Runner:
        return self._grader.runner(loading, stand_ins, deadline=self._deadline, **options)

    def _run(
        self, names: Sequence[str], runner: Runner, stand_ins: StandIns | None = None
    ) -> dict[str, Outcome]:
        """All public tests come first, so that nothing they show can come from a hidden one."""
        grader = self._grader
        begin = functools.partial(ExerciseRun, self._assignment, runner=runner, thorough=True)
        outcomes = {
            n: Outcome(begin(n, definition=self._program.definition(n)), stand_ins) for n in names
        }
        for hidden in (False,) if grader.public_only else (False, True):
            for name, outcome in outcomes.items():
                outcome.run.take(
                    grader.tester, [c for c in grader.cases[name] if c.hidden == hidden]
                )
                # A student's own check also names mistakes that only hidden tests would catch.
                if grader.public_only or not outcome.run.passed:
                    self._diagnose(outcome, runner, hidden)
                runner.settle()
        for name, outcome in outcomes.items():
            if self._slip_credit is not None and not outcome.run.passed:

                def asking(copy: bool, name: str = name) -> Ask:
                    return ExerciseRun(self._assignment, name, runner, copy_arguments=copy).ask

                outcome.allowed = allow(outcome.run.findings, grader.tester, asking)
                runner.settle()
        return outcomes

    def _diagnose(self, outcome: Outcome, runner: Runner, hidden: bool) -> None:
        """It has a time limit of its own, so that feedback never costs points."""
        findings, name = outcome.run.findings, outcome.run.exercise
        if outcome.run.untouched or not can_be_searched(findings):
            return
        seconds = self._assignment.seconds_for(name)
        if any(finding.status is Status.OUT_OF_TIME for finding in findings):
            seconds /= 20
        if outcome.telltales is None:
            outcome.telltales = functools.cache(
                ExerciseRun(self._assignment, name, runner, seconds).ask
            )
        found = self._grader.diagnostician.diagnoses(name, outcome.telltales, findings)
        early = {diagnosis.mistake: diagnosis for diagnosis, _ in outcome.diagnoses}
        # What was said early stands, or its going would tell of the hidden tests.
        found += [each for each in early.values() if each.mistake not in {f.mistake for f in found}]
        outcome.diagnoses = [
            (early.get(f.mistake, f), hidden and f.mistake not in early) for f in found
        ]

    def _blockers(self, name: str) -> tuple[str, ...]:
        return tuple(used for used in self._assignment.used_by(name) if used in self._unsound)

    def _is_begun(self, name: str) -> bool:
        definition = self._program.definition(name)
        return not self._first[name].run.untouched or bool(definition and not definition.stub)

    def _openly_wrong(self) -> list[str]:
        """Notes show before hidden results do, so only public tests may decide on one."""
        quiet = Status.PASSED, Status.NOT_STARTED
        return [
            name
            for name in self._failed
            if any(
                f.status not in quiet for f in self._first[name].run.findings if not f.case.hidden
            )
        ]

    def _on_sound_parts(self, name: str) -> Outcome:
        """Try again on top of the reference's version of what this exercise uses."""
        stand_ins = self._stand_ins(name)
        with contextlib.closing(self._start(self._loading.afresh(), stand_ins)) as runner:
            return self._run([name], runner, stand_ins)[name]

    def _stand_ins(self, name: str) -> StandIns | None:
        blockers = self._blockers(name)
        if not blockers or self._grader.public_only:
            return None
        needed = {*blockers, *self._assignment.used_by(*blockers)}
        return StandIns(self._assignment.solution.only(needed), blockers)

    def _written_for(self, name: str) -> Written:
        listed = {exercise.name for exercise in self._assignment.manifest.exercises}
        sound = listed - self._unsound | set(self._blockers(name))
        grader = self._grader
        return Written(name, self._program, sound, grader.answers.given, grader.reference_code)

    def _failure(self, name: str, outcome: Outcome, stop: Callable[[], bool]) -> Failure:
        stand_ins, skipped = self._stand_ins(name), self._loading.afresh()

        def start(program: Program, sifting: bool) -> Runner:
            loading = skipped.afresh()
            loading.program = program
            return self._start(loading, stand_ins, sifting=sifting)

        return Failure(
            self._assignment,
            self._grader.tester,
            self._written[name],
            outcome.run.findings,
            stand_ins,
            start,
            lambda: stop() or time.monotonic() > self._deadline,
            [hint for fault in outcome.allowed.faults for hint in fault.hints]
            if outcome.allowed
            else (),
        )

    # Scoring

    def _result(self, name: str) -> ExerciseResult:
        outcome, definition = self._first[name], self._program.definition(name)
        place = definition.place if definition else None
        if name not in self._failed:
            result = scoring.score(self._assignment.exercises[name], outcome.run)
            return replace(_with_clues(result, outcome), place=place)
        result = replace(self._never_reached(self._scored(name, outcome)), place=place)
        if second := self._second.get(name):
            again = scoring.without_student_data(self._scored(name, second))
            result = _better_of(result, again, self._blockers(name))
        elif self._blockers(name) and self._is_begun(name):
            return replace(
                result, waits_for=self._blockers(name), diagnosis=None, mistake=None, clues=()
            )
        return result if result.passed else self._with_departures(self._with_code(result))

    def _scored(self, name: str, outcome: Outcome) -> ExerciseResult:
        exercise, written, findings = (
            self._assignment.exercises[name],
            self._written[name],
            outcome.run.findings,
        )

        def attempted(shown: Sequence[Finding]) -> bool:
            return not written.is_little and not written.returns_filler(shown)

        lenient = attempted if self._slip_credit is not None else None
        result = _with_clues(scoring.score(exercise, outcome.run, lenient), outcome)
        # A slip was proved on the sound parts, if there was a run on them.
        slips = self._slips.get(name, ()) if outcome is self._second.get(name, outcome) else ()
        allowed, best = None, result.score
        if outcome.allowed:
            best = scoring.points_of(
                scoring.verdicts_of(exercise, outcome.allowed.findings, lenient)
            )
            allowed = outcome.allowed.faults, best
        little = written.is_little and best < MOSTLY_RIGHT * exercise.scale
        hollow = little and not slips and not result.passed and self._is_begun(name)
        result = replace(result, slips=slips, hollow=hollow)
        if self._slip_credit is None:
            return result
        real = not little and not written.returns_filler(findings)
        return credited(result, self._slip_credit, real, allowed)

    def _never_reached(self, result: ExerciseResult) -> ExerciseResult:
        """Written work is not "not started", even where none of it got to run."""
        definition = self._program.definition(result.name)
        if result.status is not Status.NOT_STARTED:
            return result
        reason = definition and (definition.syntax_error or self._loading.skipped.get(definition))
        if not reason and not result.slips and (definition is None or definition.stub):
            return result
        tests = [
            replace(t, status=Status.CRASHED, evidence=reason or t.evidence) for t in result.tests
        ]
        return replace(result, status=Status.CRASHED, tests=tuple(tests))

    def _with_departures(self, result: ExerciseResult) -> ExerciseResult:
        """Where only hidden tests fail, what the notes held back goes with those tests."""
        if result.name in self._openly_wrong() or not self._is_begun(result.name):
            return result
        told = given_notes(self._departures, [result.name])
        clues = [Clue(text, hidden=True) for text in told if text not in self.notes]
        return replace(result, clues=(*result.clues, *clues))

    def _with_code(self, result: ExerciseResult) -> ExerciseResult:
        definition = self._program.definition(result.name)
        if definition and not definition.stub:
            return replace(result, code=self._written[result.name].excerpts())
        if meant := typos.meant_as(self._program, result.name, self._assignment.exercises):
            clue = Clue(f"The tests call {result.name}; you have defined {meant.name}.", False)
            code = Excerpt(*meant.file_and_cell, meant.line, meant.source[:8000])
            return replace(result, code=(code,), clues=(*result.clues, clue), place=meant.place)
        begun = result.status is not Status.NOT_STARTED
        return replace(result, code=self._written[result.name].excerpts() if begun else ())


def _with_clues(result: ExerciseResult, outcome: Outcome) -> ExerciseResult:
    """Of a run beside the reference's code, only our own words are kept."""
    own_process = outcome.stand_ins is None
    clues = [
        Clue(f"{each.evidence * own_process} {each.text}".strip(), hidden, each.mistake)
        for each, hidden in outcome.diagnoses
    ]
    named = " ".join(clue.text for clue in clues) or None
    findings = outcome.run.findings
    if own_process and not result.passed:
        early = failing_condition([finding for finding in findings if not finding.case.hidden])
        if text := early or failing_condition(findings):
            clues.append(Clue(text, hidden=not early))
    mistake = clues[0].mistake if clues else None
    return replace(result, clues=tuple(clues), diagnosis=named, mistake=mistake)


def _better_of(
    first: ExerciseResult, second: ExerciseResult, blockers: tuple[str, ...]
) -> ExerciseResult:
    """The first run shows the student's own errors. Only the second can tell whose mistake they
    are, but its process had reference code that it could quote, so none of its text is kept.
    """
    if second.score <= first.score and second.status is not Status.GRADER_FAULT:
        told = {name: getattr(second, name) for name in ("diagnosis", "mistake", "clues", "slips")}
        return replace(first, **told)
    tests = tuple(map(_with_evidence_of, first.tests, second.tests))
    return replace(second, tests=tests, regraded_with=blockers, place=first.place)


def _with_evidence_of(first: Verdict, second: Verdict) -> Verdict:
    if Status.PASSED in (first.status, second.status) or first.status is Status.NOT_STARTED:
        return second
    evidence = f"{first.evidence}\n(seen with your own versions of the exercises that it uses)"
    return replace(second, evidence=evidence.lstrip(), printed=first.printed, size=first.size)
