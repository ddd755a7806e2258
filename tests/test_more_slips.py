"""Which edits the search knows, which it tries first, and which of two repairs it tells."""

import itertools
import textwrap

import pytest
import torch

from headwork.grading.search import code_of
from headwork.intake.programs import Work, program_of
from headwork.sandbox.messages import Survey
from headwork.sandbox.probes import pack, reference_module
from headwork.sandbox.tracing import survey, value_of
from headwork.slips.aim import Evidence
from headwork.slips.ranking import Ranking, worked_out
from headwork.slips.units import units_of


def watched(source, arguments):
    source = textwrap.dedent(source)
    units = units_of(program_of(source, "mine.py"))
    probe = pack(lambda impl: impl.f(*arguments))
    request = Survey((probe,), (), code_of(units), 1000, True)
    return units, survey(request, vars(reference_module(source)))


def ranking(source, *arguments, reference=None):
    units, trace = watched(source, arguments)
    right = worked_out(watched(reference, arguments)[1].functions) if reference else set()
    return Ranking(units, Evidence(trace), right)


def first_with(ranked, text):
    return next(each for each in itertools.islice(ranked, 1500) if text in each.text)


X = torch.tensor([[0.5, -1.5], [2.0, 3.5]])


@pytest.mark.parametrize(
    ("body", "arguments", "repair", "kind"),
    [
        ("a.append(b)", ([1], 2), "a.insert(0, b)", "another function"),
        ("return a.div_(b)", (X, 2), "a.div)(b)", "an in-place operation"),
        ("a += b", (X, X), "a = a + b", "an in-place operation"),
        ("return a.to(b.dtype)", (X, X.half()), "a.to(a.dtype)", "a dtype"),
        ("return a + 1", (3, 4), "a + b", "an expression"),
        ("return a", (b"ab", 0), "a.decode()", "a forgotten step"),
        ("for w in a:\n        b += 1", ({"x": 2}, 0), "b += (a[w])", "an expression"),
        ("return sorted(a, key=lambda p: p[1])", ([(1, 2)], 0), "(p[1], p[0])", "a forgotten step"),
        ("a[b:b + 1] = a[:b]", ([1, 2], 1), "= a[b:b + 1]", "an index or a bound"),
        ("return g(a)\ndef g(x, limit=0):\n    return x", (1, 2), "g(a, limit=b)", "an argument"),
    ],
)
def test_an_edit_is_known_and_named_for_what_it_does(body, arguments, repair, kind):
    assert first_with(ranking(f"def f(a, b):\n    {body}", *arguments), repair).kind == kind


def test_bytes_are_told_apart():
    assert value_of([b"t", b"he"]).digest != value_of([b"th", b"e"]).digest


def test_a_variable_is_not_cleared_by_holding_a_right_value():
    source = "def f(x):\n    y = x.exp()\n    return {} + y.sin()"
    right, wrong = source.format("y"), source.format("x")
    aimed = first_with(ranking(wrong, X, reference=right), "return y + y.sin()")
    assert aimed.cost <= first_with(ranking(wrong, X), "return y + y.sin()").cost


def test_edits_of_a_suspect_statement_come_sooner():
    source = "def f(a, b):\n    c = a + b\n    return c * b"
    plain, aimed = ranking(source, 3, 4), ranking(source, 3, 4)
    statement = first_with(aimed, "a - b").statement
    aimed.adjust({statement: -4})
    assert all(each.statement is statement for each in itertools.islice(aimed, 20))
    assert len({each.statement for each in itertools.islice(plain, 20)}) == 2


ALIAS = """\
import torch

def causal_mask(length):
    rows, row = [], torch.zeros(length, dtype=torch.bool)
    for place in torch.eye(length, dtype=torch.bool):
        longer = row
        longer |= place
        rows.append(longer)
        row = longer
    return torch.stack(rows)
"""
HELPER = """\
import torch

def lower_half(square):
    return square.tril(-1)

def causal_mask(length):
    return lower_half(torch.ones(length, length, dtype=torch.bool))
"""


@pytest.mark.parametrize(("source", "line"), [(ALIAS, 6), (HELPER, 4)], ids=["alias", "helper"])
def test_the_repair_that_keeps_the_students_work_is_told(grader, source, line):
    result = grader.grade(Work(program_of(source, "mine.py")), "x", only=["causal_mask"])
    assert [slip.line for slip in result.exercise("causal_mask").slips] == [line]
