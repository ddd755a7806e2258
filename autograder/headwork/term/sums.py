"""One student's sum: late days, slip days, the points that are left, and the total.

The arithmetic is exact, and rounds half up, as a person checking it would.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from fractions import Fraction

from headwork.errors import UserError
from headwork.term.allowances import Allowances
from headwork.term.clock import Lateness, deadline, instants, readings
from headwork.term.graded import Graded, Work
from headwork.term.policy import Policy
from headwork.term.students import Enrolled

NO_TIME = "it is flagged late, with no time"


@dataclass(frozen=True)
class Line:
    """One assignment. ``points`` is None if it is excused, or if it ``waits``."""

    graded: Graded
    work: Work | None
    due: datetime  # with any extension
    extension: float = 0
    excused: bool = False
    lateness: Lateness | None = None  # None where no time is known
    slips: int | None = 0  # slip days spent; None if they are not known
    share: Fraction = Fraction(0)  # of the points earned, that lateness costs
    points: Fraction | None = None
    waits: str = ""  # why the points are not known yet
    dropped: bool = False

    @property
    def name(self) -> str:
        return self.graded.homework.name

    @property
    def most(self) -> Fraction:
        return exact(self.graded.max_score)

    @property
    def weight(self) -> Fraction:
        given = self.graded.homework.weight
        return self.most if given is None else exact(given)

    @functools.cached_property
    def worth(self) -> Fraction:
        """Its part of the total, in the unit of the weights."""
        return self.weight * (self.points or 0) / self.most if self.most else Fraction(0)

    @property
    def counts(self) -> bool:
        return not (self.excused or self.dropped)


@dataclass(frozen=True)
class Sum:
    student: Enrolled
    lines: list[Line]  # in the order of the term's file
    slips_left: int | None
    total: Fraction | None  # None while a line waits, or if nothing counts
    percent: Fraction | None


@functools.cache
def exact(number: float) -> Fraction:
    return Fraction(str(number))


def rounded(number: Fraction) -> Fraction:
    return Fraction(math.floor(number * 100 + Fraction(1, 2)), 100)


def full_marks(policy: Policy, graded: Sequence[Graded]) -> Fraction:
    """What every total is out of, whatever was dropped or excused."""
    if policy.weighted:
        return Fraction(100)
    worths = sorted(exact(each.max_score) for each in graded if each.max_score)
    return sum(worths[min(policy.drop_lowest, max(0, len(worths) - 1)) :], Fraction(0))


def add_up(
    policy: Policy, graded: Sequence[Graded], student: Enrolled, allowances: Allowances
) -> Sum:
    lines: dict[str, Line] = {}
    # Between these lie the slip days left. They part where some work's time is not known.
    fewest = most = policy.slip_days
    for each in sorted(graded, key=lambda each: min(instants(each.homework.due, policy.zone))):
        line = _timed(policy, each, student, allowances)
        days = line.lateness.days if line.lateness and not line.lateness.refused else 0
        if line.slips is None:
            fewest = 0
        elif min(days, fewest) != min(days, most):
            cause = "its slip days depend on earlier work that has no time"
            line = replace(line, slips=None, waits=line.waits or cause * bool(policy.per_day))
        else:
            line = replace(line, slips=min(days, most))
        fewest, most = max(0, fewest - days), max(0, most - days)
        lines[line.name] = _priced(policy, line)
    ordered = [lines[each.homework.name] for each in graded]
    left = most if fewest == most else None
    if any(line.waits for line in ordered):
        return Sum(student, ordered, left, None, None)
    ordered = _with_drops(ordered, policy.drop_lowest)
    if (share := _share([line for line in ordered if line.counts])) is None:
        return Sum(student, ordered, left, None, None)
    total = rounded(share * full_marks(policy, graded))
    return Sum(student, ordered, left, total, rounded(share * 100))


def _timed(policy: Policy, graded: Graded, student: Enrolled, allowances: Allowances) -> Line:
    homework = graded.homework
    work, cell = student.works.get(homework.name), (student.key, homework.name)
    extension = allowances.days.get(cell, 0)
    line = Line(graded, work, deadline(homework, extension), extension, cell in allowances.excused)
    if line.excused or not work:
        return line
    if work.submitted:
        lateness, *others = readings(policy, homework, extension, work.submitted)
        if others:
            twice = len(instants(work.submitted, policy.zone)) > 1
            moment, remedy = (
                (work.submitted, "grade --times") if twice else (line.due, str(policy.path))
            )
            raise UserError(
                f"{moment:%Y-%m-%d %H:%M} is ambiguous in {policy.zone.key}, where the clocks "
                f"change then, and it decides how late {student.key} is with {homework.name}; "
                f"give it to {remedy} with its offset, like "
                f"{moment.replace(tzinfo=policy.zone).isoformat()}."
            )
        return replace(line, lateness=lateness, waits=work.unfinished)
    if doubt := work.doubt or (NO_TIME if work.late else ""):
        costs = bool(policy.per_day) or homework.last_day is not None
        return replace(line, slips=None, waits=work.unfinished or (doubt if costs else ""))
    return replace(line, waits=work.unfinished)


def _priced(policy: Policy, line: Line) -> Line:
    if line.lateness and line.lateness.refused:
        return replace(line, share=Fraction(1), points=Fraction(0), waits="")
    if line.lateness and line.slips is not None:
        charged = line.lateness.days - line.slips
        line = replace(line, share=min(Fraction(1), charged * exact(policy.per_day)))
    if line.excused or line.waits:
        return line
    earned = exact(line.work.score) if line.work else Fraction(0)
    return replace(line, points=rounded(earned * (1 - line.share)))


def _share(lines: Sequence[Line]) -> Fraction | None:
    weight = sum(line.weight for line in lines if line.most)
    return sum((line.worth for line in lines), Fraction(0)) / weight if weight else None


def _with_drops(lines: list[Line], count: int) -> list[Line]:
    """Those whose loss helps the student most: the lowest, where the weights are equal.

    Each round keeps the lines that stand highest above the last round's share, which can only
    raise it. One line is always kept.
    """
    candidates = [line for line in lines if line.counts and line.weight and line.most]
    count = min(count, len(candidates) - 1)
    if count < 1:
        return lines
    share, last = Fraction(0), None
    while share != last:
        ranked = sorted(candidates, key=lambda line: line.worth - share * line.weight)
        last, share = share, _share(ranked[count:]) or Fraction(0)
    dropped = {line.name for line in ranked[:count]}
    return [replace(line, dropped=line.name in dropped) for line in lines]
