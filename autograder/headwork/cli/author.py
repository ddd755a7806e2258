"""Commands for those who write or adapt a course."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headwork.cli.common import CourseOption, Jobs, Names, course_for, default_jobs, track
from headwork.startup import importing_torch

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
    strict: Annotated[bool, typer.Option("--strict", help="Fail for advice too.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Rerun what has not changed.")] = False,
) -> None:
    """Measure the tests' strength. Exits 1 if a grade would be wrong or an answer would leak."""
    found = course_for(context, course)
    assignments = found.select(names)

    with importing_torch():
        from headwork.audit import run
        from headwork.draft.proposals import Proposer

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
            strict=strict,
            fresh=fresh,
            proposer=Proposer,
        )
        _show(report, whole=mutants and not exercise)
        fit &= not report.problems
    raise typer.Exit(0 if fit else 1)


def _show(report: "Audit", whole: bool) -> None:
    from headwork.checks.bounds import FALSE_ALARM

    verdict = "fit to hand out" if whole else "no problems in the part that was audited"
    kinds = ", ".join(f"{count} {kind}" for kind, count in report.mutants.most_common())
    costs = (
        f"{words} {' to '.join(dict.fromkeys(f'{end(shares):.0%}' for end in (min, max)))}"
        for words, shares in report.small_faults.items()
    )
    rows = {
        "tests": f"{report.public_tests} public, {report.hidden_tests} hidden",
        "correct": f"the solution and {report.alternatives} alternatives",
        "wrong": f"{report.mistakes} known mistakes, {report.breaches} breaches of the contract",
        "restyled": report.restyled
        and f"{report.restyled} of the breaches, each a known mistake in another style",
        "small faults": ", ".join(costs) + " of an exercise" * bool(report.small_faults),
        "mutants": kinds and f"{report.mutants.total()}: {kinds}",
        "": ", ".join(f"{count} {outcome}" for outcome, count in sorted(report.outcomes.items())),
        "seeds": str(report.seeds),
        "bad luck": report.bounds
        and f"{report.bounds} statistical bounds × {FALSE_ALARM:g} = at most "
        f"{report.bounds * FALSE_ALARM:.2g} that a correct submission fails",
        "unchanged": report.unchanged
        and f"{report.unchanged} of {report.trials} trials, which were not run again",
    }
    lines = [f"{report.assignment}: {'NOT fit to hand out' if report.problems else verdict}"]
    lines += [f"  {label:<14}{text}" for label, text in rows.items() if text]
    lines += [f"  ✗ {problem}" for problem in sorted(report.problems)]
    if report.advice:
        lines += ["  Advice, which --strict demands:", *(f"  · {each}" for each in report.advice)]
    if report.proposals:
        lines += ["", "Add each of these to test_public.py, if its input is within the contract."]
        lines += ["If it is not, list the mutant as equivalent."]
    for test, mutants in report.proposals.items():
        lines += ["", *(f"# Catches {name}" for name in mutants), test]
    print(*lines, "", sep="\n", flush=True)


def starters(
    context: typer.Context,
    names: Names = None,
    check: Annotated[bool, typer.Option("--check", help="Only say whether any is stale.")] = False,
    course: CourseOption = None,
) -> None:
    """Generate starter/ from the solutions, and write the points into the handouts' headings."""
    from headwork.files import write_atomically
    from headwork.release.scaffold import refresh_headings
    from headwork.release.starter import starter_files

    found = course_for(context, course)
    stale = False
    for assignment in found.select(names):
        if not check and (handout := refresh_headings(assignment)):
            print(f"Wrote {handout}")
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


def new(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as llama, or 10_llama.")],
    course: CourseOption = None,
    solution: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draft it from this Python file.")
    ] = None,
) -> None:
    """Start an assignment, in this course or else in this folder: an example, or your solution."""
    from headwork.course.folders import course_around
    from headwork.release.scaffold import folders_for, new_assignment, title_of, without_number

    around = course_around(Path.cwd())
    root = course or context.obj or (around.root if around else Path())
    wish, name = name, without_number(name)
    if solution is None:
        public, private = new_assignment(root, wish)
        print(f"Wrote {public} (what students see)\nand {private} (staff only).")
        print(f"Replace the example exercise with your own, then run: headwork audit {name}")
        return
    public, private = folders_for(root, wish)

    from headwork.draft.files import draft
    from headwork.files import write_atomically

    drafted = draft(solution, title_of(name))
    files: dict[Path, str | bytes] = {
        private / f"{name}.py": drafted.solution,
        **{public / place: data for place, data in drafted.helpers.items()},
        public / "test_public.py": drafted.tests,
        public / "assignment.toml": drafted.manifest,
    }
    for path, data in files.items():
        write_atomically(path, data)
        print(f"Wrote {path}")
    print("Tests:", ", ".join(f"{count} of {each}" for each, count in drafted.counts.items()))
    print(*(f"  · {note}\n" for note in drafted.notes), sep="", end="")
    print(f"The inputs are guesses, so read the tests. Then run: headwork audit {name}")


COMMANDS: dict[str, Callable[..., None]] = {
    "audit": audit,
    "init": init,
    "new": new,
    "starters": starters,
}
