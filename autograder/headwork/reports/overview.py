"""What the staff want to know about a class as a whole."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from headwork.result import Result, Status

BINS = 10


@dataclass(frozen=True)
class ExerciseRow:
    name: str
    mean: float
    max_score: float
    statuses: list[tuple[Status, int]]


@dataclass(frozen=True)
class Group:
    """Students who went wrong in the same way. ``members`` are their places in the class list."""

    exercise: str
    title: str
    detail: str
    members: list[int]


@dataclass(frozen=True)
class Overview:
    mean: float
    median: float
    histogram: list[int]  # tenths of the maximum; full marks fall in the last
    exercises: list[ExerciseRow]
    mistakes: list[Group]
    unrecognised: list[Group]


def overview_of(results: Sequence[Result]) -> Overview:
    graded = [result for result in results if not result.faulty]
    scores = [result.score for result in graded] or [0.0]
    bins = Counter(min(int(BINS * each.score / each.max_score), BINS - 1) for each in graded)
    rows = []
    for column in zip(*(result.exercises for result in graded), strict=True):
        counts = Counter(exercise.status for exercise in column)
        mean = statistics.fmean(exercise.score for exercise in column)
        statuses = [(status, counts[status]) for status in Status if counts[status]]
        rows.append(ExerciseRow(column[0].name, mean, column[0].max_score, statuses))
    known, unknown = _groups(results)
    return Overview(
        statistics.fmean(scores),
        statistics.median(scores),
        [bins[index] for index in range(BINS)],
        rows,
        known,
        [group for group in unknown if len(group.members) > 1],
    )


def _groups(results: Sequence[Result]) -> tuple[list[Group], list[Group]]:
    groups: dict[bool, dict[tuple[str, str], Group]] = defaultdict(dict)
    for place, result in enumerate(results):
        for exercise in result.exercises:
            if exercise.mistake:
                key, title, detail = exercise.mistake, exercise.mistake, exercise.diagnosis or ""
            elif exercise.fingerprint and exercise.failures:
                first = exercise.failures[0]
                key, title, detail = exercise.fingerprint, first.label, first.evidence
            else:
                continue
            new = Group(exercise.name, title, detail, [])
            kind = groups[exercise.mistake is not None]
            kind.setdefault((exercise.name, key), new).members.append(place)
    known, unknown = (
        sorted(groups[recognised].values(), key=lambda group: -len(group.members))
        for recognised in (True, False)
    )
    return known, unknown
