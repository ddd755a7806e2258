"""``headwork term``: lateness and totals."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from headwork.cli.staff import Out, say


def term(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The term's due dates and rules, in TOML.")
    ],
    out: Out,
    gradebook: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The platform's CSV or .xlsx, to fill in.")
    ] = None,
) -> None:
    """Add up a term: late days, slip days, extensions and each student's total."""
    from headwork.term.run import run_term

    run_term(file, out, gradebook, say)


COMMANDS: dict[str, Callable[..., None]] = {"term": term}
