"""Written questions, extra credit and practice: the manifest, the student's side and platforms."""

import base64
import json
import re
import tomllib
import zipfile
from pathlib import PurePosixPath

import nbformat
import pytest
from asking_course import PNG, QUESTIONS, RUBRIC, asking_course
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from headwork.audit import experiments
from headwork.course import find_course, load_mistakes
from headwork.course.manifest import manifest_text, read_manifest
from headwork.errors import UserError
from headwork.grading.grader import Grader
from headwork.grading.questions import question_results
from headwork.intake import pictures
from headwork.intake.programs import choose_work
from headwork.intake.tree import Entry, code_files
from headwork.intake.written import PLACEHOLDER, read_answers
from headwork.platforms.gradescope import gradescope_results
from headwork.platforms.otter import _test_files
from headwork.platforms.prairielearn import prairielearn_results
from headwork.release.handout import read_handout
from headwork.release.leaks import leaks_of
from headwork.release.questions import marking_guide
from headwork.release.scaffold import copy_course
from headwork.release.starter import starter_files
from headwork.release.student import student_files
from headwork.reports.markdown import harmless_html
from headwork.reports.terminal import check_report
from headwork.student.check import Checker
from headwork.student.pack import pack, upload_advice
from headwork.student.workspace import Workspace

from small_course import SHAPES, manifest
from support import COURSE, as_bytes, lay_out, zip_of

EXERCISES = (
    ("side", "points = 0"),
    ("area", "points = 20", 'uses = ["side"]'),
    ("corner_count", "points = 5", "extra_credit = true"),
)
PICTURE = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return asking_course(tmp_path_factory.mktemp("asking"), manifest(*EXERCISES) + QUESTIONS)


@pytest.fixture(scope="module")
def shapes(course):
    return course.assignment("shapes")


@pytest.fixture(scope="module")
def starter(shapes):
    return starter_files(shapes)


@pytest.fixture(scope="module")
def marker(shapes):
    return Grader(shapes, 1, None)


def work_of(files):
    data = {PurePosixPath(name): as_bytes(each) for name, each in files.items()}
    found, notes = code_files([Entry(p, len(d), lambda d=d: d) for p, d in data.items()])
    return choose_work(found, "shapes", ["side", "area", "corner_count"], notes=notes)


def answers(shapes, files):
    return question_results(work_of({"shapes.py": SHAPES} | files), shapes)


def filled(text, *written):
    for each in written:
        text = text.replace(PLACEHOLDER, each, 1)
    return text


# The manifest


def test_the_maximum_has_the_questions_and_no_extra_credit(shapes, marker):
    result = marker.grade(work_of({"shapes.py": SHAPES}), "ada")
    assert (shapes.points, result.max_score, result.score) == (30, 30, 25)
    assert [(e.score, e.max_score) for e in result.exercises] == [(0, 0), (20, 20), (5, 5)]
    assert result.pending


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('name = "Area"\npoints = 1\nprompt = "?"', "name of an exercise"),
        ('name = "score"\npoints = 1\nprompt = "?"', "a column"),
        ('name = "Why Square"\npoints = 1\nprompt = "?"', "another question"),
        ('name = "1.10"\npoints = 1\nprompt = "?"', "name"),
        ('name = "q"\npoints = -1\nprompt = "?"', "points"),
        ('name = "q"\npoints = 1', "prompt"),
        ('name = "q"\npoints = 1\nprompt = "$\\frac12$"', "single quotes"),
    ],
)
def test_a_bad_question_gets_a_sentence(tmp_path, table, words):
    lay_out(tmp_path, {"a.toml": f"{manifest(*EXERCISES)}{QUESTIONS}\n[[questions]]\n{table}"})
    with pytest.raises(UserError, match=words):
        read_manifest(tmp_path / "a.toml")


def test_a_rubric_may_stand_in_the_staffs_folder(tmp_path):
    kept = '[[questions]]\nname = "drawing"\nrubric = ["Four sides.", "Equal ones."]\n'
    kept += '[[questions]]\nname = "why_square"\npoints = 1\nprompt = "Other"\nrubric = "No."'
    course = asking_course(tmp_path, changes={"solutions/01_shapes/questions.toml": kept})
    asked = course.assignment("shapes").questions
    assert asked["drawing"].rubric_text == "- Four sides.\n- Equal ones."
    assert (asked["why_square"].rubric, asked["why_square"].points) == (RUBRIC, 6)


def test_no_rubric_reaches_a_student(course, shapes, tmp_path):
    files = student_files(shapes)
    assert not any(RUBRIC.encode() in data for data in files.values())
    assert not list(leaks_of(files, shapes, course))
    [released] = find_course(lay_out(tmp_path, files)).assignments.values()
    assert (list(released.questions), released.points) == (["why_square", "drawing"], 30)
    assert "Why is it" in files["handout.html"].decode()
    strayed = files | {"notes.html": f"<p>{RUBRIC.upper()}</p>".encode()}
    assert list(leaks_of(strayed, shapes, course)) == [
        "notes.html holds part of the rubric of why_square"
    ]


@pytest.mark.parametrize("name", [n for n, each in COURSE.assignments.items() if each.rubrics])
def test_one_line_asks_a_handouts_closing_questions(name, tmp_path):
    assert (COURSE.assignment(name).questions, COURSE.assignment(name).points) == ({}, 100)
    copy_course(COURSE, [name], tmp_path)
    [path] = tmp_path.glob("assignments/*/assignment.toml")
    path.write_text(path.read_text().replace("questions = false", "questions = true"))
    assignment = find_course(tmp_path).assignment(name)
    closing = (assignment.public / "README.md").read_text().partition("## Questions to think")[2]
    count = len(re.findall(r"(?m)^\d\. ", closing))
    assert assignment.points == 100 + 2 * count > 100
    assert "Questions to think" not in read_handout(assignment).markdown  # each prompt was its item
    for question in assignment.questions.values():
        assert question.rubric.count("1 point.") == question.points
        assert "<code>\\" not in harmless_html(question.rubric)
    released = tomllib.loads(manifest_text(assignment.manifest))
    assert [sorted(each) for each in released["questions"]] == count * [
        ["extra_credit", "name", "points", "prompt"]
    ]


# Practice and extra credit


def test_wrong_practice_costs_nothing_and_still_teaches(marker):
    result = marker.grade(work_of({"shapes.py": SHAPES.replace("DOZEN * n", "n")}), "ada")
    side, area, _ = result.exercises
    assert (side.status, side.max_score, bool(side.failures[0].evidence)) == ("failed", 0, True)
    assert (area.score, area.regraded_with) == (20, ("side",))


def test_the_audit_measures_practice_like_the_rest(tmp_path):
    practice = manifest(("side", "points = 1"), ("area", "points = 0", 'uses = ["side"]'))
    shapes = asking_course(tmp_path, practice).assignment("shapes")
    grader = Grader(shapes, 0, None)
    [mistake] = load_mistakes(shapes).mistakes
    with shapes.surroundings:
        assert experiments.try_wrong(grader, (), mistake, 1) == experiments.Outcome()
        assert experiments.try_without(grader, ["area"], "side") == experiments.Outcome()
        right = experiments.Version("the solution", shapes.solution.source)
        assert (
            "earns points" in experiments.try_worthless(grader, ["area"], right, False).problems[1]
        )


def test_platforms_score_the_exercises_and_leave_the_rest_to_people(shapes, marker, starter):
    files = {"shapes.py": SHAPES, "answers.md": filled(starter["answers.md"], "Rows of rows.")}
    result = marker.grade(work_of(files), "ada")
    written = gradescope_results(result, "visible")
    scored = [row for row in written["tests"] if "score" in row]
    assert written["score"] == sum(row["score"] for row in scored) == 25
    assert sum(row["max_score"] for row in scored) == shapes.exercise_points == 20
    assert [row["output"] for row in written["tests"] if row not in scored] == [
        "Rows of rows.",
        "No answer was found.",
    ]
    assert "No answer was found to: drawing." in written["output"]
    otters = _test_files(result).values()
    assert (sum(f.score for f in otters), sum(f.possible for f in otters)) == (25, 20)
    assert prairielearn_results(result, False)["score"] == 1
    lost = marker.grade(work_of({"shapes.py": SHAPES.replace("helpers.square", "")}), "ada")
    assert prairielearn_results(lost, False)["score"] == 5 / 20
    guide = marking_guide(shapes)
    assert all(words in guide for words in ("points to 20", '"manualPoints": 10', RUBRIC))


# Finding the answers


def test_only_a_place_that_was_left_empty_earns_0(shapes, starter):
    untouched = {"answers.md": starter["answers.md"], "shapes.ipynb": starter["shapes.ipynb"]}
    for name, text in untouched.items():
        assert [(q.score, q.answered) for q in answers(shapes, {name: text})] == [(0, False)] * 2
    assert [q.score for q in question_results(work_of({}), shapes)] == [0, 0]
    assert [q.score for q in question_results(work_of({"a.pdf": "%PDF"}), shapes)] == [None, None]
    doubts = [
        {},
        untouched | {"report.pdf": "%PDF"},
        {"answers.md": f"It has rows.\n{starter['answers.md']}"},
        {"answers.md": "1. Rows.\n2. A box."},
        {"shapes.ipynb": starter["shapes.ipynb"][:-50]},
    ]
    for files in doubts:
        found = answers(shapes, files)
        assert [(q.score, q.answered, bool(q.notes)) for q in found] == [(None, False, True)] * 2
    assert answers(shapes, doubts[3])[1].answer == "1. Rows.\n2. A box."


@pytest.mark.parametrize("name", ["answers.md", "Answers (1).MD", "answers.md.txt", "shapes.md"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_answers_are_read_as_editors_save_them(shapes, starter, name, encoding):
    text = filled(starter["answers.md"], "Côté × côté.", "### Drawing\n\n```\n# why_square\n```")
    first, second = answers(shapes, {name: text.replace("\n", "\r\n").encode(encoding)})
    assert (first.answer, second.answer) == (
        "Côté × côté.",
        "### Drawing\n\n```\n# why_square\n```",
    )
    assert first.digest == answers(shapes, {"answers.md": text})[0].digest


@pytest.mark.parametrize(
    "heading",
    ["## why_square", "# Why square", "### Question 1: why_square (6 points)", "**why_square:**"],
)
def test_a_heading_may_be_typed_by_hand(shapes, heading):
    first, second = answers(shapes, {"answers.md": f"{heading}\nRows.\n\n## 2. Drawing\nA box.\n"})
    assert (first.answer, second.answer, second.answered) == ("Rows.", "A box.", True)


def test_an_answer_below_the_placeholder_or_inside_the_quote_counts(shapes, starter):
    text = filled(starter["answers.md"], f"{PLACEHOLDER} Rows.").replace(
        "one.\n", "one.\n> A box.\n"
    )
    assert [q.answer.strip("> ") for q in answers(shapes, {"answers.md": text})] == [
        "Rows.",
        "A box.",
    ]


def test_cells_that_were_added_elsewhere_keep_an_answer_from_being_blank(shapes, starter):
    book = nbformat.reads(starter["shapes.ipynb"], 4)
    book.cells.insert(-2, new_code_cell("def box(): ..."))
    assert [q.score for q in answers(shapes, {"shapes.ipynb": json.dumps(book)})] == [0, None]
    book.cells.append(new_markdown_cell("Rows."))
    first = answers(shapes, {"shapes.ipynb": json.dumps(book)})[0]
    assert (first.score, first.answer, first.answered) == (None, "Rows.", False)


def test_a_notebooks_answer_has_its_added_cells_and_pictures(shapes, starter):
    book = nbformat.reads(starter["shapes.ipynb"], 4)
    nbformat.validate(book)
    first, second = (n for n, cell in enumerate(book.cells) if "headwork" in cell.metadata)
    data = {"image/png": base64.b64encode(PNG).decode()}
    book.cells[first].source = "All new. ![](attachment:my%20plot.png)"
    book.cells[first].attachments = {"my plot.png": data}
    book.cells[second].metadata = {}
    plot = new_code_cell("import plots", outputs=[new_output("display_data", data)])
    book.cells[second + 1 : second + 1] = [new_markdown_cell("A box:"), plot]
    one, two = answers(shapes, {"shapes.ipynb": json.dumps(book)})
    assert (one.answer, one.pictures) == ("All new. ![](picture:0)", (PICTURE,))
    assert (two.answer, two.pictures) == (
        "A box:\n\n    import plots\n\n![](picture:0)",
        (PICTURE,),
    )
    both = {"shapes.ipynb": json.dumps(book), "answers.md": filled(starter["answers.md"], "Rows.")}
    assert all(words in answers(shapes, both)[0].answer for words in ("Rows.", "All new."))


@pytest.mark.parametrize(
    ("link", "file"),
    [
        ("![a box](plots/box.png)", "plots/box.png"),
        ('![](./my box.png "A box")', "my box.png"),
        ("![](plots\\my%20box.PNG)", "my box-1.png"),  # as Canvas hands it on
        ('<img width=200 src="box (2).png">', "box (2).png"),
        ("![a box][b]\n\n[b]: box.png", "box.png"),
    ],
)
def test_a_picture_is_found_however_it_is_linked(shapes, starter, link, file):
    files = {"answers.md": filled(starter["answers.md"], link), file: PNG}
    for handed_in in (files, {"work.zip": zip_of({f"hw/{n}": d for n, d in files.items()})}):
        first = answers(shapes, handed_in)[0]
        assert f'<img src="{PICTURE}"' in harmless_html(first.answer, first.pictures)
    assert answers(shapes, files | {file: PNG + b"x"})[0].digest != first.digest


def test_a_picture_that_cannot_be_shown_gets_a_note(shapes, starter, monkeypatch):
    monkeypatch.setattr(pictures, "MAX_PICTURE", len(PNG))
    links = "![](gone.png) ![](https://example.org/big.png) ![](big.png) ![](text.png)"
    files = {
        "answers.md": filled(starter["answers.md"], links),
        "big.png": PNG * 2,
        "text.png": "x",
    }
    first = answers(shapes, files)[0]
    assert first.pictures == ()
    causes = "not among", "the web", "smaller", "no PNG"
    assert all(cause in note for cause, note in zip(causes, first.notes, strict=True))


PIECES = [
    *(
        "## `a`",
        "## b",
        "\n",
        "\n\n",
        "> Why?",
        PLACEHOLDER,
        "```",
        "$",
        "$$",
        "\\(",
        "\\)",
        "x",
        " ",
    ),
    *("![", "](", ")", "[", "<", ">", '"', "{", "}", "&#x3c;", "&lt;", "picture:0", "\0", "\u202e"),
    *(
        "<script>alert(1)</script>",
        "<img src=//example.org/a.png onerror=alert(1)>",
        "javascript:x",
    ),
    *("$\\text{<script>}$", "$\\href{//example.org}{x}$", "$\\style{background:url(//a)}{x}$"),
    *("![](//example.org/a.png)", "[x](//example.org)", "<http://example.org>", "![](picture:0)"),
    *("$\\def\\a{\\a\\a}\\a$", '$\\color{" onclick="x}{y}$', "$\\unicode{x3c}b$", "|a|\n|:-:|\n"),
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
TAGS = "p|b|em|strong|s|code|pre|blockquote|[ou]l|li|[bh]r|span|img|t(able|head|body|[rhd])|m[a-z]+"


@settings(max_examples=100)
@given(TEXTS)
def test_no_markdown_can_run_or_load_anything(text):
    page = html.fragment_fromstring(str(harmless_html(text, (PICTURE,))), create_parent="p")
    for element in page.iter():
        assert re.fullmatch(TAGS, element.tag) and element.tag != "meta"
        for name, value in element.attrib.items():
            assert not name.startswith("on") and name not in ("href", "id")
            assert name != "src" or value == PICTURE
            assert name != "style" or value.startswith("text-align:")


@settings(max_examples=100)
@given(TEXTS, TEXTS)
def test_no_written_word_passes_for_a_blank(before, after):
    text = f"{before}\n\nMARROW\n\n{after}"
    found = read_answers({PurePosixPath("answers.md"): text.encode()}, {"a": "Why?", "b": "How?"})
    shown = any("MARROW" in each.text for each in found.values())
    assert shown or all(each.found for each in found.values())


def test_formulas_are_drawn():
    for formula in ("$x^2$", "$$\nx^2\n$$", "\\(x^2\\)", "\\begin{align}x^2\\end{align}"):
        assert "<msup><mi>x</mi><mn>2</mn></msup>" in harmless_html(formula)
    assert "<mo>&lt;</mo><mi>α</mi>" in harmless_html("$a<\\alpha$")
    assert "<code>x^</code>" in harmless_html("$x^$")


# A student's own folder


def test_check_names_the_unanswered_and_pack_takes_the_answers_along(shapes, starter, tmp_path):
    text = filled(starter["answers.md"], "![](plots/box.png) ![](../private.png)")
    files = {"shapes.py": SHAPES, "answers.md": text, "plots/box.png": PNG, "plots/other.png": PNG}
    folder = lay_out(tmp_path / "mine", starter | files | {"../private.png": PNG})
    workspace = Workspace(shapes, folder)
    work = workspace.read()
    result = Checker(shapes, None).check(work)
    shown = check_report(result, "headwork").plain
    assert "drawing   not answered" in shown and "Next: answer drawing" in shown
    assert "../private.png is not shown" in shown
    target, names = pack(workspace, work)
    assert "Not answered yet: drawing." in upload_advice(result, target, names)
    assert zipfile.ZipFile(target).namelist() == ["shapes.py", "answers.md", "plots/box.png"]
    graded = question_results(work_of({"a.zip": target.read_bytes()}), shapes)
    assert graded == result.questions and graded[0].pictures == (PICTURE,)


def test_answers_in_the_notebook_go_along_with_code_in_the_script(shapes, starter, tmp_path):
    book = filled(starter["shapes.ipynb"], "Rows.", "A box.")
    workspace = Workspace(shapes, lay_out(tmp_path, {"shapes.py": SHAPES, "shapes.ipynb": book}))
    target, _ = pack(workspace, workspace.read())
    work = work_of({"a.zip": target.read_bytes()})
    assert work.program.file == "shapes.py"
    assert [each.answer for each in question_results(work, shapes)] == ["Rows.", "A box."]


def test_watching_sees_a_saved_answer(shapes, starter, tmp_path):
    workspace = Workspace(shapes, lay_out(tmp_path, starter | {"shapes.py": SHAPES}))
    verdicts = Checker(shapes, None).watch(workspace)
    assert not next(verdicts).questions[0].answered
    lay_out(tmp_path, {"answers.md": filled(starter["answers.md"], "Rows.")})
    assert next(verdicts).questions[0].answered
