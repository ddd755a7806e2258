"""``check()`` and its fellows in a real kernel, with the notebook saved beside it."""

import contextlib
import os
import zipfile

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

from headwork.cli import build_app
from headwork.release.starter import SET_UP, notebook_of
from headwork.student.check import Checker
from headwork.student.pack import unsaved_warnings

from support import ATTENTION, SOLUTION, lay_out, notebook, unzip

SDPA, MHA = "scaled_dot_product_attention", "MultiHeadAttention"
IMPORTS = "import math\nimport torch\nfrom torch import nn"
MASK = "def causal_mask(length):\n    return torch.ones(length, length, dtype=torch.bool).tril()"
WRONG = MASK.replace("tril", "triu")
STUB = "def causal_mask(length):\n    raise NotImplementedError"
CHECK = 'check("causal_mask")'


def code_cells(source):
    cells = nbformat.reads(notebook_of(ATTENTION, source), 4).cells
    return [cell.source for cell in cells if cell.cell_type == "code"]


SOLVED = [
    c for c in code_cells(SOLUTION)[1:] if not c.startswith(("check(", "hint(", "pack(", "lab("))
]


class Kernel:
    def __init__(self, client, folder):
        self.client, self.folder = client, folder
        self.shown = []

    def run(self, *cells):
        """The text that the last cell shows. ``shown`` has its outputs in every format."""
        for cell in cells:
            messages = []
            self.client.execute_interactive(cell, output_hook=messages.append, timeout=300)
        contents = [message["content"] for message in messages]
        self.shown = [content["data"] for content in contents if "data" in content]
        texts = [c.get("text") or c.get("evalue") or "" for c in contents]
        return " ".join("".join([*texts, *(d["text/plain"] for d in self.shown)]).split())

    def save(self, *cells, name="attention.ipynb"):
        lay_out(self.folder, {name: notebook(SET_UP, *cells, "check()", "pack()")})

    def restart(self):
        """Forgets the names and the history, and spares us importing torch again."""
        self.run("get_ipython().reset(new_session=True)", SET_UP)


@pytest.fixture(scope="module")
def started(built, tmp_path_factory):
    folder = unzip(built / "student.zip", tmp_path_factory.mktemp("my course"))
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env |= {"IPYTHONDIR": str(folder / ".ipython"), "OMP_NUM_THREADS": "2"}
    env |= {"JPY_SESSION_NAME": str(folder / "attention.ipynb")}
    manager, client = start_new_kernel(startup_timeout=200, cwd=folder, env=env)
    yield Kernel(client, folder)
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def kernel(started):
    for old in (*started.folder.glob("*.ipynb"), *started.folder.glob(".headwork/*")):
        old.unlink()
    started.restart()
    return started


def test_the_starter_runs_from_top_to_bottom(kernel):
    lay_out(kernel.folder, {"attention.ipynb": notebook_of(ATTENTION, ATTENTION.starter)})
    said = {cell.split()[0]: kernel.run(cell) for cell in code_cells(ATTENTION.starter)}
    assert all("not started" in said[f'check("{name}")'] for name in ATTENTION.exercises)
    assert "0 of 7" in said["check()"]
    assert "padding_mask Hint 1 of 3" in said["hint()"]
    assert "Not passing yet" in said["pack()"]
    assert "first finish padding_mask" in said["lab()"]
    assert not any("!" in text for text in said.values())


def test_saved_work_passes_and_packs(kernel, grade):
    kernel.save(*SOLVED)
    said = kernel.run(*SOLVED, "pack()")
    assert said.startswith("attention.ipynb public tests: 7 of 7")
    with zipfile.ZipFile(kernel.folder / "attention-submission.zip") as packed:
        result = grade({name: packed.read(name) for name in packed.namelist()})
    assert (result.score, result.notes) == (100, ())


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        ([WRONG], "an edit that was not run: causal_mask (code cell 3)"),
        ([], "in no saved cell: causal_mask"),
        ([STUB], "Not saved since you ran it: causal_mask (code cell 3)"),
        ([MASK, "1", WRONG], "from code cell 3, but code cell 5 sets it again"),
    ],
    ids=["an edit not run", "a deleted cell", "not saved", "an old draft further down"],
)
def test_a_saved_file_that_fails_is_named_first(kernel, saved, words):
    kernel.save(IMPORTS, *saved, "def padding_mask(): raise NotImplementedError")
    said = kernel.run(IMPORTS, MASK, CHECK)
    assert said.startswith(
        "! This kernel and the saved attention.ipynb differ: 1 of 1 pass here, and 0"
    )
    assert words in said
    assert "not started" not in said


def test_a_difference_that_no_public_test_shows_is_named(kernel):
    uses = MASK.replace("tril()", "tril(0 if length < LIMIT else 1)")
    kernel.save(IMPORTS, "LIMIT = 900", f"# tidied\n{uses}  # done")
    said = kernel.run(IMPORTS, "LIMIT = 9000", uses, CHECK)
    assert "not run: LIMIT (code cell 3). " in said


def test_an_answer_turned_into_markdown_counts(kernel):
    made = nbformat.reads(notebook(IMPORTS), 4)
    made.cells.append(nbformat.v4.new_markdown_cell(MASK))
    lay_out(kernel.folder, {"attention.ipynb": nbformat.writes(made)})
    said = kernel.run(IMPORTS, MASK, CHECK)
    assert said.startswith("attention.ipynb public tests: 1 of 1")
    assert "markdown cell 1 is not code" in said


def test_later_cells_that_rebind_names_cost_nothing(kernel):
    scratch = ["math = 1", f"{MHA} = {MHA}(4, 2)", f"from torch.nn.functional import {SDPA}"]
    kernel.save(*SOLVED, *scratch, "torch = 2")
    said = kernel.run(*SOLVED, "check()")
    assert "7 of 7 exercises pass" in said
    assert all(f"rebinds {name}," in said for name in ("math", "torch", MHA, SDPA))
    said = kernel.run(*scratch, "torch = 2", CHECK)
    assert "0 of 1 pass here, and 1 of 1 there" in said
    assert f"code cell {len(SOLVED) + 5}, line 1 rebinds torch" in said


def test_a_forbidden_call_under_an_alias_is_caught(kernel):
    alias = f"from torch.nn.functional import {SDPA} as fast"
    cells = IMPORTS, alias, MASK.replace("    return", "    fast(*torch.ones(3, 1, 1))\n    return")
    kernel.save(*cells)
    said = kernel.run(*cells, CHECK)
    assert "Passing only in this kernel: causal_mask (code cell 4)" in said
    assert "0 of 1 exercises pass ✗ causal_mask forbidden call" in said


def test_a_raise_left_in_is_named_before_it_is_saved(kernel):
    kernel.save(IMPORTS, STUB)
    said = kernel.run(IMPORTS, f"{STUB}\n{MASK.partition(chr(10))[2]}", CHECK)
    assert "NotImplementedError on line 2" in said
    assert "not started" not in said


def test_after_a_restart_it_says_to_run_the_cells(kernel):
    kernel.save(IMPORTS, MASK)
    said = kernel.run(CHECK)
    assert "causal_mask (code cell 3), torch (code cell 2). Run the cells" in said
    assert "not started" not in said


def test_save_as_is_followed(kernel):
    kernel.save(IMPORTS, STUB)
    os.utime(kernel.folder / "attention.ipynb", (0, 0))
    kernel.save(IMPORTS, MASK, name="mine.ipynb")
    assert kernel.run(IMPORTS, MASK, CHECK).startswith("mine.ipynb public tests: 1 of 1")


def test_on_colab_the_cells_that_were_run_stand_in(kernel, grade):
    kernel.save(IMPORTS, STUB)  # as student.zip leaves it
    kernel.run("import sys; sys.modules['google.colab'] = sys")
    try:
        assert "run the cells" in kernel.run(CHECK)
        said = kernel.run(
            "import trch", IMPORTS, "def causal_mask(:", WRONG, MASK, "1 / 0", "pack()"
        )
    finally:
        kernel.run("del sys.modules['google.colab']")
    assert said.startswith("! The saved notebook cannot be found")
    assert "1 of 7" in said
    with zipfile.ZipFile(kernel.folder / "attention-submission.zip") as packed:
        result = grade({name: packed.read(name) for name in packed.namelist()})
    assert (result.score, result.notes) == (8, ())


def test_pack_warns_of_unsaved_work_here_and_in_a_terminal(kernel):
    kernel.save(IMPORTS, WRONG)
    said = kernel.run(IMPORTS, WRONG, MASK, "pack()")
    assert "Not saved since you ran it: causal_mask" in said
    assert "Not passing yet: padding_mask, causal_mask" in said
    assert list(unsaved_warnings(kernel.folder, [])) == [
        "attention.ipynb has unsaved work on causal_mask; save it, and pack again."
    ]
    kernel.save(IMPORTS, MASK)
    [warning] = unsaved_warnings(kernel.folder, ["attention.ipynb"])
    assert "was last saved on" in warning


def test_check_leaves_torch_and_the_random_state_alone(kernel):
    settings = (
        "import random, numpy\n"
        "torch.set_default_dtype(torch.float64); torch.set_default_device('meta')\n"
        "torch.set_grad_enabled(False); torch.set_num_threads(2); torch.manual_seed(5)"
    )
    state = (
        "print(torch.get_default_dtype(), torch.ones(1).device, torch.is_grad_enabled(), "
        "torch.get_num_threads(), hash(random.getstate()), numpy.random.get_state()[1].sum(), "
        "hash(tuple(torch.get_rng_state().tolist())))"
    )
    kernel.save(*SOLVED, settings)
    try:
        before = kernel.run(*SOLVED, settings, state)
        assert kernel.run("check()").startswith("attention.ipynb public tests: 7 of 7")
        assert kernel.run(state) == before
        assert before.startswith("torch.float64 meta False 2")
    finally:
        kernel.run(
            "torch.set_default_dtype(torch.float32); torch.set_default_device(None)\n"
            "torch.set_grad_enabled(True)"
        )


def test_output_wraps_follows_the_theme_and_stays_text(kernel):
    cells = IMPORTS, "def causal_mask(length):\n    raise ValueError('<b>bold</b>')"
    kernel.save(*cells)
    kernel.run(*cells, CHECK)
    [page] = (data["text/html"] for data in kernel.shown)
    assert "white-space:pre-wrap" in page
    assert page.count("color:") == page.count("currentColor") > 0
    assert "&lt;b&gt;bold" in page
    assert "<b>" not in page


def test_a_bare_hint_takes_the_first_failing_exercise(kernel, capsys, monkeypatch, launcher):
    kernel.save(IMPORTS, WRONG)
    assert kernel.run(IMPORTS, WRONG, "hint()").startswith("causal_mask Hint 1 of 3")
    assert "did you mean causal_mask?" in kernel.run('hint("casual_mask")')
    monkeypatch.chdir(kernel.folder)
    # With the tests' own launcher, which has imported torch already.
    monkeypatch.setattr(
        "headwork.cli.student._checker",
        lambda workspace, debug: contextlib.nullcontext(Checker(workspace.assignment, launcher)),
    )
    build_app()(["hint"], standalone_mode=False)
    assert "Hint 2 of 3: The True entries" in capsys.readouterr().out


def test_the_labs_pictures_are_inline(kernel):
    drawing = (
        "NEEDS = ['causal_mask']\nfrom matplotlib.figure import Figure\ndef run(lab):\n"
        "    lab.say(str(lab.impl.causal_mask(2).sum()))\n    lab.save_figure('a.png', Figure())"
    )
    real = (kernel.folder / "lab.py").read_bytes()
    lay_out(kernel.folder, {"lab.py": drawing})
    try:
        assert "tensor(3) Saved" in kernel.run(IMPORTS, MASK, "lab()")
    finally:
        lay_out(kernel.folder, {"lab.py": real})
    assert ["image/png" in data for data in kernel.shown] == [True]


def test_outside_the_folder_it_says_where_to_open_the_notebook(kernel):
    hidden = "import importlib.util as u; real, u.find_spec = u.find_spec, lambda name: None"
    said = kernel.run(hidden, SET_UP)
    kernel.run("u.find_spec = real")
    assert "Open the notebook in the folder where you unpacked student.zip" in said
