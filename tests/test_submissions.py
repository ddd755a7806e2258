"""Files as students really hand them in get the grade of the clean file."""

import ast

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwork.intake.statements import split
from headwork.release.starter import notebook_of

from support import ATTENTION, SOLUTION, edited, failing, notebook, with_mistake

CELLS = [statement.source for statement in split(SOLUTION, "")]
STARTER = ATTENTION.starter
STUBS = [statement.source for statement in split(STARTER, "")]
ACCENTED = f"# Zoë’s naïve café\n{SOLUTION}"
HELPED = edited(causal_mask="return triangle(*args)")
TRIANGLE = "import torch\ndef triangle(n):\n    return torch.ones(n, n).tril().bool()\n"


def with_large_outputs():
    made = nbformat.reads(notebook(*CELLS), 4)
    made.cells[0].outputs = [nbformat.v4.new_output("stream", text="x" * 20_000_000)]
    return nbformat.writes(made)


CLEAN = {
    "renamed": lambda: {"Homework 1 FINAL (2).PY": SOLUTION},
    "saved as text": lambda: {"attention.py.txt": SOLUTION},
    "byte-order mark": lambda: {"attention.py": ACCENTED.encode("utf-8-sig")},
    "windows": lambda: {"attention.py": ACCENTED.replace("\n", "\r\n").encode("cp1252")},
    "utf-16": lambda: {"attention.py": ACCENTED.encode("utf-16")},
    "main guard": lambda: {"attention.py": f"{SOLUTION}\nif __name__ == '__main__':\n    1 / 0"},
    "prints": lambda: {"attention.py": f"{SOLUTION}\nprint('x' * 10**7)"},
    "colab script": lambda: {"attention.py": f"!pip install torch\n%cd /content\n{SOLUTION}"},
    "our notebook": lambda: {"attention.ipynb": notebook_of(ATTENTION, SOLUTION)},
    "notebook as .py": lambda: {"attention.py": notebook(*CELLS)},
    "large outputs": lambda: {"attention.ipynb": with_large_outputs()},
    "magics": lambda: {
        "Copy of attention.ipynb": notebook(
            "!pip install \\\n  torch\n%matplotlib inline\nfiles = !ls\ntorch.ones?",
            "%%bash\necho 'not python",
            *(f"%%time\n{cell}" for cell in CELLS),
            kernelspec={"name": "conda-env-nlp-py", "display_name": "NLP"},
        )
    },
    "duplicated cells": lambda: {
        "attention.ipynb": notebook("def causal_mask(length): return 0", *CELLS, *STUBS)
    },
    "helper": lambda: {"attention.py": f"from utils import *\n{HELPED}", "utils.py": TRIANGLE},
    "helper package": lambda: {
        "hw/attention.py": f"from mine import triangle\n{HELPED}",
        "hw/mine/__init__.py": "from .shapes import triangle",
        "hw/mine/shapes.py": TRIANGLE,
    },
    "helper from a cell": lambda: {
        "a.ipynb": notebook(
            f"%%writefile utils.py\n{TRIANGLE}", "from utils import triangle", HELPED
        )
    },
    "all in a helper": lambda: {"attention.py": "from work import *", "work.py": SOLUTION},
    "starter script": lambda: {"attention.py": STARTER, "mine.ipynb": notebook(*CELLS)},
    "starter notebook": lambda: {"attention.ipynb": notebook(*STUBS), "mine.py": SOLUTION},
    "own tests": lambda: {"attention.py": SOLUTION, "a_test.py": "from attention import *"},
}


@pytest.mark.parametrize("kind", CLEAN)
def test_an_untidy_file_scores_in_full_without_a_note(grade, kind):
    result = grade(CLEAN[kind]())
    assert (result.score, result.notes) == (100, ())


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("name = input('Name? ')", "EOFError"),
        ("import no_such_package", "ModuleNotFoundError"),
        ("while True: pass", "out of time"),
        ("import os; os._exit(1)", "ended the Python process"),
        ("raise SystemExit", "SystemExit"),
        ("assert causal_mask(2).all()", "AssertionError"),
        ("causal_mask = causal_mask(4)", "rebinds causal_mask"),
        ("import no_such_package, math", "cannot import no_such_package"),
    ],
)
def test_top_level_trouble_is_skipped_with_a_note(grade, line, reason):
    source = SOLUTION.replace("\ndef split_heads", f"\n{line}\ndef split_heads")
    result = grade(source)
    [note] = result.notes
    assert result.score == 100
    assert reason in note
    assert f"line {source.splitlines().index(line) + 1} " in note


def test_a_loop_at_the_top_of_a_helper_costs_nothing(grade):
    helper = f"while True: pass\n{TRIANGLE}"
    assert grade({"attention.py": f"from u import triangle\n{HELPED}", "u.py": helper}).score == 100


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (".tril()", ".tril("),
        (".tril()", ".tril())"),
        ("    return torch.ones(length", "      return torch.ones(length"),
        ("    return torch.ones(length", "\treturn torch.ones(length"),
        ('"length length"]:', '"length length"]'),
        ('[ True,  True]])\n    """', "[ True,  True]])"),
        (".tril()", ".tril() + 'open"),
    ],
)
def test_a_syntax_error_costs_only_its_function(grade, old, new):
    result = grade(SOLUTION.replace(old, new, 1))
    assert failing(result) == {"causal_mask": "crashed"}
    assert "syntax error" in result.notes[0]
    assert "causal_mask was skipped" in result.notes[0]


def test_the_file_with_more_work_is_graded_and_named(grade):
    partial = ATTENTION.solution.starter(["causal_mask"], ATTENTION.exercises)
    result = grade({"attention.py": partial, "attention.ipynb": notebook(*CELLS)})
    assert (result.file, result.score) == ("attention.ipynb", 100)
    assert "attention.ipynb was graded" in result.notes[0]


def test_the_script_wins_a_tie(grade):
    wrong = with_mistake("causal_mask", "inverted")
    result = grade({"attention.py": wrong, "attention.ipynb": notebook(*CELLS)})
    assert (result.file, result.score) == ("attention.py", 92 + 0.6 * 8)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("attention.py", "", "is empty"),
        ("attention.ipynb", notebook(*CELLS)[:900], "cut short"),
        ("attention.ipynb", "{}", "damaged"),
        ("attention.ipynb", "<!DOCTYPE html><html>", "web page"),
        ("attention.py", b"%PDF-1.7", "not Python"),
        ("attention.py", "x = 1\n" * 200_000, "more than 1 MB"),
        ("attention.py", "x = 1\n" * 4000, "statements"),
        ("attention.py", "x = (\n" * 100_000, "statements"),
        ("decoding.py", "def beam_search(): pass", "another assignment"),
    ],
    ids=lambda value: str(value)[:15],
)
def test_an_unusable_file_gets_a_reason(grade, name, data, cause):
    result = grade({name: data})
    assert (result.score, result.max_score, result.file) == (0, 100, None)
    assert name in result.notes[0]
    assert cause in result.notes[0]


PIECES = [
    "x = 1; y = 'é'; z = 3",
    "@staticmethod\ndef f(a):\n    return a",
    "class C:\n    x = '''\nat the margin\n'''",
    "if x:\n    y = 2\nelse:\n    y = 3",
    "t = (\n1,\n2)",
    "try:\n    import a\nexcept ImportError:\n    a = None",
    "# a comment\n",
]
BROKEN = ["def g(:\n    pass", "def g():\n    return (1", "def g():", "def g():\n    x = = 1"]


def trees(source):
    return [ast.dump(node) for node in ast.parse(source).body]


@given(
    st.lists(st.sampled_from(PIECES)), st.sampled_from(BROKEN), st.lists(st.sampled_from(PIECES))
)
def test_splitting_keeps_every_sound_statement_around_a_broken_one(before, broken, after):
    statements = split("\n".join([*before, broken, *after]), "f.py")
    sound = [statement.source for statement in statements if not statement.syntax_error]
    assert trees("\n".join(sound)) == trees("\n".join([*before, *after]))
    assert [statement.name for statement in statements if statement.syntax_error] == ["g"]


@given(st.text(alphabet="def f():\n\t '\"\\#@!%?=[]é\0\f", max_size=60))
def test_splitting_never_raises(text):
    assert all(1 <= each.line <= text.count("\n") + 1 for each in split(text, "f.py"))
