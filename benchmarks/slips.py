"""How the grader treats slips: whether it tells the line, what they keep, and what that costs.

python benchmarks/slips.py tuning [ASSIGNMENT...] [--verbose]
"""

import argparse
import ast
import contextlib
import itertools
import logging
import random
import time
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from headwork.cli.common import default_jobs
from headwork.course import find_course
from headwork.grading.grader import Grader
from headwork.grading.pool import Pool
from headwork.intake.programs import Work, program_of
from headwork.result import ExerciseResult
from headwork.sandbox.launcher import Launcher
from headwork.sandbox.process import StudentProcess

SETS = Path(__file__).with_name("trials")
COURSE = find_course(Path(__file__).parents[1])
SEED = 7
PAIRS = 8  # of each assignment


@dataclass(frozen=True)
class Trial:
    group: str  # correct, hollow, one slip or two slips
    name: str
    exercise: str | None  # None for all
    source: str
    lines: tuple[frozenset[int], ...] = ()  # for each slip, the lines that count as its own


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    results: tuple[ExerciseResult, ...]
    seconds: float  # of CPU for the search, in all processes

    @property
    def share(self) -> float:
        return sum(each.score for each in self.results) / sum(e.max_score for e in self.results)

    @property
    def told(self) -> list[int]:
        return [slip.line for each in self.results for slip in each.slips]

    @property
    def verdict(self) -> str:
        if not self.told:
            return "no line"
        own = [any(line in lines for lines in self.trial.lines) for line in self.told]
        every = all(lines.intersection(self.told) for lines in self.trial.lines)
        return "their line" if all(own) and every else "one of two" if all(own) else "another line"


def with_slip(source: str, slip: dict[str, str]) -> tuple[str, frozenset[int]]:
    """A statement that is gone has no line, so the lines of code on either side count."""
    number = source[: source.index(slip["old"])].count("\n")
    edited = source.replace(slip["old"], slip["new"])
    lines = edited.split("\n")
    if lines[number].strip():
        return edited, frozenset([number + 1])
    code = [n for n, line in enumerate(lines) if line.strip() and line.strip()[0] != "#"]
    beside = [n for n in code if n < number][-1:] + [n for n in code if n > number][:1]
    return edited, frozenset(n + 1 for n in beside)


def with_definition(source: str, name: str, code: str) -> str:
    [old] = [node for node in ast.parse(source).body if getattr(node, "name", "") == name]
    lines = source.split("\n")
    return "\n".join([*lines[: old.lineno - 1], code, *lines[old.end_lineno :]])


def trials_in(folder: Path) -> Iterator[Trial]:
    sources = {path.name: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.py"))}
    listed = tomllib.loads((folder / "slips.toml").read_text(encoding="utf-8"))
    for name, source in sources.items():
        yield Trial("correct", name, None, source)
    for each in listed["hollow"]:
        source = with_definition(sources["a.py"], each["exercise"], each["code"])
        yield Trial("hollow", each["code"].strip().split("\n")[-1], each["exercise"], source)
    for slip in listed["slips"]:
        source, lines = with_slip(sources[slip["file"]], slip)
        yield Trial(
            "one slip", f"{slip['old']} -> {slip['new']}", slip["exercise"], source, (lines,)
        )
    pairs = []
    for one, other in itertools.combinations(listed["slips"], 2):
        if (one["file"], one["exercise"]) == (other["file"], other["exercise"]):
            first, lines = with_slip(sources[one["file"]], one)
            if first.count(other["old"]) == 1:
                both, more = with_slip(first, other)
                name = " and ".join(f"{s['old']} -> {s['new']}" for s in (one, other))
                if not lines & more:
                    pairs.append(Trial("two slips", name, one["exercise"], both, (lines, more)))
    yield from random.Random(SEED).sample(pairs, min(PAIRS, len(pairs)))


@contextlib.contextmanager
def cpu_meter() -> Iterator[list[float]]:
    """The CPU seconds of this process, and of the student processes that it starts and ends."""
    spent, close = [-time.process_time()], StudentProcess.close

    def closing(process: StudentProcess) -> int:
        with contextlib.suppress(OSError):
            if process.alive:  # schedstat counts nanoseconds, where psutil counts clock ticks
                spent[0] += int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9
        return close(process)

    StudentProcess.close = closing  # type: ignore[method-assign, assignment]
    try:
        yield spent
    finally:
        StudentProcess.close = close  # type: ignore[method-assign]
        spent[0] += time.process_time()


def grade(grader: Grader, trial: Trial) -> Outcome:
    work = Work(program_of(trial.source, f"{grader.assignment.name}.py"))
    grading = grader.begin(work, [trial.exercise] if trial.exercise else None)
    assert grading
    with cpu_meter() as spent:
        grading.find_slips()
    return Outcome(trial, grading.exercises(), spent[0])


def outcomes(folder: Path, groups: list[str], match: str, jobs: int) -> list[Outcome]:
    assignment = COURSE.assignment(folder.name)
    trials = [
        t for t in trials_in(folder) if t.group in groups and match in f"{t.exercise} {t.name}"
    ]
    if not trials:
        return []
    with contextlib.closing(Launcher(assignment.manifest.preload)) as launcher:
        grader = Grader(assignment, SEED, launcher)
        with contextlib.closing(Pool(grader, jobs)) as pool:
            return list(pool.map(grade, trials))


def report(found: list[Outcome]) -> None:
    for group in GROUPS:
        own = [each for each in found if each.trial.group == group]
        failed = [each for each in own if not all(result.passed for result in each.results)]
        if group == "correct" and own:
            print(f"correct: {sum(each.share == 1 for each in own)} of {len(own)} score in full")
        elif group == "hollow" and own:
            print(f"hollow: {sum(e.share > 0.2501 for e in own)} of {len(own)} keep over a quarter")
        elif failed:
            verdicts = Counter(each.verdict for each in failed)
            verdicts["keep half"] = sum(each.share >= 0.5 for each in failed)
            parts = (f"{name} {n} ({n / len(failed):.1%})" for name, n in sorted(verdicts.items()))
            seconds = sum(each.seconds for each in failed) / len(failed)
            print(f"{group}: {len(failed)} fail, {len(own) - len(failed)} pass; {', '.join(parts)}")
            print(f"  the search takes {seconds:.2f} s of CPU on average")


def describe(outcome: Outcome) -> str:
    trial, slips = outcome.trial, [slip for each in outcome.results for slip in each.slips]
    told = "; ".join(f"{slip.line} {slip.source} ({slip.kind})" for slip in slips)
    own = sorted(line for lines in trial.lines for line in lines)
    head = f"{trial.group}, {outcome.verdict}, {outcome.share:.0%}, {outcome.seconds:.2f} s"
    return f"{head}: {trial.exercise} {own} {trial.name}" + f"\n      told {told}" * bool(told)


GROUPS = ("correct", "hollow", "one slip", "two slips")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=lambda name: SETS / name, help="a folder in benchmarks/trials")
    parser.add_argument("assignments", nargs="*")
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--match", default="", help="only trials with this in their name")
    parser.add_argument("--jobs", type=int, default=default_jobs())
    parser.add_argument("--verbose", action="store_true", help="print every trial")
    options = parser.parse_args()
    logging.basicConfig()
    logging.getLogger("headwork").setLevel(logging.DEBUG)
    found: list[Outcome] = []
    tried = [name for name in COURSE.assignments if (options.set / name).is_dir()]
    for name in options.assignments or tried:
        some = outcomes(options.set / name, options.groups, options.match, options.jobs)
        found += some
        for outcome in some if options.verbose else ():
            print(describe(outcome), flush=True)
    report(found)


if __name__ == "__main__":
    main()
