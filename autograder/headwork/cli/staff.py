"""Commands for those who hand out an assignment and grade it."""

import contextlib
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headwork.cli.common import (
    CourseOption,
    Jobs,
    Name,
    Names,
    Seed,
    course_for,
    default_jobs,
    track,
)
from headwork.errors import UserError
from headwork.startup import importing_torch

if TYPE_CHECKING:
    from headwork.batch.run import Outcome
    from headwork.platforms.bundle import Bundle
    from headwork.result import Result

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")]


def build(
    context: typer.Context,
    out: Out,
    names: Names = None,
    seed: Seed = None,
    image: Annotated[str | None, typer.Option(help="The Docker image for PrairieLearn.")] = None,
    course: CourseOption = None,
    verify: Annotated[bool, typer.Option(help="Run the solution in both zips.")] = True,
    workflow: Annotated[
        bool, typer.Option("--workflow", help="Add a GitHub workflow that runs check at each push.")
    ] = False,
) -> None:
    """Write student.zip, autograder.zip and a PrairieLearn question for each assignment."""
    found = course_for(context, course)
    assignments = found.select(names)
    seed = secrets.randbelow(2**31) if seed is None else seed

    with importing_torch():
        from headwork.release import build as release

    for assignment in assignments:
        folder = release.build(
            found, assignment, out, seed, image, run_zips=verify, workflow=workflow, say=say
        )
        print(f"{assignment.name}: {assignment.points:g} points, seed {seed}")
        if verify:
            print("  The solution scores in full in both zips.")
        print(f"  {folder / 'student.zip'}      for the students")
        print(f"  {folder / 'autograder.zip'}   for Gradescope or Otter; it holds the solution")
        print(f"  {folder / 'prairielearn'}     a question folder; it holds the solution")


def grade(
    context: typer.Context,
    name: Name,
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="One submission, a folder, a zip or a .tar.gz.")
    ],
    out: Out,
    jobs: Jobs = None,
    seed: Seed = None,
    gradebook: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The platform's CSV or .xlsx, to fill in.")
    ] = None,
    column: Annotated[str | None, typer.Option(help="Its column for this assignment.")] = None,
    overrides: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table: student, points, comment.")
    ] = None,
    bundle: Annotated[Path | None, typer.Option(help="Grade as this autograder.zip does.")] = None,
    course: CourseOption = None,
    out_of: Annotated[
        float | None,
        typer.Option(metavar="N", help="The column's points, if the gradebook does not say."),
    ] = None,
    roster: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of names, ids and groups.")
    ] = None,
    layout: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="How to read PATH: canvas, moodle, blackboard, gradescope, classroom (GitHub's), "
            "plain (an entry for each student) or one (one submission). Default: decided from "
            "its entries.",
        ),
    ] = None,
    times: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table: student, submitted.")
    ] = None,
    deadline: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Grade each repository's last commit before this."),
    ] = None,
    never_lower: Annotated[
        bool | None,
        typer.Option(
            "--never-lower/--may-lower",
            help="Whether a regrade may lower a score. The folder remembers it.",
            show_default=False,
        ),
    ] = None,
    marks: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A filled-in to-mark.csv. Give one for each marker."),
    ] = None,
    more_marks: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="Further files for --marks.")
    ] = None,
) -> None:
    """Grade one submission or a whole class. Run it again to resume or to regrade what changed."""
    from headwork.batch.run import grade_class
    from headwork.platforms.bundle import unpacked_bundle

    with contextlib.ExitStack() as stack:
        if bundle:
            opened = stack.enter_context(unpacked_bundle(bundle))
            check_bundle(opened, bundle, name, seed)
            assignment, seed = opened.assignment, opened.label.seed
        else:
            assignment = course_for(context, course).assignment(name)
        try:
            outcome = grade_class(
                assignment,
                path,
                out,
                seed=seed,
                jobs=jobs or default_jobs(),
                overrides=overrides,
                gradebook=gradebook,
                column=column,
                out_of=out_of,
                roster=roster,
                layout=layout,
                times=times,
                deadline=deadline,
                never_lower=never_lower,
                marks=with_more("--marks", marks, more_marks),
                secrets=[bundle] if bundle else [],
                say=say,
                track=track,
            )
        except KeyboardInterrupt:
            say("Stopped. Finished results are saved; run the same command to go on.")
            raise typer.Exit(130) from None
    show_outcome(outcome, out)
    raise typer.Exit(int(any(result.faulty for result in outcome.results)))


def with_more(option: str, given: list[Path] | None, more: list[Path] | None) -> list[Path]:
    """A shell turns ``--marks ta*.csv`` into one option and some arguments."""
    if more and not given:
        raise UserError(
            f"{more[0]} is one argument too many; put quotes around a path with spaces, "
            f"or {option} before it."
        )
    return [*(given or ()), *(more or ())]


def say(text: str) -> None:
    from headwork.reports.direction import for_terminal

    print(for_terminal(text), flush=True)


def show_outcome(outcome: "Outcome", out: Path, table_up_to: int = 12) -> None:
    from headwork.batch.publish import listed, warnings_for

    results = outcome.results
    if len(results) <= table_up_to:
        labels = [_label(result) for result in results]
        width = max(map(len, labels))
        for label, result in zip(labels, results, strict=True):
            score = _score(result)
            lost = [f"{e.name} ({e.mistake or e.status})" for e in result.exercises if not e.passed]
            detail = ", ".join(lost[:2]) + (f" and {len(lost) - 2} more" if lost[2:] else "")
            say(f"  {label:<{width}}  {score}  {detail if result.file else ''}".rstrip())
            for note in result.notes:
                say(f"  {'':<{width}}    {note}")
    partial = any(result.pending for result in results)
    total = sum(result.exercises_score if partial else result.score for result in results)
    mean = f"{total / len(results):.1f}{' for the exercises' * partial}"
    unchanged = len(results) - outcome.graded
    say(f"{outcome.graded} graded, {unchanged} unchanged. Mean {mean}. Seed {results[0].seed}.")
    for warning in warnings_for(results):
        say(warning)
    say(f"Wrote {out / 'grades.csv'}, {out / 'report.html'} and {out / 'feedback'}.")
    _show_changes(outcome, out)
    if returned := outcome.returned:
        say(f"Wrote {out / 'feedback.zip'}, with {returned.pages} pages, for the platform.")
        if returned.left_out:
            say(f"  Left out (no final score, or no file to reply to): {listed(returned.left_out)}")
    if partial:
        say(
            f"There are written answers to mark. Read them in the report, type their points into "
            f"{out / 'to-mark.csv'}, and run this again; pass copies of it with --marks."
        )
        for copy in sorted(out.glob("to-mark?*")):  # a spreadsheet's "Save as" leaves one here
            if copy.name != "to-mark.csv":
                say(f"  {copy} is read only when you pass it.")
    if filled := outcome.gradebook:
        say(
            f"Wrote {out / 'gradebook.csv'}, with {filled.written} scores out of {filled.out_of:g} "
            f"in {'the new column' if filled.added else 'the column'} {filled.heading!r}."
        )
        if (most := results[0].max_score) not in (0, filled.out_of):
            factor = filled.out_of / most
            say(f"  The assignment is out of {most:g}, so they were scaled by {factor:.4g}.")
        for label, names in (
            ("Pending (an answer is still to be marked; left as they were)", filled.pending),
            ("Missing (in the gradebook, with no submission; left as they were)", filled.missing),
            ("Unmatched (graded, but not found in the gradebook)", filled.unmatched),
            ("Excused (left as they were)", filled.excused),
        ):
            if names:
                say(f"  {label}: {listed(names, len(names))}")
        if filled.changed:
            say("  Changed (these cells were already filled):")
        for who, old, new in filled.changed:
            say(f"    {who}: from {old} to {new}")


def _show_changes(outcome: "Outcome", out: Path, most: int = 10) -> None:
    from headwork.reports.wording import counted

    changes = outcome.changes
    moved = {who: (old, new) for who, (old, new) in changes.totals.items() if old != new}
    fell = sum(new < old for old, new in moved.values())
    if changes.rows:
        states = {"final": changes.finished, "pending": changes.reopened}
        final = "".join(f", and {count} became {word}" for word, count in states.items() if count)
        rose = counted(len(moved) - fell, "score")
        say(
            f"Since the last run, {rose} rose and {fell} fell{final}. "
            f"See {out / 'changes.csv'}; the earlier results are in {changes.kept_in}."
        )
    elif changes.compared:
        say("No score has changed since the last run.")
    by_change = sorted(moved.items(), key=lambda item: item[1][1] - item[1][0])
    for who, (old, new) in by_change[:most]:
        say(
            f"  {who}: {old:g} → {new:g}{', apart from pending answers' * (who in changes.partial)}"
        )
    if by_change[most:]:
        say(f"  and {len(by_change) - most} more")
    if kept := sum(result.kept > 0 for result in outcome.results):
        say(f"--never-lower holds up {counted(kept, 'score')}; --may-lower ends that.")
    elif changes.lowered:
        say("To keep the higher scores, run this again with --never-lower.")


def _score(result: "Result") -> str:
    if result.faulty:
        return "grader fault"
    score = "pending" if result.pending else f"{result.score:g}"
    return f"{score:>{7 if result.questions else 6}} / {result.max_score:g}"


def _label(result: "Result") -> str:
    """Blackboard knows a student by a user name, which tells a reader little."""
    known = not result.name or result.name in result.student
    return result.student if known else f"{result.name} ({result.student})"


def check_bundle(bundle: "Bundle", path: Path, name: str, seed: int | None) -> None:
    import importlib.metadata

    from headwork import __version__

    label = bundle.label
    if name != label.assignment:
        raise UserError(f"{path} grades {label.assignment}, not {name}; pass the right bundle.")
    if seed not in (None, label.seed):
        raise UserError(f"{path} has its own seed; leave out --seed.")
    built = f"Headwork {label.version} and torch {label.torch.partition('+')[0]}"
    here = (
        f"Headwork {__version__} and torch {importlib.metadata.version('torch').partition('+')[0]}"
    )
    if built != here:
        say(f"{path} was built with {built}, and this is {here}; a score could differ.")


COMMANDS: dict[str, Callable[..., None]] = {"build": build, "grade": grade}
