"""``changes.csv``: what a run did to the scores, and why. Also ``--never-lower``."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from headwork.batch.digests import Basis
from headwork.batch.folder import Folder
from headwork.batch.history import History, earlier_result
from headwork.files import write_atomically
from headwork.reports.direction import without_controls
from headwork.reports.spreadsheet import csv_text
from headwork.result import ExerciseResult, Result


class Change(NamedTuple):
    student: str
    exercise: str  # or a question, "(adjustment)" or "(kept)"
    before: float | None
    after: float | None
    why: str


@dataclass
class Changes:
    rows: list[Change] = field(default_factory=list)
    totals: dict[str, tuple[float, float]] = field(default_factory=dict)  # before and after
    compared: int = 0  # students who had a result before
    kept_in: Path | None = None  # where the results that were replaced now are
    partial: set[str] = field(default_factory=set)  # whose totals lack an answer that was pending
    finished: int = 0  # students whose last pending answer was marked
    reopened: int = 0  # students who had a final score, and now wait for a mark
    lowered: bool = False  # somebody's exercises earn less, which ``--never-lower`` would undo


def is_regrade(folder: Folder, history: History, students: Sequence[str]) -> bool:
    """Whether this run graded anybody again by other rules, and not only new or changed files."""
    for student in students:
        now = folder.load(student)
        if old := earlier_result(history.before, folder.path("results", student).name, now):
            before, after = Basis.of(old), Basis.of(now)
            if not before or not after or before._replace(work=after.work) != after:
                return True
    return False


def hold_scores(
    folder: Folder, history: History, students: Sequence[str], *, never_lower: bool, undo: bool
) -> None:
    """Give each result the points that bring its exercises up to what they earned before.

    With ``undo``, "before" reaches back over the last run that changed an exercise's score, since
    people often learn from that run's summary that they want this.
    """
    runs = [history.before]
    if undo:
        runs += [run for run in history.runs() if _regraded_in(run, history, folder, students)][:1]
    for student in students:
        now, name = folder.load(student), folder.path("results", student).name
        earlier = (earlier_result(run, name, now) for run in runs if never_lower)
        floor = max((_earned_out_of(old, now) for old in earlier if old), default=0)
        kept = max(0.0, round(floor - sum(each.score for each in now.exercises), 2))
        if kept != now.kept:
            folder.save(replace(now, kept=kept))


def _regraded_in(run: Path, history: History, folder: Folder, students: Sequence[str]) -> bool:
    for student in students:
        now, name = folder.load(student), folder.path("results", student).name
        old, last = (earlier_result(each, name, now) for each in (run, history.before))
        if old and last and [e.score for e in old.exercises] != [e.score for e in last.exercises]:
            return True
    return False


def _earned(result: Result) -> float:
    return round(result.exercises_score + result.kept, 2)


def _earned_out_of(old: Result, now: Result) -> float:
    """In proportion, in case the assignment is now worth more or less.

    Extra credit need not have grown with the rest, so the share stops at all that can be earned.
    """
    earned, most = _earned(old), old.exercises_max_score
    share = earned * now.exercises_max_score / most if most else earned
    return min(share, max(earned, sum(each.max_score for each in now.exercises)))


def record_changes(folder: Folder, history: History, students: Sequence[str]) -> Changes:
    changes = Changes()
    for student in students:
        now = folder.load(student)
        old = earlier_result(history.before, folder.path("results", student).name, now)
        changes.compared += bool(old)
        if old and not now.faulty and (rows := list(_differences(old, now))):
            changes.rows += rows
            waiting = {q.name for q in (*old.questions, *now.questions) if q.score is None}
            changes.totals[student] = _without(waiting, old), _without(waiting, now)
            changes.partial |= {student} if waiting else set()
            changes.finished += old.pending and not now.pending
            changes.reopened += now.pending and not old.pending
            changes.lowered |= _earned(now) < round(_earned_out_of(old, now), 2) and not old.kept
    text = csv_text([Change._fields, *map(_cells, changes.rows)])
    write_atomically(folder.root / "changes.csv", text)
    changes.kept_in = history.finish(text)
    return changes


def _without(questions: set[str], result: Result) -> float:
    """A pending answer is no 0, so a mark that comes or goes is no rise or fall."""
    marks = sum(each.score or 0 for each in result.questions if each.name in questions)
    return round(result.score - marks, 2)


def _cells(change: Change) -> list[str | float]:
    scores = ("" if score is None else score for score in (change.before, change.after))
    return [without_controls(change.student), change.exercise, *scores, change.why]


def _differences(old: Result, new: Result) -> Iterator[Change]:
    before, after = _parts(old), _parts(new)
    for name in after | before:
        asked = (name in before) != (name in after)  # so a question that is pending is listed too
        if asked or before.get(name) != after.get(name):
            yield Change(new.student, name, before.get(name), after.get(name), _why(name, old, new))


def _parts(result: Result) -> dict[str, float | None]:
    """What a score is the sum of."""
    parts: dict[str, float | None] = {each.name: each.score for each in result.exercises}
    parts |= {each.name: each.score for each in result.questions}
    parts["(adjustment)"] = sum(each.points for each in result.adjustments)
    parts["(kept)"] = result.kept
    return {name: None if score is None else round(score, 2) for name, score in parts.items()}


def _why(name: str, old: Result, new: Result) -> str:
    if name == "(adjustment)":
        return "the overrides changed"
    if name == "(kept)":
        return "a regrade may not lower a score" if new.kept else "no points are kept any more"
    if name not in _parts(old) or name not in _parts(new):
        return "it was added" if name in _parts(new) else "it was dropped"
    if marks := [each.score for each in new.questions if each.name == name]:
        return "it must be marked again" if marks == [None] else "it was marked"
    return "; ".join(_causes(old, new, old.exercise(name), new.exercise(name)))


def _causes(old: Result, new: Result, was: ExerciseResult, now: ExerciseResult) -> list[str]:
    before, after = Basis.of(old), Basis.of(new)
    causes = ["the seed changed"] if old.seed != new.seed else []
    if not before or not after:
        return [*causes, "the earlier result is an older Headwork's, which kept no reasons"]
    if before.work != after.work:
        causes.append("the submission changed")
    if was.max_score != now.max_score:
        causes.append("its points changed")
    elif was.digest != now.digest:
        causes.append("its tests or the assignment's files changed")
    if before.engine != after.engine:
        causes.append("Headwork or torch changed")
    return causes or ["the tests of an exercise that it uses changed"]
