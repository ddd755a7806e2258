"""Marking a class's written answers, over several runs and with several markers."""

import csv
import io
import os
import shutil

import pytest
from asking_course import MANIFEST, PNG, RUBRIC, asking_course

from headwork.batch import marking, publish
from headwork.batch.run import grade_class
from headwork.cli import build_app
from headwork.course import find_course
from headwork.errors import UserError
from headwork.intake.written import PLACEHOLDER
from headwork.release.questions import answers_file

from small_course import SHAPES
from support import browser_page, grades, lay_out, results, workbook_of

HOSTILE = (
    "<script>document.title = 'run'</script> <img src=x onerror=\"document.title = 'run'\">\n\n"
    "![](http://127.0.0.1:9/a.png) $\\text{</math><script>document.title = 'run'</script>}$"
)
WRITTEN = {
    "ada_11": ("It is $n^2$.", "![a box](box.png)"),
    "søren_12": ("=1+1", HOSTILE),
    "cy_13": ("Rows.", PLACEHOLDER),
}
BOOK = "Student,ID,SIS User ID,Shapes (7)\nPoints Possible,,,45\nAda,11,,\nSøren,12,,\nCy,13,,\n"
ALL = [
    ("ada", "why_square", 6),
    ("ada", "drawing", 2),
    ("søren", "why_square", 0),
    ("søren", "drawing", 1.5),
    ("cy", "why_square", 3),
]


class Desk:
    """A generated Canvas class that has been graded once."""

    def __init__(self, root):
        self.root, self.out, self.sheet = root, root / "out", root / "out/to-mark.csv"

    def grade(self, *marks, **options):
        said = []
        shapes = find_course(self.root / "course").assignment("shapes")
        self.outcome = grade_class(
            shapes, self.root / "class", self.out, seed=1, marks=marks, say=said.append, **options
        )
        return "\n".join(said)

    def typed(self, target, *entries, source=None):
        """A copy of the sheet, in which these points and comments were typed."""
        with open(source or self.sheet, encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        for student, question, *cells in entries:
            [row] = [r for r in rows if (r["student"], r["question"]) == (student, question)]
            row.update(zip(("points", "comment"), cells, strict=False))
        with open(self.root / target, "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        return self.root / target

    def file(self, name, data):
        return lay_out(self.root, {name: data}) / name

    def rewrite(self, path, old, new):
        path = self.root / path
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")

    def scores(self):
        return {student: row["score"] for student, row in grades(self.out).items()}

    def answer(self, student, number=0):
        return results(self.out)[student].questions[number]


MARKED = {"ada": "43", "søren": "36.5", "cy": "38"}


@pytest.fixture(scope="module")
def graded_once(tmp_path_factory, launcher):
    root = tmp_path_factory.mktemp("marks")
    blank = answers_file(asking_course(root / "course").assignment("shapes"))
    files = {"class/ada_11_990_box.png": PNG, "book.csv": BOOK}
    for number, (who, (first, second)) in enumerate(WRITTEN.items()):
        above, between, below = blank.split(PLACEHOLDER)
        files[f"class/{who}_90{number}_shapes.py"] = SHAPES
        files[f"class/{who}_95{number}_answers.md"] = above + first + between + second + below
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(marking, "Launcher", lambda preload: launcher)
        patch.setattr(launcher, "close", lambda: None)
        Desk(lay_out(root, files)).grade()
        yield root


@pytest.fixture
def desk(graded_once, tmp_path):
    return Desk(shutil.copytree(graded_once, tmp_path / "desk"))


def test_an_unmarked_answer_keeps_its_student_out_of_the_gradebook(desk):
    desk.grade(desk.typed("ta.csv", *ALL[:3], ALL[4]), gradebook=desk.root / "book.csv")
    row = grades(desk.out)["søren"]
    assert (row["score"], row["max_score"]) == ("", "45")
    assert (row["why_square"], row["drawing"]) == ("0", "pending")
    assert "No score yet" in (desk.out / "feedback/søren.html").read_text("utf-8")
    book = list(csv.reader(io.StringIO(desk.outcome.gradebook.text)))
    assert [row[-1] for row in book[1:]] == ["45", "43", "", "38"]  # 35 + 8, and not scaled
    assert desk.outcome.gradebook.pending == ["søren"]


def test_the_command_takes_several_markers_files(desk, capsys):
    one = desk.typed("one.csv", (*ALL[0], "- Good; = <b>"), *ALL[1:3])
    two = desk.typed("two.csv", (*ALL[0], "Agreed."), *ALL[3:])
    bonus = desk.file("bonus.csv", "student,points\ncy,1")
    words = ["grade", "shapes", desk.root / "class", "--course", desk.root / "course"]
    words += ["--out", desk.out, "--overrides", bonus]
    build_app()([str(word) for word in words], standalone_mode=False)
    assert "written answers to mark" in capsys.readouterr().out
    words += ["--marks", one, "--marks", two]
    build_app()([str(word) for word in words], standalone_mode=False)
    assert "to mark" not in capsys.readouterr().out
    for _ in range(2):
        assert desk.scores() == MARKED | {"cy": "39"}
        assert desk.answer("ada").comment == "- Good; = <b>\nAgreed."
        desk.grade()
    assert "- Good; = &lt;b&gt;" in (desk.out / "feedback/ada.html").read_text("utf-8")
    assert ",'=1+1," in desk.sheet.read_text("utf-8")


def test_two_markers_who_disagree_are_refused(desk):
    one, two = (desk.typed(f"{n}.csv", ("ada", "drawing", n)) for n in (1, 2))
    with pytest.raises(UserError, match=r"1\.csv:5 gives ada 1 .*2\.csv:5 gives 2"):
        desk.grade(one, two)
    assert desk.answer("ada", 1).score is None
    desk.grade(one)
    for files in ([one, two], [two]):
        with pytest.raises(UserError, match=r"1\.csv"):
            desk.grade(*files)
    assert desk.answer("ada", 1).score == 1


def test_a_correction_stands_though_the_first_file_is_passed_again(desk):
    first = desk.typed("ta.csv", (*ALL[0], "First."), *ALL[1:])
    desk.grade(first)
    stale = desk.typed("stale.csv", ("cy", "drawing", 1))
    desk.typed("out/to-mark.csv", ("ada", "why_square", 5, "Second."))
    assert "ada, why_square: from 6 to 5" in desk.grade(first)
    desk.grade(first, stale)
    assert (desk.answer("ada").score, desk.answer("ada").comment) == (5, "Second.")
    desk.grade(desk.typed("ta.csv", ("ada", "drawing", 4), source=first))
    assert desk.scores() == MARKED | {"ada": "44", "cy": "39"}
    desk.typed("out/to-mark.csv", ("ada", "why_square", "", ""), ("cy", "why_square", "Pending"))
    desk.grade(first)
    assert desk.scores() == MARKED | {"ada": "44", "cy": ""}


def test_a_sheet_that_stays_open_in_a_spreadsheet_can_be_saved_again(desk):
    opened = shutil.copy(desk.sheet, desk.root / "opened.csv")
    for typed in ((3, "Too short."), (4, "Short.")):
        desk.typed("out/to-mark.csv", ("ada", "why_square", *typed), source=opened)
        desk.grade()
    rows = csv.reader(io.StringIO(desk.sheet.read_text("utf-8")))
    desk.grade(desk.file("no-comments.csv", resaved(row[:3] + row[4:] for row in rows)))
    assert (desk.answer("ada").score, desk.answer("ada").comment) == (4, "Short.")


@pytest.mark.parametrize("passed", [True, False])
def test_marks_typed_into_the_folders_own_sheet_are_kept(desk, passed):
    typed = desk.typed("out/to-mark.csv", *ALL).read_bytes()
    desk.grade(*[desk.sheet] * passed)
    assert desk.scores() == MARKED
    assert [path.read_bytes() for path in desk.out.glob("set-aside/to-mark-*")] == [typed]
    for lost in ("to-mark.csv", "marks.json"):
        (desk.out / lost).unlink()
        desk.grade()
        assert desk.scores() == MARKED


def test_a_sheet_that_is_unreadable_or_saved_meanwhile_is_not_overwritten(desk, monkeypatch):
    typed = desk.typed("out/to-mark.csv", *ALL[1:], ("ada", "why_square", "six")).read_bytes()
    with pytest.raises(UserError, match=r"to-mark\.csv:2 has 'six'"):
        desk.grade()
    assert desk.sheet.read_bytes() == typed
    desk.typed("out/to-mark.csv", ("ada", "why_square", ""))
    sheet_text = publish.sheet_text
    with monkeypatch.context() as patch:
        saving = lambda *given: desk.typed("out/to-mark.csv", *ALL) and sheet_text(*given)  # noqa: E731
        patch.setattr(publish, "sheet_text", saving)
        assert "was saved during this run" in desk.grade()
    desk.grade()
    assert desk.scores() == MARKED


def test_a_kill_at_any_write_loses_no_mark(desk, monkeypatch):
    desk.typed("out/to-mark.csv", *ALL)
    start, rename, step = shutil.copytree(desk.out, desk.root / "start"), os.replace, 0

    def dying(*paths):
        if next(countdown) == 0:
            raise KeyboardInterrupt
        rename(*paths)

    while True:
        countdown = iter(range(step, -100, -1))
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", dying)
            try:
                desk.grade()
                break
            except KeyboardInterrupt:
                step += 1
        desk.grade()
        assert desk.scores() == MARKED
        shutil.rmtree(desk.out)
        shutil.copytree(start, desk.out)
    assert step > 10


def test_a_mark_survives_a_regrade_but_not_a_new_answer(desk):
    plain = desk.file("plain.csv", "student,question,points\nada,why_square,6\n")
    files = plain, desk.typed("ta.csv", *ALL[1:])
    desk.grade(*files)
    desk.rewrite("class/ada_11_950_answers.md", "It is", "It is not")
    desk.rewrite("class/cy_13_952_answers.md", "Rows.", "Rows.  \n")
    desk.rewrite("class/cy_13_902_shapes.py", "4 * n", "n")
    desk.rewrite(f"course/{MANIFEST}", "Why is it", "Why is the area")
    desk.grade(*files)
    assert desk.scores() == MARKED | {"ada": "", "cy": "33"}
    assert "was given 6" in desk.answer("ada").outdated
    assert "was given 6" in desk.sheet.read_text("utf-8")
    desk.typed("out/to-mark.csv", ("ada", "why_square", 1))
    desk.grade(*files)
    assert desk.scores()["ada"] == "38"
    desk.rewrite(f"course/{MANIFEST}", "points = 4", "points = 8")
    desk.grade(*files)
    assert "when it had 4 points" in desk.answer("ada", 1).outdated
    assert desk.scores() == {"ada": "", "søren": "", "cy": "33"}


def test_the_marks_of_a_student_who_left_the_download_come_back(desk):
    desk.typed("out/to-mark.csv", *ALL)
    away = {path: path.read_bytes() for path in desk.root.glob("class/ada*")}
    for path in away:
        path.unlink()
    assert "their marks are kept: ada" in desk.grade()
    for path, data in away.items():
        path.write_bytes(data)
    desk.grade()
    assert desk.scores() == MARKED


def test_a_groups_answer_is_marked_once(desk):
    for path in desk.root.glob("class/ada*"):
        path.rename(path.with_name(path.name.replace("ada", "red")))
    roster = desk.file("roster.csv", "name,canvas user id,group\nAda,11,Red\nBo,14,Red\n")
    desk.grade(roster=roster)
    assert desk.sheet.read_text("utf-8").count("why_square") == 3
    desk.typed("out/to-mark.csv", ("Ada", "why_square", 6))
    desk.grade(desk.file("ta.csv", "student,question,points\nBo,drawing,1"), roster=roster)
    assert (desk.scores()["Ada"], desk.scores()["Bo"]) == ("42", "42")
    with pytest.raises(UserError, match="make them agree"):
        split = "student,question,points\nBo,drawing,2\nAda,drawing,3"
        desk.grade(desk.file("two.csv", split), roster=roster)


def resaved(rows, separator=",", encoding="utf-8"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue().encode(encoding)


SAVES = {
    "workbook": lambda rows: workbook_of([["Marks"], [], *rows]),
    "semicolons": lambda rows: resaved(rows, ";", "cp1252").replace(b"1.5", b"1,5"),
    "sorted": lambda rows: resaved([rows[0], *sorted(rows[1:])], "\t", "utf-16"),
    "garbled": lambda rows: resaved(rows).decode("cp1252").encode("utf-8-sig"),
    "three columns": lambda rows: resaved([row[2::-1] for row in rows]).upper(),
    "by hand": lambda rows: "ID,Why square,drawing\n11,6/6,2\n12,0,1.5\n13,3,\n",
}


@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
def test_marks_are_read_as_people_save_them(desk, save):
    rows = list(csv.reader(io.StringIO(desk.typed("ta.csv", *ALL).read_text("utf-8"))))
    desk.grade(desk.file("saved", save(rows)))
    assert desk.scores() == MARKED


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("ada,drawing,4.5", "from 0 to 4"),
        ("ada,drawing,-1", "from 0 to 4"),
        ("ada,drawing,3/6", "write a number"),
        ("ada,area,1", "no written question"),
        ("eve,drawing,1", "not in this download"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(desk, row, words):
    with pytest.raises(UserError, match=rf"ta\.csv:3 .*{words}"):
        desk.grade(desk.file("ta.csv", f"student,question,points\ncy,drawing,1\n{row}"))
    assert not desk.answer("cy", 1).marked


def test_a_sheet_cannot_raise_a_questions_maximum(desk):
    desk.rewrite(desk.typed("ta.csv", ("ada", "drawing", 9)), ",9,,4,", ",9,,10,")
    with pytest.raises(UserError, match="from 0 to 4"):
        desk.grade(desk.root / "ta.csv")


def test_the_report_shows_one_questions_answers_and_runs_none_of_them(desk):
    assert RUBRIC not in (desk.out / "feedback/ada.html").read_text("utf-8")
    with browser_page() as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.set_viewport_size({"width": 375, "height": 700})
        page.goto((desk.out / "report.html").as_uri())
        page.click("#questions >> text=why_square")
        assert RUBRIC in page.inner_text("#question-0")
        assert page.locator(".answer:visible").count() == 3
        assert page.locator(".answer math:visible").count() == 1
        page.goto(f"{(desk.out / 'report.html').as_uri()}#question-1")
        assert page.eval_on_selector_all("img", "all => all.map(one => one.naturalWidth)") == [1]
        assert "<script>" in page.inner_text("#question-1")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        page.check("#question-1 input")
        assert page.locator(".written:visible").count() == 2
        assert page.title() != "run" and all(url.startswith("file:") for url in asked)
