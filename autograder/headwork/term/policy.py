"""``term.toml``: the term's assignments, and its rules for lateness and totals."""

import difflib
import math
import tomllib
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

import msgspec
from msgspec import Meta, Struct

from headwork.errors import UserError, require_format
from headwork.files import read_text
from headwork.intake.moments import read_moment
from headwork.intake.tables import plain

FORMAT = 1
MAX_DAYS = 366
EVERY = "all"  # in place of an assignment's name, in a table
OWN_COLUMNS = ("slip_days_left", "total", "out_of", "percent", "name", "id", "notes")

_Count = Annotated[int, Meta(ge=0, le=MAX_DAYS)]
LastDay = int | date | datetime | None  # a number of late days, a day's end, or a moment


class _Late(Struct, frozen=True):
    per_day: float = 0.0
    slip_days: _Count = 0
    grace_minutes: Annotated[float, Meta(ge=0, lt=23 * 60)] = 0.0
    last_day: Any = None


class _Assignment(Struct, frozen=True):
    name: str
    due: Any
    grades: str | None = None
    weight: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    last_day: Any = None
    column: str | None = None
    out_of: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    students: dict[str, str | int] = {}


class _File(Struct, frozen=True):
    timezone: str
    assignments: Annotated[list[_Assignment], Meta(min_length=1)]
    format: int = FORMAT
    title: str = "The term"
    extensions: str | None = None
    excused: str | None = None
    roster: str | None = None
    drop_lowest: _Count = 0
    late: _Late = _Late()


@dataclass(frozen=True, eq=False)
class Homework:
    name: str
    due: datetime  # on the term's clock, and with no zone unless the file gave one
    grades: Path | None  # None until it is graded
    weight: float | None
    last_day: LastDay
    column: str | None
    out_of: float | None
    students: dict[str, str]  # who somebody in its grades is, where we cannot tell


@dataclass(frozen=True)
class Policy:
    path: Path
    title: str
    zone: ZoneInfo
    assignments: list[Homework]
    per_day: float
    slip_days: int
    grace_minutes: float
    drop_lowest: int
    extensions: Path | None
    excused: Path | None
    roster: Path | None

    @property
    def graded(self) -> list[Homework]:
        return [each for each in self.assignments if each.grades]

    @property
    def weighted(self) -> bool:
        return any(each.weight is not None for each in self.assignments)


def read_policy(path: Path) -> Policy:
    """Paths in the file are taken from its own folder."""
    file = _read(path)
    zone = _zone(path, file.timezone)

    def beside(name: str | None) -> Path | None:
        return path.parent / Path(name.replace("\\", "/")).expanduser() if name else None

    assignments = []
    for each in file.assignments:
        where = f"{path}: {each.name}"
        due = _moment(each.due, f"{where}'s due", zone)
        own = file.late.last_day if each.last_day is None else each.last_day
        assignments.append(
            Homework(
                each.name.strip(),
                due,
                beside(each.grades),
                each.weight,
                _last_day(own, f"{where}'s last_day", due, zone),
                each.column,
                each.out_of,
                {student: str(who).strip() for student, who in each.students.items()},
            )
        )
    late = file.late
    policy = Policy(
        path,
        file.title,
        zone,
        assignments,
        late.per_day,
        late.slip_days,
        late.grace_minutes,
        file.drop_lowest,
        *map(beside, (file.extensions, file.excused, file.roster)),
    )
    _check_names(policy)
    _check_sums(policy)
    return policy


def _read(path: Path) -> _File:
    try:
        table = tomllib.loads(read_text(path).replace("\xa0", " "))  # as pasted from a page
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path} is not TOML ({error}); write a time like 2027-01-20T23:59:00, and text in "
            f'straight quotes, like "grades/attention".'
        ) from error
    if isinstance(table.get("format"), int):
        require_format(path, table["format"], FORMAT)
    _refuse_unknown_keys(path, table)
    try:
        return msgspec.convert(table, _File, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"{path} is malformed ({error}); correct it and try again.") from error


def _refuse_unknown_keys(path: Path, table: dict[str, Any]) -> None:
    """A rule that is misspelt, or under the wrong heading, must not be passed over."""
    places: dict[type[Struct], str] = {
        _File: "above the first heading",
        _Late: "under [late]",
        _Assignment: "under [[assignments]]",
    }
    homes = {key: place for kind, place in places.items() for key in kind.__struct_fields__}
    listed = table.get("assignments")
    parts: list[tuple[type[Struct], Any]] = [(_File, table), (_Late, table.get("late"))]
    parts += [(_Assignment, each) for each in listed] if isinstance(listed, list) else []
    for kind, part in parts:
        known = kind.__struct_fields__
        for key in (key for key in part if key not in known) if isinstance(part, dict) else ():
            near = [each for each in homes if each.startswith(key) or each.endswith(key)]
            own = [each for each in near if each in known]
            near = own or difflib.get_close_matches(key.lower(), homes, 1, 0.7) or near
            remedy = f"write {near[0]} {homes[near[0]]}" if near else f"use {', '.join(known)}"
            raise UserError(f"{path} has {key!r} {places[kind]}, where it means nothing; {remedy}.")


def _zone(path: Path, name: str) -> ZoneInfo:
    """A name such as EST is a fixed offset, which would miss every change of clocks."""
    if "/" in name or name == "UTC":
        try:
            return ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            pass
    zones = {plain(each): each for each in available_timezones() if "/" in each or each == "UTC"}
    if plain(name) in zones:
        return ZoneInfo(zones[plain(name)])
    near = [key for key in sorted(zones) if len(name) > 4 and key.endswith(plain(name))]
    near = near or difflib.get_close_matches(plain(name), zones, 1, 0.8)
    example = zones[near[0]] if near else "America/Los_Angeles"
    raise UserError(f'{path} has the timezone {name!r}; name a place instead, like "{example}".')


def _moment(value: object, where: str, zone: ZoneInfo) -> datetime:
    moment = read_moment(str(value), where)
    return moment.astimezone(zone) if moment.tzinfo else moment


def _last_day(value: object, where: str, due: datetime, zone: ZoneInfo) -> LastDay:
    if value is None:
        return None
    if isinstance(value, int | float):
        if isinstance(value, bool) or value not in range(MAX_DAYS + 1):
            raise UserError(f"{where} is {value}; write a whole number of days, or a date.")
        return int(value)
    try:
        last: date = date.fromisoformat(str(value))
    except ValueError:
        last = _moment(value, where, zone)
    if last.toordinal() < due.toordinal():
        raise UserError(f"{where} is before its due date; correct one of them.")
    return last


def _check_names(policy: Policy) -> None:
    taken = set(map(plain, ("student", EVERY, *OWN_COLUMNS)))
    folders: dict[Path, str] = {}
    for each in policy.assignments:
        if not plain(each.name):
            raise UserError(f"{policy.path} has an assignment with no name; give it one.")
        if plain(each.name) in taken:
            raise UserError(
                f"{policy.path} has the assignment {each.name!r}, whose name another column of "
                f"term.csv has; give it a name of its own."
            )
        taken.add(plain(each.name))
        if each.grades and folders.setdefault(each.grades.resolve(), each.name) != each.name:
            raise UserError(
                f"{policy.path} gives {each.grades} for both {folders[each.grades.resolve()]} and "
                f"{each.name}; give each its own folder of grades."
            )


def _check_sums(policy: Policy) -> None:
    path, assignments = policy.path, policy.assignments
    if not policy.graded:
        raise UserError(f'{path} names no folder of grades; add grades = "..." to an assignment.')
    if not (math.isfinite(policy.per_day) and 0 <= policy.per_day <= 1):
        raise UserError(
            f"{path} has per_day = {policy.per_day:g}; write a share, like 0.1 for 10%."
        )
    if policy.weighted and (bare := [each.name for each in assignments if each.weight is None]):
        raise UserError(f"{path} gives {bare[0]} no weight; give one to every assignment, or none.")
    if policy.weighted and not any(each.weight for each in assignments):
        raise UserError(f"{path} has only weights of 0; give an assignment more.")
    if policy.drop_lowest >= len(assignments):
        raise UserError(f"{path} would drop every assignment; lower drop_lowest.")
