"""The search for slips on real students' code, with no known mistakes to help it.

python benchmarks/students.py nus-students.zip [--every N] [--verbose]

The zip holds the data of Hu, Ahmed, Mechtaev, Leong and Roychoudhury, "Re-factoring based Program
Repair applied to Programming Assignments" (ASE 2019): for each question a reference, its tests,
and submissions that they labelled correct or wrong. A scratch course is made from it.
"""

import argparse
import ast
import contextlib
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from slips import SEED, Outcome, Trial, grade

from headwork.cli.common import default_jobs
from headwork.course import find_course
from headwork.files import read_text, write_atomically
from headwork.grading.grader import Grader
from headwork.grading.pool import Pool
from headwork.sandbox.launcher import Launcher

# The labels were given by ==, for which False is 0.
TEST = '''
@exercise("{name}")
def test_{number}(check):
    """Test {number}."""
    actual, expected = check.both(lambda impl: impl.{call})
    check.that(actual == expected, f"gave {{actual!r}}; expected {{expected!r}}")
'''


def preamble(question: Path) -> str:
    """What the students' platform ran before each submission."""
    return "".join(f"{read_text(path)}\n" for path in question.glob("code/global.py"))


def write_assignment(question: Path, course: Path) -> None:
    functions = ast.parse(read_text(question / "code/reference/reference.py")).body
    names = [function.name for function in functions if isinstance(function, ast.FunctionDef)]
    solution, manifest = preamble(question), 'format = 1\ntitle = "Scratch"\nslip_credit = 0.6\n'
    for name, function in zip(names, functions, strict=True):
        head, body = ast.unparse(function).split("\n", 1)
        solution += f'{head}\n    """."""\n    # BEGIN SOLUTION\n{body}\n    # END SOLUTION\n'
        uses = [other for other in names if other != name and f" {other}(" in body]
        manifest += f'[[exercises]]\nname = "{name}"\npoints = 10\nminutes = 5\nuses = {uses}\n'
    tests = f"from headwork.checks import exercise\n{preamble(question)}"
    for number, path in enumerate(sorted(question.glob("ans/input_*"))):
        call = read_text(path).strip()
        tests += TEST.format(name=call.partition("(")[0], number=number, call=call)
    folder = f"01_{question.name}"
    write_atomically(course / "solutions" / folder / f"{question.name}.py", solution)
    write_atomically(course / "assignments" / folder / "assignment.toml", manifest)
    write_atomically(course / "assignments" / folder / "test_public.py", tests)
    write_atomically(course / "solutions" / folder / "test_hidden.py", "")


def trials_in(question: Path, groups: list[str], every: int) -> Iterator[Trial]:
    for group in groups:
        for path in sorted(question.glob(f"code/{group}/*.py"))[::every]:
            yield Trial(group, path.name, None, preamble(question) + read_text(path))


def outcomes(question: Path, options: argparse.Namespace) -> list[Outcome]:
    write_assignment(question, question / "course")
    assignment = find_course(question / "course").assignment(question.name)
    with contextlib.closing(Launcher()) as launcher:
        grader = Grader(assignment, SEED, launcher)
        with contextlib.closing(Pool(grader, options.jobs)) as pool:
            return list(pool.map(grade, trials_in(question, options.groups, options.every)))


def report(title: str, found: list[Outcome]) -> None:
    correct = [each for each in found if each.trial.group == "correct"]
    wrong = [each for each in found if each.trial.group == "wrong"]
    told = sum(bool(each.told) for each in wrong)
    failed = sum(not result.passed for each in wrong for result in each.results)
    print(
        f"{title}: {sum(each.share == 1 for each in correct)} of {len(correct)} correct files "
        f"score in full; of {len(wrong)} wrong ones {sum(each.share == 1 for each in wrong)} do, "
        f"and {told} ({told / max(len(wrong), 1):.1%}) get a line; "
        f"{sum(each.seconds for each in wrong) / max(failed, 1):.2f} s of CPU a failed exercise",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take only every nth file")
    parser.add_argument("--groups", nargs="+", default=["correct", "wrong"])
    parser.add_argument("--jobs", type=int, default=default_jobs())
    parser.add_argument("--verbose", action="store_true", help="print every file's outcome")
    options = parser.parse_args()
    found: list[Outcome] = []
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(options.data) as data:
        data.extractall(scratch)
        for question in sorted(Path(scratch).glob("question_*")):
            some = outcomes(question, options)
            for each in some if options.verbose else ():
                print(f"{each.trial.name} {each.share:.0%} {each.seconds:.2f} s {each.told}")
            report(question.name, some)
            found += some
    report("all", found)


if __name__ == "__main__":
    main()
