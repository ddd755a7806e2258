"""PrairieLearn's external grader: ``student/`` in, ``results/results.json`` out."""

import json
import traceback
from pathlib import Path
from typing import Any

from headwork.files import write_atomically
from headwork.platforms.bundle import FOLDER, open_bundle
from headwork.platforms.rows import GRADER_FAULT, rows_of, summary_of
from headwork.result import Result

MAX_OUTPUT = 4000  # for each row, since the whole file must stay under 1 MB


def main(root: Path) -> None:
    try:
        (root / "results").mkdir(exist_ok=True)
        # Without Landlock, file modes are all that keep an unprivileged process out.
        for folder in (root / "tests" / FOLDER / "course", root / "results"):
            folder.chmod(0o700)
        bundle = open_bundle(root / "tests" / FOLDER)
        show_hidden = bundle.assignment.manifest.hidden_results == "visible"
        results = prairielearn_results(bundle.grade(root / "student"), show_hidden)
    except Exception:
        traceback.print_exc()
        results = {"gradable": False, "message": GRADER_FAULT}
    write_atomically(root / "results" / "results.json", json.dumps(results, indent=1))


def prairielearn_results(result: Result, show_hidden: bool) -> dict[str, Any]:
    """PrairieLearn has no later moment to show things, so hidden tests give only their points."""
    if result.faulty or result.file is None:  # this costs the student no attempt
        reasons = [GRADER_FAULT] if result.faulty else list(result.notes)
        return {"gradable": False, "score": 0, "format_errors": reasons, "message": reasons[0]}
    tests = [
        {
            "name": row.name,
            "points": row.score,
            "max_points": row.max_score,
            "output": row.text[:MAX_OUTPUT] if show_hidden or not row.hidden else "",
        }
        for row in rows_of(result)
    ]
    score = result.score / result.max_score
    return {"gradable": True, "score": score, "message": summary_of(result), "tests": tests}
