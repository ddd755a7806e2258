"""What the staff want to know about a class as a whole."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from headwork.reports.wording import mistakes_of
from headwork.result import ExerciseResult, Result, Status

BINS = 10
_EXPLAINS_ITSELF = (Status.NOT_STARTED, Status.FORBIDDEN, Status.GRADER_FAULT)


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
class Attempt:
    """One student's exercise. ``place`` is the student's in the class list."""

    place: int
    exercise: ExerciseResult


@dataclass(frozen=True)
class Overview:
    mean: float
    median: float
    histogram: list[int]  # tenths of the maximum; full marks fall in the last
    exercises: list[ExerciseRow]
    mistakes: list[Group]
    unrecognised: list[Group]
    unexplained: Sequence[Attempt] = ()  # the greatest loss first
    partial: bool = False  # answers are still to be marked, so the figures are the exercises' alone


def overview_of(results: Sequence[Result]) -> Overview:
    graded = [result for result in results if not result.faulty]
    partial = any(result.pending for result in graded)
    totals = [
        (r.exercises_score, r.exercises_max_score) if partial else (r.score, r.max_score)
        for r in graded
    ]
    scores = [score for score, _ in totals] or [0.0]
    bins = Counter(_tenth(*total) for total in totals)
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
        _unexplained(results),
        partial,
    )


def is_unexplained(exercise: ExerciseResult) -> bool:
    """A real attempt under half marks, in which the grader found no slip and no known mistake."""
    attempted = exercise.status not in _EXPLAINS_ITSELF and not exercise.hollow
    low = exercise.score < exercise.max_score / 2
    return attempted and low and not exercise.slips and not mistakes_of(exercise)


def _unexplained(results: Sequence[Result]) -> list[Attempt]:
    attempts = [
        Attempt(place, exercise)
        for place, result in enumerate(results)
        for exercise in result.exercises
        if is_unexplained(exercise)
    ]
    return sorted(attempts, key=lambda each: each.exercise.score - each.exercise.max_score)


def _tenth(score: float, max_score: float) -> int:
    """An adjustment may take a score below zero, or above the maximum."""
    return min(max(int(BINS * score / (max_score or 1)), 0), BINS - 1)


def _groups(results: Sequence[Result]) -> tuple[list[Group], list[Group]]:
    known: dict[tuple[str, str], Group] = {}
    unknown: dict[tuple[str, str], Group] = {}
    for place, result in enumerate(results):
        for exercise in result.exercises:
            name, mistakes = exercise.name, mistakes_of(exercise)
            for mistake, words in mistakes.items():
                new = Group(name, mistake, words, [])
                known.setdefault((name, mistake), new).members.append(place)
            if not mistakes and exercise.fingerprint and (failures := exercise.failures):
                new = Group(name, failures[0].label, failures[0].evidence, [])
                unknown.setdefault((name, exercise.fingerprint), new).members.append(place)
    return _largest_first(known), _largest_first(unknown)


def _largest_first(groups: dict[tuple[str, str], Group]) -> list[Group]:
    return sorted(groups.values(), key=lambda group: -len(group.members))
