"""What a bundle's ``run_otter.py`` calls: grade, write the results, and only then run Otter."""

import json
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

from headwork.files import ENGINE, write_atomically
from headwork.platforms.bundle import IN_OTTER_ZIP, open_bundle
from headwork.platforms.rows import GRADER_FAULT, rows_of, summary_of, written_rows
from headwork.platforms.workdir import RESULT, grade_handed_in
from headwork.result import Result, load_result
from headwork.sandbox.launcher import kill_tree

BLANK = "headwork_blank.py"
OTTERS_RESULT = "results/results.pkl"
OTTER_SECONDS = 60  # with the grader's own deadline, still short of Gradescope's ten minutes
_OTTER = """
import sys
sys.path.insert(0, sys.argv[1])
from otter.run.run_autograder import main
main(sys.argv[2])
"""


def main(root: Path) -> None:
    try:
        bundle = open_bundle(root / "source" / IN_OTTER_ZIP)
        grade_handed_in(root, "submission")
        result = load_result(root / RESULT)
        results = gradescope_results(result, bundle.assignment.manifest.hidden_results)
    except Exception:
        traceback.print_exc()
        row = {"name": "Grader fault", "status": "failed", "output": GRADER_FAULT}
        _write(root, {"score": 0, "output": GRADER_FAULT, "tests": [row]})
        return
    _write(root, results)
    try:
        _run_otter(root)
    except (OSError, subprocess.SubprocessError):
        traceback.print_exc()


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
    tests += [
        {"name": name, "output": text, "output_format": "text", "visibility": "visible"}
        for name, text in written_rows(result).items()
    ]
    return {
        "score": result.score,
        "output": summary_of(result),
        "output_format": "text",
        "tests": tests,
        "extra_data": {"protections": result.protections},
    }


def _write(root: Path, results: dict[str, Any]) -> None:
    text = json.dumps(results | {"stdout_visibility": "hidden"}, indent=1)
    write_atomically(root / "results" / "results.json", text)


def _run_otter(root: Path) -> None:
    """For the one file that ``otter grade`` collects. It comes last, so its memory is not added.

    Otter gets a folder of its own. There it cannot replace our results with its version of them,
    and it finds what it needs: exactly one sound file, and metadata that it can parse.
    """
    with tempfile.TemporaryDirectory(prefix="headwork-otter-", ignore_cleanup_errors=True) as name:
        stage = Path(name)
        (stage / "source").symlink_to(root.resolve() / "source")
        write_atomically(stage / "submission" / BLANK, "")
        write_atomically(stage / "submission_metadata.json", "{}")
        write_atomically(stage / RESULT, (root / RESULT).read_bytes())
        command = [sys.executable, "-P", "-c", _OTTER, str(ENGINE.parent), name]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as otter:
            try:
                otter.wait(OTTER_SECONDS)
            except subprocess.TimeoutExpired:
                kill_tree(otter.pid)
                raise
        shutil.copyfile(stage / OTTERS_RESULT, root / OTTERS_RESULT)
