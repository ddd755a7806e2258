"""``update``: a new release, with the student's answers kept."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from headwork.errors import UserError
from headwork.reports.direction import for_terminal


def update(
    source: Annotated[
        Path | None,
        typer.Argument(metavar="NEW_STUDENT_ZIP", help="Or the folder that it was unpacked to."),
    ] = None,
    folder: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder with your work.", show_default="here")
    ] = Path(),
    restore: Annotated[
        bool, typer.Option("--restore", help="Also put back given code that you have changed.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take the last update back.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Even with an older zip or an unsaved notebook.")
    ] = False,
) -> None:
    """Bring in a new release, and keep your answers and a backup."""
    from headwork.student.update import run

    if (source is None) != undo:
        raise UserError("Give either the new student.zip or --undo.")
    lines = run.update(folder, source, restore=restore, force=force) if source else run.undo(folder)
    print(*map(for_terminal, lines), sep="\n")


COMMANDS: dict[str, Callable[..., None]] = {"update": update}
