"""From what the tests found to points and a status."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from headwork.course import Exercise
from headwork.grading.exercise_run import ExerciseRun
from headwork.grading.tester import Finding
from headwork.result import ExerciseResult, Status, Verdict

_GRAVEST_FIRST = (Status.GRADER_FAULT, Status.FORBIDDEN, Status.OUT_OF_TIME, Status.OUT_OF_MEMORY)
Attempted = Callable[[Sequence[Finding]], bool]
"""Whether these tests show a real attempt, so that supporting tests count without any other."""


def score(
    exercise: Exercise, sitting: ExerciseRun, attempted: Attempted | None = None
) -> ExerciseResult:
    findings, status = sitting.findings, _status(sitting)
    verdicts = verdicts_of(exercise, findings, attempted)
    sketch = next((finding.sketch for finding in findings if finding.sketch), None)
    return ExerciseResult(
        name=exercise.name,
        score=exercise.scale if status is Status.PASSED else points_of(verdicts),
        max_score=exercise.scale,
        status=status,
        fingerprint=sketch if status in (Status.FAILED, Status.CRASHED) else None,
        tests=verdicts,
    )


def as_counted(result: ExerciseResult, exercise: Exercise) -> ExerciseResult:
    """Practice keeps its verdicts and its feedback, and has no points."""
    if not exercise.points:
        tests = tuple(replace(test, score=0.0, max_score=0.0) for test in result.tests)
        result = replace(result, score=0.0, max_score=0.0, credit=None, tests=tests)
    return replace(result, extra_credit=exercise.extra_credit)


def without_student_data(
    result: ExerciseResult, sitting: ExerciseRun | None = None
) -> ExerciseResult:
    """Only our verdicts and our words: this process had reference code that it could quote."""
    if sitting:
        result = replace(result, diagnosis=sitting.diagnosis.text if sitting.diagnosis else None)
    tests = tuple(replace(test, evidence="", printed="", size=0) for test in result.tests)
    return replace(result, fingerprint=None, tests=tests)


def verdicts_of(
    exercise: Exercise, findings: Sequence[Finding], attempted: Attempted | None = None
) -> tuple[Verdict, ...]:
    per_weight = exercise.scale / sum(finding.case.mark.weight for finding in findings)
    # A public test's points are shown early, so no hidden test may decide them.
    public = [finding for finding in findings if not finding.case.hidden]
    count = {False: _count(public, attempted), True: _count(findings, attempted)}
    return tuple(_verdict(finding, per_weight, count[finding.case.hidden]) for finding in findings)


def points_of(verdicts: Sequence[Verdict]) -> float:
    return round(sum(verdict.score for verdict in verdicts), 2)


def _count(findings: Sequence[Finding], attempted: Attempted | None) -> bool:
    """Whether those of these tests that pass earn their points."""
    passed = [finding for finding in findings if finding.passed]
    if not passed or any(finding.status is Status.FORBIDDEN for finding in findings):
        return False
    real_values = any(not finding.case.mark.supporting for finding in passed)
    return real_values or bool(attempted and attempted(findings))


def _verdict(finding: Finding, per_weight: float, counts: bool) -> Verdict:
    case = finding.case
    points = round(case.mark.weight * per_weight, 6)
    return Verdict(
        name=case.name,
        label=case.label,
        hidden=case.hidden,
        status=finding.status,
        score=points if finding.passed and counts else 0.0,
        max_score=points,
        evidence=finding.evidence,
        printed="" if case.hidden else finding.printed,
        size=finding.size,
    )


def _status(run: ExerciseRun) -> Status:
    seen = {finding.status for finding in run.findings}
    if grave := [status for status in _GRAVEST_FIRST if status in seen]:
        return grave[0]
    if run.untouched:
        return Status.NOT_STARTED
    if seen == {Status.PASSED}:
        return Status.PASSED
    values = {f.status for f in run.findings if not f.case.mark.supporting}
    return Status.CRASHED if values == {Status.CRASHED} else Status.FAILED
