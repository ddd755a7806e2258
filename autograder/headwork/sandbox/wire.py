"""The format in which data leaves a student's process. Decoding it never runs code.

A value is two MessagePack strings: a tree of numbers, strings, lists and dicts, and the bytes of
the tensors that the tree points to. Each has a size limit, because a small tree can describe a
large number of objects.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import torch
from msgspec import Meta, MsgspecError, msgpack

MAX_TREE = 2 * 2**20
MAX_TENSOR_BYTES = 16 * 2**20
_TENSOR, _OPAQUE = 1, 2
_DTYPES = {
    str(dtype): dtype
    for dtype in (
        *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
        *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
    )
}
_Size = Annotated[int, Meta(ge=0)]
_HEADER = msgpack.Decoder(tuple[str, Annotated[list[_Size], Meta(max_length=16)]])
_PARTS = msgpack.Decoder(tuple[bytes, bytes])


class WireError(ValueError):
    """The value is too large, or the bytes are not a value."""


@dataclass(frozen=True)
class Opaque:
    """Stands for an object that is not data."""

    kind: str

    def __repr__(self) -> str:
        return f"an object of type {self.kind}"


def encode(value: Any) -> bytes:
    """Tuples and sets become lists, dataclasses dicts, and other objects an ``Opaque``."""
    blob = bytearray()

    def convert(item: Any) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        if not isinstance(item, torch.Tensor):
            return msgpack.Ext(_OPAQUE, type(item).__name__.encode())
        if str(item.dtype) not in _DTYPES or item.layout != torch.strided or item.is_meta:
            return msgpack.Ext(_OPAQUE, f"Tensor ({item.dtype}, {item.device})".encode())
        if len(blob) + item.nbytes > MAX_TENSOR_BYTES:
            raise WireError("it is too large")
        flat = torch.empty(item.numel(), dtype=item.dtype, device="cpu")
        flat.view(item.shape).copy_(item.detach())
        blob.extend(flat.view(torch.uint8).numpy().tobytes() if item.numel() else b"")
        return msgpack.Ext(_TENSOR, msgpack.encode((str(item.dtype), list(item.shape))))

    try:
        tree = msgpack.encode(value, enc_hook=convert)
    except (OverflowError, RecursionError, UnicodeError) as error:
        raise WireError(str(error)) from error
    if len(tree) > MAX_TREE:
        raise WireError("it is too large")
    return msgpack.encode((tree, blob))


def decode(message: bytes) -> Any:
    try:
        tree, blob = _PARTS.decode(message)
        if len(tree) > MAX_TREE or len(blob) > MAX_TENSOR_BYTES:
            raise WireError("it is too large")
        return msgpack.decode(tree, ext_hook=_Unpacker(blob))
    except (MsgspecError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise WireError(str(error)) from error


class _Unpacker:
    """Cuts tensors from the blob in order, so that no bytes serve twice."""

    def __init__(self, blob: bytes) -> None:
        self._blob = memoryview(blob)
        self._elements = 0

    def __call__(self, code: int, data: memoryview) -> Any:
        if code == _OPAQUE:
            return Opaque(bytes(data[:60]).decode(errors="replace"))
        name, shape = _HEADER.decode(data)
        if code != _TENSOR or name not in _DTYPES:
            raise WireError("it holds an unknown type")
        dtype = _DTYPES[name]
        size = math.prod(shape) * dtype.itemsize
        # An empty tensor of shape [10**9, 0] takes no bytes, but its ``tolist`` takes gigabytes.
        self._elements += 100 + math.prod(max(length, 1) for length in shape) * (1 if size else 16)
        if size > len(self._blob) or self._elements > MAX_TENSOR_BYTES:
            raise WireError("a tensor is too large")
        if not size:
            return torch.empty(shape, dtype=dtype)
        raw, self._blob = bytearray(self._blob[:size]), self._blob[size:]
        if dtype is torch.bool:
            return torch.frombuffer(raw, dtype=torch.uint8).ne(0).view(shape)
        return torch.frombuffer(raw, dtype=dtype).view(shape).clone()
