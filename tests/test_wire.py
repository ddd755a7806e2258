"""The format in which data leaves a student's process."""

import contextlib

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from msgspec import msgpack

from headwork.checks.compare import Tolerance, first_difference
from headwork.sandbox import wire

DTYPES = [torch.bool, torch.int64, torch.int32, torch.float32, torch.float64, torch.bfloat16]


@st.composite
def tensors(draw):
    shape = draw(st.lists(st.integers(0, 3), max_size=3))
    generator = torch.Generator().manual_seed(draw(st.integers(0, 99)))
    tensor = (torch.randn(shape, generator=generator) * 2).round().to(draw(st.sampled_from(DTYPES)))
    return tensor.permute(draw(st.permutations(range(len(shape)))))


LEAVES = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text()
VALUES = st.recursive(
    LEAVES | tensors(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
def test_values_come_back_as_they_were(value):
    assert first_difference(wire.decode(wire.encode(value)), value, Tolerance(0, 0)) is None


@given(VALUES, st.data())
def test_damaged_bytes_raise_only_a_wire_error(value, data):
    message = bytearray(wire.encode(value))
    message[data.draw(st.integers(0, len(message) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(wire.WireError):
        wire.decode(bytes(message))


def test_an_object_comes_back_as_its_name_only():
    assert wire.decode(wire.encode([print])) == [wire.Opaque("builtin_function_or_method")]


@pytest.mark.parametrize(
    "tree",
    [
        msgpack.encode(msgpack.Ext(1, msgpack.encode(("torch.float32", [10**9, 0])))),
        msgpack.encode(msgpack.Ext(1, msgpack.encode(("torch.float32", [4])))),
        msgpack.encode(msgpack.Ext(1, msgpack.encode(("os.system", [])))),
        b"\x91" * 100_000 + b"\xc0",
        msgpack.encode([[]] * 3_000_000),
    ],
    ids=["huge and empty", "no bytes", "no dtype", "deep", "many"],
)
def test_a_bomb_is_refused(tree):
    with pytest.raises(wire.WireError):
        wire.decode(msgpack.encode((tree, b"")))
