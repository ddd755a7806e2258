"""The class's written answers, gathered by question."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from headwork.result import QuestionResult, Result

MAX_PICTURES_IN_REPORT = 60 * 2**20  # beyond that a browser crawls, so they stay on feedback pages


@dataclass(frozen=True)
class Given:
    """One answer. ``members`` are its writers' places in the class list: several for a group."""

    members: Sequence[int]
    answer: QuestionResult


@dataclass(frozen=True)
class Pile:
    """All the answers to one question."""

    question: QuestionResult
    rubric: str
    given: list[Given] = field(default_factory=list)

    @property
    def pending(self) -> int:
        return sum(each.answer.score is None for each in self.given)

    @property
    def mean(self) -> float | None:
        scores = [each.answer.score for each in self.given if each.answer.score is not None]
        marked = any(each.answer.marked for each in self.given)
        return statistics.fmean(scores) if marked else None


def piles_of(
    results: Sequence[Result], teams: Iterable[Sequence[str]], rubrics: Mapping[str, str]
) -> list[Pile]:
    """``teams`` are the students of each submission."""
    places = {result.student: place for place, result in enumerate(results)}
    piles: dict[str, Pile] = {}
    for members in ([places[student] for student in team] for team in teams):
        for each in results[members[0]].questions:
            pile = piles.setdefault(each.name, Pile(each, rubrics.get(each.name, "")))
            pile.given.append(Given(members, each))
    return list(piles.values())


def with_pictures_up_to(result: Result, room: int) -> tuple[Result, int]:
    """With all its pictures if there is room for them, else with none, and the room they take."""
    size = sum(len(picture) for each in result.questions for picture in each.pictures)
    if size <= room:
        return result, size
    return replace(result, questions=tuple(replace(q, pictures=()) for q in result.questions)), 0


def state_of(question: QuestionResult) -> str:
    if question.marked:
        return "marked"
    if question.score is None:
        return "pending"
    return "answered" if question.answered else "no answer"
