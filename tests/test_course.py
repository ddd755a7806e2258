"""Course folders: manifests, starters, and an instructor's own copy."""

import sys
from pathlib import Path

import pytest

from headwork.course import Solution, find_course
from headwork.errors import UserError
from headwork.release.handout import read_handout
from headwork.release.scaffold import copy_course
from headwork.release.starter import starter_files
from headwork.release.student import student_files

from support import COURSE, SOLUTION, grades, headwork, lay_out, run


@pytest.mark.parametrize("name", COURSE.assignments)
def test_the_committed_starter_and_handout_are_current(name):
    assignment = COURSE.assignment(name)
    for file, text in starter_files(assignment).items():
        assert (
            COURSE.root / "starter" / assignment.public.name / file
        ).read_bytes() == text.encode()
    assert read_handout(assignment).markdown == (assignment.public / "README.md").read_text("utf-8")


@pytest.mark.parametrize(
    "body",
    [
        "# BEGIN SOLUTION\n    return 1",
        "return 1\n    # END SOLUTION",
        "# BEGIN SOLUTION\n    # BEGIN SOLUTION\n    return 1\n    # END SOLUTION",
        "#begin solution\n    return 1\n    #end solution",
        "# BEGIN SOLUTION\n    return 1\ndef g():\n    return 2\n    # END SOLUTION",
    ],
)
def test_unbalanced_markers_are_refused(body):
    with pytest.raises(UserError, match=r"f\.py:\d"):
        Solution(f"def f():\n    {body}\n", Path("f.py"))


def test_an_instructor_changes_points_and_drops_exercises(command, tmp_path, monkeypatch):
    course = tmp_path / "mine"
    headwork("init", course, "attention")
    manifest = course / "assignments/01_attention/assignment.toml"
    text = manifest.read_text().replace("points = 30", "points = 12.5")
    for name in ("split_heads", "sinusoidal_positions"):
        text = text.replace(f'name = "{name}"', f'name = "{name}"\ndrop = true')
    manifest.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert "60.5 points" in headwork("list", cwd=course / "solutions").stdout

    files = student_files(find_course(course).assignment("attention"))
    starter, handout = files["attention.py"].decode(), files["README.md"].decode()
    assert "sinusoidal_positions" not in starter + handout
    assert "x.reshape(batch, length, num_heads" in starter  # MultiHeadAttention needs it
    assert "(12.5 points" in handout

    lay_out(tmp_path, {"class/solved.py": SOLUTION, "class/blank.py": starter})
    monkeypatch.chdir(course)
    command("grade", "attention", tmp_path / "class", "--out", tmp_path / "out")
    rows = grades(tmp_path / "out")
    assert [(r["score"], r["max_score"]) for r in rows.values()] == [
        ("0", "60.5"),
        ("60.5", "60.5"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("points = 30", "points = ", "malformed"),
        ("points = 30", 'points = "many"', "points"),
        ("points = 30", "points = -1", "points"),
        ("points = 30", "pionts = 30", "pionts"),
        ('name = "causal_mask"', 'name = "padding_mask"', "twice"),
        ('uses = ["', 'uses = ["nothing", "', "nothing"),
        ("format = 1", "format = 99", "upgrade"),
    ],
)
def test_a_malformed_manifest_gets_one_sentence(tmp_path, command, old, new, words):
    copy_course(COURSE, ["attention"], tmp_path)
    manifest = tmp_path / "assignments/01_attention/assignment.toml"
    manifest.write_text(manifest.read_text().replace(old, new))
    [sentence] = command("list", "--course", tmp_path, expect=2).splitlines()
    assert str(manifest) in sentence
    assert words in sentence


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("grade atention . --out out", "no assignment 'atention'"),
        ("grade attention absent --out out", "absent does not exist"),
        ("grade attention a.py --out a.py/out", "a.py"),
        ("grade attention a.py --out out --gradebook absent.csv", "absent.csv"),
        ("grade attention a.py --out out --overrides a.py", "header row"),
        ("grade attention a.py --out out --bundle a.py", "not a bundle"),
        ("build nothing --out out", "no assignment"),
        ("check absent.py", "absent.py"),
        ("check", "which assignment"),
        ("hint split_head", "did you mean split_heads?"),
        ("list --course absent", "absent"),
        ("new 2fast", "module's name"),
        ("lab attention --data absent", "absent"),
    ],
)
def test_a_slip_gets_one_sentence(tmp_path, command, words):
    lay_out(tmp_path, {"a.py": "x = 1"})
    [sentence] = headwork(*command.split(), cwd=tmp_path, expect=2).stderr.splitlines()
    assert words in sentence


def test_a_lab_names_the_unfinished_exercise(command, tmp_path):
    starter = COURSE.assignment("attention").starter
    lay_out(tmp_path, {"attention.py": starter})
    assert "padding_mask" in command("lab", "attention", expect=2)


@pytest.mark.parametrize("command", ["--help", "list"])
def test_quick_commands_import_no_torch(command):
    imports = run(sys.executable, "-X", "importtime", "-m", "headwork", command).stderr
    assert "typer" in imports
    assert " torch" not in imports
