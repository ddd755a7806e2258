"""Finding the same person in every assignment, the roster and the gradebook.

Ids that outlast an assignment decide first. A name decides only where it can mean nobody else.
Two people are never made one: a doubt is refused, with its remedy.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from headwork.batch.cells import id_key, name_keys, names_agree, spellings
from headwork.batch.matching import key_of
from headwork.errors import UserError
from headwork.intake.submission import Kind, Student

LASTING = (Kind.CANVAS, Kind.INSTITUTION, Kind.LOGIN, Kind.EMAIL)
_PASSING = (Kind.PARTICIPANT, Kind.ANONYMOUS)  # these hold for one assignment only
_SHORT = 4  # digits, in a number that may well be somebody's id by chance
REMEDY = (
    "grade again with a --roster or worksheet that has their ids, e-mails and groups, "
    "or say who is who with students in the term's file"
)

Ids = dict[tuple[Kind, str], str]  # by kind, and by the assignment for which it holds


@dataclass(frozen=True, eq=False)
class Mention:
    """Somebody, as one assignment or one table knows them."""

    source: str  # an assignment's name, or a table's path
    student: Student
    line: int = 0  # in a table
    scope: str = ""  # the assignment whose passing ids it has
    namesake: bool = False  # the class is known to have another of this name
    told: bool = False  # the term's file says who it is

    @cached_property
    def ids(self) -> Ids:
        places = [(kind, "") for kind in LASTING]
        places += [(kind, self.scope) for kind in _PASSING if self.scope]
        own = self.student.ids
        return {(kind, at): key_of(kind, own[kind]) for kind, at in places if kind in own}

    @cached_property
    def bare(self) -> str:
        """What somebody with no id goes by, which may be a name or an id of any kind."""
        ids = self.student.ids
        return "" if self.ids else self.student.name or ids.get(Kind.ENTRY) or self.student.id

    @property
    def name(self) -> str:
        return self.student.name or self.bare

    def __str__(self) -> str:
        key, number = self.student.key, self.student.id
        label = f"{key} ({number})" if number not in key else key
        return f"{label} at {self.source}:{self.line}" if self.line else f"{label} in {self.source}"


@dataclass(eq=False)
class Someone:
    mentions: list[Mention]
    by_name: bool = False  # some of them were joined by nothing better
    lookalikes: list[Mention] = field(default_factory=list)  # of others, who were kept apart


Pair = tuple[Mention, Mention]


def join(mentions: Sequence[Mention]) -> list[Someone]:
    people = _People(mentions)
    for one, other in _sharing(mentions, lambda m: m.ids.items()):
        people.join_by_id(one, other)
    entries = (mention for mention in mentions if mention.bare and not mention.student.name)
    for one, other in _sharing(entries, lambda mention: [mention.bare]):
        if people.can_join(one, other):
            people.join(one, other)
    alike = _sharing(mentions, lambda mention: name_keys(mention.name))
    named = [pair for pair in alike if _same_name(*pair)]
    people.join_if_sure(
        [(a, b) for a, b in named if _numbered_alike(a, b) or _numbered_alike(b, a)]
    )
    numbered = _named_by_id(mentions)
    people.join_if_sure(named + numbered, by_name=set(named) - set(numbered))
    for one, other in alike:
        people.note(one, other)
    return people.everyone()


class _People:
    def __init__(self, mentions: Sequence[Mention]) -> None:
        self._of = {mention: Someone([mention]) for mention in mentions}

    def everyone(self) -> list[Someone]:
        order = {mention: place for place, mention in enumerate(self._of)}
        people = list(dict.fromkeys(self._of.values()))
        for person in people:
            person.mentions.sort(key=order.__getitem__)
        return people

    def join(self, one: Mention, other: Mention, by_name: bool = False) -> None:
        kept, gone = self._of[one], self._of[other]
        if kept is not gone:
            kept.mentions += gone.mentions
            kept.by_name |= gone.by_name or by_name
            self._of.update(dict.fromkeys(gone.mentions, kept))

    def can_join(self, one: Mention, other: Mention) -> bool:
        return not any(a.source == b.source or _clash(a, b) for a, b in self._pairs(one, other))

    def join_by_id(self, one: Mention, other: Mention) -> None:
        """A group's work has a member's id, and an id can be mistyped, so names must agree."""
        if self._of[one] is self._of[other]:
            return
        for a, b in self._pairs(one, other):
            if a.source == b.source and (not a.line or _clash(a, b)):  # a table may repeat a row
                raise UserError(f"{a} and {b} have ids that lead to one person; {REMEDY}.")
        names = [(a.student.name, b.student.name) for a, b in self._pairs(one, other)]
        names = [pair for pair in names if all(pair)]
        agreed = any(itertools.starmap(names_agree, names))
        if not agreed and (names or _clash(one, other)):
            raise UserError(f"{one} has an id of {other}, but not the name; {REMEDY}.")
        self.join(one, other)

    def join_if_sure(self, pairs: Sequence[Pair], by_name: Iterable[Pair] = ()) -> None:
        """Each pair may be one person. They are, unless that would make one of two people."""
        weak = set(by_name)
        open_pairs = [pair for pair in pairs if self.can_join(*pair)]
        for one, other in sorted(open_pairs, key=weak.__contains__):
            if self._of[one] is self._of[other]:
                continue
            for a, b in self._pairs(one, other):
                if a.source == b.source or _clash(a, b):
                    link = next((m for m in (other, one) if m not in (a, b)), one)
                    raise UserError(f"{link} may be {a} or {b}; {REMEDY}.")
            if (one, other) in weak and any(m.namesake for p in self._pairs(one, other) for m in p):
                raise UserError(f"{one} may be {other}, or a namesake in the class; {REMEDY}.")
            self.join(one, other, (one, other) in weak)

    def note(self, one: Mention, other: Mention) -> None:
        """Two of one name who never appear together may be one person with two accounts."""
        if all(a.source != b.source for a, b in self._pairs(one, other)):
            self._of[one].lookalikes.append(other)
            self._of[other].lookalikes.append(one)

    def _pairs(self, one: Mention, other: Mention) -> Iterator[Pair]:
        return itertools.product(self._of[one].mentions, self._of[other].mentions)


def _sharing(
    mentions: Iterable[Mention], keys_of: Callable[[Mention], Iterable[Hashable]]
) -> list[Pair]:
    """Every two that have a key in common, in the order in which they were given."""
    holders: dict[Hashable, list[Mention]] = defaultdict(list)
    pairs: dict[Pair, None] = {}
    for mention in mentions:
        for key in sorted(keys_of(mention), key=str):
            pairs.update(dict.fromkeys((earlier, mention) for earlier in holders[key]))
            holders[key].append(mention)
    return list(pairs)


def _clash(one: Mention, other: Mention) -> bool:
    """Ids of no known kind count between assignments, but a table's may be its own numbering."""
    numbers = {id_key(each.student.ids.get(Kind.UNKNOWN, "")) for each in (one, other)}
    if len(numbers - {""}) > 1 and not (one.line or other.line):
        return True
    return any(other.ids.get(place, text) != text for place, text in one.ids.items())


def _same_name(one: Mention, other: Mention) -> bool:
    """One platform keeps a name's words in one order, so there Li Wei is not Wei Li."""
    if re.findall(r"\d+", one.name) != re.findall(r"\d+", other.name):
        return False
    moodle = all(Kind.PARTICIPANT in each.student.ids for each in (one, other))
    if moodle or not (one.student.name or other.student.name):
        return not spellings(one.name).isdisjoint(spellings(other.name))
    return True


def _numbered_alike(one: Mention, other: Mention) -> bool:
    """An id from a column that does not say its kind is good for telling namesakes apart."""
    number = one.student.ids.get(Kind.UNKNOWN)
    return bool(number) and id_key(number or "") in _lasting(other).values()


def _lasting(mention: Mention) -> dict[Kind, str]:
    ids = mention.student.ids
    return {kind: id_key(ids[kind]) for kind in (*LASTING, Kind.UNKNOWN) if kind in ids}


def _named_by_id(mentions: Sequence[Mention]) -> list[Pair]:
    """Those who go by another's id. Numbers must bear out, together, which kind of id they are."""
    holders: dict[str, list[tuple[Kind, Mention]]] = defaultdict(list)
    for mention in mentions:
        for kind, text in _lasting(mention).items():
            holders[text].append((kind, mention))
        if mention.student.name and (entry := mention.student.ids.get(Kind.ENTRY)):
            holders[id_key(entry)].append((Kind.ENTRY, mention))
    pairs: list[Pair] = []
    numbers: dict[str, dict[Mention, set[Kind]]] = defaultdict(dict)
    for one in (mention for mention in mentions if mention.bare):
        found = [(k, m) for k, m in holders.get(id_key(one.bare), ()) if m.source != one.source]
        pairs += [(other, one) for _, other in found]
        if one.bare.isdigit() and not one.line and not one.told:
            numbers[one.source][one] = {kind for kind, _ in found}
    for kinds in numbers.values():
        placed, lost = [m for m in kinds if kinds[m]], [m for m in kinds if not kinds[m]]
        if not placed:
            continue
        usual, count = Counter(k for m in placed for k in sorted(kinds[m])).most_common(1)[0]
        short = min(len(mention.bare) for mention in placed) <= _SHORT
        if count < len(placed) or len(lost) >= len(placed) or (lost and short):
            odd = next((m for m in placed if usual not in kinds[m]), None) or lost[0]
            like = next(m for m in placed if usual in kinds[m])
            raise UserError(
                f"{like} is somebody's {usual}, but perhaps by chance, since {odd.bare} is "
                f"nobody's; {REMEDY}."
            )
    return pairs
