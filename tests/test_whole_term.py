"""A generated class's term, from the downloads to the gradebook. Every sum is worked out here."""

import csv
import zipfile

import pytest

from small_course import FILES, SHAPES, WORDS, graded_tests, small_course
from support import lay_out

NAMES = {"a": "Student A", "b": "Student B", "c": "Student C", "d": "Student D"}
QUESTION = '\n[[questions]]\nname = "why"\npoints = 5\nprompt = "Why a square?"\n'
SHAPES_MANIFEST = "assignments/01_shapes/assignment.toml"
TERM = """format = 1
timezone = "America/Los_Angeles"
extensions = "extensions.csv"
[late]
per_day = 0.1
slip_days = 2
[[assignments]]
name = "homework"
due = 2027-03-20T23:59:00
grades = "grades/homework"
[[assignments]]
name = "shapes"
due = 2027-03-06T23:59:00
grades = "grades/shapes"
[[assignments]]
name = "words"
due = 2027-03-13T23:59:00
grades = "grades/words"
"""
TIMES = {  # The clocks go forward on 14 March.
    "shapes": {"b": "2027-03-09 12:00", "c": "2027-03-07 00:00"},  # 3 days late, and 1
    "words": {"a": "2027-03-15 00:30", "d": "2027-03-16 08:00"},  # 2 days in 23.5 hours, and 3
    "homework": {"c": "2027-03-22 23:59"},  # 2 days
}
MARKS = {"a": "5", "b": "3", "c": "2,5", "d": "0"}
ROUNDABOUT = """{0} = dict(enumerate(divmod(len(word) * 3, 2)))
    {1} = [letter for index, letter in enumerate(word) if index >= OFFSET and {0}[0] >= 0]
    while len({1}) > len(word) or not isinstance({1}, list):
        {1} = sorted({1}[::2], reverse=bool({0}[1]))
    return "".join(map(str.upper, {1}))"""


def work_of(course):
    homework = course.assignment("homework").solution.source
    tail = "return helpers.capitals(word[OFFSET:])"
    return {
        "shapes": {
            "a": SHAPES,
            "b": SHAPES,
            "c": SHAPES.replace("return 4 * n", "return min(4 * n, 200)"),  # fails the hidden test
            "d": SHAPES.replace("return 4 * n", "raise NotImplementedError"),
        },
        "words": {
            "a": WORDS,
            "b": WORDS.replace(tail, ROUNDABOUT.format("halves", "kept")),
            "c": WORDS.replace(tail, "return word.upper()[OFFSET:]"),
            "d": WORDS.replace(tail, ROUNDABOUT.format("parts", "letters")),  # a copy of B's
        },
        "homework": dict.fromkeys("abc", homework),
    }


def table(path, key="student"):
    with open(path, encoding="utf-8", newline="") as file:
        return {row[key]: row for row in csv.DictReader(file)}


def letter_of(student):
    return student.lower().replace("student", "").strip()


class Canvas:
    heading, who = "{} (7)", "Student"

    def path(self, name, letter, file):
        late, number = "_LATE" * (letter in TIMES[name]), ord(letter)
        return f"{letter}student{late}_{number}_{9000 + number + 200 * len(file)}_{file}"

    def options(self, name, root):
        rows = "".join(f"{ord(letter)},{when}\n" for letter, when in TIMES[name].items())
        lay_out(root, {f"{name}.csv": f"student,submitted\n{rows}"})
        return "--times", f"{name}.csv"

    def gradebook(self):
        rows = (f"{name},{ord(letter)},s{letter},1,,,\n" for letter, name in NAMES.items())
        header = "Student,ID,SIS User ID,Section,Shapes (7),Words (7),Homework (7)\n"
        return header + "Points Possible,,,,100,14,37\n" + "".join(rows)


class Moodle:
    """A participant's id differs between assignments, and may be another's of last week."""

    heading, who = "Assignment: {} (Real)", "Email address"

    def number(self, name, letter):
        return 1 + (ord(letter) + list(TIMES).index(name)) % 4

    def path(self, name, letter, file):
        return f"{NAMES[letter]}_{self.number(name, letter)}_assignsubmission_file/{file}"

    def options(self, name, root):
        most = {"shapes": 100, "words": 14, "homework": 37}[name]
        rows = [
            f"Participant {self.number(name, letter)},{full},{letter}@example.org,Submitted,,"
            f"{most},{TIMES[name].get(letter, '2027-03-01 10:00')}\n"
            for letter, full in NAMES.items()
        ]
        header = "Identifier,Full name,Email address,Status,Grade,Maximum Grade,"
        lay_out(root, {f"{name}.csv": "".join([header, "Last modified (submission)\n", *rows])})
        return "--gradebook", f"{name}.csv"

    def gradebook(self):
        columns = ",".join(self.heading.format(name.title()) for name in TIMES)
        rows = (f"Student,{letter.upper()},{letter}@example.org,-,-,-\n" for letter in NAMES)
        return f"First name,Last name,Email address,{columns}\n" + "".join(rows)


@pytest.mark.parametrize("platform", [Canvas(), Moodle()], ids=["Canvas", "Moodle"])
def test_a_term(platform, command, tmp_path):
    course = small_course(tmp_path / "course", {SHAPES_MANIFEST: FILES[SHAPES_MANIFEST] + QUESTION})
    for name, work in work_of(course).items():
        files = {platform.path(name, who, f"{name}.py"): text for who, text in work.items()}
        if name == "shapes":
            files |= {platform.path(name, w, "answers.md"): f"## why\n\nAs {w} says." for w in work}
        lay_out(tmp_path / name, files)
    extensions = "student,assignment,days\nStudent D,words,1\n"
    lay_out(tmp_path, {"term.toml": TERM, "extensions.csv": extensions})
    lay_out(tmp_path, {"export.csv": platform.gradebook()})

    def grade(name, *options):
        where = "--course", "course", "--out", f"grades/{name}", "--jobs", "1"
        return command("grade", name, name, *where, *platform.options(name, tmp_path), *options)

    def term():
        command("term", "term.toml", "--out", "term", "--gradebook", "export.csv")
        columns = (*TIMES, "slip_days_left", "total")
        rows = table(tmp_path / "term/term.csv").values()
        return sorted((letter_of(row["student"]), *map(row.get, columns)) for row in rows)

    for name in TIMES:
        grade(name)
    assert [(row[1], row[5]) for row in term()] == [("", "")] * 4  # nothing is marked yet

    sheet = list(table(tmp_path / "grades/shapes/to-mark.csv").values())
    for marker, rows in {"ta1.csv": sheet[:2], "ta2.csv": sheet[2:]}.items():
        with open(tmp_path / marker, "w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, sheet[0], delimiter=";")
            writer.writeheader()
            for row in rows:
                writer.writerow(row | {"points": MARKS[letter_of(row["student"])]})
    grade("shapes", "--marks", "ta1.csv", "--marks", "ta2.csv")
    # C has 10 + 20 + 2.5 for the code and 2.5 for the answer, and a slip day covers it.
    assert term()[2][:2] == ("c", "35")

    corrected = graded_tests(side=[70], area=[70], corner_count=[50])
    lay_out(tmp_path / "course", {"solutions/01_shapes/test_hidden.py": corrected})
    assert "1 score rose and 0 fell" in grade("shapes")
    [change] = table(tmp_path / "grades/shapes/changes.csv").values()
    assert [change[key] for key in ("exercise", "before", "after")] == ["corner_count", "2.5", "5"]
    with zipfile.ZipFile(tmp_path / "grades/shapes/feedback.zip") as archive:
        assert len(archive.namelist()) == 4

    command("similar", "grades/words", "--course", "course")
    with open(tmp_path / "grades/words/similar.csv", encoding="utf-8", newline="") as file:
        pair = next(row for row in csv.DictReader(file) if row["b_is"] == "class")
    assert {letter_of(pair[key]) for key in ("student_a", "student_b")} == {"b", "d"}

    assert term() == [
        # Both slip days go on words.
        ("a", "40", "7", "37", "0", "84"),
        # Two slip days, and one day's cost: (35 + 3) × 0.9.
        ("b", "34.2", "7", "37", "0", "78.2"),
        # One slip day for shapes, and one for homework, which also pays a day: 37 × 0.9.
        ("c", "37.5", "7", "33.3", "0", "77.8"),
        # An extension and two slip days cover words. No homework.
        ("d", "30", "7", "0", "0", "37"),
    ]
    rows = list(table(tmp_path / "term/gradebook.csv", platform.who).values())[-4:]
    assert [
        [row[platform.heading.format(n.title())].strip("-") for n in TIMES] for row in rows
    ] == [
        ["100", "14", "37"],
        ["85.5", "14", "37"],
        ["93.75", "14", "33.3"],
        ["75", "14", ""],
    ]
