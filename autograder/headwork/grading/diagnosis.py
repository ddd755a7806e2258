"""Recognising a known mistake from behaviour alone. When nothing matches, we say nothing."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from headwork.checks import Draw
from headwork.checks.collect import Suite
from headwork.checks.compare import Tolerance, first_difference
from headwork.errors import UserError
from headwork.grading.answers import PUBLIC_SEED, Answers, Symptom
from headwork.grading.likeness import Likenesses, failure_of
from headwork.grading.recognition import ALIKE, SECOND_SEED, Recognition, redrawn_for
from headwork.grading.tester import Ask, Exchange, Finding, Tester
from headwork.sandbox import wire
from headwork.sandbox.messages import Ending
from headwork.sandbox.probes import pack

_SILENT = object()
_AGAIN = "::again"


class Diagnosis(NamedTuple):
    mistake: str
    text: str
    evidence: str = ""  # figures measured on the student's code


class Diagnostician:
    """A mistake shows in how the tests fail, or on a telltale that its author wrote for it."""

    def __init__(self, suite: Suite, answers: Answers, tester: Tester | None = None) -> None:
        """``tester`` is the one whose findings are to be explained."""
        self._suite = suite
        self._answers = answers
        self._tester = tester or Tester(answers, PUBLIC_SEED, None)
        self._second = Tester(answers, SECOND_SEED, None)
        self._likenesses = Likenesses(self._tester), Likenesses(self._second)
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
        tests = Recognition(*self._likenesses, ask, findings)
        keys = self._telltales(exercise)
        observe = functools.cache(lambda key: self._observe(key, ask))
        failures = _Failures(tests, findings, keys, self._wrong_output)
        shown = [
            symptom
            for symptom, key in keys.items()
            if key and self._shows(symptom, key, observe) and failures.bear_out(symptom)
        ]
        plain = [symptom for symptom, key in keys.items() if not key]
        shown += tests.among(plain, [symptom for symptom in shown if not symptom.when])
        return [
            Diagnosis(s.name, s.diagnosis, _evidence(s, observe(keys[s])) if s.when else "")
            for s in failures.worth_naming([each for each in keys if each in shown])
        ]

    def prepare(self, exercise: str, findings: Sequence[Finding] = ()) -> None:
        """Work out all that a diagnosis could ask for. ``findings`` are the reference's."""
        redrawn = {}
        for symptom, key in self._telltales(exercise).items():
            for each in self._draws_of(key) if key and not symptom.when else ():
                self._answers.output(each, self._probes[each])
                self._wrong_output(symptom, each)
            if symptom.when and findings:
                self._wrong_output(symptom, key)
            cases = [f.case for f in findings if _can_compare(symptom, f.exchanges)]
            for case in cases:
                failure_of(self._tester, symptom, case)
            for case in () if key else redrawn_for(self._tester, symptom, cases):
                failure_of(self._second, symptom, case)
                redrawn[case.key] = case
        for case in redrawn.values():
            assert self._tester.reference
            self._second.examine(case, self._tester.reference)

    def _telltales(self, exercise: str) -> dict[Symptom, str]:
        """For each mistake, the key of its telltale's probe, which is empty if it has none."""
        telltales = self._suite.telltales.get(exercise, {})
        keys = {}
        for symptom in (each for each in self._answers.symptoms if each.exercise == exercise):
            name = symptom.telltale or ("" if symptom.by_tests else next(iter(telltales), ""))
            if (name or symptom.when) and name not in telltales:
                raise UserError(
                    f"The mistake {symptom.name!r} needs a telltale {name} for {exercise}; "
                    f"add it to probes.py."
                )
            key = name and f"telltale::{exercise}::{name}"  # a mix's sources may share a name
            for again in ("", _AGAIN) if key and key not in self._probes else ():
                self._probes[key + again] = pack(telltales[name](Draw(f"telltale::{name}{again}")))
            keys[symptom] = key
        return keys

    def _draws_of(self, key: str) -> tuple[str, ...]:
        """One input can match by chance, so a telltale that draws its inputs is drawn twice."""
        return (key,) if self._probes[key] == self._probes[key + _AGAIN] else (key, key + _AGAIN)

    def _observe(self, key: str, ask: Ask) -> Any:
        reply = ask(self._probes[key])
        try:
            return wire.decode(reply.data) if reply.ending is Ending.RETURNED else _SILENT
        except wire.WireError:
            return _SILENT

    def _shows(self, symptom: Symptom, key: str, observe: Callable[[str], Any]) -> bool:
        if (output := observe(key)) is _SILENT:
            return False
        if symptom.when:
            return _in_ranges(symptom, output)
        return all(
            _same(observe(each), self._wrong_output(symptom, each)) for each in self._draws_of(key)
        ) and not _same(output, self._answers.output(key, self._probes[key]))

    def _wrong_output(self, symptom: Symptom, key: str) -> Any:
        try:
            return self._answers.output(key, self._probes[key], symptom)
        except Exception as error:
            raise UserError(
                f"The mistake {symptom.name!r} of {symptom.exercise} raises {error!r} on its "
                f"telltale; correct it, or wrap the call in attempt()."
            ) from error


class _Failures:
    """What the failed tests say about the mistakes that have shown."""

    def __init__(
        self,
        tests: Recognition,
        findings: Sequence[Finding],
        telltales: Mapping[Symptom, str],
        wrong_output: Callable[[Symptom, str], Any],
    ) -> None:
        self._tests, self._telltales, self._wrong_output = tests, telltales, wrong_output
        self._failed = [finding for finding in findings if not finding.passed]
        self._partly_right = any(f.passed and not f.case.mark.supporting for f in findings)
        self._explained = functools.cache(self._explained_by)

    def bear_out(self, symptom: Symptom) -> bool:
        """Whether the tests agree with a telltale."""
        if not self._failed or self._explained(symptom):
            return True
        # It would leave the plain cases right. Code that fails those too has another fault.
        compared = any(finding.exchanges[-1].key for finding in self._failed if finding.exchanges)
        return bool(symptom.when) and (self._partly_right or not compared)

    def worth_naming(self, shown: Sequence[Symptom]) -> list[Symptom]:
        """Those that explain something of their own, costliest first."""
        if len(shown) < 2:
            return list(shown)
        named: list[Symptom] = []
        by_tests = [symptom for symptom in shown if not self._telltales[symptom]]
        for symptom in shown:
            wider = (self._explained(symptom) < self._explained(other) for other in by_tests)
            if not (symptom in by_tests and any(wider)) and self._adds(symptom, named):
                named.append(symptom)
        return sorted(named, key=lambda each: (-self._cost(each), each.edge_case))

    def _adds(self, symptom: Symptom, named: Sequence[Symptom]) -> bool:
        if not named:
            return True
        if symptom.when:
            return all(
                (key := self._telltales[each]) == self._telltales[symptom]
                and not each.when.keys() & symptom.when.keys()
                and not _in_ranges(symptom, self._wrong_output(each, key))  # a mere consequence
                for each in named
            )
        return bool(self._explained(symptom).difference(*map(self._explained, named)))

    def _cost(self, symptom: Symptom) -> float:
        return sum(self._failed[number].case.mark.weight for number in self._explained(symptom))

    def _explained_by(self, symptom: Symptom) -> frozenset[int]:
        """The failed tests that the mistake fails alike. With a telltale, any failure will do."""
        lenient = self._telltales[symptom]
        return frozenset(
            number
            for number, finding in enumerate(self._failed)
            if _can_compare(symptom, finding.exchanges[-1:])
            and (
                self._tests.also_fails(symptom, finding)
                if lenient
                else self._tests.likeness(symptom, finding) in ALIKE
            )
        )


def _can_compare(symptom: Symptom, exchanges: Sequence[Exchange]) -> bool:
    """A random mistake skips the statistical tests, which are slow and tell nothing."""
    return not symptom.when or any(exchange.key for exchange in exchanges)


def _in_ranges(symptom: Symptom, figures: Any) -> bool:
    return isinstance(figures, dict) and all(
        isinstance(figures.get(name), int | float) and low <= figures[name] <= high
        for name, (low, high) in symptom.when.items()
    )


def _evidence(symptom: Symptom, figures: Any) -> str:
    """Only numbers are quoted: the figures come from the student's process."""
    numbers = {name: value for name, value in figures.items() if isinstance(value, int | float)}
    try:
        return symptom.evidence.format_map(numbers)
    except (KeyError, ValueError):
        return ""


def _same(actual: Any, expected: Any) -> bool:
    return first_difference(actual, expected, Tolerance(1e-3, 1e-4)) is None
