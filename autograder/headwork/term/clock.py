"""Late days, which end at the due time on the local clock."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from headwork.term.policy import Homework, Policy


@dataclass(frozen=True)
class Lateness:
    days: int
    refused: bool = False  # it came after the last day


def readings(
    policy: Policy, homework: Homework, extension: float, submitted: datetime
) -> set[Lateness]:
    """More than one where a change of clocks leaves a time in doubt, and the doubt matters."""
    zone, due = policy.zone, deadline(homework, extension)
    grace, last = timedelta(minutes=policy.grace_minutes), homework.last_day
    found = set()
    for moment in instants(submitted.replace(microsecond=0), zone):
        for first_end in instants(due, zone):
            days = 0 if moment - grace <= first_end else _days_after(due, moment - grace, zone)
            if isinstance(last, int):
                refused = days > last
            elif last:
                end = last if isinstance(last, datetime) else datetime.combine(last, due.time())
                refused = days > 0 and moment - grace > max(instants(end, zone))
            found.add(Lateness(days, last is not None and refused))
    return found


def deadline(homework: Homework, extension: float) -> datetime:
    if not extension:
        return homework.due
    return homework.due.replace(tzinfo=None) + timedelta(days=extension)


def instants(moment: datetime, zone: ZoneInfo) -> set[datetime]:
    """Two, for a time with no zone in an hour that the clocks repeat or skip."""
    if moment.tzinfo:
        return {moment.astimezone(UTC)}
    return {moment.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)}


def _days_after(due: datetime, moment: datetime, zone: ZoneInfo) -> int:
    """A day whose end the clocks repeat or skip lasts until the later reading."""
    start = due.replace(tzinfo=None)
    days = max(1, (moment.replace(tzinfo=None) - start).days - 1)
    while moment > max(instants(start + timedelta(days=days), zone)):
        days += 1
    return days
