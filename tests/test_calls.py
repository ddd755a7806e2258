"""A call is shown as the student's code received it, or not at all."""

from types import SimpleNamespace

import torch

from headwork.sandbox.calls import Calls
from headwork.sandbox.probes import pack


class Scale(torch.nn.Module):
    def __init__(self, weight):
        super().__init__()
        self.weight = torch.nn.Parameter(weight)

    def forward(self, x):
        return self.weight * x


def shown(subject, probe):
    calls = Calls(SimpleNamespace(Scale=Scale, count=lambda words: len(words)), subject)
    calls.during(pack(probe))
    return [call.text for call in calls.described()]


def test_bytes_can_be_pasted():
    assert shown("count", lambda impl: impl.count({(b"h", b"\xff"): 2})) == [
        r"count(words={(b'h', b'\xff'): 2})"
    ]


def test_weights_that_a_test_may_overwrite_are_left_out():
    def probe(impl):
        layer = impl.Scale(torch.zeros(2))
        layer.load_state_dict({"weight": torch.ones(2)})
        return layer(torch.tensor([3.0]))

    assert shown("Scale", probe) == ["Scale(weight=<2 float32 tensor>)(x=torch.tensor([3.0]))"]
