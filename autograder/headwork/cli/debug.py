"""``headwork debug``: a student's failing test, in the debugger."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from headwork.cli.common import CourseOption, course_for
from headwork.cli.staff import check_bundle, say
from headwork.errors import UserError


def debug(
    context: typer.Context,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The folder that grade wrote.")],
    student: Annotated[
        str, typer.Argument(metavar="STUDENT", help="As in grades.csv, or an id or a name.")
    ],
    exercise: Annotated[
        str | None, typer.Argument(metavar="[EXERCISE]", help="Default: the first that fails.")
    ] = None,
    test: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A failing test. Default: the feedback's first."),
    ] = None,
    bundle: Annotated[Path | None, typer.Option(help="The autograder.zip that graded it.")] = None,
    course: CourseOption = None,
) -> None:
    """Run a student's failing test again, and stop in the debugger in their code."""
    from headwork.debug import choice
    from headwork.debug.stored import find_student
    from headwork.sandbox.launcher import Launcher

    stored = find_student(out, student)
    result = stored.result
    if result.faulty or not result.file:
        cause = " ".join(result.notes).rstrip(".") or "the grader failed"
        raise UserError(f"{result.student} has no graded code to debug ({cause}).")
    if not (failed := choice.choose_exercise(result, exercise, test)):
        say(choice.nothing_fails(result, exercise))
        return
    verdict = choice.choose_test(failed, test)
    with contextlib.ExitStack() as stack:
        if bundle:
            from headwork.platforms.bundle import unpacked_bundle

            opened = stack.enter_context(unpacked_bundle(bundle))
            check_bundle(opened, bundle, result.assignment, None)
            assignment = opened.assignment
        else:
            assignment = course_for(context, course).assignment(result.assignment)
        launcher = stack.enter_context(contextlib.closing(Launcher(assignment.manifest.preload)))

        from headwork.debug import run

        secrets = [out, *filter(None, [bundle])]
        try:
            reached = run.debug(assignment, stored, failed, verdict, launcher, secrets, say)
        except KeyboardInterrupt:
            say("Stopped.")
            raise typer.Exit(130) from None
    raise typer.Exit(0 if reached else 1)


COMMANDS: dict[str, Callable[..., None]] = {"debug": debug}
