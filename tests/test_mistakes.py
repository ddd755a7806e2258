"""Mistakes are edits on the syntax tree, in a file for each exercise."""

import ast
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwork.course import Solution, find_course, load_mistakes
from headwork.course.edits import EditError, Quoted, names_of
from headwork.course.mistakes import File, given_methods
from headwork.errors import UserError
from headwork.release.scaffold import new_assignment

from support import COURSE

SCALE = '''\
def scale(x, eps):
    """A docstring."""
    total = x.sum(dim=-1)
    if eps:
        total = total + eps
    return x / total
'''


def edited(edits, definition=SCALE):
    return Quoted(definition, ["torch"], edits).edited(edits).splitlines()


@pytest.mark.parametrize(
    ("edits", "line"),
    [
        ({"x.sum( dim = -1 )": "x.mean()"}, "    total = x.mean()"),
        ({"x / _": "_ * x"}, "    return total * x"),
        ({"total + eps": "_0 * 2"}, "        total = (total + eps) * 2"),
        ({"if eps: _": "_"}, "    total = total + eps"),
        ({"return _": "x = -x; _0"}, "    x = -x"),
        ({"def scale(x, eps): _": "def scale(x, eps=1): _"}, "def scale(x, eps=1):"),
    ],
)
def test_an_edit_is_made_on_the_tree(edits, line):
    assert line in edited(edits)


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ({"total": "x"}, "occurs 4 times"),
        ({"x.prod()": "x"}, "occurs 0 times"),
        ({"x.sum(": "x"}, "not Python"),
        ({"x / total": "x / totl"}, "uses totl"),
        ({"x / total": "y = 1"}, "quote a whole statement"),
        ({"return _": "return -_0"}, "stands for statements"),
        ({"x / total": "x", "return _": "return 0"}, "overlap"),
    ],
)
def test_a_faulty_edit_is_explained(edits, words):
    with pytest.raises(EditError, match=words):
        edited(edits)


@given(st.from_regex(r"[a-z]{3,6}_", fullmatch=True))
def test_a_new_name_is_used_in_the_replacement(name):
    lines = edited({"x / total": "total / x"}, SCALE.replace("total", name))
    assert lines[-1] == f"    return {name} / x"


def laid_out(definition, outer, suffix):
    """Laid out anew and without docstrings, with a suffix on every local but the parameters."""
    tree = ast.parse(definition)
    nodes = list(ast.walk(tree))
    local = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    local -= {"_", *outer, *(node.arg for node in nodes if isinstance(node, ast.arg))}
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in local:
            node.id += suffix
        elif isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            del node.body[0]
    return ast.unparse(tree) + "\n"


@pytest.mark.parametrize("name", COURSE.assignments)
def test_every_mistake_survives_renaming_and_reformatting(name):
    assignment = COURSE.assignment(name)
    solution, library = assignment.solution, load_mistakes(assignment)
    outer = names_of(solution.tree)
    for exercise in assignment.exercises:
        own = library.of(exercise)
        definition, quotes = solution.definition(exercise), own.mistakes[0].file.quotes
        given = given_methods(solution, exercise)
        before, after = (
            Quoted(laid_out(definition, outer, s), outer, quotes, given) for s in ("", "_v2")
        )
        for wrong in (*own.mistakes, *own.breaches):
            assert after.edited(wrong.edits).replace("_v2", "") == before.edited(wrong.edits)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('diagnosis = "You take one', 'diagnose = "You take one', "in 'one mean for all'"),
        ("[breaches]", "[breaches", "is malformed"),
        ('"torch.mean" =', '"torch.median" =', "'the sum' edits 'torch.median'"),
        ('mistakes."the sum"', 'edge_cases."one mean for all"', "'one mean for all' twice"),
        ('"in place" =', '"the sum" =', "'the sum' twice"),
        ('edits = { "-1" = "0" }', "", "either edits or a rewrite"),
    ],
)
def test_a_faulty_file_is_explained(tmp_path, old, new, words):
    path = new_assignment(tmp_path, "demo")[1] / "mistakes/centre.toml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UserError, match=f"centre.toml.*{words}"):
        load_mistakes(find_course(tmp_path).assignment("demo"))


def test_a_quote_means_the_part_that_students_write():
    source = (
        "class Norm:\n    def __init__(self, eps):\n        self.eps = eps\n"
        "    def forward(self, x):\n        # BEGIN SOLUTION\n        return x + self.eps\n"
        "        # END SOLUTION\n"
    )
    solution = Solution(source, Path("norm.py"))
    quoted = File(Path("Norm.toml"), ("self.eps", "self.eps = eps")).on(solution, "Norm")
    assert "return x + 1e-05" in quoted.edited({"self.eps": "1e-5"})
    assert "self.eps = 0" in quoted.edited({"self.eps = eps": "self.eps = 0"})


def test_every_bad_quote_is_reported_at_once(tmp_path):
    path = new_assignment(tmp_path, "demo")[1] / "mistakes/centre.toml"
    path.write_text(path.read_text().replace('"torch.mean" =', '"a" =').replace('"-1" =', '"7" ='))
    with pytest.raises(UserError, match=r"(?s)(?=.*edits 'a')(?=.*edits '7')"):
        load_mistakes(find_course(tmp_path).assignment("demo"))


def test_a_breach_may_be_written_as_a_mistake_is(tmp_path):
    path = new_assignment(tmp_path, "11_demo")[1] / "mistakes/centre.toml"
    assert path.parents[1].name == "11_demo"
    path.write_text('[breaches]\na.rewrite = "def centre(x): return x"\nb.edits = {"-1" = "0"}')
    first, second = load_mistakes(find_course(tmp_path).assignment("demo")).breaches
    assert (first.rewrite, second.edits) == ("def centre(x): return x", {"-1": "0"})
    path.write_text('[breaches]\nb = {torch.mean = "torch.sum"}')
    with pytest.raises(UserError, match="put each quote in quotes"):
        load_mistakes(find_course(tmp_path).assignment("demo"))


def test_a_file_as_windows_saves_it_is_read_and_a_misnamed_one_is_refused(tmp_path):
    path = new_assignment(tmp_path, "demo")[1] / "mistakes/centre.toml"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert len(load_mistakes(find_course(tmp_path).assignment("demo")).mistakes) == 3
    path.rename(path.with_name("center.toml"))
    with pytest.raises(UserError, match="is no exercise's file"):
        load_mistakes(find_course(tmp_path).assignment("demo"))
