"""Notes on given code that is not the release's."""

import sys
from pathlib import PurePosixPath

import pytest

from headwork.course import find_course
from headwork.grading.given import given_code
from headwork.grading.grader import Grader
from headwork.grading.notes import RESTORE, given_notes
from headwork.imports import take_modules
from headwork.intake.programs import choose_work, program_of
from headwork.platforms.rows import rows_of, summary_of
from headwork.release.student import student_files
from headwork.student.check import Checker

from small_course import SHAPES, small_course
from support import COURSE, ROOT, lay_out, notebook

WITH_UNIT = SHAPES.replace("4 * n", "4 * unit(n)") + "\n\ndef unit(n):\n    return n\n"


def notes_on(name, *edits, wrong=()):
    assignment = COURSE.assignment(name)
    source = assignment.solution.source
    for old, new in edits:
        assert old in source
        source = source.replace(old, new, 1)
    return given_notes(given_code(assignment).departures(program_of(source, "w.py")), wrong)


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        (
            "translator",
            "eps: float = 1e-5",
            "eps=1e-3",
            "default of eps is `0.001` here, and `1e-05`",
        ),
        ("translator", "eps: float = 1e-5", "eps", "eps has no default here"),
        ("attention", "(d_model, d_model)", "(d_model, d_model, bias=False)", "bias=False)` here"),
        (
            "attention",
            "length: int, d_model: int",
            "d_model, length",
            "takes (d_model, length) here",
        ),
        ("music", "MAX_SHIFT = 100", "MAX_SHIFT = 99", "MAX_SHIFT differs"),
        ("pretraining", "NOT_NEXT = 0, 1", "NOT_NEXT = 0, 2", "NOT_NEXT differs"),
        ("pretraining", "IGNORE = -100", "", "w.py lacks IGNORE"),
        ("attention", "import math\n", "", "w.py lacks `import math`"),
    ],
)
def test_another_value_is_told_whatever_the_tests_say(name, old, new, said):
    note, remedy = notes_on(name, (old, new))
    assert said in note and remedy == RESTORE


@pytest.mark.parametrize(
    "edit",
    [
        ("self.num_heads = num_heads", "self.num_heads: int = num_heads  # mine\n        print(1)"),
        (
            "super().__init__()",
            "super(MultiHeadAttention, self).__init__()\n        self.cache = {}",
        ),
        ("nn.Linear(d_model, d_model)", "torch.nn.Linear(\n d_model, d_model,\n)"),
        (
            "d_model: int, num_heads: int) -> None:",
            'd_model, num_heads, loud=False):\n        "Mine."',
        ),
        ("import math\n", "import math, os\nd_model = 8\nnum_heads = 2\ndef mine(): pass\n"),
        ("def causal_mask(length: int)", "def causal_mask(length: int"),
    ],
)
def test_style_and_additions_are_no_difference(edit):
    assert notes_on("attention", edit, wrong=COURSE.assignment("attention").exercises) == []


def test_a_rewrite_is_told_only_where_an_exercise_that_rests_on_it_fails():
    edit = ("self.q_proj = nn", "self.query = nn")
    assert notes_on("attention", edit, wrong=["causal_mask"]) == []
    assert "lacks `self.q_proj" in notes_on("attention", edit, wrong=["MultiHeadAttention"])[0]


@pytest.mark.parametrize("name", COURSE.assignments)
def test_correct_work_in_other_styles_gets_no_note(name):
    assignment = COURSE.assignment(name)
    trials = [path.read_text() for path in ROOT.glob(f"benchmarks/trials/*/{name}/[ab].py")]
    for source in (assignment.starter, *assignment.alternatives.values(), *trials):
        assert given_notes(given_code(assignment).departures(program_of(source, "w.py")), ()) == []


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    changes = {"solutions/01_shapes/shapes.py": WITH_UNIT}
    return small_course(tmp_path_factory.mktemp("course"), changes).assignment("shapes")


def work_of(files):
    files = {PurePosixPath(name): text.encode() for name, text in files.items()}
    return choose_work(files, "shapes", ["side", "area", "corner_count"])


@pytest.fixture
def own_modules():
    """A release's modules stay imported, where they would hide the built-in library."""
    others = take_modules(("helpers", "library"))
    yield
    take_modules(("helpers", "library"))
    sys.modules.update(others)


def test_the_grader_and_the_students_check_say_the_same(shapes, tmp_path, own_modules):
    head, _, rest = WITH_UNIT.replace("OFFSET = 1", "OFFSET = 0").partition("OFFSET")
    own = {"shapes.ipynb": notebook(head, f"\nOFFSET{rest}")}
    work = work_of(own | {"helpers.py": "def square(n):\n    return n**3\n"})
    result = Grader(shapes, 7, None).grade(work, "ada")
    assert result.notes == (
        "helpers.py, line 2: the given square differs from the release's: "
        "it has `return n ** 3` here, and `return n ** 2` in the release.",
        "shapes.ipynb, code cell 2, line 2: the given OFFSET differs from the release's: "
        "it is `0` here, and `1` in the release.",
        RESTORE,
    )
    assert result.notes[1] in summary_of(result)
    release = find_course(lay_out(tmp_path, student_files(shapes))).assignment("shapes")
    assert Checker(release, None).check(work).notes == result.notes


def test_no_note_tells_how_the_hidden_tests_went(shapes):
    work = work_of({"shapes.py": WITH_UNIT.replace("return n\n", "return min(n, 9)\n")})
    result = Grader(shapes, 7, None).grade(work, "ada")
    assert result.notes == ()
    told = [row.name for row in rows_of(result) if "the given unit differs" in row.text]
    assert told == ["corner_count (hidden tests)"]
