"""Scoring by how far the work is from right, where the manifest has ``slip_credit``."""

from collections.abc import Iterator

from msgspec.structs import replace

from headwork.grading.allowances import Fault
from headwork.result import Credit, ExerciseResult, Status

HOLLOW = 0.25  # the most that an answer with no attempt in it keeps
RECOGNISED = 0.25  # the least that an attempt with a known mistake keeps, up to two slips' share
SMALLEST_LOSS = 0.01
_COUNTS = {1: "one slip", 2: "two slips"}


def credited(
    result: ExerciseResult,
    slip_credit: float,
    attempted: bool,
    allowed: tuple[tuple[Fault, ...], float] | None,
) -> ExerciseResult:
    """``allowed`` holds the small faults, and the tests' points once those are allowed for."""
    if result.status in (Status.PASSED, Status.FORBIDDEN, Status.GRADER_FAULT):
        return result
    points, earned = result.max_score, result.score
    best = earned, "", ""
    if result.slips or attempted:
        best = max([best, *_floors(result, slip_credit, allowed)], key=lambda each: each[0])
    elif earned > HOLLOW * points:
        reason = "The tests that pass would pass without the exercise's idea, so together they"
        best = HOLLOW * points, "no attempt", f"{reason} earn at most {HOLLOW:.0%}."
    score = round(min(best[0], points - SMALLEST_LOSS), 2)
    credit = Credit(round(score - earned, 2), *best[1:]) if best[1] and score != earned else None
    return replace(result, score=max(score, 0.0), credit=credit)


def _floors(
    result: ExerciseResult, slip_credit: float, allowed: tuple[tuple[Fault, ...], float] | None
) -> Iterator[tuple[float, str, str]]:
    points = result.max_score
    if count := len(result.slips):
        share, label = slip_credit**count, _COUNTS[count]
        yield share * points, label, f"Work that is {label} from right keeps at least {share:.0%}."
    if allowed:
        faults, earned = allowed
        cost, words = sum(f.cost for f in faults), " and ".join(f.words for f in faults)
        reason = f"But for {words}, the tests would give {round(earned, 2):g} points."
        yield earned * (1 - cost), f"only {words}", f"{reason} That fault costs {cost:.0%}."
    if result.mistake:
        share = min(RECOGNISED, slip_credit**2)
        reason = f"An attempt with a known mistake keeps at least {share:.0%}."
        yield share * points, "a known mistake", reason
