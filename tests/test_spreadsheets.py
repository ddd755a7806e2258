"""Gradebooks and overrides, as spreadsheets save them."""

import csv
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from headwork.batch.cells import names_agree, number_in
from headwork.batch.gradebook import fill, read_gradebook
from headwork.batch.overrides import Override, adjusted, read_overrides
from headwork.errors import UserError
from headwork.intake.submission import Kind, Student
from headwork.intake.tables import read_table
from headwork.reports.direction import for_terminal
from headwork.reports.spreadsheet import csv_text, grades_csv
from headwork.result import ExerciseResult, Result, Status

from support import ATTENTION


def result(student, score, name="", number="", status=Status.FAILED):
    exercise = ExerciseResult(name="e", score=score, max_score=100, status=status)
    return Result(
        assignment="attention",
        student=student,
        seed=0,
        score=score,
        max_score=100,
        name=name,
        student_id=number,
        exercises=(exercise,),
    )


def saved(rows, separator=",", encoding="utf-8", title=False):
    buffer = io.StringIO()
    above = [["Grades, spring term"], []] if title else []
    csv.writer(buffer, delimiter=separator).writerows([*above, rows[0], [""] * 3, *rows[1:], []])
    return buffer.getvalue().encode(encoding)


def workbook(*sheets):
    """With numbers stored as numbers, below a title, after a sheet of notes."""
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes"])
    for rows in sheets:
        page = book.create_sheet()
        for row in [["Grades, spring term"], [], *rows]:
            page.append([int(c) if c.isdecimal() and c[0] != "0" else c or None for c in row])
    book.save(buffer)
    return buffer.getvalue()


@pytest.fixture(
    params=[
        {},
        {"encoding": "utf-8-sig", "title": True},
        {"separator": ";", "encoding": "cp1252"},
        {"separator": "\t", "encoding": "utf-16"},
        "workbook",
    ],
    ids=str,
)
def sheet(request, tmp_path):
    def write(rows):
        data = workbook(rows) if request.param == "workbook" else saved(rows, **request.param)
        (tmp_path / "sheet.csv").write_bytes(data)
        return tmp_path / "sheet.csv"

    return write


def filled(path, results, column=None):
    done = fill(read_gradebook(path, ATTENTION, column), results)
    return done, list(csv.reader(io.StringIO(done.text)))


def test_canvas(sheet):
    rows = [
        ["Student", "ID", "SIS User ID", "Section", "HW1: Attention (55)", "Attention Final Score"],
        ["    Points Possible", "", "", "", "20.00", "(read only)"],
        ["Öne, Alpha", "11", "12", "A", "", ""],
        ["Two, Beta", "12", "0099", "A", "3", ""],
        ["Two, Beta", "13", "", "A", "", ""],
        ["Four, Delta", "14", "", "A", "EX", ""],
        ["Five, Echo", "15", "", "A", "", ""],
    ]
    results = [
        result("onealpha", 82.5, "onealpha", "11"),
        result("twobeta (12)", 100, "twobeta", "12"),
        result("twobeta (77)", 50, "twobeta", "77"),
        result("fourdelta", 10, "fourdelta", "14"),
        result("fiveecho", 0, "fiveecho", "15", Status.GRADER_FAULT),
    ]
    done, written = filled(sheet(rows), results)
    assert [row[4] for row in written[2:]] == ["16.5", "20", "", "EX", ""]
    assert [[c.strip() for c in row[:4]] for row in written] == [
        [c.strip() for c in row[:4]] for row in rows
    ]
    assert (done.missing, done.unmatched) == (["Two, Beta (13)"], ["twobeta (77)"])
    assert done.changed == [("Two, Beta (12)", "3", "20")]


@pytest.mark.parametrize(
    ("header", "row", "graded", "expected"),
    [
        (
            ["Identifier", "Full name", "Maximum Grade", "Grade"],
            ["Participant 21", "Alpha One", "10.00", ""],
            result("Participant_21", 85, "", "21"),
            "8.5",
        ),
        (
            ["First name", "Surname", "ID number", "Assignment: Attention (Real)"],
            ["Ålpha", "Öne", "555", "-"],
            result("Ålpha Öne", 85, "Ålpha Öne", "21"),
            "85",
        ),
        (
            ["Last Name", "First Name", "Username", "Attention [Total Pts: 50 Score] |123"],
            ["One", "Alpha", "AOne", "Needs Grading"],
            result("aone", 85, "", "aone"),
            "42.5",
        ),
        (
            ["Name", "SID", "Attention - Max Points", "Attention"],
            ["Alpha One", "7", "100.0", ""],
            result("Alpha One", 85, "Alpha One", "007"),
            "85",
        ),
        (["Student", "ID", "Quiz (4)"], ["One, Alpha", "11", "3"], result("alpha_one", 85), "85"),
    ],
    ids=["moodle worksheet", "moodle gradebook", "blackboard", "gradescope", "new column"],
)
def test_the_other_gradebooks(sheet, header, row, graded, expected):
    done, written = filled(sheet([header, row]), [graded])
    assert written[1][-1] == expected
    assert (done.missing, done.unmatched) == ([], [])


def test_unreadable_points_are_not_guessed(sheet):
    path = sheet([["Student", "ID", "Attention (1)"], ["Points Possible", "", "#REF!"]])
    with pytest.raises(UserError, match="#REF!"):
        read_gradebook(path, ATTENTION, None)


def test_an_ambiguous_column_is_asked_about(sheet):
    path = sheet([["Student", "ID", "Attention (1)", "Attention quiz (2)"], ["a", "1", "", ""]])
    with pytest.raises(UserError, match="--column"):
        filled(path, [result("a", 5)])
    assert filled(path, [result("a", 5)], "Attention (1)")[1][1] == ["a", "1", "5", ""]


@pytest.mark.parametrize(
    ("headings", "column", "expected"),
    [
        (["Homework 1 - Attention (5)", "Attention Final Score (Fall)"], None, 0),
        (["Quiz (4)", "Assignment: attention (Real)", "Attention (Letter)"], None, 1),
        (["HW 1.1", "HW 11"], "HW 11", 1),
        (["HW 1 (5)", "HW 12 (6)"], "hw 1", 0),
        (["Quiz: Attention (Real)"], None, "--column"),
        (["Attention (resit) (5)"], None, "--column"),
        (["Grade"], None, "--column"),
        (["HW", "HW"], "HW", "--column"),
        (["HW"], "ID", "who a student is"),
    ],
)
def test_a_column_is_taken_only_when_it_is_sure(tmp_path, headings, column, expected):
    path = tmp_path / "book.csv"
    path.write_bytes(saved([["Student", "ID", *headings], ["a", "1", *"3" * len(headings)]]))
    if isinstance(expected, int):
        assert read_gradebook(path, ATTENTION, column).heading == headings[expected]
    else:
        with pytest.raises(UserError, match=expected):
            read_gradebook(path, ATTENTION, column)


@pytest.mark.parametrize(
    ("points", "out_of", "words"),
    [("50", 20, "out of 50, not 20"), ("50", 0, "above 0"), ("5 0", None, "write a number")],
)
def test_points_in_doubt_are_refused(sheet, points, out_of, words):
    path = sheet([["Student", "ID", "Attention (1)"], ["Points Possible", "", points]])
    with pytest.raises(UserError, match=words):
        read_gradebook(path, ATTENTION, None, out_of)


def test_a_workbook_in_doubt_is_refused(tmp_path):
    rows = [["student", "points"], ["onealpha", "1"]]
    for data, words in (workbook(rows, rows), "sheets"), (workbook(rows)[:99], "does not open"):
        (tmp_path / "book.xlsx").write_bytes(data)
        with pytest.raises(UserError, match=words):
            read_overrides(tmp_path / "book.xlsx", CLASS)


@pytest.mark.parametrize(
    ("one", "other", "agree"),
    [
        ("lovelaceada", "Ada King Lovelace", True),
        ("nealpha", "Öne, Alpha", True),
        ("Lukasz O'Connor", "O’Connor, Łukasz", True),
        ("", "Anybody", True),
        ("Student A", "Student D", False),
        ("Team 1", "Team 12", False),
        ("Группа 1", "Анна 1", False),
    ],
)
def test_names_agree_in_any_order_and_spelling(one, other, agree):
    assert names_agree(one, other) == names_agree(other, one) == agree


CLASS = [
    Student("onealpha", "onealpha", "011"),
    Student("B (1)", "B", "1"),
    Student("B (2)", "B", "2"),
]


def test_overrides_add_up_on_top_of_the_score(sheet):
    rows = [
        ["Comment", " STUDENT ", "Points"],
        ["Très bien; really, it is", "Alpha One", "+2,5"],
        ["", "11", "-1.0E+00"],
        ["late", "B (2)", "-200"],
    ]
    overrides = read_overrides(sheet(rows), CLASS)
    first = adjusted(result("onealpha", 80, number="011"), overrides)
    assert (first.score, first.adjustments[0].comment) == (81.5, "Très bien; really, it is")
    assert adjusted(first, overrides) == first
    assert adjusted(first, []).score == 80
    assert adjusted(result("B (2)", 80, number="2"), overrides).score == 0


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (["nobody", "1", ""], "not in this download"),
        (["B", "1", ""], "several students"),
        (["onealpha", "nan", ""], "write a number"),
        (["onealpha", "1,000", ""], "write a number"),
        (["onealpha", "-5 2", ""], "write a number"),
        (["onealpha", "5²", ""], "write a number"),
    ],
)
def test_a_doubtful_override_is_refused_with_its_line(sheet, row, words):
    with pytest.raises(UserError, match=rf"sheet.csv:\d.*{words}"):
        read_overrides(sheet([["student", "points", "comment"], row]), CLASS)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "rows",
    ['1,-1,"Late\n2,-2,Late', '1,-1,"Late\n2,-2,"Late"', '1,-1,"Late\n2,-2,Late"', "1,2,5,spilt"],
)
def test_a_broken_row_is_refused_with_its_first_line(tmp_path, rows, separator):
    text = f'"Spring" term\nstudent,points,comment\n11,1,"Good\nwork" \n{rows}\n'
    (tmp_path / "o.csv").write_text(text.replace(",", separator))
    with pytest.raises(UserError, match=r"o\.csv:5 .*quote"):
        read_overrides(tmp_path / "o.csv", CLASS)


TEAM = [
    Student("Alpha One", "Alpha One", "11", {Kind.CANVAS: "11", Kind.INSTITUTION: "12"}, "Red"),
    Student("Beta Two", "Beta Two", "12", {Kind.CANVAS: "12", Kind.INSTITUTION: "31"}, "Red"),
]


@pytest.mark.parametrize(
    ("who", "expected"),
    [
        ("SID,points\n12", ["Alpha One"]),
        ("Canvas id,points\n12", ["Beta Two"]),
        ("id,name,points\n12,Two Beta", ["Beta Two"]),
        ("student,points\nred", ["Alpha One", "Beta Two"]),
        ("student,points\n12", "several students"),
        ("SID,points\n11", "not in this download"),
        ("id,name,points\n11,Beta Two", "not one student's"),
        ("id,name,points\n11,Gamma Six", "not one student's"),
        ("id,name,points\n99,Beta Two", "not one student's"),
    ],
)
def test_an_override_finds_its_owner_by_the_kind_of_id(tmp_path, who, expected):
    (tmp_path / "o.csv").write_text(f"{who},5")
    if isinstance(expected, list):
        assert [each.student for each in read_overrides(tmp_path / "o.csv", TEAM)] == expected
    else:
        with pytest.raises(UserError, match=expected):
            read_overrides(tmp_path / "o.csv", TEAM)


@pytest.mark.parametrize("name", ["Team Red", ""], ids=["with its name", "from an older folder"])
def test_a_kept_override_does_not_pass_to_another_kind_of_id(name):
    kept = Override("Team Red", "7", 5, "", name)
    assert kept.is_for(result("Team Red (7)", 0, "Team Red", "7"))
    assert not kept.is_for(result("Student A", 0, "Student A", "7"))


def test_a_name_cannot_turn_the_text_around_it():
    assert for_terminal("שרה כהן  85; \u202eab\x1b") == "\u2068שרה כהן\u2069  85; ab "
    turned = replace(result("שרה", 5, "\u202ea"), notes=("With שרה: 2.",), file="\u202eyp.py")
    [row] = csv.DictReader(io.StringIO(grades_csv([turned], ["e"])))
    assert (row["student"], row["name"], row["file"]) == ("שרה", "a", "yp.py")
    assert row["notes"] == "With \u2068שרה\u2069: 2."


def test_students_text_stays_text_in_a_spreadsheet():
    hostile = replace(result("=1+1", 5, "@SUM(A1)"), notes=("-2+3;=4",), file="+x.py")
    [row] = csv.DictReader(io.StringIO(grades_csv([hostile], ["e"])))
    assert (row["student"], row["name"], row["file"]) == ("'=1+1", "'@SUM(A1)", "'+x.py")
    assert (row["notes"], row["score"]) == ("'-2+3;'=4", "5")
    assert csv_text([["-2.5", -1.0]]) == "-2.5,-1\r\n"
    assert csv_text([["a\r=1"]]) == '"a\r\'=1"\r\n'


def test_a_fault_of_the_grader_is_no_zero():
    text = grades_csv([result("a", 0, status=Status.GRADER_FAULT)], ["e"])
    assert next(csv.DictReader(io.StringIO(text)))["score"] == ""


@given(st.decimals(-999, 999, places=2), st.sampled_from(".,"))
def test_a_number_is_read_with_either_decimal_mark(number, mark):
    assert number_in(f" {number} ".replace(".", mark)) == float(number)


CELL = st.text("ab,;\t\"'\né |", min_size=1).map(lambda text: f"x{text}")


@given(st.lists(st.lists(CELL, min_size=2, max_size=2), max_size=4), st.sampled_from(",;\t"))
def test_a_table_comes_back_whatever_its_separator(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    path.write_bytes(saved([["One", "Two"], *rows], separator, title=True))
    table = read_table(path, lambda cells: {"one", "two"} <= cells, "")
    assert [row for _, row in table.rows] == rows
