"""``headwork debug`` from start to finish."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from headwork.course import Assignment
from headwork.debug import choice
from headwork.debug.rerun import Bench, Rerun
from headwork.debug.stored import Stored, read_code
from headwork.debug.terminal import converse
from headwork.errors import UserError
from headwork.grading.grader import Grader
from headwork.result import ExerciseResult, Status, Verdict
from headwork.sandbox.debugger import Turn
from headwork.sandbox.launcher import Launcher
from headwork.sandbox.messages import Debug, Ending
from headwork.sandbox.protections import missing

KEYS = "\npdb: l lists, p NAME prints, n and s step, c continues, restart begins again, q quits."


def debug(
    assignment: Assignment,
    stored: Stored,
    exercise: ExerciseResult,
    test: Verdict,
    launcher: Launcher,
    secrets: Sequence[Path],
    say: Callable[[str], None],
) -> bool:
    """Returns whether the test got into the student's code."""
    result, name = stored.result, exercise.name
    if name not in assignment.exercises:
        raise UserError(
            f"{assignment.name} has no exercise {name} now; pass the --course or --bundle that it "
            f"was graded with, or grade again."
        )
    code = read_code(stored, assignment.exercises)
    grader = Grader(assignment, result.seed, launcher, secrets=secrets)
    for line in (*choice.heading(result, exercise, assignment), _confinement(grader)):
        say(line)
    bench = Bench(grader, code.program, exercise)
    rerun = bench.rerun(test, result)
    finding = rerun.finding
    # The grade's evidence was seen without stand-ins, but only it tells of the limits and loading.
    is_fresh = finding.status in (Status.FAILED, Status.CRASHED) or not test.evidence
    evidence = finding.evidence if is_fresh else test.evidence
    for line in (*choice.account(exercise, test, evidence), *_surprises(rerun), KEYS):
        say(line)
    # Otherwise the staff may call what they like at the prompt.
    forbidden = assignment.forbidden_in(name) if finding.status is Status.FORBIDDEN else ()
    seconds = assignment.seconds_for(name)
    request = Debug(rerun.probe, forbidden, name, rerun.stops(), False, seconds, code.sources)
    while True:
        with contextlib.closing(bench.start()) as runner:
            for earlier in rerun.before:
                runner.run(earlier, assignment.seconds_for(earlier.subject))
            reply = converse(runner, request)
        unreached = reply.ending is Ending.NOT_IMPLEMENTED
        if reply.message != Turn.RESTART and (request.at_once or not unreached):
            break
        request = replace(request, at_once=True)
    if unreached:
        say(f"The test fails before any line of the student's runs, so {name} has nowhere to stop.")
    elif reply.message != Turn.QUIT:
        say(reply.message or "The test has ended.")
    return not unreached


def _confinement(grader: Grader) -> str:
    """A process says what holds before it is given any of the student's code."""
    assert grader.supply
    with contextlib.closing(grader.supply.take()) as process:
        absent = missing(process.protections)
    if not absent:
        return "The student's code is confined, as in grading."
    return (
        f"Not confined: this system lacks these protections: {', '.join(absent)}. The student's "
        f"code is about to run with your rights; if you do not trust it, use a Linux machine."
    )


def _surprises(rerun: Rerun) -> list[str]:
    if rerun.finding.passed:
        return [
            "This test passes now. The tests may have changed since, or the code may depend on "
            "time or chance."
        ]
    return ["It passes alone, and fails after the tests before it, which have been run."] * (
        rerun.after_others
    )
