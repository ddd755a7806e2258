"""How well ``headwork similar`` finds planted copies, what others score, and what it costs.

python benchmarks/similar.py planted innocent speed [--data nus-students.zip] [--seeds N...]

The zip holds the data of Hu, Ahmed, Mechtaev, Leong and Roychoudhury, "Re-factoring based Program
Repair applied to Programming Assignments" (ASE 2019). Its submissions are a few lines each, so a
student here is one correct answer to each of its three questions. They are not graded, so no wrong
output counts. The constants were chosen on seeds 0 to 4.
"""

import argparse
import io
import itertools
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from copydetect import CodeFingerprint, compare_files, defaults
from disguises import Disguise, disguised, pad, rename, reorder, restructure, rewrite_loops
from msgspec.structs import replace

from headwork.audit.samples import generated_submissions
from headwork.batch.folder import Folder
from headwork.course import find_course
from headwork.files import decode, read_text, write_atomically
from headwork.result import load_result
from headwork.similar.fingerprints import Fingerprinter
from headwork.similar.pairs import compare
from headwork.similar.works import Origin, Work, fingerprinter_for, solutions

ROOT = Path(__file__).parents[1]
COURSE = find_course(ROOT)
EXERCISES = ["search", "unique_day", "unique_month", "contains_unique_day", "top_k"]
STARTER = "".join(f"def {name}():\n    raise NotImplementedError\n" for name in EXERCISES)
# How many of the three answers are copied, and what is done to them.
COPIES: dict[str, tuple[int, Sequence[Disguise]]] = {
    "renamed and reordered": (3, (rename, reorder)),
    "and padded": (3, (rename, reorder, pad)),
    "and restructured": (3, (rename, reorder, restructure)),
    "and loops rewritten": (3, (rename, reorder, rewrite_loops)),
    "two answers of three": (2, (rename, reorder)),
    "one answer of three": (1, (rename, reorder)),
}
Scores = dict[tuple[int, int], float]


def answers_in(data: zipfile.ZipFile, question: str) -> list[str]:
    """The data names nobody, but a student's attempts follow each other. One of them is kept."""
    names = sorted(n for n in data.namelist() if n.startswith(f"{question}/code/correct/c"))
    texts = [decode(data.read(name)) for name in names]
    lines = [set(map(str.strip, text.split("\n"))) - {""} for text in texts]
    return [
        text
        for at, (text, own) in enumerate(zip(texts, lines, strict=True))
        if all(len(own & old) <= 0.6 * min(len(own), len(old)) for old in lines[:at][-5:])
    ]


def work_of(text: str, fingerprinter: Fingerprinter, label: str = "") -> Work:
    return Work(label, Origin.CLASS, text, fingerprinter.functions_in(text))


def scores_of(texts: Sequence[str], solution: str) -> Scores:
    fingerprinter = Fingerprinter(STARTER, solution)
    works = [work_of(text, fingerprinter, str(n)) for n, text in enumerate(texts)]
    staff = Work("", Origin.SOLUTION, solution, fingerprinter.functions_in(solution))
    pairs = compare(works, [staff], EXERCISES).pairs
    return {(int(p.a.label), int(p.b.label)): p.score for p in pairs if p.b is not staff}


def scores_of_copydetect(texts: Sequence[str], solution: str) -> Scores:
    """With its own filter and defaults, and the mean of its two shares."""
    run = defaults.NOISE_THRESHOLD
    window = defaults.GUARANTEE_THRESHOLD - run + 1
    files = [CodeFingerprint("a.py", run, window, fp=io.StringIO(text)) for text in texts]
    pairs = itertools.combinations(range(len(files)), 2)
    return {(a, b): sum(compare_files(files[a], files[b])[1]) / 2 for a, b in pairs}


def plant(pools: list[list[str]], size: int, count: int, kind: str, seed: int) -> list[str]:
    """A class whose last ``count`` students copied from its first. No answer is dealt twice."""
    rng, (copied, steps) = random.Random(seed), COPIES[kind]
    students = list(zip(*(rng.sample(pool, size) for pool in pools), strict=True))
    texts = ["\n".join(answers) for answers in students]
    for source, place in enumerate(range(size - count, size)):
        taken = rng.sample(range(len(pools)), copied)
        answers = [students[source if n in taken else place][n] for n in range(len(pools))]
        texts[place] = disguised("\n".join(answers), rng, EXERCISES, *steps)
    return texts


def planted(options: argparse.Namespace) -> None:
    if not options.data:
        raise SystemExit("planted needs --data nus-students.zip")
    with zipfile.ZipFile(options.data) as data:
        questions = sorted({name.partition("/")[0] for name in data.namelist() if "/code/" in name})
        pools = [answers_in(data, question) for question in questions]
        references = (data.read(f"{each}/code/reference/reference.py") for each in questions)
        solution = "\n".join(map(decode, references))
    print(f"Answers to deal from: {[len(pool) for pool in pools]}. Seeds: {options.seeds}.")
    rivals = {"headwork": scores_of}
    if options.rival:
        rivals["copydetect alone"] = scores_of_copydetect
    for (size, count), kind, (name, score) in itertools.product(
        ((3, 1), (30, 3), (180, 10)), COPIES, rivals.items()
    ):
        found: dict[str, list[float]] = defaultdict(list)
        for seed in options.seeds:
            scores = score(plant(pools, size, count, kind, seed), solution)
            ranked = sorted(scores, key=lambda pair: -scores[pair])
            copies = [(source, size - count + source) for source in range(count)]
            for copy in copies:
                found["top"].append(copy in ranked[:count])
                found["page"].append(copy in ranked[:50])
                found["score"].append(scores.get(copy, 0))
            found["other"].append(next((scores[p] for p in ranked if p not in copies), 0))
        print(
            f"class of {size}, {kind}, {name}: of {len(found['top'])}, {sum(found['top'])} are in "
            f"the top {count} and {sum(found['page'])} in the top 50; median score "
            f"{statistics.median(found['score']):.2f}; median of the highest other pair "
            f"{statistics.median(found['other']):.2f}",
            flush=True,
        )


def innocent(options: argparse.Namespace) -> None:
    """Models wrote the trials' files, each apart from the others."""
    for name, assignment in COURSE.assignments.items():
        fingerprinter, rng = fingerprinter_for(assignment), random.Random(options.seeds[0])
        texts = list(map(read_text, sorted(ROOT.glob(f"benchmarks/trials/*/{name}/*.py"))))
        fixed = [*assignment.solution.exercises, *assignment.solution.given_definitions]
        own = [work_of(text, fingerprinter) for text in texts]
        staff, exercises = list(solutions(assignment, fingerprinter)), list(assignment.exercises)
        pairs = compare(own, staff, exercises).pairs
        among, against = (
            max((pair.score for pair in pairs if pair.b.origin is origin), default=0)
            for origin in (Origin.CLASS, Origin.SOLUTION)
        )
        planted = defaultdict(list)
        for kind, source in itertools.product(
            ("renamed and reordered", "and loops rewritten"), own
        ):
            copy = work_of(disguised(source.code, rng, fixed, *COPIES[kind][1]), fingerprinter)
            found = {(p.a, p.b): p.score for p in compare([*own, copy], staff, exercises).pairs}
            planted[kind].append(found.get((source, copy), 0))
        print(
            f"{name}: {len(own)} files score at most {among:.2f} with each other and {against:.2f} "
            f"with the solutions; a copy scores at least "
            + ", ".join(f"{min(scores):.2f} {kind}" for kind, scores in planted.items())
        )


def cpu_of(*arguments: object) -> float:
    before = os.times()
    command = [sys.executable, "-m", "headwork", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=ROOT)
    return sum(os.times()[2:4]) - sum(before[2:4])


def speed(options: argparse.Namespace) -> None:
    """Only a sample is graded. The others get its results, and each has code of their own."""
    assignment, rng, size = COURSE.assignment("attention"), random.Random(0), 1000
    sources = itertools.islice(generated_submissions(assignment), size)
    # The tests pass some arguments by name, and code that fails them takes longer to grade.
    fixed = set(re.findall(r"\w+", assignment.starter))
    texts = {
        f"generated-{n:04}": disguised(source, rng, fixed, rename, restructure)
        for n, source in enumerate(sources)
    }
    with tempfile.TemporaryDirectory() as name:
        scratch, costs = Path(name), []
        for count in (options.sample // 5, options.sample):
            for student in list(texts)[:count]:
                write_atomically(scratch / "class" / f"{student}.py", texts[student])
            out = scratch / f"sample-{count}"
            costs.append(cpu_of("grade", "attention", scratch / "class", "--out", out, "--jobs", 1))
        results = map(load_result, sorted(out.glob("results/*.json")))
        folder = Folder(scratch / "all", texts)
        for (student, text), result in zip(texts.items(), itertools.cycle(results)):
            folder.save(replace(result, student=student), f"# ======== attention.py\n{text}")
        ours = cpu_of("similar", folder.root)
    each = (costs[1] - costs[0]) / (options.sample - options.sample // 5)
    print(
        f"similar takes {ours:.1f} s of CPU for {size}. Grading {options.sample} of them takes "
        f"{costs[1]:.1f} s, and {each:.2f} s for each further one: about {size * each:.0f} s for "
        f"{size}, or {size * each / ours:.0f} times as long."
    )


def main() -> None:
    parts = {each.__name__: each for each in (planted, innocent, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(101, 111)))
    parser.add_argument("--rival", action="store_true", help="also rank with copydetect alone")
    parser.add_argument("--sample", type=int, default=50, help="how many submissions to grade")
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
