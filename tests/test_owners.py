"""Every score lands on its owner, or the run refuses: on generated classes, and on known traps."""

import csv
import io
import random
from collections import Counter
from dataclasses import dataclass

import pytest

from headwork.batch.gradebook import fill
from headwork.batch.identify import read_class
from headwork.errors import UserError
from headwork.intake.tree import code_files
from headwork.reports.spreadsheet import csv_text
from headwork.result import Result

from support import ATTENTION, lay_out, zip_of


def graded(root, files, book, roster=None, **options):
    """The gradebook's rows, and all that was said. Each file holds the score that it earns."""
    lay_out(root, {"class.zip": zip_of(files), "book.csv": book, "roster.csv": roster or ""})
    said = []
    found = read_class(
        ATTENTION,
        root / "class.zip",
        gradebook=root / "book.csv",
        roster=roster and root / "roster.csv",
        say=said.append,
        **options,
    )
    results = []
    for submission in found.submissions:
        [score] = set(map(float, code_files(list(submission.entries))[0].values()))  # no merging
        results += [
            Result(assignment="attention", student=s.key, seed=0, score=score, max_score=100)
            for s in submission.students
        ]
    assert len({result.student for result in results}) == len(results)
    text = fill(found.book, results, found.rows).text
    return list(csv.DictReader(io.StringIO(text))), "\n".join(said)


SEEDS = 60
FIRST = ["Alpha", "Béta", "Gamma Delta", "Søren", "Echo-Fox", "שרה"]
LAST = ["One", "O’Two", "Łee", "van Four", "Five", "כהן"]
TEAMS = ["Team 1", "team_2", "Équipe 3", "Red", "4", "Group_B_5"]
STRAYS = ["attention.py", "notes.csv", "README.md"]


@dataclass
class Pupil:
    first: str
    last: str
    numbers: list[int]  # Canvas's, Moodle's and the institution's, all from one small range
    login: str
    group: str = ""
    score: str = ""

    @property
    def name(self):
        return f"{self.first} {self.last}"

    @property
    def email(self):
        return f"{self.login}@example.org"


def a_class(rng, teams):
    size = rng.randint(3, 7)
    names = [(first, last) for first in FIRST for last in LAST]
    names = rng.choices(names[:4], k=size) if rng.random() < 0.4 else rng.sample(names, size)
    numbers = zip(*(rng.sample(range(1, 10), size) for _ in range(3)), strict=True)
    pupils = [
        Pupil(*name, list(own), f"s_{n}x", rng.choice(teams) if teams else "")
        for n, (name, own) in enumerate(zip(names, numbers, strict=True))
    ]
    hands = {}
    for pupil in pupils[: size - rng.randint(0, 1)] if not teams else pupils:
        hands.setdefault(pupil.group or pupil.login, []).append(pupil)
    for score, members in enumerate(hands.values(), 11):
        for pupil in members:
            pupil.score = str(score)
    return pupils, list(hands.values())


def file_names(rng):
    return rng.choice([["attention.py"], ["attention.py", "utils.py"], ["2_attention.py"]])


def canvas(rng, pupils, hands):
    files = {}
    for pupil, *_ in hands:
        name = (pupil.group or f"{pupil.last}, {pupil.first}").lower()
        name = "".join(c for c in name if c.isalnum() or c == "_") + rng.choice(["", "", "_LATE"])
        for file in file_names(rng):
            files[f"{name}_{pupil.numbers[0]}_{900 + len(files)}_{file}"] = pupil.score
    book = [["Student", "ID", "SIS User ID", "SIS Login ID", "Attention (7)"]]
    book += [["Points Possible", "", "", "", "100"]]
    book += [[f"{p.last}, {p.first}", p.numbers[0], p.numbers[2], p.login, ""] for p in pupils]
    roster = [["name", "canvas_user_id", "user_id", "group_name"]]
    roster += [[p.name, p.numbers[0], p.numbers[2], p.group] for p in pupils]
    return files, book, roster, "Attention (7)"


def moodle(rng, pupils, hands, export=False):
    word, *heads = rng.choice(
        [
            [
                "Participant ",
                "Identifier",
                "Full name",
                "Status",
                "Group",
                "Grade",
                "Maximum Grade",
            ],
            ["Osallistuja ", "Tunniste", "Koko nimi", "Tila", "Ryhmä", "Arvosana", "Maksimi"],
        ]
    )
    blind = not export and rng.random() < 0.3
    files = {}
    for number, (pupil, *_) in enumerate(hands, 1):
        owner = f"{word.strip() if blind else pupil.name}_{pupil.numbers[1]}"
        owner = f"{pupil.group.replace('_', ' ')}_{number}" if pupil.group else owner
        join = rng.choice(["/", "_/", "_"])
        files |= {f"{owner}_assignsubmission_file{join}{f}": pupil.score for f in file_names(rng)}
    sheet = [[*heads[:2], "@", *heads[2:]]]
    sheet += [
        [f"{word}{p.numbers[1]}", p.name, p.email, "-", p.group, "", "100,00"] for p in pupils
    ]
    hidden = {*((1, 2) if blind else ()), *(() if pupils[0].group else (4,))}
    sheet = [[cell for n, cell in enumerate(row) if n not in hidden] for row in sheet]
    if not export:
        return files, sheet, None, heads[4]
    book = [["First name", "Last name", "ID number", "Email address", "Attention (Real)"]]
    book += [[p.first, p.last, p.numbers[2], p.email, ""] for p in pupils]
    return files, book, sheet, "Attention (Real)"


def moodle_export(rng, pupils, hands):
    return moodle(rng, pupils, hands, export=True)


def blackboard(rng, pupils, hands):
    files = {}
    for pupil, *_ in hands:
        start = f"HW_1_{pupil.login}_attempt_2026-01-02-10-00-00"
        files |= {f"{start}_{file}": pupil.score for file in file_names(rng)}
        files[f"{start}.txt"] = f"Name: {pupil.name} ({pupil.login})\n"
    heading = "Attention [Total Pts: 100 Score] |5"
    book = [["Last Name", "First Name", "Username", "Student ID", heading]]
    return (
        files,
        book + [[p.last, p.first, p.login, p.numbers[2], ""] for p in pupils],
        None,
        heading,
    )


def gradescope(rng, pupils, hands):
    files, lines = {}, []
    for number, members in enumerate(hands, 1):
        files |= {f"submission_{number}/{file}": members[0].score for file in file_names(rng)}
        lines += [f"submission_{number}:", "  :submitters:"]
        lines += [f"  - {{':name': {p.name}, ':sid': {p.numbers[2]}}}" for p in members]
    book = [["Name", "SID", "Email", "Attention", "Attention - Max Points"]]
    book += [[p.name, p.numbers[2], p.email, "", 100] for p in pupils]
    return files | {"submission_metadata.yml": "\n".join(lines)}, book, None, "Attention"


def plain(rng, pupils, hands):
    label = rng.choice([lambda p: p.login, lambda p: p.email, lambda p: p.numbers[2]])
    form = rng.choice(["{}.py", "{}/attention.py", "hw_10_26_{}.py"])
    entries = {pupil.score: form.format(pupil.group or label(pupil)) for pupil, *_ in hands}
    _, book, _, heading = canvas(rng, pupils, hands)
    roster = [["file", "SIS User ID"]]
    roster += [[entries.get(p.score, "").partition("/")[0], p.numbers[2]] for p in pupils]
    return {name: score for score, name in entries.items()}, book, roster, heading


@pytest.mark.parametrize("platform", [canvas, moodle, moodle_export, blackboard, gradescope, plain])
def test_every_score_lands_on_its_owner_or_the_run_refuses(platform, tmp_path):
    outcomes = Counter()
    for seed in range(SEEDS):
        rng = random.Random(seed)
        teams = rng.sample(TEAMS, 3) if platform is not blackboard and seed % 2 else []
        pupils, hands = a_class(rng, teams)
        rng.shuffle(pupils)
        files, book, roster, heading = platform(rng, pupils, hands)
        strays = rng.sample(STRAYS[platform is plain :], rng.randint(0, 2))
        # With no roster, nothing at all tells group 4's lone 4.py from that of student 4.
        withheld = roster and rng.random() < 0.4 and {p.group for p in pupils} != {"4"}
        try:
            rows, said = graded(
                tmp_path,
                files | dict.fromkeys(strays, "99"),
                csv_text(book),
                csv_text(roster) if roster and not withheld else None,
                out_of=100,
            )
        except UserError:
            outcomes["refused without the roster" if withheld else "refused"] += 1
            continue
        outcomes["graded"] += 1
        assert [row[heading] for row in rows[-len(pupils) :]] == [p.score for p in pupils], seed
        assert all(stray in said for stray in strays), seed
    # Refusing everything would pass the above.
    assert outcomes["refused"] == 0, outcomes
    assert outcomes["graded"] >= SEEDS * 0.6, outcomes


CANVAS = "Student,ID,SIS User ID,Attention (7)\nPoints Possible,,,100\n"
CANVAS += '"One, Alpha",11,12,\n"Two, Beta",12,31,\n"Six, Gamma",13,32,\n'
SHEET = "Identifier,Full name,Grade,Maximum Grade\n"
SHEET += "Participant 7,Alpha One,,100\nParticipant 8,Beta Two,,100\n"
NAMESAKES = "First name,Last name,Email address,Attention\nA,One,x@a.org,\nA,One,y@a.org,\n"


def in_moodle(*owners):
    return {f"{owner}_assignsubmission_file/attention.py": "1" for owner in owners}


@pytest.mark.parametrize(
    ("files", "book", "roster", "words"),
    [
        ({"twobeta_11_901_attention.py": "1"}, CANVAS, None, "id of One, Alpha.*not the name"),
        ({"twobeta_77_901_attention.py": "1"}, CANVAS, None, "name of Two, Beta.*another Canvas"),
        ({"red_11_901_attention.py": "1"}, CANVAS, None, "--roster with a group column"),
        ({"red_99_901_attention.py": "1"}, CANVAS, "Canvas id,group\n11,Red", "not that group's"),
        (in_moodle("Red_7"), SHEET, None, "--roster with a group column"),
        (in_moodle("Red_7"), SHEET, "participant,group,group id\n8,Red,9", "not that group's"),
        (in_moodle("Red_7"), "Identifier,Group,Grade\nParticipant 7,Blue,", None, "not the name"),
        (in_moodle("A One_7"), NAMESAKES, None, "line 2 and .* line 3.*--roster"),
        (in_moodle("Participant_7"), NAMESAKES, None, "none of the download's students"),
        (in_moodle("Alpha One_7") | {"alpha one.py": "2"}, SHEET, None, "score of both"),
        (in_moodle("Alpha One_7"), SHEET + "Participant 7,Alpha One,,100", None, "line 2 and"),
        ({"12.py": "1", "13.py": "2"}, CANVAS, None, "fits One, Alpha.* and Two, Beta"),
        ({"11.py": "1", "32.py": "2"}, CANVAS, None, "different kinds"),
        ({"11.py": "1", "14.py": "2"}, CANVAS, None, "by chance"),
        ({"11.py": "1", "red.py": "2"}, CANVAS, "Canvas id,name,group\n11,A,Red\n12,B,11", "fits"),
        (in_moodle("Red_1", "Blue_2"), SHEET, "participant,group\n7,Red\n7,Blue", "score of both"),
    ],
)
def test_a_doubt_is_refused_and_named(tmp_path, files, book, roster, words):
    with pytest.raises(UserError, match=words):
        graded(tmp_path, files, book, roster, out_of=100)


@pytest.mark.parametrize(
    ("files", "book", "roster", "scores"),
    [
        ({"team_11_12_901_a.py": "5"}, CANVAS, "Canvas id,team\n13,team_11\n12,team_11", ",5,5"),
        ({"onealpha_11_901_2026_a.py": "5"}, CANVAS, None, "5,,"),
        ({"anon_aB3_901_a.py": "5"}, CANVAS, "anonymous id,SID\nAb3,31\naB3,12", "5,,"),
        (
            {"red.py": "5", "12.py": "6"},
            CANVAS,
            "file,SID,group\n,31,Red\n,32,Red\n12,12,",
            "6,5,5",
        ),
        ({"11.py": "5", "32.py": "6"}, CANVAS, "file,SID\n11.py,12\n32.py,32", "5,,6"),
        (in_moodle("Beta Two_8"), SHEET + "Total,,,200", None, ",1,"),
        (in_moodle("Red-Beta Two_8"), SHEET, None, ",1"),
        (in_moodle("Default group"), SHEET, "name,group\nBeta Two,Default group", ",1"),
        (in_moodle("Teilnehmerin_8"), "ID,S,B,Best\nTeilnehmer/in8,x,,100", None, "1"),
        (in_moodle("A One_7"), NAMESAKES, "participant,email\n7,Y@a.org\n8,x@a.org", ",1"),
    ],
)
def test_what_the_tables_add_settles_it(tmp_path, files, book, roster, scores):
    rows, _ = graded(tmp_path, files, book, roster, out_of=100)
    [heading] = {"Attention (7)", "Attention", "Grade", "B"} & set(rows[0])
    assert ",".join(row[heading] for row in rows[book == CANVAS :]) == scores
