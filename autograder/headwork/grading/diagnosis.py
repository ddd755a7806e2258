"""Recognising a known mistake from behaviour alone. When nothing matches, we say nothing."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from headwork.checks import Draw
from headwork.checks.collect import Suite
from headwork.checks.compare import Tolerance, first_difference
from headwork.errors import UserError
from headwork.grading.answers import PUBLIC_SEED, Answers, Symptom
from headwork.grading.examiner import Ask, Examiner, Exchange, Finding
from headwork.grading.likeness import Likeness, failure_of
from headwork.grading.recognition import ENOUGH_TESTS, SECOND_SEED, Recognition, redrawn_for
from headwork.sandbox import wire
from headwork.sandbox.messages import Ending
from headwork.sandbox.probes import pack

_SILENT = object()
_FAILS_ALIKE = {
    Likeness.SAME_OUTPUT: True,
    Likeness.BOTH_RAISE: True,
    Likeness.BOTH_LOOP: True,
    Likeness.OTHER_OUTPUT: False,
}


class Diagnosis(NamedTuple):
    mistake: str
    text: str
    evidence: str = ""  # figures measured on the student's code


class Diagnostician:
    """A mistake shows in how the tests fail, or on a telltale that its author wrote for it."""

    def __init__(self, suite: Suite, answers: Answers, examiner: Examiner | None = None) -> None:
        """``examiner`` is the one whose findings are to be explained."""
        self._suite = suite
        self._answers = answers
        self._examiner = examiner or Examiner(answers, PUBLIC_SEED, None)
        self._second = Examiner(answers, SECOND_SEED, None)
        self._probes: dict[str, bytes] = {}

    def diagnose(
        self, exercise: str, ask: Ask, findings: Sequence[Finding] = ()
    ) -> Diagnosis | None:
        """The costliest mistake that the implementation shows."""
        return next(iter(self.diagnoses(exercise, ask, findings)), None)

    def diagnoses(self, exercise: str, ask: Ask, findings: Sequence[Finding]) -> list[Diagnosis]:
        """Every mistake that shows and that the tests bear out, costliest first.

        Of mistakes that explain the same failures, the first in the library's order is named.
        """
        tests = Recognition(self._examiner, self._second, ask, findings)
        failed = _Failures(tests, findings)
        seen: dict[str, Any] = {}
        shown, plain = [], []
        symptoms = self._symptoms(exercise)
        for symptom, key in symptoms:
            if not key:
                plain.append(symptom)
                continue
            if key not in seen:
                seen[key] = self._observe(key, ask)
            if self._shows(symptom, key, seen[key]) and failed.bear_out(symptom):
                shown.append(symptom)
        shown += tests.among(plain, [symptom for symptom in shown if not symptom.when])
        found: list[tuple[Symptom, str]] = []
        for symptom, key in symptoms:
            if symptom in shown and failed.need(symptom, [each for each, _ in found]):
                found.append((symptom, key))
        if len(found) > 1:
            found.sort(key=lambda each: (-failed.cost_of(each[0]), each[0].edge_case))
        return [Diagnosis(s.name, s.diagnosis, _evidence(s, seen.get(key))) for s, key in found]

    def prepare(self, exercise: str, findings: Sequence[Finding] = ()) -> None:
        """Work out every output that a diagnosis could ask for. ``findings`` are the reference's."""
        redrawn = {}
        for symptom, key in self._symptoms(exercise):
            if key and not symptom.when:
                self._answers.output(key, self._probes[key])
                self._wrong_output(symptom, key)
            cases = [f.case for f in findings if _can_compare(symptom, f.exchanges)]
            for case in cases:
                failure_of(self._examiner, symptom, case)
            for case in () if key else redrawn_for(self._examiner, symptom, cases):
                failure_of(self._second, symptom, case)
                redrawn[case.key] = case
        for case in redrawn.values():
            assert self._examiner.reference
            self._second.examine(case, self._examiner.reference)

    def _symptoms(self, exercise: str) -> list[tuple[Symptom, str]]:
        """Each with the key of its telltale's probe, which is empty if it has none."""
        telltales = self._suite.telltales.get(exercise, {})
        symptoms = []
        for symptom in (each for each in self._answers.symptoms if each.exercise == exercise):
            name = symptom.telltale or ("" if symptom.by_tests else next(iter(telltales), ""))
            if (name or symptom.when) and name not in telltales:
                raise UserError(
                    f"The mistake {symptom.name!r} needs a telltale {name} for {exercise}; "
                    f"add it to probes.py."
                )
            key = name and f"telltale::{name}"
            if key and key not in self._probes:
                self._probes[key] = pack(telltales[name](Draw(key)))
            symptoms.append((symptom, key))
        return symptoms

    def _observe(self, key: str, ask: Ask) -> Any:
        reply = ask(self._probes[key])
        try:
            return wire.decode(reply.data) if reply.ending is Ending.RETURNED else _SILENT
        except wire.WireError:
            return _SILENT

    def _shows(self, symptom: Symptom, key: str, output: Any) -> bool:
        if output is _SILENT:
            return False
        if symptom.when:
            return isinstance(output, dict) and all(
                isinstance(output.get(figure), int | float) and low <= output[figure] <= high
                for figure, (low, high) in symptom.when.items()
            )
        return _same(output, self._wrong_output(symptom, key)) and not _same(
            output, self._answers.output(key, self._probes[key])
        )

    def _wrong_output(self, symptom: Symptom, key: str) -> Any:
        try:
            return self._answers.output(key, self._probes[key], symptom)
        except Exception as error:
            raise UserError(
                f"The mistake {symptom.name!r} of {symptom.exercise} raises {error!r} on its "
                f"telltale; correct it, or wrap the call in attempt()."
            ) from error


class _Failures:
    """What the failed tests say about a mistake that has shown."""

    def __init__(self, tests: Recognition, findings: Sequence[Finding]) -> None:
        self._tests = tests
        self._failed = [finding for finding in findings if not finding.passed]
        self._partly_right = any(f.passed and not f.case.mark.supporting for f in findings)

    def bear_out(self, symptom: Symptom) -> bool:
        """A telltale's one input can match by chance."""
        if not self._failed:
            return True
        verdicts = (self._compare(symptom, finding) for finding in self._failed)
        alike = list(itertools.islice((v for v in verdicts if v is not None), ENOUGH_TESTS))
        if alike and not symptom.when:
            return 2 * sum(alike) >= len(alike)
        # It would leave the plain cases right. Code that fails those too has another fault.
        return (
            bool(alike)
            or self._partly_right
            or not any(finding.exchanges[-1].key for finding in self._failed if finding.exchanges)
        )

    def need(self, symptom: Symptom, named: list[Symptom]) -> bool:
        """Whether it explains something that those already named do not."""
        if not named:
            return True
        if symptom.when:
            return all(
                each.when and not each.when.keys() & symptom.when.keys() for each in named
            ) and (all(each.telltale == symptom.telltale for each in named))
        return any(
            self._compare(symptom, finding) and not any(self._compare(n, finding) for n in named)
            for finding in self._failed
        )

    def cost_of(self, symptom: Symptom) -> float:
        compared = (f for f in self._failed if self._compare(symptom, f) is not None)
        return sum(finding.case.mark.weight for finding in compared)

    def _compare(self, symptom: Symptom, failed: Finding) -> bool | None:
        """Whether the student fails a test just as the mistake does. None if that tells nothing:
        the mistake would pass, or only one of the two got as far as a result.
        """
        if not _can_compare(symptom, failed.exchanges[-1:]):
            return None
        return _FAILS_ALIKE.get(self._tests.likeness(symptom, failed))


def _can_compare(symptom: Symptom, exchanges: Sequence[Exchange]) -> bool:
    """A random mistake is not run through the statistical tests, which are slow and tell nothing."""
    return not symptom.when or any(exchange.key for exchange in exchanges)


def _evidence(symptom: Symptom, figures: Any) -> str:
    """Only numbers are quoted: the figures come from the student's process."""
    if not symptom.when:
        return ""
    numbers = {name: value for name, value in figures.items() if isinstance(value, int | float)}
    try:
        return symptom.evidence.format_map(numbers)
    except (KeyError, ValueError):
        return ""


def _same(actual: Any, expected: Any) -> bool:
    return first_difference(actual, expected, Tolerance(1e-3, 1e-4)) is None
