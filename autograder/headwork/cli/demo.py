"""``headwork demo``: the whole path, on a generated class."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from headwork.cli.common import CourseOption, console, course_for, default_jobs, track
from headwork.cli.staff import say, show_outcome

SEED, GENERATED = 7, 20


def demo(
    context: typer.Context,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")] = Path(
        "demo"
    ),
    course: CourseOption = None,
) -> None:
    """Build an assignment, grade a generated class with its bundle, and show the grades."""
    from headwork.audit.samples import generated_submissions
    from headwork.batch.folder import require_ours, settle
    from headwork.batch.run import grade_class
    from headwork.files import write_atomically
    from headwork.platforms.bundle import unpacked_bundle
    from headwork.release.build import build
    from headwork.release.starter import notebook_of
    from headwork.reports.wording import as_text

    found = course_for(context, course)
    assignment = next(iter(found.assignments.values()))
    require_ours(out)
    settle(out, assignment.name, SEED, None, say)  # marks the folder as ours, before it fills
    built = build(found, assignment, out, SEED, run_zips=False)  # the class below does
    say(f"Built {built / 'student.zip'} and {built / 'autograder.zip'}.")

    generated = itertools.islice(generated_submissions(assignment, SEED), GENERATED)
    complete = assignment.solution.only(assignment.solution.exercises)
    last = list(assignment.exercises)[-1]
    files = {f"generated-{number:02}.py": source for number, source in enumerate(generated, 1)} | {
        "a-notebook.ipynb": notebook_of(assignment, complete),
        "the-starter.py": assignment.starter,
        "a-syntax-error.py": complete.replace(f" {last}(", f" {last}((", 1),
        "an-empty-file.py": "",
    }
    for name, text in files.items():
        write_atomically(out / "class" / name, text)

    with unpacked_bundle(built / "autograder.zip") as bundle:
        outcome = grade_class(
            bundle.assignment,
            out / "class",
            out,
            seed=bundle.label.seed,
            jobs=default_jobs(),
            say=say,
            track=track,
        )
    show_outcome(outcome, out, table_up_to=len(files))

    diagnosed = [(r, e) for r in outcome.results for e in r.exercises if e.diagnosis]
    if diagnosed:
        result, exercise = max(diagnosed, key=lambda pair: pair[1].max_score)
        say(f"\nFrom the feedback for {result.student}, on {exercise.name}:")
        console().print(
            as_text(exercise.tests, exercise.diagnosis).partition("\n\n")[2], style="cyan"
        )
    say(f"\nOpen the class report: {(out / 'report.html').resolve().as_uri()}")
