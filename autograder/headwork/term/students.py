"""The term's students, each with their work and their rows in the roster and the gradebook."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from headwork.batch.people import Person, Roster
from headwork.errors import UserError
from headwork.intake.submission import Kind, Student
from headwork.intake.tables import plain
from headwork.term.graded import Graded, Work
from headwork.term.joining import LASTING, REMEDY, Mention, Someone, join
from headwork.term.policy import Policy


@dataclass(frozen=True, eq=False)
class Enrolled:
    key: str  # the ``student`` of term.csv
    name: str
    id: str  # one that outlasts an assignment, if they have any
    works: dict[str, Work]  # by assignment
    aliases: list[tuple[str, Student]]  # with the assignment that knows them so; "" for a table
    in_roster: bool
    rows: list[Person]  # in the gradebook
    by_name: bool  # only their name shows that all of this is one person's
    lookalikes: list[str]  # others of the same name, who may be they

    @property
    def counts(self) -> bool:
        """A gradebook also lists test students and those who have left."""
        return bool(self.works) or self.in_roster


def enrol(
    policy: Policy,
    graded: Sequence[Graded],
    roster: Roster | None,
    book: Roster | None = None,
    worksheet_of: str = "",
) -> list[Enrolled]:
    """``worksheet_of`` names the assignment whose participant ids the gradebook has."""
    works = {
        mention: work
        for each in graded
        for mention, work in zip(_mentions(policy, each), each.works, strict=True)
    }
    listed, rows = _rows(roster, ""), _rows(book, worksheet_of)
    if roster and book and roster.table.path.resolve() == book.table.path.resolve():
        listed = rows
    people = join([*works, *listed | rows])
    _refuse_strangers(people, [each.homework.name for each in graded])
    for table, own in ((roster, listed), (book, rows)):
        if table:
            _refuse_misfit(people, table, set(own))
    enrolled = []
    for person, key in zip(people, _keys(people), strict=True):
        mentions = person.mentions
        named = [m.student.name for m in sorted(mentions, key=lambda m: not m.line)]
        aliases = [(m.source, works[m].student) for m in mentions if m in works]
        enrolled.append(
            Enrolled(
                key,
                next((name for name in named if " " in name), next(filter(None, named), "")),
                _lasting_id(person),
                {m.source: works[m] for m in mentions if m in works},
                aliases + [(m.scope, m.student) for m in mentions if m.line or m.told],
                any(m in listed for m in mentions),
                [rows[m] for m in mentions if m in rows],
                person.by_name,
                list(dict.fromkeys(str(m) for m in person.lookalikes if m in works)),
            )
        )
    return sorted(enrolled, key=lambda each: (each.key.casefold(), each.key))


def _mentions(policy: Policy, graded: Graded) -> list[Mention]:
    name, told = graded.homework.name, graded.homework.students
    if unknown := told.keys() - {work.student.key for work in graded.works}:
        raise UserError(
            f"{policy.path} says who {min(unknown)!r} is, but {name} has no such student; "
            f"spell it as its grades.csv does."
        )
    return [
        Mention(name, Student(who, ids={Kind.ENTRY: who}), told=True)
        if (who := told.get(work.student.key))
        else Mention(name, work.student, scope=name, namesake=work.namesake)
        for work in graded.works
    ]


def _rows(table: Roster | None, scope: str) -> dict[Mention, Person]:
    return {
        Mention(
            str(table.table.path), Student(p.name or p.id, p.name, p.id, p.ids), p.line, scope
        ): p
        for p in (table.people if table else ())
        if table
    }


def _refuse_strangers(people: Sequence[Someone], assignments: Sequence[str]) -> None:
    """Work that leads to nobody would count as missing for its owner."""
    if not assignments[1:]:
        return
    alone = [person.mentions[0] for person in people if not person.mentions[1:]]
    for mention in alone:
        if not (mention.line or mention.name or mention.student.ids.keys() & set(LASTING)):
            raise UserError(f"{mention} was marked blind, and nothing says who it is; {REMEDY}.")
    sizes = Counter(mention.source for person in people for mention in person.mentions)
    for name in reversed(assignments):
        own = [mention for mention in alone if mention.source == name]
        if len(own) == sizes[name] > 1:
            raise UserError(
                f"No student of {name}, such as {own[0].student.key}, is found anywhere else in "
                f"the term; {REMEDY}."
            )


def _refuse_misfit(people: Sequence[Someone], table: Roster, rows: set[Mention]) -> None:
    workers = [person for person in people if not person.mentions[0].line]
    if all(rows.isdisjoint(person.mentions) for person in workers):
        raise UserError(
            f"{table.table.path} has none of the term's students, such as "
            f"{workers[0].mentions[0].student.key}; pass this class's file, or name a roster whose "
            f"columns link the two."
        )
    for person in (person for person in workers if rows.isdisjoint(person.mentions)):
        if row := next((m for m in person.lookalikes if m in rows), None):
            raise UserError(
                f"{person.mentions[0]} has the name of {row}, but another id; correct the one "
                f"that is wrong, or say who is who with students in the term's file."
            )


def _keys(people: Sequence[Someone]) -> list[str]:
    """As in the first grades.csv that names them. Namesakes are told apart by their ids."""
    firsts = [next((m for m in p.mentions if m.name), p.mentions[0]).student for p in people]
    bases = [first.key.removesuffix(f" ({first.id})") for first in firsts]
    counts = Counter(plain(base) for base in bases)
    keys: dict[str, None] = {}
    for person, first, base in zip(people, firsts, bases, strict=True):
        number = _lasting_id(person) or first.id
        key = base = f"{base} ({number})" if counts[plain(base)] > 1 and number else base
        copy = 1
        while key in keys:
            copy += 1
            key = f"{base} ({copy})"
        keys[key] = None
    return list(keys)


def _lasting_id(person: Someone) -> str:
    kinds = (*LASTING, Kind.UNKNOWN)
    return next(
        (m.student.ids[k] for m in person.mentions for k in kinds if k in m.student.ids), ""
    )


def known_in(assignment: str, student: Enrolled) -> list[Student]:
    """Another assignment's groups, file names and participant ids mean nothing in this one."""
    found = []
    for source, alias in student.aliases:
        if source != assignment or not source:
            ids = {k: text for k, text in alias.ids.items() if k in (*LASTING, Kind.UNKNOWN)}
            alias = replace(alias, key=alias.name or alias.key, id="", ids=ids, group="")
        found.append(alias)
    return list(dict.fromkeys(found))
