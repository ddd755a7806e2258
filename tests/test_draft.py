"""From an ordinary Python file to an assignment of three files."""

import ast
import re
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwork.audit.mutants import mutants_of
from headwork.audit.shapes import shape_only
from headwork.cli import build_app
from headwork.course import find_course
from headwork.draft.data import written
from headwork.draft.files import draft
from headwork.draft.marking import marked
from headwork.draft.proposals import Proposer
from headwork.errors import UserError
from headwork.grading.grader import Grader
from headwork.intake.programs import Work, program_of
from headwork.release.build import build
from headwork.result import Status

DRAFTS = Path(__file__).with_name("drafts")
CLIP = '''\
def clip(values, limit):
    """Bring each value down to the limit, in place."""
    for place, value in enumerate(values):
        if value > limit:
            values[place] = limit


def spread(x):
    """Weights that sum to 1 over the last dimension, however large x is."""
    e = (x - x.amax(-1, keepdim=True)).exp()
    return e / e.sum(-1, keepdim=True)
'''


def new(root, file):
    arguments = ["new", "demo", "--solution", file, "--course", root]
    build_app()([str(part) for part in arguments], standalone_mode=False)
    return find_course(root).assignment("demo")


def test_four_functions_need_no_line_beyond_the_solution(tmp_path, audit):
    assignment = new(tmp_path, DRAFTS / "llama.py")
    files = {path.name for path in tmp_path.rglob("*.*")}
    assert files == {"demo.py", "assignment.toml", "test_public.py"}
    assert list(assignment.exercises) == ["RMSNorm", "swiglu", "rope", "AdamW"]
    assert (assignment.points, assignment.manifest.slip_credit) == (100, 0.6)
    assert "torch.optim.AdamW" in assignment.forbidden_in("AdamW")
    report = audit(tmp_path)
    assert report.problems == []
    assert report.mutants.total() > 250
    assert "no hints: every exercise" in report.advice


def test_three_files_are_built_and_graded_down_to_the_line(tmp_path, launcher):
    (tmp_path / "mine.py").write_text(f'"""Is 2*i*d <b>?"""\nimport torch\n{CLIP}')
    assignment = new(tmp_path / "course", tmp_path / "mine.py")
    course = find_course(tmp_path / "course")
    built = build(course, assignment, tmp_path / "out", 7, run_zips=False)
    page = zipfile.ZipFile(built / "student.zip").read("handout.html").decode()
    assert "Is 2*i*d &lt;b&gt;?" in page
    assert "Bring each value down to the limit" in page
    assert "amax" not in page
    slipped = program_of(CLIP.replace("e.sum(-1", "e.sum(0"), "demo.py")
    result = Grader(assignment, 7, launcher).grade(Work(slipped), "x")
    assert result.exercise("clip").passed
    assert [slip.line for slip in result.exercise("spread").slips] == [11]


def test_a_proposed_test_catches_the_survivor(tmp_path, audit):
    (tmp_path / "mine.py").write_text(f"import torch\n{CLIP}")
    tests = new(tmp_path, tmp_path / "mine.py").public / "test_public.py"
    report = audit(tmp_path, proposer=Proposer)
    assert all("survives: spread: x - x.amax" in problem for problem in report.problems)
    [proposed] = report.proposals
    assert "100 * draw(" in proposed
    tests.write_text(f"{tests.read_text()}\n\n{proposed}\n")
    report = audit(tmp_path, proposer=Proposer)
    assert report.problems == []
    # This one is correct: it fails only the strict audit, until it is listed as equivalent.
    assert any("value >= limit (it may be correct" in line for line in report.advice)
    assert "value >= limit" in "".join(audit(tmp_path, strict=True).problems)


def test_annotations_give_every_axis_a_size_of_its_own():
    drafted = draft(DRAFTS / "annotated.py", "Annotated")
    assert all(drafted.counts.values())
    assert "queries, d_k, keys, d_v = 7, 6, 5, 10" in drafted.tests
    assert "return (p, m, v)" in drafted.tests
    assert drafted.manifest.index('name = "softmax"') < drafted.manifest.index('name = "attention"')
    assert 'uses = ["softmax", "attention"]' in drafted.manifest
    assert "- Gradients flow through `softmax`" in drafted.solution


@pytest.fixture(scope="module")
def awkward():
    return draft(DRAFTS / "awkward.py", "Awkward")


@pytest.mark.parametrize(
    ("test", "present", "absent"),
    [
        ("picked_example", ".item()", "round"),
        ("picked_values", "targets[0, -1] = -100", "supporting"),
        ("picked_device", "left_on_the_cpu(impl.picked, logits, targets)", "weight=2"),
        ("gain_gradients", "log_probs.requires_grad_()", "bonus.requires_grad_()"),
        ("gain_options", "clip = 0.", "clip = 1"),
        ("centred_values", "draw(3 * group_size)", "supporting"),
        ("added_values", "draw(rows, 1)", "supporting"),
        ("after_values", "mark_id = 50", "supporting"),
        ("running_with_cache", "cache = impl.running(x[:, 2:])[-1]", "supporting"),
        ("joined_drawn", "tuple(", "supporting"),
        ("ranks_example", 'shown.append(("rank", rank))', "print"),
        ("ranks_by_hand", "impl.ranks(model, extra)", "draw"),
    ],
)
def test_a_drafted_test_can_fail_and_is_fair(awkward, test, present, absent):
    [text] = [each for each in awkward.tests.split("\n\n\n") if f"def test_{test}(" in each]
    assert present in text
    assert absent not in text


def test_the_draft_follows_the_docstrings_and_says_what_it_left_out(awkward):
    assert "No test of running passes report; write one." in awkward.notes
    assert "The tests also check" in awkward.solution  # of gradients, which it does not mention
    assert not re.search("arguments of|flow through.*centred", awkward.solution)
    assert "torch.nn.functional.nll_loss" in awkward.manifest
    assert "test_joined_example" not in awkward.tests  # test_joined_values has its input
    assert max(map(len, awkward.tests.splitlines())) <= 100


def test_a_mutant_that_no_input_reached_is_not_called_correct(tmp_path, launcher):
    (tmp_path / "mine.py").write_text(
        "def f(n: int):\n    if n == 12345:\n        return 7\n    return max(n, -5) * 3\n"
    )
    assignment = new(tmp_path, tmp_path / "mine.py")
    propose = Proposer(Grader(assignment, 7, launcher))
    mutants = mutants_of(assignment.solution, "f")
    unreached = next(each for each in mutants if each.name.startswith("f: return 7 ->"))
    reached = next(each for each in mutants if each.name.endswith("max(n, -4)"))
    assert (bool(propose(unreached).agreed), bool(propose(reached).agreed)) == (False, True)


@pytest.mark.parametrize(
    ("returned", "read", "blank"),
    [
        ("(b'ab',)", "f()", (b"\0",)),
        ("iter([3, 4])", "list(f())", [0, 0]),
        ("lambda: 3", "f()()", 0),
        ("torch.nn.LayerNorm(1)", "f().weight.item()", 0),
    ],
)
def test_an_answer_of_the_right_shape_holds_nothing_of_the_solution(returned, read, blank):
    solution, _ = marked(f"import torch\ndef f():\n    return {returned}\n", Path("mine.py"))
    exec(shape_only(solution, 0), names := {})
    assert eval(read, names) == blank


def test_a_stub_is_not_started_though_its_constructor_needs_another(tmp_path, launcher):
    (tmp_path / "mine.py").write_text(
        "def half(n: int):\n    return n / 2\n"
        "class Scale:\n    def __init__(self, n: int):\n        self.by = half(n)\n"
        "    def of(self, k: int):\n        return self.by * k\n"
    )
    assignment = new(tmp_path, tmp_path / "mine.py")
    starter = assignment.solution.starter(["half", "Scale"], [])
    grader = Grader(assignment, 7, launcher)
    result = grader.grade(Work(program_of(starter, "demo.py")), "x")
    assert {each.status for each in result.exercises} == {Status.NOT_STARTED}


def test_a_name_may_have_a_number_and_starters_writes_the_headings(tmp_path):
    def headwork(*words):
        build_app()([*words, "--course", str(tmp_path)], standalone_mode=False)

    headwork("new", "11_demo")
    handout = tmp_path / "assignments/11_demo/README.md"
    handout.write_text("# Demo\n\n### `centre`\n\nWords.\n")
    headwork("starters")
    assert re.search(
        r"### `centre` \(\d+ points, about \d+ minutes\)\n\nWords", handout.read_text()
    )
    assert (tmp_path / "solutions/11_demo/demo.py").is_file()


def test_a_script_loses_its_trying_out_however_it_was_saved(tmp_path):
    drafted = draft(DRAFTS / "script.py", "Script")
    assert [name for name, count in drafted.counts.items() if not count] == ["sample_word"]
    assert not any(words in drafted.solution for words in ("__main__", "test_merge", "print("))
    saved = tmp_path / "script.py"
    saved.write_text((DRAFTS / "script.py").read_text(), encoding="utf-8-sig", newline="\r\n")
    assert draft(saved, "Script") == drafted


@pytest.mark.parametrize(
    "body", ["random.choice(words)", "max(set(words), key=lambda word: len(word) > 0)"]
)
def test_no_test_is_drafted_that_a_correct_answer_could_fail(tmp_path, body):
    (tmp_path / "mine.py").write_text(f"import random\ndef pick(words):\n    return {body}\n")
    drafted = draft(tmp_path / "mine.py", "Mine")
    assert drafted.counts == {"pick": 0}
    assert any("pick is random, or breaks ties" in note for note in drafted.notes)


def test_a_module_and_data_beside_the_solution_come_along(tmp_path):
    (tmp_path / "units.py").write_text("with open('scale.txt') as f:\n    SCALE = int(f.read())\n")
    (tmp_path / "scale.txt").write_text("3")
    (tmp_path / "mine.py").write_text("from units import SCALE\ndef f(n):\n    return SCALE * n\n")
    assert {*new(tmp_path / "course", tmp_path / "mine.py").given_files} == {
        "units.py",
        "scale.txt",
    }


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def f(:\n", "mine.py:1 has a syntax error"),
        ("X = 1\n", "defines no public function"),
        ("import nowhere\ndef f(n):\n    return n\n", "No module named 'nowhere'"),
    ],
)
def test_a_bad_file_gets_a_sentence_and_nothing_is_written(tmp_path, source, words):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(UserError, match=words):
        new(tmp_path / "course", tmp_path / "mine.py")
    assert not (tmp_path / "course").exists()


@given(
    head=st.sampled_from(
        ["def f(n):", "def f(\n    n,  # a count\n):", "@staticmethod\ndef f(n):"]
    ),
    docstring=st.sampled_from(["", '\n@"Words."', '\n@"""Words.\n\n@More.\n@"""']),
    before=st.sampled_from(["", "\n", "\n@# secret", "\n# secret"]),
    body=st.sampled_from(["\n@return secret", "\n@if n:\n@@return (\n  secret)\n@# secret"]),
    indent=st.sampled_from(["  ", "    ", "\t"]),
)
def test_marking_changes_no_code_and_hides_the_whole_body(head, docstring, before, body, indent):
    source = head + f"{docstring}{before}{body}".replace("@", indent)
    solution, _ = marked(source, Path("mine.py"))
    assert ast.dump(solution.tree) == ast.dump(ast.parse(source))
    starter = solution.starter(["f"], [])
    assert "secret" not in starter
    assert ast.get_docstring(ast.parse(starter).body[0]) == ast.get_docstring(solution.tree.body[0])


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
        lambda parts: st.lists(parts) | st.tuples(parts) | st.dictionaries(st.text(), parts),
        max_leaves=5,
    )
)
def test_written_data_reads_back(value):
    assert eval(written(value)) == value
