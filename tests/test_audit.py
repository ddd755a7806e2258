"""The audit passes a sound assignment, and fails each way of weakening it."""

import re

import pytest

from headwork.audit import run as auditing
from headwork.audit.mutants import mutants_of
from headwork.course import find_course
from headwork.release.scaffold import new_assignment

from support import ATTENTION, headwork

MISTAKES = "mistakes/centre.toml"


@pytest.fixture
def problems(tmp_path, launcher, monkeypatch):
    """Audit a new assignment after one edit. The shared fork server saves seconds each time."""
    new_assignment(tmp_path, "demo")
    monkeypatch.setattr(auditing, "Launcher", lambda preload: launcher)
    monkeypatch.setattr(launcher, "close", lambda: None)

    def after(file, old, new, seeds=1):
        [path] = tmp_path.glob(f"*/01_demo/{file}")
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        course = find_course(tmp_path)
        return "\n".join(auditing.audit(course, course.assignment("demo"), seeds=seeds).problems)

    return after


def test_a_new_assignment_passes_and_a_weakened_one_exits_1(tmp_path):
    headwork("new", "rotary", cwd=tmp_path)
    assert "rotary: fit to hand out" in headwork("audit", cwd=tmp_path).stdout
    for tests in tmp_path.glob("*/01_rotary/test_*.py"):
        tests.write_text(re.sub(r"(matches_reference\(.*)\)", r"\1, atol=100)", tests.read_text()))
    said = headwork("audit", cwd=tmp_path, expect=1).stdout
    assert "NOT fit" in said
    assert "survives: centre:" in said


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("test_hidden.py", ", supporting=True", "", "an answer of all 0s earns points"),
        ("test_hidden.py", "check.unchanged(", "check.run(", "'in place' loses no points"),
        ("alternatives/loop.py", "len(row)", "5", "alternatives/loop.py fails centre"),
        (MISTAKES, '= "0"', '= "None"', "is diagnosed as None"),
        (MISTAKES, '[breaches]\n"in', 'restyled."in', "None, not as 'the sum'"),
        (MISTAKES, "[breaches]", '[equivalent]\nx = "y"\n[breaches]', "no such mutant"),
        ("README.md", "Say here", "x - torch.mean(x,  dim=-1, keepdim=True)", "README.md holds"),
        ("demo.py", "-1.,  3.", "-1.,  4.", "the example in centre fails"),
        ("assignment.toml", "minutes", "large = true\nminutes", "it needs 10"),
        ("assignment.toml", '"transformers"', '"torch.nn.Lineer"', "does not exist"),
    ],
)
def test_a_fault_is_reported(problems, file, old, new, words):
    assert words in problems(file, old, new)


def test_more_seeds_find_a_flaky_test(problems):
    flaky = "    x = draw(3, 5)\n    assert draw.integer(0, 4) != 3\n"
    assert "with seed" in problems("test_hidden.py", "    x = draw(3, 5)\n", flaky, seeds=30)


def test_mutants_are_of_every_kind_and_all_differ():
    mutants = [m for name in ATTENTION.exercises for m in mutants_of(ATTENTION.solution, name)]
    kinds = {"operator", "comparison", "constant", "axis", "dropped call", "dropped statement"}
    assert {mutant.kind for mutant in mutants} >= kinds | {"swapped arguments", "swapped name"}
    assert len({m.source for m in mutants}) == len({m.name for m in mutants}) == len(mutants)
