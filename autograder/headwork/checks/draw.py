"""Seeded inputs that come out the same on every machine."""

import functools
import hashlib
import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

T = TypeVar("T")
M = TypeVar("M", bound=nn.Module)
_SMALL = 4096  # values in a parameter


class Draw:
    """The ``draw`` fixture. Each test has a stream of its own.

    Torch's random stream may change with its version or the processor, which would spoil a
    student's recordings. NumPy's ``RandomState`` is frozen.
    """

    def __init__(self, *key: object) -> None:
        self._key = int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:16])

    @functools.cached_property
    def _stream(self) -> np.random.RandomState:
        """Made on first use: many a test draws nothing, and seeding is slow."""
        return np.random.RandomState(np.random.PCG64(self._key))

    def __call__(
        self, *shape: int, scale: float = 1.0, dtype: torch.dtype = torch.float32
    ) -> Tensor:
        """Normally distributed numbers."""
        return torch.tensor(self._stream.standard_normal(shape) * scale, dtype=dtype)

    def integers(self, low: int, high: int, *shape: int) -> Tensor:
        """A long tensor of values from ``low`` up to, but not including, ``high``."""
        return torch.tensor(self._stream.randint(low, high, shape, dtype=np.int64))

    def integer(self, low: int, high: int) -> int:
        """One value from ``low`` up to, but not including, ``high``."""
        return int(self._stream.randint(low, high, dtype=np.int64))

    def booleans(self, *shape: int, chance: float = 0.5) -> Tensor:
        return torch.tensor(self._stream.random_sample(shape) < chance)

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return [items[index] for index in self._stream.permutation(len(items))]

    def seed(self) -> int:
        """A seed for the generator that a random function is given."""
        return self.integer(0, 2**31)

    def weights_for(self, module: nn.Module, scale: float = 1.0) -> dict[str, Any]:
        """A state dict of large weights, which depend only on this test and each one's name.

        Matrices keep activations near ``scale``. Vectors lie far enough from 0 and 1 that a
        forgotten bias or gain shows. Tied parameters stay tied.
        """
        state = module.state_dict()
        drawn: dict[int, Tensor] = {}
        for name, parameter in module.named_parameters(remove_duplicate=False):
            if id(parameter) not in drawn:
                weights = _weights if parameter.numel() > _SMALL else _small_weights
                drawn[id(parameter)] = weights(self._key, name, parameter.shape, scale).clone()
            state[name] = drawn[id(parameter)]
        return state

    def fill(self, module: M, scale: float = 1.0) -> M:
        """Load ``weights_for(module)`` and return the module. Call it inside the probe."""
        module.load_state_dict(self.weights_for(module, scale))
        return module


def _weights(key: int, name: str, shape: torch.Size, scale: float) -> Tensor:
    draw = Draw(key, name)
    if len(shape) > 1:
        return draw(*shape, scale=scale / math.sqrt(shape[-1]))
    return draw(*shape, scale=0.3) + (not name.endswith("bias"))


_small_weights = functools.lru_cache(maxsize=512)(_weights)
