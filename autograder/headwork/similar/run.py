"""``headwork similar`` from start to finish."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from headwork.batch.folder import locked
from headwork.batch.publish import listed
from headwork.course import Assignment
from headwork.errors import UserError
from headwork.reports.wording import counted
from headwork.similar import publish, wording, works
from headwork.similar.pairs import Comparison, compare
from headwork.similar.works import Graded

MOST_STUDENTS = 10_000  # in all terms together, since memory grows with the square


@dataclass(frozen=True)
class Outcome:
    comparison: Comparison
    summary: str
    warnings: list[str]


def find_similar(
    out: Path,
    assignment_named: Callable[[str], Assignment],
    *,
    earlier: Sequence[Path] = (),
    roster: Path | None = None,
    top: int = 50,
) -> Outcome:
    terms = {path.resolve(): path for path in earlier}
    if out.resolve() in terms:
        raise UserError(f"{out} is this term's folder; pass an earlier term's to --earlier.")
    _require_few_enough([out, *terms.values()])
    with locked(out):
        graded = works.read_folder(out)
        assignment = assignment_named(graded[0].result.assignment)
        warnings = list(_doubts(out, graded, assignment))
        fingerprinter = works.fingerprinter_for(assignment)
        current = list(works.submissions(graded, fingerprinter))
        if roster:
            current = works.with_teams(current, roster)
        before: list[works.Work] = []
        for path in terms.values():
            found = works.read_folder(path)
            warnings += _doubts(path, found, assignment)
            before += works.submissions(found, fingerprinter, path.as_posix())
        staff = list(works.solutions(assignment, fingerprinter))
        comparison = compare(current, [*before, *staff], list(assignment.exercises))
        warnings += map(wording.about_crowd, comparison.crowds)
        idle = sum(not works.has_work(each.result) for each in graded)
        summary = wording.summary(len(current), len(before), len(staff), idle)
        publish.write_table(out, comparison.pairs)
        publish.write_page(out, assignment, comparison, summary, warnings, top)
    return Outcome(comparison, summary, warnings)


def _require_few_enough(folders: Sequence[Path]) -> None:
    if (count := sum(len(works.results_in(folder)) for folder in folders)) > MOST_STUDENTS:
        raise UserError(
            f"{listed(list(map(str, folders)))}: {count} students are more than the "
            f"{MOST_STUDENTS} that can be compared; pass fewer terms at a time."
        )


def _doubts(root: Path, graded: Sequence[Graded], assignment: Assignment) -> Iterator[str]:
    """Refuses a folder that cannot be compared, and warns of one that can be only in part."""
    exercises = {exercise.name for each in graded for exercise in each.result.exercises}
    if exercises and exercises.isdisjoint(assignment.exercises):
        raise UserError(
            f"{root} has none of the exercises of {assignment.name} in {assignment.root}; "
            f"check the folder, and the --course or --bundle."
        )
    if extra := sorted(exercises - assignment.exercises.keys()):
        yield (
            f"{root} was graded on {listed(extra)} too, which this course does not grade. If it "
            f"had another starter, pass its --course or --bundle."
        )
    started = [each for each in graded if works.has_work(each.result)]
    lost = [each.result.student for each in started if not each.code.exists()]
    if lost and len(lost) == len(started):
        raise UserError(f"{root / 'code'} is missing or empty; grade into a new folder.")
    if lost:
        yield f"{root / 'code'} lacks the code of {counted(len(lost), 'student')}: {listed(lost)}."
