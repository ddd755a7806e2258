"""All that an audit has to try, and under which digests each outcome is kept."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from headwork.audit import experiments
from headwork.audit.cache import Fingerprints, digest
from headwork.audit.experiments import Outcome, Reach, Version
from headwork.audit.mutants import mutants_of
from headwork.audit.shapes import shape_only
from headwork.course import KnownMistakes
from headwork.grading.allowances import Fault
from headwork.grading.grader import Grader


@dataclass(frozen=True)
class Job:
    """A trial of a whole file has a key for each exercise, and is rerun on those that changed."""

    trial: Callable[..., Outcome]
    arguments: tuple[Any, ...]
    keys: Mapping[str, str]  # by exercise


def run_job(grader: Grader, numbered: tuple[int, Job]) -> tuple[int, Outcome]:
    number, job = numbered
    return number, job.trial(grader, list(job.keys), *job.arguments)


class Jobs:
    def __init__(self, grader: Grader, known: KnownMistakes, reach: Mapping[str, Reach]) -> None:
        self._assignment, self._reach = grader.assignment, reach
        fingerprints, everything = Fingerprints(grader), (*known.mistakes, *known.breaches)
        self._wrong = {name: [w for w in everything if w.exercise == name] for name in reach}
        # For a score, and for a diagnosis, which depends on all the exercise's known mistakes too.
        self._scoring, self._diagnosing = {}, {}
        for name, each in reach.items():
            self._scoring[name] = digest(fingerprints.of(name, each.definitions), each.outputs)
            edits = " ".join(
                text for w in self._wrong[name] for text in (*w.edits.values(), w.rewrite or "")
            )
            called = fingerprints.of(name, {*each.definitions, *re.findall(r"\w+", edits)})
            self._diagnosing[name] = digest(called, each.outputs, self._wrong[name])

    def recordings(self) -> dict[str, str]:
        """For each exercise, the key of its part of a student's recordings."""
        return {name: digest("recordings", each) for name, each in self._diagnosing.items()}

    def whole_files(self, alternatives: Mapping[str, str], seeds: int) -> Iterator[Job]:
        assignment, names = self._assignment, list(self._reach)
        for name, text in {"the solution": "", **alternatives}.items():
            correct = Version(name, text or assignment.solution.source)
            yield _job(experiments.try_correct, (correct,), self._diagnosing, names, text)
            for seed in range(1, seeds):
                yield _job(experiments.try_seed, (correct, seed), self._scoring, names, text, seed)
        starter = Version("the starter", assignment.starter)
        yield _job(experiments.try_worthless, (starter, True), self._scoring, names)
        for fill in (0, 1):
            empty = Version(f"an answer of all {fill}s", shape_only(assignment.solution, fill))
            yield _job(experiments.try_worthless, (empty, False), self._scoring, names, fill)
        for missing in names:
            if users := [
                n for n in names if n != missing and missing in self._reach[n].definitions
            ]:
                yield _job(experiments.try_without, (missing,), self._scoring, users, missing)

    def wrong_versions(self, names: Collection[str], seeds: int) -> Iterator[Job]:
        for name in names:
            for wrong in self._wrong[name]:
                arguments = wrong, seeds
                yield _job(
                    experiments.try_wrong, arguments, self._diagnosing, [name], wrong.name, seeds
                )
            for fault in Fault if self._assignment.manifest.slip_credit is not None else ():
                yield _job(experiments.try_small_fault, (fault,), self._scoring, [name], fault.name)

    def mutants(self, names: Collection[str]) -> Iterator[Job]:
        for name in names:
            for mutant in mutants_of(self._assignment.solution, name):
                yield _job(experiments.try_mutant, (mutant,), self._scoring, [name], mutant.name)


def _job(
    trial: Callable[..., Outcome],
    arguments: tuple[Any, ...],
    digests: Mapping[str, str],
    names: Sequence[str],
    *identity: object,
) -> Job:
    return Job(trial, arguments, {n: digest(trial.__name__, digests[n], *identity) for n in names})
