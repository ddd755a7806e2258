"""``headwork term``: lateness, totals and the gradebook, against sums worked out by hand."""

import itertools
import random
import re
import sys
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from terms import cells, grade, plain, table, term

from headwork.batch.history import History
from headwork.errors import UserError
from headwork.term import clock, publish
from headwork.term.policy import read_policy
from headwork.term.run import run_term

from support import ROOT, lay_out, run, unzip, workbook_of

LATE = "[late]\nper_day = 0.1\n"
JAN, FEB, MAR = "2027-01-20T23:59:00", "2027-02-10T23:59:00", "2027-03-13T23:59:00"
CANVAS = """\
Student,ID,SIS Login ID,Section,HW1: One (71),Two (72),Quiz (9)
    Points Possible,,,,50,100,10
"Lovelace, Ada",11,ada,A,,,7
"Turing, Alan",12,alan,A,,EX,8
"Hopper, Grace",13,grace,A,33,,9
"Student, Test",99,test,A,,,
"""


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_slip_days_go_in_order_of_due_date_and_other_days_cost_a_share():
    plain("one", ada=(80, "2027-01-22 10:00"), bo=(90, "2027-01-25 00:00"), cy=(70, JAN))
    plain("two", ada=(50, "2027-02-13 10:00"), bo=(100, "2027-02-11 00:00"))
    lay_out(Path(), {"extensions.csv": "student,assignment,days\nbo,one,1\n"})
    rows, _ = term(f'extensions = "extensions.csv"\n{LATE}slip_days = 3', two=FEB, one=JAN)
    assert list(rows["ada"])[:5] == ["student", "two", "one", "slip_days_left", "total"]
    assert cells(rows, "one", "two", "slip_days_left", "total") == {
        "ada": ("80", "40", "0", "120"),  # 2 slip days; then 3 late, of which 2 cost
        "bo": ("81", "90", "0", "171"),  # 5 late, less the extension and 3 slip days; then 1
        "cy": ("70", "0", "3", "70"),
    }
    page = Path("out/students/bo.html").read_text(encoding="utf-8")
    assert "Due Thu 21 Jan 2027, 23:59, with an extension of 1 day." in page
    assert "3 slip days cover 3, and the other 1 day costs 10%: 90 × 90% = 81." in page
    assert "90 + 81 = 171" in page
    assert "ada" not in page.partition("<body>")[2]


@pytest.mark.parametrize(
    ("due", "submitted", "points"),
    [
        (JAN, "2027-01-20 23:59:00.900", "100"),
        (JAN, "2027-01-20 23:59:01", "90"),
        (JAN, "2027-01-21T07:59:00Z", "100"),
        ("2027-01-21T07:59:00Z", "2027-01-21 23:59", "90"),
        (JAN, "2027-02-21 12:00", "0"),
        (MAR, "2027-03-15 00:30", "80"),  # 23.5 hours late, and the first day had 23
        (MAR, "2027-03-15T06:59:00Z", "90"),
        ("2027-11-06T23:59:00", "2027-11-07 23:30", "90"),  # 24.5 hours, of a day of 25
        ("2027-11-06T23:59:00", "2027-11-07 01:30", "90"),  # twice, and a day late both times
        ("2027-11-07T01:30:00-08:00", "2027-11-07T01:45:00-07:00", "100"),
    ],
)
def test_a_late_day_ends_at_the_due_time_on_the_local_clock(due, submitted, points):
    plain("one", ada=(100, submitted))
    assert term(LATE, one=due)[0]["ada"]["one"] == points


@pytest.mark.parametrize(
    ("due", "submitted"),
    [
        ("2027-11-07T01:30:00-07:00", "2027-11-07 01:15"),
        ("2027-11-07T01:30:00", "2027-11-07T09:00Z"),
    ],
)
def test_an_hour_that_occurs_twice_is_refused_where_it_matters(due, submitted):
    plain("one", ada=(100, submitted))
    with pytest.raises(UserError, match=r"2027-11-07 01:\d\d is ambiguous.*ada.*offset"):
        term(LATE, one=due)
    assert not Path("out").exists()


def test_late_days_agree_with_a_reading_of_the_wall_clock():
    plain("one", ada=1)
    term(one=JAN)
    policy, draw = read_policy(Path("term.toml")), random.Random(1)
    for zone in map(ZoneInfo, ("America/Los_Angeles", "Australia/Lord_Howe", "Pacific/Kiritimati")):
        for _ in range(150):
            due = datetime(2027, draw.choice((3, 10)), draw.randint(1, 31), draw.randint(4, 23), 30)
            late = timedelta(minutes=30 * draw.randint(-99, 999))
            wall = (due.replace(tzinfo=zone).astimezone(ZoneInfo("UTC")) + late).astimezone(zone)
            days = (wall.date() - due.date()).days + (wall.time() > due.time())
            homework = clock.Homework("one", due, None, None, None, None, None, {})
            rules = clock.Policy(**vars(policy) | {"zone": zone})
            assert clock.readings(rules, homework, 0, wall) == {clock.Lateness(max(0, days))}


def test_grace_and_the_last_day():
    times = {"a": "21 00:09", "b": "21 00:10", "c": "23 00:09", "d": "23 00:10", "e": "25 12:00"}
    plain("one", **{key: (100, f"2027-01-{time}") for key, time in times.items()})
    lay_out(Path(), {"x.csv": "student,assignment,days\ne,one,5\n"})
    rules = f'extensions = "x.csv"\n{LATE}grace_minutes = 10\nslip_days = 1\n'
    expected = {"a": ("100", "1"), "b": ("100", "0"), "c": ("90", "0"), "d": ("0", "1")}
    for late, own in (("last_day = 2", ""), ("last_day = 9", "last_day = 2027-01-22")):
        rows, _ = term(rules + late, one=f"{JAN}\n{own}")
        assert cells(rows, "one", "slip_days_left") == expected | {"e": ("100", "1")}


def test_a_late_flag_with_no_time_is_reported_and_never_guessed():
    grade("one", {"ada_LATE_11_901_one.py": 80, "bo_12_902_one.py": 60})
    files = {"ada_LATE_11_903_two.py": 90, "bo_LATE_12_904_two.py": 70}
    grade("two", files, times="student,submitted\n11,2027-02-11 9:00\nbo,2027-02-11 9:00\n")
    grade("three", {"ada_11_905_three.py": 50, "bo_12_906_three.py": 50})
    rows, said = term(f"{LATE}slip_days = 2", one=JAN, two=FEB, three=MAR)
    assert cells(rows, "one", "two", "three", "slip_days_left", "total") == {
        "ada": ("", "", "50", "", ""),  # nobody knows whether a slip day was left for two
        "bo": ("60", "70", "50", "1", "180"),
    }
    assert re.search(r"one: .*flagged late, with no time.*--times.*: ada\.", said)
    rows, _ = term(LATE, one=JAN, two=FEB, three=MAR)
    assert cells(rows, "one", "two", "slip_days_left")["ada"] == ("", "81", "0")
    rows, said = term(one=JAN, two=FEB, three=MAR)  # lateness costs nothing
    assert rows["ada"]["total"] == "220"
    assert "flagged late" in said


def test_weights_drops_excused_work_and_extra_credit():
    plain("one", ada=110, bo=40, cy=70)
    plain("two", 50, ada=25, bo=45)
    plain("three", ada=60, bo=80, cy=90)
    lay_out(Path(), {"ex.csv": "student,assignment\ncy,two\n"})
    dues, excused = {"one": JAN, "two": FEB, "three": MAR}, 'excused = "ex.csv"\n'
    rows, _ = term(excused, **dues)
    assert cells(rows, "two", "total", "out_of", "percent") == {
        "ada": ("25", "195", "250", "78"),
        "bo": ("45", "165", "250", "66"),
        "cy": ("EX", "200", "250", "80"),
    }
    assert "160 ÷ 200 × 250 = 200" in Path("out/students/cy.html").read_text(encoding="utf-8")
    weighted = {
        name: f"{dues[name]}\nweight = {n}" for name, n in zip(dues, (1, 1, 2), strict=True)
    }
    assert cells(term(excused, **weighted)[0], "total") == {
        "ada": ("70",),  # (110 + 50 + 2 × 60) / 4
        "bo": ("72.5",),
        "cy": ("83.33",),
    }
    assert cells(term(f"{excused}drop_lowest = 1", **weighted)[0], "total", "notes") == {
        "ada": ("80", "three: dropped."),  # dropping two, her lowest, would leave 76.67
        "bo": ("83.33", "one: dropped."),
        "cy": ("90", "one: dropped. two: excused."),
    }


def test_no_other_choice_of_drops_gives_more():
    draw = random.Random(2)
    most = dict(zip("abcde", (100, 20, 50, 100, 35), strict=True))
    scores = {f"s{n}": {a: draw.randint(0, most[a]) for a in most} for n in range(12)}
    for name in most:
        plain(name, most[name], **{student: own[name] for student, own in scores.items()})
    rows, _ = term("drop_lowest = 2", **dict.fromkeys(most, JAN))
    for student, own in scores.items():
        best = max(
            Fraction(sum(map(own.get, kept)), sum(map(most.get, kept)))
            for kept in itertools.combinations(most, 3)
        )
        assert float(rows[student]["percent"]) == pytest.approx(100 * best, abs=0.00501)


def test_the_gradebook_gets_every_final_score_and_no_other():
    late = {"lovelaceada_LATE_11_901_one.py": 85.5, "turingalan_12_902_one.py": "50 pending"}
    grade("one", late, times="student,submitted\n11,2027-01-21 08:00\n")
    files = ("lovelaceada_11_903", "turingalan_12_904", "hoppergrace_13_905")
    grade("two", {f"{file}_two.py": n for file, n in zip(files, (104, 1, "0 fault"), strict=True)})
    grade("three", {"lovelaceada_11_906_three.py": 9, "hoppergrace_13_907_three.py": 8}, 10)
    lay_out(Path(), {"x.csv": "student,assignment,days\nalan,three,excused\n"})
    rows, said = term(f'extensions = "x.csv"\n{LATE}', CANVAS, one=JAN, two=FEB, three=MAR)
    assert [list(row.values())[4:] for row in table("out/gradebook.csv")] == [
        ["50", "100", "10", "10"],
        ["38.48", "104", "7", "9"],
        ["", "EX", "8", "EX"],
        ["33", "", "9", "8"],
        ["", "", "", ""],
    ]
    assert cells(rows, "one", "two", "three", "total") == {
        "lovelaceada": ("76.95", "104", "9", "189.95"),
        "turingalan": ("", "EX", "EX", ""),
        "hoppergrace": ("0", "", "8", ""),
    }
    assert "a written answer is not marked yet: turingalan." in said
    assert "the grader failed: hoppergrace." in said
    term(LATE, one=JAN)
    assert not Path("out/gradebook.csv").exists()
    assert not Path("out/students/hoppergrace.html").exists()


def test_a_column_must_be_known_and_so_must_its_points():
    plain("one", ada=80)
    export = "Username,Email address,Assignment: One (Real),Quiz one\nada,a@example.org,-,-\n"
    with pytest.raises(UserError, match=r"one's column in term\.toml"):
        term(gradebook=export, one=JAN)
    named = f'{JAN}\ncolumn = "Assignment: One"\n'
    with pytest.raises(UserError, match="out_of = 100"):
        term(gradebook=export, one=named)
    term(gradebook=export, one=f"{named}out_of = 20")
    assert table("out/gradebook.csv")[0]["Assignment: One (Real)"] == "16"


def test_the_column_that_grade_was_given_is_not_asked_for_again():
    grade("one", {"lovelaceada_11_901_one.py": 80}, column="Quiz", gradebook=CANVAS)
    term(gradebook=CANVAS, one=JAN)
    ada = table("out/gradebook.csv")[1]
    assert (ada["HW1: One (71)"], ada["Quiz (9)"]) == ("", "8")


def test_work_that_a_smaller_download_set_aside_is_reported():
    plain("one", ada=1, bo=2)
    plain("one", ada=3)
    assert re.search(r"one: set aside.*: bo\.", term(one=JAN)[1])


@pytest.mark.parametrize(
    "extensions",
    [
        "\ufeffSpring\r\n\r\nStudent ;Assignment;Days;Why\r\nAda Lovelace;ONE;2,0;ill\r\n;;;\r\n",
        "canvas user id\tassignment\textension\n11.0\tall\t2 days\n11\tone\t1\n",
        workbook_of([["student", "assignment", "days"], [11, "one", 2]]),
    ],
    ids=["semicolons", "tabs", "workbook"],
)
def test_extensions_are_read_as_people_save_them(extensions):
    times = "student,submitted\nlovelaceada,2027-01-23 10:00\n"
    grade("one", {"lovelaceada_LATE_11_901_one.py": 100}, times=times)
    lay_out(Path(), {"x.csv": extensions})
    assert term(f'extensions = "x.csv"\n{LATE}', one=JAN)[0]["lovelaceada"]["one"] == "90"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("adda,one,1", "x.csv:2 names 'adda', who is not in"),
        ("ada,won,1", "x.csv:2 has the assignment 'won'.*write one or all"),
        ("ada,one,-1", "x.csv:2 has '-1' for days"),
        ("ada,one,", "x.csv:2 has '' for days"),
        ("ada,one,1\nAda,one,2", "x.csv:3 gives ada a second extension.*line 2"),
    ],
)
def test_an_extension_in_doubt_is_refused(rows, message):
    plain("one", ada=1)
    lay_out(Path(), {"x.csv": f"student,assignment,days\n{rows}\n"})
    with pytest.raises(UserError, match=message):
        term('extensions = "x.csv"', one=JAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "upgrade"),
        ("America/Los_Angeles", "PST", "name a place"),
        ("America/Los_Angeles", "Berlin", "Europe/Berlin"),
        ("per_day = 0.1", "per_day = 10", "0.1 for 10%"),
        ("per_day = 0.1", "per_day = nan", "0.1 for 10%"),
        ("per_day", "perday", r"write per_day under \[late\]"),
        ("per_day = 0.1", "drop_lowest = 1", "write drop_lowest above the first heading"),
        ("per_day = 0.1", "slip_days = -1", "slip_days"),
        ("per_day = 0.1", "last_day = 2027-01-21", "two's last_day is before its due date"),
        ("format = 1", "drop_lowest = 2", "every assignment"),
        (JAN, "2027-01-20", "gives no time"),
        (JAN, '"03/04/2027 23:59"', "ambiguous"),
        (JAN, f"{JAN}\nweight = 2", "gives two no weight"),
        (JAN, "20/01/2027", "not TOML.*line 8"),
        ("grades/two", "grades/one", "both one and two"),
        ("grades/two", "nowhere", "nowhere for two, which holds no results"),
        ('"two"', '"Total"', "a name of its own"),
    ],
)
def test_a_slip_in_the_terms_file_is_named(old, new, message):
    text = f'format = 1\ntimezone = "America/Los_Angeles"\n{LATE}' + "".join(
        f'[[assignments]]\nname = "{name}"\ngrades = "grades/{name}"\ndue = {due}\n'
        for name, due in (("one", JAN), ("two", FEB))
    )
    plain("one", ada=1)
    lay_out(Path(), {"term.toml": text.replace(old, new)})
    with pytest.raises(UserError, match=message):
        run_term(Path("term.toml"), Path("out"))


def test_a_stopped_run_of_grade_is_not_taken_for_missing_work():
    plain("one", ada=1, bo=2)
    regrade = History(Path("grades/one"))
    with pytest.raises(UserError, match="did not finish"):
        term(one=JAN)
    regrade.finish("")
    assert term(one=JAN)[0]["bo"]["total"] == "2"
    Path("grades/one/results/bo.json").unlink()
    with pytest.raises(UserError, match="did not finish"):
        term(one=JAN)


def test_a_run_that_is_stopped_at_any_write_can_be_run_again(monkeypatch):
    grade("one", {"lovelaceada_11_901_one.py": 80})
    for allowed in range(3):
        writes = iter([publish.write_atomically] * allowed)
        with monkeypatch.context() as patch, pytest.raises(StopIteration):
            patch.setattr(publish, "write_atomically", lambda *a, w=writes: next(w)(*a))
            term(gradebook=CANVAS, one=JAN)
        assert not Path("out/gradebook.csv").exists()
        assert term(gradebook=CANVAS, one=JAN)[0]["lovelaceada"]["total"] == "80"


def test_nobody_elses_file_is_overwritten():
    plain("one", ada=1)
    lay_out(Path(), {"out/gradebook.csv": "mine"})
    with pytest.raises(UserError, match="another folder"):
        term(one=JAN)
    with pytest.raises(UserError, match="one assignment's grades"):
        run_term(Path("term.toml"), Path("grades/one"))


def test_a_name_stays_text():
    grade("one", {"=1+1.py": 1, "<img src=x>.py": 2})
    rows, _ = term(one=JAN)
    assert set(rows) == {"'=1+1", "<img src=x>"}
    assert not any("<img" in page.read_text("utf-8") for page in Path("out").rglob("*.html"))


def test_the_command_opens_a_released_folder_from_anywhere_and_without_torch():
    unzip(ROOT / "tests/released/format-1.zip", Path("old"))
    text = f'timezone = "utc"\n[[assignments]]\nname = "demo"\ndue = {JAN}\ngrades = "grades"\n'
    lay_out(Path(), {"old/term.toml": f'{text}[[assignments]]\nname = "later"\ndue = {FEB}\n'})
    code = "import sys; sys.modules['torch'] = None; from headwork.cli import main; main()"
    done = run(sys.executable, "-c", code, "term", "old/term.toml", "--out", "out")
    assert "Not graded yet, and left out: later." in done.stdout
    scores = [row["score"] for row in table("old/grades/grades.csv")]
    assert [row["total"] for row in table("out/term.csv")] == scores
