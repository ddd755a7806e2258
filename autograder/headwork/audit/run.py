"""An audit from start to finish."""

import contextlib
import copy
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from headwork.audit import experiments, structure
from headwork.audit.cache import Cache, cache_path
from headwork.audit.experiments import Outcome
from headwork.audit.jobs import Job, Jobs, run_job
from headwork.audit.mutants import Mutant, Proposal
from headwork.checks.bounds import FALSE_ALARM, PER_ASSIGNMENT
from headwork.course import Assignment, Course, KnownMistakes, load_mistakes
from headwork.errors import UserError
from headwork.grading.grader import Grader
from headwork.grading.pool import Pool
from headwork.release.leaks import leaks_of
from headwork.release.student import student_files
from headwork.result import Status
from headwork.sandbox.launcher import Launcher

Track = Callable[[Iterable[Any], str, int], Iterable[Any]]
"""Wraps the trials' results, given a label and their number, to show progress."""
Propose = Callable[[Mutant], Proposal]
_MEANS = {Status.FAILED: "by a wrong result", Status.OUT_OF_TIME: "by a time-out"}


@dataclass
class Audit:
    assignment: str
    problems: list[str] = field(default_factory=list)  # a grade would be wrong, or an answer leak
    advice: list[str] = field(default_factory=list)
    proposals: dict[str, list[str]] = field(default_factory=dict)  # a test, and what it catches
    public_tests: int = 0
    hidden_tests: int = 0
    alternatives: int = 0
    mistakes: int = 0
    breaches: int = 0
    mutants: Counter[str] = field(default_factory=Counter)  # by kind
    outcomes: Counter[str] = field(default_factory=Counter)  # of the mutants
    bounds: int = 0
    seeds: int = 0
    restyled: int = 0  # of the breaches: known mistakes in another style
    small_faults: dict[str, list[float]] = field(default_factory=dict)  # the shares that they cost
    trials: int = 0
    unchanged: int = 0  # of the trials: those that an earlier audit had made


def audit(
    course: Course,
    assignment: Assignment,
    *,
    seeds: int = 1,
    jobs: int = 1,
    exercises: Collection[str] = (),
    mutants: bool = True,
    track: Track = lambda results, stage, length: results,
    strict: bool = False,
    fresh: bool = False,
    proposer: Callable[[Grader], Propose] | None = None,
) -> Audit:
    """``exercises`` and ``mutants`` narrow the audit, for an author who is at work on one.

    ``strict`` makes a problem of all advice, and ``fresh`` takes nothing from earlier audits.
    """
    if unknown := set(exercises) - set(assignment.exercises):
        raise UserError(f"{assignment.name} has no exercise {min(unknown)}; see headwork list.")
    names = [name for name in assignment.exercises if not exercises or name in exercises]
    with contextlib.ExitStack() as stack:
        launcher = stack.enter_context(contextlib.closing(Launcher(assignment.manifest.preload)))
        grader = Grader(assignment, 0, launcher)
        stack.enter_context(assignment.surroundings)
        grader.finds_slips = False
        assert grader.supply
        stack.enter_context(contextlib.closing(grader.supply)).reuse = True
        cache = stack.enter_context(contextlib.closing(Cache(cache_path(assignment), fresh=fresh)))
        known, reach = load_mistakes(assignment), experiments.reach_of(grader)
        alternatives, advice = structure.distinct_alternatives(assignment)
        advice += structure.advice(grader, known, len(alternatives))
        report = _counted(grader, known, names)
        report.problems, report.advice = list(structure.problems(grader)), advice
        report.seeds, report.alternatives = seeds, len(alternatives)
        report.bounds = sum(each.bounds for each in reach.values())
        if report.bounds * FALSE_ALARM >= PER_ASSIGNMENT:
            report.problems.append(f"{report.bounds} statistical bounds are too many")

        plan = Jobs(grader, known, reach)
        report.problems += _leaks(course, assignment, plan.recordings(), cache)
        work = [*plan.whole_files(alternatives, seeds), *plan.wrong_versions(names, seeds)]
        work += plan.mutants(names) if mutants else ()
        report.trials, report.unchanged = len(work), sum(not _due(job, cache) for job in work)
        done = list(zip(work, _outcomes(grader, work, cache, jobs, track), strict=True))
        _add(report, done)
        if mutants:
            statuses = [
                (j.arguments[0], o.status) for j, o in done if j.trial is experiments.try_mutant
            ]
            equivalent = {k: v for k, v in known.equivalent.items() if k.split(":")[0] in names}
            _add_mutants(report, statuses, equivalent, grader, proposer)
    report.problems = list(dict.fromkeys(report.problems + report.advice * strict))
    report.advice = [] if strict else list(dict.fromkeys(report.advice))
    return report


def _counted(grader: Grader, known: KnownMistakes, names: Collection[str]) -> Audit:
    hidden = [case.hidden for cases in grader.cases.values() for case in cases]
    breaches = [each for each in known.breaches if each.exercise in names]
    return Audit(
        grader.assignment.name,
        public_tests=hidden.count(False),
        hidden_tests=hidden.count(True),
        mistakes=sum(each.exercise in names for each in known.mistakes),
        breaches=len(breaches),
        restyled=sum(bool(breach.like) for breach in breaches),
    )


def _leaks(course: Course, assignment: Assignment, keys: dict[str, str], cache: Cache) -> list[str]:
    """Every file of the release is searched each time, but only new recordings are made."""
    changed = [name for name, key in keys.items() if key not in cache.outcomes]
    found = list(leaks_of(student_files(assignment, recorded=changed), assignment, course))
    cache.keep((keys[name] for name in changed), Outcome(found))
    return found


def _due(job: Job, cache: Cache) -> dict[str, str]:
    return {name: key for name, key in job.keys.items() if key not in cache.outcomes}


def _outcomes(
    grader: Grader, work: Sequence[Job], cache: Cache, jobs: int, track: Track
) -> list[Outcome]:
    due = {n: replace(job, keys=keys) for n, job in enumerate(work) if (keys := _due(job, cache))}
    known = {
        n: cache.outcomes[min(job.keys.values())] for n, job in enumerate(work) if n not in due
    }
    changed = copy.copy(grader)
    changed.cases = {name: grader.cases[name] for job in due.values() for name in job.keys}
    changed.check_solution()
    with contextlib.closing(Pool(grader, min(jobs, len(due)))) as pool:
        finished = pool.map(run_job, due.items())
        for number, outcome in track(finished, f"{grader.assignment.name}: trials", len(due)):
            cache.keep(due[number].keys.values(), outcome)
            known[number] = outcome
    return [known[number] for number in range(len(work))]


def _add(report: Audit, done: Sequence[tuple[Job, Outcome]]) -> None:
    for job, outcome in done:
        report.problems += outcome.problems
        report.advice += outcome.advice
        if outcome.lost:
            report.small_faults.setdefault(job.arguments[0].words, []).append(outcome.lost)


def _add_mutants(
    report: Audit,
    statuses: Sequence[tuple[Mutant, Status | None]],
    equivalent: dict[str, str],
    grader: Grader,
    proposer: Callable[[Grader], Propose] | None,
) -> None:
    survivors = []
    for mutant, status in statuses:
        report.mutants[mutant.kind] += 1
        reason = equivalent.pop(mutant.name, "").strip()
        if status is Status.PASSED:
            report.outcomes["equivalent" if reason else "survived"] += 1
            survivors += [] if reason else [mutant]
        elif status and status is not Status.GRADER_FAULT:
            report.outcomes[f"caught {_MEANS.get(status, 'by an error')}"] += 1
            report.advice += [f"listed as equivalent, but caught: {mutant.name}"] * bool(reason)
    report.advice += [f"listed as equivalent, but there is no such mutant: {n}" for n in equivalent]
    propose = proposer(grader) if proposer and survivors else lambda _: Proposal()
    for mutant in survivors:
        words, proposal = f"a mutant of line {mutant.line} survives: {mutant.name}", propose(mutant)
        if proposal.agreed:
            report.advice.append(f"{words} (it may be correct: no input tried tells it apart)")
        else:
            report.problems.append(words)
        if proposal.test:
            report.proposals.setdefault(proposal.test, []).append(mutant.name)
