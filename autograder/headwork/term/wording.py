"""A student's sum in sentences, which the pages and ``term.csv`` share."""

from collections import defaultdict
from datetime import datetime
from fractions import Fraction

from headwork.reports.wording import counted
from headwork.term.policy import LastDay, Policy
from headwork.term.students import Enrolled
from headwork.term.sums import Line, Sum, rounded


def number(value: Fraction | float) -> str:
    return f"{float(rounded(value) if isinstance(value, Fraction) else value):.10g}"


def moment(policy: Policy, value: datetime) -> str:
    local = value.astimezone(policy.zone) if value.tzinfo else value
    seconds = f":{local:%S}" if local.second else ""
    return f"{local:%a} {local.day} {local:%b %Y, %H:%M}{seconds}"


def days(count: float) -> str:
    return f"{count:g} day{'s' * (count != 1)}"


def rules(policy: Policy, full: Fraction) -> list[str]:
    found = [f"Times are those of {policy.zone.key}, where each late day ends at the due time."]
    if policy.grace_minutes:
        found.append(
            f"Work may come {policy.grace_minutes:g} minutes after a day's end at no cost."
        )
    if policy.slip_days:
        found.append(
            f"Everybody has {counted(policy.slip_days, 'slip day')}, spent on late days in order "
            f"of due date."
        )
    cost = f"{policy.per_day * 100:g}% of the points earned" if policy.per_day else "nothing"
    found.append(f"{'Any other' if policy.slip_days else 'A'} late day costs {cost}.")
    if policy.drop_lowest:
        lowest = "The lowest" if policy.drop_lowest == 1 else f"The {policy.drop_lowest} lowest"
        verb = "assignment is" if policy.drop_lowest == 1 else "assignments are"
        found.append(f"{lowest} {verb} dropped, chosen so that the total is highest.")
    total = "the weighted mean, out of 100" if policy.weighted else f"out of {number(full)}"
    return [*found, f"The total is {total}."]


def last_day(policy: Policy, last: LastDay) -> str:
    if isinstance(last, int):
        return f"{days(last)} late"
    if isinstance(last, datetime):
        return moment(policy, last)
    return f"{last:%a} {last.day} {last:%b %Y}" if last else ""


def tags(line: Line) -> list[str]:
    """In a few words, all that sets this work apart."""
    late = line.lateness
    found = [
        (line.excused, "excused"),
        (not line.work and not line.excused, "missing"),
        (line.extension and not line.excused, f"extension of {days(line.extension)}"),
        (late and late.days, f"{days(late.days if late else 0)} late"),
        (late and late.refused, "after the last day"),
        (line.slips, counted(line.slips or 0, "slip day")),
        (line.share and late and not late.refused, f"−{number(line.share * 100)}%"),
        (line.dropped, "dropped"),
        (line.waits, f"waiting, since {line.waits}"),
    ]
    return [words for holds, words in found if holds]


def story(policy: Policy, line: Line) -> str:
    """How the points came about."""
    work, late = line.work, line.lateness
    if line.excused:
        return "Excused, so it counts neither for the total nor against it."
    extended = f", with an extension of {days(line.extension)}" if line.extension else ""
    parts = [f"Due {moment(policy, line.due)}{extended}."]
    if not work:
        parts.append("Nothing was handed in.")
    elif work.submitted and late:
        verdict = f"{days(late.days)} late" if late.days else "on time"
        parts.append(f"Handed in {moment(policy, work.submitted)}: {verdict}.")
    elif line.slips is None:
        parts.append("" if line.waits else "Its time is not known, and lateness costs nothing.")
    elif work.late is False:
        parts.append("The platform did not flag it as late.")
    else:
        parts.append("No time is known, so it counts as on time.")
    if late and late.refused:
        last = last_day(policy, line.graded.homework.last_day)
        parts.append(f"That is after the last day ({last}), so it earns nothing.")
    elif late and late.days and line.slips is not None:
        parts.append(_cost(line, late.days, line.slips))
    if line.waits:
        parts.append(f"No points yet, since {line.waits}.")
    return " ".join(filter(None, [*parts, "Dropped from the total." * line.dropped]))


def _cost(line: Line, late: int, slips: int) -> str:
    cover = f"{counted(slips, 'slip day')} cover{'s' * (slips == 1)}"
    if slips == late:
        return f"{cover} that."
    rest = late - slips
    start = f"{cover} {slips}, and the other {days(rest)}" if slips else "That"
    start += " cost" if slips and rest > 1 else " costs"
    if not line.share:
        return f"{start} nothing."
    percent = f"{number(line.share * 100)}%"
    if line.points is None or not line.work:
        return f"{start} {percent}."
    earned, left = number(line.work.score), number((1 - line.share) * 100)
    return f"{start} {percent}: {earned} × {left}% = {number(line.points)}."


def arithmetic(policy: Policy, found: Sum, full: Fraction) -> str:
    """The total as a sum that a reader can check."""
    lines = [line for line in found.lines if line.counts and line.most]
    if found.total is None:
        waiting = [line.name for line in found.lines if line.waits]
        if not waiting:
            return "No total, since no assignment counts."
        return f"No total yet: it waits for {', '.join(waiting)}."
    total, weight = number(found.total), sum((line.weight for line in lines), Fraction(0))
    if policy.weighted:
        terms = (f"{float(e.weight):g} × {number(e.points or 0)}/{number(e.most)}" for e in lines)
        return f"({' + '.join(terms)}) ÷ {float(weight):g} × 100 = {total}"
    added = " + ".join(number(line.points or 0) for line in lines)
    points = number(sum((line.worth for line in lines), Fraction(0)))
    start = f"{added} = {points}" if lines[1:] else points
    if weight == full:
        return start
    return (
        f"{start} of {number(weight)}. Everybody's total is out of {number(full)}, so "
        f"{points} ÷ {number(weight)} × {number(full)} = {total}"
    )


def notes(found: Sum) -> str:
    return " ".join(f"{e.name}: {', '.join(words)}." for e in found.lines if (words := tags(e)))


def known_as(student: Enrolled) -> str:
    """Whose results were added up, so that the staff can check the join."""
    places = defaultdict(list)
    for assignment, work in student.works.items():
        who = work.student
        number = f" ({who.id})" if who.id not in who.key else ""
        places[f"{who.key}{number}{f' of {who.group}' * bool(who.group)}"].append(assignment)
    known = "; ".join(f"{who} in {', '.join(names)}" for who, names in places.items())
    return f"Graded as {known}." if known else ""
