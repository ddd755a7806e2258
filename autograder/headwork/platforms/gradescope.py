"""What a bundle's ``run_otter.py`` calls: Otter, with a step before it and a step after."""

import json
import shutil
import traceback
from pathlib import Path
from typing import Any

from headwork.files import write_atomically
from headwork.platforms.bundle import IN_OTTER_ZIP, open_bundle
from headwork.platforms.rows import GRADER_FAULT, rows_of, summary_of
from headwork.platforms.workdir import HANDED_IN, RESULT, grade_handed_in, put_aside
from headwork.result import Result, load_result

BLANK = "headwork_blank.py"


def main(root: Path) -> None:
    try:
        bundle = open_bundle(root / "source" / IN_OTTER_ZIP)
        result = _grade(root)
        _run_otter(root)
        results = gradescope_results(result, bundle.assignment.manifest.hidden_results)
    except Exception:
        traceback.print_exc()
        row = {"name": "Grader fault", "status": "failed", "output": GRADER_FAULT}
        results = {"score": 0, "output": GRADER_FAULT, "tests": [row]}
    results["stdout_visibility"] = "hidden"
    write_atomically(root / "results" / "results.json", json.dumps(results, indent=1))


def gradescope_results(result: Result, hidden_visibility: str) -> dict[str, Any]:
    """Otter gives all its scored rows one visibility, so we write the file ourselves."""
    tests = [
        {
            "name": row.name,
            "score": row.score,
            "max_score": row.max_score,
            "status": "passed" if row.passed else "failed",
            "output": row.text,
            "output_format": "text",
            "visibility": hidden_visibility if row.hidden else "visible",
        }
        for row in rows_of(result)
    ]
    return {
        "score": result.score,
        "output": summary_of(result),
        "output_format": "text",
        "tests": tests,
        "extra_data": {"protections": result.protections},
    }


def _grade(root: Path) -> Result:
    """Otter stops unless it finds exactly one sound file, so a blank one is left for it."""
    (root / "results").mkdir(exist_ok=True)
    if not (root / "submission" / BLANK).exists() or not (root / HANDED_IN).exists():
        shutil.rmtree(root / HANDED_IN, ignore_errors=True)
        put_aside(root)
        (root / "submission" / BLANK).touch()
    grade_handed_in(root)
    return load_result(root / RESULT)


def _run_otter(root: Path) -> None:
    """For the files that ``otter grade`` collects. It comes last, so its memory is not added."""
    from otter.run.run_autograder import main as run_autograder

    metadata = root / "submission_metadata.json"
    try:
        json.loads(metadata.read_bytes())
    except (OSError, ValueError):  # as ``otter grade`` leaves it
        metadata.write_text("{}")
    run_autograder(str(root))
