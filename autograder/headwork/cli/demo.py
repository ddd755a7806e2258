"""``headwork demo``: the whole path, on a generated class."""

import itertools
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headwork.cli.common import CourseOption, console, course_for, default_jobs, track
from headwork.cli.staff import say, show_outcome
from headwork.startup import importing_torch

if TYPE_CHECKING:
    from headwork.course import Assignment

SEED, GENERATED = 7, 12
FIRST_DUE, WEEK = datetime(2027, 1, 20, 23, 59), timedelta(days=7)
HOURS_LATE = (-30, -2, 5, -0.1, 29, -50, 0.1, 75, -7)
TERM = """format = 1
title = "A generated term"
timezone = "America/Los_Angeles"
extensions = "extensions.csv"

[late]
per_day = 0.1
slip_days = 2
grace_minutes = 10
"""


def demo(
    context: typer.Context,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")] = Path(
        "demo"
    ),
    course: CourseOption = None,
) -> None:
    """Build an assignment, grade a generated class with its bundle, and add up a term."""
    from headwork.batch.folder import require_ours, settle
    from headwork.batch.run import grade_class
    from headwork.files import write_atomically
    from headwork.platforms.bundle import unpacked_bundle
    from headwork.release.starter import notebook_of
    from headwork.reports.wording import as_text

    with importing_torch():
        from headwork.release.build import build

    found = course_for(context, course)
    assignment, *later = found.assignments.values()
    require_ours(out)
    settle(out, assignment.name, SEED, None, say)  # marks the folder as ours, before it fills
    built = build(found, assignment, out, SEED, run_zips=False)  # the class below does
    say(f"Built {built / 'student.zip'} and {built / 'autograder.zip'}.")

    complete = assignment.solution.only(assignment.solution.exercises)
    last = list(assignment.exercises)[-1]
    files = _generated(assignment) | {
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
            times=_times(out / "times.csv", files, FIRST_DUE),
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
    say("")
    _term(out, assignment, later[:1], list(files))
    say(f"\nOpen the class report: {(out / 'report.html').resolve().as_uri()}")
    say(f"And the term's page:   {(out / 'term/term.html').resolve().as_uri()}")


def _generated(assignment: "Assignment") -> dict[str, str]:
    from headwork.audit.samples import generated_submissions

    sources = itertools.islice(generated_submissions(assignment, SEED), GENERATED)
    return {f"generated-{number:02}.py": source for number, source in enumerate(sources, 1)}


def _times(path: Path, files: Iterable[str], due: datetime) -> Path:
    from headwork.files import write_atomically

    rows = [
        f"{Path(file).stem},{due + timedelta(hours=hours)}\n"
        for file, hours in zip(files, itertools.cycle(HOURS_LATE))
    ]
    write_atomically(path, "".join(["student,submitted\n", *rows]))
    return path


def _term(out: Path, first: "Assignment", later: Sequence["Assignment"], files: list[str]) -> None:
    from headwork.batch.run import grade_class
    from headwork.files import write_atomically
    from headwork.term.run import run_term

    tables = [(first.name, FIRST_DUE, ".")]
    for weeks, assignment in enumerate(later, 1):
        folder, due, work = out / assignment.name, FIRST_DUE + weeks * WEEK, _generated(assignment)
        for name, text in work.items():
            write_atomically(folder / "class" / name, text)
        times = _times(folder / "times.csv", reversed(work), due)
        grade_class(
            assignment,
            folder / "class",
            folder / "grades",
            seed=SEED,
            jobs=default_jobs(),
            times=times,
            say=say,
            track=track,
        )
        tables.append((assignment.name, due, f"{assignment.name}/grades"))
    text = TERM + "".join(
        f'\n[[assignments]]\nname = "{name}"\ndue = {due.isoformat()}\ngrades = "{grades}"\n'
        for name, due, grades in tables
    )
    write_atomically(out / "term.toml", text)
    extension = f"{Path(files[4]).stem},{first.name},1"
    write_atomically(out / "extensions.csv", f"student,assignment,days\n{extension}\n")
    run_term(out / "term.toml", out / "term", say=say)
