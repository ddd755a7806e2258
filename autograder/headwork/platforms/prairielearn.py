"""PrairieLearn's external grader: ``student/`` in, ``results/results.json`` out."""

import json
import traceback
from pathlib import Path
from typing import Any

from headwork.files import write_atomically
from headwork.platforms.bundle import FOLDER, closed_to_others, open_bundle
from headwork.platforms.rows import GRADER_FAULT, rows_of, summary_of
from headwork.result import Result

MAX_OUTPUT = 4000  # characters in each row
MAX_TEXT_BYTES = 900_000  # in all the texts together, since the file must stay under 1 MB


def main(root: Path) -> None:
    try:
        bundle = open_bundle(root / "tests" / FOLDER)
        show_hidden = bundle.assignment.manifest.hidden_results == "visible"
        with closed_to_others(root):
            results = prairielearn_results(bundle.grade(root / "student"), show_hidden)
    except Exception:
        traceback.print_exc()
        results = {"gradable": False, "message": GRADER_FAULT}
    write_atomically(root / "results" / "results.json", json.dumps(results, indent=1))


def prairielearn_results(result: Result, show_hidden: bool) -> dict[str, Any]:
    """PrairieLearn has no later moment to show things, so hidden tests give only their points."""
    if result.faulty or result.file is None:  # this costs the student no attempt
        reasons = [GRADER_FAULT] if result.faulty else list(result.notes)
        reasons = [_within(reason, MAX_TEXT_BYTES // (len(reasons) + 1)) for reason in reasons]
        return {"gradable": False, "score": 0, "format_errors": reasons, "message": reasons[0]}
    rows = rows_of(result)
    share = MAX_TEXT_BYTES // (len(rows) + 1)
    tests = [
        {
            "name": row.name,
            "points": row.score,
            "max_points": row.max_score,
            "output": _within(row.text, share) if show_hidden or not row.hidden else "",
        }
        for row in rows
    ]
    score = _share_of(result)
    message = _within(summary_of(result), share)
    return {"gradable": True, "score": score, "message": message, "tests": tests}


def _share_of(result: Result) -> float:
    """Of the automatic points. It stops at 1, so extra credit only makes up for losses."""
    if not result.exercises_max_score:
        return sum(exercise.passed for exercise in result.exercises) / len(result.exercises)
    return min(result.score / result.exercises_max_score, 1.0)


def _within(text: str, size: int) -> str:
    """In JSON, one character may take twelve bytes."""
    text = text[:MAX_OUTPUT]
    return text if len(json.dumps(text)) <= size else text[: size // 12]
