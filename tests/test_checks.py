"""The test author's vocabulary."""

import pytest
import torch
from scipy.stats import binom, hypergeom

from headwork.checks import Check, Draw, attempt, changed_arguments, gradients
from headwork.checks.bounds import FALSE_ALARM, plausible
from headwork.checks.compare import Tolerance, first_difference


@pytest.mark.parametrize(("trials", "chance"), [(20, 0.5), (3000, 0.001), (120_000, 0.1)])
def test_a_bound_rejects_less_than_it_promises(trials, chance):
    rejected = [k for k in range(trials + 1) if not plausible(k, trials, chance, chance)]
    assert binom.pmf(rejected, trials, chance).sum() < FALSE_ALARM
    population = 10 * trials
    assert (
        hypergeom.pmf(rejected[:9000], population, chance * population, trials).sum() < FALSE_ALARM
    )


def test_a_bound_tells_9_percent_from_10():
    accepted = [k for k in range(120_001) if plausible(k, 120_000, 0.1, 0.1)]
    assert binom.pmf(accepted, 120_000, 0.09).sum() < 1e-6


def test_draws_are_the_same_on_every_machine():
    draw = Draw(7, "a test")
    assert draw.integers(0, 1000, 4).tolist() == [701, 809, 638, 709]
    assert draw(2).tolist() == pytest.approx([-0.3164, 0.1964], abs=1e-4)


def test_weights_follow_names_and_keep_ties():
    first = torch.nn.ModuleDict({"a": torch.nn.Linear(3, 3), "b": torch.nn.Linear(3, 3)})
    second = torch.nn.ModuleDict({"b": torch.nn.Linear(3, 3), "a": torch.nn.Linear(3, 3)})
    assert torch.equal(Draw(1).fill(first).a.weight, Draw(1).fill(second).a.weight)
    first.b.weight = first.a.weight
    state = Draw(1).weights_for(first)
    assert torch.equal(state["a.weight"], state["b.weight"])


@pytest.mark.parametrize(
    ("actual", "expected", "words"),
    [
        ([1.0], torch.ones(1), "expected a tensor"),
        (torch.ones(2, 3), torch.ones(3, 2), "shape 2×3; expected 3×2"),
        (torch.ones(2).double(), torch.ones(2), "dtype"),
        (torch.tensor([1.0, torch.nan]), torch.ones(2), "at [1] is nan"),
        ([1, True], [1, 1], "[1] is True"),
        ({"a": [1]}, {"a": [1, 2]}, "a has length 1"),
    ],
)
def test_the_first_difference_is_put_in_words(actual, expected, words):
    assert words in first_difference(actual, expected, Tolerance())


def test_a_score_may_be_a_tensor():
    assert first_difference(torch.tensor(0.5), 0.5, Tolerance()) is None


def test_inputs_are_shown_as_shapes_and_plain_data():
    x, cache = torch.ones(2, 3), [(torch.ones(1, 2), torch.ones(3, 4))]
    vocab, limit, seed, steps = {"a": 1}, 0, 99, (len, abs)
    weights = {"bias": torch.ones(2)}
    check = Check(student=lambda probe: ["x", "x"], both=None)
    with pytest.raises(AssertionError, match=r"modified x$"):
        check.unchanged(lambda impl: (x, cache, vocab, limit, seed, steps, weights))
    assert check.inputs() == "x 2×3, cache 1×2 and 3×4, vocab={'a': 1}, limit=0"


def test_helpers_for_probes():
    x, y = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
    found = gradients((3 * x).sum(), {"x": x, "y": y})
    assert [g.tolist() for g in found.values()] == [[3, 3], [0, 0]]
    assert changed_arguments(lambda a, b: b.pop(), a=[1], b=[2]) == ["b"]
    assert attempt(lambda: int("x")) == "raised ValueError"
