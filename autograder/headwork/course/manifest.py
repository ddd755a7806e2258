"""``assignment.toml``: the exercises, their points and the limits."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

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
    points: Positive
    minutes: int = 15
    large: bool = False  # the audit asks ten known mistakes of a large exercise, else three
    uses: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    cpu_seconds: Positive | None = None
    drop: bool = False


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


def read_manifest(path: Path) -> Manifest:
    try:
        manifest = msgspec.toml.decode(read_text(path), type=Manifest)
    except msgspec.DecodeError as error:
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
    return manifest
