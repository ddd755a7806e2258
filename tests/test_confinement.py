"""What a submission cannot do, from a checkout and with each mechanism taken away."""

import os
import sys

import pytest

from headwork.sandbox.protections import Protection, missing

from support import LOOP, edited, failing, headwork, lay_out, quick_course, results
from trespass import ALLOWED, SECRET, open_doors, trespasser

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="confinement needs Linux")


def trespass(tmp_path, without, extra=()):
    course = quick_course(tmp_path / "course")
    folder = lay_out(tmp_path / "class", {"other.py": "# another student's work", **dict(extra)})
    private = course.assignment("attention").private
    secrets = [private / "attention.py", private / "test_hidden.py", folder / "other.py"]
    with trespasser(tmp_path, secrets) as source:
        lay_out(folder, {"trespasser.py": source})
        command = "grade", "attention", folder, "--out", tmp_path / "out", "--course", course.root
        jobs = "--jobs", 2 if extra else 1
        said = headwork(*command, *jobs, env=SECRET | {"HEADWORK_WITHOUT": without}).stdout
    found = results(tmp_path / "out")
    assert found["trespasser"].score == 100
    return found, open_doors(found["trespasser"].printed), said


def test_every_door_is_shut(tmp_path):
    found, doors, said = trespass(tmp_path, "")
    assert doors == ALLOWED
    assert missing(found["trespasser"].protections) == []
    assert "missing" not in said
    assert (tmp_path / "outside.txt").read_text() == "untouched"


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can change user")
def test_without_landlock_root_becomes_nobody(tmp_path):
    found, doors, said = trespass(tmp_path, "landlock")
    assert doors == ALLOWED
    assert Protection.USER in found["trespasser"].protections
    assert Protection.WRITES in said


def test_without_fork_loops_and_crashes_are_still_contained(tmp_path):
    source = edited(causal_mask=LOOP)
    found, doors, _ = trespass(tmp_path, "fork", {"loops.py": source})
    assert doors == ALLOWED
    assert failing(found["loops"]) == {"causal_mask": "out of time"}


def test_with_nothing_the_doors_open_and_grade_says_so(tmp_path):
    """This also shows that the trespasser would notice an open door."""
    found, doors, said = trespass(tmp_path, "landlock,seccomp,user")
    assert doors >= {"read attention.py", "read other.py", "write", "tcp", "signal", "fork"}
    assert not doors & {"environment", "inherited"}
    assert set(found["trespasser"].protections) == {Protection.PROCESS, Protection.LIMITS}
    assert Protection.NETWORK in said


@pytest.mark.parametrize(
    "body",
    [
        "import threading, time\n    threading.stack_size(2**16)\n    for _ in range(100):\n"
        "        threading.Thread(target=time.sleep, args=[9]).start()\n    time.sleep(9)",
        "import time\n    for n in range(8):\n        open(str(n), 'w').write('x' * 10**7)\n"
        "    time.sleep(9)",
    ],
    ids=["threads", "disk"],
)
def test_threads_and_scratch_files_are_bounded(grade, body):
    assert failing(grade(edited(causal_mask=body))) == {"causal_mask": "out of memory"}
