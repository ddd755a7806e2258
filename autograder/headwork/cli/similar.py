"""``headwork similar``: pairs of submissions for a person to compare."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headwork.cli.common import CourseOption, course_for
from headwork.cli.staff import say, with_more
from headwork.errors import UserError

if TYPE_CHECKING:
    from headwork.course import Assignment
    from headwork.similar.run import Outcome

PRINTED = 10


def similar(
    context: typer.Context,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The folder that grade wrote.")],
    earlier: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="An earlier term's folder of grades. May be repeated."),
    ] = None,
    roster: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of groups whose members each handed in a file."),
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="Pairs on the page.")] = 50,
    bundle: Annotated[
        Path | None, typer.Option(help="Take the starter and solution from this autograder.zip.")
    ] = None,
    course: CourseOption = None,
    more_earlier: Annotated[
        list[Path] | None, typer.Argument(metavar="DIR", help="Further folders for --earlier.")
    ] = None,
) -> None:
    """List the submissions that resemble each other, a solution or an earlier term's.

    It is for a person to read, and changes no score.
    """
    from headwork.platforms.bundle import unpacked_bundle
    from headwork.similar.run import find_similar

    def assignment_named(name: str) -> "Assignment":
        if bundle:
            opened = stack.enter_context(unpacked_bundle(bundle))
            found = {opened.assignment.name: opened.assignment}
        else:
            found = course_for(context, course).assignments
        if name not in found:
            raise UserError(
                f"{out} holds the grades for {name}, which is not in {bundle or 'this course'}; "
                f"pass the --course or --bundle that it was graded with."
            )
        return found[name]

    with contextlib.ExitStack() as stack:
        earlier = with_more("--earlier", earlier, more_earlier)
        outcome = find_similar(out, assignment_named, earlier=earlier, roster=roster, top=top)
    _show(outcome, out)


def _show(outcome: "Outcome", out: Path) -> None:
    from headwork.reports.wording import counted
    from headwork.similar.publish import PAGE, TABLE

    pairs = outcome.comparison.pairs
    say(outcome.summary)
    for pair in pairs[:PRINTED]:
        say(f"  {pair.score:.2f}  {pair.a.label} and {pair.b.label}")
    for warning in outcome.warnings:
        say(warning)
    say(f"Wrote {out / TABLE}, with {counted(len(pairs), 'pair')}, and {out / PAGE}.")
    if pairs:
        say("A score is no proof: read the code. No grade was changed.")


COMMANDS: dict[str, Callable[..., None]] = {"similar": similar}
