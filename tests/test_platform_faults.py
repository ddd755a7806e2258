"""What a platform is told when the grader fails, or Otter does."""

import json
import shutil

import psutil
import pytest
from msgspec.structs import replace

from headwork.intake.programs import Work, program_of
from headwork.platforms import gradescope, prairielearn
from headwork.platforms.bundle import IN_OTTER_ZIP, Bundle, closed_to_others
from headwork.platforms.rows import GRADER_FAULT
from headwork.platforms.workdir import RESULT
from headwork.result import Status, save_result

from support import SOLUTION, lay_out, unzip

KILLED = "import os; os.kill(os.getpid(), 9)"
OTTERS = {
    "fails": "raise RuntimeError",
    "is killed": KILLED,
    "hangs": "import time; time.sleep(10**6)",
}


@pytest.fixture(scope="module")
def finished(grade):
    return grade(SOLUTION)


@pytest.fixture
def faulty(grader):
    class Unforeseen:
        def __getattr__(self, name):
            raise RuntimeError("nobody thought of this")

    return grader.grade_or_fault(Work(Unforeseen()), "ada")


@pytest.fixture
def root(built, tmp_path):
    """Laid out for both platforms, with the results of an earlier run still there."""
    unzip(built / "autograder.zip", tmp_path / "source")
    shutil.copytree(built / "prairielearn/tests", tmp_path / "tests")
    files = {f"{folder}/attention.py": SOLUTION for folder in ("submission", "student")}
    return lay_out(tmp_path, files | {"results/results.json": '{"score": 55}'})


def written(root):
    return json.loads((root / "results/results.json").read_text())


def graded_as(monkeypatch, result):
    monkeypatch.setattr(Bundle, "grade", lambda *_: result)
    monkeypatch.setattr(
        gradescope, "grade_handed_in", lambda root, _: save_result(result, root / RESULT)
    )


def test_the_graders_failure_is_a_result_that_says_so(faulty):
    assert faulty.faulty
    assert (faulty.student, faulty.score, faulty.max_score) == ("ada", 0, 100)
    assert [exercise.status for exercise in faulty.exercises] == [Status.GRADER_FAULT] * 7
    assert "nobody thought of this" in faulty.notes[0]


def test_a_process_that_cannot_start_is_not_the_students_fault(grader, monkeypatch):
    def refuse():
        raise OSError("no process can be started")

    monkeypatch.setattr(grader.supply, "take", refuse)
    result = grader.grade_or_fault(Work(program_of(SOLUTION, "attention.py")), "ada")
    assert {exercise.status for exercise in result.exercises} == {Status.GRADER_FAULT}


def test_both_platforms_pass_a_fault_on(faulty, root, monkeypatch):
    graded_as(monkeypatch, faulty)
    monkeypatch.setattr(gradescope, "_OTTER", "")
    gradescope.main(root)
    assert written(root)["output"].startswith(GRADER_FAULT)
    prairielearn.main(root)
    assert (written(root)["gradable"], written(root)["message"]) == (False, GRADER_FAULT)


@pytest.mark.parametrize(
    "damage", [{"bundle.json": "{"}, {"headwork/__init__.py": KILLED}], ids=["unopened", "killed"]
)
def test_gradescope_says_when_grading_did_not_finish(root, finished, damage):
    save_result(finished, root / RESULT)  # an earlier run's
    lay_out(root / "source" / IN_OTTER_ZIP, damage)
    gradescope.main(root)
    found = written(root)
    assert (found["score"], found["output"]) == (0, GRADER_FAULT)
    assert found["stdout_visibility"] == "hidden"


def test_prairielearn_takes_no_attempt_when_grading_did_not_finish(root):
    shutil.rmtree(root / "tests/headwork_bundle/course/assignments")
    prairielearn.main(root)
    assert written(root) == {"gradable": False, "message": GRADER_FAULT}


@pytest.mark.parametrize("ending", OTTERS)
def test_the_finished_result_stands_when_otter(root, finished, monkeypatch, ending):
    graded_as(monkeypatch, finished)
    # Otter writes results of its own, which would show the hidden rows at the wrong time.
    spoil = "import sys; open(sys.argv[2] + '/results/results.json', 'w').write('{}')\n"
    monkeypatch.setattr(gradescope, "_OTTER", spoil + OTTERS[ending])
    monkeypatch.setattr(gradescope, "OTTER_SECONDS", 0.5 if ending == "hangs" else 60)
    before = set(psutil.Process().children())
    gradescope.main(root)
    assert written(root)["score"] == 100
    assert {row["visibility"] for row in written(root)["tests"]} == {"visible", "after_published"}
    assert set(psutil.Process().children()) <= before


def test_the_result_is_written_before_otter_starts(root, finished, monkeypatch):
    """For when Otter takes the whole container down with it."""
    graded_as(monkeypatch, finished)
    seen = []
    monkeypatch.setattr(gradescope, "_run_otter", lambda root: seen.append(written(root)["score"]))
    gradescope.main(root)
    assert seen == [100]


@pytest.mark.parametrize("file", ["attention.py", None])
def test_prairielearns_results_stay_under_a_megabyte(finished, file):
    flood = "🙂" * 5000
    exercises = tuple(
        replace(e, tests=tuple(replace(t, status=Status.FAILED, evidence=flood) for t in e.tests))
        for e in finished.exercises * 3
    )
    result = replace(finished, exercises=exercises, notes=(flood,) * 100, file=file)
    found = prairielearn.prairielearn_results(result, show_hidden=True)
    assert 500_000 < len(json.dumps(found, indent=1)) < 1_000_000


@pytest.mark.parametrize(("mode", "meanwhile"), [(0o755, 0o700), (0o1777, 0o1777)])
def test_a_platforms_folder_is_closed_only_while_grading(tmp_path, mode, meanwhile):
    tmp_path.chmod(mode)
    with pytest.raises(ZeroDivisionError), closed_to_others(tmp_path):
        assert tmp_path.stat().st_mode & 0o7777 == meanwhile
        raise ZeroDivisionError
    assert tmp_path.stat().st_mode & 0o7777 == mode
