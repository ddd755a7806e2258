"""One person across a term's downloads, whose ids differ."""

import random
from pathlib import Path

import pytest
from terms import cells, grade, plain, table, term

from headwork.batch.register import FILE
from headwork.errors import UserError

from support import lay_out

DUE = "2027-01-20T23:59:00"
BOTH = {"one": DUE, "two": DUE}
SAMS = [("Sam Lee", "s1@example.org"), ("Sam Lee", "s2@example.org"), ("Ada King", "a@example.org")]


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def moodle(name, people, ids, scores, sheet=True):
    """Whoever has no score handed in nothing."""
    rows = list(zip(people, ids, scores, strict=True))
    files = {f"{p[0]}_{n}_assignsubmission_file/{name}.py": s for p, n, s in rows if s}
    worksheet = "Identifier,Full name,Email address,Status,Grade,Maximum Grade\n" + "".join(
        f"Participant {n},{who},{email},Submitted,,50.00\n" for (who, email), n, _ in rows
    )
    grade(name, files, **({"gradebook": worksheet} if sheet else {}))
    return worksheet


def scores(rules="", **dues):
    return cells(term(rules, **(dues or BOTH))[0], "one", "two")


def forget_the_kinds():
    for path in Path("grades").glob(f"*/{FILE}"):
        path.unlink()


def test_moodle_namesakes_are_joined_by_address_though_their_ids_change_places():
    moodle("one", SAMS, (21, 22, 23), (10, 20, 30))
    worksheet = moodle("two", SAMS, (22, 21, 33), (11, 21, 31))
    export = "First name,Last name,Email address,Assignment: One (Real),Assignment: Two (Real)\n"
    export += "Sam,Lee,s2@example.org,-,-\nSam,Lee,S1@example.org,-,-\nAda,King,a@example.org,-,-\n"
    assert cells(term(gradebook=export, **BOTH)[0], "one", "two") == {
        "Ada King": ("30", "31"),
        "Sam Lee (s1@example.org)": ("10", "11"),
        "Sam Lee (s2@example.org)": ("20", "21"),
    }
    filled = [list(row.values())[3:] for row in table("out/gradebook.csv")]
    assert filled == [["10", "10.5"], ["5", "5.5"], ["15", "15.5"]]  # the worksheets' maximum
    term(gradebook=worksheet, **BOTH)
    assert [row["Grade"] for row in table("out/gradebook.csv")] == ["5.5", "10.5", "15.5"]


@pytest.mark.parametrize("old", [False, True])
def test_namesakes_with_no_lasting_id_are_refused_until_the_file_says_who_is_who(old):
    moodle("one", SAMS, (21, 22, 23), (10, 20, 30), sheet=False)
    moodle("two", SAMS, (22, 21, 33), (11, 21, 31), sheet=False)
    if old:
        forget_the_kinds()
    with pytest.raises(UserError, match=r"Sam Lee \(2.\) in two may be .* or .*students"):
        scores()
    told = DUE + '\nstudents = {{ "Sam Lee ({})" = "Sam A", "Sam Lee ({})" = "Sam B" }}'
    assert scores(one=told.format(21, 22), two=told.format(22, 21)) == {
        "Ada King": ("30", "31"),
        "Sam A": ("10", "11"),
        "Sam B": ("20", "21"),
    }


def test_a_namesake_who_handed_in_nothing_still_raises_a_doubt():
    moodle("one", SAMS, (21, 22, 23), (10, 0, 30))
    moodle("two", SAMS, (31, 32, 33), (0, 21, 31), sheet=False)
    with pytest.raises(UserError, match="namesake"):
        scores()
    told = f'{DUE}\nstudents = {{ "Sam Lee" = "s1@example.org" }}'
    assert scores(one=DUE, two=told)["Sam Lee"] == ("10", "21")


def test_two_names_of_the_same_words_are_two_people():
    people = [("Li Wei", ""), ("Wei Li", ""), ("Ada King", "")]
    moodle("one", people, (1, 2, 3), (10, 0, 30), sheet=False)
    moodle("two", people, (4, 5, 6), (0, 21, 31), sheet=False)
    rows, said = term(**BOTH)
    assert cells(rows, "total") == {"Li Wei": ("10",), "Wei Li": ("21",), "Ada King": ("61",)}
    assert "Counted apart" in said
    assert "Joined by name alone, which a roster would confirm: Ada King." in said


@pytest.mark.parametrize("old", [False, True])
def test_canvas_namesakes_stay_apart_when_they_never_meet(old):
    grade("one", {"leesam_11_901_one.py": 10, "kingada_13_902_one.py": 30})
    grade("two", {"leesam_12_903_two.py": 21, "kingada_13_904_two.py": 31})
    if old:
        forget_the_kinds()
    expected = {"leesam (11)": ("10", "0"), "leesam (12)": ("0", "21"), "kingada": ("30", "31")}
    assert scores() == expected
    lay_out(Path(), {"x.csv": "student,assignment\nleesam,two\n"})
    with pytest.raises(UserError, match=r"write 'leesam \(11\)' or 'leesam \(12\)'"):
        scores('excused = "x.csv"')


def test_a_groups_work_is_refused_until_its_members_are_known():
    grade("one", {"kingada_11_901_one.py": 10, "leesam_12_902_one.py": 20})
    grade("two", {"red_LATE_11_903_two.py": 50})
    with pytest.raises(UserError, match=r"has an id of red \(11\) in two, but not the name"):
        scores()
    roster = "name,canvas user id,group\nAda King,11,Red\nSam Lee,12,Red\n"
    times = "student,submitted\nRed,2027-01-22 10:00\n"
    grade("two", {"red_LATE_11_903_two.py": 50}, roster=roster, times=times)
    lay_out(Path(), {"x.csv": "student,assignment,days\nRed,two,1\nSam Lee,two,2\n"})
    found = scores('extensions = "x.csv"\n[late]\nper_day = 0.1')
    assert found == {"kingada": ("10", "45"), "leesam": ("20", "50")}


def test_a_roster_links_a_plain_folder_to_a_platform_and_adds_who_is_missing():
    grade("one", {"kingada_11_901_one.py": 10, "leesam_12_902_one.py": 20})
    plain("two", ak1=11, sl2=21)
    with pytest.raises(UserError, match="No student of two, such as ak1"):
        scores()
    roster = "name,canvas user id,username\nAda King,11,ak1\nSam Lee,12,sl2\nBo Ek,13,be3\n"
    lay_out(Path(), {"roster.csv": roster})
    found = scores('roster = "roster.csv"')
    assert found == {"kingada": ("10", "11"), "leesam": ("20", "21"), "Bo Ek": ("0", "0")}
    lay_out(Path(), {"roster.csv": roster.replace(",12,", ",14,")})
    with pytest.raises(UserError, match=r"leesam \(12\) in one has the name of .*roster.csv:3"):
        scores('roster = "roster.csv"')


def test_an_id_of_no_known_kind_tells_namesakes_apart():
    roster = "file,name,id\na,Ada King,7001\nb,Sam Lee,{}\n"
    grade("one", {"a.py": 30, "b.py": 10}, roster=roster.format(7002))
    grade("two", {"a.py": 31, "b.py": 21}, roster=roster.format(7003))
    assert sorted(scores().values()) == [("0", "21"), ("10", "0"), ("30", "31")]


def test_a_roster_may_be_one_column():
    plain("one", ada=1, bo=2)
    plain("two", Ada=3, dee=4)
    lay_out(Path(), {"roster.csv": "Student\nada\nbo\ncy\n"})
    rows, said = term('roster = "roster.csv"', **BOTH)
    assert cells(rows, "total") == {"ada": ("4",), "bo": ("2",), "cy": ("0",), "dee": ("4",)}
    assert "Not in the roster: dee." in said


def test_numbers_that_are_ids_by_chance_and_blind_marking_are_refused():
    grade("one", {"kingada_2_901_one.py": 10, "leesam_12_902_one.py": 20})
    grade("two", {"1.py": 11, "2.py": 21})
    with pytest.raises(UserError, match="perhaps by chance"):
        scores()
    grade("two", {"Participant_2_assignsubmission_file/two.py": 11})
    with pytest.raises(UserError, match="blind"):
        scores()


@pytest.mark.parametrize("seed", range(25))
def test_nobody_ever_gets_anothers_points(seed):
    """Person n scores n everywhere, so a row with two different scores would be a merger."""
    draw = random.Random(seed)
    names = draw.choices(
        ["Sam Lee", "Lee Sam", "Ada King", "Bo Ek", "Cy Po", "Di Wu", "Ed Ng"], k=4
    )
    people = [(name, f"p{n}@example.org") for n, name in enumerate(names, 1)]
    roster = "name,email,canvas user id\n"
    roster += "".join(f"{name},{email},{n}\n" for n, (name, email) in enumerate(people, 1))
    lay_out(Path(), {"roster.csv": roster})
    sure, earned = True, 0
    for name in ("one", "two", "three"):
        points = [n * (n == 1 or draw.random() < 0.7) for n in range(1, 5)]
        earned += sum(points)
        if (style := draw.choice(["canvas", "worksheet", "moodle"])) == "canvas":
            files = {n: "".join(names[n - 1].lower().split()[::-1]) for n in points if n}
            grade(name, {f"{who}_{n}_90{n}_{name}.py": n for n, who in files.items()})
        else:
            moodle(name, people, draw.sample(range(1, 5), 4), points, style == "worksheet")
        sure &= style != "moodle" or len({frozenset(each.split()) for each in names}) == 4
    try:
        rows, _ = term('roster = "roster.csv"', three=DUE, **BOTH)
    except UserError:
        assert not sure
        return
    assert len(rows) == 4
    assert sum(float(row["total"]) for row in rows.values()) == earned
    for row in rows.values():
        assert {row["one"], row["two"], row["three"]} <= {"0", row["id"].strip("p")[0]}
