"""What travels in the two zips, and what stays behind."""

import importlib
import sys
from pathlib import PurePosixPath

import pytest

from headwork.course import find_course
from headwork.errors import UserError
from headwork.grading.grader import Grader
from headwork.intake.local import local_files
from headwork.intake.programs import choose_work
from headwork.release.build import build
from headwork.release.bundle import bundle_files
from headwork.release.student import student_files

from small_course import FILES, PDF, SHAPES, WORDS, manifest, small_course
from support import ATTENTION, failing, lay_out, run

PUBLIC = "assignments/01_shapes"
STAFF_ONLY = ("shapes.py", "test_hidden.py", "mistakes.py", "alternatives/loop.py")


def outside_the_engine(names):
    return {name for name in names if not name.startswith("headwork/")}


def test_the_whole_folder_travels_but_for_the_staffs_side(tmp_path):
    strays = (*STAFF_ONLY, ".DS_Store", "notes.pdf~", "__pycache__/helpers.pyc")
    course = small_course(tmp_path, {f"{PUBLIC}/{name}": "# not for students" for name in strays})
    (tmp_path / PUBLIC / "answers.txt").symlink_to(tmp_path / "solutions/01_shapes/shapes.py")
    remarks = []
    files = student_files(course.assignment("shapes"), remarks.append)
    assert outside_the_engine(files) == {
        *("notes.pdf", "data/margin.txt", "helpers.py", "library/__init__.py", "library/units.py"),
        *("assignment.toml", "README.md", "probes.py", "test_public.py", "handout.html"),
        *("shapes.py", "shapes.ipynb", "shapes.recordings", "conftest.py", "pytest.ini"),
        *("requirements.txt", "requirements-lab.txt"),
    }
    assert files["notes.pdf"] == PDF
    assert b"# not for students" not in b"".join(files.values())
    assert sorted(remarks) == sorted(
        f"{tmp_path / PUBLIC / name} looks like the staff's, so students do not get it."
        for name in (*STAFF_ONLY, "answers.txt")
    )


def test_a_copy_of_the_solution_under_another_name_stops_the_build(tmp_path):
    course = small_course(tmp_path, {f"{PUBLIC}/old/draft.py": SHAPES})
    with pytest.raises(UserError, match=r"old/draft\.py holds part of shapes's side"):
        build(course, course.assignment("shapes"), tmp_path / "out", 7)
    assert not (tmp_path / "out").exists()


def test_a_copy_of_a_built_in_solution_stops_the_build_of_a_mix(tmp_path):
    files = {
        "assignments/04_quiz/assignment.toml": manifest(("causal_mask", 'from = "attention"')),
        "assignments/04_quiz/notes.py": ATTENTION.solution.definition("split_heads"),
    }
    course = small_course(tmp_path, files)
    with pytest.raises(UserError, match=r"notes\.py holds part of attention's split_heads"):
        build(course, course.assignment("quiz"), tmp_path / "out", 7)


def test_a_release_is_not_built_into_what_is_shipped(tmp_path):
    course = small_course(tmp_path)
    with pytest.raises(UserError, match="choose another --out"):
        build(course, course.assignment("homework"), tmp_path / PUBLIC / "release", 7)


def test_a_helper_beside_the_solution_is_sent_to_the_public_folder(tmp_path):
    course = small_course(tmp_path)
    (tmp_path / PUBLIC / "helpers.py").rename(tmp_path / "solutions/01_shapes/helpers.py")
    with pytest.raises(UserError, match=r"imports helpers\.py, .* move it to .*01_shapes"):
        student_files(course.assignment("shapes"))


def test_a_broken_link_is_named(tmp_path):
    course = small_course(tmp_path)
    (tmp_path / PUBLIC / "big.csv").symlink_to(tmp_path / "nowhere")
    with pytest.raises(UserError, match=r"big\.csv leads to no file"):
        student_files(course.assignment("shapes"))


def test_a_mixs_release_runs_under_pytest(tmp_path):
    homework = small_course(tmp_path / "course").assignment("homework")
    files = student_files(homework)
    assert {"helpers.py", "words_helpers.py", "brought/shapes/notes.pdf"} <= set(files)
    assert not [name for name in outside_the_engine(files) if name.endswith(STAFF_ONLY)]
    work = {"homework.py": homework.solution.source.replace("[WORDS_OFFSET:]", "[:WORDS_OFFSET]")}
    release = lay_out(tmp_path / "release", files | work)
    command = sys.executable, "-m", "pytest", "-q"
    said = run(*command, cwd=release, env={"PYTHONPATH": ""}, expect=1).stdout
    assert "1 failed, 1 passed" in said
    assert "That is the start." in said


def test_a_solution_that_needs_a_file_left_behind_stops_the_build(tmp_path):
    """student.zip is judged first, and ``area`` before ``tail``: so all else has run and passed."""
    kept = tmp_path / "solutions/02_words/ending.txt"
    solution = WORDS.replace("[OFFSET:])", f"[OFFSET:]) + open({str(kept)!r}).read()")
    course = small_course(tmp_path, {"solutions/02_words/words.py": solution, kept: ""})
    with pytest.raises(UserError, match=r"autograder\.zip, the solution fails tail .*ending\.txt"):
        build(course, course.assignment("homework"), tmp_path / "out", 7)
    assert not (tmp_path / "out").exists()


def test_a_submission_cannot_change_the_given_files_for_the_next(tmp_path, launcher):
    shapes = small_course(tmp_path).assignment("shapes")
    grader = Grader(shapes, 7, launcher)
    grader.finds_slips = False

    def failures(source):
        files = {PurePosixPath("shapes.py"): source.encode()}
        return set(failing(grader.grade(choose_work(files, "shapes", shapes.exercises), "x")))

    scribble = 'Path("data/margin.txt").write_text("9")\n    return DOZEN'
    assert failures(SHAPES.replace("return DOZEN", scribble)) == {"side"}
    assert failures(SHAPES) == set()
    assert (tmp_path / PUBLIC / "data/margin.txt").read_text() == FILES[f"{PUBLIC}/data/margin.txt"]


def test_a_helper_is_handed_in_only_once_it_is_changed(tmp_path):
    shapes = small_course(tmp_path / "course").assignment("shapes")
    release = lay_out(tmp_path / "release", student_files(shapes))

    def own_files():
        return [file.name for file in local_files(release / "shapes.py")]

    assert own_files() == ["shapes.py"]
    lay_out(release, {"helpers.py": "def square(n):\n    return n * n\n"})
    assert own_files() == ["shapes.py", "helpers.py"]


def test_a_bundle_carries_what_it_brings_from_the_built_in_course(tmp_path):

    listed = {"assignments/quiz/assignment.toml": manifest(("causal_mask", 'from = "attention"'))}
    quiz = find_course(lay_out(tmp_path / "course", listed)).assignment("quiz")
    lay_out(tmp_path, bundle_files(quiz, 7))
    [part] = find_course(tmp_path / "headwork_bundle/course").assignment("quiz").parts
    assert part.assignment.root == tmp_path / "headwork_bundle/course/builtin"
    assert (part.assignment.staff_folder / "test_hidden.py").is_file()


@pytest.mark.parametrize("name", ["labelled", "midi", "pairs", "text", "training"])
def test_the_library_keeps_its_released_names(name):
    old, new = (importlib.import_module(f"{each}.{name}") for each in ("headwork.labs", "library"))
    assert old.__file__ == new.__file__


def test_a_lab_that_uses_a_released_name_gets_its_module(tmp_path):
    lab = {f"{PUBLIC}/lab.py": "from headwork.labs.text import Vocabulary\n"}
    files = student_files(small_course(tmp_path, lab).assignment("shapes"))
    assert "headwork/labs/text.py" in files
    assert "headwork/labs/midi.py" not in files
