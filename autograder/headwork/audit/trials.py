"""The single experiments of an audit. Each returns what was wrong, and may run in a worker."""

import contextlib
from dataclasses import dataclass, replace

from headwork.audit.mutants import Mutant
from headwork.audit.shapes import with_small_fault
from headwork.checks.bounds import FALSE_ALARM, PER_ASSIGNMENT
from headwork.course import Breach, Mistake
from headwork.grading.allowances import Fault
from headwork.grading.examiner import Finding
from headwork.grading.grader import Grader
from headwork.grading.sitting import Sitting
from headwork.intake.programs import Work, program_of
from headwork.program import Program
from headwork.result import ExerciseResult, Result, Status
from headwork.sandbox import wire
from headwork.sandbox.messages import Ending, Reply
from headwork.sandbox.probes import reference_module, run_packed
from headwork.sandbox.runners import Loading

CORE_COST = 1 / 3
LEEWAY = 0.1  # of an exercise, between what a small fault costs there and what it is meant to


@dataclass(frozen=True)
class Version:
    """One version of the whole file."""

    name: str
    program: Program
    exercise: str = ""  # the one that is wrong
    killers: tuple[str, ...] = ()  # the tests that caught it, to try first with other seeds
    dangerous: bool = False  # it loops or crashes, so it needs a process of its own


def version(grader: Grader, name: str, source: str) -> Version:
    return Version(name, program_of(source, f"{grader.assignment.name}.py"))


def try_correct(grader: Grader, correct: Version) -> list[str]:
    result = grader.grade(Work(correct.program), correct.name)
    problems = [f"{correct.name}: {note}" for note in result.notes]
    problems += [f"{correct.name} {_fails(each)}" for each in result.exercises if not each.passed]
    problems += [
        f"{correct.name} passes {each.name} only on top of the reference"
        for each in result.exercises
        if each.regraded_with
    ]
    for name in grader.assignment.exercises:
        if mistake := _diagnosis(grader, correct, name):
            problems.append(f"{correct.name} is diagnosed with {mistake!r} in {name}")
    return problems


def try_worthless(grader: Grader, worthless: Version) -> list[str]:
    result = grader.grade(Work(worthless.program), worthless.name)
    problems = [f"{worthless.name}: {note}" for note in result.notes]
    for each in result.exercises:
        if earners := [t.name for t in each.tests if t.score]:
            problems.append(f"{worthless.name} earns points in {each.name}: {', '.join(earners)}")
        elif worthless.name == "the starter" and each.status is not Status.NOT_STARTED:
            problems.append(f"the starter's {each.name} is {each.status}, not 'not started'")
    return problems + _faults(result, worthless.name)


def affected_exercises(grader: Grader) -> dict[str, list[str]]:
    """For each exercise, those whose tests can reach its code. No other can notice a change."""
    solution = grader.assignment.solution
    reference = reference_module(solution.source)
    asked: set[str] = set()

    class Spy:
        def __getattr__(self, name: str) -> object:
            asked.add(name)
            return getattr(reference, name)

    def ask(probe: bytes) -> Reply:
        return Reply(Ending.RETURNED, wire.encode(run_packed(probe, Spy())))

    reach = {}
    for name, cases in grader.cases.items():
        asked.clear()
        for case in cases:
            grader.examiner.examine(case, ask)
        reach[name] = solution.reachable({name, *asked})
    return {name: [other for other in reach if name in reach[other]] for name in reach}


def try_mistake(grader: Grader, job: tuple[Mistake, list[str]]) -> tuple[list[str], Version]:
    mistake, affected = job
    wrong = _wrong_version(grader, mistake)
    name, result = wrong.name, grader.grade(Work(wrong.program), wrong.name, only=affected)
    own = result.exercise(mistake.exercise)
    problems = [f"{name}: {note}" for note in result.notes]
    problems += [f"{name} also {_fails(e)}" for e in result.exercises if e != own and not e.passed]
    lost = 1 - sum(test.score for test in own.tests) / own.max_score  # before any partial credit
    if not own.passed and own.mistake != mistake.name:
        problems.append(f"{name} is diagnosed as {own.mistake!r}")
    if not own.passed and not mistake.edge_case and lost < CORE_COST - 1e-3:
        problems.append(f"{name} costs {lost:.0%}; a core misconception must cost a third")
    return _caught(wrong, [(t.name, t.status, t.evidence) for t in own.failures], problems)


def try_small_fault(grader: Grader, job: tuple[str, Fault]) -> tuple[float, list[str]]:
    """The share that it costs, which is nothing where the fault does not apply."""
    exercise, fault = job
    wrong = version(grader, "", with_small_fault(grader.assignment.solution, exercise, fault))
    [own] = grader.grade(Work(wrong.program), wrong.name, only=[exercise]).exercises
    lost = 1 - own.score / own.max_score
    if lost <= fault.cost + LEEWAY:
        return lost, []
    return lost, [
        f"{fault.words} alone costs {lost:.0%} of {exercise}, and {fault.cost:.0%} elsewhere; "
        f"let its tests return the function's result as it is"
    ]


def try_breach(grader: Grader, breach: Breach) -> tuple[list[str], Version]:
    wrong = _wrong_version(grader, breach)
    first = _first_failure(grader, wrong)
    problems = []
    if breach.like and (found := _diagnosis(grader, wrong, breach.exercise)) != breach.like:
        problems.append(f"{wrong.name} is diagnosed as {found!r}, not as {breach.like!r}")
    failures = [(first.case.name, first.status, first.evidence)] if first else []
    return _caught(wrong, failures, problems)


def _diagnosis(grader: Grader, examined: Version, exercise: str) -> str | None:
    with contextlib.closing(grader.runner(Loading(examined.program))) as runner:
        sitting = Sitting(grader.assignment, exercise, runner)
        diagnosis = grader.diagnostician.diagnose(exercise, sitting.ask)
    return diagnosis.mistake if diagnosis else None


def _wrong_version(grader: Grader, wrong: Breach) -> Version:
    name, source = f"{wrong.exercise}: {wrong.name!r}", wrong.apply(grader.assignment.solution)
    return replace(version(grader, name, source), exercise=wrong.exercise)


def _caught(
    wrong: Version, failures: list[tuple[str, Status, str]], problems: list[str]
) -> tuple[list[str], Version]:
    """Each failure is a test's name, its status and its evidence."""
    if not failures:
        problems.append(f"{wrong.name} loses no points")
    for _, status, evidence in failures:
        if status in (Status.GRADER_FAULT, Status.NOT_STARTED) or "NameError" in evidence:
            problems.append(f"{wrong.name} is broken, which proves nothing: {evidence[-200:]!r}")
    fatal = any(status in (Status.OUT_OF_TIME, Status.OUT_OF_MEMORY) for _, status, _ in failures)
    return problems, replace(wrong, killers=tuple(name for name, _, _ in failures), dangerous=fatal)


def try_mutant(grader: Grader, job: tuple[Mutant, float]) -> tuple[Mutant, Status]:
    mutant, seconds = job
    program = version(grader, mutant.name, mutant.source).program
    finding = _first_failure(grader, Version(mutant.name, program, mutant.exercise), seconds)
    return mutant, finding.status if finding else Status.PASSED


def try_seed(grader: Grader, job: tuple[int, list[Version], list[Version]]) -> list[str]:
    """This is the staff's own code, so it runs in our process, which is many times faster."""
    seed, correct, wrong = job
    sandboxed = grader.reseeded(seed)
    direct = sandboxed.in_process()
    problems = []
    for each in correct:
        result = direct.grade(Work(each.program), each.name)
        problems += [f"{each.name} {_fails(e)}" for e in result.exercises if not e.passed]
    for each in wrong:
        if _first_failure(sandboxed if each.dangerous else direct, each) is None:
            problems.append(f"{each.name} loses no points")
    return [f"with seed {seed}, {problem}" for problem in problems]


def measure_solution(grader: Grader, solution: Version) -> tuple[dict[str, float], int, list[str]]:
    """The CPU time of each exercise, and the number of statistical bounds that are applied."""
    seconds, bounds = {}, 0
    with contextlib.closing(grader.runner(Loading(solution.program))) as runner:
        for name, cases in grader.cases.items():
            sitting = Sitting(grader.assignment, name, runner)
            sitting.take(grader.examiner, cases)
            seconds[name] = sitting.spent
            bounds += sum(finding.bounds for finding in sitting.findings)
    too_many = bounds * FALSE_ALARM >= PER_ASSIGNMENT
    return seconds, bounds, [f"{bounds} statistical bounds are too many"] if too_many else []


def _first_failure(grader: Grader, wrong: Version, seconds: float | None = None) -> Finding | None:
    """Any failure will do, so the likeliest and quickest tests go first."""
    took = grader.seconds_taken
    cases = sorted(
        grader.cases[wrong.exercise],
        key=lambda case: (case.name not in wrong.killers, round(took.get(case.key, 0), 2)),
    )
    with contextlib.closing(grader.runner(Loading(wrong.program))) as runner:
        sitting = Sitting(grader.assignment, wrong.exercise, runner, seconds)
        findings = (grader.examiner.examine(case, sitting.ask) for case in cases)
        return next((finding for finding in findings if not finding.passed), None)


def _fails(exercise: ExerciseResult) -> str:
    test = exercise.failures[0]
    return f"fails {exercise.name} in {test.name}: {' '.join(test.evidence.split()) or test.status}"


def _faults(result: Result, name: str) -> list[str]:
    return [f"{name} {_fails(e)}" for e in result.exercises if e.status is Status.GRADER_FAULT]
