"""``headwork similar``, on output folders that are built by hand."""

import csv
import json
import random
import sys
from pathlib import PurePosixPath

import pytest

from benchmarks.disguises import disguised, pad, rename, reorder, restructure
from headwork.batch.folder import Folder
from headwork.batch.identify import read_class
from headwork.cli import build_app
from headwork.errors import UserError
from headwork.intake.documents import read_document
from headwork.release.scaffold import copy_course
from headwork.result import ExerciseResult, Result, Status
from headwork.similar import run as similar_run
from headwork.similar import sides, works
from headwork.similar.fingerprints import Fingerprinter
from headwork.similar.tokens import tokens_in_text
from headwork.similar.works import fingerprinter_for

from support import (
    ATTENTION,
    COURSE,
    ROOT,
    SOLUTION,
    browser_page,
    lay_out,
    notebook,
    run,
    unzip,
)

# Six files that were written apart from each other.
OWN = [
    (ROOT / f"benchmarks/trials/{trials}/attention/{name}.py").read_text("utf-8")
    for trials in ("third", "second", "tuning")
    for name in "ab"
]
SIX = dict(zip(["ada", "bob", "cy", "dee", "eve", "flo"], OWN, strict=False))
FINGERPRINTER = fingerprinter_for(ATTENTION)
CALLS = ["abs", "exp", "log", "sum", "flip", "roll", "sort", "mean", "tril", "view", "clamp"]


@pytest.fixture(autouse=True)
def given_code_read_once(monkeypatch):
    def cached(assignment):
        return FINGERPRINTER if assignment == ATTENTION else fingerprinter_for(assignment)

    monkeypatch.setattr(works, "fingerprinter_for", cached)


def copy_of(source, seed=0):
    return disguised(source, random.Random(seed), ATTENTION.exercises, rename, reorder)


def invented(seed, name="split_heads", lines=6):
    """A function that is like no other seed's."""
    rng = random.Random(seed)
    steps = (f"    x = x.{rng.choice(CALLS)}({rng.randrange(999)})\n" for _ in range(lines))
    return f"def {name}(x):\n{''.join(steps)}    return x\n"


def graded(root, files, wrong=(), seed=7, **fields):
    """``wrong`` gives students their fingerprints, and ``fields`` other parts of their results."""
    folder = Folder(root, files)
    for student, source in files.items():
        path = PurePosixPath("attention.ipynb" if source.startswith("{") else "attention.py")
        code = f"# ======== {path}\n{read_document(path, source.encode()).code}"
        outcome = {"status": Status.FAILED} | dict(wrong).get(student, {})
        exercise = ExerciseResult(name="split_heads", score=0, max_score=1, **outcome)
        own = {field: values[student] for field, values in fields.items() if student in values}
        result = Result(
            assignment="attention",
            student=student,
            seed=seed,
            score=0,
            max_score=1,
            file=path.name,
            exercises=(exercise,),
            **own,
        )
        folder.save(result, code)
    return root


def similar(out, *options):
    """The table's rows, by pair and in order."""
    build_app()(["similar", *map(str, (out, *options))], standalone_mode=False)
    with open(out / "similar.csv", encoding="utf-8", newline="") as file:
        return {(row["student_a"], row["student_b"]): row for row in csv.DictReader(file)}


def scores(out, *options):
    return {pair: float(row["score"]) for pair, row in similar(out, *options).items()}


def prints(code):
    return {key for function in FINGERPRINTER.functions_in(code) for key in function.prints}


@pytest.mark.parametrize("steps", [(rename, reorder), (rename, reorder, pad, restructure)])
def test_a_disguised_copy_comes_first_in_a_class_of_three(tmp_path, steps):
    copy = disguised(OWN[1], random.Random(1), ATTENTION.exercises, *steps)
    found = scores(graded(tmp_path, {"ada": OWN[0], "bob": OWN[1], "cy": copy}))
    (first, score), *others = found.items()
    assert first == ("bob", "cy") and score > 0.8
    assert all(other < 0.5 for _, other in others)
    assert list(found.values()) == sorted(found.values(), reverse=True)


def test_files_written_apart_score_low_and_no_grade_changes(tmp_path):
    graded(tmp_path, SIX)
    before = {path: path.read_bytes() for path in tmp_path.glob("*/*")}
    assert max(scores(tmp_path).values()) < 0.6
    assert before == {path: path.read_bytes() for path in tmp_path.glob("*/*")}


@pytest.mark.parametrize("others", [0, 3])
def test_a_ring_of_five_does_not_hide_as_common(tmp_path, others):
    ring = {f"ring{n}": copy_of(OWN[1], n) for n in range(5)}
    found = scores(graded(tmp_path, ring | {f"own{n}": OWN[2 + n] for n in range(others)}))
    top = list(found)[:10]
    assert all(a in ring and b in ring and found[a, b] > 0.8 for a, b in top) and len(top) == 10


def test_what_much_of_the_class_wrote_counts_for_nothing(tmp_path):
    converged = invented(-1, "merge_heads", lines=20)
    files = {f"s{n:02}": converged + invented(n, lines=12) for n in range(40)}
    files["s99"] = copy_of(files["s07"])
    assert list(scores(graded(tmp_path, files))) == [("s07", "s99")]


def test_a_crowd_of_copies_is_named_though_its_code_is_common(tmp_path, capsys):
    files = {f"s{n:02}": invented(0, lines=30) for n in range(14)}
    files |= {"ada": OWN[1], "bob": copy_of(OWN[1])}
    assert list(scores(graded(tmp_path, files))) == [("ada", "bob")]
    assert "counts as common and scores lower: s00; s01;" in capsys.readouterr().out


def test_one_equal_line_says_little_and_one_long_exercise_shows(tmp_path):
    short, long = invented(0, "causal_mask", lines=1), invented(1, "merge_heads", lines=25)
    files = {"ada": short, "bob": short}
    files |= {name: long + invented(name, lines=200) for name in ("cy", "dee")}
    rows = similar(graded(tmp_path, files))
    assert float(rows["ada", "bob"]["score"]) < 0.35 < float(rows["cy", "dee"]["score"])
    assert "in merge_heads" in rows["cy", "dee"]["evidence"]


def test_the_starter_is_ignored(tmp_path):
    assert scores(graded(tmp_path, dict.fromkeys(["ada", "bob"], ATTENTION.starter))) == {}
    assert "No pair scores" in (tmp_path / "similar.html").read_text("utf-8")
    assert (
        prints(copy_of(SOLUTION[SOLUTION.index("class Multi") :].partition("def forward")[0]))
        == set()
    )


def test_given_lines_beside_a_gap_are_ignored():
    given = "def f(x):\n    # Given, so do not change.\n    y = x.flip(0).roll(1, 2).sum(3)\n"
    fingerprinter = Fingerprinter(f"{given}    raise NotImplementedError", f"{given}    return y")
    [function] = fingerprinter.functions_in(f"{given}    return y")
    assert all(3 in lines for lines in function.prints.values()) and not function.comments


def test_the_solutions_very_text_stands_out_however_many_hand_it_in(tmp_path):
    files = {f"s{n:02}": SOLUTION for n in range(12)} | {"ada": OWN[0]}
    files["bob"] = ATTENTION.alternatives["alternatives/loops.py"]
    files["cy"] = copy_of(ATTENTION.alternatives["alternatives/einsum.py"])
    found = scores(graded(tmp_path, files))
    expected = {(f"s{n:02}", "(solution)") for n in range(12)} | {
        ("bob", "(alternatives/loops.py)")
    }
    assert {pair for pair, score in found.items() if score == 1} == expected
    assert list(found)[13] == ("cy", "(alternatives/einsum.py)")


def test_the_solutions_markers_are_evidence(tmp_path):
    pasted = OWN[1] + ATTENTION.solution.definition("causal_mask")
    row = similar(graded(tmp_path, {"ada": pasted}))["ada", "(solution)"]
    assert float(row["score"]) > 0.8 and "marker lines" in row["evidence"]


def test_a_private_course_is_compared_with_the_public_solution_too(tmp_path):
    copy_course(COURSE, ["attention"], tmp_path / "course")
    [path] = tmp_path.glob("course/solutions/*/attention.py")
    path.write_text(SOLUTION.replace(".tril()", ".triu().T"), "utf-8")
    found = scores(graded(tmp_path / "out", {"ada": SOLUTION}), "--course", tmp_path / "course")
    assert found["ada", "(built-in attention solution)"] == 1 > found["ada", "(solution)"]


def test_a_notebook_reads_as_its_script():
    head, _, rest = OWN[1].partition("\ndef causal_mask")
    cells = notebook("!pip install torch", head, f"%%time\ndef causal_mask{rest}", "f(1)\n%who")
    code = read_document(PurePosixPath("a.ipynb"), cells.encode()).code
    assert prints(f"# ======== a.ipynb\n{code}") == prints(OWN[1]) != set()


def test_a_syntax_error_does_not_hide_a_copy(tmp_path):
    broken = invented(0, lines=20).replace("return x", "return (x")
    files = {"ada": broken, "bob": broken.replace("x ", "y ").replace("x.", "y."), "cy": OWN[0]}
    assert scores(graded(tmp_path, files))["ada", "bob"] > 0.7


def test_a_rare_wrong_output_is_evidence_and_a_common_one_is_not(tmp_path):
    files = {f"s{n:02}": invented(n) for n in range(20)}
    wrong = {student: {"fingerprint": "usual"} for student in list(files)[:10]}
    wrong |= {student: {"fingerprint": "odd"} for student in ("s10", "s11")}
    wrong |= {student: {"fingerprint": "known", "mistake": "an axis"} for student in ("s12", "s13")}
    wrong |= {student: {"fingerprint": "empty", "hollow": True} for student in ("s14", "s15")}
    rows = similar(graded(tmp_path, files, wrong))
    assert list(rows) == [("s10", "s11"), ("s12", "s13")]
    assert "rare wrong output in split_heads" in rows["s10", "s11"]["evidence"]


def test_a_rare_comment_is_evidence(tmp_path):
    files = {name: invented(name) for name in ("ada", "bob", "cy")}
    files["ada"] = files["ada"].replace("return x", "return x  # teh shape is wierd here")
    files["bob"] = files["bob"].replace("    return", "    #Teh shape is wierd here!\n    return")
    rows = similar(graded(tmp_path, files))
    assert {pair: row["evidence"] for pair, row in rows.items()} == {
        ("ada", "bob"): "They share 1 rare comment."
    }


def test_earlier_terms_are_compared_with_this_one_and_not_with_themselves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    odd = {student: {"fingerprint": "odd"} for student in ("eve", "zed")}
    graded(tmp_path / "fall", {"old": OWN[1], "x": OWN[2], "y": OWN[2], "zed": invented(1)}, odd, 8)
    graded(tmp_path / "spring", {"bob": OWN[3]})
    out = graded(tmp_path / "now", {"ada": copy_of(OWN[1]), "bob": OWN[3], "eve": invented(2)}, odd)
    rows = similar(out, "--earlier", "fall", "--earlier", "spring", "--earlier", "./fall")
    assert list(rows)[:2] == [("bob", "spring: bob"), ("ada", "fall: old")]
    assert "taking the course again" in rows["bob", "spring: bob"]["evidence"]
    assert {a for a, _ in rows} == {"ada", "bob"}  # under another seed, eve's output means nothing


@pytest.mark.parametrize("layout", ["gradescope", "roster"])
def test_members_of_a_group_are_no_pair(tmp_path, layout):
    """Through the real readers, since their notes are what names a group in a result."""
    files = {"submission_1/attention.py": OWN[1], "submission_2/attention.py": OWN[1]}
    roster = None
    if layout == "gradescope":
        ada, bob, cy = ({":name": n, ":email": f"{n[0]}@x.org"} for n in ("Lee, Ada", "Bob", "Cy"))
        records = {
            "submission_1": {":submitters": [ada, bob]},
            "submission_2": {":submitters": [cy]},
        }
        files["submission_metadata.yml"] = json.dumps(records)
    else:
        table = 'name,file\n"Lee, Ada",submission_1\nBob,submission_1\nCy,submission_2\n'
        roster = lay_out(tmp_path, {"roster.csv": table}) / "roster.csv"
    found = read_class(ATTENTION, lay_out(tmp_path / "class", files), roster=roster)
    notes = {student.key: each.notes for each in found.submissions for student in each.students}
    # A plain copy has the same digest as its source.
    fields = {"notes": notes, "digest": dict.fromkeys(notes, "equal")}
    rows = similar(graded(tmp_path / "out", dict.fromkeys(notes, OWN[1]), **fields))
    [(pair, row)] = [(pair, row) for pair, row in rows.items() if row["b_is"] == "class"]
    assert pair[0] == "Bob" and pair[1].startswith(("Cy", "submission_2"))
    assert "a group's work, with Lee, Ada." in row["evidence"]


def test_a_files_name_makes_no_group(tmp_path):
    files = dict.fromkeys(["ada", "bob"], invented(0, lines=20))
    note = "The work of us: ada; bob; x.py is empty; save your work and hand it in again."
    assert ("ada", "bob") in scores(graded(tmp_path, files, notes=dict.fromkeys(files, (note,))))


def test_a_roster_names_groups_whose_members_each_handed_in(tmp_path):
    out = graded(tmp_path / "out", {name: invented(0, lines=20) for name in ("ada", "bob", "cy")})
    roster = tmp_path / "teams.csv"
    roster.write_text("Teams;\nName;Group\nAda;Team 1\n\nBob;team  1\nCy;Team 2\n")
    assert list(scores(out, "--roster", roster)) == [("ada", "cy"), ("bob", "cy")]
    for table, cause in [("name,id\nAda,1\n", "nobody in a group"), ("name,group\nZ,1", "none of")]:
        roster.write_text(table)
        with pytest.raises(UserError, match=cause):
            similar(out, "--roster", roster)


def test_a_released_folder_opens_with_its_bundle_and_without_torch(tmp_path):
    root = unzip(ROOT / "tests/released/format-1.zip", tmp_path)
    with pytest.raises(UserError, match=r"grades for demo.*--course or --bundle"):
        similar(root / "grades")
    expected = similar(root / "grades", "--bundle", root / "autograder.zip")
    assert ("right", "(solution)") in expected
    table = (root / "grades/similar.csv").read_bytes()
    script = (
        "import sys; from headwork.cli import build_app; build_app()(standalone_mode=False);"
        "assert 'torch' not in sys.modules"
    )
    command = "similar", root / "grades", "--bundle", root / "autograder.zip"
    run(sys.executable, "-c", script, *command, env={"PYTHONHASHSEED": "1"})
    assert (root / "grades/similar.csv").read_bytes() == table


def test_what_cannot_be_compared_is_refused_or_named(tmp_path, monkeypatch, capsys):
    out = graded(tmp_path / "out", {"ada": invented(1), "bob": invented(2)})
    other = unzip(ROOT / "tests/released/format-1.zip", tmp_path / "other") / "grades"
    for arguments, cause in [
        ([tmp_path / "nowhere"], "holds no results"),
        ([out, "--earlier", tmp_path], "holds no results"),
        ([out, "--earlier", out], "is this term's folder"),
        ([out, "--earlier", other], "none of the exercises of attention"),
    ]:
        with pytest.raises(UserError, match=cause):
            similar(*arguments)
    assert not (tmp_path / "nowhere").exists()
    (out / "code/ada.txt").unlink()
    similar(out)
    assert "lacks the code of 1 student: ada." in capsys.readouterr().out
    (out / "code/bob.txt").unlink()
    with pytest.raises(UserError, match="is missing or empty"):
        similar(out)
    monkeypatch.setattr(similar_run, "MOST_STUDENTS", 1)
    with pytest.raises(UserError, match="2 students are more than the 1"):
        similar(out)


def test_a_class_with_no_work_has_no_pairs(tmp_path, capsys):
    untouched = {"ada": {"status": Status.NOT_STARTED}}
    assert scores(graded(tmp_path, {"ada": ATTENTION.starter}, untouched)) == {}
    assert "Left out 1 student" in capsys.readouterr().out


def test_damaged_code_is_read_without_an_error():
    rng = random.Random(0)
    pieces = [
        '"""',
        "(",
        "\n",
        "\n    ",
        "#",
        "lambda: 0",
        "\0",
        "é",
        "\\",
        "def ",
        "%%time\n",
        "\f",
    ]
    sources = ["def f(x):\n return x" + " + x" * 900, f"def f(x):\n return 0x{'f' * 5000}, 1e999"]
    for _ in range(60):
        start = rng.randrange(len(OWN[1]))
        source = list(OWN[1][start : start + 700])
        for _ in range(rng.randrange(3)):
            source.insert(rng.randrange(len(source)), rng.choice(pieces))
        sources.append("".join(source))
    functions = [function for source in sources for function in FINGERPRINTER.functions_in(source)]
    assert len(functions) > 20
    for function in functions:
        assert all(lines <= set(range(len(function.lines))) for lines in function.prints.values())


def test_a_hash_in_a_string_starts_no_comment():
    tokens = tokens_in_text('piece = "##" + word  # why\nlen(', ())
    assert [token.word for token in tokens] == ["name", "=", "+", "name", "len", "("]


def test_the_page_shows_both_sides_as_text_and_fits_a_phone(tmp_path, monkeypatch):
    hostile = "=<img src=x onerror=alert(1)>"
    long = (
        OWN[1] + f"\ndef extra(x):\n    return '</li><script>{'w' * 300}'\n" + invented(0, "z", 900)
    )
    monkeypatch.setattr(sides, "MOST_LINES", 200)
    files = {hostile: long, "bob": copy_of(OWN[1]), "cy": OWN[2], "dee": OWN[3]}
    assert (f"'{hostile}", "bob") in similar(graded(tmp_path, files), "--top", 2)
    with browser_page() as page:
        page.goto((tmp_path / "similar.html").as_uri())
        pair = page.locator(".pair", has_text=hostile).first
        assert page.locator(".pair").count() == 2 and not page.locator("img, script").count()
        pair.locator("summary").click()
        row = pair.locator(".row", has_text="def masked_softmax")
        left, right = (row.locator(f".{side} .rare") for side in ("left", "right"))
        assert all("broadcast_to" in side.nth(2).inner_text() for side in (left, right))
        assert left.first.bounding_box()["x"] + 300 < right.first.bounding_box()["x"]
        assert "At most 200 lines" in pair.inner_text()
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
