"""Commands for those who write or adapt a course."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headwork.cli.common import CourseOption, Jobs, Name, Names, course_for, default_jobs, track

if TYPE_CHECKING:
    from headwork.audit.run import Audit


def audit(
    context: typer.Context,
    names: Names = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds to try.")] = 3,
    exercise: Annotated[
        list[str] | None, typer.Option(help="Only this exercise's mistakes and mutants.")
    ] = None,
    mutants: Annotated[bool, typer.Option(help="Try the generated mutants.")] = True,
    jobs: Jobs = None,
    course: CourseOption = None,
) -> None:
    """Measure the tests' strength. Exits 1 unless every assignment is fit to hand out."""
    found = course_for(context, course)
    assignments = found.select(names)

    from headwork.audit import run

    fit = True
    for assignment in assignments:
        report = run.audit(
            found,
            assignment,
            seeds=seeds,
            jobs=jobs or default_jobs(),
            exercises=exercise or (),
            mutants=mutants,
            track=track,
        )
        _show(report, whole=mutants and not exercise)
        fit &= not report.problems
    raise typer.Exit(0 if fit else 1)


def _show(report: "Audit", whole: bool) -> None:
    from headwork.checks.bounds import FALSE_ALARM

    verdict = "fit to hand out" if whole else "no problems in the part that was audited"
    kinds = ", ".join(f"{count} {kind}" for kind, count in report.mutants.most_common())
    rows = {
        "tests": f"{report.public_tests} public, {report.hidden_tests} hidden",
        "correct": f"the solution and {report.alternatives} alternatives",
        "wrong": f"{report.mistakes} known mistakes, {report.breaches} breaches of the contract",
        "restyled": f"{report.restyled} of the breaches, each a known mistake in another style",
        "mutants": f"{report.mutants.total()}: {kinds}" if kinds else "",
        "": ", ".join(f"{count} {outcome}" for outcome, count in sorted(report.outcomes.items())),
        "seeds": str(report.seeds),
        "bad luck": f"{report.bounds} statistical bounds × {FALSE_ALARM:g} = at most "
        f"{report.bounds * FALSE_ALARM:.2g} that a correct submission fails",
    }
    print(f"{report.assignment}: {'NOT fit to hand out' if report.problems else verdict}")
    print(*(f"  {label:<10}{text}" for label, text in rows.items() if text), sep="\n")
    print(*(f"  ✗ {problem}\n" for problem in sorted(report.problems)), sep="", flush=True)


def starters(
    context: typer.Context,
    names: Names = None,
    check: Annotated[bool, typer.Option("--check", help="Only say whether any is stale.")] = False,
    course: CourseOption = None,
) -> None:
    """Generate starter/ from the solutions."""
    from headwork.files import write_atomically
    from headwork.release.starter import starter_files

    found = course_for(context, course)
    stale = False
    for assignment in found.select(names):
        for name, text in starter_files(assignment).items():
            path = found.root / "starter" / assignment.public.name / name
            if not path.is_file() or path.read_bytes() != text.encode():
                stale = True
                print(f"{path} is stale; run headwork starters." if check else f"Wrote {path}")
                if not check:
                    write_atomically(path, text)
    raise typer.Exit(int(check and stale))


def init(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    names: Names = None,
    empty: Annotated[bool, typer.Option("--empty", help="Copy no assignment.")] = False,
    course: CourseOption = None,
) -> None:
    """Copy the course, or some of it, to a folder of your own."""
    from headwork.release.scaffold import copy_course

    found = course_for(context, course)
    chosen = [] if empty else [assignment.name for assignment in found.select(names)]
    copy_course(found, chosen, folder)
    print(f"Started a course in {folder}, with {', '.join(chosen) or 'no assignment yet'}.")
    print("Stand in it, or pass --course. Points and limits are in assignments/*/assignment.toml.")


def new(context: typer.Context, name: Name, course: CourseOption = None) -> None:
    """Start an assignment that already passes the audit, in this course or else in this folder."""
    from headwork.course.folders import course_around
    from headwork.release.scaffold import new_assignment

    around = course_around(Path.cwd())
    public, private = new_assignment(
        course or context.obj or (around.root if around else Path()), name
    )
    print(f"Wrote {public} (what students see)\nand {private} (staff only).")
    print(f"Replace the example exercise with your own, then run: headwork audit {name}")


COMMANDS: dict[str, Callable[..., None]] = {
    "audit": audit,
    "init": init,
    "new": new,
    "starters": starters,
}
