"""``term.csv``, the staff's page, and a page for each student."""

import functools
import secrets
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader

from headwork.batch.folder import Folder
from headwork.errors import UserError
from headwork.files import write_atomically
from headwork.reports.direction import without_controls
from headwork.reports.pages import template
from headwork.reports.spreadsheet import csv_text
from headwork.term import wording
from headwork.term.graded import Graded
from headwork.term.policy import OWN_COLUMNS, Policy
from headwork.term.sums import Sum, full_marks

TABLE, PAGE, STUDENTS = "term.csv", "term.html", "students"
GRADEBOOK, OLD_GRADEBOOK = "gradebook.csv", "old-gradebook.csv"
FILES = (TABLE, PAGE, GRADEBOOK, OLD_GRADEBOOK)
_MARK = b'<meta name="generator" content="headwork term">'


def require_ours(out: Path, inputs: Sequence[Path | None]) -> None:
    """Refuse a folder in which we would overwrite somebody else's file."""
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file; name a folder for --out.")
    if (out / "run.json").exists():
        raise UserError(f"{out} holds one assignment's grades; choose another folder for --out.")
    for path in filter(None, inputs):
        if path.resolve() in {out.resolve() / name for name in FILES}:
            raise UserError(f"{path} would be overwritten; rename it, or choose another --out.")
    taken = [name for name in (TABLE, PAGE, GRADEBOOK) if (out / name).exists()]
    if taken and not _is_ours(out / PAGE):
        raise UserError(
            f"{out} holds {taken[0]}, and no earlier run's {PAGE}; choose another folder for --out."
        )


def publish(
    out: Path, policy: Policy, graded: Sequence[Graded], sums: Sequence[Sum], remarks: Sequence[str]
) -> None:
    full = full_marks(policy, graded)
    shared = {"policy": policy, "graded": graded, "full": full}
    page = _environment().get_template(PAGE)
    # First, since it is what marks the folder as ours.
    write_atomically(
        out / PAGE, page.render(shared, sums=sums, remarks=remarks, nonce=secrets.token_hex(16))
    )
    write_atomically(out / TABLE, _table(graded, sums, full))
    names = Folder(out, [each.student.key for each in sums])
    stale = {path.name.casefold(): path for path in (out / STUDENTS).glob("*.html")}
    for each in sums:
        path = out / STUDENTS / names.path("feedback", each.student.key).name
        write_atomically(path, _environment().get_template("student.html").render(shared, sum=each))
        stale.pop(path.name.casefold(), None)
    for path in filter(_is_ours, stale.values()):
        path.unlink()


def _is_ours(page: Path) -> bool:
    if not page.is_file():
        return False
    with page.open("rb") as file:
        return _MARK in file.read(1000)


def _table(graded: Sequence[Graded], sums: Sequence[Sum], full: Fraction) -> str:
    """What is not known yet is left blank, since it is not a zero."""

    def cell(value: Fraction | int | None) -> str | float:
        return "" if value is None else float(value)

    rows: list[Sequence[str | float]] = [
        ["student", *(each.homework.name for each in graded), *OWN_COLUMNS]
    ]
    for each in sums:
        student = each.student
        rows.append(
            [
                without_controls(student.key),
                *("EX" if line.excused else cell(line.points) for line in each.lines),
                *map(cell, (each.slips_left, each.total, full, each.percent)),
                *map(without_controls, (student.name, student.id)),
                wording.notes(each),
            ]
        )
    return csv_text(rows)


@functools.cache
def _environment() -> Environment:
    """The reports' own, with our templates beside theirs."""
    loaders = [PackageLoader(f"headwork.{room}") for room in ("term", "reports")]
    environment = template("base.html").environment.overlay(loader=ChoiceLoader(loaders))
    environment.globals = {**environment.globals, "words": wording}
    return environment
