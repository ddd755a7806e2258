"""The Otter plugin. Otter's kernel is given an empty notebook, and Headwork does the grading."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import nbformat
from otter.plugins import AbstractOtterPlugin
from otter.test_files import ExceptionTestFile, TestCase, TestCaseResult

from headwork.platforms.bundle import FOLDER, IN_OTTER_ZIP
from headwork.platforms.rows import rows_of, summary_of
from headwork.result import Result, load_result

HANDED_IN, RESULT = "handed_in", "results/headwork.json"
# In a new process, so that the bundle's own engine grades even where another is installed.
_GRADE = """
import sys
from pathlib import Path
bundle, submission, output = map(Path, sys.argv[1:])
sys.path.insert(0, str(bundle))
from headwork.platforms.bundle import open_bundle
from headwork.result import save_result
save_result(open_bundle(bundle).grade(submission), output)
"""


def put_aside(root: Path, keep: tuple[str, ...] = ()) -> None:
    """Move the student's files out of Otter's way. It would unpickle a ``.OTTER_LOG``."""
    aside = root / HANDED_IN
    aside.mkdir()
    for path in list((root / "submission").iterdir()):
        if path.name not in keep:
            shutil.move(path, aside / path.name)


class HeadworkPlugin(AbstractOtterPlugin):  # type: ignore[misc]
    @property
    def root(self) -> Path:
        return Path(self.submission_path).parents[1]

    def before_grading(self, config: Any) -> None:
        # Otter has copied the bundle, hidden tests and all, in among the student's files.
        shutil.rmtree(self.root / "submission" / FOLDER, ignore_errors=True)
        if not (self.root / HANDED_IN).exists():
            put_aside(self.root, keep=("tests", "__init__.py"))
        Path(self.submission_path).write_text(nbformat.writes(nbformat.v4.new_notebook()))
        # Without Landlock, file modes are all that keep an unprivileged process out.
        for folder in ("source", "results"):
            (self.root / folder).chmod(0o700)

    def before_execution(self, submission: Any) -> Any:
        return nbformat.v4.new_notebook()

    def after_grading(self, results: Any) -> None:
        paths = self.root / "source" / IN_OTTER_ZIP, self.root / HANDED_IN, self.root / RESULT
        subprocess.run([sys.executable, "-P", "-c", _GRADE, *paths], check=True, cwd=self.root)
        result = load_result(self.root / RESULT)
        results.clear_results()
        results.results.update(_test_files(result))
        results.set_output(summary_of(result))


def _test_files(result: Result) -> dict[str, Any]:
    """Otter's stock classes only, because ``otter grade`` unpickles them on the host."""
    rows, files = rows_of(result), {}
    for exercise in result.exercises:
        outcomes = []
        for row in (row for row in rows if row.exercise == exercise.name):
            caveat = None if row.hidden else "This covers the public tests only."
            case = TestCase(row.name, None, row.hidden, row.max_score, caveat, None)
            outcomes.append(TestCaseResult(case, row.text, row.passed))
        cases = [outcome.test_case for outcome in outcomes]
        file = ExceptionTestFile(exercise.name, exercise.name, cases, all_or_nothing=False)
        file.test_case_results = outcomes
        file.update_score(exercise.score)
        files[exercise.name] = file
    return files
