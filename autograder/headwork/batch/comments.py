"""A few lines of feedback for each student, in a gradebook that has a column for them."""

import csv
import html
import io
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace

from headwork.batch.gradebook import Filled, Gradebook
from headwork.batch.people import Person
from headwork.reports.spreadsheet import csv_text
from headwork.reports.wording import place_of, points, visible
from headwork.result import ExerciseResult, Result

MOST_CHARACTERS = 900
AUTOGRADER, LATENESS = "Autograder", "Lateness"  # what our paragraphs of a comment begin with
_WORKSHEET_HEADING = re.compile(r"(?i)feedback|[ck]omm?ent")


def comment_column(book: Gradebook) -> int | None:
    """Moodle's comes last, in any language. Blackboard's follows the column that it is about."""
    table = book.table
    if book.column is None:
        return None
    if book.roster.worksheet:
        last = max(n for n, heading in enumerate(table.header) if heading.strip())
        return (
            last if last > book.column and _WORKSHEET_HEADING.search(table.header[last]) else None
        )
    column = table.column("Feedback to Learner", "Feedback to User")
    return column if column and 0 < column - book.column <= 3 else None


def with_comments(
    book: Gradebook, filled: Filled, results: Sequence[Result], rows: Mapping[str, Person]
) -> Filled:
    """What a person wrote in a cell stays, and what an earlier run wrote there is replaced."""
    if comment_column(book) is None:
        return filled
    header, *body = csv.reader(io.StringIO(filled.text, newline=""))
    by_line = dict(zip((line for line, _ in book.table.rows), body, strict=True))
    for result in results:
        final = not result.faulty and not result.pending
        if final and result.student in rows and result.student not in filled.excused:
            row = by_line[rows[result.student].line]
            put_comment(book, row, LATENESS, "")  # this score is the one before lateness
            put_comment(book, row, AUTOGRADER, comment_on(result))
    return replace(filled, text=csv_text([header, *by_line.values()]))


def put_comment(book: Gradebook, row: list[str], label: str, text: str) -> None:
    """Replace the row's paragraph that has this label. With no text, it is taken out."""
    if (column := comment_column(book)) is None:
        return
    row[column] = re.sub(rf"(?s)<p>{label}: .*?</p>", "", row[column])
    if text:
        row[column] += f"<p>{label}: {html.escape(text, quote=False)}</p>"
        kind = book.table.column("Feedback Format")
        if kind is not None and row[kind].strip().upper() != "HTML":
            row[kind] = "SMART_TEXT"


def comment_on(result: Result) -> str:
    sentences = [f"{points(result.score)} of {points(result.max_score)} points."]
    for each in result.adjustments:
        change = f"{each.points:+g} points" if each.points else ""
        sentences.append(f"{': '.join(filter(None, (change, each.comment))).rstrip('.')}.")
    if result.kept:
        sentences.append(f"{result.kept:+g} points: kept from before a regrade.")
    for question in result.questions:
        said = f" ({question.comment})" if question.comment else ""
        sentences.append(f"{_share(question.name, question.score or 0, question.max_score)}{said}.")
    if result.file:
        sentences += [_loss(each) for each in result.exercises if each.score < each.max_score]
    else:
        sentences += result.notes
    return textwrap.shorten(visible(" ".join(sentences)), MOST_CHARACTERS, placeholder=" …")


def _loss(exercise: ExerciseResult) -> str:
    lines = " and ".join(place_of(slip, exercise) for slip in exercise.slips)
    cause = f"look at {lines}" if lines else exercise.mistake or exercise.status
    cause = f"extra credit; {cause}" if exercise.extra_credit else cause
    return f"{_share(exercise.name, exercise.score, exercise.max_score)} ({cause})."


def _share(name: str, score: float, most: float) -> str:
    return f"{name}: {points(score)} of {points(most)}"
