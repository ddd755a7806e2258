"""Headwork's speed and memory, each beside its rival in one run on the same cores.

python benchmarks/speed.py throughput regrade scale watch platform loops wrong
"""

import argparse
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psutil

from headwork.audit.samples import generated_submissions
from headwork.cli.common import default_jobs
from headwork.course import find_course
from headwork.files import write_atomically
from headwork.release.scaffold import copy_course

COURSE = find_course(Path(__file__).parents[1])
ATTENTION = COURSE.assignment("attention")
BIN = Path(sys.executable).parent
JOBS = default_jobs()
Command = Sequence[str | Path]


class Cost(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float  # the peak over all processes together, counting shared pages once


def measure(command: Command, every: float = 1.0) -> Cost:
    start, peak = time.monotonic(), 0
    cpu: dict[int, float] = {}
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    while True:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
            cpu |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
        except psutil.Error:  # one ended while we looked
            pass
        try:
            if code := process.wait(every):
                raise SystemExit(f"{command} ended with {code}")
            return Cost(time.monotonic() - start, sum(cpu.values()), peak / 1e6)
        except psutil.TimeoutExpired:
            continue


def build(name: str, out: Path) -> Path:
    """In another process: if this one held torch, it would take a share of the measured pages."""
    command = BIN / "headwork", "build", name, "--out", out, "--seed", "7"
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=COURSE.root)
    return out / name


def make_class(folder: Path, size: int) -> list[Path]:
    folder.mkdir()
    paths = [folder / f"generated-{number:04}.py" for number in range(size)]
    for path, source in zip(paths, generated_submissions(ATTENTION), strict=False):
        path.write_text(source, encoding="utf-8")
    return paths


def grade(folder: Path, search: bool = True) -> Cost:
    course, out = Path(f"{folder}-course-{search}"), f"{folder}-grades-{search}"
    if not course.exists():
        copy_course(COURSE, ["attention"], course)
        [manifest] = course.glob("assignments/*/assignment.toml")
        manifest.write_text(f"find_slips = {str(search).lower()}\n{manifest.read_text()}")
    options = "--course", course, "--out", out, "--seed", "7", "--jobs", str(JOBS)
    return measure([BIN / "headwork", "grade", "attention", folder, *options])


def seconds_each(paths: list[Path], command: Callable[[Path], Command], ok: set[int]) -> float:
    def run(path: Path) -> None:
        env = os.environ | {"OMP_NUM_THREADS": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(command(path), capture_output=True, env=env, cwd=path.parents[1])
        if done.returncode not in ok:
            raise SystemExit(done.stdout.decode() + done.stderr.decode())

    start = time.monotonic()
    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(run, paths))
    return (time.monotonic() - start) / len(paths)


def throughput(scratch: Path, options: argparse.Namespace) -> None:
    paths = make_class(scratch / "class", 300)
    sample = paths[:: len(paths) // options.rivals]
    bundle = build("attention", scratch) / "autograder.zip"
    tests = ATTENTION.public / "test_public.py", ATTENTION.staff_folder / "test_hidden.py"
    plugins = "-p", "headwork.student.plugin", "-p", "pytest_timeout", "-p", "no:cacheprovider"
    ours = [grade(scratch / "class", search).seconds / len(paths) for search in (True, False)]
    print(f"headwork grade: {ours[0]:.3f} s a submission, and {ours[1]:.3f} s with no search")
    rivals = {
        "a fresh pytest": seconds_each(
            sample, lambda p: [BIN / "pytest", *plugins, *tests, f"--submission={p}"], {0, 1}
        ),
        "otter run": seconds_each(sample, lambda p: [BIN / "otter", "run", "-a", bundle, p], {0}),
    }
    for name, theirs in rivals.items():
        ratios = " and ".join(f"{theirs / each:.1f}×" for each in ours)
        print(f"{name}: {theirs:.2f} s a submission, over {len(sample)}: {ratios}")


def regrade(scratch: Path, options: argparse.Namespace) -> None:
    """One more hidden test for each exercise in turn."""
    make_class(scratch / "class", 300)
    whole = grade(scratch / "class").seconds
    print(f"a whole run: {whole:.1f} s")
    [tests] = scratch.glob("class-course-*/solutions/*/test_hidden.py")
    for name in ATTENTION.exercises:
        source = tests.read_text(encoding="utf-8")
        mark = "ATTENTION" if name == "scaled_dot_product_attention" else f'"{name}"'
        found = re.search(rf"(?ms)^@exercise\({mark}.*?(?=^@exercise|\Z)", source)
        assert found
        tests.write_text(f"{source}\n\n{found[0].replace('def test_', 'def test_again_')}", "utf-8")
        seconds = grade(scratch / "class").seconds
        print(f"  after a new test of {name}: {seconds:.1f} s, {whole / seconds:.1f}× as fast")


def scale(scratch: Path, options: argparse.Namespace) -> None:
    costs = []
    for size in (300, 3000):
        make_class(scratch / str(size), size)
        costs.append(grade(scratch / str(size)))
        print(f"{size} submissions: {costs[-1].seconds:.1f} s, {costs[-1].megabytes:.0f} MB")
    small, large = costs
    slower, larger = large.seconds / small.seconds, large.megabytes / small.megabytes
    print(f"time {slower:.1f}×, memory {larger:.2f}×")


def _verdicts(output: Iterable[bytes]) -> Iterator[None]:
    """Not the second showing of a verdict, which adds the lines that the search found."""
    second = False
    for line in output:
        second |= b"Where to look" in line
        if line.startswith(b"Watching"):
            if not second:
                yield
            second = False


def watch(scratch: Path, options: argparse.Namespace) -> None:
    zipfile.ZipFile(build("attention", scratch) / "student.zip").extractall(scratch / "s")
    for without, pause in (("", 0.5), ("fork", 6)):
        (scratch / "s/attention.py").write_text(ATTENTION.starter, encoding="utf-8")
        delays = []
        with subprocess.Popen(
            [sys.executable, "-m", "headwork", "check", "--watch"],
            cwd=scratch / "s",
            stdout=subprocess.PIPE,
            env=os.environ | {"HEADWORK_WITHOUT": without},
        ) as watcher:
            assert watcher.stdout
            verdicts = _verdicts(watcher.stdout)
            next(verdicts)
            for source in itertools.islice(generated_submissions(ATTENTION), 5):
                time.sleep(pause)
                start = time.monotonic()
                (scratch / "s/attention.py").write_text(source, encoding="utf-8")
                next(verdicts)
                delays.append(time.monotonic() - start)
            watcher.terminate()
        name = f"check --watch{' without fork' * bool(without)}"
        print(f"{name}: median {statistics.median(delays):.2f} s, slowest {max(delays):.2f} s")
    for name, command in (("a fresh pytest", ["pytest"]), ("--help", ["headwork", "--help"])):
        start = time.monotonic()
        subprocess.run([sys.executable, "-m", *command], cwd=scratch / "s", capture_output=True)
        print(f"{name}: {time.monotonic() - start:.2f} s")


def as_on_gradescope(bundle: Path, name: str, source: str) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        zipfile.ZipFile(bundle).extractall(root / "source")
        settings = root / "source/otter_config.json"
        settings.write_text(
            json.dumps(json.loads(settings.read_text()) | {"autograder_dir": scratch})
        )
        write_atomically(root / "submission" / f"{name}.py", source)
        cost = measure([sys.executable, root / "source/run_otter.py"], every=0.1)
        results = json.loads((root / "results/results.json").read_text())
        print(f"{name}: scores {results['score']:g}")
        return cost


def platform(scratch: Path, options: argparse.Namespace) -> None:
    """Each assignment's bundle, with its solution."""
    for name, assignment in COURSE.assignments.items():
        bundle = build(name, scratch) / "autograder.zip"
        otter = BIN / "otter", "run", "-a", bundle, "-o", scratch, assignment.solution_path
        costs = {
            "as on Gradescope": as_on_gradescope(bundle, name, assignment.solution.source),
            "otter run": measure(otter, every=0.1),
        }
        for way, cost in costs.items():
            print(f"  {way}: {cost.cpu:.0f} s of CPU, {cost.megabytes:.0f} MB")


def loops(scratch: Path, options: argparse.Namespace) -> None:
    """The slowest submission: every function loops, in the assignment with the longest limits."""
    name, assignment = max(
        COURSE.assignments.items(),
        key=lambda item: sum(
            item[1].seconds_for(each) * (2 if item[1].used_by(each) else 1)
            for each in item[1].exercises
        ),
    )
    source = assignment.starter.replace("raise NotImplementedError", "while True: pass")
    cost = as_on_gradescope(build(name, scratch) / "autograder.zip", name, source)
    print(f"  every function loops: {cost.cpu:.0f} s of CPU, {cost.megabytes:.0f} MB")


def wrong(scratch: Path, options: argparse.Namespace) -> None:
    """The longest search: every exercise is a real attempt, with more slips than can be found."""
    for name, assignment in COURSE.assignments.items():
        folder = Path(__file__).with_name("trials") / "tuning" / name
        source = next(iter(assignment.alternatives.values()))
        if folder.is_dir():
            source = (folder / "a.py").read_text(encoding="utf-8")
            for slip in tomllib.loads((folder / "slips.toml").read_text(encoding="utf-8"))["slips"]:
                source = source.replace(slip["old"], slip["new"], slip["file"] == "a.py")
        source = re.sub(r"(?m)^( +)return (.+[\w)\]])$", r"\1return [[[\2]] * 2] * 3", source)
        cost = as_on_gradescope(build(assignment.name, scratch) / "autograder.zip", name, source)
        print(f"  everything is wrong: {cost.cpu:.0f} s of CPU, {cost.megabytes:.0f} MB")


def main() -> None:
    every = throughput, regrade, scale, watch, platform, loops, wrong
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--rivals", type=int, default=300, help="submissions to time the rivals on")
    options = parser.parse_args()
    print(f"{JOBS} jobs on every side")
    for name in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch), options)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
