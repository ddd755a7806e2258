"""``headwork debug``, with commands piped to it, on an output folder whose download has gone."""

import io
import json
import os
import shutil
import signal
import sys
from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from headwork.batch import marking
from headwork.batch.register import Member, Register, save_register
from headwork.batch.run import grade_class
from headwork.cli import build_app
from headwork.debug import run as debugging
from headwork.debug.stored import Stored, find_student, read_code
from headwork.errors import UserError
from headwork.grading.grader import Grader
from headwork.intake.programs import choose_work
from headwork.intake.submission import Kind
from headwork.release.bundle import bundle_files
from headwork.result import Result, save_result
from headwork.sandbox.debugger import Console, Turn
from headwork.sandbox.launcher import switched_off

from small_course import FILES, SHAPES, manifest, small_course
from support import lay_out, notebook, zip_of

SIDE, AREA, CORNERS = (
    "return DOZEN * n + margin()",
    "return helpers.square(side(n))",
    "return 4 * n",
)
HIDDEN = '''

@exercise("corner_count")
def test_many(check, draw):
    """Several are right."""
    sizes = [3, 5, *[1] * 20, draw.integer(81, 9999), 2]
    check.matches_reference(lambda impl: [impl.corner_count(each) for each in sizes])
'''
CHANGES = {
    "assignments/01_shapes/assignment.toml": manifest(
        ("side", "points = 10", 'forbidden = ["math.prod"]'),
        ("area", "points = 20", 'uses = ["side"]'),
        ("corner_count", "points = 5"),
    )
    + "\n[limits]\ncpu_seconds = 0.6\n",
    "solutions/01_shapes/test_hidden.py": FILES["solutions/01_shapes/test_hidden.py"] + HIDDEN,
}


def shapes(**bodies):
    source, old = SHAPES, {"side": SIDE, "area": AREA, "corners": CORNERS}
    for name, body in bodies.items():
        source = source.replace(old[name], body.replace("\n", "\n    "))
    return source


CRASH = "def corner_count(n):\n    # four each\n    return tools.times(n, '4')"
TOOLS = "import json\n\n# by its text\ndef times(n, by):\n    return json.loads(by) * n // (n - 1)"
LOOP = "turns = 0\nprint('looping')\nwhile n > 60:\n    turns += 1\nreturn 4 * n"
WORK = {
    "right.py": SHAPES,
    "slip.py": shapes(corners="return 4 + n"),
    "large.py": shapes(corners="print('given \\x1b[2J', n)\nreturn 4 * min(n, 75)"),
    "cells/shapes.ipynb": notebook(SHAPES.partition("def corner")[0], "import tools", CRASH),
    "cells/tools.py": TOOLS,
    "side.py": shapes(side="return n"),
    "loop.py": shapes(corners=LOOP),
    "both.py": shapes(side="return n", area="return helpers.square(side(n)) * (n < 5)"),
    "shortcut.py": "import math\n" + shapes(side="return math.prod([DOZEN, n]) + margin()"),
    "stateful.py": "seen = []\n" + shapes(corners="seen.append(n)\nreturn 4 * seen[0]"),
    "broken.py": shapes(corners="return (4 * n"),
    "nothing/notes.pdf": "",
}


@pytest.fixture(scope="module")
def shared(launcher):
    """One fork server and one collection of the tests, in place of new ones for each command."""
    graders = {}

    def grader(assignment, seed, launcher, secrets):
        if (key := (assignment.root, seed, switched_off())) not in graders:
            graders[key] = Grader(assignment, seed, launcher, secrets=secrets)
        return graders[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launcher, "close", lambda: None)
        patch.setattr(marking, "Launcher", lambda preload: launcher)
        patch.setattr("headwork.sandbox.launcher.Launcher", lambda preload: launcher)
        patch.setattr(debugging, "Grader", grader)
        yield


@pytest.fixture(scope="module")
def root(tmp_path_factory, shared):
    root = tmp_path_factory.mktemp("debug")
    assignment = small_course(root / "course", CHANGES).assignment("shapes")
    grade_class(assignment, lay_out(root / "class", WORK), root / "out", seed=11, say=str)
    shutil.rmtree(root / "class")
    return root


@pytest.fixture
def debug(root, monkeypatch, capsys):
    def session(*arguments, typed="", source=("--course", root / "course"), code=0):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed.replace(";", "\n")))
        words = map(str, ["debug", root / "out", *arguments, *source])
        assert (build_app()(list(words), standalone_mode=False) or 0) == code
        return capsys.readouterr().out

    return session


def line_of(file, text):
    return WORK[file].partition(text)[0].count("\n") + 1


def in_order(output, *parts):
    for part in parts:
        assert part in output
        output = output.partition(part)[2]


def test_it_stops_at_the_start_of_the_failing_call_after_the_evidence_and_the_slip(debug):
    line = line_of("slip.py", "return 4 + n")
    in_order(
        debug("slip", typed="p n * 1000;ll;r;c"),
        "slip: corner_count",
        "✗ corner_count is right. (public: test_values)",
        "is 5; expected 4",
        f"slip.py:{line}   return 4 + n",
        f"failing call.\n    n = 1\n> slip.py({line})corner_count()\n-> return 4 + n\n",
        "(Pdb) p n * 1000\n1000\n",
        "def corner_count(n: int)",
        "corner_count()->5",
        "The test has ended.",
    )


def test_a_hidden_test_runs_with_the_classs_seed_and_stops_in_the_one_call_that_fails(debug, root):
    [failure] = find_student(root / "out", "large").result.exercise("corner_count").failures
    size = int(failure.evidence.partition("expected ")[2].split()[0]) // 4
    output = debug("large", "corner_count", typed="p n;c")
    in_order(output, "Seed 11", "(hidden: test_many)", "[2J 3", "[2J 5", f"(Pdb) p n\n{size}\n")
    assert size > 80 and output.count("Stopped at") == 1 and "\x1b" not in output


def test_a_crash_stops_on_its_line_among_the_students_own_frames_and_cells(debug):
    output = debug("cells", typed="l;w;up;ll;p n;restart;b tools.py:5;c;p by;q;p 'unread'")
    in_order(
        output,
        "ZeroDivisionError",
        "> tools.py(5)times()",
        "# by its text",
        "(Pdb) w\n  shapes.ipynb, code cell 3(3)corner_count()\n",
        "  2  \t    # four each",
        "(Pdb) p n\n1\n(Pdb) restart\n",
        "> shapes.ipynb, code cell 3(3)corner_count()",
        "(Pdb) c\n> tools.py(5)times()",
        "'4'\n(Pdb) q\n",
    )
    assert "headwork" not in output and output.endswith("(Pdb) q\n")


def test_a_stand_in_is_used_where_the_grade_used_one(debug):
    output = debug("both", "area", typed="p side(1);s;c")
    in_order(output, "A correct side stands in", "n = 70", "(Pdb) p side(1)\n17\n", "--Return--")
    assert "(Pdb) p side(1)\n1\n" in debug("both", typed="p side(1)")


def test_a_forbidden_call_stops_on_its_line(debug):
    output = debug("shortcut", typed="p math.prod([2, 3])")
    in_order(output, "It calls math.prod", "-> return math.prod([DOZEN, n])", "\n6\n")


def test_what_earlier_tests_left_behind_is_there(debug):
    output = debug("stateful", "--test", "values", typed="p seen, n")
    in_order(output, "fails after the tests before it", "([1], 70)")


def test_an_endless_loop_comes_back_to_the_debugger_at_the_limit(debug):
    output = debug("loop", typed="p n > 60;c;p turns > 100")
    in_order(
        output, "0.6 s of CPU", "failing call", "True", "Still running after", "loop.py(", "True"
    )


@pytest.mark.timeout(120)
def test_ctrl_c_lands_in_the_loop_and_ends_a_command_that_hangs(debug, monkeypatch):
    def printing(text="", **options):
        print(text, **options)
        if text == "looping\n" and "failing call" in "".join(seen):
            os.kill(os.getpid(), signal.SIGINT)
        seen.append(text)

    seen = []
    monkeypatch.setattr("headwork.debug.terminal.print", printing, raising=False)
    output = debug("loop", typed="c;p n > 60;corner_count(99);p 6 * 7")
    in_order(output, "Interrupted.\n> loop.py(", "True", "KeyboardInterrupt", "\n42\n")


def test_the_code_and_the_prompt_are_confined_or_it_says_so_first(debug, root, monkeypatch):
    typed = f"p len(open({str(root / 'course/solutions/01_shapes/shapes.py')!r}).read())"
    protections = find_student(root / "out", "slip").result.protections
    if "answers unreadable" in protections:
        in_order(debug("slip", typed=typed), "is confined", "PermissionError")
    monkeypatch.setenv("HEADWORK_WITHOUT", "landlock,seccomp,user")
    output = debug("slip", typed=typed)
    in_order(output, "Not confined", "answers unreadable", "✗", f"\n{len(SHAPES)}\n")


def test_the_end_of_the_input_leaves_an_interpreter_and_then_the_debugger(debug):
    in_order(debug("slip", typed="interact;n + 41"), ">>> n + 41\n42\n>>> \n", "(Pdb) \n")


def test_the_end_of_the_process_ends_the_session(debug):
    assert "ended the Python process" in debug("slip", typed="import os;os._exit(0);p 1")


def test_code_that_never_loaded_has_nowhere_to_stop(debug):
    output = debug("broken", code=1)
    in_order(output, "has a syntax error", "nowhere to stop")
    assert "(Pdb)" not in output


def test_a_bundle_serves_in_place_of_the_course(debug, root):
    assignment = small_course(root / "again", CHANGES).assignment("shapes")
    files = {f"files/{name}": data for name, data in bundle_files(assignment, 11).items()}
    lay_out(root, {"autograder.zip": zip_of(files)})
    assert "> slip.py(" in debug("slip", source=("--bundle", root / "autograder.zip"))


def test_a_test_that_has_gone_or_now_passes_is_reported(debug, root):
    small_course(root / "older")
    with pytest.raises(UserError, match="has no test test_many now"):
        debug("large", source=("--course", root / "older"))
    small_course(root / "newer", {"solutions/01_shapes/shapes.py": WORK["slip.py"]})
    in_order(debug("slip", source=("--course", root / "newer")), "passes now", "> slip.py(")


def test_nothing_runs_when_nothing_fails(debug):
    assert "on top of a correct side" in debug("side", "area")
    assert debug("right") == "right passes every test, so there is nothing to debug.\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["slpi"], "did you mean 'slip'"),
        (["slip", "corner"], "did you mean corner_count"),
        (["slip", "--test", "other"], "write one of test_values"),
        (["nothing"], r"no graded code to debug \(Found only notes.pdf"),
    ],
)
def test_a_wrong_argument_gets_one_sentence(debug, arguments, words):
    with pytest.raises(UserError, match=words):
        debug(*arguments)


BLANK = Result(assignment="shapes", student="", seed=1, score=0, max_score=1)


def test_a_student_is_found_as_overrides_find_one(tmp_path):
    with pytest.raises(UserError, match="holds no results"):
        find_student(tmp_path, "a")
    people = [
        ("Sam Poe (1)", "Sam Poe", "1"),
        ("Sam Poe (2)", "Sam Poe", "2"),
        ("z", "Zoë Li", "03"),
    ]
    for number, (key, name, own) in enumerate(people):
        result = replace(BLANK, student=key, name=name, student_id=own)
        save_result(result, tmp_path / f"results/{number}.json")
    members = {"z": Member("03", {Kind.EMAIL: "z@example.org"}, "Team 1")}
    members["Sam Poe (2)"] = Member("2", group="Team 1")
    save_register(tmp_path, Register(assignment="shapes", members=members))
    asked = "Sam Poe (1)", "2", "team 1", "li, zoe", "3", "Z@example.org"
    assert [find_student(tmp_path, who).code.stem for who in asked] == list("011222")
    with pytest.raises(UserError, match=r"write 'Sam Poe \(1\)' or 'Sam Poe \(2\)'"):
        find_student(tmp_path, "sam poe")


PIECES = [
    "",
    "x = 1",
    "# ======== other.py",
    "# ======== Part 2",
    "# ---- code cell 9",
    "%time f()",
]
PIECES += ["import tools", "def side(n):\n    return n", "def area(:"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map("\n".join)


@given(st.lists(st.tuples(st.sampled_from(["code", "markdown"]), TEXTS), max_size=4), st.booleans())
def test_the_stored_text_gives_back_the_program_that_was_graded(tmp_path_factory, cells, script):
    cells = [*cells, ("code", "def area(n):\n    return n")]
    book = {"cells": [{"cell_type": kind, "source": text} for kind, text in cells]}
    name = "a/shapes.py" if script else "a/shapes.ipynb"
    text = "\n".join(["pass", *(text for _, text in cells)]) if script else json.dumps(book)
    files = {PurePosixPath(name): text.encode(), PurePosixPath("a/tools.py"): b"y = 2\n"}
    work = choose_work(files, "shapes", ["side", "area"])
    path = tmp_path_factory.getbasetemp() / "stored.txt"
    path.write_text("\n\n".join(f"# ======== {name}\n{code}" for name, code in work.code))
    assert read_code(Stored(BLANK, path), ["side", "area"]).program == work.program


def test_a_flood_of_output_is_cut_short_until_the_next_prompt():
    said = []
    console = Console(lambda text, turn: said.append((text, turn)) or "c\n")
    for _ in range(100):
        console.write("x" * 5000)
    console.begin_line()
    console.write("(Pdb) ")
    assert console.readline() == "c\n" and said[-1] == ("(Pdb) ", Turn.COMMAND)
    assert "".join(text for text, _ in said[:-1]) == "x" * 50_000 + "\n(The rest is left out.)\n"
