"""Packing a probe for its journey, and running it at the other end."""

import functools
import io
import os
import pickle
import random
import sys
import warnings
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
import torch

REFERENCE = "headwork_reference"
# The reference is also run with known mistakes in it, and nobody is to be warned of those.
warnings.filterwarnings("ignore", module=REFERENCE)


def reference_module(source: str, names: dict[str, Any] | None = None) -> ModuleType:
    """Run trusted source as a module that cannot be imported, and that ``pack`` will not send."""
    module = ModuleType(REFERENCE)
    vars(module).update(names or {})
    module.__file__ = os.path.abspath(f"{REFERENCE}.py")  # among the assignment's given files
    sys.modules[REFERENCE] = module  # a dataclass looks its module up, to read annotations
    try:
        exec(compile(source, "<reference>", "exec", dont_inherit=True), vars(module))
    finally:
        sys.modules.pop(REFERENCE, None)
    return module


def pack(probe: Callable[[Any], Any]) -> bytes:
    buffer = io.BytesIO()
    _Packer(buffer, protocol=pickle.HIGHEST_PROTOCOL).dump(probe)
    return buffer.getvalue()


def run_packed(probe: bytes, implementation: object) -> Any:
    """Run a fresh copy of a probe, from the same global state whatever ran before."""
    reset_globals()
    return pickle.loads(probe)(implementation)


def reset_globals() -> None:
    torch.set_default_dtype(torch.float32)
    torch.set_grad_enabled(True)
    torch.set_anomaly_enabled(False)
    if torch._C._len_torch_function_stack():
        torch.set_default_device(None)
    torch.default_generator.manual_seed(0)
    np.random.seed(0)
    random.seed(0)


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, item: Any) -> Any:
        if type(item) is torch.Tensor:
            plain = item.dtype is not torch.bfloat16 and not item.requires_grad
            if plain and item.is_contiguous():  # ten times faster than torch's own pickling
                return _tensor, (item.numpy(),)
        elif isinstance(item, ModuleType) or callable(item):
            home = (
                item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", "")
            )
            if home == REFERENCE or (hasattr(item, "__code__") and _from_solution(item.__code__)):
                raise pickle.PicklingError("a probe may not hold an object from the solution")
            if isinstance(item, FunctionType) and "<" not in item.__qualname__:
                return _taken_apart(item)
        return super().reducer_override(item)


@functools.lru_cache(maxsize=1024)
def _taken_apart(helper: FunctionType) -> Any:
    """For each function that names torch, cloudpickle searches every loaded module. That is most
    of the cost of packing, and a top-level helper comes out the same each time.
    """
    return cloudpickle.Pickler(io.BytesIO()).reducer_override(helper)


def _from_solution(code: Any) -> bool:
    """Whether a test imported this from ``solutions/NN_name/name.py``, or from an alternative."""
    parts = code.co_filename.replace("\\", "/").split("/")
    if parts[-4:-3] == ["solutions"] and parts[-2] == "alternatives":
        return True
    return parts[-3:-2] == ["solutions"] and parts[-2].endswith(parts[-1].removesuffix(".py"))


def _tensor(array: np.ndarray[Any, Any]) -> torch.Tensor:
    return torch.from_numpy(array).clone()
