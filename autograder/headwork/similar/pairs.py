"""Scoring every pair, and keeping each submission's closest."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from headwork.similar import weights
from headwork.similar.weights import Matrix
from headwork.similar.works import Origin, Work, WrongOutput

LEAST_SCORE = 0.1
MOST_PARTNERS = 10  # for one submission, beside the staff's files
ONE_EXERCISE = 0.6  # the most that one exercise can score alone
COMMON_CODE, COMMON_CLUE = 6, 4  # writers who make it common, however small the class
TYPICAL_FROM = 20  # submissions; among fewer, the copies themselves may be the median
# How much of the way to 1 a clue takes a score, if nobody else has it.
WRONG_OUTPUT, ORDINARY_WRONG_OUTPUT, COMMENT, MARKERS = 0.3, 0.12, 0.15, 0.8
_MARKERS = ("markers",)
_ALMOST = 0.99  # 1 is kept for the very text of a solution


@dataclass(frozen=True)
class Pair:
    a: Work  # of this class
    b: Work
    score: float
    code: float  # the score of the code alone
    exercise: str | None  # the one that gave that score, where the whole scored less
    clues: Mapping[Hashable, float]  # the rarity of each that they share

    @property
    def wrong_outputs(self) -> list[str]:
        return sorted(each.exercise for each in self.clues if isinstance(each, WrongOutput))

    @property
    def comments(self) -> set[str]:
        return {each for each in self.clues if isinstance(each, str)}

    @property
    def markers(self) -> bool:
        return _MARKERS in self.clues

    @property
    def same_wording(self) -> bool:
        return bool(self.a.wording) and self.a.wording == self.b.wording

    @property
    def is_solution(self) -> bool:
        return self.b.origin is Origin.SOLUTION and self.a.text == self.b.text


@dataclass(frozen=True)
class Comparison:
    pairs: list[Pair]  # the closest first
    rarity: Mapping[Hashable, float]  # of each fingerprint
    crowds: list[list[Work]]
    typical: float | None  # the median of each submission's highest score


def compare(
    current: Sequence[Work], others: Sequence[Work], exercises: Sequence[str]
) -> Comparison:
    """The class among itself, and against ``others``, which are not compared with each other."""
    if not current:
        return Comparison([], {}, [], None)
    works, rows = [*current, *others], len(current)
    prints = [work.prints for work in works]
    near = weights.nearness(prints)
    voices = weights.voices(near)
    rarity = weights.rarity(prints, voices, COMMON_CODE)
    code, best = (
        weights.resemblance(prints, rarity, rows),
        np.full((rows, len(works)), -1, np.int16),
    )
    for number, name in enumerate(exercises):
        parts = [{k for f in w.functions if f.exercise == name for k in f.prints} for w in works]
        alone = ONE_EXERCISE * weights.resemblance(parts, rarity, rows)
        best[alone > code] = number
        code = np.maximum(code, alone)
    clues = [set(_clues_of(work)) for work in works]
    rare = weights.rarity(clues, voices, COMMON_CLUE, spared=1)
    scores = _with_clues(code, works, clues, rare)
    _leave_out_teams(scores, current)
    pairs = [
        Pair(
            works[a],
            works[b],
            float(scores[a, b]),
            float(code[a, b]),
            exercises[best[a, b]] if best[a, b] >= 0 else None,
            {clue: rare[clue] for clue in clues[a] & clues[b] if rare[clue]},
        )
        for a, b in sorted(set(_closest(scores, works)))
    ]
    crowds = [[works[place] for place in crowd] for crowd in weights.crowds(near)]
    return Comparison(
        sorted(pairs, key=lambda pair: -round(pair.score, 4)),
        rarity,
        [crowd for crowd in crowds if _is_notable(crowd)],
        float(np.median(scores.max(axis=1))) if rows >= TYPICAL_FROM else None,
    )


def _clues_of(work: Work) -> Iterator[Hashable]:
    yield from (*work.wrong, *work.comments)
    if work.has_markers:
        yield _MARKERS


def _strength(clue: Hashable) -> float:
    if isinstance(clue, WrongOutput):
        return ORDINARY_WRONG_OUTPUT if clue.ordinary else WRONG_OUTPUT
    return MARKERS if clue == _MARKERS else COMMENT


def _with_clues(
    code: Matrix,
    works: Sequence[Work],
    clues: Sequence[set[Hashable]],
    rare: Mapping[Hashable, float],
) -> Matrix:
    """Each clue takes away a share of the doubt that is left, so their logarithms add up."""
    rows = len(code)
    logs = {clue: -math.log1p(-_strength(clue) * rarity) for clue, rarity in rare.items()}
    doubt = (1 - code) * np.exp(-weights.overlap(clues, logs, rows))
    # Equal names and comments say as much as the code does: short answers are equal in those too.
    wordings = _numbered([work.wording for work in works])
    doubt *= 1 - np.equal.outer(wordings[:rows], wordings) * code**2
    scores = np.minimum(1 - doubt, _ALMOST)
    texts = _numbered([work.text for work in works])
    staff = np.array([work.origin is Origin.SOLUTION for work in works])
    scores[np.equal.outer(texts[:rows], texts) & staff] = 1
    return scores


def _numbered(values: Sequence[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(value, len(numbers)) for value in values]


def _leave_out_teams(scores: Matrix, current: Sequence[Work]) -> None:
    np.fill_diagonal(scores, 0)
    teams = defaultdict(list)
    for place, work in enumerate(current):
        for team in {student.group for student in work.students} - {""}:
            teams[team].append(place)
    for places in teams.values():
        scores[np.ix_(places, places)] = 0


def _closest(scores: Matrix, works: Sequence[Work]) -> Iterator[tuple[int, int]]:
    staff = np.array([work.origin is Origin.SOLUTION for work in works])
    for a, row in enumerate(scores.round(4)):
        close = np.flatnonzero(row >= LEAST_SCORE)
        close = close[np.argsort(-row[close], kind="stable")]
        for b in (*close[~staff[close]][:MOST_PARTNERS], *close[staff[close]]):
            yield min(a, int(b)), max(a, int(b))


def _is_notable(crowd: Sequence[Work]) -> bool:
    """Nobody needs telling that many wrote the same line or two."""
    long = min(len(work.prints) for work in crowd) > 3 * weights.DOUBT
    return long and any(work.origin is Origin.CLASS for work in crowd)
