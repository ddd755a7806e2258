"""Written questions. Their rubrics hold answers, so the staff's folder has a file for them."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from headwork.errors import UserError, require_format
from headwork.files import read_text

FORMAT = 1
STAFF_QUESTIONS = "questions.toml"
Points = Annotated[float, Meta(ge=0, le=1e6)]
# A name heads a column and fills a cell, where "1.10" would turn into a number and "1-2" a date.
_Name = Annotated[str, Meta(pattern=r"^[^\W\d_][\w .-]{0,59}(?<! )\Z")]
_COLUMNS = ("student", "score", "max_score", "adjustment", "name", "id", "late", "file", "notes")
_COLUMNS_OF_MARKS = ("question", "points", "comment", "key")


class Question(Struct, frozen=True, forbid_unknown_fields=True):
    name: _Name
    points: Points
    prompt: Annotated[str, Meta(pattern=r"\S")]  # Markdown
    rubric: str | tuple[str, ...] = ()
    extra_credit: bool = False

    @property
    def rubric_text(self) -> str:
        return _as_markdown(self.rubric)


class _Kept(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A whole question, or only the rubric of one that the manifest asks."""

    name: _Name
    points: Points | None = None
    prompt: str | None = None
    rubric: str | tuple[str, ...] = ()
    extra_credit: bool = False


class _StaffFile(Struct, frozen=True, forbid_unknown_fields=True):
    format: int = FORMAT
    questions: tuple[_Kept, ...] = ()


def with_staff_questions(
    asked: list[Any], closing: bool, path: Path | None, manifest: Path
) -> list[Any]:
    """The manifest's tables, filled in from the staff's file. ``closing`` asks all that it has."""
    kept = {each.name: msgspec.to_builtins(each) for each in _read(path)}
    tables = []
    for entry in asked:
        theirs = kept.pop(str(entry.get("name")), {}) if isinstance(entry, dict) else {}
        # With a prompt of its own it is another question, to which that rubric does not apply.
        same = theirs and not ("prompt" in entry and "prompt" in theirs)
        tables.append(theirs | entry if same else entry)
    whole = [each for each in kept.values() if "prompt" in each]
    if closing and not any(each.prompt for each in _read(path)):
        raise UserError(
            f"{manifest} has closing_questions = true, but {path or STAFF_QUESTIONS} has no "
            f"question; write them there, or remove that line."
        )
    return tables + whole * closing


def staff_rubrics(path: Path | None) -> dict[str, str]:
    """By name, whether or not the question is asked."""
    return {each.name: _as_markdown(each.rubric) for each in _read(path)}


def check_questions(questions: tuple[Question, ...], exercises: list[str], path: Path) -> None:
    taken = {_letters(name): "a column of the grades" for name in _COLUMNS + _COLUMNS_OF_MARKS}
    taken |= {_letters(name): "an exercise" for name in exercises}
    for question in questions:
        if holder := taken.get(_letters(question.name)):
            raise UserError(
                f"{path} calls a question {question.name}, which is the name of {holder}; "
                f"rename the question."
            )
        taken[_letters(question.name)] = "another question"
        if {"\b", "\f"} & {*question.prompt, *question.rubric_text}:
            raise UserError(
                f"{path} has a backslash in {question.name} that TOML read as an escape; "
                f"put text with a formula between single quotes."
            )


def _read(path: Path | None) -> tuple[_Kept, ...]:
    if path is None or not path.is_file():
        return ()
    try:
        stored = msgspec.convert(tomllib.loads(read_text(path)), _StaffFile)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise UserError(f"{path} is malformed ({error}); correct it and try again.") from error
    require_format(path, stored.format, FORMAT)
    names = [each.name for each in stored.questions]
    for each in stored.questions:
        if names.count(each.name) > 1:
            raise UserError(f"{path} lists {each.name} twice; remove one.")
        if each.prompt and each.points is None:
            raise UserError(f"{path} gives {each.name} no points; add them.")
    return stored.questions


def _as_markdown(rubric: str | tuple[str, ...]) -> str:
    return rubric.strip() if isinstance(rubric, str) else "\n".join(f"- {line}" for line in rubric)


def _letters(name: str) -> str:
    """Names that differ in nothing else cannot be told apart in a heading or a table."""
    return "".join(filter(str.isalnum, name.casefold()))
