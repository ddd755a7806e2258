"""The search for one or two small edits that make every test of an exercise pass."""

import contextlib
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from headwork.grading.sieve import STEPS, Exhausted, Screen, Sieve
from headwork.grading.tester import Finding
from headwork.sandbox.messages import Code
from headwork.sandbox.variants import NOTE, Attempt
from headwork.slips.aim import Effects, Evidence
from headwork.slips.edits import Kind
from headwork.slips.effort import Room
from headwork.slips.ranking import Candidate, Ranking, worked_out
from headwork.slips.units import Unit
from headwork.slips.view import View

# The work for single edits, then how many promising ones get a second edit, and the work for each.
ROUNDS = ((120_000, 1, 120_000), (330_000, 2, 160_000), (700_000, 4, 160_000))
MAX_COST, MAX_SECOND_COST = 9.5, 6.5
RANKING_WORK, WRITING_WORK = 60, 100  # for each character of the code, and for each edit
PROOF_WORK, CHECKING_WORK = 100_000, 8_000
ONE_IS_BETTER = 200_000  # more work for single edits, once a pair is found
# On a tiny input, this many steps are a loop that never ends. A proof would take seconds to say so.
PATIENT_STEPS, TINY = 100 * STEPS, 3000
FEW_STEPS, AGAIN = STEPS // 6, 16
BATCH, MAX_LEADS = 32, 12
CHEAP = 2500  # the work of a test that is good enough to sift with


class Repair(NamedTuple):
    unit: int
    at: int  # in the unedited unit's text
    kind: Kind
    missing: bool


class Tests(Protocol):
    """What the search needs to know beyond the student's code."""

    def screen(self, finding: Finding) -> Screen: ...

    def reference(self, screen: Screen) -> tuple[Sequence[View], set[str]]:
        """The reference's functions as they ran on this test, and the digests of their values."""

    def first_failure(self, patch: tuple[Code, ...]) -> Finding | None:
        """Run every test on the edited code, in a fresh process."""


@dataclass
class _Level:
    """A program that fails, and the edits of it that are still to be tried."""

    units: list[Unit]
    screen: Screen
    before: Attempt  # of the program as it is
    wanted: set[str]  # the reference's values that it never worked out
    ranking: Ranking
    waiting: Iterator[tuple[Candidate, str]]
    first: Candidate | None = None  # the edit that made it of the student's
    gate: Screen | None = None  # a cheap test that passes, and spares a costly one most edits
    leads: list[tuple[float, Candidate, Screen]] = field(default_factory=list)
    unsent: list[tuple[Candidate, str]] = field(default_factory=list)
    cut_short: list[tuple[Candidate, str]] = field(default_factory=list)  # they ran out of steps
    effects: Effects = field(default_factory=Effects)


class Search:
    def __init__(
        self,
        units: list[Unit],
        editable: int,
        findings: Sequence[Finding],
        sieve: Sieve,
        tests: Tests,
        room: Room,
        hints: Collection[str] = (),
    ) -> None:
        """The first ``editable`` units may be edited."""
        self._units, self._editable, self._sieve, self._tests = units, editable, sieve, tests
        self._room, self._hints = room, hints
        screens = [tests.screen(finding) for finding in findings if finding.exchanges]
        self._screens = sorted((each for each in screens if each.exchanges), key=_smallest_first)
        self._proofs = 0
        self._tried = {self._key(units)}

    def run(self) -> list[Repair]:
        try:
            if level := self._begin():
                for work, leads, work_for_each in ROUNDS:
                    if found := self._sift(level, work):
                        return found
                    if found := self._pairs(level, leads, work_for_each):
                        return self._sift(level, ONE_IS_BETTER) or found
        except Exhausted:
            pass
        return []

    def _begin(self) -> _Level | None:
        """Sift with the first failing test that is cheap, or else with the cheapest."""
        tried: list[tuple[int, int, Screen, Attempt]] = []
        for screen in [each for each in self._screens if not each.finding.passed][:5]:
            before = self._measure(screen, self._units)
            if self._sieve.judge(screen, before) < 1:
                looped = before.outputs is None and not before.lines
                tried.append((STEPS if looped else before.work, len(tried), screen, before))
                if tried[-1][0] <= CHEAP:
                    break
        level = self._level(self._units, *min(tried)[2:]) if tried else None
        if level and level.before.work > 2 * CHEAP:
            level.gate = self._gate(level.before.work // 4)
        return level

    def _gate(self, most_work: int) -> Screen | None:
        for screen in [s for s in self._screens if s.finding.passed and _is_light(s)][:4]:
            attempt = self._measure(screen, self._units)
            if attempt.work <= most_work and self._sieve.judge(screen, attempt) == 1:
                return screen
        return None

    def _measure(self, screen: Screen, units: list[Unit]) -> Attempt:
        returned = all(exchange.reply.data for exchange in screen.exchanges)
        screen.steps = 100 * STEPS if returned else 2 * STEPS
        [attempt] = self._sieve.attempts(screen, code_of(units), [(0, units[0].text)])
        _limit_steps(screen, attempt)
        return attempt

    def _level(
        self, units: list[Unit], screen: Screen, before: Attempt, first: Candidate | None = None
    ) -> _Level | None:
        code, sieve = code_of(units[: self._editable]), self._sieve
        loops = before.outputs is None and not before.lines
        if (trace := sieve.survey(screen, code, loops, values=True)) is None:
            return None
        others: dict[bool, list[Screen]] = {False: [], True: []}
        branches = any(word in each.source for each in code for word in ("if ", "for ", "while "))
        for other in self._screens if branches and not first and not loops else ():
            if other is not screen and _is_light(other):
                others[other.finding.passed].append(other)
        failing, passing = (
            list(filter(None, (sieve.survey(each, code, False, False) for each in some[:2])))
            for some in others.values()
        )
        reference, right = self._tests.reference(screen)
        evidence = Evidence(
            trace, failing, passing, reference, sieve.has_the_form(screen, before), self._hints
        )
        ranked = Ranking(units[: self._editable], evidence, right)
        sieve.work += RANKING_WORK * sum(len(each.source) for each in code)
        limit = MAX_SECOND_COST if first else MAX_COST
        waiting = self._new(units, itertools.takewhile(lambda each: each.cost <= limit, ranked))
        wanted = right - worked_out(trace.functions)
        return _Level(units, screen, before, wanted, ranked, waiting, first)

    def _new(
        self, units: list[Unit], ranked: Iterable[Candidate]
    ) -> Iterator[tuple[Candidate, str]]:
        texts = self._key(units)
        for candidate in ranked:
            key = (*texts[: candidate.unit], candidate.text, *texts[candidate.unit + 1 :])
            if key not in self._tried:
                self._tried.add(key)
                self._sieve.work += WRITING_WORK
                yield candidate, candidate.noting(NOTE)

    def _key(self, units: Sequence[Unit]) -> tuple[str, ...]:
        return tuple(unit.text for unit in units[: self._editable])

    def _sift(self, level: _Level, work: int) -> list[Repair]:
        """An edit that runs long has most likely made a loop endless, so all are cut short at
        first. The likeliest of those then get more steps.
        """
        level.ranking.adjust(level.effects.costs())
        before, screen = level.before, level.screen
        if before.lines:  # it crashed, which says nothing about how long it ought to run
            screen.steps = STEPS * (2 if self._sieve.tensors else 20)
            return self._try(level, work)
        screen.steps = FEW_STEPS + 4 * before.steps * bool(before.outputs)
        if found := self._try(level, work):
            return found
        _limit_steps(screen, before)
        again, level.cut_short = level.cut_short[:AGAIN], level.cut_short[AGAIN:]
        return self._try(replace(level, waiting=iter(again), unsent=[], cut_short=[]), work // 3)

    def _try(self, level: _Level, work: int) -> list[Repair]:
        sieve, until, code = self._sieve, self._sieve.work + work, code_of(level.units)
        nearness_before = sieve.judge(level.screen, level.before)
        while sieve.work < until:
            if not level.unsent or not level.gate:
                level.unsent += itertools.islice(level.waiting, BATCH - len(level.unsent))
                if not level.unsent:
                    break
                if level.gate:
                    level.unsent = self._through(level.gate, code, level.unsent)
                    continue
            batch = [(candidate.unit, text) for candidate, text in level.unsent]
            attempts = sieve.attempts(level.screen, code, batch)
            sent, level.unsent = level.unsent[: len(attempts)], level.unsent[len(attempts) :]
            for place, ((candidate, _), attempt) in enumerate(zip(sent, attempts, strict=True)):
                nearness, against = sieve.judge(level.screen, attempt), level.screen
                promise = 4 * max(nearness - nearness_before, 0) + _further(attempt, level)
                if attempt.steps > level.screen.steps:
                    level.cut_short.append(sent[place])
                changed = attempt.outputs not in (None, level.before.outputs)
                level.effects.note(candidate.statement, changed, nearness_before, nearness)
                if nearness == 1:
                    units = _applied(level.units, candidate)
                    if not self._is_small(units, level):
                        continue
                    if (killer := self._first_to_fail(units, level.screen)) is None:
                        others = [each for each, _ in (*sent[place + 1 :], *level.unsent)]
                        return self._repairs(level, self._likeliest(level, candidate, others))
                    promise, against = (0 if killer.finding.passed else 4), killer
                if promise > 0.3 and not level.first and (attempt.outputs or not nearness_before):
                    level.leads.append((candidate.cost - promise, candidate, against))
                if sieve.work > until + 3 * PROOF_WORK:
                    return []
        return []

    def _through(
        self, gate: Screen, code: tuple[Code, ...], edits: list[tuple[Candidate, str]]
    ) -> list[tuple[Candidate, str]]:
        attempts: list[Attempt] = []
        while rest := edits[len(attempts) :]:
            attempts += self._sieve.attempts(gate, code, [(c.unit, text) for c, text in rest])
        return [e for e, a in zip(edits, attempts, strict=True) if self._sieve.judge(gate, a) == 1]

    def _likeliest(self, level: _Level, found: Candidate, unsent: list[Candidate]) -> Candidate:
        """Of the edits that repair the program, the one that undoes the most natural slip."""
        rivals, sieve = level.ranking.rivals(found, unsent), self._sieve
        with contextlib.suppress(Exhausted):
            until = sieve.work + PROOF_WORK
            while rivals and sieve.work < until:
                batch = [(each.unit, each.text) for each in rivals[:BATCH]]
                attempts = sieve.attempts(level.screen, code_of(level.units), batch)
                for rival, attempt in zip(rivals, attempts, strict=False):
                    units = _applied(level.units, rival)
                    passes = sieve.judge(level.screen, attempt) == 1 and sieve.work < until
                    passes = passes and self._is_small(units, level)
                    if passes and rival.statement is found.statement:
                        return found
                    if passes and not self._first_to_fail(units, level.screen):
                        return rival
                del rivals[: len(attempts)]
        return found

    def _pairs(self, level: _Level, count: int, work: int) -> list[Repair]:
        """Build on the edits that helped without being enough."""
        for units, lead, screen, before in itertools.islice(self._sound_leads(level), count):
            # Its neighbours at the same place have most likely done the same.
            level.leads = [
                (cost + 1.5 * (other.statement is lead.statement), other, against)
                for cost, other, against in level.leads
            ]
            second = self._level(units, screen, before, lead)
            if second and (found := self._sift(second, work)):
                return found
        return []

    def _sound_leads(
        self, level: _Level
    ) -> Iterator[tuple[list[Unit], Candidate, Screen, Attempt]]:
        """Those that break no test which passed, each with a cheap test that it still fails."""
        light = [screen for screen in self._screens if _is_light(screen)]
        passing = [screen for screen in light if screen.finding.passed][:4]
        failing = [screen for screen in light if not screen.finding.passed][:6]
        for _ in range(min(len(level.leads), MAX_LEADS)):
            level.leads.sort(key=lambda lead: lead[0])
            _, lead, against = level.leads.pop(0)
            units = _applied(level.units, lead)
            if all(self._sieve.judge(each, self._measure(each, units)) == 1 for each in passing):
                for screen in [against] * _is_light(against) + failing:
                    before = self._measure(screen, units)
                    if before.work < 5 * CHEAP and self._sieve.judge(screen, before) < 1:
                        yield units, lead, screen, before
                        break

    def _is_small(self, units: list[Unit], level: _Level) -> bool:
        return self._room.holds(self._key(self._units), self._key(units), bool(level.first))

    def _first_to_fail(self, units: list[Unit], passed: Screen | None = None) -> Screen | None:
        """Other tests sift too, those that have caught an edit first. Only a proof decides."""
        sieve, until = self._sieve, self._sieve.work + CHECKING_WORK * (1 + 4 * self._proofs)
        code, changed = code_of(self._units), _changed(self._units, units)
        if len(changed) > 1:
            code = code_of([*self._units[: changed[1]], *units[changed[1] :]])
        for screen in self._screens:
            if screen is not passed and sieve.work < until and (_is_light(screen) or screen.judged):
                patient = replace(screen, steps=max(screen.steps, PATIENT_STEPS))
                [attempt] = sieve.attempts(patient, code, [(changed[0], units[changed[0]].text)])
                ended = attempt.steps <= patient.steps
                if sieve.judge(screen, attempt) < 1 and (ended or screen.size < TINY):
                    return self._to_the_front(screen)
        failure = self._tests.first_failure(code_of([units[number] for number in changed]))
        sieve.work += PROOF_WORK
        self._proofs += 1
        if failure is None:
            return None
        known = next((s for s in self._screens if s.finding.case is failure.case), self._screens[0])
        screen = self._tests.screen(failure)
        screen.judged[()] = 0  # it has caught an edit, so it is worth its time
        if not screen.exchanges:
            return known
        self._screens.insert(0, screen)
        return known if known.finding.passed else screen

    def _to_the_front(self, screen: Screen) -> Screen:
        self._screens.remove(screen)
        self._screens.insert(0, screen)
        return screen

    def _repairs(self, level: _Level, last: Candidate) -> list[Repair]:
        edit, first = last.edit, level.first
        if first is None:
            return [Repair(last.unit, edit.at, last.kind, edit.missing)]
        one = first.edit
        shift = len(one.text) - (one.end - one.start)
        if first.unit == last.unit and edit.start >= one.start + len(one.text):
            edit = edit._replace(start=edit.start - shift, end=edit.end - shift, at=edit.at - shift)
        elif first.unit == last.unit and edit.end > one.start:
            return self._overlapping(first, last)
        alone = self._units.copy()
        alone[last.unit] = alone[last.unit].edited(edit.start, edit.end, edit.text)
        second = Repair(last.unit, edit.at, last.kind, edit.missing)
        if self._key(alone) not in self._tried and self._first_to_fail(alone) is None:
            return [second]
        return sorted([Repair(first.unit, one.at, first.kind, one.missing), second])

    def _overlapping(self, first: Candidate, last: Candidate) -> list[Repair]:
        one, edit = first.edit, last.edit
        inside = one.start <= edit.at <= one.start + len(one.text)
        shift = (len(one.text) - (one.end - one.start)) * (edit.at > one.start)
        at = one.at if inside else edit.at - shift
        repairs = [
            (one.at, first.kind, one.missing),
            (at, last.kind, edit.missing or (inside and one.missing)),
        ]
        return sorted(Repair(first.unit, *each) for each in repairs)


def _limit_steps(screen: Screen, unedited: Attempt) -> None:
    screen.steps = STEPS + (4 * unedited.steps if unedited.outputs else STEPS)


def _smallest_first(screen: Screen) -> tuple[bool, bool, bool, int]:
    finding = screen.finding
    return finding.passed, not _is_light(screen), finding.case.mark.supporting, screen.size // 500


def _is_light(screen: Screen) -> bool:
    calls = sum(len(exchange.reply.calls) for exchange in screen.exchanges)
    return not screen.finding.bounds and calls < 16 and screen.size < 60_000


def _further(attempt: Attempt, level: _Level) -> float:
    """For an edit that reaches a value of the reference's, or gets past a crash."""
    crashed_at = level.before.lines
    return 3.5 * bool(level.wanted.intersection(attempt.notes)) + (
        1.5 * bool(crashed_at and (attempt.outputs is not None or attempt.lines > crashed_at))
    )


def _applied(units: list[Unit], candidate: Candidate) -> list[Unit]:
    edit, edited = candidate.edit, units.copy()
    edited[candidate.unit] = units[candidate.unit].edited(edit.start, edit.end, edit.text)
    return edited


def _changed(before: list[Unit], after: list[Unit]) -> list[int]:
    return [n for n, pair in enumerate(zip(before, after, strict=True)) if pair[0] is not pair[1]]


def code_of(units: Sequence[Unit]) -> tuple[Code, ...]:
    return tuple(Code(unit.helper, unit.owner, unit.name, unit.text) for unit in units)
