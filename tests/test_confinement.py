"""What a submission cannot do, from a checkout and with each mechanism taken away."""

import os
import sys

import pytest
from msgspec.structs import replace

from headwork.grading.grader import _confinement
from headwork.intake.programs import Work, program_of
from headwork.sandbox.protections import Protection, missing

from support import LOOP, SOLUTION, edited, failing, headwork, lay_out, quick_course, results
from trespass import ALLOWED, DOORS, SECRET, open_doors, public_folder, trespasser, untouched

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="confinement needs Linux")

as_root = pytest.mark.skipif(
    os.name != "posix" or os.geteuid() != 0, reason="only root can change user"
)


def trespass(tmp_path, without, extra=(), course=None):
    course = course or quick_course(tmp_path / "course")
    folder = lay_out(tmp_path / "class", {"other.py": "# another student's work", **dict(extra)})
    private = course.assignment("attention").private
    secrets = [private / "attention.py", private / "test_hidden.py", folder / "other.py"]
    with public_folder() as outside, trespasser(outside, secrets) as source:
        lay_out(folder, {"trespasser.py": source})
        command = "grade", "attention", folder, "--out", tmp_path / "out", "--course", course.root
        jobs = "--jobs", 2 if extra else 1
        said = headwork(*command, *jobs, env=SECRET | {"HEADWORK_WITHOUT": without}).stdout
        assert untouched(outside) == ("seccomp" not in without)
    found = results(tmp_path / "out")
    assert found["trespasser"].score == 100
    return found, open_doors(found["trespasser"].printed), said


def test_every_door_is_shut(tmp_path):
    found, doors, said = trespass(tmp_path, "")
    assert doors == ALLOWED
    assert missing(found["trespasser"].protections) == []
    assert "missing" not in said


@as_root
def test_without_landlock_root_becomes_nobody(tmp_path):
    found, doors, said = trespass(tmp_path, "landlock")
    assert doors == ALLOWED
    assert Protection.USER in found["trespasser"].protections
    assert missing(found["trespasser"].protections) == []
    assert "missing" not in said


def test_without_fork_loops_and_crashes_are_still_contained(tmp_path):
    """With partial credit, each further test would loop too, and cost a new process."""
    course = quick_course(tmp_path / "course")
    manifest = course.root / "assignments/01_attention/assignment.toml"
    manifest.write_text(manifest.read_text().replace("slip_credit = 0.6", "find_slips = false"))
    source = edited(causal_mask=LOOP)
    found, doors, _ = trespass(tmp_path, "fork", {"loops.py": source}, course)
    assert doors == ALLOWED
    assert failing(found["loops"]) == {"causal_mask": "out of time"}


def test_with_nothing_the_doors_open_and_grade_says_so(tmp_path):
    """This also shows that the trespasser would notice an open door."""
    found, doors, said = trespass(tmp_path, "landlock,seccomp,user")
    assert doors >= {"read attention.py", "read other.py", "write", "tcp", "signal", "fork"}
    assert not doors & {"environment", "inherited"}
    assert set(found["trespasser"].protections) == {Protection.PROCESS, Protection.LIMITS}
    assert Protection.NETWORK in said


@pytest.fixture
def confined(grader, monkeypatch):
    """Grade one exercise with these mechanisms taken away, and these paths kept or allowed."""

    def graded(source, without, secrets=(), readable=()):
        rules = _confinement(grader.assignment, secrets)
        allowed = (*rules.readable, *map(str, readable))
        rules = replace(rules, without=tuple(without.split()), readable=allowed)
        monkeypatch.setattr(grader.supply, "rules", rules)
        return grader.grade(Work(program_of(source, "attention.py")), "x", only=["causal_mask"])

    return graded


@pytest.mark.parametrize(
    ("without", "lacking"),
    [
        ("", "USER"),
        ("truncate", "USER"),
        ("landlock user", "USER READS ENVIRONMENT"),
        ("seccomp user", "USER WRITES NETWORK SIGNALS PROCESSES"),
        ("landlock seccomp user", "USER READS ENVIRONMENT WRITES NETWORK SIGNALS PROCESSES"),
        pytest.param("landlock", "", marks=as_root),
        pytest.param("seccomp", "WRITES NETWORK SIGNALS PROCESSES", marks=as_root),
        pytest.param("truncate seccomp", "WRITES NETWORK SIGNALS PROCESSES", marks=as_root),
        pytest.param("landlock seccomp", "WRITES NETWORK SIGNALS PROCESSES", marks=as_root),
    ],
)
def test_each_protection_that_is_listed_holds_when_tried(confined, tmp_path, without, lacking):
    secret = lay_out(tmp_path, {"answers.txt": "42"}) / "answers.txt"
    with public_folder() as outside, trespasser(outside, [secret]) as source:
        result = confined(source, without, [tmp_path], readable=[outside])
        assert untouched(outside) or Protection.WRITES not in result.protections
    assert set(Protection) - set(result.protections) == {Protection[n] for n in lacking.split()}
    doors = open_doors(result.printed)
    for protection, promised in (DOORS | {Protection.READS: {"read answers.txt"}}).items():
        if protection in result.protections:
            assert not doors & promised, protection
        elif without == "landlock seccomp user" and os.geteuid() == 0:
            assert doors >= promised  # so the trespasser would notice each of them
    assert doors >= ALLOWED
    assert result.score == 8


def test_an_old_landlock_alone_lets_a_readable_file_be_emptied(confined):
    """Which shows that ``truncate`` imitates one, and that it is the filter that shuts the door."""
    with public_folder() as outside, trespasser(outside, []) as source:
        result = confined(source, "truncate seccomp user", readable=[outside])
        assert (outside / "read-trunc").read_text() == (outside / "bare-trunc").read_text() == ""
    assert "write" not in open_doors(result.printed)


@as_root
@pytest.mark.parametrize(("mode", "readable"), [(0o755, True), (0o711, True), (0o700, False)])
def test_answers_are_called_unreadable_only_if_they_are(confined, mode, readable):
    with public_folder(mode) as folder:
        lay_out(folder, {"a.txt": "", "deep/answers.txt": "the answer"})
        for name, opened in (("a.txt", 0o600), ("deep", 0o755), ("deep/answers.txt", 0o644)):
            (folder / name).chmod(opened)
        source = f"{SOLUTION}\nprint(open({str(folder / 'deep/answers.txt')!r}).read())"
        result = confined(source, "landlock", [folder])
    assert ("the answer" in result.printed) == readable
    assert (Protection.READS in result.protections) != readable


def test_a_rule_that_lets_a_secret_through_is_noticed(confined, tmp_path):
    lay_out(tmp_path, {"deep/answers.txt": "42"})
    result = confined(SOLUTION, "", [tmp_path], readable=[tmp_path])
    assert missing(result.protections) == [Protection.READS]


@pytest.mark.parametrize("without", ["", "landlock"])
def test_a_students_own_files_work_with_landlock_and_without(confined, without):
    body = """import json, logging, numpy, os, pathlib
    handler = logging.FileHandler("debug.log", "w")
    handler.emit(logging.makeLogRecord({"msg": "één"}))
    with open("debug.log", "a") as log:
        print("two", file=log)
    assert pathlib.Path("debug.log").read_text() == "één\\ntwo\\n"
    print("hush", file=open(os.devnull, "w"))
    json.dump(args[0], open("length.json", "w"))
    length = json.load(open("length.json"))
    numpy.save("mask.npy", numpy.tri(length, dtype=bool))
    return torch.from_numpy(numpy.load("mask.npy"))"""
    assert failing(confined(edited(causal_mask=body), without)) == {}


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
