"""What a released Headwork wrote still opens, whole.

Each zip in ``released/`` holds a course from ``new``, its bundle, a generated class of two, and
that class's output folder, with one override. Add a zip for each new format, and never edit one.
"""

import inspect
import json
import pkgutil

import msgspec
import pytest

from headwork.audit import trials
from headwork.course import Breach
from headwork.result import load_result

from support import ROOT, SOLUTION, grades, unzip


@pytest.fixture(params=sorted(ROOT.glob("tests/released/*.zip")), ids=lambda path: path.stem)
def old(request, tmp_path):
    return unzip(request.param, tmp_path)


def test_a_result_loses_nothing(old):
    path = old / "grades/results/wrong.json"
    stored = json.loads(path.read_bytes())
    assert fields_of(stored, json.loads(msgspec.json.encode(load_result(path)))) == stored


def fields_of(stored, loaded):
    """What was loaded, less the fields that have been added to the format since."""
    if isinstance(stored, dict):
        return {key: fields_of(value, loaded[key]) for key, value in stored.items()}
    if isinstance(stored, list):
        return [fields_of(*pair) for pair in zip(stored, loaded, strict=True)]
    return loaded


@pytest.mark.parametrize("source", [("--course", "course"), ("--bundle", "autograder.zip")])
def test_a_regrade_keeps_the_seed_the_overrides_and_the_scores(old, source, command):
    # A plain folder says nothing of lateness, where the first release wrote "no".
    before = {name: row | {"late": "unknown"} for name, row in grades(old / "grades").items()}
    (old / "grades/grades.csv").unlink()
    said = command("grade", "demo", "class", "--out", "grades", *source)
    assert "Seed 7" in said
    assert grades(old / "grades") == before
    assert before["wrong"]["adjustment"] == "5"


def test_released_names_still_take_their_arguments():
    for line in (ROOT / "tests/released/names.txt").read_text().splitlines():
        name, *arguments = line.split()
        found = pkgutil.resolve_name(name)
        if arguments:
            assert set(arguments) <= inspect.signature(found).parameters.keys(), name


def test_the_audits_released_steps_still_work(grader):
    solution = trials.version(grader, "the solution", SOLUTION)
    assert trials.try_correct(grader, solution) == []
    assert "earns points" in trials.try_worthless(grader, solution)[0]
    problems, wrong = trials.try_breach(
        grader, Breach("causal_mask", "none", edits={"tril": "tril_"})
    )
    assert problems == ["causal_mask: 'none' loses no points"]
    assert trials.try_seed(grader, (1, [solution], [wrong])) == [f"with seed 1, {problems[0]}"]
