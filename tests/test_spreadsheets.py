"""Gradebooks and overrides, as spreadsheets save them."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from headwork.batch.cells import number_in
from headwork.batch.gradebook import fill, read_gradebook
from headwork.batch.overrides import adjusted, read_overrides
from headwork.errors import UserError
from headwork.intake.submission import Student
from headwork.intake.tables import read_table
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


@pytest.fixture(
    params=[
        {},
        {"encoding": "utf-8-sig", "title": True},
        {"separator": ";", "encoding": "cp1252"},
        {"separator": "\t", "encoding": "utf-16"},
    ],
    ids=str,
)
def sheet(request, tmp_path):
    def write(rows):
        (tmp_path / "sheet.csv").write_bytes(saved(rows, **request.param))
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
        (["onealpha", "2", "5", "spilt"], "more cells"),
    ],
)
def test_a_doubtful_override_is_refused_with_its_line(sheet, row, words):
    with pytest.raises(UserError, match=rf"sheet.csv:\d.*{words}"):
        read_overrides(sheet([["student", "points", "comment"], row]), CLASS)


def test_students_text_stays_text_in_a_spreadsheet():
    hostile = replace(result("=1+1", 5, "@SUM(A1)"), notes=("-2+3;=4",), file="+x.py")
    [row] = csv.DictReader(io.StringIO(grades_csv([hostile], ["e"])))
    assert (row["student"], row["name"], row["file"]) == ("'=1+1", "'@SUM(A1)", "'+x.py")
    assert (row["notes"], row["score"]) == ("'-2+3;'=4", "5")
    assert csv_text([["-2.5", -1.0]]) == "-2.5,-1\r\n"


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
