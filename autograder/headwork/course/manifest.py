"""``assignment.toml``: the exercises, their points and the limits."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from headwork.course.questions import Points, Question, check_questions, with_staff_questions
from headwork.errors import UserError, require_format
from headwork.files import read_text

FORMAT = 1
Positive = Annotated[float, Meta(gt=0, le=1e6)]


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    cpu_seconds: Positive = 5  # for all the tests of one exercise
    memory_mb: Positive = 512  # on top of what Python and torch take
    statement_seconds: Positive = 2  # for one top-level statement
    deadline_seconds: Positive = 480  # on the clock, for a whole submission


class Exercise(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    points: Points  # 0 is practice
    minutes: int = 15
    large: bool = False  # the audit asks ten known mistakes of a large exercise, else three
    uses: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    cpu_seconds: Positive | None = None
    drop: bool = False
    source: str | None = msgspec.field(name="from", default=None)  # the assignment that has it
    extra_credit: bool = False

    @property
    def scale(self) -> float:
        """What its tests share. Practice is graded like the rest, and then counts for nothing."""
        return self.points or 100.0


class Manifest(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    format: int = FORMAT
    title: str
    exercises: tuple[Exercise, ...]
    forbidden: tuple[str, ...] = ()
    limits: Limits = Limits()
    hidden_results: Literal["after_published", "after_due_date", "visible", "hidden"] = (
        "after_published"
    )
    preload: tuple[str, ...] = ()  # slow imports that the tests cause, paid outside the limits
    lab_requirements: tuple[str, ...] = ()
    # The share of an exercise that one proved slip keeps. Without it, only the tests count.
    slip_credit: Annotated[float, Meta(ge=0, lt=1)] | None = None
    find_slips: bool = True  # whether the faulty line is looked for at all
    slips_in_check: bool = True  # and by a student's own check
    questions: tuple[Question, ...] = ()
    closing_questions: bool = False  # whether all those in the staff's file are asked too


Find = Callable[[str], Manifest]
"""The manifest of the assignment that a ``from`` names."""


def read_manifest(
    path: Path, find: Find | None = None, staff_questions: Path | None = None
) -> Manifest:
    try:
        table = tomllib.loads(read_text(path))
        if isinstance(asked := table.get("questions", []), list):
            closing = table.get("closing_questions") is True
            table["questions"] = with_staff_questions(asked, closing, staff_questions, path)
        if find and isinstance(table.get("exercises"), list):
            _inherit(table, find, path)
        manifest = msgspec.convert(table, Manifest)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise UserError(f"{path} is malformed ({error}); correct it and try again.") from error
    require_format(path, manifest.format, FORMAT)
    names = [exercise.name for exercise in manifest.exercises]
    for position, exercise in enumerate(manifest.exercises):
        if exercise.name in names[:position]:
            raise UserError(f"{path} lists {exercise.name} twice; remove one.")
        for used in exercise.uses:
            if used not in names[:position]:
                raise UserError(
                    f"{path} says {exercise.name} uses {used}, which is not listed above it; "
                    f"list it there, with drop = true if it is not to be graded."
                )
    if all(exercise.drop for exercise in manifest.exercises):
        raise UserError(f"{path} has no exercise to grade; add an [[exercises]] table.")
    check_questions(manifest.questions, names, path)
    return manifest


def _inherit(table: dict[str, Any], find: Find, path: Path) -> None:
    """Fill in what a brought exercise leaves unsaid. It keeps its rules and its room to run."""
    own = msgspec.convert(table | {"exercises": []}, Manifest)
    stated = set(table.get("limits", ()))
    for entry in table["exercises"]:
        if not isinstance(entry, dict) or not isinstance(source := entry.get("from"), str):
            continue
        theirs = find(source)
        offered = {each.name: each for each in theirs.exercises}
        if (original := offered.get(str(entry.get("name")))) is None:
            raise UserError(
                f"{path} takes {entry.get('name', 'an exercise with no name')} from {source}, "
                f"which has no such exercise; choose from {', '.join(offered)}."
            )
        said = msgspec.convert({"points": original.points} | entry, Exercise)
        for key in ("points", "minutes", "large", "hints"):
            entry.setdefault(key, getattr(original, key))
        rules = (*theirs.forbidden, *original.forbidden, *said.forbidden)
        entry["forbidden"] = list(dict.fromkeys(rules))
        limits = own.limits if "cpu_seconds" in stated else theirs.limits
        entry.setdefault("cpu_seconds", original.cpu_seconds or limits.cpu_seconds)
        table["preload"] = list(dict.fromkeys((*table.get("preload", ()), *theirs.preload)))
        for key in {"memory_mb", "statement_seconds"} - stated:
            room = table.setdefault("limits", {})
            room[key] = max(room.get(key, getattr(own.limits, key)), getattr(theirs.limits, key))


def manifest_text(manifest: Manifest) -> str:
    """As TOML that stands alone, with no ``from`` to follow. Students get it: it has no rubric."""

    def lines(record: Struct, *left_out: str) -> str:
        fields = msgspec.structs.asdict(record).items()
        return "".join(
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
            for key, value in fields
            if value not in (None, ()) and key not in left_out
        )

    top = lines(manifest, "exercises", "limits", "questions", "closing_questions")
    tables = [top, f"[limits]\n{lines(manifest.limits)}"]
    tables += [f"[[exercises]]\n{lines(each, 'source')}" for each in manifest.exercises]
    tables += [f"[[questions]]\n{lines(each, 'rubric')}" for each in manifest.questions]
    return "\n".join(tables)
