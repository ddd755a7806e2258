"""When each submission was handed in, and what the output folder remembers of it."""

from datetime import datetime
from pathlib import Path

import pytest
from terms import grade, term

from headwork.batch.register import FILE
from headwork.errors import UserError

from support import results, workbook_of

CLASS = {"kingada_LATE_11_901_one.py": 80, "leesam_12_902_one.py": 60}
MOODLE = {f"{who}_assignsubmission_file/one.py": 50 for who in ("Ada King_21", "Sam Lee_22")}
WORKSHEET = """\
Identifier,"Full name",Status,Grade,"Maximum Grade","Grade can be changed",\
"Last modified (submission)","Last modified (grade)"
"Participant 21","Ada King",Submitted,,100.00,Yes,"{}","Monday, 1 February 2027, 9:00 AM"
"Participant 22","Sam Lee",Submitted,,100.00,Yes,-,-
"""
FRENCH = """\
Identifiant,"Nom complet","Adresse de courriel",Statut,Note,"Note maximale",Modifiable,\
"Dernière modification (travail remis)","Dernière modification (note)"
Participant21,"Ada King",a@example.org,Remis,,"100,00",Oui,"jeudi 21 janvier 2027, 00:05",-
Participant22,"Sam Lee",s@example.org,Remis,,"100,00",Oui,-,-
"""
ENGLISH = WORKSHEET.format("Thursday, 21 January 2027, 12:05 AM")
LATE = "[late]\nper_day = 0.1"
DUE = "2027-01-20T23:59:00"


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def times():
    found = results(Path("grades/one"))
    return {key: each.submitted.isoformat() for key, each in found.items() if each.submitted}


def test_gradescope_gives_the_time_of_the_attempt_that_is_graded():
    record = "submission_{}:\n  :submitters:\n  - :name: {}\n    :sid: '{}'\n  :created_at: {}\n"
    metadata = (
        record.format(1, "Ada King", 1, "2027-01-20 10:00:00.000000000 Z")
        + record.format(2, "Ada King", 1, "2027-01-21 09:00:00.250000000 -08:00")
        + record.format(3, "Sam Lee", 2, "")
    )
    files = {f"submission_{n}/one.py": n for n in (1, 2, 3)}
    grade("one", files | {"submission_metadata.yml": metadata})
    assert times() == {"Ada King": "2027-01-21T09:00:00.250000-08:00"}


def test_blackboard_gives_it_in_the_names_and_its_zone_in_the_receipt():
    receipt = "Name: {0} ({0})\nAssignment: One\nDate Submitted: Thursday, January 21, 2027 {1}\n"
    files = {
        "One_ada_attempt_2027-01-19-10-00-00_one.py": 1,
        "One_ada_attempt_2027-01-21-00-35-07_one.py": 2,
        "One_ada_attempt_2027-01-21-00-35-07.txt": receipt.format("ada", "12:35:07 AM EST"),
        "One_bo_attempt_2027-01-21-13-00-00_one.py": 3,
        "One_bo_attempt_2027-01-21-13-00-00.txt": receipt.format("bo", "1:00:00 PM CST"),
    }
    grade("one", files)
    assert times() == {"ada": "2027-01-21T00:35:07-05:00", "bo": "2027-01-21T13:00:00"}


@pytest.mark.parametrize("option", ["gradebook", "roster"])
@pytest.mark.parametrize("worksheet", [ENGLISH, FRENCH], ids=["english", "french"])
def test_moodles_worksheet_gives_it(option, worksheet):
    grade("one", MOODLE, **{option: worksheet})
    assert times() == {"Ada King": "2027-01-21T00:05:00"}
    assert "Keeping the 1 time" in grade("one", MOODLE)
    assert times() == {"Ada King": "2027-01-21T00:05:00"}


def test_a_worksheets_date_that_cannot_be_read_holds_up_the_term_only():
    said = grade("one", MOODLE, roster=WORKSHEET.format("czwartek, 21 stycznia 2027, 00:05"))
    assert "one-roster.csv:2 has 'czwartek" in said
    assert term(LATE, one=DUE)[0]["Ada King"]["one"] == ""
    ambiguous = WORKSHEET.format("02/01/2027 00:05")
    with pytest.raises(UserError, match="ambiguous"):
        grade("one", MOODLE, roster=ambiguous)
    grade("one", MOODLE, roster=ambiguous, times="student,submitted\n21,2027-01-21 00:05\n")
    assert term(LATE, one=DUE)[0]["Ada King"]["one"] == "45"


@pytest.mark.parametrize(
    "text",
    [
        "student,submitted\nkingada,2027-02-01 00:00\nleesam,2027-01-20 09:30\n",
        "Times\n\nID;Submitted at\n11;01.02.2027 00:00\n12;20.01.2027 09:30\n13;\n",
        "Name,Submission Time\nAda King,2/1/27 0:00\nSam Lee,1/20/27 9:30\nBo Ek,-\n",
        workbook_of(
            [
                ["student", "submitted"],
                [11, datetime(2027, 2, 1)],
                [12, datetime(2027, 1, 20, 9, 30)],
            ]
        ),
    ],
    ids=["clean", "day first", "month first", "workbook"],
)
def test_times_are_read_as_people_save_them(text):
    grade("one", CLASS, times=text)
    assert times() == {"kingada": "2027-02-01T00:00:00", "leesam": "2027-01-20T09:30:00"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("kingada,,03/04/2027 10:00", ":2 has '03/04/2027 10:00', which is ambiguous"),
        ("kingada,,2027-01-21", ":2 .* gives no time"),
        ("kingada,,#N/A", ":2 has '#N/A'"),
        ("kingadda,,2027-01-21 10:00", ":2 names 'kingadda', who is not in this download"),
        ("kingada,12,2027-01-21 10:00", ":2 .* not one student's"),
        ("kingada,,2027-01-21 10:00\n,11,2027-01-22 10:00", ":3 and line 2 give different times"),
    ],
)
def test_a_time_in_doubt_is_refused_before_anything_is_written(rows, message):
    with pytest.raises(UserError, match=message):
        grade("one", CLASS, times=f"student,id,submitted\n{rows}\n")
    assert not Path("grades").exists()


def test_a_time_is_remembered_until_its_submission_changes():
    grade("one", CLASS, times="student,submitted\nleesam,2027-01-20 10:00\n")
    grade("one", CLASS, times="student,submitted\nkingada,2027-01-21 10:00\n")
    grade("one", CLASS | {"leesam_13_903_one.py": 5})  # a namesake changes his key
    assert times() == {"kingada": "2027-01-21T10:00:00", "leesam (12)": "2027-01-20T10:00:00"}
    changed = CLASS | {"leesam_12_902_one.py": 61}
    assert "need a new one from --times: leesam." in grade("one", changed)
    grade("one", changed)
    assert times() == {"kingada": "2027-01-21T10:00:00"}
    assert term(LATE, one=DUE)[0]["leesam"]["total"] == ""
    grade("one", changed, times="student,submitted\nkingada,\nleesam,\n")
    assert times() == {}
    assert term(LATE, one=DUE)[0]["leesam"]["total"] == "61"


def test_a_typed_time_outranks_the_worksheet_on_later_runs_too():
    grade("one", MOODLE, roster=ENGLISH, times="student,submitted\nAda King,2027-01-20 10:00\n")
    grade("one", MOODLE, roster=ENGLISH)
    assert times() == {"Ada King": "2027-01-20T10:00:00"}


@pytest.mark.parametrize(
    ("text", "message"), [("{", "damaged"), ('{"format": 2, "assignment": "one"}', "upgrade")]
)
def test_what_the_folder_remembers_has_a_version(text, message):
    grade("one", CLASS)
    Path("grades/one", FILE).write_text(text)
    with pytest.raises(UserError, match=message):
        term(one=DUE)
