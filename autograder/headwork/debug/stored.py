"""A student's result and code, from an output folder alone."""

import difflib
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from headwork.batch.register import Member, load_register
from headwork.batch.roll import Roll
from headwork.errors import UserError
from headwork.files import read_text
from headwork.intake.programs import Work, choose_work
from headwork.intake.submission import Student
from headwork.intake.tree import is_work
from headwork.program import Program
from headwork.result import Result, load_result

_FILE = re.compile(r"(?:\A|\n\n)# ======== (.+)\n")
_CELL = re.compile(r"(?:\A|\n\n)# ---- (code|markdown|raw) cell (\d{1,6})\n")


@dataclass(frozen=True)
class Stored:
    result: Result
    code: Path


@dataclass(frozen=True)
class Code:
    program: Program
    sources: dict[str, str]  # the text of each file or cell, under the name that a traceback gives


def find_student(out: Path, who: str) -> Stored:
    """By the name in ``grades.csv``, an id, a name or a group, as in a table of overrides."""
    found: dict[Student, Stored] = {}
    unread: dict[str, UserError] = {}
    members = register.members if (register := load_register(out)) else {}
    for path in sorted((out / "results").glob("[!.]*.json")):
        try:
            result = load_result(path)
        except UserError as problem:
            unread[path.stem] = problem
        else:
            member = members.get(result.student, Member())
            student = Student(
                result.student, result.name, result.student_id, member.ids, member.group
            )
            found[student] = Stored(result, out / "code" / f"{path.stem}.txt")
    keys = Roll.of(found).fitting("student", who.strip())
    fitting = sorted((student for student in found if student.key in keys), key=lambda s: s.key)
    groups = {student.group for student in fitting}  # its members have one submission
    if fitting[1:] and (len(groups) > 1 or not any(groups)):
        choices = " or ".join(repr(student.key) for student in fitting)
        raise UserError(f"{who!r} fits several students in {out}; write {choices}.")
    if fitting:
        return found[fitting[0]]
    if unread and (who in unread or not found):
        raise unread.get(who) or next(iter(unread.values()))
    if not found:
        raise UserError(f"{out} holds no results; name the folder that grade wrote with --out.")
    close = difflib.get_close_matches(who, [student.key for student in found], n=1)
    remedy = f"did you mean {close[0]!r}?" if close else f"write a student of {out / 'grades.csv'}."
    raise UserError(f"{who!r} is not among the students in {out}; {remedy}")


def read_code(stored: Stored, exercises: Collection[str]) -> Code:
    """The folder keeps the graded file and its helpers as one text, with a line above each part."""
    if not stored.code.is_file():
        raise UserError(f"{stored.code} is missing; delete the student's result, and grade again.")
    text = read_text(stored.code)
    named = (m for m in _FILE.finditer(text) if not m.start() or is_work(PurePosixPath(m[1])))
    firsts: dict[str, re.Match[str]] = {}
    marks = [mark for mark in named if firsts.setdefault(mark[1], mark) is mark]
    # A student may write such a line too: a part that nothing imports belongs to the one above.
    for _ in range(2):
        ends = [*(mark.start() for mark in marks[1:]), len(text)]
        files = {mark[1]: text[mark.end() : end] for mark, end in zip(marks, ends, strict=False)}
        work, sources = _read_back(files, stored.result, exercises) if files else (Work(None), {})
        marks = marks[:1] + [mark for mark in marks[1:] if mark[1] in dict(work.code)]
    if not work.program:
        raise UserError(f"{stored.code} holds none of the exercises; grade the download again.")
    return Code(work.program, sources)


def _read_back(
    files: dict[str, str], result: Result, exercises: Collection[str]
) -> tuple[Work, dict[str, str]]:
    paths = {PurePosixPath(name): text for name, text in files.items()}
    main = next(iter(paths))
    # People rename notebooks to .py, and a script may be made of a notebook's listing.
    in_cells = any(" cell " in (each.place or "") for each in result.exercises)
    sources = {path.name: text for path, text in paths.items()}
    data = {path: text.encode() for path, text in paths.items()}
    if _CELL.match(paths[main]) and (in_cells or ".ipynb" in main.name.lower()):
        cells = _cells(paths[main])
        sources |= {f"{main.name}, {kind} cell {n}": text for kind, n, text in cells}
        notebook = {"cells": [{"cell_type": kind, "source": text} for kind, _, text in cells]}
        data[main] = json.dumps(notebook).encode()
    return choose_work(data, result.assignment, exercises, main=main), sources


def _cells(listing: str) -> list[tuple[str, int, str]]:
    """Each with its kind and number. Text cells that held no code were left out, and are empty."""
    marks: list[re.Match[str]] = []
    last = dict.fromkeys(("code", "markdown", "raw"), 0)
    for mark in _CELL.finditer(listing):
        step = int(mark[2]) - last[mark[1]]
        if step == 1 or (step > 1 and mark[1] != "code"):
            last[mark[1]] += step
            marks.append(mark)
    cells: list[tuple[str, int, str]] = []
    last = dict.fromkeys(last, 0)
    for mark, end in zip(marks, [*(m.start() for m in marks[1:]), len(listing)], strict=False):
        kind, number = mark[1], int(mark[2])
        cells += [(kind, skipped, "") for skipped in range(last[kind] + 1, number)]
        cells.append((kind, number, listing[mark.end() : end]))
        last[kind] = number
    return cells
