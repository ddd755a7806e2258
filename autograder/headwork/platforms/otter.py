"""The Otter plugin. Otter's kernel is given an empty notebook, and Headwork does the grading."""

import shutil
from pathlib import Path
from typing import Any

import nbformat
from otter.plugins import AbstractOtterPlugin
from otter.test_files import ExceptionTestFile, TestCase, TestCaseResult

from headwork.platforms.bundle import FOLDER
from headwork.platforms.rows import rows_of, summary_of
from headwork.platforms.workdir import HANDED_IN, RESULT, grade_handed_in, put_aside
from headwork.result import Result, load_result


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

    def before_execution(self, submission: Any) -> Any:
        return nbformat.v4.new_notebook()

    def after_grading(self, results: Any) -> None:
        if not (self.root / RESULT).exists():  # the bundle's run_otter.py grades beforehand
            grade_handed_in(self.root)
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
