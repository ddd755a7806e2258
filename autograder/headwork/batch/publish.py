"""From the saved results to what people read: the grades, the feedback and the class report."""

import secrets
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from headwork.batch.folder import Folder
from headwork.batch.marks import Marks
from headwork.batch.marksheet import sheet_text
from headwork.batch.overrides import Override, adjusted
from headwork.course import Assignment
from headwork.files import write_atomically
from headwork.reports.answers import MAX_PICTURES_IN_REPORT, piles_of, with_pictures_up_to
from headwork.reports.overview import overview_of
from headwork.reports.pages import render_to
from headwork.reports.spreadsheet import grades_csv
from headwork.reports.wording import in_reading_order
from headwork.result import QuestionResult, Result
from headwork.sandbox.protections import missing


def publish(
    assignment: Assignment,
    folder: Folder,
    students: Sequence[str],
    overrides: Sequence[Override],
    marks: Marks | None = None,
    teams: Sequence[Sequence[str]] = (),
    say: Callable[[str], None] = print,
) -> list[Result]:
    """Returns the results in brief. Only one is ever held whole, however large the class.

    ``teams`` are the students of each submission, whose written answers are marked once.
    """
    title, results = assignment.manifest.title, []
    marks, teams = marks or Marks(folder.root), teams or [[student] for student in students]
    firsts, room = {team[0] for team in teams}, MAX_PICTURES_IN_REPORT
    for student in students:
        saved = folder.load(student)
        result = adjusted(marks.applied(saved), overrides)
        if result != saved:
            folder.save(result)
        render_to(folder.path("feedback", student), "feedback.html", title=title, result=result)
        brief = (
            replace(e, tests=tuple(in_reading_order(e.tests)[:1]), code=())
            for e in result.exercises
        )
        result, used = with_pictures_up_to(result, room if student in firsts else 0)
        room -= used
        results.append(replace(result, exercises=tuple(brief), printed=""))
    piles = piles_of(results, teams, assignment.rubrics)
    if piles and (trouble := marks.write_sheet(sheet_text(piles, results))):
        say(trouble)
    write_atomically(folder.root / "grades.csv", grades_csv(results, list(assignment.exercises)))
    render_to(
        folder.root / "report.html",
        "report.html",
        title=title,
        results=results,
        overview=overview_of(results),
        piles=piles,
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
    if pending := [result.student for result in results if result.pending]:
        warnings.append(f"No score until their written answers are marked: {listed(pending)}.")
    if again := [r.student for r in results if any(each.outdated for each in r.questions)]:
        warnings.append(f"An answer or its points changed after it was marked: {listed(again)}.")
    if blank := [r.student for r in results if r.file and any(map(_is_left_blank, r.questions))]:
        warnings.append(f"A question was left blank, which earns 0, by: {listed(blank)}.")
    if absent:
        warnings.append(f"Protections missing on this system: {', '.join(sorted(absent))}.")
    return warnings


def _is_left_blank(question: QuestionResult) -> bool:
    return question.blank and question.score == 0 < question.max_score and not question.marked


def listed(names: Sequence[str], most: int = 20) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return "; ".join(names[:most]) + more
