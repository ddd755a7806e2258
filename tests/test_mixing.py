"""Exercises that say ``from``."""

import ast
import doctest
import re
from pathlib import PurePosixPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwork.course import find_course, load_mistakes
from headwork.course.merging import Source, merge
from headwork.errors import UserError
from headwork.grading.grader import Grader
from headwork.intake.programs import choose_work
from headwork.release.handout import read_handout
from headwork.release.mentions import without_mentions
from headwork.release.scaffold import copy_course
from headwork.sandbox.probes import reference_module

from small_course import SHAPES, graded_tests, manifest, small_course
from support import COURSE, lay_out

HOMEWORK = "assignments/03_homework/assignment.toml"


@pytest.fixture(scope="module")
def homework(tmp_path_factory):
    return small_course(tmp_path_factory.mktemp("small")).assignment("homework")


@pytest.fixture(scope="module")
def marker(homework, launcher):
    made = Grader(homework, 7, launcher)
    made.finds_slips = False
    return made


def graded(grader, source):
    name, exercises = grader.assignment.name, grader.assignment.exercises
    work = choose_work({PurePosixPath(f"{name}.py"): source.encode()}, name, exercises)
    return grader.grade(work, "x")


def test_an_exercise_brings_what_the_manifest_leaves_unsaid(homework):
    area, tail = homework.exercises.values()
    assert (area.points, area.hints, area.uses) == (30, ("Start from `side`.",), ("side",))
    assert (tail.points, tail.hints) == (7, ("Count to `WORDS_OFFSET`.",))
    assert (homework.forbidden_in("area"), homework.forbidden_in("tail")) == ((), ("re",))


def test_the_starter_has_the_stubs_and_what_they_need(homework):
    starter = homework.starter
    assert re.findall(r"(?m)^def (\w+)", starter) == ["margin", "side", "area", "tail"]
    assert starter.count("raise NotImplementedError") == 2
    assert "return DOZEN * n + margin()" in starter
    assert "only for area.\nEvery length is a whole number." in starter


def test_a_manifest_alone_is_graded(homework, marker):
    result = graded(marker, homework.solution.source)
    assert (result.score, result.max_score) == (37, 37)
    assert [[test.hidden for test in each.tests] for each in result.exercises] == [
        [False, True]
    ] * 2
    assert graded(marker, homework.starter).score == 0


def test_mistakes_keep_their_diagnoses(homework, marker):
    found = {}
    for mistake in load_mistakes(homework).mistakes:
        result = graded(marker, mistake.apply(homework.solution))
        found[mistake.exercise] = [(e.name, e.diagnosis) for e in result.exercises if not e.passed]
    assert found == {
        "area": [("area", "That is a length.")],
        "tail": [("tail", "That is the start.")],
    }


def test_own_tests_and_exercises_stand_beside_brought_ones(tmp_path):
    own = "def volume(n):\n    # BEGIN SOLUTION\n    return area(n) * n\n    # END SOLUTION\n"
    listed = ("area", 'from = "shapes"'), ("volume", "points = 3", 'uses = ["area"]')
    changes = {
        HOMEWORK: manifest(*listed),
        "assignments/03_homework/test_public.py": graded_tests(volume=[2], area=[5]),
        "solutions/03_homework/homework.py": own,
    }
    homework = small_course(tmp_path, changes).assignment("homework")
    grader, solution = Grader(homework, 7, None), homework.solution.source
    assert graded(grader, solution).score == 23
    wrong_at_five = solution.replace("helpers.square(side(n))", "side(n) ** 2 + (n == 5)")
    area, _ = graded(grader, wrong_at_five).exercises
    outcomes = [(test.hidden, test.score > 0) for test in area.tests]
    assert outcomes == [(False, False), (False, True), (True, True)]


def test_a_mix_of_a_mix(tmp_path):
    exam = {"assignments/04_exam/assignment.toml": manifest(("tail", 'from = "homework"'))}
    exam = small_course(tmp_path, exam).assignment("exam")
    result = graded(Grader(exam, 7, None), exam.solution.source)
    assert (result.score, len(result.exercises[0].tests)) == (7, 2)
    assert [mistake.name for mistake in load_mistakes(exam).mistakes] == ["the head"]


def test_the_handout_has_the_sections_and_no_dropped_exercise(homework):
    handout = read_handout(homework)
    assert handout.sections == {
        "area": "### `area` (30 points, about 15 minutes)\n\nWhat lies inside.\n\n",
        "tail": "### `tail` (7 points, about 15 minutes)\n\nSkip `WORDS_OFFSET` letters.\n\n",
    }
    assert "A square has four sides. See [the notes](brought/shapes/notes.pdf)." in handout.before
    assert "corner_count" not in handout.markdown


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("One. Use `gone`, e.g. here. Two.\n", "One. Two.\n"),
        ("- `gone(x)` first\n- then this\n", "- then this\n"),
        ("| a | b |\n|---|---|\n| `gone` | 1 |\n| c | 2 |\n", "| a | b |\n|---|---|\n| c | 2 |\n"),
        ("```\nx = gone(1)\nheadwork hint gone\n```\n", "```\nheadwork hint here\n```\n"),
        ("It is gone, as is `torch.gone`.\n", "It is gone, as is `torch.gone`.\n"),
    ],
)
def test_only_the_mention_goes(text, kept):
    assert without_mentions(text, ["gone"], "here") == kept


def test_this_course_comes_before_the_built_in_one(tmp_path):
    listed = {
        "assignments/09_quiz/assignment.toml": manifest(("causal_mask", 'from = "attention"'))
    }
    assert find_course(lay_out(tmp_path / "bare", listed)).assignment("quiz").points == 8
    copy_course(COURSE, ["attention"], tmp_path / "own")
    theirs = tmp_path / "own/assignments/01_attention/assignment.toml"
    theirs.write_text(theirs.read_text().replace("points = 8", "points = 9"))
    assert find_course(lay_out(tmp_path / "own", listed)).assignment("quiz").points == 9


@pytest.mark.parametrize("source", COURSE.assignments)
def test_each_built_in_exercise_can_stand_alone(source, tmp_path):
    everyone = COURSE.assignment(source).exercises
    for name in everyone:
        listed = {"assignments/quiz/assignment.toml": manifest((name, f'from = "{source}"'))}
        quiz = find_course(lay_out(tmp_path, listed)).assignment("quiz")
        module, handout = reference_module(quiz.solution.source), read_handout(quiz)
        for test in doctest.DocTestFinder().find(getattr(module, name), name, False, vars(module)):
            runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
            assert not runner.run(test).failed
        assert list(handout.sections) == [name]
        mentioned = set(re.findall(r"`(\w+)[`(]", handout.markdown))
        assert mentioned & set(everyone) == {name}


MALFORMED = {
    "choose from shapes, words, attention": {HOMEWORK: manifest(("area", 'from = "shape"'))},
    "choose from side, area, corner_count": {HOMEWORK: manifest(("Area", 'from = "shapes"'))},
    "Expected `str | null`": {HOMEWORK: manifest(("area", "points = 1", "from = 1"))},
    "lists area twice": {HOMEWORK: manifest(*[("area", 'from = "shapes"')] * 2)},
    "defines area, which": {"solutions/03_homework/homework.py": SHAPES},
    "which brings one from it": {
        "assignments/01_shapes/assignment.toml": manifest(("area", 'from = "homework"'))
    },
    "as data/margin.txt; rename one": {"assignments/02_words/data/margin.txt": "5\n"},
}


@pytest.mark.parametrize("words", MALFORMED)
def test_a_faulty_mix_is_explained(words, tmp_path):
    with pytest.raises(UserError, match=re.escape(words)):
        _ = small_course(tmp_path, MALFORMED[words]).assignment("homework").solution


@st.composite
def modules(draw, exercise):
    """Constants and functions that build on each other, under names that other files use too."""
    lines, terms = [], ["1", "2"]
    for name in draw(st.lists(st.sampled_from(["A", "B", "f", "g"]), unique=True)):
        value = f"{draw(st.sampled_from(terms))} + 3 * {draw(st.sampled_from(terms))}"
        lines.append(
            f"{name} = {value}" if name.isupper() else f"def {name}():\n    return {value}"
        )
        terms.append(name if name.isupper() else f"{name}()")
    local = draw(st.sampled_from(["x", "A"]))
    body = f"    return [{', '.join(terms)}], (lambda {local}: {local})(0), dict(A=5)"
    return "\n".join([*lines, f"def {exercise}():", body, ""])


@settings(max_examples=60)
@given(st.tuples(*map(modules, ["one", "two", "three"])), st.permutations(["one", "two", "three"]))
def test_merged_definitions_behave_as_they_did_apart(texts, order):
    names = ["one", "two", "three"]
    sources = [Source(name, text, [name], []) for name, text in zip(names, texts, strict=True)]
    text = merge([Source("own", "", []), *sources], order).text
    merged = reference_module(text)
    for name, apart in zip(names, map(reference_module, texts), strict=True):
        assert getattr(merged, name)() == getattr(apart, name)()
    defined = [getattr(node, "name", "") for node in ast.parse(text).body]
    assert [name for name in defined if name in names] == order
