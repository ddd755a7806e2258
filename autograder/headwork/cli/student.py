"""Commands for a student at work."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headwork.cli.common import CourseOption, console, course_for
from headwork.errors import UserError
from headwork.startup import importing_torch

if TYPE_CHECKING:
    from headwork.result import Result
    from headwork.student.check import Checker
    from headwork.student.workspace import Workspace


def check(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH] [EXERCISE]...", help="Default: all of the work here."),
    ] = None,
    exercise: Annotated[list[str] | None, typer.Option(help="Check only this exercise.")] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Check again at every save.")] = False,
    debug: Annotated[bool, typer.Option("--debug", help="No limits, and live prints.")] = False,
    course: CourseOption = None,
) -> None:
    """Run the public tests. Exits 0 when all pass, else 1."""
    workspace = _workspace(context, course, [*(words or ()), *(exercise or ())])
    if watch:
        with _checker(workspace, debug) as checker, contextlib.suppress(KeyboardInterrupt):
            for verdict in checker.watch(workspace, slips=True):
                console().clear()
                print(verdict) if isinstance(verdict, UserError) else _show(verdict)
                print("\nWatching for saves. Ctrl-C stops.", flush=True)
        return
    work = workspace.read()
    with _checker(workspace, debug) as checker:
        checked = checker.begin(work, workspace.exercises)
        _show(checked.result)
        with contextlib.suppress(KeyboardInterrupt):
            _show_slips(checked.with_slips())
    raise typer.Exit(0 if all(each.passed for each in checked.result.exercises) else 1)


def hint(
    context: typer.Context,
    exercise: Annotated[
        str | None, typer.Argument(metavar="[EXERCISE]", help="Default: the first that fails.")
    ] = None,
    course: CourseOption = None,
) -> None:
    """Reveal the next hint for an exercise."""
    from headwork.student.hints import ALL_PASS, first_failing, hint_text

    if exercise is None:
        workspace = _workspace(context, course, [])
        work = workspace.read()
        with _checker(workspace, debug=False) as checker:
            exercise = first_failing(checker.check(work))
    text = hint_text(course_for(context, course), exercise) if exercise else ALL_PASS
    console().print(text, soft_wrap=False)


def pack(
    context: typer.Context,
    path: Annotated[Path | None, typer.Argument(help="Default: the work in this folder.")] = None,
    course: CourseOption = None,
) -> None:
    """Check your work, and zip it with any helper modules that it imports."""
    from headwork.student import pack as packing

    workspace = _workspace(context, course, [str(path)] if path else [])
    work = workspace.read()
    with _checker(workspace, debug=False) as checker:
        result = checker.check(work)
    target, names = packing.pack(workspace, work)
    _show(result, advice=False)
    for warning in packing.unsaved_warnings(workspace.folder, names):
        console().print(f"! {warning}", style="bold")
    print(packing.upload_advice(result, target, names))


def _workspace(context: typer.Context, course: Path | None, words: list[str]) -> "Workspace":
    from headwork.student.workspace import find_workspace

    return find_workspace(course_for(context, course), words)


@contextlib.contextmanager
def _checker(workspace: "Workspace", debug: bool) -> Iterator["Checker"]:
    from headwork.sandbox.launcher import Launcher

    with contextlib.ExitStack() as stack:
        launcher = None
        if not debug:
            preload = workspace.assignment.manifest.preload
            launcher = stack.enter_context(contextlib.closing(Launcher(preload)))

        with importing_torch():
            from headwork.student.check import Checker

        yield Checker(workspace.assignment, launcher)


def _show(result: "Result", advice: bool = True) -> None:
    from headwork.reports.terminal import check_report

    command = "python -m headwork" if sys.argv[0].endswith("__main__.py") else "headwork"
    screen = console()
    screen.print(check_report(result, command if advice else None, screen.width))
    _show_slips(result)


def _show_slips(result: "Result") -> None:
    from headwork.reports.terminal import slips_report

    screen = console()
    if text := slips_report(result, screen.width):
        screen.print(text)


COMMANDS: dict[str, Callable[..., None]] = {"check": check, "hint": hint, "pack": pack}
