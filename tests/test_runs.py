"""``headwork grade`` in this process: the classes in ``classes/``, and a run that goes wrong."""

import csv
import errno
import multiprocessing
import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from headwork.batch import marking
from headwork.cli import main

from support import ROOT, grades, lay_out, results, unzip

CLASSES = ROOT / "tests/classes"


@pytest.fixture
def run(grader, monkeypatch, capsys, tmp_path):
    """Returns all that the command said. It borrows the session's grader, which has started."""
    monkeypatch.setattr(marking, "Launcher", lambda *_: SimpleNamespace(close=lambda: None))
    monkeypatch.setattr("headwork.grading.grader.Grader", lambda *_, **__: grader)
    monkeypatch.chdir(tmp_path)

    def command(arguments, expect=0):
        words = [str(CLASSES / w) if (CLASSES / w).is_file() else w for w in arguments.split()]
        defaults = ["--out", "out", "--jobs", "1"]
        monkeypatch.setattr(sys, "argv", ["headwork", "grade", "attention", *defaults, *words])
        with pytest.raises(SystemExit) as stop:
            main()
        said = "".join(capsys.readouterr())
        assert stop.value.code == expect, said
        return said

    return command


def column(heading):
    with open("out/gradebook.csv", encoding="utf-8", newline="") as file:
        return [row[heading] for row in csv.DictReader(file)]


def scores():
    return {key: (row["id"], row["score"]) for key, row in grades(Path("out")).items()}


def test_every_member_of_a_moodle_group_gets_its_score(run):
    run("moodle-groups.zip --gradebook moodle-groups.csv")
    assert column("Grade") == ["0", "8", "8"]
    assert scores() == {"Student A": ("7", "0"), "Student B": ("8", "8"), "Student C": ("9", "8")}


def test_a_participant_id_is_no_id_number(run):
    command = "moodle.zip --gradebook moodle-grades-export.csv"
    assert "--out-of" in run(command, expect=2)
    assert not Path("out").exists()
    run(f"{command} --out-of 100")
    assert column("Assignment: Attention (Real)") == ["8", "0"]


def test_a_german_worksheet(run):
    assert "out of 50" in run("moodle.zip --gradebook moodle-german.csv")
    assert column("Bewertung") == ["4", "0"]


def test_a_blind_worksheet(run):
    run("moodle-blind.zip --gradebook moodle-blind.csv")
    assert column("Grade") == ["8", "0"]
    assert {row["late"] for row in grades(Path("out")).values()} == {"unknown"}


def test_canvas_files_belong_together_and_a_roster_gives_the_groups(run, tmp_path):
    run("canvas.zip")
    alone = {"studenta": ("11", "8"), "studentb": ("12", "8")}
    assert scores() == alone | {"team_1": ("13", "8"), "team_2": ("14", "0")}
    roster = "name,canvas_user_id,group_name\nC,13,Team_1\nD,14,Team_2\nE,15,Team_1\nF,16,\n"
    lay_out(tmp_path, {"groups.csv": roster})
    assert "no submission: F (16)" in run("canvas.zip --roster groups.csv")
    assert scores() == alone | {"C": ("13", "8"), "D": ("14", "0"), "E": ("15", "8")}


def test_a_stray_is_named(run):
    assert "left out: attention.py" in run("canvas-and-a-stray.zip")
    assert scores() == {"studenta": ("11", "8"), "studentb": ("12", "0")}


def test_dates_are_not_canvas_ids(run):
    run("dated-names.zip")
    assert scores() == {"c": ("", "8"), "hw_10_26_a": ("", "8"), "hw_10_26_b": ("", "0")}


def test_an_unclosed_quote(run):
    assert "unclosed-quote.csv:2 " in run("plain.zip --overrides unclosed-quote.csv", expect=2)


def test_another_assignments_column_is_left_alone_unless_it_is_named(run):
    command = "plain.zip --gradebook other-column.csv"
    assert "--column" in run(command, expect=2)
    assert "Changed" not in run(f"{command} --column homework")
    assert column("Homework 1 (6)") == ["100", "8", "8"]
    said = run(f"{command} --column quiz")
    assert "a (1): from 3 to 0.4\n" in said
    assert "b (2): from 5 to 0.4\n" in said
    assert "0 graded" in run("plain.zip")
    assert not Path("out/gradebook.csv").exists()


def test_a_blackboard_student_is_shown_by_name(run, tmp_path):
    lay_out(tmp_path, {"bb/HW_a1_attempt_2026-01-02-10-00-00.txt": "Name: Alpha One (a1)\n"})
    assert "Alpha One (a1)" in run("bb")
    assert grades(tmp_path / "out")["a1"]["name"] == "Alpha One"


def test_a_folder_that_is_not_ours_is_left_untouched(run, tmp_path):
    mine = {"out/results/mine.json": "{}", "out/grades.csv": "mine", "out/run.json": "{}"}
    lay_out(tmp_path, mine)
    assert "not a folder of grades" in run("plain.zip", expect=2)
    found = {str(p): p.read_text() for p in Path("out").rglob("*") if p.is_file()}
    assert found == mine


def test_a_lost_run_file_is_rebuilt_from_the_results(run, tmp_path):
    lay_out(tmp_path, {"o.csv": "student,points,comment\na,-1,Late\nb,2,\n"})
    run("plain.zip --overrides o.csv --seed 7")
    before = Path("out/run.json").read_text()
    unzip(CLASSES / "plain.zip", tmp_path / "class").joinpath("b.py").unlink()
    assert "not in this class: b." in run("class")
    Path("out/run.json").unlink()
    said = run("plain.zip")
    assert "seed 7 and 2 overrides" in said
    assert "0 graded" in said
    assert Path("out/run.json").read_text() == before
    assert scores() == {"a": ("", "7"), "b": ("", "10")}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_one_sentence(run, monkeypatch):
    run("moodle.zip --gradebook moodle-german.csv")
    Path("out/.report.html.partial").symlink_to("/dev/full")
    said = run("moodle.zip --gradebook moodle-german.csv", expect=2)
    assert said.splitlines()[-1].startswith("The disk is too full to write out/report.html;")
    assert not Path("out/gradebook.csv").exists()
    assert not list(Path("out").glob("*.partial"))

    def no_room(*_, **__):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr("filelock.FileLock", no_room)
    assert "too full" in run("moodle.zip", expect=2)


def test_a_killed_worker_costs_nobody_a_score(run, monkeypatch, tmp_path):
    choose_work = marking.choose_work

    def killed_on_b(files, *arguments, **options):
        if multiprocessing.parent_process() and "b.py" in map(str, files):
            os.kill(os.getpid(), signal.SIGKILL)
        return choose_work(files, *arguments, **options)

    monkeypatch.setattr(marking, "choose_work", killed_on_b)
    assert "killed; run this again" in run("plain.zip --jobs 2", expect=2)
    assert "b" not in results(tmp_path / "out")
    assert not Path("out/grades.csv").exists()
    monkeypatch.setattr(marking, "choose_work", choose_work)
    run("plain.zip --jobs 2")
    assert scores() == {"a": ("", "8"), "b": ("", "8")}
