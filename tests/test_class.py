"""``headwork grade`` on a class, as a TA runs it."""

import contextlib
import itertools
import shutil
import signal
import sys
import time

import psutil
import pytest

from headwork.audit.samples import generated_submissions

from support import (
    ATTENTION,
    SOLUTION,
    browser_page,
    edited,
    grades,
    headwork,
    lay_out,
    results,
    start,
    with_mistake,
    zip_of,
)

MARKUP = "<img src=x onerror=\"document.title='hacked'\"></pre></script>"
ODD = SOLUTION.replace("math.sqrt(d_key)", "7.3")
DOWNLOAD = {
    "alpha_1_10_attention.py": SOLUTION,
    "beta_LATE_2_11_attention.py": with_mistake("causal_mask", "inverted"),
    "beta_3_12_attention.py": with_mistake("causal_mask", "inverted") + "\n",
    "gamma_4_13_attention.py": ODD,
    "delta_5_14_attention.py": ODD + "\n",
    "<b>echo_6_15_attention.py": edited(
        causal_mask=f"print({MARKUP!r}); raise Exception({MARKUP!r})"
    ),
    "foxtrot_7_link.html": "",
}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    root = lay_out(
        tmp_path_factory.mktemp("class"),
        {
            "submissions.zip": zip_of(DOWNLOAD),
            "overrides.csv": "student;points;comment\n2;-2,5;One day <late>\n",
            "book.csv": "Student,ID,Attention (9)\nPoints Possible,,100\nBeta,2,\nGolf,8,\n",
        },
    )
    options = "--overrides", "overrides.csv", "--gradebook", "book.csv"
    done = headwork("grade", "attention", "submissions.zip", "--out", "out", *options, cwd=root)
    return root, done.stdout


def test_the_grades_the_gradebook_and_the_feedback(graded):
    root, said = graded
    rows = grades(root / "out")
    assert "Canvas export: 7 students" in said
    assert "Golf (8)" in said
    assert [rows[k]["score"] for k in ("alpha", "beta (2)", "beta (3)", "foxtrot")] == [
        "100",
        "94.3",
        "96.8",
        "0",
    ]
    assert (rows["beta (2)"]["late"], rows["beta (2)"]["causal_mask"]) == ("yes", "4.8")
    assert "link.html" in rows["foxtrot"]["notes"]
    assert "Beta,2,94.3" in (root / "out/gradebook.csv").read_text()
    page = (root / "out/feedback/beta_2.html").read_text(encoding="utf-8")
    assert "One day &lt;late&gt;" in page
    assert "marks the future" in page
    assert "beta (3)" not in page


def test_only_what_changed_is_regraded_and_overrides_survive(graded, command, tmp_path):
    root = shutil.copytree(graded[0], tmp_path, dirs_exist_ok=True)
    again = "grade", "attention", "submissions.zip", "--out", "out"
    assert "0 graded, 7 unchanged" in command(*again)
    changed = DOWNLOAD | {"beta_LATE_2_11_attention.py": SOLUTION}
    del changed["delta_5_14_attention.py"]
    lay_out(root, {"submissions.zip": zip_of(changed)})
    assert "1 graded, 5 unchanged" in command(*again)
    assert grades(root / "out")["beta (2)"]["score"] == "97.5"
    assert "delta" not in results(root / "out")
    assert (root / "out/set-aside/results/delta.json").exists()
    assert "6 graded" in command(*again, "--seed", "3")


def test_the_report_in_a_browser(graded):
    with browser_page() as page:
        requested, errors = [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", errors.append)
        page.goto((graded[0] / "out/report.html").as_uri())
        assert "2 students" in page.inner_text("#mistakes tr")
        assert page.locator("#unrecognised a").all_text_contents() == ["delta", "gamma"]
        page.click("#class th button >> text=Score")
        assert page.inner_text("#class tbody tr a") == "foxtrot"
        page.fill("#search", "ECHO")
        assert page.locator("#class tbody tr:visible").count() == 1
        page.click("#class tbody tr:visible a")
        shown = page.inner_text(".student:target")
        assert "<b>echo" in shown
        assert f"Exception: {MARKUP}" in shown
        assert "def padding_mask" in shown
        assert page.locator("img").count() == 0
        assert (page.title(), len(requested), errors) == ("Attention: class report", 1, [])


def test_a_stopped_run_resumes_and_scores_do_not_depend_on_jobs(command, tmp_path):
    sources = itertools.islice(generated_submissions(ATTENTION), 10)
    folder = lay_out(tmp_path / "class", {f"s{n}.py": s for n, s in enumerate(sources)})
    out, words = tmp_path / "out", ["grade", "attention", str(folder), "--seed", "5", "--out"]
    for stop in (signal.SIGKILL, signal.SIGINT):
        wanted = len(results(out)) + 2
        run = start(sys.executable, "-m", "headwork", *words, out, "--jobs", "2")
        while len(results(out)) < wanted and run.poll() is None:
            time.sleep(0.02)
        family = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(stop)
        assert run.wait() != 0
        deadline = time.monotonic() + 60
        while any(map(running, family)) and time.monotonic() < deadline:
            time.sleep(0.1)
        assert not any(map(running, family))
    done = len(results(out))
    assert f"{10 - done} graded, {done} unchanged" in command(*words, out, "--jobs", "3")
    command(*words, tmp_path / "whole", "--jobs", "1")
    assert results(out) == results(tmp_path / "whole")


def running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
