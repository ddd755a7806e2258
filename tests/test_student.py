"""A student's whole path, from ``student.zip`` and its own requirements alone."""

import json
import queue
import re
import shutil
import signal
import subprocess
import threading
import zipfile

import nbformat
import pytest
from nbclient import NotebookClient

from headwork.release.starter import notebook_of

from support import (
    ATTENTION,
    LOOP,
    SOLUTION,
    edited,
    environment,
    grades,
    lay_out,
    run,
    start,
    unzip,
    with_mistake,
)

SDPA = "scaled_dot_product_attention"
# Runs in every Python of the student's environment, the checker's own children included.
AS_ON_WINDOWS = """\
import os, sys
del os.fork, os.killpg
class Refuse:
    def find_spec(self, name, path=None, target=None):
        if name not in ("resource", "fcntl", "termios", "pwd", "grp", "pty"):
            return None
        frame = sys._getframe(1)
        while "importlib" in frame.f_code.co_filename:
            frame = frame.f_back
        if frame.f_globals["__name__"].startswith("headwork"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Refuse())
"""


@pytest.fixture(scope="module")
def python(built, tmp_path_factory):
    """No Headwork, Otter, Landlock, fork or Unix-only module. Jupyter is the student's own."""
    root = tmp_path_factory.mktemp("student")
    with zipfile.ZipFile(built / "student.zip") as release:
        requirements = release.read("requirements.txt").decode().splitlines()
    made = environment(root, [*requirements, "ipykernel"])
    packages = next(root.glob("lib/*/site-packages"))
    assert not [
        p for p in packages.iterdir() if re.match("otter|landlock|seccomp|headwork", p.name)
    ]
    lay_out(packages, {"as_on_windows.py": AS_ON_WINDOWS, "a.pth": "import as_on_windows"})
    return made


@pytest.fixture
def folder(built, tmp_path):
    return unzip(built / "student.zip", tmp_path / "my course")


@pytest.fixture
def student(python, folder):
    return lambda *words, **options: run(python, "-m", *words, cwd=folder, **options).stdout


def test_the_release_holds_no_secret(folder):
    names = {path.name for path in folder.rglob("*")}
    assert not names & {
        "test_hidden.py",
        "causal_mask.toml",
        "alternatives",
        "builtin",
        "picture.py",
        "audit",
    }
    everything = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    for secret in (b".tril()", b"masked_fill(~mask", b"test_a_tiny_weight", b"BEGIN SOLUTION"):
        assert secret not in everything


def test_the_handout_opens_offline(folder):
    page = (folder / "handout.html").read_text(encoding="utf-8")
    assert "<mfrac>" in page
    assert "$$" not in page
    assert [source[:15] for source in re.findall(r'(?:src|href)="([^"]*)', page)] == [
        "data:image/png;"
    ]


def test_the_starter_is_not_started(student):
    said = student("headwork", "check", expect=1)
    assert said.count("not started") == 7
    assert "Next: attention.py:" in said
    assert "44 failed" in student("pytest", "-q", expect=1)


def test_the_solution_passes_both_ways(student, folder):
    lay_out(folder, {"attention.py": SOLUTION})
    said = student("headwork", "check")
    assert "7 of 7 exercises pass" in said
    assert "Only the public tests ran" in said
    assert "44 passed" in student("pytest", "-q")


def test_feedback_names_the_mistake_and_survives_a_loop(student, folder):
    source = with_mistake(SDPA, "softmax over the queries")
    source = edited(source, causal_mask=LOOP, sinusoidal_positions="print('got', len(args))")
    lay_out(folder, {"attention.py": source})
    said = student("headwork", "check", expect=1)
    assert "Which axis holds the keys?" in said
    assert f"MultiHeadAttention   waits for {SDPA}" in said
    assert "causal_mask   out of time" in said
    assert "│ got 2" in said
    said = student("pytest", "-q", "--timeout", "4", "-k", "sum_to_one or past", expect=1)
    assert "Which axis holds the keys?" in said
    assert "Timeout" in said


def test_one_exercise_and_a_breakpoint(student, folder):
    source = SOLUTION.replace("    is_real = ", "    breakpoint()\n    is_real = ")
    lay_out(folder, {"attention.py": edited(source, causal_mask="return None")})
    said = student("headwork", "check", "padding_mask", input="p pad_id + 4242\n" + "c\n" * 9)
    assert "4242" in said
    assert "-> is_real = " in said or "-> breakpoint()" in said
    assert "1 of 1 exercises pass" in said


def test_hints_come_one_at_a_time(student):
    first, second, third, again = (student("headwork", "hint", "split_heads") for _ in range(4))
    assert [said.count("Hint ") for said in (first, second, third)] == [1, 2, 3]
    assert again == third


def test_pack_adds_the_helpers_and_grades_in_full(student, folder, command, tmp_path):
    files = {
        "attention.py": "import shapes\n" + edited(causal_mask="return shapes.triangle(*args)"),
        "shapes.py": "import torch\ndef triangle(n): return torch.ones(n, n).tril() > 0",
        "unused.py": "",
    }
    lay_out(folder, files)
    packed = folder / "attention-submission.zip"
    assert f"Upload {packed}" in student("headwork", "pack")
    assert zipfile.ZipFile(packed).namelist() == ["attention.py", "shapes.py"]
    packed.unlink()
    lay_out(folder, {"__MACOSX/._attention.py": "", ".venv/lib/x.py": ""})
    whole = shutil.make_archive(tmp_path / "whole", "zip", tmp_path, folder.name)
    command("grade", "attention", whole, "--out", tmp_path / "out")
    [row] = grades(tmp_path / "out").values()
    assert (row["score"], row["notes"]) == ("100", "")


def test_watch_gives_a_verdict_at_each_save(python, folder):
    command = [python, "-m", "headwork", "check", "--watch"]
    with start(*command, cwd=folder, stdout=subprocess.PIPE, encoding="utf-8") as watch:
        lines = queue.Queue()
        threading.Thread(target=lambda: [*map(lines.put, watch.stdout)], daemon=True).start()

        def verdict():
            return "".join(
                iter(lambda: lines.get(timeout=200), "Watching for saves. Ctrl-C stops.\n")
            )

        try:
            assert "0 of 7" in verdict()
            for source, words in (
                (SOLUTION, "7 of 7"),
                (edited(causal_mask="1 +"), "syntax error"),
            ):
                lay_out(folder, {".saving": source})
                (folder / ".saving").replace(folder / "attention.py")
                assert words in verdict()
        finally:
            watch.send_signal(signal.SIGINT)
    assert watch.returncode == 0


def test_the_notebook_needs_only_the_students_requirements(python, folder, tmp_path, monkeypatch):
    spec = {"argv": [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]}
    lay_out(tmp_path, {"kernels/student/kernel.json": json.dumps(spec | {"display_name": "s"})})
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    lay_out(folder, {"attention.ipynb": notebook_of(ATTENTION, SOLUTION)})
    notebook = nbformat.read(folder / "attention.ipynb", 4)
    # Without fork each check starts a process; test_notebook.py runs the other cells.
    notebook.cells = [c for c in notebook.cells if not c.source.startswith(("check(", "hint("))]
    resources = {"metadata": {"path": folder}}
    NotebookClient(
        notebook, kernel_name="student", startup_timeout=200, resources=resources
    ).execute()
    packed, lab = (c.outputs[0].data["text/plain"] for c in notebook.cells if c.get("outputs"))
    assert "7 of 7" in packed
    assert "It holds attention.ipynb." in packed
    assert "%pip install matplotlib transformers" in lab
