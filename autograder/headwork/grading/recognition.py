"""Recognising mistakes that have no telltale of their own, by how they fail the tests."""

import functools
import itertools
from collections import Counter
from collections.abc import Sequence

from headwork.checks.collect import Case
from headwork.grading.answers import Symptom
from headwork.grading.likeness import Likeness, Likenesses, failure_of
from headwork.grading.tester import Ask, Finding, Tester
from headwork.result import Status
from headwork.sandbox.messages import Ending

SECOND_SEED = -2  # for a further input; a class's seed is never negative
REDRAWN_TESTS = 2  # of those that a mistake fails
ENOUGH_TESTS = 4  # the first are the plainest; if any disagrees, two must agree
MAX_TRIES = 6  # failed tests on which every mistake is run
_SAME_VALUES = (Likeness.SAME_OUTPUT, Likeness.MOSTLY_SAME)
ALIKE = (*_SAME_VALUES, Likeness.SAME_ERROR, Likeness.BOTH_RAISE)
_COMPARABLE = (Ending.RETURNED, Ending.RAISED)
_WEIGHTS = {
    Likeness.SAME_OUTPUT: 2,
    Likeness.SAME_ERROR: 2,
    Likeness.MOSTLY_SAME: 1,
    Likeness.BOTH_RAISE: 1,
    Likeness.OTHER_OUTPUT: -2,
    Likeness.STUDENT_IS_RIGHT: -2,
}


class Recognition:
    """One implementation's findings in one exercise, held against the known mistakes."""

    def __init__(
        self, first: Likenesses, second: Likenesses, ask: Ask, findings: Sequence[Finding]
    ) -> None:
        """``findings`` come from the first's tester. The second's draws the inputs anew."""
        self._tester, self._second, self._ask = first.tester, second, ask
        self.likeness = first.of
        self._findings = findings
        self._failed = [finding for finding in findings if not finding.passed]
        self._redrawn: dict[str, Finding] = {}

    def also_fails(self, symptom: Symptom, finding: Finding) -> bool:
        theirs = failure_of(self._tester, symptom, finding.case)
        if theirs is None or theirs.ending is Ending.OUT_OF_TIME:  # or merely a long test
            return self.likeness(symptom, finding) is Likeness.BOTH_LOOP
        return True

    def among(self, symptoms: Sequence[Symptom], shown: Sequence[Symptom]) -> list[Symptom]:
        """Those that explain some failure best. One that a telltale has ``shown`` wins a tie."""
        found: list[Symptom] = []
        unexplained = (
            finding
            for finding in self._failed
            if not any(self.likeness(each, finding) in ALIKE for each in found)
        )
        for finding in itertools.islice(unexplained, MAX_TRIES if symptoms else 0):
            if not finding.exchanges or finding.exchanges[-1].reply.ending not in _COMPARABLE:
                continue  # no mistake is alike, so none need be run
            rivals = [s for s in symptoms if self.likeness(s, finding) in ALIKE and self._holds(s)]
            if rivals:
                rivals += [s for s in shown if self.likeness(s, finding) in ALIKE]
                found += self._best(rivals, shown)
        return found

    def _best(self, rivals: list[Symptom], shown: Sequence[Symptom]) -> list[Symptom]:
        """Between mistakes that the tests cannot tell apart, we do not guess."""
        for measure in (self._fit, shown.__contains__, self._fit_when_redrawn):
            if len(rivals) > 1:
                most = max(map(measure, rivals))
                rivals = [each for each in rivals if measure(each) == most]
        return rivals if len(rivals) == 1 or rivals[0] in shown else []

    def _fit(self, symptom: Symptom) -> int:
        return _balance([self.likeness(symptom, finding) for finding in self._findings])

    def _fit_when_redrawn(self, symptom: Symptom) -> int:
        return _balance([each for each, _ in self._on_other_inputs(symptom)])

    def _holds(self, symptom: Symptom) -> bool:
        """One input can match by chance, and a crash can have many causes."""
        seen = [self.likeness(symptom, finding) for finding in self._failed]
        counts = Counter(self.likeness(symptom, finding) for finding in self._findings)
        if _outvoted(seen, counts):
            return False
        outputs = {
            finding.exchanges[-1].probe
            for finding, each in zip(self._failed, seen, strict=True)
            if each in _SAME_VALUES
        }
        if len(outputs) == 1:
            again = self._on_other_inputs(symptom)
            if again and again[0][0] not in (*ALIKE, Likeness.NONE):
                return False
            outputs |= {probe for each, probe in again if each in _SAME_VALUES}
        return len(outputs) > 1 or self._is_right_elsewhere(symptom, counts)

    def _is_right_elsewhere(self, symptom: Symptom, counts: Counter[Likeness]) -> bool:
        """For a mistake that raises, or shows on one input only: the rest must agree too."""
        crashed = [finding for finding in self._failed if finding.status is Status.CRASHED]
        partly_right = any(f.passed and not f.case.mark.supporting for f in self._findings)
        return (
            not counts[Likeness.STUDENT_IS_RIGHT]
            and not counts[Likeness.OTHER_OUTPUT]
            and all(self.likeness(symptom, finding) in ALIKE for finding in crashed)
            and (partly_right or counts[Likeness.SAME_ERROR] > max(1, counts[Likeness.BOTH_RAISE]))
        )

    def _on_other_inputs(self, symptom: Symptom) -> list[tuple[Likeness, bytes]]:
        """The likeness, and the probe, when the first tests that it fails are drawn anew."""
        cases = redrawn_for(self._tester, symptom, [each.case for each in self._findings])
        for case in cases:
            if case.key not in self._redrawn:
                examine = self._second.tester.examine
                self._redrawn[case.key] = examine(case, self._ask, explain=False)
        findings = (self._redrawn[case.key] for case in cases)
        compare = functools.partial(self._second.of, symptom)
        return [(compare(each), each.exchanges[-1].probe) for each in findings if each.exchanges]


def redrawn_for(tester: Tester, symptom: Symptom, cases: Sequence[Case]) -> list[Case]:
    failing = (case for case in cases if failure_of(tester, symptom, case))
    return list(itertools.islice(failing, REDRAWN_TESTS))


def _outvoted(failed: Sequence[Likeness], counts: Counter[Likeness]) -> bool:
    """In another style a mistake may pass, or fail otherwise, in some corner, but not in many."""
    plainest = [each for each in failed if each in (*ALIKE, Likeness.OTHER_OUTPUT)][:ENOUGH_TESTS]
    against = plainest.count(Likeness.OTHER_OUTPUT)
    support = len(plainest) - against - plainest.count(Likeness.MOSTLY_SAME) / 2
    alike = sum(counts[each] for each in ALIKE)
    right, other = counts[Likeness.STUDENT_IS_RIGHT], counts[Likeness.OTHER_OUTPUT]
    never_exact = alike == counts[Likeness.MOSTLY_SAME]
    return (
        (against > 0 and support < 2)
        or 2 * right > alike
        or other > 2 * alike
        or (never_exact and right > 0 and other > 0)
    )


def _balance(seen: Sequence[Likeness]) -> int:
    return sum(_WEIGHTS.get(each, 0) for each in seen)
