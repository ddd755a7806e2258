"""Where a term's features meet, through the commands as they are typed. Sums are by hand."""

import csv
import os
import shutil

import pytest
from msgspec.structs import replace

from headwork.batch.changes import hold_scores, record_changes
from headwork.batch.folder import Folder
from headwork.batch.history import History
from headwork.result import ExerciseResult, QuestionResult, Result, Status

from small_course import WORDS, graded_tests, small_course
from support import grades, lay_out, run

MANIFEST = """title = "Words"
[[exercises]]
name = "tail"
points = 10
[[questions]]
name = "why"
points = 5
prompt = "Why?"
"""
SHORT = WORDS.replace("word[OFFSET:]", "word[OFFSET:20]")  # passes until the test is made longer
LONGER = {"course/solutions/02_words/test_hidden.py": graded_tests(tail=["abc" * 10])}
TERM = """format = 1
timezone = "America/Los_Angeles"
{}
[late]
per_day = 0.1
[[assignments]]
name = "words"
due = 2027-01-20T23:59:00
grades = "grades"
"""


@pytest.fixture
def grade(command, tmp_path):
    small_course(tmp_path / "course", {"assignments/02_words/assignment.toml": MANIFEST})
    where = "--course", "course", "--out", "grades", "--jobs", "1"
    return lambda path, *options, **how: command("grade", "words", path, *where, *options, **how)


def hand_in(root, prefix, code, answer="So."):
    lay_out(root, {f"{prefix}words.py": code, f"{prefix}answers.md": f"## why\n\n{answer}"})


def rows_of(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def fill_in(sheet, copy, student, points, comment=""):
    [row] = [row for row in rows_of(sheet) if row["student"] == student]
    with open(copy, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, row)
        writer.writeheader()
        writer.writerow(row | {"points": points, "comment": comment})


def scores(root):
    return {student: row["score"] for student, row in grades(root / "grades").items()}


def test_a_blind_moodle_class_from_marking_to_lateness(grade, command, tmp_path):
    folder = "{}_{}_assignsubmission_file/"
    hand_in(tmp_path / "blind", folder.format("Participant", 11), SHORT)
    hand_in(tmp_path / "named", folder.format("Student A", 11), SHORT)
    hand_in(tmp_path / "named", folder.format("Student B", 12), SHORT)
    header = "Identifier,Full name,Status,Grade,Maximum Grade,Last modified (submission),Feedback\n"
    row = "Participant 11,Student A,Submitted,,15,2027-01-22 09:00,\n"
    lay_out(tmp_path, {"sheet.csv": header + row, "term.toml": TERM.format("")})
    grade("blind")
    fill_in(tmp_path / "grades/to-mark.csv", tmp_path / "ta.csv", "Participant_11", 4, "Say more")
    assert "0 scores rose and 0 fell, and 1 became final" in grade("blind", "--marks", "ta.csv")

    lay_out(tmp_path, LONGER)
    assert "with --never-lower" in grade("blind")
    assert scores(tmp_path) == {"Participant_11": "9"}
    # A newcomer is graded in the run that takes the fall back, and gains nothing by it.
    hand_in(tmp_path / "blind", folder.format("Participant", 12), SHORT)
    lay_out(tmp_path, {"b.csv": "student,why\n12,1\n"})
    grade("blind", "--never-lower", "--marks", "ta.csv", "b.csv")
    assert scores(tmp_path) == {"Participant_11": "14", "Participant_12": "6"}

    assert "0 graded, 2 unchanged" in grade("named", "--gradebook", "sheet.csv")
    assert scores(tmp_path) == {"Student A": "14", "Student B": "6"}
    assert "5 points kept" in grades(tmp_path / "grades")["Student A"]["notes"]
    command("term", "term.toml", "--out", "term", "--gradebook", "grades/gradebook.csv")
    [row] = rows_of(tmp_path / "term/gradebook.csv")
    assert row["Grade"] == "11.2"  # two days late: 14 × 0.8
    for words in ("14 of 15", "+5 points: kept", "4 of 5 (Say more)", "14 points count as 11.2"):
        assert words in row["Feedback"]

    hand_in(tmp_path / "named", folder.format("Student A", 11), SHORT, "On second thoughts.")
    assert "0 scores rose and 0 fell, and 1 became pending" in grade("named")
    assert scores(tmp_path)["Student A"] == ""


def test_marks_outlast_canvas_anonymity_unless_two_handed_in_the_same(grade, tmp_path, monkeypatch):
    for number, answer in enumerate(("One.", "Two.", "Alike.", "Alike."), 1):
        name = f"student{'abcd'[number - 1]}_1{number}"
        for owner in (f"hidden/anon_Ab3x{number}", f"named/{name}"):
            lay_out(tmp_path, {f"{owner}_90{number}_words.py": WORDS})
            lay_out(tmp_path, {f"{owner}_91{number}_answers.md": f"## why\n\n{answer}"})
    marks = "student,why\nanon_Ab3x1,5\nanon_Ab3x3,1\nanon_Ab3x4,2\n"
    lay_out(tmp_path, {"m.csv": marks, "o.csv": "student,points\nanon_Ab3x1,-2\n"})
    grade("hidden", "--marks", "m.csv", "--overrides", "o.csv")
    fill_in(tmp_path / "grades/to-mark.csv", tmp_path / "slow.csv", "anon_Ab3x2", 3)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Folder, "hand_over", lambda *_: 1 / 0)
        grade("named")
    lay_out(tmp_path, {"grades/to-mark.xlsx": ""})
    assert "to-mark.xlsx is read only when you pass it" in grade("named", "--marks", "slow.csv")
    assert scores(tmp_path) == {"studenta": "13", "studentb": "13", "studentc": "", "studentd": ""}


@pytest.mark.skipif(not shutil.which("git"), reason="the repository is made with git")
def test_classrooms_roster_serves_grade_and_term(grade, command, tmp_path):
    repository = tmp_path / "clones/hw-ada"
    hand_in(repository, "", WORDS)
    when = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2027-01-21T08:00:00Z")
    git = "git", "-c", "user.name=A", "-c", "user.email=a@example.org"
    for step in (["init"], ["add", "."], ["commit", "-m", "Answer"]):
        run(*git, *step, cwd=repository, env=when | {"GIT_CONFIG_GLOBAL": os.devnull})
    roster = (
        "identifier,github_username,github_id,name\na@example.org,ada,1,Ace\nb@example.org,,,\n"
    )
    lay_out(tmp_path, {"roster.csv": roster, "m.csv": "student,why\nA@example.org,5\n"})
    lay_out(tmp_path, {"term.toml": TERM.format('roster = "roster.csv"')})
    options = "--roster", "roster.csv", "--marks", "m.csv"
    said = grade("clones", *options, "--deadline", "2027-01-25T23:59:00-08:00")
    assert "can be forged" in said and "no account linked: b@example.org" in said
    command("term", "term.toml", "--out", "term")
    totals = {row["student"]: row["total"] for row in rows_of(tmp_path / "term/term.csv")}
    assert totals == {"a@example.org": "13.5", "b@example.org": "0"}  # a minute late: 15 × 0.9
    assert "The last run had --deadline" in grade("clones", *options)


def test_a_short_key_leads_to_its_own_heading(command, tmp_path):
    lay_out(tmp_path, {"term.toml": TERM.format("").replace("per_day", "grace")})
    assert "write grace_minutes" in command("term", "term.toml", "--out", "term", expect=2)


def test_a_stray_argument_is_not_taken_for_marks(grade):
    assert "one argument too many" in grade("my", "downloads", expect=2)


def test_never_lower_gives_no_more_than_can_be_earned(tmp_path):
    def full_marks(points):
        parts = {"main": points, "extra": 5}
        exercises = tuple(
            ExerciseResult(name=n, score=p, max_score=p, status=Status.PASSED, extra_credit=p == 5)
            for n, p in parts.items()
        )
        whose = {"assignment": "words", "student": "a", "seed": 1}
        return Result(**whose, score=points + 5, max_score=points, exercises=exercises)

    folder = Folder(tmp_path, ["a"])
    folder.save(full_marks(30))
    history = History(tmp_path)
    folder.save(full_marks(60))
    hold_scores(folder, history, ["a"], never_lower=True, undo=False)
    assert folder.load("a").kept == 0


def test_a_question_that_is_added_is_a_change(tmp_path):
    folder = Folder(tmp_path, ["a"])
    result = Result(assignment="words", student="a", seed=1, score=0, max_score=0)
    folder.save(result)
    history = History(tmp_path)
    folder.save(replace(result, questions=(QuestionResult(name="why", max_score=5),)))
    assert record_changes(folder, history, ["a"]).rows == [("a", "why", None, None, "it was added")]
