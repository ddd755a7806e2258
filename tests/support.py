"""What the kit's tests share."""

import contextlib
import csv
import importlib.metadata
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile
from pathlib import Path

import nbformat
import pytest
from packaging.requirements import Requirement

from headwork.course import Solution, find_course, load_mistakes
from headwork.release.scaffold import copy_course
from headwork.result import load_result
from headwork.sandbox.probes import reference_module

ROOT = Path(__file__).parents[1]
COURSE = find_course(ROOT)


def reference(name):
    """An assignment's solution, as a module."""
    return reference_module(COURSE.assignment(name).solution.source)


def run(*command, cwd=None, env=None, expect=0, **options):
    done = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        encoding="utf-8",
        **options,
    )
    assert expect is None or done.returncode == expect, done.stdout + done.stderr
    return done


def headwork(*arguments, **options):
    return run(sys.executable, "-m", "headwork", *arguments, **options)


def start(*command, **options):
    """A process that Ctrl-C reaches, even when these tests run in a shell's background."""
    return subprocess.Popen(
        [str(part) for part in command],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    )


def run_lab(name, out, *options):
    """Run a lab on the reference in this process, and return its figures."""
    from headwork.cli import build_app

    arguments = ["lab", name, "--file", COURSE.assignment(name).solution_path, "--out", out]
    build_app()([str(part) for part in (*arguments, *options)], standalone_mode=False)
    return json.loads((out / "figures.json").read_text(encoding="utf-8"))


def pretrained(loader, name, **options):
    """A model from the hub. The test is skipped only when the hub is out of reach.

    A wrong name, a damaged file and a full disk are ``OSError`` too, so we ask the hub itself.
    """
    import requests
    from huggingface_hub import constants, hf_hub_url

    try:
        return loader.from_pretrained(name, **options)
    except Exception:
        if constants.HF_HUB_OFFLINE:
            pytest.skip(f"{name} is not in the cache, and HF_HUB_OFFLINE is set")
        try:
            status = requests.head(hf_hub_url(name, "config.json"), timeout=10).status_code
        except (requests.ConnectionError, requests.Timeout) as error:
            pytest.skip(f"the hub is out of reach ({type(error).__name__})")
        if status == 429 or status >= 500:
            pytest.skip(f"the hub is out of service (status {status})")
        raise


@contextlib.contextmanager
def browser_page():
    from playwright.sync_api import sync_playwright

    browsers = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (browser := next(browsers, None)):
        assert not os.environ.get("CI"), "CI must have a browser"
        pytest.skip("no Chromium on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=browser, args=quiet).new_page()


ATTENTION = COURSE.assignment("attention")
SOLUTION = ATTENTION.solution.source
LOOP = (
    "while True:\n        try:\n            pass\n        except BaseException:\n            pass"
)


def edited(source=SOLUTION, **bodies):
    """The source with these functions' bodies replaced."""
    for name, body in bodies.items():
        solution = Solution(source, ATTENTION.solution_path)
        source = solution.replacing(name, f"def {name}(*args, **kwargs):\n    {body}\n")
    return source


def with_mistake(exercise, name, source=SOLUTION):
    [mistake] = [
        m for m in load_mistakes(ATTENTION).mistakes if (m.exercise, m.name) == (exercise, name)
    ]
    return mistake.apply(Solution(source, ATTENTION.solution_path))


def notebook(*cells, **metadata):
    made = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    made.metadata.update(metadata)
    return nbformat.writes(made)


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def lay_out(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(as_bytes(data))
    return root


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tar_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(as_bytes(data))
            archive.addfile(member, io.BytesIO(as_bytes(data)))
    return buffer.getvalue()


def workbook_of(*sheets):
    """An .xlsx file with these rows on each sheet."""
    import openpyxl

    book, buffer = openpyxl.Workbook(write_only=True), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def unzip(archive, folder):
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder)
    return folder


def grades(out):
    with open(out / "grades.csv", encoding="utf-8", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def results(out):
    found = [load_result(path) for path in (out / "results").glob("*.json")]
    return {result.student: result for result in found}


def failing(result):
    return {each.name: each.status for each in result.exercises if not each.passed}


def quick_course(root):
    """A copy of the attention assignment whose time limits are short, for tests of loops."""
    copy_course(COURSE, ["attention"], root)
    manifest = root / "assignments/01_attention/assignment.toml"
    text = re.sub(r"cpu_seconds = \d+", "cpu_seconds = 1.5", manifest.read_text())
    manifest.write_text(text.replace("[limits]", "[limits]\nstatement_seconds = 0.5"))
    return find_course(root)


def environment(root, requirements):
    """A new virtual environment with only these requirements, linked from the present one."""
    venv.create(root, symlinks=True)
    target = Path(sysconfig.get_path("purelib", vars={"base": root}))
    lines = [line for line in requirements if not line.startswith("-")]
    pending, done = list(map(Requirement, lines)), set()
    while pending:
        wanted = pending.pop()
        found = importlib.metadata.distribution(wanted.name)
        assert wanted.specifier.contains(found.version, prereleases=True), wanted
        for extra in {"", *wanted.extras} - {e for name, e in done if name == found.name}:
            done.add((found.name, extra))
            needs = map(Requirement, found.requires or ())
            pending += [n for n in needs if not n.marker or n.marker.evaluate({"extra": extra})]
    for name in {name for name, _ in done}:
        found = importlib.metadata.distribution(name)
        files = (row[0] for row in csv.reader(found.read_text("RECORD").splitlines()))
        for top in {file.partition("/")[0] for file in files} - {"..", "__pycache__"}:
            source = found.locate_file(top)
            if source.is_dir():
                shutil.copytree(
                    source, target / top, ignore=_headers, copy_function=_link, dirs_exist_ok=True
                )
            else:
                _link(source, target / top)
    return root / "bin" / "python"


def _headers(folder, names):
    """Half of torch's files are for compiling C++."""
    return ["include"] if Path(folder).name == "torch" else []


def _link(source, target):
    try:
        os.link(source, target)
    except FileExistsError:
        pass
    except OSError:  # another file system
        shutil.copy2(source, target)
