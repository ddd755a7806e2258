"""Options and small services that several commands share."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    from rich.console import Console

    from headwork.course import Course

T = TypeVar("T")
MAX_DEFAULT_JOBS = 8

CourseOption = Annotated[
    Path | None,
    typer.Option("--course", metavar="DIR", help="A course folder, in place of the built-in one."),
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="An assignment, such as attention.")]
Names = Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Default: all.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Processes at once. Default: one a core.")]
Seed = Annotated[
    int | None, typer.Option(min=0, max=2**53, help="Seed of the tests' inputs. Default: random.")
]


def course_for(context: typer.Context, folder: Path | None) -> "Course":
    """``--course`` may stand before the command or after it."""
    from headwork.course import find_course

    return find_course(folder or context.obj)


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_DEFAULT_JOBS)


def console() -> "Console":
    """Users' text is printed as it is, never as markup."""
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def track(results: Iterable[T], label: str, length: int) -> Iterator[T]:
    """A progress bar on a terminal; in a log, a line at each quarter of a long job."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    screen = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
        for done, result in enumerate(bar.track(results, length, description=label), 1):
            if not screen.is_terminal and length >= 100 and done % (length // 4) == 0:
                screen.print(f"{label} {done}/{length}", highlight=False)
            yield result
