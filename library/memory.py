"""Measuring the tensors that a piece of code makes, alike on any machine and any device."""

import weakref
from typing import Any

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from headwork.checks.compare import leaves


class Meter(TorchDispatchMode):
    """Measures the tensors that are made inside ``with Meter() as meter``.

    A view of another tensor takes no memory of its own, and is not counted.
    """

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.largest = 0  # numbers in one tensor
        self.computed = 0  # numbers in all the results, however briefly they lived
        self.peak_bytes = 0  # of all the tensors that were alive at once
        self._alive = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not func.is_view:
            given = {id(tensor.untyped_storage()) for tensor in _tensors_in([args, kwargs])}
            for tensor in _tensors_in(result):
                self.computed += tensor.numel()
                if id(tensor.untyped_storage()) not in given:
                    self._hold(tensor)
        return result

    def _hold(self, tensor: Tensor) -> None:
        storage = tensor.untyped_storage()
        self.largest = max(self.largest, storage.nbytes() // tensor.element_size())
        self._alive += storage.nbytes()
        self.peak_bytes = max(self.peak_bytes, self._alive)
        weakref.finalize(storage, self._release, storage.nbytes())

    def _release(self, size: int) -> None:
        self._alive -= size


def _tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, Tensor)]
