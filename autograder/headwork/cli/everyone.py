"""The commands that a student release has too."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from headwork import __version__
from headwork.cli.common import CourseOption, Name, console, course_for
from headwork.errors import UserError


class Size(StrEnum):
    tiny = "tiny"
    small = "small"
    full = "full"


def global_options(
    context: typer.Context,
    course: CourseOption = None,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    context.obj = course
    if version:
        print(f"headwork {__version__}")
        raise typer.Exit


def list_assignments(context: typer.Context, course: CourseOption = None) -> None:
    """Show the assignments, their exercises and their points."""
    from headwork.course import Exercise, Question

    assignments = course_for(context, course).assignments.values()
    lines = []
    for assignment in assignments:
        lines.append(
            f"{assignment.name}: {assignment.manifest.title}, {assignment.points:g} points"
        )
        graded: dict[str, Exercise | Question] = {**assignment.exercises, **assignment.questions}
        for name, each in graded.items():
            kinds = {
                "written": name in assignment.questions,
                "extra credit": each.extra_credit,
                "practice": not each.points,
            }
            said = ", ".join(kind for kind in kinds if kinds[kind])
            lines.append(f"  {name:<32}{each.points:>5g}  {said}".rstrip())
        lines.append("")
    print("\n".join(lines).rstrip())


def lab(
    context: typer.Context,
    name: Name,
    file: Annotated[Path | None, typer.Option(help="Your script or notebook.")] = None,
    data: Annotated[Path | None, typer.Option(help="Real data; the handout says which.")] = None,
    out: Annotated[Path | None, typer.Option(help="Default: lab-output/NAME.")] = None,
    size: Annotated[Size, typer.Option(help="Of the model that is trained.")] = Size.small,
    minutes: Annotated[float | None, typer.Option(min=0.001, help="Time to train for.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Steps, in place of a time.")] = None,
    model: Annotated[str | None, typer.Option(help="A pretrained model's folder or name.")] = None,
    device: Annotated[str | None, typer.Option(help="Default: a GPU when there is one.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    course: CourseOption = None,
) -> None:
    """Run your own code on a real model, or train it on real data."""
    from headwork.intake.local import local_work
    from headwork.intake.programs import Work, program_of

    assignment = course_for(context, course).assignment(name)
    if data and not data.exists():
        raise UserError(f"{data} does not exist; check the path given to --data.")
    if file is None:
        mine = assignment.private is None or any(Path().glob(f"{assignment.name}.*py*"))
        file = (Path() if assignment.private else assignment.public) if mine else None
    if file is None:
        print("Running the reference solution; pass --file for another.")
        work = Work(program_of(assignment.solution.source, assignment.solution_path.name))
    else:
        work = local_work(file, assignment.name, assignment.exercises)
    if work.program is None:
        raise UserError(work.notes[0])

    from headwork.labs import Lab
    from headwork.labs.run import pick_device, run_lab

    folder, where = out or Path("lab-output", assignment.name), pick_device(device)
    settings = (folder, data, size.value, minutes, steps, model, where, seed)
    run_lab(assignment, work.program, lambda impl: Lab(impl, *settings, console()))


COMMANDS: dict[str, Callable[..., None]] = {"list": list_assignments, "lab": lab}
