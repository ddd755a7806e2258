"""``similar.csv`` and ``similar.html``."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import ChoiceLoader, PackageLoader

from headwork.course import Assignment
from headwork.files import write_atomically
from headwork.reports import pages
from headwork.reports.direction import isolated, without_controls
from headwork.reports.spreadsheet import csv_text
from headwork.similar import sides, wording
from headwork.similar.pairs import LEAST_SCORE, Comparison, Pair

TABLE, PAGE = "similar.csv", "similar.html"


def write_table(out: Path, pairs: Sequence[Pair]) -> None:
    rows: list[Sequence[str | float]] = [("student_a", "student_b", "score", "b_is", "evidence")]
    rows += [
        (
            without_controls(pair.a.label),
            without_controls(pair.b.label),
            pair.score,
            str(pair.b.origin),
            isolated(" ".join([*wording.evidence(pair), *wording.notes(pair)])),
        )
        for pair in pairs
    ]
    write_atomically(out / TABLE, csv_text(rows))


def write_page(
    out: Path,
    assignment: Assignment,
    comparison: Comparison,
    summary: str,
    warnings: Sequence[str],
    top: int,
) -> None:
    loader = ChoiceLoader([PackageLoader("headwork.similar"), PackageLoader("headwork.reports")])
    environment = pages.template("base.html").environment.overlay(loader=loader)
    page = environment.get_template(PAGE).render(
        title=assignment.manifest.title,
        starter=assignment.starter,
        comparison=comparison,
        shown=comparison.pairs[:top],
        summary=summary,
        warnings=warnings,
        least=LEAST_SCORE,
        said=wording,
        sides=sides,
    )
    write_atomically(out / PAGE, page)
