"""What a student wrote for one exercise, and whether it is an attempt at all."""

import functools
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from headwork.grading.reference import Reference
from headwork.grading.tester import Finding
from headwork.program import Program
from headwork.result import Excerpt
from headwork.sandbox.messages import MAX_CONSTANTS, Call, Ending
from headwork.slips.effort import MAX_GROWTH, Room, operations
from headwork.slips.units import Unit, needed_by, units_of

LITTLE = 1 / 3  # of the reference's operations
MAX_EXCERPT = 8000  # characters in all


@dataclass(frozen=True)
class Written:
    exercise: str
    program: Program
    sound: Collection[str]  # exercises that passed, or for which the reference stands in
    given: Collection[str]  # what the starter had complete, by name and by digest
    reference: Reference | None

    @functools.cached_property
    def units(self) -> list[Unit]:
        """The exercise's own functions first, then the student's helpers that they lead to."""
        found = units_of(needed_by(self.program, [self.exercise], self.sound), self.sound)
        own = [unit for unit in found if unit.digest not in self.given]
        return sorted(own, key=lambda unit: unit.statement.name != self.exercise)

    @functools.cached_property
    def effort(self) -> int:
        return operations(unit.text for unit in self.units).total()

    @functools.cached_property
    def idea(self) -> Counter[str]:
        return self.reference.operations(self.exercise) if self.reference else Counter()

    @property
    def expected_effort(self) -> int:
        return self.idea.total() if self.reference else self.effort

    @property
    def is_little(self) -> bool:
        return bool(self.units) and self.effort <= LITTLE * self.expected_effort > 0

    def returns_filler(self, findings: Sequence[Finding]) -> bool:
        """Whether it gave back only constants and its arguments, unlike the reference."""
        exchanges = [e for f in findings for e in f.exchanges if e.reply.ending is Ending.RETURNED]
        if not _is_filler(call for exchange in exchanges for call in exchange.reply.calls):
            return False
        if (reference := self.reference) is None:
            return True
        return not _is_filler(call for e in exchanges for call in reference.calls(self.exercise, e))

    def room(self, findings: Sequence[Finding]) -> Room:
        return Room(self._most_growth(findings), self.idea)

    def _most_growth(self, findings: Sequence[Finding]) -> int:
        if not self.effort and self.expected_effort:
            return -1
        returned = any(e.reply.data for finding in findings for e in finding.exchanges)
        if self.returns_filler(findings) or (not returned and self.is_little):
            return min(self.expected_effort // 4, self.effort // 3)
        return min(MAX_GROWTH, self.effort)

    def excerpts(self) -> tuple[Excerpt, ...]:
        own = [self.program.definition(self.exercise), *(unit.statement for unit in self.units)]
        found: list[Excerpt] = []
        room = MAX_EXCERPT
        for statement in dict.fromkeys(filter(None, own)):
            if (room := room - len(statement.source)) < 0 and found:
                break
            source = statement.source[:MAX_EXCERPT]
            found.append(Excerpt(*statement.file_and_cell, statement.line, source))
        return tuple(found)


def _is_filler(calls: Iterable[Call]) -> bool:
    constants: set[str] = set()
    count = 0
    for count, call in enumerate(calls, 1):  # noqa: B007
        constants.update(call.filler or ())
        if call.filler is None or len(constants) > MAX_CONSTANTS:
            return False
    return count > 0
