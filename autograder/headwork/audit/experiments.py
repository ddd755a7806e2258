"""The single experiments of an audit. Each returns what was wrong, and may run in a worker."""

import builtins
import contextlib
import functools
import hashlib
import symtable
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from headwork.audit.mutants import Mutant
from headwork.audit.shapes import with_small_fault
from headwork.course import Breach, Mistake
from headwork.grading.allowances import Fault
from headwork.grading.exercise_run import ExerciseRun
from headwork.grading.grader import Grader
from headwork.grading.tester import Finding
from headwork.intake.programs import Work, program_of
from headwork.program import Program
from headwork.result import ExerciseResult, Result, Status, Verdict
from headwork.sandbox import wire
from headwork.sandbox.messages import Ending, Reply
from headwork.sandbox.probes import reference_module, run_packed
from headwork.sandbox.runners import Loading

CORE_COST = 1 / 3
LEEWAY = 0.1  # of an exercise, between what a small fault costs there and what it is meant to


class Outcome(Struct, omit_defaults=True):
    problems: list[str] = []  # a grade would be wrong
    advice: list[str] = []
    status: Status | None = None  # of a mutant's first failure
    lost: float = 0.0  # the share that a small fault costs


@dataclass(frozen=True)
class Version:
    """One version of the whole file."""

    name: str
    source: str


@dataclass(frozen=True)
class Reach:
    """What one exercise's tests do with the solution."""

    definitions: set[str]  # all whose code they can run
    outputs: str  # a digest
    bounds: int  # how many statistical bounds they apply


def reach_of(grader: Grader) -> dict[str, Reach]:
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
        findings = [grader.tester.examine(case, ask) for case in cases]
        if not all(finding.passed for finding in findings):
            grader.check_solution()  # which says why
        outputs = hashlib.sha256(b"".join(e.reply.data for f in findings for e in f.exchanges))
        bounds = sum(finding.bounds for finding in findings)
        reach[name] = Reach(solution.reachable({name, *asked}), outputs.hexdigest(), bounds)
    return reach


def try_correct(grader: Grader, names: Sequence[str], correct: Version) -> Outcome:
    result = _grade(grader, correct, names)
    problems = [f"{correct.name}: {note}" for note in result.notes]
    problems += [f"{correct.name} {_fails(each)}" for each in result.exercises if not each.passed]
    problems += [
        f"{correct.name} passes {each.name} only on top of the reference"
        for each in result.exercises
        if each.regraded_with
    ]
    found = zip(names, _diagnoses(grader, correct, names), strict=True)
    advice = [f"{correct.name} is diagnosed with {m!r} in {name}" for name, m in found if m]
    return Outcome(problems, advice)


def try_seed(grader: Grader, names: Sequence[str], correct: Version, seed: int) -> Outcome:
    result = _grade(_reseeded(grader, seed).in_process(), correct, names)
    failed = [each for each in result.exercises if not each.passed]
    return Outcome([f"with seed {seed}, {correct.name} {_fails(each)}" for each in failed])


def try_worthless(grader: Grader, names: Sequence[str], empty: Version, stubs: bool) -> Outcome:
    """With ``stubs``, every exercise should be seen as not started."""
    result = _grade(grader, empty, {*names, *grader.assignment.used_by(*names)})
    outcome = Outcome([f"{empty.name}: {note}" for note in result.notes])
    for each in result.exercises:
        earners = [test.name for test in each.tests if test.score]
        if earners and not _is_an_attempt(grader, each.name, earners):
            tests = ", ".join(earners)
            outcome.problems.append(f"{empty.name} earns points in {each.name}: {tests}")
        elif each.status is Status.GRADER_FAULT:
            outcome.problems.append(f"{empty.name} {_fails(each)}")
        elif stubs and each.status is not Status.NOT_STARTED:
            outcome.advice.append(f"{empty.name}'s {each.name} is {each.status}, not 'not started'")
    return outcome


def _is_an_attempt(grader: Grader, exercise: str, earners: Collection[str]) -> bool:
    """Supporting tests count for a real attempt. Where the solution works in place, no result
    shows the grader that an answer is empty, and it goes by the code, which here is the solution's.
    """
    assert grader.reference and grader.reference_code
    cases = grader.cases[exercise]
    if any(case.name in earners and not case.mark.supporting for case in cases):
        return False
    findings = [grader.tester.examine(case, grader.reference) for case in cases]
    calls = [
        c for f in findings for e in f.exchanges for c in grader.reference_code.calls(exercise, e)
    ]
    return bool(calls) and all(call.filler is not None for call in calls)


def try_without(grader: Grader, names: Sequence[str], missing: str) -> Outcome:
    """No other exercise may lose a point when this one is not written. So none does when it is
    merely wrong, and a mistake need be graded in its own exercise only.
    """
    assignment, solution = grader.assignment, grader.assignment.solution
    partial = Version(missing, solution.starter([missing], given=solution.exercises))
    result = _grade(grader, partial, {missing, *names, *assignment.used_by(*names)})
    failed = [each for each in result.exercises if not each.passed and each.name != missing]
    remedy = f"add {missing} to its uses, or keep it out of the test"
    return Outcome([f"without {missing}, the solution also {_fails(e)}; {remedy}" for e in failed])


def try_wrong(grader: Grader, _: Sequence[str], wrong: Breach, seeds: int) -> Outcome:
    """A mistake or a breach."""
    version = Version(f"{wrong.exercise}: {wrong.name!r}", wrong.apply(grader.assignment.solution))
    name, outcome = version.name, Outcome()
    failures: Sequence[Verdict | Finding]
    if expected := wrong.name if isinstance(wrong, Mistake) else wrong.like:
        result = _grade(grader, version, [wrong.exercise])
        [own] = result.exercises
        failures, killers = own.failures, [test.name for test in own.failures]
        outcome.advice += [f"{name}: {note}" for note in result.notes]
        named = [own.mistake]
        if wrong.like:  # in another style it may hold other mistakes too
            named = [clue.mistake for clue in own.clues]
            named += [] if expected in named else _diagnoses(grader, version, [wrong.exercise])
        if failures and expected not in named:
            instead = f", not as {wrong.like!r}" if wrong.like else ""
            outcome.advice.append(f"{name} is diagnosed as {own.mistake!r}{instead}")
        lost = 1 - sum(test.score for test in own.tests) / own.max_score  # before partial credit
        core = isinstance(wrong, Mistake) and not wrong.edge_case
        if failures and core and lost < CORE_COST - 1e-3:
            outcome.advice.append(
                f"{name} costs {lost:.0%}; a core misconception must cost a third"
            )
    else:
        first = first_failure(grader, version, wrong.exercise)
        failures, killers = ([first], [first.case.name]) if first else ([], [])
    if not failures:
        return Outcome([f"{name} loses no points"], outcome.advice)
    for failure in failures:
        if failure.status is Status.GRADER_FAULT:
            outcome.problems.append(f"the grader fails on {name}: {failure.evidence[-200:]!r}")
        elif failure.status is Status.NOT_STARTED:
            outcome.advice.append(f"{name} is broken, which proves nothing: it is not started")
    for unknown in _undefined_names(version.source) - _undefined_names(_solution(grader)):
        outcome.advice.append(f"{name} is broken, which proves nothing: {unknown} is not defined")
    # This is the staff's own code, so it runs in our process unless it loops or eats memory.
    fatal = any(each.status in (Status.OUT_OF_TIME, Status.OUT_OF_MEMORY) for each in failures)
    for seed in range(1, seeds):
        other = _reseeded(grader, seed) if fatal else _reseeded(grader, seed).in_process()
        if first_failure(other, version, wrong.exercise, killers) is None:
            outcome.problems.append(f"with seed {seed}, {name} loses no points")
    return outcome


def try_small_fault(grader: Grader, names: Sequence[str], fault: Fault) -> Outcome:
    """It costs nothing where it does not apply."""
    [exercise] = names
    wrong = Version("", with_small_fault(grader.assignment.solution, exercise, fault))
    [own] = _grade(grader, wrong, names).exercises
    lost = 1 - own.score / own.max_score
    advice = (
        f"{fault.words} alone costs {lost:.0%} of {exercise}, and {fault.cost:.0%} elsewhere; "
        f"let its tests return the function's result as it is"
    )
    return Outcome(advice=[advice] * (lost > fault.cost + LEEWAY), lost=lost)


def try_mutant(grader: Grader, _: Sequence[str], mutant: Mutant) -> Outcome:
    """One that takes ten times as long as the solution is not going to finish."""
    name, version = mutant.exercise, Version(mutant.name, mutant.source)
    seconds = min(grader.assignment.seconds_for(name), 0.5 + 10 * seconds_of(grader, name))
    finding = first_failure(grader, version, name, seconds=seconds)
    status = finding.status if finding else Status.PASSED
    fault = f"the grader fails on the mutant {mutant.name}"
    return Outcome([fault] * (status is Status.GRADER_FAULT), status=status)


@functools.lru_cache(maxsize=64)
def seconds_of(grader: Grader, exercise: str) -> float:
    """The solution's CPU time."""
    program = _program(grader, Version("", _solution(grader)))
    with contextlib.closing(grader.runner(Loading(program))) as runner:
        run = ExerciseRun(grader.assignment, exercise, runner)
        run.take(grader.tester, grader.cases[exercise])
    return run.spent


@functools.lru_cache(maxsize=64)
def _reseeded(grader: Grader, seed: int) -> Grader:
    """It keeps the reference's outputs for that seed."""
    return grader.reseeded(seed)


def _solution(grader: Grader) -> str:
    return grader.assignment.solution.source


def _program(grader: Grader, version: Version) -> Program:
    return _parsed(version.source, f"{grader.assignment.name}.py")


_parsed = functools.lru_cache(maxsize=4)(program_of)


def _grade(grader: Grader, version: Version, names: Collection[str]) -> Result:
    """Practice keeps its points here, so that its tests are measured like any others."""
    work = Work(_program(grader, version))
    grading = grader.begin(work, names)
    assert grading
    # An alternative may write the given code its own way.
    grading.notes = [note for note in grading.notes if note not in grading.given_notes]
    if grader.finds_slips:
        grading.find_slips()
    with grader.assignment.surroundings:
        return replace(grader.result(work, version.name, grading), exercises=grading.exercises())


def _diagnoses(grader: Grader, version: Version, names: Sequence[str]) -> list[str | None]:
    """What the telltales alone say of each of these exercises."""
    with contextlib.closing(grader.runner(Loading(_program(grader, version)))) as runner:
        asks = {name: ExerciseRun(grader.assignment, name, runner).ask for name in names}
        found = [grader.diagnostician.diagnose(name, ask) for name, ask in asks.items()]
    return [diagnosis.mistake if diagnosis else None for diagnosis in found]


def first_failure(
    grader: Grader,
    wrong: Version,
    exercise: str,
    killers: Collection[str] = (),
    seconds: float | None = None,
) -> Finding | None:
    """Any failure will do, so the likeliest and quickest tests go first."""
    took = grader.seconds_taken
    cases = sorted(
        grader.cases[exercise],
        key=lambda case: (case.name not in killers, round(took.get(case.key, 0), 2)),
    )
    with contextlib.closing(grader.runner(Loading(_program(grader, wrong)))) as runner:
        run = ExerciseRun(grader.assignment, exercise, runner, seconds)
        findings = (grader.tester.examine(case, run.ask) for case in cases)
        return next((finding for finding in findings if not finding.passed), None)


@functools.lru_cache(maxsize=2)
def _undefined_names(source: str) -> set[str]:
    def symbols(table: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
        yield from (symbol for symbol in table.get_symbols() if symbol.is_global())
        for child in table.get_children():
            yield from symbols(child)

    try:
        found = list(symbols(symtable.symtable(source, "", "exec")))
    except SyntaxError:  # the grader's notes say so
        return set()
    defined = {each.get_name() for each in found if each.is_assigned() or each.is_imported()}
    return {each.get_name() for each in found} - defined - vars(builtins).keys()


def _fails(exercise: ExerciseResult) -> str:
    test = exercise.failures[0]
    return f"fails {exercise.name} in {test.name}: {' '.join(test.evidence.split()) or test.status}"
