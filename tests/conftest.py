import contextlib
import gc
import os
import sys
from pathlib import PurePosixPath

import pytest
import torch
from hypothesis import settings

from headwork.audit import run as auditing
from headwork.batch import marking
from headwork.cli import main
from headwork.course import find_course
from headwork.grading.grader import Grader
from headwork.intake.programs import choose_work
from headwork.release.build import build
from headwork.sandbox.launcher import Launcher

from support import as_bytes, quick_course

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# The test processes already use every core.
torch.set_num_threads(1)
os.environ["TOKENIZERS_PARALLELISM"] = "false"


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Or the garbage collector walks torch, transformers and every test, again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    """The files that run a release take longest. They go first, so that no core waits for them."""
    slow = {item.path for item in items if "built" in item.fixturenames}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session")
def launcher():
    with contextlib.closing(Launcher()) as started:
        yield started


@pytest.fixture
def audit(launcher, monkeypatch):
    """Audit a course's one assignment. The shared fork server saves seconds each time."""
    monkeypatch.setattr(auditing, "Launcher", lambda own: Launcher(own) if own else launcher)
    monkeypatch.setattr(launcher, "close", lambda: None)

    def audited(root, **options):
        course = find_course(root)
        [assignment] = course.assignments.values()
        return auditing.audit(course, assignment, **options)

    return audited


@pytest.fixture
def command(launcher, monkeypatch, capsys, tmp_path):
    """Run ``headwork`` in this process and in ``tmp_path``. Returns all that it said."""
    monkeypatch.setattr(marking, "Launcher", lambda *_: launcher)
    monkeypatch.setattr(launcher, "close", lambda: None)
    monkeypatch.chdir(tmp_path)

    def said(*arguments, expect=0):
        monkeypatch.setattr(sys, "argv", ["headwork", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        text = "".join(capsys.readouterr())
        assert stop.value.code == expect, text
        return text

    return said


@pytest.fixture(scope="session")
def quick(tmp_path_factory):
    return quick_course(tmp_path_factory.mktemp("quick"))


@pytest.fixture(scope="session")
def grader(quick, launcher):
    return Grader(quick.assignment("attention"), 7, launcher)


@pytest.fixture(scope="session")
def grade(grader):
    """Grade a script, or several files by name."""

    def graded(files):
        files = files if isinstance(files, dict) else {"attention.py": files}
        files = {PurePosixPath(name): as_bytes(data) for name, data in files.items()}
        return grader.grade(choose_work(files, "attention", grader.assignment.exercises), "x")

    return graded


@pytest.fixture(scope="session")
def built(quick, tmp_path_factory):
    out = tmp_path_factory.mktemp("built")
    return build(quick, quick.assignment("attention"), out, 7, run_zips=False)
