"""The installed package, far from the checkout."""

import sys
import tomllib
import zipfile

import pytest

from support import ROOT, environment, grades, lay_out, results, run
from trespass import ALLOWED, SECRET, open_doors, trespasser


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", root, cwd=ROOT)
    [wheel] = root.glob("*.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if "__pycache__" in name]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    python = environment(root / "env", project["dependencies"])
    run(
        sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel
    )
    return python.with_name("headwork")


def test_the_demo_builds_and_grades(installed, tmp_path):
    said = run(installed, "demo", cwd=tmp_path).stdout
    rows = grades(tmp_path / "demo")
    assert (rows["a-notebook"]["score"], rows["the-starter"]["score"]) == ("100", "0")
    assert all(student in said for student in rows)
    for made in ("report.html", "attention/student.zip", "attention/autograder.zip"):
        assert (tmp_path / "demo" / made).stat().st_size > 10_000
    assert "term/term.html" in said
    assert "extension" in (tmp_path / "demo/term/term.html").read_text(encoding="utf-8")


def test_the_built_in_course_and_its_library_serve_a_course_elsewhere(installed, tmp_path):
    run(installed, "init", "copy", "bert", cwd=tmp_path)
    assert (tmp_path / "copy/library/labelled.py").is_file()
    quiz = 'title = "Quiz"\n[[exercises]]\nname = "causal_mask"\nfrom = "attention"\n'
    lay_out(tmp_path, {"assignments/quiz/assignment.toml": quiz})
    assert "quiz: Quiz, 8 points" in run(installed, "list", cwd=tmp_path).stdout


def test_the_solutions_in_site_packages_are_unreadable(installed, built, tmp_path):
    [private] = installed.parents[1].glob("lib/*/site-packages/headwork/builtin/solutions/01_*")
    with trespasser(tmp_path, [private / "attention.py", private / "test_hidden.py"]) as source:
        lay_out(tmp_path, {"a.py": source})
        for options in ((), ("--bundle", built / "autograder.zip")):
            command = installed, "grade", "attention", "a.py", "--out", "out", *options
            assert "1 graded" in run(*command, cwd=tmp_path, env=SECRET).stdout
            found = results(tmp_path / "out")["a"]
            assert (found.score, open_doors(found.printed)) == (100, ALLOWED)
