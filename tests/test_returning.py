"""Feedback in the forms that the platforms take back. The rules are from their source."""

import csv
import re
import zipfile

import pytest

from small_course import SHAPES, small_course
from support import lay_out

WRONG = SHAPES.replace("return 4 * n", "return 4 + n")


@pytest.fixture
def grade(command, tmp_path):
    small_course(tmp_path / "course")

    def graded(files, *options, **tables):
        lay_out(tmp_path / "class", files)
        for option, text in tables.items():
            (tmp_path / f"{option}.csv").write_text(text, encoding="utf-8")
            options += (f"--{option}", f"{option}.csv")
        arguments = "--course", "course", "--out", "out", "--jobs", "1"
        return command("grade", "shapes", "class", *arguments, *options)

    return graded


def pages(tmp_path, owner):
    with zipfile.ZipFile(tmp_path / "out/feedback.zip") as archive:
        return {owner(name): archive.read(name).decode() for name in archive.namelist()}


def canvas_reads(name):
    words = [word for word in name.split("_") if word != "LATE"]
    return tuple(words[1:3] if words[0] == "anon" else list(filter(str.isdigit, words))[:2])


def moodle_reads(name):
    _, number, *plugin = name.partition("/")[0].split("_", 4)
    assert plugin[:2] == ["assignsubmission", "file"]
    return number


def gradebook(tmp_path):
    with open(tmp_path / "out/gradebook.csv", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_canvas_finds_each_user_and_attachment(grade, tmp_path):
    files = {
        "astudent_LATE_11_901_shapes.py": SHAPES,
        "anon_12_902_shapes_2_3.py": WRONG,  # whose name is Anon
        "team_1_13_903_shapes.py": SHAPES,
        "dstudent_14_text.html": "<p>It is on my laptop.</p>",
    }
    said = grade(files)
    found = pages(tmp_path, canvas_reads)
    assert set(found) == {("11", "901"), ("12", "902"), ("13", "903")}
    assert "astudent" in found["11", "901"]
    assert "return 4 + n" in re.sub("<.*?>", "", found["12", "902"])
    assert re.search("Left out.*: dstudent", said)


def test_a_moodle_team_gets_one_page_with_nothing_private(grade, tmp_path):
    files = {
        "Team_A_5_assignsubmission_file/shapes.py": WRONG,
        "Team B_6_assignsubmission_file/shapes.py": SHAPES,
    }
    worksheet = """Identifier,Full name,Status,Group,Grade,Maximum Grade,Feedback comments
Participant 6,Student A,Submitted,Team_A,,35,<p>Good write-up.</p><p>Autograder: old</p>
Participant 7,Student B,Submitted,Team_A,,35,
Participant 5,Student C,Submitted,Team B,,35,
Participant 9,Student D,No submission,,,35,Please write to me.
"""
    overrides = "student,points,comment\nStudent A,2,A <private> matter\nTeam_A,-1,No README\n"
    grade(files, gradebook=worksheet, overrides=overrides)
    found = pages(tmp_path, moodle_reads)
    assert set(found) == {"5", "6"}  # the teams' ids, not the members'
    assert "No README" in found["5"]
    assert "private" not in found["5"]
    assert "Team_A" in re.search("<h1>.*</h1>", found["5"])[0]
    assert [row["Feedback comments"] for row in gradebook(tmp_path)] == [
        "<p>Good write-up.</p><p>Autograder: 31 of 35 points. +2 points: A &lt;private&gt; matter. "
        "-1 points: No README. corner_count: 0 of 5 (look at shapes.py:47).</p>",
        "<p>Autograder: 29 of 35 points. -1 points: No README. "
        "corner_count: 0 of 5 (look at shapes.py:47).</p>",
        "<p>Autograder: 35 of 35 points.</p>",
        "Please write to me.",
    ]


def test_blackboards_column_of_feedback(grade, tmp_path):
    files = {f"Shapes_{user}_attempt_2027-01-20-10-00-00_shapes.py": SHAPES for user in ("a", "b")}
    book = """Last Name,First Name,Username,Shapes [Total Pts: 35 Score] |7,Grading Notes,\
Notes Format,Feedback to Learner,Feedback Format
A,Student,a,Needs Grading,for the staff,SMART_TEXT,,
B,Student,b,Exempt,,,,
"""
    grade(files, gradebook=book)
    assert [list(row.values())[3:] for row in gradebook(tmp_path)] == [
        ["35", "for the staff", "SMART_TEXT", "<p>Autograder: 35 of 35 points.</p>", "SMART_TEXT"],
        ["Exempt", "", "", "", ""],
    ]
    assert not (tmp_path / "out/feedback.zip").exists()
