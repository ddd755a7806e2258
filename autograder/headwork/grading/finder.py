"""Finding a failed exercise's faulty lines. Only places and kinds come out of here."""

import contextlib
import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from headwork.course import Assignment
from headwork.grading.attempts import Written
from headwork.grading.exercise_run import ExerciseRun
from headwork.grading.search import Repair, Search
from headwork.grading.sieve import Screen, Sieve
from headwork.grading.tester import Exchange, Finding, Tester
from headwork.program import Program, Statement
from headwork.result import Slip, Status
from headwork.sandbox.messages import WHOLE, Code, StandIns, Try
from headwork.sandbox.runners import Runner
from headwork.slips import typos
from headwork.slips.edits import Kind
from headwork.slips.effort import Room
from headwork.slips.units import needed_by, plain_text, units_of
from headwork.slips.view import View

MAX_REMEMBERED = 2000  # searches
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Failure:
    """A failed exercise, and the means to run its tests again."""

    assignment: Assignment
    tester: Tester
    written: Written
    findings: Sequence[Finding]
    stand_ins: StandIns | None
    start: Callable[[Program, bool], Runner]  # a fresh process; told whether it is for sifting
    stop: Callable[[], bool]
    hints: Collection[str] = ()

    def screen(self, finding: Finding) -> Screen:
        exchanges = finding.exchanges[-1:] if finding.tolerance else finding.exchanges
        calls, reference = exchanges[-1].reply.calls if exchanges else (), self.written.reference
        if reference and len(exchanges) == 1 and calls and not exchanges[0].reply.data:
            calls = (
                reference.calls(self.written.exercise, exchanges[0]) if finding.tolerance else ()
            )
        direct = len(exchanges) == len(calls) == 1 and calls[0].part == WHOLE
        return Screen(finding, exchanges, direct)

    def reference(self, screen: Screen) -> tuple[Sequence[View], set[str]]:
        reference = self.written.reference
        return reference.watched(self.written.exercise, screen.probes) if reference else ((), set())

    def first_failure(self, patch: tuple[Code, ...]) -> Finding | None:
        with contextlib.closing(self.start(self.program, False)) as runner:
            run = ExerciseRun(self.assignment, self.written.exercise, runner, patch=patch)
            order = sorted(self.findings, key=lambda finding: (finding.passed, finding.bounds))
            findings = (self.tester.examine(each.case, run.ask) for each in order)
            return next((finding for finding in findings if not finding.passed), None)

    @property
    def program(self) -> Program:
        """Without the other exercises, so that classmates' equal answers are searched once."""
        written, stood_in = self.written, self.stand_ins.names if self.stand_ins else ()
        listed = {exercise.name for exercise in self.assignment.manifest.exercises}
        # A slip may be that a helper is misspelt, or not called at all.
        helpers = {each.name for each in written.program.everything() if each.name} - listed
        names = {written.exercise, *self.assignment.used_by(written.exercise), *written.given}
        return needed_by(written.program, names | helpers, stood_in)


class Finder:
    def __init__(self) -> None:
        self._remembered: dict[object, list[Repair]] = {}

    def slips(self, failure: Failure) -> tuple[Slip, ...]:
        try:
            return self._mistyped(failure) or self._searched(failure)
        except Exception:  # code that is strange enough to trip us up gets no line, but its score
            _log.debug("The search for slips failed.", exc_info=True)
            return ()

    def _mistyped(self, failure: Failure) -> tuple[Slip, ...]:
        written, name = failure.written, failure.written.exercise
        program, definition = written.program, written.program.definition(name)
        versions: list[tuple[Program, Slip]] = []
        unwritten = definition is None or definition.stub
        if unwritten and (meant := typos.meant_as(program, name, failure.assignment.exercises)):
            renamed = typos.under_its_name(program, meant, name)
            versions.append((renamed, _slip(meant, meant.line, Kind.NAME)))
        for broken in needed_by(program, [name], written.sound).everything():
            mended = typos.with_sound_syntax(program, broken) if broken.syntax_error else ()
            versions = versions or [(p, _slip(broken, line, Kind.SYNTAX)) for line, p in mended]
        for version, slip in versions:
            retyped = replace(failure, written=replace(written, program=version))
            if retyped.first_failure(()) is None:
                return (slip,)
        return ()

    def _searched(self, failure: Failure) -> tuple[Slip, ...]:
        written, findings = failure.written, failure.findings
        room = written.room(findings)
        if (
            not written.units
            or room.growth < 0
            or any(u.statement.stub for u in written.units[:1] if not u.owner)
        ):
            return ()
        program = failure.program
        # All that the outcome depends on, so that it never matters who was graded first.
        key = (
            *(written.exercise, failure.stand_ins, failure.tester.seed, room.growth),
            (
                tuple(failure.hints),
                tuple(program.helpers),
                tuple(map(plain_text, program.everything())),
            ),
            tuple((unit.text, unit.docstring) for unit in written.units),
            tuple((f.status, f.bounds, *map(_outline, f.exchanges)) for f in findings),
        )
        if (repairs := self._remembered.get(key)) is None:
            repairs = _search(failure, program, room)
            if not failure.stop() and len(self._remembered) < MAX_REMEMBERED:
                self._remembered[key] = repairs
        slips: dict[object, Slip] = {}
        for repair in repairs:
            unit = written.units[repair.unit]
            slip = _slip(unit.statement, unit.line_at(repair.at), repair.kind, repair.missing)
            slips.setdefault((slip.file, slip.cell, slip.line, slip.missing), slip)
        return tuple(slips.values())


def _search(failure: Failure, program: Program, room: Room) -> list[Repair]:
    written, name = failure.written, failure.written.exercise
    others = units_of(program, failure.stand_ins.names if failure.stand_ins else ())
    units = [*written.units, *(unit for unit in others if unit not in written.units)]
    calls = (call for f in failure.findings for e in f.exchanges for call in e.reply.calls)
    tensors = any("tensor" in call.text for call in calls) or "torch" in units[0].text
    shared = Try((), failure.assignment.forbidden_in(name), name, (), (), 0, tensors, False)
    with contextlib.closing(failure.start(program, True)) as runner:
        sieve = Sieve(runner, failure.tester, shared, failure.stop)
        found = Search(
            units, len(written.units), failure.findings, sieve, failure, room, failure.hints
        ).run()
    _log.debug("%s: %d repairs after %d of work.", name, len(found), sieve.work)
    return found


def _outline(exchange: Exchange) -> tuple[int, ...]:
    reply = exchange.reply
    calls = tuple(("tensor" in call.text, call.part) for call in reply.calls)
    return hash(exchange.probe), len(reply.data), hash(calls)


def _slip(statement: Statement, line: int, kind: Kind, missing: bool = False) -> Slip:
    file, cell = statement.file_and_cell
    source = statement.source.split("\n")[line - statement.line].strip()
    return Slip(
        line=line, cell=cell, file=file, source=source[:300], kind=kind.value, missing=missing
    )


def can_be_searched(findings: Sequence[Finding]) -> bool:
    return not any(f.status in (Status.FORBIDDEN, Status.GRADER_FAULT) for f in findings)
