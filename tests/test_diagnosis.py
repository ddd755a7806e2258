"""Which known mistakes are named, and when none is."""

import functools
from dataclasses import replace

import pytest

from headwork.course import Breach, load_mistakes
from headwork.grading.answers import PUBLIC_SEED
from headwork.grading.grader import Grader
from headwork.intake.programs import Work, program_of
from headwork.sandbox import wire
from headwork.sandbox.messages import Ending, Reply
from headwork.sandbox.probes import reference_module, run_packed

from support import ATTENTION, COURSE, ROOT

SDPA = "scaled_dot_product_attention"


@functools.cache
def grader_of(name, public_only=False):
    seed = PUBLIC_SEED if public_only else 7
    return Grader(COURSE.assignment(name), seed, None, public_only=public_only)


def graded(name, exercise, source, **options):
    work = Work(program_of(source, f"{name}.py"))
    return grader_of(name, **options).grade(work, "x", only=[exercise]).exercise(exercise)


def named(result):
    return [clue.mistake for clue in result.clues if clue.mistake]


def with_edits(name, exercise, edits):
    return Breach(exercise, "", edits=edits).apply(COURSE.assignment(name).solution)


@pytest.mark.parametrize(
    ("name", "exercise", "file", "first"),
    [
        ("attention", SDPA, "three-dims-only", "three dimensions only"),
        ("tokens", "wordpiece", "matches-from-right", "matches from the right"),
        ("translator", "smoothed_loss", "v-minus-2", "spread over too few classes"),
    ],
)
def test_the_costliest_mistake_comes_first(name, exercise, file, first):
    source = (ROOT / f"tests/feedback/{file}.py.txt").read_text(encoding="utf-8")
    assert named(graded(name, exercise, source))[0] == first


def test_two_mistakes_are_both_named():
    own = {m.name: m for m in load_mistakes(ATTENTION).of(SDPA).mistakes}
    small, large = own["even weights for a query with no key"], own["three dimensions only"]
    source = replace(small, edits=small.edits | large.edits).apply(ATTENTION.solution)
    assert named(graded("attention", SDPA, source)) == [large.name, small.name]


def test_what_merely_follows_from_a_random_mistake_is_not_named():
    grader = grader_of("pretraining", public_only=True)
    [mistake] = [
        m
        for m in load_mistakes(grader.assignment).mistakes
        if m.name == "labels swapped" and m.exercise == "make_nsp_pairs"
    ]
    wrong = reference_module(mistake.apply(grader.assignment.solution))

    def ask(probe):
        return Reply(Ending.RETURNED, wire.encode(run_packed(probe, wrong)))

    found = grader.diagnostician.diagnoses(mistake.exercise, ask, ())
    assert [each.mistake for each in found] == [mistake.name]


def test_a_layer_that_does_nothing_is_not_told_about_dropout():
    solution = COURSE.assignment("translator").solution
    [region] = [each for each in solution.regions if each.exercise == "EncoderLayer"]
    source = solution.source.replace(solution.region_text(region), "        return x\n")
    result = graded("translator", "EncoderLayer", source)
    assert not result.passed
    assert named(result) == []


@pytest.mark.parametrize("public_only", [False, True])
def test_a_match_on_one_input_is_no_diagnosis(public_only):
    mask = "torch.ones(new, past + new, dtype=torch.bool).tril(diagonal=new)"
    source = with_edits("gpt", "cache_mask", {"key_positions <= query_positions": mask})
    result = graded("gpt", "cache_mask", source, public_only=public_only)
    assert not result.passed
    assert named(result) == []


@pytest.mark.parametrize(
    ("body", "mistakes"),
    [("by_token.view(batch, length, -1)", ["view of scattered memory"]), ("[][0]", [])],
)
def test_a_crash_is_known_by_its_error(body, mistakes):
    edits = {"by_token.reshape(batch, length, heads * d_head)": body}
    source = with_edits("attention", "merge_heads", edits)
    assert named(graded("attention", "merge_heads", source, public_only=True)) == mistakes


def test_what_only_hidden_tests_tell_is_marked_as_hidden():
    grader = Grader(ATTENTION, 7, None)
    cases = grader.cases["causal_mask"]
    cases[:] = [replace(case, hidden=True) for case in cases]
    source = with_edits("attention", "causal_mask", {".tril()": ".tril(-1)"})
    result = grader.grade(Work(program_of(source, "attention.py")), "x", only=["causal_mask"])
    assert result.exercises[0].clues[0].mistake == "no diagonal"
    assert all(clue.hidden for clue in result.exercises[0].clues)


def test_a_diagnosis_costs_no_points(monkeypatch):
    source = with_edits("attention", SDPA, {" / math.sqrt(d_key)": ""})
    told = graded("attention", SDPA, source)
    monkeypatch.setattr(grader_of("attention").diagnostician, "diagnoses", lambda *_: [])
    untold = graded("attention", SDPA, source)
    assert (told.mistake, untold.mistake) == ("no scale", None)
    assert told.tests == untold.tests
    assert told.score >= untold.score
