"""Code that would fail on a GPU is noticed without one, and no other code is."""

import operator

import pytest
import torch
from torch import nn

from headwork.checks import left_on_the_cpu


def within_the_device(x):
    with x.device:
        return x + torch.arange(3)


def moved_if_need_be(x):
    steps = torch.arange(3)
    return x + (steps if steps.device == x.device else steps.to(x.device))


def angles(positions):
    device = positions.device
    return positions * torch.arange(3, device=device)


def followed_and_compared(x):
    device = torch.arange(3).device
    steps = torch.arange(3, device=device)
    return x + (steps if device == x.device else steps.to(x.device))


def written_through_an_index(x):
    y = x.clone()
    y[torch.arange(2), torch.tensor([0, 2])] = 0
    return y


def filled_row_by_row(x):
    y = torch.zeros(2, 3)
    for row in range(2):
        y[row] = x[row]
    return y


def added_in_place(x):
    y = x.clone()
    y += torch.ones(3)
    return y


SOUND = [
    lambda x: x + torch.arange(3, device=x.device),
    lambda x: x + torch.arange(3).to(x.device),
    lambda x: x + torch.arange(3).to(device=x.device, dtype=x.dtype),
    lambda x: x + torch.arange(3).to(x),
    lambda x: x + torch.arange(3).type_as(x),
    lambda x: x + x.new_ones(3) + torch.ones_like(x),
    lambda x: x + torch.ones_like(torch.ones(3), device=x.device),
    lambda x: x / torch.tensor(3.0).sqrt(),
    lambda x: x[torch.arange(2), torch.tensor([0, 2])] * 2,
    lambda x: x + torch.as_tensor(x),
    lambda x: x + torch.as_tensor(torch.ones(3), device=x.device),
    lambda x: x + torch.asarray(torch.ones(3), device=x.device),
    lambda x: x + torch.ones(3).to(x.device.type),
    lambda x: x + torch.as_tensor(torch.ones(3), device=str(x.device)),
    lambda x: x + torch.tensor(x.new_ones(3).shape, device=x.device),
    lambda x: x.clone().copy_(torch.ones(2, 3)) + x,
    lambda x: x + torch.ones(3).expand_as(x).to(x.device),
    lambda x: torch.where(x > 0, x, torch.tensor(0.0)),
    within_the_device,
    moved_if_need_be,
    followed_and_compared,
    lambda x: x * angles(torch.arange(3)).to(x.device),
    lambda x: x * angles(torch.arange(3)).to(x),
    lambda x: x * angles(torch.arange(3, device=x.device)),
    lambda x: torch.maximum(x, torch.tensor(0.0)).pow(torch.tensor(2.0)),
    written_through_an_index,
]
STRAY = [
    (lambda x: x + torch.arange(3), "arange"),
    (lambda x: torch.arange(3).to(x.dtype).sin()[None] * x, "arange"),
    (lambda x: 1 - x.double().T.relu() - torch.ones(2), "ones"),
    (lambda x: (x > 0) & torch.ones(2, 3).tril().bool(), "ones"),
    (lambda x: torch.where(torch.eye(3)[:2] > 0, x, 0), "eye"),
    (lambda x: torch.cat([x, torch.full((1, 3), 7.0)]), "full"),
    (lambda x: x * torch.arange(3).to(x.device) + torch.ones(3), "ones"),
    (lambda x: torch.ones(3, device=x.device) + torch.zeros(3), "zeros"),
    (lambda x: (x, [torch.tensor(0.0)]), "tensor"),
    (lambda x: torch.zeros(2, 3, dtype=x.dtype), "zeros"),
    (lambda x: x * angles(torch.ones(3)), "ones"),
    (lambda x: torch.maximum(x, torch.zeros(3)), "zeros"),
    (lambda x: torch.logaddexp(x, torch.zeros(3)), "zeros"),
    (lambda x: torch.addcmul(torch.zeros(3), x, x), "zeros"),
    (lambda x: torch.zeros(2, 3).lerp(x, 0.1), "zeros"),
    (lambda x: x ** torch.arange(3), "arange"),
    (lambda x: torch.outer(x[0], torch.ones(3)), "ones"),
]


def works_on_another_device(function):
    """Torch's own verdict, from its device for tensors without data."""
    try:
        return all(
            tensor.is_meta
            for tensor in torch.utils._pytree.tree_leaves(function(torch.ones(2, 3, device="meta")))
        )
    except RuntimeError:
        return False


@pytest.mark.parametrize("function", SOUND)
def test_sound_code_is_left_alone(function):
    assert works_on_another_device(function)
    assert left_on_the_cpu(function, torch.ones(2, 3)) == []


@pytest.mark.parametrize(("function", "call"), STRAY)
def test_the_call_that_made_a_stray_tensor_is_named(function, call):
    assert not works_on_another_device(function)
    assert left_on_the_cpu(function, torch.ones(2, 3)) == [call]


@pytest.mark.parametrize(
    ("function", "calls"),
    [
        (lambda x: (x.cpu() + torch.arange(3)).to(x.device) + x, []),
        (lambda x: torch.from_numpy(x.cpu().numpy()).add(torch.ones(3)).to(x.device), []),
        (lambda x: x + (torch.ones(3).cuda() if x.is_cuda else torch.ones(3)), []),
        (lambda x: torch.tensor(x.tolist()).to(x.device), []),
        (lambda x: torch.tensor(x.tolist()), ["tensor"]),
        (lambda x: x.cpu() * 2, ["cpu"]),
        (filled_row_by_row, ["zeros"]),
        (added_in_place, ["ones"]),
        (lambda x: operator.ior(torch.zeros(2, 3).bool(), x > 0).to(x.device), ["zeros"]),
        (lambda x: operator.iand(x > 0, torch.ones(2, 3).bool()), ["ones"]),
    ],
)
def test_data_may_visit_the_cpu_if_it_comes_back(function, calls):
    assert left_on_the_cpu(function, torch.ones(2, 3)) == calls


def test_a_modules_weights_are_on_the_device_too():
    class Positions(nn.Embedding):
        def first(self, length):
            return self(torch.arange(length))

    table = Positions(4, 3)
    assert left_on_the_cpu(table.first, 2) == ["arange"]
    assert left_on_the_cpu(table, torch.arange(2)) == []
