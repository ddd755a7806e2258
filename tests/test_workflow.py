"""The workflow that a student release can carry."""

import shlex
import sys

import yaml

from headwork.release.student import student_files

from small_course import SHAPES, small_course
from support import lay_out, run


def test_the_workflows_check_passes_in_a_solved_release(tmp_path):
    assignment = small_course(tmp_path / "course").assignment("shapes")
    files = student_files(assignment, workflow=True)
    [place] = files.keys() - student_files(assignment).keys()
    assert place == ".github/workflows/check.yml"
    workflow = yaml.safe_load(files[place])
    assert "push" in workflow["on"] and workflow["permissions"] == {"contents": "read"}
    steps = workflow["jobs"]["check"]["steps"]
    install, check = (shlex.split(step["run"]) for step in steps if "run" in step)
    assert install[install.index("-r") + 1] in files and check[0] == "python"
    release = lay_out(tmp_path / "release", files | {"shapes.py": SHAPES})
    assert "3 of 3" in run(sys.executable, *check[1:], cwd=release).stdout
