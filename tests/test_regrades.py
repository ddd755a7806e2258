"""Grading a class again: what runs, what is reported, and what is kept."""

import csv

import pytest

from headwork.batch import run as running
from headwork.batch.digests import exercise_digests
from headwork.checks.gather import gather
from headwork.result import load_result

from small_course import FILES, SHAPES, graded_tests, small_course
from support import grades, lay_out, results

HIDDEN = "solutions/01_shapes/test_hidden.py"
CLASS = {
    "right.py": SHAPES,
    # Right on the first tests, and wrong for larger numbers.
    "corners.py": SHAPES.replace("return 4 * n", "return 4 * n if n < 100 else 0"),
    "sides.py": SHAPES.replace("DOZEN * n + margin()", "DOZEN * (n % 100) + margin()"),
}


def hidden(side=70, area=70, corner_count=70):
    return graded_tests(side=[side], area=[area], corner_count=[corner_count])


@pytest.fixture
def grade(command, tmp_path):
    """Grades the class, after laying these files over the course."""
    small_course(tmp_path / "course")
    lay_out(tmp_path / "class", CLASS)

    def graded(*options, files=(), out="out"):
        lay_out(tmp_path / "course", dict(files))
        arguments = "--course", "course", "--out", out, "--jobs", "1", "--seed", "7"
        return command("grade", "shapes", "class", *arguments, *options)

    return graded


@pytest.fixture
def ran(monkeypatch):
    """The exercises of each run of a submission."""
    from headwork.grading.submission import Grading

    runs, begin = [], Grading.__init__

    def noting(self, grader, program, names, *rest):
        runs.append((program.file, *names))
        begin(self, grader, program, names, *rest)

    monkeypatch.setattr(Grading, "__init__", noting)
    return runs


def changes(out):
    with open(out / "changes.csv", encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["student", "exercise", "before", "after", "why"]
    return rows


def scores(out):
    return {student: float(row["score"]) for student, row in grades(out).items()}


def test_a_corrected_test_is_reported_and_the_earlier_results_stay(grade, ran, tmp_path):
    out = tmp_path / "out"
    grade()
    assert changes(out) == []
    ran.clear()
    said = grade(files={HIDDEN: hidden(corner_count=700)})
    assert sorted(ran) == [(name, "corner_count") for name in sorted(CLASS)]
    why = "its tests or the assignment's files changed"
    assert changes(out) == [["corners", "corner_count", "5", "2.5", why]]
    assert "0 scores rose and 1 fell" in said
    assert "corners: 35 → 32.5" in said
    assert load_result(out / "earlier/1/corners.json").score == 35
    assert changes(out / "earlier/1") == changes(out)
    assert "No score has changed" in grade()
    assert changes(out) == []
    assert [path.name for path in (out / "earlier").iterdir()] == ["1"]


def test_a_new_question_runs_no_code(grade, ran, tmp_path):
    grade()
    ran.clear()
    manifest = "assignments/01_shapes/assignment.toml"
    question = '\n[[questions]]\nname = "why"\npoints = 5\nprompt = "Why?"\n'
    grade(files={manifest: FILES[manifest] + question})
    found = results(tmp_path / "out")["right"]
    assert (ran, found.score, found.max_score, found.pending) == ([], 35, 40, True)


def test_a_regrade_in_part_equals_a_whole_one(grade, ran, tmp_path):
    grade(files={HIDDEN: hidden(area=700)})
    assert scores(tmp_path / "out")["sides"] == 25  # side passes its own tests, so area pays
    steps = [hidden(side=700, area=700), hidden(side=700, area=800), hidden(area=800)]
    for number, (tests, score) in enumerate(zip(steps, (30, 30, 25), strict=True)):
        ran.clear()
        grade(files={HIDDEN: tests})
        assert all("corner_count" not in names for names in ran)
        assert number == 1 or ("right.py", "area") not in ran
        assert scores(tmp_path / "out")["sides"] == score
        grade(out=f"whole{number}")
        assert results(tmp_path / "out") == results(tmp_path / f"whole{number}")
    assert [
        "sides",
        "area",
        "20",
        "10",
        "the tests of an exercise that it uses changed",
    ] in changes(tmp_path / "out")


@pytest.mark.parametrize("at_once", [True, False], ids=["with the regrade", "after it"])
def test_never_lower(grade, tmp_path, at_once):
    out, stricter = tmp_path / "out", {HIDDEN: hidden(corner_count=700)}
    grade()
    if not at_once:
        assert "run this again with --never-lower" in grade(files=stricter)
    grade("--never-lower", files=stricter)
    assert scores(out)["corners"] == 35
    assert ["corners", "(kept)", "0", "2.5", "a regrade may not lower a score"] in changes(out)
    assert "+2.5 points keep it as it was" in (out / "feedback/corners.html").read_text("utf-8")
    (out / "run.json").unlink()
    (tmp_path / "late.csv").write_text("student,points\ncorners,-1\n")
    grade("--overrides", "late.csv", files={HIDDEN: hidden(side=700, corner_count=700)})
    assert scores(out) == {"corners": 34, "right": 35, "sides": 35}
    grade("--may-lower")
    assert scores(out) == {"corners": 31.5, "right": 35, "sides": 30}


def test_a_stopped_regrade_is_still_compared_with_the_last_whole_run(grade, monkeypatch, tmp_path):
    grade()
    (tmp_path / "class/right.py").write_text(SHAPES.replace("4 * n", "[n]"))
    with monkeypatch.context() as patch:
        patch.setattr(running, "hold_scores", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            grade()
    assert "0 graded" in grade()
    assert changes(tmp_path / "out") == [
        ["right", "corner_count", "5", "0", "the submission changed"]
    ]


def digests(root, tests):
    assignment = small_course(root, {HIDDEN: tests}).assignment("shapes")
    with assignment.surroundings:
        return exercise_digests(assignment, gather(assignment.tests))


TESTS = '''
from headwork.checks import exercise
SIZES = [3]
def large(): return SIZES[0] * 100

@exercise("side")
def test_side(check):
    """Sides."""
    check.matches_reference(lambda impl, n=large(): impl.side(n))

@exercise("area")
def test_area(check):
    """Areas."""
    check.matches_reference(lambda impl: impl.area(9))
'''


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("SIZES = [3]", "SIZES = [3]  # a comment", set()),
        ("SIZES = [3]", "SIZES = [4]", {"side"}),
        ('"""Areas."""', '"""Its label."""', {"area"}),
        ('exercise("area")', 'exercise("area", weight=2)', {"area"}),
        ('exercise("area")', 'exercise("corner_count")', {"area", "corner_count"}),
        ("import exercise", "import exercise, telltale", set()),
        ("SIZES = [3]", "SIZES = [3]\nSIZES.append(4)", {"side", "area", "corner_count"}),
    ],
)
def test_an_edit_to_the_tests_concerns_the_exercises_that_reach_it(tmp_path, old, new, changed):
    before, after = digests(tmp_path / "a", TESTS), digests(tmp_path / "b", TESTS.replace(old, new))
    assert {name for name in before if before[name] != after[name]} == changed


def test_a_users_own_pytest_options_change_nothing(tmp_path, monkeypatch):
    before = digests(tmp_path / "a", TESTS)
    monkeypatch.setenv("PYTEST_ADDOPTS", "--numprocesses 4 -k side")
    assert digests(tmp_path / "b", TESTS) == before
