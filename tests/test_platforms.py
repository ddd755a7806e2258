"""The bundles, under stock Otter and in folders laid out as the platforms' own."""

import json
import os
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import pytest
import yaml

from headwork.course import find_course
from headwork.grading.grader import Grader
from headwork.intake.programs import Work, program_of
from headwork.platforms.bundle import IN_OTTER_ZIP, open_bundle
from headwork.platforms.gradescope import gradescope_results
from headwork.platforms.gradescope import main as gradescope_main
from headwork.platforms.prairielearn import main as prairielearn_main
from headwork.platforms.workdir import HANDED_IN, RESULT
from headwork.release.otter import autograder_zip
from headwork.release.prairielearn import question_files
from headwork.release.starter import notebook_of
from headwork.result import save_result
from headwork.sandbox.protections import missing

from support import (
    ATTENTION,
    LOOP,
    SOLUTION,
    edited,
    environment,
    grades,
    headwork,
    lay_out,
    quick_course,
    run,
    unzip,
    with_mistake,
)
from trespass import ALLOWED, SECRET, open_doors, public_folder, trespasser, untouched

SDPA = "scaled_dot_product_attention"
SOURCES = {
    "correct": SOLUTION,
    "partial": with_mistake(SDPA, "mask after the softmax"),
    "looping": edited(causal_mask=LOOP),
}
FILES = {f"{name}.py": source for name, source in SOURCES.items()}
FILES |= {f"{name}-notebook.ipynb": notebook_of(ATTENTION, s) for name, s in SOURCES.items()}


@pytest.fixture(scope="module")
def local(built, tmp_path_factory):
    """The class, and its scores from ``headwork grade --bundle``."""
    root = lay_out(tmp_path_factory.mktemp("local"), {f"class/{n}": s for n, s in FILES.items()})
    bundle = built / "autograder.zip"
    said = headwork("grade", "attention", "class", "--out", "out", "--bundle", bundle, cwd=root)
    assert "Seed 7" in said.stdout
    scores = {student: float(row["score"]) for student, row in grades(root / "out").items()}
    assert scores["correct"] == 100 > scores["looping"] == 92 > scores["partial"] > 70
    return root / "class", scores


@pytest.fixture
def bundles_here(launcher, monkeypatch):
    """A bundle that is called in this process grades in it too, with the shared fork server."""

    def grade_here(root, folder=HANDED_IN):
        save_result(open_bundle(root / "source" / IN_OTTER_ZIP).grade(root / folder), root / RESULT)

    for platform in ("otter", "gradescope"):
        monkeypatch.setattr(f"headwork.platforms.{platform}.grade_handed_in", grade_here)
    monkeypatch.setattr("headwork.platforms.bundle.Launcher", lambda _: launcher)
    monkeypatch.setattr(launcher, "close", lambda: None)


@pytest.fixture
def otter_run(built, bundles_here, tmp_path):
    """Two files go the whole way. For the rest, Otter runs in this process."""
    from otter.run import main

    otter, bundle = Path(sys.executable).with_name("otter"), built / "autograder.zip"

    def graded(file):
        if file.name in ("partial.py", "looping-notebook.ipynb"):
            run(otter, "run", "-a", bundle, "-o", tmp_path, file, cwd=tmp_path)
        else:
            main(str(file), autograder=str(bundle), output_dir=str(tmp_path))

    return graded


@pytest.mark.parametrize("file", FILES)
def test_stock_otter_run_gives_the_same_score(otter_run, local, tmp_path, file):
    folder, scores = local
    otter_run(folder / file)
    rows = json.loads((tmp_path / "results.json").read_text())["tests"]
    assert sum(row.get("score", 0) for row in rows) == pytest.approx(scores[Path(file).stem])
    assert sum(row.get("max_score", 0) for row in rows) == pytest.approx(100)


@pytest.fixture(scope="module")
def python(built, tmp_path_factory):
    """The bundle's own requirements, and no Headwork."""
    root = tmp_path_factory.mktemp("platform")
    source = unzip(built / "autograder.zip", root / "source")
    requirements = yaml.safe_load((source / "environment.yml").read_text())["dependencies"][-1]
    made = environment(root / "env", requirements["pip"])
    run(made, "-c", "import headwork", cwd=root, expect=1)
    return made


@pytest.fixture(scope="module")
def public():
    with public_folder() as folder:
        yield folder


@pytest.fixture(scope="module")
def gradescope(quick, python, public):
    root = public / "autograder"
    bundle = root.with_name("autograder.zip")
    bundle.write_bytes(autograder_zip(quick.assignment("attention"), 7, home=str(root)))
    unzip(bundle, root / "source")
    # The environment stands in for conda's, so there is nothing for mamba to activate.
    tools = lay_out(root.with_name("tools"), {"mamba": "#!/bin/sh\n"})
    (tools / "mamba").chmod(0o755)

    def submit(files, metadata="{}", here=False, **env):
        for left in set(root.iterdir()) - {root / "source"}:
            shutil.rmtree(left) if left.is_dir() else left.unlink()
        for folder in ("submission", "results"):
            (root / folder).mkdir()
        lay_out(root / "submission", files)
        (root / "submission_metadata.json").write_text(metadata)
        path = f"{python.parent}:{tools}:{os.environ['PATH']}"
        if here:
            gradescope_main(root)
        else:
            run("bash", root / "source/run_autograder", cwd=root, env={"PATH": path, **env})
        found = json.loads((root / "results/results.json").read_text())
        assert sum(row["max_score"] for row in found["tests"]) == pytest.approx(100)
        assert sum(row["score"] for row in found["tests"]) == pytest.approx(found["score"])
        assert (root / "results/results.pkl").stat().st_size  # which is what ``otter grade`` takes
        return found

    submit.root = root
    return submit


@pytest.mark.parametrize(
    ("files", "like"),
    [
        ({"attention.py": SOURCES["partial"], "otter.py": "1 / 0", ".OTTER_LOG": "x"}, "partial"),
        ({"a.ipynb": FILES["looping-notebook.ipynb"], "b.ipynb": "{}"}, "looping"),
        ({"hw 1/tests/attention.py": SOLUTION, "headwork_bundle/bundle.json": ""}, "correct"),
        ({"attention.ipynb": '{"cells": ['}, None),
    ],
    ids=["several scripts", "two notebooks and a loop", "a wrapper folder", "a corrupt notebook"],
)
@pytest.mark.usefixtures("bundles_here")
def test_run_autograder_takes_any_upload_and_empty_metadata(gradescope, local, files, like):
    """Only a script could get in the way of a new process's imports, so only those go that way."""
    here = not any(name.endswith(".py") for name in files)
    assert gradescope(files, metadata="", here=here)["score"] == local[1].get(like, 0)


@pytest.mark.parametrize("without", ["", "landlock"])
def test_a_bundle_confines(gradescope, without):
    if without and os.geteuid() != 0:
        pytest.skip("only root can change user")
    course = gradescope.root / "source/files/headwork_bundle/course"
    secrets = [
        course / "solutions/01_attention" / name for name in ("attention.py", "test_hidden.py")
    ]
    secrets.append(gradescope.root / "submission_metadata.json")
    with public_folder() as outside, trespasser(outside, secrets) as source:
        found = gradescope({"attention.py": source}, HEADWORK_WITHOUT=without, **SECRET)
        assert untouched(outside)
    assert missing(found["extra_data"]["protections"]) == []
    ours = json.loads((gradescope.root / "results/headwork.json").read_text())
    assert (found["score"], open_doors(ours["printed"])) == (100, ALLOWED)


def test_nothing_from_a_hidden_test_shows_early(quick, launcher):
    grader = Grader(quick.assignment("attention"), 7, launcher)
    for cases in grader.cases.values():  # so that only hidden tests catch the overflow
        cases[:] = [replace(c, hidden=c.hidden or "extreme_scores" in c.name) for c in cases]
    hoarder = """SEEN = globals().setdefault("SEEN", [])
    SEEN.append(args[0])
    print(SEEN)
    raise ValueError(SEEN)"""
    source = edited(with_mistake(SDPA, "softmax overflows"), causal_mask=hoarder)
    result = grader.grade(Work(program_of(source, "attention.py")), "x")
    found = gradescope_results(result, "after_due_date")
    early, late = (
        json.dumps([row for row in found["tests"] if row["visibility"] == visibility])
        for visibility in ("visible", "after_due_date")
    )
    for secret in ("Any length works", "overflow", "10,000"):
        assert secret in late
        assert secret not in early + found["output"]
    assert re.search(r"ValueError: \[\d+(, \d+)+\]", late)
    assert set(re.findall(r"\[\d+(,?)[\d, ]*\]", early)) == {""}  # only the one public length


@pytest.mark.usefixtures("bundles_here")
def test_prairielearn(built, python, local, tmp_path):
    question = built / "prairielearn"
    options = json.loads((question / "info.json").read_text())["externalGradingOptions"]
    assert options["entrypoint"] == "python /grade/tests/run.py"
    assert (question / "clientFilesQuestion/student.zip").exists()
    shutil.copytree(question / "tests", tmp_path / "tests")

    def submit(source, here=False):
        lay_out(tmp_path, {"student/attention.py": source})
        prairielearn_main(tmp_path) if here else run(python, tmp_path / "tests/run.py", cwd="/")
        return json.loads((tmp_path / "results/results.json").read_text())

    found = submit(SOURCES["partial"])
    assert found["gradable"]
    assert 100 * found["score"] == pytest.approx(local[1]["partial"])
    assert sum(test["max_points"] for test in found["tests"]) == pytest.approx(100)
    assert submit("", here=True)["gradable"] is False


def test_prairielearn_gets_its_platform_and_its_limits(built):
    question = built / "prairielearn"
    options = json.loads((question / "info.json").read_text())["externalGradingOptions"]
    assert 480 + 60 <= options["timeout"] <= 600
    assert "\nFROM --platform=linux/amd64 " in (question / "image/Dockerfile").read_text()
    assert "5 MB" in (question / "question.html").read_text()


def test_prairielearns_timeout_follows_a_longer_deadline(tmp_path):
    manifest = quick_course(tmp_path).root / "assignments/01_attention/assignment.toml"
    manifest.write_text(
        manifest.read_text().replace("[limits]", "[limits]\ndeadline_seconds = 900")
    )
    files = question_files(find_course(tmp_path).assignment("attention"), 7, b"", "image", uuid4())
    assert json.loads(files["info.json"])["externalGradingOptions"]["timeout"] == 990


def test_setup_installs_the_pins_and_nothing_after_them(built, tmp_path):
    source = unzip(built / "autograder.zip", tmp_path)
    run("bash", "-n", source / "setup.sh")
    script = (source / "setup.sh").read_text()
    assert re.findall(r"(?m)^mamba (\w+)", script) == ["env", "shell", "run"]
    assert not re.search("nb_conda_kernels|playwright|chromium", script)
    pins = yaml.safe_load((source / "environment.yml").read_text())["dependencies"][-1]["pip"]
    assert {"landlockpy==0.2.0", "seccompy==0.2.0"} <= set(pins)
