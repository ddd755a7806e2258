"""The grader is kind to the habits of people who work in notebooks."""

import ast
import sys
from pathlib import Path, PurePosixPath

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_raw_cell

from headwork.grading.grader import Grader
from headwork.intake.programs import choose_work
from headwork.intake.versions import needs_newer_python
from headwork.release.starter import notebook_of
from headwork.student import workspace

from support import ATTENTION, COURSE, SOLUTION, as_bytes, edited

WORK = Path(__file__).with_name("work")  # each with ".txt" added, which keeps the linter away
BODY = "    return torch.ones(length, length, dtype=torch.bool).tril()\n"
ANSWER = f"def causal_mask(length):\n{BODY}"
STUB = "def causal_mask(length):\n    raise NotImplementedError\n"
WRONG = "def causal_mask(length):\n    return torch.ones(length, length).bool()\n"
MASK = f"import torch\n{ANSWER}"
MHA, SDPA = "MultiHeadAttention", "scaled_dot_product_attention"


def work_of(files, assignment=ATTENTION):
    files = files if isinstance(files, dict) else {"attention.py": files}
    files = {PurePosixPath(name): as_bytes(data) for name, data in files.items()}
    return choose_work(files, assignment.name, assignment.exercises)


@pytest.fixture(scope="module")
def check():
    """The public tests, in this process."""
    grader = Grader(ATTENTION, 7, None, public_only=True)
    return lambda files, *only: grader.grade(work_of(files), "", only=only or ["causal_mask"])


def cells(*made):
    made = [new_code_cell(cell) if isinstance(cell, str) else cell for cell in made]
    return {"attention.ipynb": nbformat.writes(new_notebook(cells=made))}


@pytest.mark.parametrize(
    ("name", "score", "note"),
    [
        ("scratch-line.py", 8, "line 5 rebinds F"),
        ("markdown-cell.ipynb", 16, "markdown cell 1 is not code"),
        ("exported-timed-cell.py", 16, None),
        ("colab-backslash.py", 8, None),
        ("shared-import-line.py", 8, "No module named 'no_seaborn'"),
        ("browser-suffix.py.html", 8, None),
        ("merge-conflict.ipynb", 0, "merge markers in it (<<<<<<< on line 9)"),
        ("newer-python.py", *((8, None) if sys.version_info >= (3, 12) else (0, "is older"))),
    ],
)
def test_a_file_that_was_graded_wrongly(grade, name, score, note):
    text = (WORK / f"{name}.txt").read_text().replace("seaborn", "no_seaborn")
    result = grade({name: text})
    assert result.score == score
    assert [note in each for each in result.notes] == ([True] if note else [])


@pytest.mark.parametrize("docstring", ["", '"""Later."""; '])
def test_an_unused_stub_does_not_hand_the_grade_to_an_older_file(docstring):
    extra = (
        f"    def reset(self):\n        {docstring}raise NotImplementedError\n\n    def forward("
    )
    newer = SOLUTION.replace("    def forward(", extra)
    work = work_of({"attention.py": newer, "attention_old.py": SOLUTION})
    assert work.program.file == "attention.py"
    assert not work.program.definition(MHA).stub


@pytest.mark.parametrize("assignment", COURSE.assignments.values(), ids=COURSE.assignments)
def test_every_starter_is_all_stubs_and_draws_no_note(assignment):
    for name, text in ("a.py", assignment.starter), ("a.ipynb", None):
        work = work_of({name: text or notebook_of(assignment, assignment.starter)}, assignment)
        assert work.notes == ()
        assert all(work.program.definition(each).stub for each in assignment.exercises)


def test_a_class_with_one_of_two_methods_written_is_started():
    translator = COURSE.assignment("translator")
    before, name, after = translator.starter.partition("class Transformer")
    half = before + name + after.replace("raise NotImplementedError", "return source", 1)
    assert not work_of(half, translator).program.definition("Transformer").stub


@pytest.mark.parametrize(
    ("scratch", "name", "exercise"),
    [
        ("math = 3", "math", SDPA),
        ("torch = torch.ones(2)", "torch", "causal_mask"),
        ("for torch in range(2): pass", "torch", "causal_mask"),
        ("import json as torch", "torch", "causal_mask"),
        ("del torch", "torch", "causal_mask"),
        ("def nn(x): return x", "nn", MHA),
        ("split_heads = split_heads(torch.ones(1, 2, 4), 2)", "split_heads", MHA),
        (f"{MHA} = {MHA}(8, 2)", MHA, MHA),
        (f"{MHA} = nn.MultiheadAttention", MHA, MHA),
        (f"from torch.nn.functional import softmax, {SDPA}", SDPA, SDPA),
        ("from torch.nn.functional import *", SDPA, SDPA),
    ],
)
def test_scratch_that_rebinds_a_needed_name_is_left_out(check, scratch, name, exercise):
    result = check(f"{SOLUTION}{scratch}\n", exercise)
    [note] = result.notes
    assert result.exercise(exercise).passed
    assert f"line {SOLUTION.count(chr(10)) + 1} rebinds {name}," in note


def test_the_rest_of_a_scratch_line_counts_and_builtins_are_kept(check):
    uses = "def causal_mask(n):\n    return F.relu(torch.ones(max(n, 0), n)).tril(ZERO).bool()\n"
    scratch = "ZERO, F, max = 0, torch.ones(2), 5"
    result = check(f"import torch\nimport torch.nn.functional as F\n{uses}{scratch}")
    assert result.score == 8
    assert [note.split(",")[1] for note in result.notes] == [
        " line 5 rebinds F",
        " line 5 rebinds max",
    ]


@pytest.mark.parametrize(
    "source",
    [
        f"import torch\n{WRONG}{ANSWER}",
        f"import torch\n{WRONG}wrong = causal_mask\ncausal_mask = lambda n: wrong(n).tril()",
        f"{MASK}import functools\ncausal_mask = functools.partial(causal_mask)",
        f"import torch\n{WRONG}def better(length):\n{BODY}causal_mask = better",
        f"import json as torch\n{ANSWER}import torch",
        f"import torch\nD = 1\n{ANSWER.replace('tril()', 'tril(D)')}D = 0",
        f"import torch, math as D\n{ANSWER.replace('tril()', 'tril(D)')}D = 0",
        f"import torch, math\n{ANSWER}math = 3",
        "import torch, math\ndef causal_mask(n, math=torch):\n"
        "    return math.ones(n, n).tril() > 0\nmath = 3",
        "import torch\nfrom torch.nn import ReLU\nReLU = ReLU()\ndef causal_mask(n):\n"
        "    return ReLU(torch.ones(n, n)).tril() > 0",
    ],
    ids=range(10),
)
def test_a_name_that_is_rebound_on_purpose_stays_so(check, source):
    result = check(source)
    assert (result.score, result.notes) == (8, ())


def test_an_answer_imported_from_ones_own_module_replaces_a_draft(check):
    main = f"import torch\n{WRONG}from mine import causal_mask"
    result = check({"attention.py": main, "mine.py": MASK})
    assert (result.score, result.notes) == (8, ())


def commented(cell):
    return "".join(f"# {line}\n" for line in cell.splitlines())


COLAB = "# Commented out IPython magic to ensure Python compatibility.\n"
FOUND = {
    "raw": (cells("import torch", STUB, new_raw_cell(ANSWER)), "raw cell 1 is not code"),
    "fenced": (
        cells("import torch", new_markdown_cell(f"It's (so\n```python\n{ANSWER}```\nOK?"), STUB),
        "markdown cell 1 is not code",
    ),
    "imports": (cells(new_markdown_cell("import torch"), ANSWER), "torch was taken"),
    "with its constant": (
        cells("import torch", new_markdown_cell("D = 0\n" + ANSWER.replace("l()", "l(D)"))),
        "D, causal_mask was taken",
    ),
    "a draft in text": (cells(MASK, new_markdown_cell(WRONG)), None),
    "colab": (f"import torch\n{WRONG}\n{COLAB}{commented(f'%%time{chr(10)}{ANSWER}')}", None),
    "commented": (f"import torch\n{STUB}# %%time\n{commented(ANSWER)}", "commented-out"),
    "a commented draft": (f"{MASK}# %%time\n{commented(WRONG)}", None),
    "jupytext": (f"import torch\n# %%time\n# My answer, at last.\n{ANSWER}", None),
    "nbconvert": (
        "get_ipython().system('pip list')\n"
        f"get_ipython().run_cell_magic('writefile', 'mine.py', {MASK!r})\n"
        "from mine import causal_mask",
        None,
    ),
    "prose": (f'"""$\\xi$ and "this""""\n{MASK}"""A\n\\Umlaut\nif so\n"""\n', None),
    "from-import": (f"from torch import nope, ones\n{MASK.replace('torch.o', 'o')}", "nope"),
}


@pytest.mark.parametrize("kind", FOUND)
def test_an_answer_is_found(check, kind):
    files, note = FOUND[kind]
    result = check(files)
    assert result.score == 8
    assert [note in each for each in result.notes] == ([True] if note else [])


def test_a_recovered_answer_keeps_its_lines():
    fenced = work_of(FOUND["fenced"][0]).program.definition("causal_mask")
    assert (fenced.file_and_cell, fenced.line) == (("attention.ipynb", 1), 3)
    assert work_of(FOUND["colab"][0]).program.definition("causal_mask").line == 7


INDENTED = "".join(f"    {line}\n" for line in ANSWER.splitlines())


@pytest.mark.parametrize(
    ("source", "note"),
    [
        ((WORK / "raise-left-in.py.txt").read_text(), "raise NotImplementedError on line 5"),
        (f"{STUB}{BODY}", "NotImplementedError on line 2"),
        ("def causal_mask(length):\n    x = 1\n    raise NotImplementedError()\n", "on line 3"),
        (f"def causal_mask(length)\n{BODY}{STUB}", "syntax error"),
        (f"def other():\n    pass\n{INDENTED}{STUB}", "line 3 is indented"),
        (f"if __name__ == '__main__':\n{INDENTED}", "line 2 is indented"),
        (f"<<<<<<< HEAD\n{ANSWER}=======\n>>>>>>> main\n", "merge marker"),
    ],
    ids=range(7),
)
def test_written_work_is_no_stub_and_its_trouble_is_named(check, source, note):
    assert not work_of(source).program.definition("causal_mask").stub
    assert note in check(source).notes[0]


def test_a_raise_that_is_never_reached_draws_no_note(check):
    result = check(f"{MASK}    raise NotImplementedError\n")
    assert (result.score, result.notes) == (8, ())


def test_a_shared_import_survives_a_reload(grade):
    source = edited(padding_mask="import os; os._exit(1)")
    result = grade(source.replace("import math\n", "import no_such_package, math\n"))
    assert (result.score, len(result.notes)) == (92, 1)


@pytest.mark.parametrize(
    ("source", "newer"),
    [
        ('f"{d["n"]}"', True),
        ("""x = rf'{"a".join(f'{y}')}'""", True),
        ("""f"{'\\n'.join(a)}" """, True),
        ('f"{a +\n b}"', True),
        ("def first[T](items: list[T]): pass", True),
        ("type Pair = tuple[int, int]", True),
        ("""f"{d['n']:#x} {{" + "}" # f"{d["n"]}" """, False),
        ('''f"""{d["n"]}\n\\t"""''', False),
        ('f"{x"', False),
        ("def f(:", False),
    ],
)
def test_newer_syntax_is_recognised(source, newer):
    assert needs_newer_python(source) is newer


@pytest.mark.filterwarnings("ignore:invalid escape")
@given(st.lists(st.sampled_from([*"f\"'{}x\\n#:\n", 'f"', "f'", '"""', "{x}"]), max_size=14))
def test_what_this_python_reads_is_not_newer_than_it(parts):
    source = "".join(parts)
    newer = needs_newer_python(source)
    try:
        ast.parse(source)
    except SyntaxError:
        return
    assert not newer or sys.version_info >= (3, 12)


def test_check_warns_of_syntax_that_the_grader_may_not_read(monkeypatch):
    monkeypatch.setattr(workspace, "OLDEST", (3, 7))
    monkeypatch.setattr("headwork.intake.versions.OLDEST", (3, 7))
    [note] = workspace.with_warnings(work_of(MASK.replace("(length, l", "((n := length), l"))).notes
    assert "line 2: causal_mask has syntax that Python 3.7 rejects" in note


LINES = [
    *(MASK, STUB, COLAB, "# %%time\n", "# x = (\n", '"""\n', '"""\\u"""\n', "```\n", "del torch\n"),
    *("    def causal_mask(n):\n", "from a import *\n", "get_ipython().run_cell_magic('time')\n"),
]


@given(st.lists(st.sampled_from(LINES), max_size=8), st.sampled_from(["", "text", "code"]))
def test_any_mixture_is_read_without_an_error(lines, kind):
    text = "".join(lines)
    cell = new_markdown_cell(text) if kind == "text" else text
    work = work_of(cells(cell) if kind else text)
    assert work.program or work.notes
    for statement in work.program.statements if work.program else ():
        assert statement.source.split("\n")[0].strip() in text.split("\n")[statement.line - 1]
