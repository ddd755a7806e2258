"""Recognising a known mistake from behaviour alone. When nothing matches, we say nothing."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from headwork.checks import Draw
from headwork.checks.collect import Suite
from headwork.checks.compare import Tolerance, first_difference
from headwork.errors import UserError
from headwork.grading.answers import Answers, Symptom
from headwork.grading.examiner import Ask
from headwork.sandbox import wire
from headwork.sandbox.messages import Ending
from headwork.sandbox.probes import pack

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

    def diagnose(self, exercise: str, ask: Ask) -> Diagnosis | None:
        """The first mistake, in the library's order, that the implementation shows."""
        seen: dict[str, Any] = {}
        for symptom, key in self._symptoms(exercise):
            if key not in seen:
                seen[key] = self._observe(key, ask)
            if seen[key] is not _SILENT and self._shows(symptom, key, seen[key]):
                return Diagnosis(symptom.name, symptom.diagnosis, _evidence(symptom, seen[key]))
        return None

    def prepare(self, exercise: str) -> None:
        """Work out every output that a diagnosis of this exercise could ask for."""
        for symptom, key in self._symptoms(exercise):
            if not symptom.when:
                self._answers.output(key, self._probes[key])
                self._wrong_output(symptom, key)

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
                key = f"telltale::{name}"
                if key not in self._probes:
                    self._probes[key] = pack(telltales[name](Draw(key)))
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
