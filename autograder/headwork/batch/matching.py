"""Finding each submission's owners in a roster or a gradebook, or refusing to guess.

An id is compared with ids of its own kind, and the names must then agree. A name decides only
where no id can be compared, and only if it fits one row.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from headwork.batch.cells import id_key, name_keys, names_agree, spellings
from headwork.batch.people import Person, Roster
from headwork.errors import UserError
from headwork.intake.downloads import with_distinct_keys
from headwork.intake.submission import Kind, Student, Submission
from headwork.intake.tables import plain
from headwork.intake.tree import is_work, without_ending

TYPED = frozenset(Kind) - {Kind.UNKNOWN, Kind.GROUP}  # the kinds by which a row is found
OWN = frozenset(Kind) - {Kind.GROUP, Kind.ENTRY}  # those that no two people share
_PLATFORMS = frozenset({Kind.CANVAS, Kind.PARTICIPANT, Kind.ANONYMOUS})
_SHORT = 4  # digits, in a number that may well be somebody's id by chance
_GROUPS = "or if this is a group, pass a --roster with a group column"

Owner = tuple[Student, Person | None]


@dataclass(frozen=True)
class Matched:
    submissions: list[Submission]  # a group's now names its members
    rows: dict[str, Person]  # by student; one who is in no row is left out
    doubts: dict[str, str]  # by student, each a sentence with its remedy

    def or_refuse(self) -> "Matched":
        if self.doubts:
            (_, sentence), *others = self.doubts.items()
            more = f" Also in doubt: {'; '.join(key for key, _ in others)}." if others else ""
            raise UserError(sentence + more)
        return self


def match(submissions: Sequence[Submission], roster: Roster) -> Matched:
    index = _Index(roster)
    doubts: dict[str, str] = {}
    owners: list[list[Owner]] = []
    for submission in submissions:
        try:
            owners.append(index.owners(submission))
        except UserError as doubt:
            doubts[submission.students[0].key] = str(doubt)
            owners.append([(student, None) for student in submission.students])
    everyone = [owner for each in owners for owner in each]
    contested = _contested(everyone, index, doubts)
    bare = {s.key for each in submissions for s in each.students if set(s.ids) <= {Kind.ENTRY}}
    unnamed = [(student, person) for student, person in everyone if student.key in bare]
    doubts = _namesakes(everyone, index) | _bare_numbers(unnamed, index) | doubts
    named = with_distinct_keys(list(map(_with_owners, submissions, owners)))
    students = (student for submission in named for student in submission.students)
    rows = {
        student.key: person
        for student, (_, person) in zip(students, everyone, strict=True)
        if person and person not in contested
    }
    return Matched(named, rows, doubts)


def key_of(kind: Kind, text: str) -> str:
    """An id in the form in which it is compared."""
    if kind is Kind.ENTRY:
        return without_ending(text) if is_work(PurePosixPath(text)) else text.rstrip("/")
    return text if kind is Kind.ANONYMOUS else id_key(text)


class _Index:
    def __init__(self, roster: Roster) -> None:
        self.path = roster.table.path
        self._participant = roster.worksheet.word if roster.worksheet else None
        self._ids: dict[tuple[Kind, str], list[Person]] = defaultdict(list)
        self._names: dict[str, list[Person]] = defaultdict(list)
        self._groups: dict[str, list[Person]] = defaultdict(list)
        for person in roster.people:
            for kind, text in person.ids.items():
                self._ids[kind, key_of(kind, text)].append(person)
            for key in name_keys(person.name):
                self._names[key].append(person)
            for key in spellings(person.group) if person.group else ():
                self._groups[key].append(person)

    def owners(self, submission: Submission) -> list[Owner]:
        if not submission.or_else:
            return [owner for student in submission.students for owner in self._owners(student)]
        # Of two ways to read a file's name, the table may know only one.
        known = []
        for student in (submission.students[0], submission.or_else):
            with contextlib.suppress(UserError):
                known += [found for found in [self._owners(student)] if found[0][1]]
        if len(known) > 1:
            raise UserError(
                f"{self.path} has both {known[0][0][0].key} and {known[1][0][0].key}, and one "
                f"file's name can be read as either's; take the number out of the file's own name."
            )
        if not known:
            self._owners(submission.or_else)  # a doubt about either reading is raised
        return known[0] if known else self._owners(submission.students[0])

    def named(self, name: str) -> list[Person]:
        return _distinct(person for key in name_keys(name) for person in self._names.get(key, ()))

    def kinds_holding(self, text: str, person: Person) -> set[Kind]:
        return {kind for kind in Kind if person in self._ids.get((kind, id_key(text)), ())}

    def _owners(self, student: Student) -> list[Owner]:
        if student.group:
            return [(student, self._find(student))]
        if Kind.PARTICIPANT in student.ids and plain(student.name) == self._participant:
            ids = {Kind.PARTICIPANT: student.id}
            student = Student(f"{student.name}_{student.id}", "", student.id, ids)
        if members := self._members(student):
            return [(_member(student, person), person) for person in members]
        person = self._find(student)
        return [(_known_as(student, person) if person else student, person)]

    def _members(self, student: Student) -> list[Person]:
        """Those whose joint work this is, if it is a group's."""
        if Kind.ENTRY in student.ids and (listed := self._holding(student, {Kind.ENTRY})):
            return listed if listed[1:] else []
        title = student.name or ("" if student.ids.keys() & _PLATFORMS else student.key)
        groups: dict[str, list[Person]] = defaultdict(list)
        for person in _distinct(p for key in spellings(title) for p in self._groups.get(key, ())):
            groups[" ".join(person.group.casefold().split())].append(person)
        if not groups:
            return []
        fitting = [members for members in groups.values() if _can_be(student, members)]
        exact = groups.get(" ".join(title.casefold().split()))
        fitting = [exact] if exact and exact in fitting else fitting
        alone = None
        with contextlib.suppress(UserError):
            alone = self._find(student)
        if not fitting and not alone:
            raise UserError(
                f"{_label(student)} has the name of a group in {self.path}, but an id that is not "
                f"that group's or a member's; correct the file."
            )
        # A group may be named after a member. Where that person's id is in the name, all is well.
        vouched = student.ids.keys() & _PLATFORMS and fitting and alone in fitting[0]
        if fitting[1:] or (
            fitting and alone and alone.name and fitting != [[alone]] and not vouched
        ):
            rival = alone if alone and not fitting[1:] else fitting[1][0]
            raise UserError(
                f"{_label(student)} fits the group {fitting[0][0].group!r} in {self.path}, and "
                f"line {rival.line} as well; rename the group there and in the download."
            )
        return fitting[0] if fitting else []

    def _find(self, student: Student) -> Person | None:
        if holders := self._holding(student, TYPED):
            person = self._only(student, [p for p in holders if not _clash(student, p)] or holders)
            self._confirm(student, person)
            return person
        # These have no kind, so they count only where nothing else could be meant.
        texts = [student.ids.get(Kind.UNKNOWN), _untyped(student)]
        hits = [p for t in texts if t for k in OWN for p in self._ids.get((k, id_key(t)), ())]
        hits += self._ids.get((Kind.UNKNOWN, id_key(student.id)), ())
        named = self.named(student.name or (student.key if _untyped(student) else ""))
        if student.name:
            named = [p for p in hits if p.name and names_agree(student.name, p.name)] or named
        elif _untyped(student):
            named += hits
        candidates = _distinct(person for person in named if not _clash(student, person))
        if student.group and candidates[1:]:
            candidates = [p for p in candidates if p.group == student.group] or candidates
        return self._only(student, candidates) if candidates else None

    def _holding(self, student: Student, kinds: Iterable[Kind]) -> list[Person]:
        keys = [(kind, key_of(kind, student.ids[kind])) for kind in kinds if kind in student.ids]
        return _distinct(person for key in keys for person in self._ids.get(key, ()))

    def _only(self, student: Student, people: list[Person]) -> Person:
        if people[1:]:
            rows = " and ".join(f"{person.label} on line {person.line}" for person in people[:3])
            kinds = [kind for kind in Kind if kind in student.ids and kind in TYPED]
            remedy = "remove the wrong row"
            if kinds and kinds[0] not in people[0].ids:
                remedy = f"pass a --roster that gives each {kinds[0]} its owner's id or e-mail"
            raise UserError(f"{_label(student)} fits {rows} of {self.path}; {remedy}.")
        return people[0]

    def _confirm(self, student: Student, person: Person) -> None:
        both_named = student.name and person.name
        # Only a name can tell a Moodle participant from a team with the same number.
        maybe_team = Kind.GROUP in student.ids and self._groups and not person.name
        clash = _clash(student, person)
        if not names_agree(student.name, person.name) or maybe_team or (clash and not both_named):
            raise UserError(
                f"{_label(student)} has the id of {person.label} at {self.path}:{person.line}, "
                f"but {f'another {clash}' if clash else 'not the name'}; correct the one that is "
                f"wrong, {_GROUPS}."
            )


def _untyped(student: Student) -> str:
    """What a student goes by whom no platform named: a name, or an id of any kind."""
    if Kind.ENTRY in student.ids:
        return student.ids[Kind.ENTRY]
    return "" if student.ids else student.id or student.key


def _clash(student: Student, person: Person) -> Kind | None:
    """A kind of id that both have, and that differs."""
    shared = (k for k in Kind if k in TYPED and k in student.ids and k in person.ids)
    return next((k for k in shared if key_of(k, student.ids[k]) != key_of(k, person.ids[k])), None)


def _can_be(student: Student, members: list[Person]) -> bool:
    """Moodle names a group's work with the group's id, and Canvas with a member's."""
    if number := student.ids.get(Kind.GROUP):
        return all(id_key(p.ids.get(Kind.GROUP, number)) == number for p in members)
    return not all(_clash(student, person) for person in members)


def _member(group: Student, person: Person) -> Student:
    ids = {kind: text for kind, text in person.ids.items() if kind in OWN}
    number = next((ids[kind] for kind in Kind if kind in ids), "")
    key = person.name or (f"Participant_{number}" if Kind.PARTICIPANT in ids else number)
    return Student(key or group.key, person.name, number, ids, person.group or group.key)


def _known_as(student: Student, person: Person) -> Student:
    ids = {**person.ids, **student.ids}
    ids.pop(Kind.GROUP, None)
    return replace(student, name=student.name or person.name, id=student.id or person.id, ids=ids)


def _with_owners(submission: Submission, owners: list[Owner]) -> Submission:
    students = tuple(student for student, _ in owners)
    notes = submission.notes
    if students[0].group and not submission.students[0].group:
        notes += (f"The work of {students[0].group}: {'; '.join(s.key for s in students)}.",)
    or_else = None if owners[0][1] else submission.or_else
    return replace(submission, students=students, notes=notes, or_else=or_else)


def _contested(owners: list[Owner], index: _Index, doubts: dict[str, str]) -> set[Person]:
    """People to whom two submissions lead, through one row or through two that repeat them."""
    claims: dict[object, list[tuple[Student, Person]]] = defaultdict(list)
    for student, person in owners:
        if person:
            ids = sorted(item for item in person.ids.items() if item[0] in OWN)
            claims[(person.name, *ids) if ids else person].append((student, person))
    contested = [each for each in claims.values() if each[1:]]
    for (one, person), (other, _), *_ in contested:
        doubts[other.key] = (
            f"{person.label} at {index.path}:{person.line} would get the score of both "
            f"{one.group or one.key} and {other.group or other.key}; remove one of the two, or "
            f"pass a --roster that tells them apart."
        )
    return {person for each in contested for _, person in each}


def _namesakes(owners: list[Owner], index: _Index) -> dict[str, str]:
    """Students whose id is in no row, while a row that nobody took has their name."""
    taken = {person for _, person in owners}
    return {
        student.key: f"{_label(student)} has the name of {free.label} at {index.path}:{free.line}, "
        f"but another {kind}; check that the file is this assignment's, and remove the row if it "
        f"is a namesake's."
        for student, person in owners
        for free in ([] if person else index.named(student.name))
        if free not in taken and (kind := _clash(student, free))
    }


def _bare_numbers(owners: list[Owner], index: _Index) -> dict[str, str]:
    """Entries that are named by a number must bear out, together, which kind of id it is."""
    placed = [(_untyped(s), p) for s, p in owners if p and _untyped(s).isdigit()]
    kinds = {text: index.kinds_holding(text, p) for text, p in placed if Kind.ENTRY not in p.ids}
    kinds = {text: held for text, held in kinds.items() if held}
    lost = [student.key for student, person in owners if not person]
    remedy = "pass a --roster that gives each file its owner's id or e-mail."
    if kinds and not set.intersection(*kinds.values()):
        return {
            min(kinds): f"The entries' names are ids of different kinds in {index.path}; {remedy}"
        }
    if kinds and lost and (len(lost) >= len(kinds) or len(min(kinds, key=len)) <= _SHORT):
        return {
            lost[0]: f"{min(kinds)} is an id in {index.path}, but perhaps by chance, since "
            f"{lost[0]} is in no row; {remedy}"
        }
    return {}


def _label(student: Student) -> str:
    shown = student.id and student.id not in student.key
    return f"{student.key} ({student.id})" if shown else student.key


def _distinct(people: Iterable[Person]) -> list[Person]:
    return sorted(set(people), key=lambda person: person.line)
