"""How much quicker an audit is after an edit to one exercise than in full.

python benchmarks/audits.py [NAME]... [--jobs N]

On a copy of the course, each exercise's solution in turn gets one more statement. Times are those
of the whole command. They are CPU times, so that other work on the machine does not show.
"""

import argparse
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from headwork.course import find_course
from headwork.course.regions import BEGIN
from headwork.release.scaffold import copy_course


def seconds_of(*arguments: object) -> float:
    """The students' processes are not waited for by the command, so each is watched."""
    command = [sys.executable, "-m", "headwork", "audit", *map(str, arguments)]
    spent: dict[psutil.Process, float] = {}
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as audit:
        while audit.poll() is None:
            with contextlib.suppress(psutil.Error):
                for process in (audit, *audit.children(recursive=True)):
                    times = process.cpu_times()
                    spent[process] = times.user + times.system
            time.sleep(0.05)
    if audit.returncode:
        sys.exit(f"The audit ended with {audit.returncode}.")
    return sum(spent.values())


def measure(name: str, root: Path, jobs: int) -> None:
    assignment = find_course(root).assignment(name)
    solution, options = assignment.solution, (name, "--course", root, "--jobs", jobs)
    full, ratios = seconds_of(*options), []
    print(f"{name}: {full:.1f} s in full, {seconds_of(*options):.1f} s with no change", flush=True)
    for exercise in assignment.exercises:
        first = next(region.lines[0] for region in solution.regions if region.exercise == exercise)
        lines = solution.lines.copy()
        lines[first] += lines[first].replace(BEGIN, "pass")
        solution.path.write_text("".join(lines), encoding="utf-8")
        ratios.append(full / (seconds := seconds_of(*options)))
        print(f"  {exercise:<30}{seconds:6.1f} s{ratios[-1]:6.1f}×", flush=True)
    print(f"  median {statistics.median(ratios):.1f}×, worst {min(ratios):.1f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    course = find_course()
    names = [assignment.name for assignment in course.select(options.names)]
    with tempfile.TemporaryDirectory() as folder:
        copy_course(course, names, Path(folder))
        for name in names:
            measure(name, Path(folder), options.jobs)


if __name__ == "__main__":
    main()
