"""The audit passes a sound assignment, and fails each way of weakening it."""

import re

import pytest

from headwork.audit.mutants import mutants_of
from headwork.release.scaffold import new_assignment

from support import ATTENTION, headwork

MISTAKES = "mistakes/centre.toml"
TYPO = 'typo = "def centre(x): return torhc.mean(x)"'


@pytest.fixture
def problems(tmp_path, audit):
    """Audit a new assignment strictly, after one edit."""
    new_assignment(tmp_path, "demo")

    def after(file, old, new, seeds=1):
        [path] = tmp_path.glob(f"*/01_demo/{file}")
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        return "\n".join(audit(tmp_path, seeds=seeds, strict=True).problems)

    return after


@pytest.mark.usefixtures("audit")
def test_a_new_assignment_passes_and_a_weakened_one_exits_1(tmp_path, command):
    headwork("new", "rotary", cwd=tmp_path)
    assert "rotary: fit to hand out" in headwork("audit", "--strict", cwd=tmp_path).stdout
    for tests in tmp_path.glob("*/01_rotary/test_*.py"):
        tests.write_text(re.sub(r"(matches_reference\(.*)\)", r"\1, atol=100)", tests.read_text()))
    said = command("audit", expect=1)
    assert "NOT fit" in said
    assert "survives: centre:" in said
    assert "def test_centre_values(check, draw):" in said


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("test_hidden.py", ", supporting=True", "", "an answer of all 0s earns points"),
        ("test_hidden.py", "check.unchanged(", "check.run(", "'in place' loses no points"),
        ("alternatives/loop.py", "len(row)", "5", "alternatives/loop.py fails centre"),
        (MISTAKES, '= "0"', '= "None"', "is diagnosed as None"),
        (MISTAKES, '[breaches]\n"in', 'restyled."in', "None, not as 'the sum'"),
        (MISTAKES, "[breaches]", '[equivalent]\nx = "y"\n[breaches]', "no such mutant"),
        (MISTAKES, '"in place" =', f'{TYPO}\n"in place" =', "proves nothing: torhc is not defined"),
        ("README.md", "Say here", "x - torch.mean(x,  dim=-1, keepdim=True)", "README.md holds"),
        ("demo.py", "-1.,  3.", "-1.,  4.", "the example in centre fails"),
        ("assignment.toml", "minutes", "large = true\nminutes", "fewer than 10 known mistakes"),
        ("assignment.toml", '"transformers"', '"torch.nn.Lineer"', "does not exist"),
    ],
)
def test_a_fault_is_reported(problems, file, old, new, words):
    assert words in problems(file, old, new)


def test_alternatives_that_differ_only_in_comments_count_once(tmp_path, audit):
    _, private = new_assignment(tmp_path, "demo")
    loop = (private / "alternatives/loop.py").read_text()
    (private / "alternatives/matrix.py").write_text(loop.replace("Correct,", "Right,") + "# !\n")
    report = audit(tmp_path, mutants=False)
    assert (report.alternatives, report.problems) == (1, [])
    assert "matrix.py is the same as alternatives/loop.py" in report.advice[0]


def test_more_seeds_find_a_flaky_test(problems):
    flaky = "    x = draw(3, 5)\n    assert draw.integer(0, 4) != 3\n"
    assert "with seed" in problems("test_hidden.py", "    x = draw(3, 5)\n", flaky, seeds=30)


def test_mutants_are_of_every_kind_and_all_differ():
    mutants = [m for name in ATTENTION.exercises for m in mutants_of(ATTENTION.solution, name)]
    kinds = {"operator", "comparison", "constant", "axis", "dropped call", "dropped statement"}
    assert {mutant.kind for mutant in mutants} >= kinds | {"swapped arguments", "swapped name"}
    assert len({m.source for m in mutants}) == len({m.name for m in mutants}) == len(mutants)
