"""What people see: the feedback page, the class report, the handout and a student's own check."""

import ast
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from rich.cells import cell_len
from rich.style import Style

from headwork.release.handout import handout_page, read_handout
from headwork.reports.listing import file_blocks
from headwork.reports.overview import overview_of
from headwork.reports.pages import render, render_to
from headwork.reports.scoresheet import sum_of
from headwork.reports.terminal import check_report, slips_report
from headwork.reports.wording import as_text, complaints, next_step, slip_text
from headwork.reports.wrapping import wrapped_evidence
from headwork.result import Clue, Credit, Excerpt, ExerciseResult, Result, Slip, Status, Verdict

from support import COURSE, browser_page

LONG = "W" * 400
MARKUP = "<img src=x></pre></script>"
CALL = f"norm(tensor([{[1.5] * 30}]), eps=0.0)"
SOURCE = "def norm(x, eps):\n\n    scale = x.pow(2).sum(0)\n    return x / scale"
SLIP = Slip(line=31, cell=None, file="a.py", source="    scale = x.pow(2).sum(0)", kind="an axis")
GAP = replace(SLIP, line=32, source="    return x / scale", kind="a forgotten step", missing=True)
CODE = "# ======== a.py\n" + "\n" * 28 + SOURCE


def failure(label="It scales.", evidence="", **fields):
    defaults = {"hidden": False, "status": Status.FAILED, "max_score": 1.0}
    return Verdict(name=label, label=label, evidence=evidence, **defaults | fields)


def exercise(name="norm", **fields):
    defaults = {"score": 0.0, "max_score": 10.0, "status": Status.FAILED, "tests": (failure(),)}
    return ExerciseResult(name=name, **defaults | fields)


def result(*exercises, student="generated", **fields):
    score = sum(each.score for each in exercises)
    fixed = {"assignment": "a", "seed": 1, "score": score, "max_score": 10.0 * len(exercises)}
    return Result(student=student, exercises=exercises, **fixed | {"file": "a.py"} | fields)


def made(*mistakes, name="norm"):
    return exercise(name, clues=tuple(Clue(f"About {m}.", False, m) for m in mistakes))


SLIPPED = exercise(
    score=6.0,
    tests=(
        *(failure(f"Rule {n} holds.", f"evidence {n}", hidden=n > 2) for n in range(6)),
        failure("It runs.", status=Status.PASSED, score=1.25, max_score=1.25),
    ),
    slips=(SLIP,),
    credit=Credit(4.75, "one slip", "One slip keeps at least 60%."),
    clues=(Clue("It fails only when eps is given.", True),),
    code=(Excerpt("a.py", None, 29, SOURCE),),
)
MISNAMED = exercise(
    status=Status.NOT_STARTED,
    tests=(failure(status=Status.NOT_STARTED),),
    clues=(Clue("Is nrom meant to be norm?", False),),
    code=(Excerpt("a.ipynb", 4, 1, "def nrom(x):\n    return x"),),
)
HOSTILE = result(
    exercise(
        tests=(failure(LONG, f"{MARKUP}{LONG}\x1b[2J", printed=f"{MARKUP}{'漢' * 200}"),),
        slips=(replace(SLIP, source=MARKUP + LONG, line=1),),
        clues=(Clue(MARKUP + LONG, False, LONG),),
        code=(Excerpt("a.py", None, 1, MARKUP + LONG),),
    ),
    exercise("mask", tests=(failure(evidence=MARKUP + LONG),)),
    student=f"\u2069\u202e{MARKUP}{LONG}",
    student_id=LONG,
    file=LONG,
    notes=(LONG, "Two files, from אבג; דהו."),
)
NAMES = ["Seán O’Connor", "Søren Ås", "Łukasz Żak", "Yıldız Þór", "Jörg Weiß", "Nadia Khan"]
CLASS = [
    result(first, second, student=student, name=name)
    for student, name, first, second in [
        ("slipped", "", SLIPPED, made(name="mask")),
        ("twice", "", made("no scale", "late dropout"), made("inverted", name="mask")),
        ("once", "", made("no dropout"), made("inverted twice", name="mask")),
        ("stored", "", exercise(mistake="no scale", diagnosis="Old words."), made(name="mask")),
        ("many", "", made(*(f"rare {n}" for n in range(12))), made(name="mask")),
        ("garcialopezmaria", "", SLIPPED, made("rare", name="mask")),
        *((f"u{n}", name, SLIPPED, made("rare", name="mask")) for n, name in enumerate(NAMES)),
    ]
] + [HOSTILE]


def test_the_smallest_public_failure_comes_first():
    sizes = [("unknown", 0, False), ("big", 90, False), ("hidden", 1, True), ("small", 4, False)]
    tests = [failure(label, size=size, hidden=hidden) for label, size, hidden in sizes]
    labels = [each.label.rpartition(": ")[2] for each in complaints(tests)]
    assert labels == ["small", "big", "unknown", "hidden"]
    assert "small" in check_report(result(exercise(tests=tuple(tests))), None).plain


def test_one_crash_or_time_out_is_told_once():
    crashes = [failure(f"{n}", f"f({n})\nKeyError: 1", status=Status.CRASHED) for n in range(3)]
    assert len(complaints(crashes)) == 1
    slow = [failure(f"{n}", f"{n}", status=Status.OUT_OF_TIME, size=9 - n) for n in range(3)]
    assert [each.label for each in complaints(slow)] == ["0"]


def test_a_slip_is_told_as_it_was_proved():
    assert slip_text(exercise()) == ""
    assert slip_text(SLIPPED) == (
        "a.py:31   scale = x.pow(2).sum(0)\n"
        "One small change to this line (an axis) makes every test pass."
    )
    gap = slip_text(exercise(slips=(GAP,)), public_only=True)
    assert "added statement near this line (a forgotten step) makes every public test pass" in gap
    assert slip_text(exercise(slips=(SLIP, GAP))).endswith(
        "together make every test pass: one to line 31 (an axis) "
        "and an added statement near line 32 (a forgotten step)."
    )
    cells = tuple(replace(SLIP, file="a.ipynb", cell=cell) for cell in (2, 5))
    text = slip_text(exercise(slips=cells, place="a.ipynb, markdown cell 5, line 1"))
    assert "one to a.ipynb, code cell 2, line 31" in text
    assert "one to a.ipynb, markdown cell 5, line 31" in text


def test_the_score_is_a_sum():
    assert sum_of(SLIPPED) == (
        "1 of 7 tests passes, for 1.25 of 10 points. One slip keeps at least 60%. "
        "That makes 1.25 + 4.75 = 6."
    )
    held = replace(SLIPPED, score=1.0, credit=Credit(-0.25, "no attempt", "It is no attempt."))
    assert sum_of(held).endswith("1.25 − 0.25 = 1.")


def test_the_next_step_is_never_a_check_that_would_pass():
    assert next_step(SLIPPED)[1].endswith("check norm")
    assert "line 31" in next_step(SLIPPED)[0]
    assert next_step(exercise(tests=(failure(hidden=True),)))[1].endswith("hint norm")


def test_a_misnamed_function_shows_its_code_and_its_clue_everywhere():
    page = render("feedback.html", title="A", result=result(MISNAMED))
    for shown in (page, check_report(result(MISNAMED), "headwork").plain):
        assert "def nrom(x):" in shown
        assert "a.ipynb, code cell 4" in shown
        assert "Is nrom meant to be norm?" in shown
    assert "Is nrom" in as_text(MISNAMED.tests, MISNAMED.clues[0].text)


def test_a_stored_diagnosis_still_shows():
    for shown in (render("feedback.html", title="A", result=CLASS[3]), check_report(CLASS[3], "")):
        assert "Old words." in str(shown)


def test_which_attempts_are_low_and_unexplained():
    listed = [
        exercise(score=4.9),
        exercise(status=Status.CRASHED),
        exercise(score=1.0, clues=(Clue("A pattern is no explanation.", False),)),
    ]
    statuses = Status.NOT_STARTED, Status.FORBIDDEN, Status.GRADER_FAULT
    others = [
        *(exercise(status=status) for status in statuses),
        *(exercise(score=5.0), exercise(hollow=True), exercise(slips=(SLIP,))),
        *(made("no scale"), exercise(mistake="no scale", diagnosis="Old words.")),
    ]
    overview = overview_of([result(each) for each in listed + others])
    assert [attempt.place for attempt in overview.unexplained] == [1, 2, 0]


def test_a_student_counts_under_every_mistake_that_matched():
    groups = {group.title: group.members for group in overview_of(CLASS).mistakes}
    assert (groups["no scale"], groups["late dropout"]) == ([1, 3], [1])


_LINES = st.sampled_from(["x = 1", "", "  y\x0c", "# ======== Part 2", "# ---- notes", "'\u2028'"])
_CELLS = st.lists(_LINES, max_size=4).map(lambda lines: "\n".join([*lines, "wrong"]))


@settings(max_examples=50)
@given(st.lists(_CELLS, min_size=1, max_size=3), _CELLS)
def test_lines_are_numbered_within_their_file_or_cell(cells, helper):
    notebook = "\n\n".join(f"# ---- code cell {n}\n{cell}" for n, cell in enumerate(cells, 1))
    code = f"# ======== work/a.ipynb\n{notebook}\n\n# ======== b.py\n{helper}"
    line = cells[-1].count("\n") + 1
    slip = replace(SLIP, file="a.ipynb", cell=len(cells), line=line, source="wrong")
    blocks = list(file_blocks(code, [slip, replace(slip, source="other text")]))
    assert [block.source for block in blocks] == [*cells, helper]
    assert [(block.title, block.slips) for block in blocks if block.slips] == [
        (f"work/a.ipynb, code cell {len(cells)}", {line: [slip]})
    ]


def test_a_huge_file_is_shown_whole_in_few_elements():
    code = (Excerpt("a.py", None, 1, "\n" * 100_000 + "the_end"),)
    slips = (replace(SLIP, line=100_001, source="the_end"),)
    page = render("feedback.html", title="A", result=result(exercise(code=code, slips=slips)))
    assert page.count("<li>") < 10_000
    assert "\nthe_end" in page


@pytest.mark.parametrize("width", [30, 60, 92])
def test_a_check_fits_its_width(width):
    called = exercise(tests=(failure(evidence=f"{CALL} gave 1."),))
    waiting = exercise(waits_for=("scaled_dot_product_attention", "merge_heads"))
    passed = [exercise(f"exercise_{n}", status=Status.PASSED, tests=()) for n in range(9)]
    rest = SLIPPED, MISNAMED, called, waiting, exercise(status=Status.OUT_OF_TIME), *passed
    full = replace(HOSTILE, exercises=(*HOSTILE.exercises, *rest))
    report = check_report(full, "python -m headwork", width, soft_wrap=False)
    shown = f"{report}\n{slips_report(full, width)}"
    assert max(map(cell_len, shown.split("\n"))) <= width
    assert "\x1b" not in shown
    assert shown.count("1.5") == 30
    assert shown.count("✓ exercise_") == 9


def test_a_call_stays_whole_and_only_a_call():
    prose = "norm(x of 2×3) " + "and so on " * 20
    lines = wrapped_evidence(f"{CALL} gave (1, 2).\n{prose}", "  ", 40, True).plain.splitlines()
    assert ast.unparse(ast.parse(lines[0].strip())) == CALL
    assert lines[1].strip() == "gave (1, 2)."
    assert max(map(len, lines[1:])) <= 40


def test_slips_follow_the_verdict():
    assert not slips_report(result(exercise()), 80)
    assert "6 of 10: one slip" in check_report(result(SLIPPED), None).plain
    shown = slips_report(result(SLIPPED), 92).plain
    assert "a.py:31   scale = x.pow(2).sum(0)" in shown
    assert "every public test" in shown


def contrast(one, other):
    def luminance(colour):
        linear = [c / 3294.6 if c <= 10 else ((c / 255 + 0.055) / 1.055) ** 2.4 for c in colour]
        return 0.05 + sum(c * w for c, w in zip(linear, (0.2126, 0.7152, 0.0722), strict=True))

    low, high = sorted(map(luminance, (one, other)))
    return high / low


def test_a_checks_colours_show_on_black_and_on_white():
    passed = exercise(status=Status.PASSED, tests=())
    full = replace(HOSTILE, exercises=(*HOSTILE.exercises, MISNAMED, passed))
    report = check_report(full, "headwork") + slips_report(full, 80)
    styles = [Style.parse(span.style) for span in report.spans if span.style]
    colours = {style.color.get_truecolor() for style in styles if style.color}
    assert len(colours) == 5
    assert not any(style.dim for style in styles)
    assert min(contrast(c, (shade,) * 3) for c in colours for shade in (0, 30, 255)) > 3


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name, each in {"slipped": CLASS[0], "hostile": HOSTILE}.items():
        render_to(folder / f"{name}.html", "feedback.html", title="A", result=each)
    values = {"results": CLASS, "overview": overview_of(CLASS), "warnings": [LONG], "nonce": "n"}
    details = ((each, CODE) for each in CLASS)
    render_to(folder / "report.html", "report.html", title="A", details=details, **values)
    assignment = COURSE.assignment("translator")
    handout = handout_page(assignment, read_handout(assignment))
    (folder / "handout.html").write_text(handout, encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def visit(site):
    with browser_page() as page:

        def opened(address, width=1200, media="screen", scheme="light"):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(media=media, color_scheme=scheme)
            page.goto("about:blank")
            page.goto(f"{site.as_uri()}/{address}")
            return page

        yield opened


@pytest.mark.parametrize("address", ["slipped.html", "report.html#student-0"])
def test_a_page_marks_the_slip_and_prints_every_failure(visit, address):
    page = visit(address)
    number = "li => li.parentNode.start + [...li.parentNode.children].indexOf(li)"
    marked = page.locator("li.slip:visible").all()
    assert {(li.evaluate(number), li.inner_text()) for li in marked} == {(31, SLIP.source)}
    assert "evidence 5" not in page.inner_text("body")
    page.emulate_media(media="print")
    assert set(re.findall(r"evidence (\d)", page.inner_text("body"))) == set("012345")
    page.emulate_media(media="screen")
    page.click("summary:visible")
    assert "1.25 / 1.25" in page.inner_text(".tests:visible")


def test_every_mistake_is_one_click_away(visit):
    page = visit("report.html")
    assert page.locator("#mistakes tr:visible").count() == 10
    page.click("#mistakes > details summary")
    assert page.locator("#mistakes tr:visible").count() == len(overview_of(CLASS).mistakes) == 19


def test_an_unexplained_score_leads_to_its_exercise(visit):
    page = visit("report.html")
    page.click("#unexplained a >> text=stored")
    assert page.inner_text(".student:visible h1") == "stored"
    assert page.inner_text(":target h3 code") == "mask"
    assert not page.is_visible("main")


def test_the_search(visit):
    page = visit("report.html")
    wanted = {
        **dict.fromkeys(["oconnor", "O'Connor", "sean o connor", "oconnorsean"], "u0"),
        **dict.fromkeys(["soren", "SØREN", "soeren aas"], "u1"),
        **dict.fromkeys(["lukasz", "Zak, Lukasz"], "u2"),
        "yildiz thor": "u3",
        "jorg weiss": "u4",
        "anna": "",
        "María García-López": "garcialopezmaria",
        "no dropout": "once",
        "no drop": "once",
        "No scale": "twice stored",
        "inverted": "twice",
        "mask inverted": "twice",
        "stored scale": "stored",
        "norm late d": "twice",
    }
    found = {}
    for query in wanted:
        page.fill("#search", query)
        found[query] = " ".join(page.locator("#class tr:visible a").all_text_contents())
    assert found == wanted


@pytest.mark.parametrize("address", ["hostile", "report", "report#student-12", "handout"])
def test_a_page_fits_the_screen_and_follows_its_theme(visit, address):
    page = visit(re.sub(r"#|$", r".html\g<0>", address, count=1), scheme="dark")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    for width in (1200, 840, 375):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("img[src=x]").count() == 0

    def colour(name):
        value = page.evaluate(f"getComputedStyle(document.body).{name}")
        return [int(part) for part in re.findall(r"\d+", value)]

    assert max(colour("backgroundColor")) < 50
    assert contrast(colour("color"), colour("backgroundColor")) > 7
    page.emulate_media(media="print")
    assert max(colour("color")) < 50


@pytest.mark.parametrize("name", ["hostile.html", "report.html"])
def test_a_name_turns_nothing_around_it(site, name):
    page = (site / name).read_text(encoding="utf-8")
    assert not {"\u202e", "\u2069", "\x1b"} & set(page)
    assert "<bdi>&lt;img" in page
    assert "<bdi>אבג</bdi>; <bdi>דהו</bdi>" in page
