"""The built-in course keeps its word to students: in its handouts, contracts and public tests."""

import random
import re

import pytest

from headwork.course import find_course
from headwork.release.handout import read_handout
from headwork.sandbox.probes import reference_module

ASSIGNMENTS = find_course().assignments
ELSEWHERE = re.compile(r"\b(?:the picture|(?:formulas?|table|example|loss) above)\b", re.I)


def exercises_named_in(text, assignment):
    """Those in code type. A name such as GPT or Transformer is also an ordinary word."""
    code = " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", text))
    return set(re.findall(r"\w+", code)) & set(assignment.exercises)


@pytest.mark.parametrize("name", ASSIGNMENTS)
def test_a_handout_reads_well_with_any_choice_of_its_exercises(name):
    assignment = ASSIGNMENTS[name]
    handout = read_handout(assignment)
    assert not exercises_named_in(handout.before + handout.after, assignment)
    for exercise, section in handout.sections.items():
        assert exercises_named_in(section, assignment) <= {exercise, *assignment.used_by(exercise)}
        hints = " ".join(assignment.exercises[exercise].hints)
        assert not ELSEWHERE.findall(" ".join(f"{section} {hints}".split()))


def test_no_starter_shows_how_to_turn_a_mask_round_for_torch():
    for assignment in ASSIGNMENTS.values():
        assert not re.search(r"~\w*mask|logical_not|key_padding_mask", assignment.starter)


def test_allowed_events_never_leads_to_a_dead_end():
    music, rng = reference_module(ASSIGNMENTS["music"].solution.source), random.Random(0)
    for down in 0, 126, 127, 128:
        events = [music.VELOCITY, *range(down)]
        for _ in range(4):
            choices = music.allowed_events(events).nonzero().flatten().tolist()
            assert choices
            assert all(music.allowed_events([*events, each]).any() for each in choices)
            events.append(rng.choice(choices))
