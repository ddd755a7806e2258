"""``student.zip``. Only what is named here goes in."""

from headwork.checks.collect import PROBES, PUBLIC_TESTS
from headwork.course import Assignment
from headwork.course.folders import MANIFEST
from headwork.grading.answers import PUBLIC_SEED, LiveAnswers
from headwork.grading.grader import Grader
from headwork.release.archive import engine_files, library_files
from headwork.release.handout import handout_page, read_handout
from headwork.release.requirements import student_requirements
from headwork.release.starter import starter_files

PUBLIC_FILES = (MANIFEST, PUBLIC_TESTS, PROBES, "lab.py")
ROOMS = ("checks", "cli", "course", "grading", "intake", "labs", "reports", "sandbox", "student")
ROOMS += ("slips",)
PYTEST_INI = """\
[pytest]
testpaths = test_public.py
timeout = 20
addopts = --tb=short
"""
CONFTEST = '''\
"""Gives the public tests their ``check`` and ``draw`` fixtures."""

pytest_plugins = ["headwork.student.plugin"]
'''


def student_files(assignment: Assignment) -> dict[str, bytes]:
    handout = read_handout(assignment)
    texts = {
        **starter_files(assignment),
        "README.md": handout.markdown,
        "handout.html": handout_page(assignment, handout),
        "requirements.txt": student_requirements(),
        "requirements-lab.txt": "".join(f"{r}\n" for r in assignment.manifest.lab_requirements),
        "pytest.ini": PYTEST_INI,
        "conftest.py": CONFTEST,
    }
    copied = [assignment.public / name for name in PUBLIC_FILES]
    return {
        **{name: text.encode() for name, text in texts.items()},
        **{path.name: path.read_bytes() for path in copied if path.is_file()},
        **{name: handout.picture(name) for name in handout.pictures},
        assignment.recordings_path.name: _record(assignment),
        **library_files(assignment.public, [p.read_bytes() for p in copied if p.is_file()]),
        **engine_files(ROOMS),
    }


def _record(assignment: Assignment) -> bytes:
    grader = Grader(assignment, PUBLIC_SEED, None, public_only=True)
    grader.rehearse()
    assert isinstance(grader.answers, LiveAnswers)
    return grader.answers.recordings()
