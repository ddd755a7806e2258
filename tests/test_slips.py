"""The search for a faulty line, what a slip costs, and the evidence that goes with it."""

import contextlib
import sys
from pathlib import PurePosixPath

import pytest
from msgspec.structs import replace

from headwork.course import find_course
from headwork.grading.grader import Grader
from headwork.grading.pool import Pool
from headwork.intake.programs import Work, choose_work, program_of
from headwork.platforms.rows import rows_of
from headwork.release.scaffold import copy_course
from headwork.reports.wording import complaints
from headwork.result import Status
from headwork.student.check import Checker
from headwork.student.workspace import find_workspace

from support import ATTENTION, COURSE, SOLUTION, as_bytes, edited, headwork, notebook, unzip

ATTEND = "scaled_dot_product_attention"
MINE = """\
import math
import torch


def masked_softmax(scores, mask):
    if mask is None:
        return torch.softmax(scores, dim=-1)
    filled = scores.masked_fill(~mask, -1e30)
    return torch.softmax(filled, dim=-1) * mask


def scaled_dot_product_attention(query, key, value, mask=None):
    width = query.size(-1)
    dots = torch.matmul(query, key.transpose(-1, -2))
    weights = masked_softmax(dots / math.sqrt(width), mask)
    return torch.matmul(weights, value), weights


def causal_mask(length):
    allowed = torch.zeros(length, length, dtype=torch.bool)
    for row in range(length):
        for column in range(row + 1):
            allowed[row, column] = True
    return allowed
"""


def slipped(*pairs, source=MINE):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return source


def work_of(source):
    return Work(program_of(source, "mine.py"))


def graded(grader, source, name):
    return grader.grade(work_of(source), "x", only=[name]).exercise(name)


def share(exercise):
    return exercise.score / exercise.max_score


def lines(exercise):
    return [slip.line for slip in exercise.slips]


def changed_course(root, name, old, new):
    copy_course(COURSE, [name], root)
    [manifest] = root.glob("assignments/*/assignment.toml")
    manifest.write_text(slipped(old, new, source=manifest.read_text()))
    return find_course(root).assignment(name)


@pytest.mark.parametrize(
    ("name", "old", "new", "line", "kind"),
    [
        (ATTEND, "filled, dim=-1", "filled, dim=-2", 9, "an axis"),
        (ATTEND, "math.sqrt(width)", "width", 15, "a forgotten step"),
        (ATTEND, "weights, value)", "dots, value)", 16, "another variable"),
        (ATTEND, "dots / math", "dots * math", 15, "an operator"),
        (ATTEND, "(~mask, -1e30)", "(mask, -1e30)", 8, "an operator"),
        (ATTEND, "masked_softmax(dots", "maskd_softmax(dots", 15, "a name"),
        ("causal_mask", "row + 1", "row", 22, "an index or a bound"),
        ("causal_mask", "    return allowed", "        return allowed", 24, "the indentation"),
        ("causal_mask", "range(length):", "range(length)", 21, "the syntax"),
        ("causal_mask", "def causal_mask", "def casual_mask", 19, "a name"),
    ],
)
def test_a_slip_is_told_its_line_and_keeps_its_share(grader, name, old, new, line, kind):
    source = slipped(old, new)
    exercise = graded(grader, source, name)
    [slip] = exercise.slips
    assert (slip.line, slip.cell, slip.file, slip.kind) == (line, None, "mine.py", kind)
    assert slip.source == source.split("\n")[line - 1].strip()
    assert 0.6 <= round(share(exercise), 4) < 1
    assert exercise.code


def test_two_slips_are_both_found_and_keep_less_than_one(grader):
    one = slipped("dots / math", "dots * math")
    two = slipped("weights, value)", "dots, value)", source=one)
    first, second = (graded(grader, source, ATTEND) for source in (one, two))
    assert sorted(lines(second)) == [15, 16]
    assert 0.36 <= round(share(second), 4) < share(first)


def test_a_slip_in_a_notebook_or_a_module_counts_lines_there(grade):
    wrong = slipped("filled, dim=-1", "filled, dim=-2").split("\n\n\n")
    [slip] = grade({"attention.ipynb": notebook(*wrong)}).exercise(ATTEND).slips
    assert (slip.file, slip.cell, slip.line) == ("attention.ipynb", 2, 5)
    files = {
        "attention.py": f"{wrong[0]}\nfrom parts import masked_softmax\n{wrong[2]}",
        "parts.py": f"import torch\n{wrong[1]}",
    }
    [slip] = grade(files).exercise(ATTEND).slips
    assert (slip.file, slip.cell, slip.line) == ("parts.py", None, 6)


@pytest.mark.parametrize(
    ("name", "body", "most"),
    [
        ("causal_mask", "return torch.ones(args[0], args[0], dtype=torch.bool)", 0),
        ("causal_mask", "return None", 0),
        ("split_heads", "return args[0]", 0.25),
        ("sinusoidal_positions", "return torch.zeros(args)", 0.25),
        (ATTEND, "return args[2], args[0]", 0.25),
    ],
)
def test_an_edit_that_would_supply_the_idea_is_no_slip(grader, name, body, most):
    exercise = graded(grader, edited(**{name: body}), name)
    assert not exercise.slips
    assert share(exercise) <= most


def test_a_failed_search_says_nothing(grader):
    body = "def causal_mask(n):\n    return torch.randperm(n * n).view(n, n).sort().values % 3 > 0"
    exercise = graded(grader, f"import torch\n{body}", "causal_mask")
    assert (exercise.status, exercise.slips) == (Status.FAILED, ())


def test_like_faults_cost_alike_where_no_line_is_found(launcher):
    cases = [
        ("attention", "causal_mask", "dtype=torch.bool).tril()", "dtype=torch.int).tril()", 0.85),
        ("attention", "padding_mask", "return is_real[", "token_ids += 1; return is_real[", 0.9),
    ]
    for name, exercise, old, new, kept in cases:
        assignment = COURSE.assignment(name)
        grader = Grader(assignment, 7, launcher)
        grader.finds_slips = False
        result = graded(grader, slipped(old, new, source=assignment.solution.source), exercise)
        assert share(result) == pytest.approx(kept, abs=0.051)


def test_the_tanh_form_of_gelu_is_a_small_fault(launcher):
    bert = COURSE.assignment("bert")
    source = bert.solution.source + (
        "\n_exact = torch.nn.functional.gelu\n"
        "torch.nn.functional.gelu = lambda x, **_: _exact(x, approximate='tanh')\n"
    )
    grader = Grader(bert, 7, launcher)
    grader.finds_slips = False
    assert 0.75 <= share(graded(grader, source, "MaskedWordHead")) < 1


def test_without_slip_credit_only_the_tests_count(tmp_path, launcher):
    plain = changed_course(tmp_path, "attention", "slip_credit = 0.6\n", "")
    exercise = graded(Grader(plain, 7, launcher), slipped("row + 1", "row"), "causal_mask")
    assert lines(exercise) == [22]
    assert exercise.credit is None
    assert exercise.score == round(sum(test.score for test in exercise.tests), 2) < 4


def _marks(grader, source):
    exercise = graded(grader, source, ATTEND)
    return exercise.score, exercise.slips


def test_scores_depend_neither_on_the_jobs_nor_on_who_came_first(launcher):
    sources = [
        slipped("dots / math", "dots * math"),
        "# The same code, a line further down.\n" + slipped("dots / math", "dots * math"),
        slipped("weights, value)", "dots, value)"),
    ]
    alone = Grader(ATTENTION, 7, launcher)
    expected = [_marks(alone, source) for source in reversed(sources)]
    with contextlib.closing(Pool(Grader(ATTENTION, 7, launcher), 2)) as pool:
        assert sorted(map(repr, pool.map(_marks, sources))) == sorted(map(repr, expected))
    assert [slip.line for slip in expected[1][1]] == [16]


def test_what_every_test_decided_shows_only_with_the_hidden_rows(grader):
    result = grader.grade(work_of(slipped("row + 1", "row")), "x", only=["causal_mask"])
    public, hidden = rows_of(result)
    exercise = result.exercise("causal_mask")
    bare = replace(exercise, slips=(), credit=None, score=sum(t.score for t in exercise.tests))
    assert public == rows_of(replace(result, exercises=(bare,)))[0]
    assert "mine.py:22" in hidden.text
    assert "at least 60%" in hidden.text
    assert public.score + hidden.score == pytest.approx(result.score)


def test_the_search_leaves_nothing_of_the_reference_in_a_result(grader):
    source = slipped(
        "math.sqrt(width)", "width", "    width =", "    print(locals().keys()); width ="
    )
    exercise = graded(grader, source, ATTEND)
    assert exercise.slips
    assert "sqrt" not in repr(replace(exercise, clues=(), diagnosis=None, tests=()))


def test_a_time_out_names_its_input_and_line_and_the_other_tests_run(grader):
    source = slipped(
        "    return allowed", "    while length == 1:\n        pass\n    return allowed"
    )
    exercise = graded(grader, source, "causal_mask")
    first = complaints(exercise.tests)[0].evidence
    assert "causal_mask(length=1)" in first
    assert "mine.py, line 24" in first
    assert any(test.status is Status.PASSED for test in exercise.tests)


def test_a_loop_on_one_word_is_shown_with_that_word(tmp_path, launcher):
    source = """\
def wordpiece(word, vocab, max_chars=100):
    if len(word) > max_chars:
        return ["[UNK]"]
    out, left = [], word
    while left:
        size = max((n for n in range(1, len(left) + 1) if left[:n] in vocab), default=0)
        if not size:
            return ["[UNK]"]
        out.append(left[:size])
        left = left[size:] and "##" + left[size:]
    return out
"""
    tokens = changed_course(
        tmp_path, "tokens", "[limits]\ncpu_seconds = 5", "[limits]\ncpu_seconds = 2"
    )
    grader = Grader(tokens, 7, launcher)
    grader.finds_slips = False
    exercise = graded(grader, source, "wordpiece")
    assert complaints(exercise.tests)[0].evidence.startswith("wordpiece(word=")
    assert share(exercise) > 0.6


@pytest.mark.parametrize(
    ("old", "new", "pattern"),
    [
        ("[row, column]", "[column, row]", "transposed"),
        ("length, dtype=torch.bool", "length", "dtype"),
    ],
)
def test_a_difference_with_a_pattern_is_described(grader, old, new, pattern):
    evidence = complaints(graded(grader, slipped(old, new), "causal_mask").tests)[0].evidence
    assert evidence.startswith("causal_mask(length=")
    assert pattern in evidence


def test_a_condition_on_the_failures_is_named(grader):
    def told(*pairs):
        return " ".join(clue.text for clue in graded(grader, slipped(*pairs), ATTEND).clues)

    assert "only when query has 4 dimensions" in told("(-1, -2)", "(2, 3)", "size(-1)", "size(3)")
    assert "mask" in told("* mask", "* mask * 3")


def test_a_crash_keeps_its_message_when_what_it_uses_is_wrong_too(grade):
    source = edited(split_heads="return args[0]").replace("self.q_proj(query)", "self.q(query)")
    exercise = grade(source).exercise("MultiHeadAttention")
    assert "has no attribute 'q'" in complaints(exercise.tests)[0].evidence
    assert "self.q(query)" in exercise.slips[0].source


def test_a_thread_left_running_is_not_blamed_on_the_next_exercise(grade):
    spin = "import threading\ndef spin():\n    while True:\n        pass\n"
    start = "threading.Thread(target=spin, daemon=True).start(); is_real = "
    result = grade(spin + SOLUTION.replace("is_real = ", start))
    assert all(each.passed for each in result.exercises[1:])


def test_slow_feedback_costs_no_points(grader, monkeypatch):
    source = slipped("row + 1", "row + (length != 2)")
    before = graded(grader, source, "causal_mask")
    diagnoses = grader.diagnostician.diagnoses

    def slow(name, ask, findings):
        from headwork.sandbox.probes import pack

        ask(pack(lambda impl: sum(1 for _ in iter(int, 1))))
        return diagnoses(name, ask, findings)

    monkeypatch.setattr(grader.diagnostician, "diagnoses", slow)
    after = graded(grader, source, "causal_mask")
    assert [t.score for t in after.tests] == [t.score for t in before.tests]
    assert any(test.hidden and test.score for test in after.tests)


def test_past_the_deadline_what_was_earned_is_kept(tmp_path, launcher):
    hurried = changed_course(tmp_path, "attention", "[limits]", "[limits]\ndeadline_seconds = 4")
    source = edited(merge_heads="__import__('time').sleep(60)")
    files = {PurePosixPath("attention.py"): as_bytes(source)}
    grader = Grader(hurried, 7, launcher)
    grader.check_solution()
    result = grader.grade(choose_work(files, "attention", hurried.exercises), "x")
    assert "as a whole ran out of time" in " ".join(result.notes)
    assert result.exercise("padding_mask").score > 0
    assert result.exercise("sinusoidal_positions").score == 0


@pytest.mark.skipif(sys.platform != "linux", reason="each process would take seconds")
def test_check_gives_its_verdict_and_then_the_line_with_no_reference(built, tmp_path):
    unzip(built / "student.zip", tmp_path)
    (tmp_path / "attention.py").write_text(slipped("row + 1", "row"))
    shown = headwork("check", "causal_mask", cwd=tmp_path, expect=1).stdout
    assert shown.index("✗ causal_mask") < shown.index("attention.py:22")
    assert "every public test" in " ".join(shown.split())
    assert "row + 1" not in shown


def test_watch_tells_the_line_after_the_verdict(tmp_path, launcher):
    (tmp_path / "attention.py").write_text(slipped("row + 1", "row"))
    workspace = find_workspace(COURSE, [str(tmp_path / "attention.py"), "causal_mask"])
    with contextlib.closing(Checker(ATTENTION, launcher).watch(workspace, slips=True)) as results:
        assert [lines(next(results).exercise("causal_mask")) for _ in range(2)] == [[], [22]]


def test_an_instructor_can_keep_the_search_out_of_check(tmp_path, launcher):
    quiet = changed_course(
        tmp_path, "attention", "slip_credit", "slips_in_check = false\nslip_credit"
    )
    work = work_of(slipped("row + 1", "row"))
    checked = Checker(quiet, launcher).begin(work, ["causal_mask"])
    assert not checked.with_slips().exercise("causal_mask").slips
    assert Grader(quiet, 7, launcher).grade(work, "x").exercise("causal_mask").slips
