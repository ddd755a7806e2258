"""A pair's code side by side: like functions opposite each other, and alike lines marked."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace

from headwork.course.regions import BEGIN
from headwork.similar.fingerprints import Function
from headwork.similar.pairs import Pair
from headwork.similar.works import Work

RARE = 0.3  # the rarity from which a line is marked
MOST_LINES = 2000  # of one submission, so that one huge file cannot stall the page


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    kind: str  # "rare" or "common" where the other has it too; else "own", or "given"


@dataclass(frozen=True)
class Side:
    function: Function
    lines: list[Line]


@dataclass(frozen=True)
class Row:
    left: Side | None
    right: Side | None


def rows_of(pair: Pair, rarity: Mapping[Hashable, float], starter: str) -> Iterator[Row]:
    shared = {key: rarity[key] for key in pair.a.prints & pair.b.prints}

    def side(function: Function | None) -> Side | None:
        return Side(function, [*_lines(function, shared, pair, starter)]) if function else None

    for left, right in _opposite(_shown(pair.a, starter), _shown(pair.b, starter)):
        yield Row(side(left), side(right))


def is_cut_short(work: Work) -> bool:
    return sum(map(_room_for, work.functions)) > MOST_LINES


def _room_for(function: Function) -> int:
    return len(function.lines) + 3  # its heading


def _shown(work: Work, starter: str) -> list[Function]:
    shown, room = [], MOST_LINES
    for function in work.functions:
        if room > 0 and "\n".join(function.lines) not in starter:
            shown.append(replace(function, lines=function.lines[:room]))
            room -= _room_for(function)
    return shown


def _opposite(
    left: list[Function], right: list[Function]
) -> Iterator[tuple[Function | None, Function | None]]:
    """By name, and then by code, since a helper may have been renamed."""
    fits = [
        (one.name == other.name, len(one.prints.keys() & other.prints.keys()), a, b)
        for a, one in enumerate(left)
        for b, other in enumerate(right)
    ]
    partners: dict[int, Function] = {}
    free = dict(enumerate(right))
    for named, common, a, b in sorted(fits, reverse=True):
        if (named or common) and a not in partners and b in free:
            partners[a] = free.pop(b)
    for a, function in enumerate(left):
        yield function, partners.get(a)
    for function in free.values():
        yield None, function


def _lines(
    function: Function, shared: Mapping[int, float], pair: Pair, starter: str
) -> Iterator[Line]:
    weights: dict[int, list[float | None]] = defaultdict(list)
    for key, lines in function.prints.items():
        for line in lines:
            weights[line].append(shared.get(key))
    said = {line for words, line in function.comments.items() if words in pair.clues}
    docstring = function.docstring
    contract = function.lines[docstring.start : docstring.stop]
    folded = len(contract) > 1 and "\n".join(contract) in starter
    for line, text in enumerate(function.lines):
        number = function.first_line + line
        if not (folded and line in docstring):
            telling = line in said or (pair.markers and BEGIN in text)
            kind = "rare" if telling else _kind(weights[line], text.strip() in starter)
            yield Line(number, text, kind)
        elif line == docstring.start:
            yield Line(number, text.removesuffix(text.lstrip()) + '"""…"""', "given")


def _kind(weights: list[float | None], given: bool) -> str:
    """A line is alike when a third of its fingerprints are: many reach into the next line."""
    alike = [weight for weight in weights if weight is not None]
    if alike and 3 * len(alike) >= len(weights):
        return "rare" if sum(alike) >= RARE * len(alike) else "common"
    return "given" if given and not weights else "own"
