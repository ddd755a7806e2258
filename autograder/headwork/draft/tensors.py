"""Guessing the tensors that a parameter takes: their kind, their axes and their range."""

import itertools
import keyword
import re
import typing
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from headwork.draft.signatures import MISSING, Parameter
from headwork.draft.uses import Value

Axes = tuple[str, ...]  # each as code, such as "<batch>" or "<d> // 2"
SPECIAL_ID = r"(pad|padding|ignore)(_token)?_(idx|index)|(?!new_|next_).*_id"
LEADING = "<_leading0>", "<_leading1>"  # for ``*batch`` and ``...``
_MASK = r"(.*_)?mask|keep|valid|is_(pad|real|valid).*"
_INTEGERS = r"(.*_)?(targets?|labels?|ids?|idx|tokens|indices|positions?|pos|lengths|lens|actions)"
_COUNTED = r"vocab|class|num_emb|^V$"  # sizes that ids stay below, the likeliest first
_LONGEST = r"max_|context|block_size"
_TAKEN = ("check", "draw", "impl", "torch", "nn", "probe", "layer", "instance", "result")
_BATCH, _LENGTH, _WIDTH, _OTHER = "<_batch>", "<_length>", "<_features>", "<_hidden>"
_ROWS: list[Axes] = [(_BATCH, _LENGTH, _WIDTH), (_LENGTH, _WIDTH), (_WIDTH,)]
_SHAPES: dict[str, list[Axes]] = {
    r"(w\d?|w_.*|.*_w|.*weights?\d?|.*proj.*|W.*)": [
        *[(_WIDTH,), (_OTHER, _WIDTH), (_WIDTH, _OTHER), (_WIDTH, _WIDTH)],
        (_BATCH, _LENGTH),
    ],
    r"(b\d?|b_.*|.*bias\d?|gamma|beta|gain|g|scale|shift)": [(_WIDTH,), (_OTHER,), *_ROWS],
    r"(cos|sin|freqs|angles).*": [(_LENGTH, _WIDTH), (_LENGTH, f"{_WIDTH} // 2")],
    r"(.*_)?(pos|positions?)": [(_LENGTH,), (_BATCH, _LENGTH)],
    r"(.*_)?(lengths|lens)": [(_BATCH,)],
}
_PER_TOKEN: list[Axes] = [(_BATCH, _LENGTH), (_BATCH, _LENGTH, _LENGTH), (_LENGTH, _LENGTH)]
_PER_TOKEN += [(_LENGTH,), (_BATCH,), (_BATCH, "1", _LENGTH, _LENGTH), (_BATCH, _LENGTH, _WIDTH)]
_ANY: list[Axes] = [*_ROWS, (_BATCH, "<_heads>", _LENGTH, _WIDTH), (_BATCH, _LENGTH)]
_ANY += [(_OTHER, _WIDTH), (_WIDTH, _OTHER), (_WIDTH, _WIDTH), (_BATCH,), (_LENGTH,)]


def is_tensor(parameter: Parameter) -> bool:
    """Whether the file says so."""
    kind = getattr(parameter.annotation, "array_type", parameter.annotation)
    if parameter.example is not MISSING:
        return isinstance(parameter.example, Tensor | np.ndarray)
    if kind is MISSING:
        return parameter.axes is not None or parameter.like_a_tensor
    return "Tensor" in getattr(kind, "__name__", "") or _is_array(parameter)


def kinds_of(parameter: Parameter) -> list[str]:
    """Among float, int and bool, the likeliest first."""
    declared = getattr(getattr(parameter.annotation, "dtype", None), "__name__", "")
    declared = declared or getattr(parameter.annotation, "__name__", "")
    if isinstance(parameter.example, Tensor | np.ndarray):
        declared = str(parameter.example.dtype)
    for kind, pattern in {"bool": "bool", "int": "int|long", "float": "float"}.items():
        if re.search(pattern, declared, re.IGNORECASE):
            return [kind]
    if re.fullmatch(_MASK, parameter.name):
        return ["bool", "float"]
    return ["int", "float"] if re.fullmatch(_INTEGERS, parameter.name) else ["float", "int"]


def shapes_of(parameter: Parameter, any_rank: bool = False) -> list[Axes]:
    if parameter.axes is not None:
        axes = enumerate(parameter.axes)
        return [tuple(code for place, axis in axes for code in _axis(axis, place))]
    named = [s for name, s in _SHAPES.items() if re.fullmatch(name, parameter.name)]
    per_token = _PER_TOKEN if kinds_of(parameter)[0] != "float" else []
    shapes = list(dict.fromkeys([*itertools.chain(*named), *per_token, *_ANY]))
    rank = getattr(parameter.example, "ndim", None)
    if rank == 1:  # an example is kept short, so it may be one row of what is meant
        return shapes if any_rank else [axes for axes in shapes if len(axes) == 1]
    return [axes for axes in shapes if rank in (None, len(axes))] or [()]


def tensors_for(
    parameter: Parameter, axes: Axes, kind: str, limits: Sequence[str], special: str
) -> Iterator[Value]:
    """``limits`` are sizes that ids might stay below, and ``special`` is code for a padding id."""
    if kind == "int":
        values = _integers(parameter, axes, limits, special)
    elif kind == "bool" or re.fullmatch(_MASK, parameter.name):
        values = _masks(parameter, axes, kind)
    else:
        values = _floats(parameter, axes)
    for value in values:
        array = replace(value, code=f"{value.code}.numpy()", real=False, free=False)
        yield array if _is_array(parameter) else value


def bundled(kind: Any, name: str) -> str:
    """Code for a tuple of annotated tensors. They are positive, since a part may have to be."""
    codes = []
    for part in typing.get_args(kind):
        if not hasattr(part, "dim_str"):
            return ""
        each = Parameter(name, part, axes=tuple(part.dim_str.split()))
        values = list(tensors_for(each, shapes_of(each)[0], kinds_of(each)[0], [], ""))
        codes.append(values[-1].code)
    return f"({', '.join(codes)})" if typing.get_origin(kind) is tuple and len(codes) > 1 else ""


def size_named(name: str) -> str:
    """A size whose name could not be a variable of the test has none."""
    return f"<_{name}>" if name in _TAKEN or keyword.iskeyword(name) else f"<{name}>"


def _axis(axis: str, place: int) -> list[str]:
    axis = axis.lstrip("#?").rpartition("=")[2]
    if axis == "..." or axis.startswith("*"):
        return list(LEADING)
    if axis == "_":
        return [f"<_axis{place}>"]
    code = re.sub(r"[^\W\d]\w*", lambda match: size_named(match[0]), axis.strip("{}"))
    return [re.sub(r"(/+|[-+*])", lambda m: " // " if "/" in m[0] else f" {m[0]} ", code)]


def _floats(parameter: Parameter, axes: Axes) -> Iterator[Value]:
    name = parameter.name
    matrix = len(axes) == 2 and re.fullmatch(next(iter(_SHAPES)), name)
    scale = ["scale=0.3"] if matrix else ["scale=2"] if "logits" in name else []
    normal = f"draw({', '.join([*axes, *scale])})"
    example = torch.as_tensor(0 if parameter.example is MISSING else parameter.example)
    shares = example.numel() > 1 and example.min() >= 0 and (example.sum(-1) - 1).norm() < 1e-4
    if re.search(r"log_?p(robs?|s)?($|_)", name):
        yield Value(f"{normal}.log_softmax(-1)", real=True, onto=".log_softmax(-1)")
    elif re.search(r"prob", name) or (shares and re.fullmatch(r"[pq]|.*(dist|weights).*", name)):
        yield Value(f"{normal}.softmax(-1)", real=True, onto=".log().softmax(-1)")
    else:
        if not re.search(r"_sq$|(^|_)(var|variance|std|sigma)$", name):
            yield Value(normal, real=True, free=True)
        yield Value(f"{normal}.abs().add(0.1)", real=True)


def _masks(parameter: Parameter, axes: Axes, kind: str) -> Iterator[Value]:
    """Every row has both values, since a contract seldom says what a row without one gives."""
    code = f"draw.booleans({', '.join(axes)})" + ".float()" * (kind == "float")
    orders = ["True, False", "False, True"]
    for order in orders[:: -1 if "pad" in parameter.name else 1]:
        yield Value(code, f"@[..., 0], @[..., -1] = {order}" if axes else "")


def _integers(
    parameter: Parameter, axes: Axes, limits: Sequence[str], special: str
) -> Iterator[Value]:
    name, shape = parameter.name, "".join(f", {axis}" for axis in axes)
    if re.fullmatch(_MASK, name):
        for mask in _masks(parameter, axes, "bool"):
            yield replace(mask, code=f"{mask.code}.long()")
        return
    if re.search("pos", name):
        ordered = sorted(limits, key=lambda size: not re.search(_LONGEST, size))
        special = ""
    else:
        ordered = sorted(limits, key=lambda size: not re.search(_COUNTED, size.strip("<>")))
    if re.search("len", name):
        ordered, special = [s for s in ordered if re.search(r"len|seq|^<T", s)] + ordered, ""
    low = 2 if special else 1 if re.search("len", name) else 0
    example = torch.as_tensor([] if parameter.example is MISSING else parameter.example)
    special = special or "".join(map(str, example[example < 0].tolist()[:1]))  # such as -100
    padded = f"@[{'0, ' * (len(axes) - 1)}-1] = {special}" if special and axes else ""
    for high in (*list(dict.fromkeys(ordered))[:3], "7", "3"):
        yield Value(f"draw.integers({low}, {high}{shape})", padded)
    if example.dim() == len(axes) == 2:  # chance may never spell what the function looks for
        row = f"torch.tensor({example[0].tolist()}).roll(draw.integer(0, {example.shape[1]}))"
        yield Value(f"torch.stack([{row} for _ in range({axes[0]})])")


def _is_array(parameter: Parameter) -> bool:
    kind = getattr(parameter.annotation, "array_type", parameter.annotation)
    return isinstance(parameter.example, np.ndarray) or getattr(kind, "__name__", "") == "ndarray"
