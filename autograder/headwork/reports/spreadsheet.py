"""``grades.csv``, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from headwork.reports.direction import isolated, without_controls
from headwork.result import Result

_HARMLESS = re.compile(r"-|[+-]?\d+([.,]\d+)?%?")
_LATE = {True: "yes", False: "no", None: "unknown"}


def csv_text(rows: Iterable[Sequence[str | float]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerows([_cell(value) for value in row] for row in rows)
    return buffer.getvalue()


def _cell(value: str | float) -> str:
    """An apostrophe keeps text that looks like a formula from being run as one."""
    if not isinstance(value, str):
        return f"{round(value, 2):.10g}"
    formula = value.lstrip().startswith(("=", "+", "-", "@")) and not _HARMLESS.fullmatch(value)
    # Where the list separator is a semicolon, a spreadsheet starts a new cell there too.
    value = re.sub(r"([;\t\r\n])(?=[\s\"]*[=+@-])", r"\1'", value)
    return f"'{value}" if formula else value


def grades_csv(results: Sequence[Result], exercises: Sequence[str]) -> str:
    """Where the grader failed or an answer is unmarked the score is blank, since it is no zero.

    A cell that is one name has its own direction, and stays fit to be looked up.
    """
    questions = list(dict.fromkeys(each.name for result in results for each in result.questions))
    header = ["student", "score", "max_score", *exercises, *questions]
    rows: list[Sequence[str | float]] = [
        [*header, "adjustment", "name", "id", "late", "file", "notes"]
    ]
    for result in results:
        faults = ["The grader failed; this student has no score yet."] if result.faulty else []
        marks = {q.name: "pending" if q.score is None else q.score for q in result.questions}
        if waiting := ", ".join(name for name in marks if marks[name] == "pending"):
            faults.append(f"No score yet; still to be marked: {waiting}.")
        comments = [each.comment for each in result.adjustments if each.comment]
        if result.kept:  # or the row would not add up
            comments.insert(0, f"With {result.kept:g} points kept from before a regrade.")
        rows.append(
            [
                without_controls(result.student),
                "" if result.faulty or result.pending else result.score,
                result.max_score,
                *("" if result.faulty else result.exercise(name).score for name in exercises),
                *(marks.get(name, "") for name in questions),
                sum(adjustment.points for adjustment in result.adjustments),
                without_controls(result.name),
                without_controls(result.student_id),
                _LATE[result.late],
                without_controls(result.file or ""),
                isolated(" ".join([*faults, *result.notes, *comments])),
            ]
        )
    return csv_text(rows)
