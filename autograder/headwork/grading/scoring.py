"""From what the tests found to points and a status."""

from collections.abc import Sequence

from msgspec.structs import replace

from headwork.course import Exercise
from headwork.grading.examiner import Finding
from headwork.grading.sitting import Sitting
from headwork.result import ExerciseResult, Status, Verdict

_GRAVEST_FIRST = (Status.GRADER_FAULT, Status.FORBIDDEN, Status.OUT_OF_TIME, Status.OUT_OF_MEMORY)


def score(exercise: Exercise, sitting: Sitting) -> ExerciseResult:
    findings = sitting.findings
    status = _status(sitting)
    per_weight = exercise.points / sum(finding.case.mark.weight for finding in findings)
    verdicts = tuple(_verdict(finding, findings, per_weight) for finding in findings)
    earned = round(sum(verdict.score for verdict in verdicts), 2)
    diagnosis = sitting.diagnosis
    sketch = next((finding.sketch for finding in findings if finding.sketch), None)
    return ExerciseResult(
        name=exercise.name,
        score=exercise.points if status is Status.PASSED else earned,
        max_score=exercise.points,
        status=status,
        diagnosis=f"{diagnosis.evidence} {diagnosis.text}".strip() if diagnosis else None,
        mistake=diagnosis.mistake if diagnosis else None,
        fingerprint=sketch if status in (Status.FAILED, Status.CRASHED) else None,
        tests=verdicts,
    )


def without_student_data(result: ExerciseResult, sitting: Sitting) -> ExerciseResult:
    """Only our verdicts and our words: this process had reference code that it could quote."""
    return replace(
        result,
        diagnosis=sitting.diagnosis.text if sitting.diagnosis else None,
        fingerprint=None,
        tests=tuple(replace(test, evidence="", printed="") for test in result.tests),
    )


def _verdict(finding: Finding, findings: Sequence[Finding], per_weight: float) -> Verdict:
    case = finding.case
    # A public test's points are shown early, so no hidden test may decide them.
    peers = [other for other in findings if case.hidden or not other.case.hidden]
    real_values = any(other.passed and not other.case.mark.supporting for other in peers)
    cheated = any(other.status is Status.FORBIDDEN for other in peers)
    points = case.mark.weight * per_weight
    return Verdict(
        name=case.name,
        label=case.label,
        hidden=case.hidden,
        status=finding.status,
        score=round(points, 6) if finding.passed and real_values and not cheated else 0.0,
        max_score=round(points, 6),
        evidence=finding.evidence,
        printed="" if case.hidden else finding.printed,
    )


def _status(sitting: Sitting) -> Status:
    seen = {finding.status for finding in sitting.findings}
    if grave := [status for status in _GRAVEST_FIRST if status in seen]:
        return grave[0]
    if sitting.untouched:
        return Status.NOT_STARTED
    if seen == {Status.PASSED}:
        return Status.PASSED
    values = {f.status for f in sitting.findings if not f.case.mark.supporting}
    return Status.CRASHED if values == {Status.CRASHED} else Status.FAILED
