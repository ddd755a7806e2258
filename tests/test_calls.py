"""A call is shown as the student's code received it, or not at all."""

from types import SimpleNamespace

import torch

from headwork.reports.wording import complaints
from headwork.result import Status, Verdict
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


def test_a_corner_is_not_blamed_when_the_plain_case_fails_too():
    def lead(*statuses):
        tests = [
            Verdict(name=f"t{n}", label=f"Case {n}.", hidden=False, status=status, size=9 - n)
            for n, status in enumerate(statuses)
        ]
        return complaints(tests)[0].label

    assert (
        lead(*[Status.FAILED] * 5) == "5 of 5 tests fail. The one with the smallest call: Case 4."
    )
    assert lead(Status.PASSED, *[Status.FAILED] * 4) == "Case 4."
