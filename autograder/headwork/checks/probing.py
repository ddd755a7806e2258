"""Helpers for use inside a probe, in the student's process."""

import copy
import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from headwork.checks.compare import Tolerance, first_difference
from headwork.checks.draw import Draw

Probe = Callable[[Any], Any]
"""An experiment: it takes an implementation (a module) and returns data."""


def attempt(action: Callable[[], Any]) -> Any:
    """What ``action`` returns, or ``"raised ValueError"`` and the like."""
    try:
        return action()
    except (NotImplementedError, MemoryError):
        raise
    except Exception as error:
        builtin = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
        return f"raised {builtin.__name__}"


def gradients(output: Tensor, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The gradient of a fixed, uneven sum of ``output`` for each input; zeros where none flows."""
    found: tuple[Tensor | None, ...] = (None,) * len(inputs)
    if output.requires_grad:
        total = (output * Draw("gradients")(*output.shape)).sum() if output.dim() else output
        found = torch.autograd.grad(total, [*inputs.values()], retain_graph=True, allow_unused=True)
    return {
        f"the gradient of {name}": torch.zeros_like(tensor) if gradient is None else gradient
        for (name, tensor), gradient in zip(inputs.items(), found, strict=True)
    }


def changed_arguments(function: Callable[..., Any], **arguments: Any) -> list[str]:
    """Call ``function`` with the arguments in this order, and name those that it modified."""
    before = copy.deepcopy(arguments)
    function(*arguments.values())
    exact = Tolerance(0, 0)
    return [name for name in arguments if first_difference(arguments[name], before[name], exact)]


def under_names(probe: Probe, renamed: Mapping[str, str]) -> Probe:
    """The probe, for an implementation in which some definitions have other names."""
    return functools.partial(_through_names, probe, renamed) if renamed else probe


def _through_names(probe: Probe, renamed: Mapping[str, str], impl: Any) -> Any:
    return probe(_Renamed(impl, renamed))


class _Renamed:
    def __init__(self, impl: Any, renamed: Mapping[str, str]) -> None:
        self._impl, self._renamed = impl, renamed

    def __getattr__(self, name: str) -> Any:
        return getattr(self._impl, self._renamed.get(name, name))
