"""Recognising a known mistake from behaviour alone. When nothing matches, we say nothing."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from headwork.checks import Draw
from headwork.checks.collect import Suite
from headwork.checks.compare import Tolerance, first_difference
from headwork.errors import UserError
from headwork.grading.answers import NO_VALUE, Answers, Symptom
from headwork.grading.examiner import Ask, Finding
from headwork.sandbox import wire
from headwork.sandbox.messages import Ending
from headwork.sandbox.probes import pack

ENOUGH_TESTS = 4  # to bear a diagnosis out
_SILENT = object()


class Diagnosis(NamedTuple):
    mistake: str
    text: str
    evidence: str = ""  # figures measured on the student's code


class Diagnostician:
    """Telltales do not depend on the class's seed, so a mistake gets the same words everywhere."""

    def __init__(self, suite: Suite, answers: Answers) -> None:
        self._suite = suite
        self._answers = answers
        self._probes: dict[str, bytes] = {}

    def diagnose(
        self, exercise: str, ask: Ask, findings: Sequence[Finding] = ()
    ) -> Diagnosis | None:
        """The costliest mistake that the implementation shows."""
        return next(iter(self.diagnoses(exercise, ask, findings)), None)

    def diagnoses(self, exercise: str, ask: Ask, findings: Sequence[Finding]) -> list[Diagnosis]:
        """Every mistake that shows on its telltale and that the tests bear out, costliest first.

        Of mistakes that explain the same failures, the first in the library's order is named.
        """
        seen: dict[str, Any] = {}
        found: list[tuple[Symptom, str]] = []
        for symptom, key in self._symptoms(exercise):
            if key not in seen:
                seen[key] = self._observe(key, ask)
            if seen[key] is not _SILENT and self._shows(symptom, key, seen[key]):
                named = [each for each, _ in found]
                if self._borne_out(symptom, findings) and self._adds_to(named, symptom, findings):
                    found.append((symptom, key))
        if len(found) > 1:
            found.sort(key=lambda each: (-self._cost(each[0], findings), each[0].edge_case))
        return [Diagnosis(s.name, s.diagnosis, _evidence(s, seen[key])) for s, key in found]

    def prepare(self, exercise: str, findings: Sequence[Finding] = ()) -> None:
        """Work out every output that a diagnosis of this exercise could ask for."""
        exchanges = [each for finding in findings for each in finding.exchanges]
        for symptom, key in self._symptoms(exercise):
            if not symptom.when:
                self._answers.output(key, self._probes[key])
                self._wrong_output(symptom, key)
            for exchange in exchanges:
                if exchange.key:
                    self._answers.on_test(exchange.key, exchange.probe, symptom)

    def _borne_out(self, symptom: Symptom, findings: Sequence[Finding]) -> bool:
        """One input can match by chance, so the failed tests are asked too."""
        failed = [finding for finding in findings if not finding.passed]
        if not failed:
            return True
        verdicts = (self._compare(symptom, finding) for finding in failed)
        alike = list(itertools.islice((v for v in verdicts if v is not None), ENOUGH_TESTS))
        if alike and not symptom.when:
            return 2 * sum(alike) >= len(alike)
        # It would leave the plain cases right. Code that fails those too has another fault.
        return (
            bool(alike)
            or any(f.passed and not f.case.mark.supporting for f in findings)
            or (not any(finding.exchanges[-1].key for finding in failed if finding.exchanges))
        )

    def _adds_to(self, named: list[Symptom], symptom: Symptom, findings: Sequence[Finding]) -> bool:
        if not named:
            return True
        if symptom.when:
            return all(
                each.when and not each.when.keys() & symptom.when.keys() for each in named
            ) and (all(each.telltale == symptom.telltale for each in named))
        return any(
            self._compare(symptom, finding) and not any(self._compare(n, finding) for n in named)
            for finding in findings
            if not finding.passed
        )

    def _cost(self, symptom: Symptom, findings: Sequence[Finding]) -> float:
        failed = (finding for finding in findings if not finding.passed)
        return sum(f.case.mark.weight for f in failed if self._compare(symptom, f) is not None)

    def _compare(self, symptom: Symptom, failed: Finding) -> bool | None:
        """Whether the student fails a test just as the mistake does. None if that tells nothing:
        the mistake would pass, or the student's code never got as far as a result.
        """
        if not failed.exchanges or not (last := failed.exchanges[-1]).key:
            return None
        wrong = self._answers.on_test(last.key, last.probe, symptom)
        if wrong is None or last.reply.ending is not Ending.RETURNED:
            return True if wrong == NO_VALUE else None
        if wrong == NO_VALUE:
            return None
        try:
            theirs, own = wire.decode(wrong), wire.decode(last.reply.data)
        except wire.WireError:
            return None
        right = self._answers.output(last.key, last.probe)
        if first_difference(theirs, right, failed.tolerance or Tolerance()) is None:
            return None
        return _same(own, theirs)

    def _symptoms(self, exercise: str) -> Iterator[tuple[Symptom, str]]:
        telltales = self._suite.telltales.get(exercise, {})
        for symptom in self._answers.symptoms:
            if symptom.exercise == exercise:
                name = symptom.telltale or next(iter(telltales), "")
                if name not in telltales:
                    raise UserError(
                        f"The mistake {symptom.name!r} needs a telltale {name} for {exercise}; "
                        f"add it to probes.py."
                    )
                key = f"telltale::{exercise}::{name}"  # a mix's sources may use the same name
                if key not in self._probes:
                    self._probes[key] = pack(telltales[name](Draw(f"telltale::{name}")))
                yield symptom, key

    def _observe(self, key: str, ask: Ask) -> Any:
        reply = ask(self._probes[key])
        try:
            return wire.decode(reply.data) if reply.ending is Ending.RETURNED else _SILENT
        except wire.WireError:
            return _SILENT

    def _shows(self, symptom: Symptom, key: str, output: Any) -> bool:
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
