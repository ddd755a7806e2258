"""Noticing, without a GPU, code that would leave a tensor behind on the CPU.

The code runs as usual while we follow two kinds of tensor: those that would be on the GPU, and
those that are certain to be on the CPU. A tensor of neither kind is never complained about.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._device import DeviceContext
from torch.utils.weak import WeakIdKeyDictionary

from headwork.checks.compare import leaves

_GPU = "GPU"  # any other place is the name of the call that put the tensor on the CPU
_FACTORIES = {
    *("arange", "linspace", "tensor", "as_tensor", "eye", "full", "empty", "ones", "zeros"),
    *("rand", "randn", "randint", "randperm", "tril_indices", "triu_indices"),
}
# These refuse tensors from two devices. Others, such as indexing and copying, accept them.
_STRICT = {
    *("add", "sub", "mul", "div", "truediv", "matmul", "bmm", "einsum", "linear", "embedding"),
    *("pow", "remainder", "fmod", "multiply", "divide", "subtract", "atan2"),
    *("lerp", "addcmul", "addcdiv", "maximum", "minimum", "max", "min", "clamp", "logaddexp"),
    *("mv", "dot", "outer", "addmm", "complex", "polar", "concat", "concatenate"),
    *("eq", "ne", "lt", "le", "gt", "ge", "isin"),
    *("and", "or", "iand", "ior", "logical_and", "logical_or"),
    *("masked_fill", "where", "cat", "stack", "gather", "scatter", "cross_entropy", "nll_loss"),
    *("multi_head_attention_forward", "scaled_dot_product_attention"),
}
_MOVES = {"to", "cpu", "type", "type_as"}
_QUESTIONS = {"is_cuda", "is_cpu", "is_mps", "get_device"}


def left_on_the_cpu(function: Callable[..., Any], *arguments: Any, **options: Any) -> list[str]:
    """Call ``function`` as if its tensors and modules were on a GPU, and name the calls, such as
    ``"arange"``, whose tensors would then be on the wrong device.
    """
    watch = _Watch()
    for tensor in _tensors_in([getattr(function, "__self__", function), arguments, options]):
        watch.places[tensor] = _GPU
    with watch:
        result = function(*arguments, **options)
    watch.strays.update(watch.makers(_tensors_in(result)))
    return [] if watch.unsure or watch.may_have_compared else sorted(watch.strays)


class _Watch(TorchFunctionMode):
    def __init__(self) -> None:
        self.places: Any = WeakIdKeyDictionary()
        # What a tensor on the GPU gives as its device. We know it again by its identity.
        self.gpu = torch.device("cpu")
        self.strays: set[str] = set()
        self.unsure = False  # the code might take another path on a real GPU
        # Each answer that a tensor on the CPU gave for its device, with the call that made it.
        self.answers: list[tuple[torch.device, str]] = []
        self.followed: set[int] = set()  # the identities of those that a later call was given
        self.asked_elsewhere = False  # some other tensor was asked for its device

    @property
    def may_have_compared(self) -> bool:
        """Here the two devices are equal, and we cannot see a comparison. We rule one out if each
        answer of the CPU's went into a call, and no other device was there to compare it with.
        """
        unfollowed = len(self.followed) < len(self.answers)
        return unfollowed or bool(self.answers and self.asked_elsewhere)

    def makers(self, tensors: Iterable[Tensor]) -> list[str]:
        """The calls that put any of these on the CPU."""
        return [place for place in map(self.places.get, tensors) if place not in (_GPU, None)]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__.strip("_")
        inputs = list(_tensors_in([args, kwargs]))
        if name == "device" and inputs:
            if makers := self.makers(inputs):
                self.answers.append((torch.device("cpu"), makers[0]))
                return self.answers[-1][0]
            self.asked_elsewhere = True
            if self.places.get(inputs[0]) == _GPU:
                return self.gpu
        result = func(*args, **kwargs)
        self.unsure |= name in _QUESTIONS
        self.unsure |= name == "set" and bool(self.makers(inputs))
        moved = name in _MOVES or kwargs.get("device") is not None
        if moved and any(result is tensor for tensor in inputs):
            result = result.view_as(result)  # a tensor of its own, as it would be after a move
        place = self._place(name, inputs, args, kwargs)
        for tensor in _tensors_in(result):
            self.places.setdefault(tensor, place)
        return result

    def _place(self, name: str, inputs: list[Tensor], args: Any, kwargs: Any) -> str | None:
        """Where a call's results would be, or None if we cannot tell."""
        for device, place in ((self.gpu, _GPU), *self.answers):
            if any(argument is device for argument in (*args, *kwargs.values())):
                self.followed |= {id(device)} - {id(self.gpu)}
                return place
        places = [self.places.get(tensor) for tensor in inputs]
        named = name in _MOVES and any(isinstance(a, torch.device | str) for a in args)
        if named or kwargs.get("device") is not None or None in places:
            return None
        if name == "cpu":
            return name
        if name in _FACTORIES:
            stack = torch.overrides._get_current_function_mode_stack()
            return None if inputs or any(isinstance(m, DeviceContext) for m in stack) else name
        makers = self.makers(inputs)
        if not makers or _GPU not in places:
            return next(iter(places), None)
        if name in _STRICT:
            self.strays.update(self.makers(t for t in inputs if t.dim() and t.numel()))
            return _GPU
        return _GPU if name == "getitem" and places[0] == _GPU else None


def _tensors_in(value: Any) -> Iterator[Tensor]:
    for leaf in leaves(value):
        if isinstance(leaf, nn.Module):
            yield from (*leaf.parameters(), *leaf.buffers())
        elif isinstance(leaf, Tensor):
            yield leaf
