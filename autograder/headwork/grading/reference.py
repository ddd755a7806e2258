"""What the reference solution is like on the inside. This runs in the trusted process alone."""

import functools
from collections import Counter
from collections.abc import Sequence

from headwork.course import Assignment
from headwork.grading.search import code_of
from headwork.grading.tester import Exchange
from headwork.intake.programs import program_of
from headwork.sandbox.calls import Calls
from headwork.sandbox.messages import Call, Survey
from headwork.sandbox.probes import reference_module
from headwork.sandbox.tracing import survey
from headwork.slips.effort import operations
from headwork.slips.ranking import worked_out
from headwork.slips.units import Unit, needed_by, units_of
from headwork.slips.view import View


class Reference:
    def __init__(self, assignment: Assignment, given: Sequence[str]) -> None:
        self._assignment, self._given = assignment, set(given)
        self._program = program_of(assignment.solution.source, "solution")
        self._module = reference_module(assignment.solution.source)
        self.units = functools.cache(self._units)
        self.watched = functools.lru_cache(maxsize=64)(self._watched)
        self._calls = functools.lru_cache(maxsize=256)(self._calls_of)

    def operations(self, exercise: str) -> Counter[str]:
        return operations(unit.text for unit in self.units(exercise))

    def calls(self, exercise: str, exchange: Exchange) -> tuple[Call, ...]:
        return self._calls(exercise, exchange.probe)

    def _units(self, exercise: str) -> list[Unit]:
        others = set(self._assignment.solution.exercises) - {exercise}
        units = units_of(needed_by(self._program, [exercise], others), others)
        return [unit for unit in units if unit.digest not in self._given]

    def _watched(self, exercise: str, probes: tuple[bytes, ...]) -> tuple[list[View], set[str]]:
        """Its functions as they ran on these probes, and the digests of their values."""
        units = self.units(exercise)
        trace = survey(Survey(probes, (), code_of(units), 10**6, True), vars(self._module))
        views = [View(*pair) for pair in zip(units, trace.functions, strict=True)]
        return views, worked_out(trace.functions)

    def _calls_of(self, exercise: str, probe: bytes) -> tuple[Call, ...]:
        calls = Calls(self._module, exercise)
        try:
            calls.during(probe)
        except Exception:  # the probe may hold something strange that a student returned
            return ()
        return calls.described()
