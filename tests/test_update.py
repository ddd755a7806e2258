"""``headwork update``, on releases of a small assignment whose every part changes."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwork.contents import ORIGINALS
from headwork.course import find_course
from headwork.errors import UserError
from headwork.intake.local import local_work
from headwork.release.student import student_files
from headwork.student.pack import remember_unsaved
from headwork.student.update.cells import text_of, updated_notebook
from headwork.student.update.code import EARLIER, Merge
from headwork.student.update.outline import joined, outline
from headwork.student.update.prose import updated_answers
from headwork.student.update.run import undo, update

from small_course import graded_tests, manifest
from support import COURSE, ROOT, lay_out, unzip, zip_of

FIRST = '''\
"""Sums."""

import helpers

STEP = 1


def double(n: int) -> int:
    """Twice ``n``."""
    # BEGIN SOLUTION
    return helpers.twice(n)
    # END SOLUTION


def gone(n: int) -> int:
    """Too easy."""
    # BEGIN SOLUTION
    return n
    # END SOLUTION


class Counter:
    """Counts."""

    def __init__(self, start: int = 0, scale: float = 1e-6) -> None:
        self.start = start
        self.scale = scale

    def forward(self, n: int) -> float:
        """The count after ``n`` steps."""
        steps = n * STEP
        # BEGIN SOLUTION
        return (self.start + steps) * self.scale
        # END SOLUTION
'''
HALVE = '''\
def halve(n: int) -> int:
    """Half of ``n``, rounded down."""
    # BEGIN SOLUTION
    return math.floor(n / 2)
    # END SOLUTION
'''
SECOND = (
    re.sub(r"(?s)def gone.*?END SOLUTION\n", HALVE, FIRST)
    .replace("import helpers", "import math\n\nimport helpers")
    .replace("STEP = 1", "STEP = 2")
    .replace("1e-6", "1e-5")
    .replace("Twice ``n``.", "Twice ``n``, which may be negative.")
    .replace("self.scale = scale\n", "self.scale = scale\n        self.calls = 0\n")
)
HELPERS = "def twice(n):\n    return n + n\n\n\ndef thrice(n):\n    return {}\n"
ANSWERS = ("return 2 * n  # mine", "return n + 0", "return self.scale * (steps + self.start)")
HANDOUT = "# Sums\n\n{}\n\n### `double`\n\n{}\n\n### `{}`\n\nNext.\n\n### `Counter`\n\nCount.\n"


def release(root, solution, third, files, when):
    files = {
        "assignment.toml": manifest(*((n, "points = 1") for n in ("double", third, "Counter"))),
        "test_public.py": graded_tests(double=[1]),
        **files,
    }
    lay_out(root, {f"assignments/01_sums/{name}": text for name, text in files.items()})
    lay_out(root, {"solutions/01_sums/sums.py": solution})
    for path in root.rglob("*"):
        os.utime(path, (when, when))
    return student_files(find_course(root).assignment("sums"), recorded=())


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    first = {
        "README.md": HANDOUT.format("Add up.", "Easy.", "gone"),
        "helpers.py": HELPERS.format("n + n"),
        "data/old.txt": "old",
    }
    second = {
        "README.md": HANDOUT.format("Add up with care.", "Mind the sign.", "halve"),
        "helpers.py": HELPERS.format("3 * n"),
        "data/new.txt": "new",
    }
    return (
        release(tmp_path_factory.mktemp("first"), FIRST, "gone", first, 10**9),
        release(tmp_path_factory.mktemp("second"), SECOND, "halve", second, 11 * 10**8),
    )


@pytest.fixture(scope="module")
def small(releases):
    """Without most of the checker, which only takes time to copy."""
    kept = re.compile(r"(?!headwork/)|headwork/(__main__\.py|\w+\.json)")
    slimmed = [{p: data for p, data in each.items() if kept.match(p)} for each in releases]
    for each in slimmed:
        originals = json.loads(each[ORIGINALS])
        originals["files"] = {p: mark for p, mark in originals["files"].items() if p in each}
        each[ORIGINALS] = json.dumps(originals).encode()
    return slimmed


@pytest.fixture
def new(small, tmp_path):
    return lay_out(tmp_path, {"new.zip": zip_of(small[1])}) / "new.zip"


@pytest.fixture
def folder(small, tmp_path):
    return worked_in(lay_out(tmp_path / "work", small[0]))


def worked_in(folder):
    for name in ("sums.py", "sums.ipynb"):
        for answer in ANSWERS:
            edit(folder / name, "raise NotImplementedError", answer)
    return folder


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def snapshot(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    return {
        p: data for p, data in files.items() if not re.search(r"^\.headwork|\.pyc|\.partial", p)
    }


def loaded(path):
    """The names that the work defines, as the grader reads it."""
    names = {"helpers": None}
    for statement in local_work(path, "sums", ["double"]).program.statements:
        if statement.name or statement.essential:
            exec(statement.source.replace("import helpers", ""), names)
    return names


def assert_updated(path):
    names = loaded(path)
    assert names["double"](4) == 8 and "negative" in names["double"].__doc__
    assert names["Counter"](1).forward(2) == pytest.approx(5e-5)
    assert names["Counter"]().calls == 0 and names["gone"](3) == 3 and "math" in names
    with pytest.raises(NotImplementedError):
        names["halve"](3)
    assert all(answer in path.read_text() for answer in ANSWERS)


def cells_of(path):
    return ["".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"]]


def with_cells(path, change):
    notebook = json.loads(path.read_bytes())
    change(notebook["cells"])
    path.write_text(json.dumps(notebook))


# Whole folders


@pytest.mark.parametrize("has_originals", [True, False])
def test_the_release_arrives_and_the_answers_stay(folder, new, small, has_originals):
    if not has_originals:
        (folder / ORIGINALS).unlink()
    lay_out(folder, {"notes.txt": "mine", "scratch.py": "STEP = 7\n"})
    before = snapshot(folder)
    said = "\n".join(update(folder, new))
    assert_updated(folder / "sums.py")
    assert_updated(folder / "sums.ipynb")
    assert "New exercises: halve" in said and "No longer graded: gone" in said
    assert "Counter.__init__" in said and "Removed: data/old.txt" in said
    after = snapshot(folder)
    own = {"notes.txt": b"mine", "scratch.py": b"STEP = 7\n"}
    assert after == small[1] | own | {name: after[name] for name in ("sums.py", "sums.ipynb")}
    nbformat.validate(json.loads(after["sums.ipynb"]))
    prose = "\n".join(cells_of(folder / "sums.ipynb"))
    assert "Mind the sign" in prose and "Easy." not in prose and 'check("gone")' not in prose
    assert "nothing was changed" in update(folder, new)[0] and snapshot(folder) == after
    undo(folder)
    assert snapshot(folder) == before


def test_untouched_starters_become_the_new_ones(small, new, tmp_path):
    folder = lay_out(tmp_path / "work", small[0])
    update(folder, new)
    fresh = lay_out(tmp_path / "fresh", small[1])
    assert (folder / "sums.py").read_bytes() == small[1]["sums.py"]
    assert cells_of(folder / "sums.ipynb") == cells_of(fresh / "sums.ipynb")


def test_an_emptied_script_becomes_the_new_starter(folder, new, small):
    update(lay_out(folder, {"sums.py": ""}), new)
    assert (folder / "sums.py").read_bytes() == small[1]["sums.py"]


def test_an_undo_keeps_later_work_and_can_be_undone(folder, new):
    update(folder, new)
    edit(folder / "sums.py", "raise NotImplementedError", "return n // 2")
    later = snapshot(folder)
    assert "later work on sums.py" in undo(folder)[1]
    undo(folder)
    assert snapshot(folder) == later


def test_own_cells_outputs_and_edited_prose_stay(folder, new):
    output = {"output_type": "stream", "name": "stdout", "text": "8\n"}
    own = {"cell_type": "code", "metadata": {}, "source": "%time double(4)", "outputs": [output]}

    def change(cells):
        [prose] = [cell for cell in cells if "Easy." in "".join(cell["source"])]
        prose["source"] = "".join(prose["source"]) + "\n\nNot so easy for me."
        cells[cells.index(prose) + 1]["outputs"] = [output]
        cells.insert(cells.index(prose) + 2, own)

    with_cells(folder / "sums.ipynb", change)
    update(folder, new)
    cells, texts = (
        json.loads(snapshot(folder)["sums.ipynb"])["cells"],
        cells_of(folder / "sums.ipynb"),
    )
    at = cells.index(own)
    assert "Not so easy" in texts[at - 3] and "Mind the sign" in texts[at - 2]
    assert "negative" in texts[at - 1] and cells[at - 1]["outputs"] == [output]


def test_a_notebook_as_colab_saves_it_stays_valid(folder, new):
    notebook = json.loads((folder / "sums.ipynb").read_bytes()) | {"nbformat_minor": 0}
    for cell in notebook["cells"]:
        cell["metadata"]["id"] = cell.pop("id")
    (folder / "sums.ipynb").write_text(json.dumps(notebook))
    update(folder, new)
    nbformat.validate(json.loads((folder / "sums.ipynb").read_bytes()))
    assert_updated(folder / "sums.ipynb")


@pytest.mark.parametrize("name", ["sums.py", "sums.ipynb"])
def test_an_old_version_saved_over_the_update_is_updated_again(folder, new, name):
    old = (folder / name).read_bytes()
    update(folder, new)
    (folder / name).write_bytes(old)
    update(folder, new)
    assert_updated(folder / name)


def test_unsaved_work_in_a_notebook_stops_it(folder, new):
    remember_unsaved(folder / "sums.ipynb", ["double"])
    with pytest.raises(UserError, match="save and close it"):
        update(folder, new)
    update(folder, new, force=True)
    assert_updated(folder / "sums.ipynb")


def test_a_damaged_notebook_is_left_alone(folder, new):
    (folder / "sums.ipynb").write_text('{"cells": [')
    assert "does not open as a notebook" in "".join(update(folder, new))
    assert (folder / "sums.ipynb").read_text() == '{"cells": ['
    assert_updated(folder / "sums.py")


def test_renamed_work_is_updated_and_a_spare_copy_is_not(folder, new, small):
    (folder / "sums.py").rename(folder / "ada.py")
    (folder / "sums.ipynb").rename(folder / "Copy of sums.ipynb")
    (folder / "spare.py").write_bytes(small[0]["sums.py"])
    assert "spare.py" in "".join(update(folder, new))
    assert_updated(folder / "ada.py")
    assert_updated(folder / "Copy of sums.ipynb")
    assert (folder / "spare.py").read_bytes() == small[0]["sums.py"]
    assert not (folder / "sums.py").exists()


def test_an_exercise_in_a_module_of_the_students_is_updated_there(folder, new):
    head, _, counter = (folder / "sums.py").read_text().partition("class Counter")
    own = {"sums.py": f"{head}from mine import *\n", "mine.py": f"class Counter{counter}"}
    update(lay_out(folder, own), new)
    assert "class Counter" not in (folder / "sums.py").read_text()
    text = (folder / "mine.py").read_text()
    assert "1e-5" in text and ANSWERS[2] in text and "halve" not in text and "STEP =" not in text


def test_windows_line_ends_and_a_mark_stay(folder, new):
    for name in ("sums.py", "helpers.py", "README.md"):
        (folder / name).write_bytes((folder / name).read_bytes().replace(b"\n", b"\r\n"))
    (folder / "sums.py").write_bytes(b"\xef\xbb\xbf" + (folder / "sums.py").read_bytes())
    assert "You had changed" not in "".join(update(folder, new))
    data = (folder / "sums.py").read_bytes()
    assert data.startswith(b"\xef\xbb\xbf") and data.count(b"\n") == data.count(b"\r\n")
    assert_updated(folder / "sums.py")


def test_changed_and_clashing_files_are_not_lost(folder, new):
    own = HELPERS.format("n + n") + "\n\ndef mine():\n    return 1\n"
    lay_out(folder, {"helpers.py": own, "data/new.txt": "mine", "data/old.txt": "edited"})
    lay_out(folder, {"README.md": "my notes"})
    assert "You had changed README.md" in "".join(update(folder, new))
    files = snapshot(folder)
    assert files["helpers.py"].decode() == own.replace("n + n\n\n\ndef mine", "3 * n\n\n\ndef mine")
    assert (files["data/new.txt"], files["data/new-mine.txt"]) == (b"new", b"mine")
    assert files["data/old.txt"] == b"edited"
    assert (folder / ".headwork/backups/1/README.md").read_text() == "my notes"


def test_only_restore_takes_back_the_students_change_to_given_code(folder, new):
    edit(folder / "sums.py", "start: int = 0", "start: int = 9")
    update(folder, new)
    assert loaded(folder / "sums.py")["Counter"]().start == 9
    update(folder, new, restore=True)
    assert loaded(folder / "sums.py")["Counter"]().start == 0
    assert_updated(folder / "sums.py")


def test_a_zip_that_was_unpacked_or_zipped_again_will_do(folder, small, tmp_path):
    wrapped = {f"student/{p}": data for p, data in small[1].items()} | {"__MACOSX/._student": b""}
    lay_out(tmp_path, wrapped | {"again.zip": zip_of(wrapped)})
    update(folder, tmp_path / "student.zip")
    assert_updated(folder / "sums.py")
    assert "nothing was changed" in update(folder, tmp_path / "again.zip")[0]
    edit(tmp_path / "student/sums.py", "raise NotImplementedError", "return 1")
    with pytest.raises(UserError, match="has been worked in"):
        update(folder, tmp_path / "student")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda files: zip_of(files)[:-40], "cut short"),
        (lambda files: zip_of({"sums.py": ""}), "not one student release"),
        (lambda files: zip_of(files | {"../out.py": ""}), "out of your folder"),
        (lambda files: zip_of(files | {"data\\..\\..\\out.py": ""}), "out of your folder"),
        (lambda files: zip_of(files | {"C:/out.py": ""}), "out of your folder"),
        (lambda files: zip_of(files | {"assignment.toml": "["}), "damaged"),
        (lambda files: zip_of({p: d for p, d in files.items() if p != "helpers.py"}), "lacks"),
        (lambda files: zip_of({p: d for p, d in files.items() if p != ORIGINALS}), "is older"),
        (
            lambda files: zip_of(
                {p.replace("sums", "words"): d for p, d in files.items() if p != ORIGINALS}
            ),
            "a release of words, and this folder is for sums",
        ),
    ],
)
def test_a_wrong_zip_changes_nothing(folder, small, tmp_path, make, message):
    lay_out(tmp_path, {"wrong.zip": make(small[1])})
    before = snapshot(tmp_path)
    with pytest.raises(UserError, match=message):
        update(folder, tmp_path / "wrong.zip")
    assert snapshot(tmp_path) == before


def test_an_older_release_is_refused_if_known_and_else_pointed_out(folder, new, small, tmp_path):
    old = lay_out(tmp_path, {"old.zip": zip_of(small[0])}) / "old.zip"
    update(folder, new)
    with pytest.raises(UserError, match="is older"):
        update(folder, old)
    assert "files are older" in "".join(update(lay_out(tmp_path / "other", small[1]), old))


class Killed(BaseException):
    pass


def stopping(monkeypatch, fault, step):
    """Make one write fail. Returns the count of writes."""
    count = itertools.count()

    def replace(*paths):
        if next(count) == step:
            raise fault
        os.rename(*paths)

    monkeypatch.setattr(os, "replace", replace)
    return count


def test_a_kill_at_any_write_loses_nothing(folder, new, monkeypatch):
    before, writes = snapshot(folder), stopping(monkeypatch, Killed, None)
    update(folder, new)
    after = snapshot(folder)
    for step in range(next(writes)):
        undo(folder)
        assert snapshot(folder) == before
        shutil.rmtree(folder / ".headwork")
        stopping(monkeypatch, Killed, step)
        with pytest.raises(Killed):
            update(folder, new)
        update(folder, new)
        assert snapshot(folder) == after


def test_work_done_after_a_kill_is_kept(folder, new, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(os, "replace", failing_on("originals.json", folder / "headwork", Killed))
        update(folder, new)
    edit(folder / "sums.py", "# mine", "# mine, later")
    assert "cut off" in update(folder, new)[0]
    assert_updated(folder / "sums.py")
    text = (folder / "sums.py").read_text()
    assert "later" in text and text.count("def halve") == text.count("self.calls") == 1


def failing_on(name, folder, fault):
    def replace(source, target):
        if target == folder / name:
            raise fault
        os.rename(source, target)

    return replace


def test_a_file_that_is_locked_leaves_all_as_it_was(folder, new, monkeypatch):
    before, locked = snapshot(folder), PermissionError(13, "In use", "sums.py")
    monkeypatch.setattr(os, "replace", failing_on("sums.py", folder, locked))
    with pytest.raises(UserError, match=r"Cannot write sums\.py .* nothing was changed"):
        update(folder, new)
    assert snapshot(folder) == before


def test_the_checker_replaces_itself_and_updates_the_first_released_folder(releases, tmp_path):
    def command(folder, *words):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        line = [sys.executable, "-m", "headwork", "update", *words]
        return subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True)

    folder = worked_in(lay_out(tmp_path / "work", releases[0]))
    lay_out(
        tmp_path, {"new.zip": zip_of(releases[1] | {"headwork/student/update/run.py": "1 / 0"})}
    )
    assert "Updated sums" in command(folder, "../new.zip").stdout
    assert (folder / "headwork/student/update/run.py").read_text() == "1 / 0"

    bundle = unzip(
        unzip(ROOT / "tests/released/format-1.zip", tmp_path) / "autograder.zip", tmp_path
    )
    old = {p: data for p, data in releases[0].items() if not p.startswith("headwork/")}
    folder = worked_in(lay_out(tmp_path / "old", old))
    next(bundle.rglob("headwork_bundle/headwork")).rename(folder / "headwork")
    fresh = lay_out(tmp_path / "fresh", releases[1])
    assert "Updated sums" in command(fresh, ".", "--folder", "../old").stdout
    assert_updated(folder / "sums.py")
    assert snapshot(folder / "headwork") == snapshot(fresh / "headwork")


# Written answers


def asked(name, prompt="Why?"):
    return f"## `{name}` (2 points)\n\n> {prompt}\n\n*Write your answer here.*\n"


def test_new_questions_arrive_in_the_answers_file_and_answers_stay():
    old = "\n".join(["# Answers\n", *map(asked, "abcd")])
    new = "\n".join(["# Answers\n", asked("a", "How?"), asked("b", "When?"), asked("e")])
    answers = [asked(name).replace("*Write your answer here.*", "Because.") for name in "ad"]
    mine = old.replace(asked("a"), answers[0]).replace(asked("d"), answers[1])
    text = updated_answers(mine, old, new, warnings := [])
    assert text == "\n".join(
        ["# Answers\n", answers[0], asked("b", "When?"), answers[1], asked("e")]
    )
    assert warnings == ["Your answer to a is kept, but the question now reads: How?"]


def test_new_questions_arrive_in_the_notebook_below_the_whole_of_an_answer():
    def cell(text, question=None):
        metadata = {"headwork": {"question": question}} if question else {}
        return {"cell_type": "markdown", "metadata": metadata, "source": text}

    last = cell("### Hand in")
    old = [cell(asked("a"), "a"), cell(asked("b"), "b"), last]
    new = [
        cell(asked("a", "How?"), "a"),
        cell(asked("e"), "e"),
        cell(asked("b", "When?"), "b"),
        last,
    ]
    mine = [cell("Because.", "a"), cell("And also."), *old[1:]]
    was_given, merge = {each["source"].strip() for each in old}.__contains__, Merge()
    cells = updated_notebook({"cells": mine}, {"cells": new}, merge, ("", ""), was_given)["cells"]
    assert list(map(text_of, cells)) == list(map(text_of, [*mine[:2], *new[1:]]))
    assert merge.warnings == ["Your answer to a is kept, but the question now reads: How?"]


# Code


def starter(source):
    return re.sub(r"(?s)# BEGIN SOLUTION.*?# END SOLUTION", "raise NotImplementedError", source)


def answered(source=FIRST):
    text = starter(source)
    for answer in ANSWERS:
        text = text.replace("raise NotImplementedError", answer, 1)
    return text


def merged(mine, old=FIRST, new=SECOND):
    merge = Merge(["double", "halve", "Counter"], ["gone"])
    return merge.cells([mine], old and starter(old), starter(new))[0], " ".join(merge.warnings)


@pytest.mark.parametrize("old", [FIRST, None])
@pytest.mark.parametrize(
    "broken",
    [
        "return (2 * n",
        " return 2 * n",
        "if n\n        return 'two",
        'return """2',
        "n = 2\nreturn n",
    ],
)
def test_an_answer_with_a_syntax_error_stays_and_costs_nothing_else(broken, old):
    text, _ = merged(answered().replace(ANSWERS[0], broken).replace(ANSWERS[2], broken), old)
    assert text.count(broken) == 2
    assert all(part in text for part in ("negative", "1e-5", "self.calls", "def halve"))


@pytest.mark.parametrize("old", [FIRST, None])
@pytest.mark.parametrize(
    "restyle",
    [
        lambda text: text.replace("    ", "\t"),
        lambda text: text.replace("    ", "  "),
        lambda text: re.sub(r'(?m)^ *""".*\n|^\n|: int|: float| -> \w+', "", text),
        lambda text: text.replace("start: int = 0, ", "\n        start: int=0,\n        "),
        lambda text: text.replace("start\n        self.scale", "start; self.scale"),
        lambda text: re.sub(r'\n    """Twice.*\n   ', "", text),
        lambda text: FIRST.replace("helpers.twice(n)", "2 * n"),
    ],
)
def test_layout_comments_and_markers_do_not_matter(restyle, old):
    names = {}
    exec(merged(restyle(answered()), old)[0].replace("import helpers", ""), names)
    assert names["Counter"](1).forward(2) == pytest.approx(5e-5)
    assert names["double"](4) == 8 and names["Counter"]().calls == 0 and "halve" in names


def test_additions_to_given_code_stay():
    mine = answered().replace("1e-6", "1e-6, loud=False").replace("= start", "= start  # from here")
    text, warnings = merged(mine.replace("= scale\n", "= scale\n        self.loud = loud\n"))
    assert all(part in text for part in ("1e-5, loud=False", "# from here", "self.loud", "calls"))
    assert not warnings


def test_where_both_changed_given_code_the_students_becomes_a_comment():
    text, warnings = merged(answered().replace("STEP = 1", "STEP = 5"))
    assert f"STEP = 2\n{EARLIER}\n# STEP = 5\n" in text and "both changed STEP" in warnings


@pytest.mark.parametrize("old", [FIRST, None])
def test_an_answer_works_on_when_its_parameter_is_renamed(old):
    text, warnings = merged(answered(), old, FIRST.replace("double(n:", "double(number:"))
    exec(text.replace("import helpers", ""), names := {})
    assert names["double"](number=4) == 8 and "n is now called number" in warnings


def test_given_lines_beside_an_answer_follow_the_release():
    new = FIRST.replace("n * STEP", "abs(n) * STEP") + "        raise ValueError(n)\n"
    lines = [line.strip() for line in merged(answered(), new=new)[0].splitlines()[-3:]]
    assert lines == ["steps = abs(n) * STEP", ANSWERS[2], "raise ValueError(n)"]


def test_an_exercise_that_is_now_given_has_the_answer_as_a_comment():
    new = re.sub(r" *# (BEGIN|END) SOLUTION\n", "", FIRST, count=2)
    assert f"twice(n)\n    {EARLIER}\n    # {ANSWERS[0]}\n" in merged(answered(), new=new)[0]


def test_given_code_that_is_dropped_stays_while_an_answer_uses_it():
    new = FIRST.replace("import helpers\n", "")
    assert "import helpers" not in merged(answered(), new=new)[0]
    assert "import helpers" in merged(answered().replace("2 * n", "helpers.twice(n)"), new=new)[0]


def test_a_helper_of_the_students_is_not_replaced_by_a_new_given_one():
    mine = answered() + "\n\ndef clip(n):\n    return 0\n"
    text, warnings = merged(mine, new=FIRST + "\n\ndef clip(a, b):\n    return a\n")
    assert text == mine and "now gives clip" in warnings


@pytest.mark.parametrize("name", ["translator", "music"])
def test_a_real_solution_takes_the_edits_and_no_others(name):
    assignment = COURSE.assignment(name)

    def edited(text):
        return re.sub(r'(?m)(^ +""")(\w)', r"\1Now: \2", text).replace("= 100\n", "= 50\n")

    source, old = assignment.solution.source, assignment.starter
    for base in (old, None):
        assert Merge(assignment.exercises).cells([source], base, edited(old)) == [edited(source)]


NOISE = st.sampled_from(["x = (", '"""', "  y = 1", "# note", "def f(:", "%time x", "", "\\", "@d"])


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from([0, 4, 8]), NOISE), max_size=4))
def test_no_line_that_the_student_added_is_ever_lost(additions):
    lines = answered().splitlines()
    for number, (position, indent, noise) in enumerate(additions):
        lines.insert(position, f"{' ' * indent}{noise}  # own{number}")
    mine = "\n".join(lines) + "\n"
    assert joined(outline(mine)) == mine
    text, _ = merged(mine)
    assert all(part in text for part in (*ANSWERS, *(f"own{n}" for n in range(len(additions)))))
    assert merged(mine, new=FIRST)[0] == mine
