"""Released names and signatures for what is now in ``experiments``. Advice counts as a problem."""

from dataclasses import dataclass

from headwork.audit import experiments
from headwork.audit.mutants import Mutant
from headwork.checks.bounds import FALSE_ALARM, PER_ASSIGNMENT
from headwork.course import Breach, Mistake
from headwork.grading.grader import Grader
from headwork.intake.programs import program_of
from headwork.program import Program
from headwork.result import Status


@dataclass(frozen=True)
class Version:
    name: str
    program: Program
    exercise: str = ""
    killers: tuple[str, ...] = ()
    dangerous: bool = False

    @property
    def whole(self) -> experiments.Version:
        return experiments.Version(self.name, "\n".join(s.source for s in self.program.statements))


def version(grader: Grader, name: str, source: str) -> Version:
    return Version(name, program_of(source, f"{grader.assignment.name}.py"))


def try_correct(grader: Grader, correct: Version) -> list[str]:
    outcome = experiments.try_correct(grader, list(grader.cases), correct.whole)
    return outcome.problems + outcome.advice


def try_worthless(grader: Grader, worthless: Version) -> list[str]:
    stubs = any(statement.stub for statement in worthless.program.statements)
    outcome = experiments.try_worthless(grader, list(grader.cases), worthless.whole, stubs)
    return outcome.problems + outcome.advice


def affected_exercises(grader: Grader) -> dict[str, list[str]]:
    reach = experiments.reach_of(grader)
    return {name: [other for other in reach if name in reach[other].definitions] for name in reach}


def try_mistake(grader: Grader, job: tuple[Mistake, list[str]]) -> tuple[list[str], Version]:
    return try_breach(grader, job[0])


def try_breach(grader: Grader, breach: Breach) -> tuple[list[str], Version]:
    outcome = experiments.try_wrong(grader, (), breach, 1)
    name, source = f"{breach.exercise}: {breach.name!r}", breach.apply(grader.assignment.solution)
    wrong = Version(name, version(grader, name, source).program, breach.exercise, dangerous=True)
    return outcome.problems + outcome.advice, wrong


def try_mutant(grader: Grader, job: tuple[Mutant, float]) -> tuple[Mutant, Status]:
    return job[0], experiments.try_mutant(grader, (), job[0]).status or Status.PASSED


def try_seed(grader: Grader, job: tuple[int, list[Version], list[Version]]) -> list[str]:
    seed, correct, wrong = job
    outcomes = [experiments.try_seed(grader, list(grader.cases), c.whole, seed) for c in correct]
    reseeded = grader.reseeded(seed)
    return [problem for outcome in outcomes for problem in outcome.problems] + [
        f"with seed {seed}, {each.name} loses no points"
        for each in wrong
        if experiments.first_failure(reseeded, each.whole, each.exercise) is None
    ]


def measure_solution(grader: Grader, solution: Version) -> tuple[dict[str, float], int, list[str]]:
    seconds = {name: experiments.seconds_of(grader, name) for name in grader.cases}
    bounds = sum(reach.bounds for reach in experiments.reach_of(grader).values())
    too_many = bounds * FALSE_ALARM >= PER_ASSIGNMENT
    return seconds, bounds, [f"{bounds} statistical bounds are too many"] * too_many
