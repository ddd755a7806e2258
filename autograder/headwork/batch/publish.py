"""From the saved results to what people read: the grades, the feedback and the class report."""

import secrets
from collections.abc import Sequence

from msgspec.structs import replace

from headwork.batch.folder import Folder
from headwork.batch.overrides import Override, adjusted
from headwork.course import Assignment
from headwork.files import write_atomically
from headwork.reports.overview import overview_of
from headwork.reports.pages import render_to
from headwork.reports.spreadsheet import grades_csv
from headwork.reports.wording import in_reading_order
from headwork.result import Result
from headwork.sandbox.protections import missing


def publish(
    assignment: Assignment, folder: Folder, students: Sequence[str], overrides: Sequence[Override]
) -> list[Result]:
    """Returns the results in brief. Only one is ever held whole, however large the class."""
    title, results = assignment.manifest.title, []
    for student in students:
        saved = folder.load(student)
        result = adjusted(saved, overrides)
        if result != saved:
            folder.save(result)
        render_to(folder.path("feedback", student), "feedback.html", title=title, result=result)
        brief = (
            replace(e, tests=tuple(in_reading_order(e.tests)[:1]), code=())
            for e in result.exercises
        )
        results.append(replace(result, exercises=tuple(brief), printed=""))
    write_atomically(folder.root / "grades.csv", grades_csv(results, list(assignment.exercises)))
    render_to(
        folder.root / "report.html",
        "report.html",
        title=title,
        results=results,
        overview=overview_of(results),
        warnings=warnings_for(results),
        details=((folder.load(student), folder.code(student)) for student in students),
        nonce=secrets.token_hex(16),
    )
    return results


def warnings_for(results: Sequence[Result]) -> list[str]:
    """What somebody should look at before the grades go out."""
    faulty = [result.student for result in results if result.faulty]
    unusable = [result.student for result in results if not result.file and not result.faulty]
    absent = {name for r in results if r.protections for name in missing(r.protections)}
    warnings = []
    if faulty:
        warnings.append(f"The grader failed, and gave no score, for: {listed(faulty)}.")
    if unusable:
        warnings.append(f"Nothing usable was handed in by: {listed(unusable)}.")
    if absent:
        warnings.append(f"Protections missing on this system: {', '.join(sorted(absent))}.")
    return warnings


def listed(names: Sequence[str], most: int = 20) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return "; ".join(names[:most]) + more
