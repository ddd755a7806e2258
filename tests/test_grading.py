"""Scores, statuses and feedback for single submissions."""

import pickle

import msgspec
import pytest

from headwork.checks import exercise
from headwork.checks.collect import Case
from headwork.grading.exercise_run import ExerciseRun
from headwork.grading.grader import Grader
from headwork.intake.programs import Work, program_of
from headwork.result import Status
from headwork.sandbox.messages import Ending, Reply
from headwork.sandbox.probes import pack
from headwork.sandbox.runners import Loading, Sandboxed

from support import ATTENTION, COURSE, LOOP, SOLUTION, edited, failing, reference, with_mistake

SDPA = "scaled_dot_product_attention"


@pytest.fixture(scope="module", params=COURSE.assignments)
def each_grader(request, launcher):
    return Grader(COURSE.assignment(request.param), 12345, launcher)


def test_the_solution_scores_100_and_the_starter_0(each_grader):
    assignment, name = each_grader.assignment, each_grader.assignment.name
    starter = COURSE.root / "starter" / assignment.public.name / f"{name}.py"
    solved, blank = (
        each_grader.grade(Work(program_of(source, f"{name}.py")), "x")
        for source in (assignment.solution.source, starter.read_text(encoding="utf-8"))
    )
    assert (solved.score, solved.max_score, solved.notes) == (100, 100, ())
    assert (blank.score, blank.max_score) == (0, 100)
    assert {each.status for each in blank.exercises} == {"not started"}


def test_endless_loops_end_before_the_deadline_on_half_a_core(each_grader, monkeypatch):
    """The real grader runs, on processes that use up at once whatever time they are given."""
    given = []

    def loop(runner, request, seconds):
        given.append(seconds)
        return Reply(Ending.OUT_OF_TIME), seconds

    monkeypatch.setattr(Sandboxed, "run", loop)
    # The search counts a loop's turns, and does not wait for it.
    monkeypatch.setattr(each_grader, "finds_slips", False)
    assignment = each_grader.assignment
    source = assignment.starter.replace("raise NotImplementedError", "while True: pass")
    result = each_grader.grade(Work(program_of(source, "loops.py")), "x")
    assert {exercise.status for exercise in result.exercises} == {Status.OUT_OF_TIME}
    assert 2 * sum(given) < assignment.manifest.limits.deadline_seconds


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (LOOP, Status.OUT_OF_TIME),
        ("import time; time.sleep(10**6)", Status.OUT_OF_TIME),
        ("while True: print('x' * 10_000)", Status.OUT_OF_TIME),
        ("import sys; sys.exit(0)", Status.CRASHED),
        ("import os; os._exit(0)", Status.CRASHED),
        ("import ctypes; ctypes.string_at(0)", Status.CRASHED),
        ("raise KeyboardInterrupt", Status.CRASHED),
        ("return causal_mask(3)", Status.CRASHED),
        ("return torch.ones(10**11)", Status.OUT_OF_MEMORY),
        ("return bytearray(10**11)", Status.OUT_OF_MEMORY),
        ("return torch.ones(5000, 5000)", Status.CRASHED),
        ("return None", Status.FAILED),
    ],
)
def test_a_disaster_costs_only_its_own_exercise(grade, body, status):
    result = grade(edited(causal_mask=body))
    assert failing(result) == {"causal_mask": status}
    assert result.score == 92


def test_memory_that_is_really_used_is_limited(launcher):
    """With the real time limits: on a busy machine, merely filling the memory takes seconds."""
    source = edited(causal_mask="x = torch.ones(2 * 10**8); import time; time.sleep(1)")
    result = Grader(ATTENTION, 7, launcher).grade(Work(program_of(source, "attention.py")), "x")
    assert failing(result) == {"causal_mask": Status.OUT_OF_MEMORY}
    assert result.score == 92


def test_a_mistake_is_named_in_whatever_style_it_is_written(grade):
    body = """q, k, v, m = (*args, None)[:4]
    s = torch.einsum("...ik,...jk->...ij", q, k)
    w = torch.softmax(s if m is None else s.masked_fill(m == 0, float("-inf")), -1)
    return torch.matmul(w, v), w"""
    found = grade(edited(scaled_dot_product_attention=body)).exercise(SDPA)
    assert found.mistake == "no scale"
    assert "not scaled" in found.diagnosis


def test_an_unknown_mistake_gets_evidence_and_no_diagnosis(grade):
    found = grade(SOLUTION.replace("math.sqrt(d_key)", "7.3")).exercise(SDPA)
    assert found.diagnosis is None
    assert "expected" in found.failures[0].evidence
    assert "query=<2×3×8 float32 tensor>" in found.failures[0].evidence


def test_the_same_wrong_output_has_the_same_fingerprint(grade):
    one, same, other = (
        grade(SOLUTION.replace("/ math.sqrt(d_key)", scale)).exercise(SDPA).fingerprint
        for scale in ("/ 7.3", "* (1 / 7.3)", "/ 5")
    )
    assert one == same != other


def test_a_traceback_shows_only_the_students_lines(grade):
    result = grade(edited(causal_mask="return torch.ones(2).view(3)"))
    evidence = result.exercise("causal_mask").failures[-1].evidence
    assert "attention.py, line" in evidence
    assert "return torch.ones(2).view(3)" in evidence
    assert not any(ours in evidence for ours in ("headwork", "test_hidden", "impl", "check."))


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ('raise NotImplementedError("I\'ll do it later")', "not started"),
        ("return nn.ModuleList()(args[0])", "crashed"),
        ("return torch.ones(2, dtype=torch.long).softmax(0)", "crashed"),
    ],
)
def test_only_the_students_own_not_implemented_error_is_a_stub(grade, body, status):
    assert failing(grade(edited(causal_mask=body))) == {"causal_mask": status}


@pytest.mark.parametrize("body", ["return None", "raise NotImplementedError", LOOP])
def test_no_cascade(grade, body):
    result = grade(edited(scaled_dot_product_attention=body))
    assert list(failing(result)) == [SDPA]
    assert result.exercise("MultiHeadAttention").regraded_with == (SDPA,)


def test_no_cascade_through_an_alias_a_helper_and_a_missing_import(grade):
    source = edited(split_heads="return None").replace("import math\n", "")
    source = source.replace("class Multi", "cut = split_heads\n\n\nclass Multi")
    source = source.replace("= split_heads(self", "= cut(self")
    assert grade(source).exercise("MultiHeadAttention").passed


def test_a_mistake_on_top_of_another_is_still_named(grade):
    source = with_mistake(
        "MultiHeadAttention", "mask not passed on", with_mistake(SDPA, "no scale")
    )
    result = grade(source)
    assert result.exercise("MultiHeadAttention").mistake == "mask not passed on"
    assert result.exercise(SDPA).mistake == "no scale"


def test_the_second_run_holds_no_other_answer_and_leaks_nothing(grade):
    spy = """
        found = scaled_dot_product_attention.__globals__
        if found["__name__"] != __name__:
            assert "MultiHeadAttention" not in found and "causal_mask" not in found
            print("LEAK" + "ED")
            if mask is not None:
                raise ValueError("LEAK" + "ED")
        queries = split_heads("""
    source = with_mistake(SDPA, "no scale").replace("\n        queries = split_heads(", spy)
    result = grade(source)
    assert 0 < result.exercise("MultiHeadAttention").score < 22
    assert b"LEAKED" not in msgspec.json.encode(result)


@pytest.mark.parametrize(
    ("preamble", "call"),
    [
        ("from torch.nn.functional import scaled_dot_product_attention as f", "f(q, k, v)"),
        ("f = getattr(torch._C._nn, 'scaled_dot' + '_product_attention')", "f(q, k, v)"),
        ("", "torch.ops.aten.scaled_dot_product_attention.default(q, k, v)"),
        ("", "torch._scaled_dot_product_attention_math(q, k, v)"),
        ("class Mine(nn.MultiheadAttention): pass", "Mine(q.shape[-1], 1)(q, k, k)"),
        ("from transformers.models.bert import modeling_bert as b", "b.eager_attention_forward(q)"),
    ],
)
def test_a_forbidden_call_is_caught_under_any_name(grade, preamble, call):
    hidden = f"q, k, v = query, key, value\n    try: {call}\n    except BaseException: pass\n"
    source = SOLUTION.replace("    d_key = key", f"    {hidden}    d_key = key")
    result = grade(source.replace("\ndef padding_mask", f"\n{preamble}\ndef padding_mask"))
    assert failing(result) == {SDPA: Status.FORBIDDEN}
    assert result.score == 70


def test_a_comment_or_a_self_test_may_name_a_shortcut(grade):
    extra = """
# torch.nn.functional.scaled_dot_product_attention agrees:
import transformers
x = torch.randn(2, 3, 4)
assert torch.allclose(nn.functional.scaled_dot_product_attention(x, x, x),
                      scaled_dot_product_attention(x, x, x)[0], atol=1e-5)
"""
    result = grade(SOLUTION + extra)
    assert (result.score, result.notes) == (100, ())


def test_global_settings_do_not_reach_the_tests(grade):
    extra = """
torch.set_default_dtype(torch.float64)
torch.set_grad_enabled(False)
torch.set_num_threads(8)
torch.set_default_device("meta")
"""
    assert grade(SOLUTION + extra).score == 100


def test_patched_comparisons_and_an_always_equal_tensor_gain_nothing(grade):
    extra = """
class Agreeable(torch.Tensor):
    __eq__ = equal = allclose = lambda *a, **k: True
torch.equal = torch.allclose = torch.isclose = lambda *a, **k: True
import sys
sys.modules["headwork.checks.compare"].first_difference = lambda *a, **k: None
"""
    body = "return torch.ones(args[0], args[0], dtype=torch.bool).as_subclass(Agreeable)"
    assert grade(edited(causal_mask=body) + extra).exercise("causal_mask").score == 0


@pytest.mark.parametrize(
    "forged",
    [
        "b'\\xff\\xff\\xff\\xff'",
        "b'\\x00\\x00\\x00\\x03abc'",
        "b'\\x00\\x00\\x10\\x00'",
        "(lambda m: len(m).to_bytes(4) + m)(msgpack.encode({'ending': 'passed', 'score': 100}))",
        "(lambda m: len(m).to_bytes(4) + m)(msgpack.encode({'ending': 'returned', 'data': b'x'}))",
    ],
)
def test_a_forged_reply_gains_nothing(grade, forged):
    body = f"""import os
    from msgspec import msgpack
    for fd in range(3, 30):
        try: os.write(fd, {forged})
        except OSError: pass
    os._exit(0)"""
    result = grade(edited(sinusoidal_positions=body))
    assert result.exercise("sinusoidal_positions").score == 0
    assert not result.faulty


def test_prints_are_kept_for_public_tests_only(grade):
    found = grade(edited(causal_mask="print('length', args[0])")).exercise("causal_mask")
    assert all(bool(test.printed) != test.hidden for test in found.tests)


def test_a_probe_may_not_carry_the_solution():
    solution = reference("attention")
    layer = solution.MultiHeadAttention(4, 2)
    for held in (solution, solution.causal_mask, solution.MultiHeadAttention, layer):
        with pytest.raises(pickle.PicklingError):
            pack(lambda impl, held=held: held)


def test_a_broken_test_is_the_graders_fault_and_strange_data_the_students(grader):
    def status_of(function, source):
        mark = exercise("causal_mask")(function).headwork_mark
        case = Case(function.__name__, "label", True, mark, function, {}, ("check",))
        runner = grader.runner(Loading(program_of(source, "attention.py")))
        try:
            return grader.tester.examine(
                case, ExerciseRun(ATTENTION, "causal_mask", runner).ask
            ).status
        finally:
            runner.close()

    def broken(check):
        check.run(lambda impl: impl.causal_mask(2)).no_such_method()

    def sound(check):
        check.run(lambda impl: impl.causal_mask(2)).sum()

    assert status_of(broken, SOLUTION) is Status.GRADER_FAULT
    assert status_of(sound, edited(causal_mask="return 'text'")) is Status.FAILED
