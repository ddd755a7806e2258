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
_OURS = re.compile(r"<p>Autograder: .*?</p>", re.DOTALL)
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
    if (column := comment_column(book)) is None:
        return filled
    header, *body = csv.reader(io.StringIO(filled.text, newline=""))
    by_line = dict(zip((line for line, _ in book.table.rows), body, strict=True))
    kind = book.table.column("Feedback Format")
    for result in results:
        final = not result.faulty and not result.pending
        if final and result.student in rows and result.student not in filled.excused:
            row = by_line[rows[result.student].line]
            text = html.escape(comment_on(result), quote=False)
            row[column] = f"{_OURS.sub('', row[column])}<p>Autograder: {text}</p>"
            if kind is not None and row[kind].strip().upper() != "HTML":
                row[kind] = "SMART_TEXT"
    return replace(filled, text=csv_text([header, *by_line.values()]))


def comment_on(result: Result) -> str:
    sentences = [f"{points(result.score)} of {points(result.max_score)} points."]
    for each in result.adjustments:
        change = f"{each.points:+g} points" if each.points else ""
        sentences.append(f"{': '.join(filter(None, (change, each.comment))).rstrip('.')}.")
    if result.file:
        sentences += [_loss(each) for each in result.exercises if each.score < each.max_score]
    else:
        sentences += result.notes
    sentences += [_share(q.name, q.score or 0, q.max_score) + "." for q in result.questions]
    return textwrap.shorten(visible(" ".join(sentences)), MOST_CHARACTERS, placeholder=" …")


def _loss(exercise: ExerciseResult) -> str:
    lines = " and ".join(place_of(slip, exercise) for slip in exercise.slips)
    cause = f"look at {lines}" if lines else exercise.mistake or exercise.status
    return f"{_share(exercise.name, exercise.score, exercise.max_score)} ({cause})."


def _share(name: str, score: float, most: float) -> str:
    return f"{name}: {points(score)} of {points(most)}"
