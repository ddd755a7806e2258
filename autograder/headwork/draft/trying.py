"""Running guesses on the solution, to see which of them make sense and what they do."""

import ast
import contextlib
import io
import math
import random
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from headwork import checks
from headwork.checks import Draw
from headwork.checks.compare import Tolerance, first_difference, leaves
from headwork.course import Solution
from headwork.draft.ties import with_ties_reversed
from headwork.draft.uses import Use
from headwork.errors import UserError
from headwork.sandbox import wire
from headwork.sandbox.patches import STEP, Steps, TooManySteps, counting
from headwork.sandbox.probes import reference_module, reset_globals

MAX_STEPS = 200_000  # a guess may send the solution into a loop that never ends
PRELUDE = {"torch": torch, "nn": nn, "random": random, "np": np}
_EXACT = Tolerance(0, 0)


@dataclass(frozen=True)
class Seen:
    """What one use did."""

    result: Any  # as it would reach a test
    wrap: str  # what makes the result comparable, such as ``sorted({})``
    changed: dict[str, Any]  # the arguments that it modified
    remembers: bool  # the call changed its object

    @property
    def effects(self) -> list[Any]:
        return [self.result, *self.changed.values()]

    @property
    def largest(self) -> float:
        sizes = [0.0]
        for leaf in leaves(self.effects):
            if isinstance(leaf, float) or (torch.is_tensor(leaf) and leaf.is_floating_point()):
                sizes += torch.as_tensor(leaf).nan_to_num(0, 0, 0).abs().flatten().tolist()
        return max(size for size in sizes if size < 1e8)  # beyond that, it stands for infinity


class Trier:
    def __init__(self, solution: Solution) -> None:
        try:
            self.module = counted_module(solution.tree)
        except (Exception, SystemExit) as error:
            raise UserError(f"{solution.path} does not load ({error!r}); correct it.") from error
        self.other_ties = counted_module(with_ties_reversed(solution.tree))
        self.error: BaseException | None = None  # the latest

    def execute(self, code: str, names: dict[str, Any]) -> bool:
        """Whether it ran to its end."""
        for module in (self.module, self.other_ties, names.get("impl", self.module)):
            vars(module)[STEP] = Steps(MAX_STEPS)
        try:
            with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
                exec(code, names)
        except (Exception, TooManySteps) as error:
            self.error = error
            return False
        return True

    def see(self, use: Use, seed: int = 0, luck: int = 0, ties: bool = False) -> Seen | None:
        """None if it raises, or gives NaN or anything that is not data. ``seed`` decides the
        inputs, and ``luck`` what the solution draws.
        """
        module = self.other_ties if ties else self.module
        names = {**PRELUDE, "draw": Draw("draft", seed), "impl": module}
        torch.manual_seed(luck)
        if not self.execute("\n".join([*use.outside(), f"seed = {luck}"]), names):
            return None
        random.seed(luck)
        np.random.seed(luck)
        if not self.execute("\n".join(use.inside()), names):
            return None
        before = {name: _snapshot(names[name]) for name in use.values}
        state = _state(names.get(use.instance))
        if not self.execute(f"result = {use.call(use.steps[-1])}", names):
            return None
        wrap = _wrap_for(names["result"])
        if not self.execute(f"result = {wrap.format('result')}", names):
            return None
        after = {name: _snapshot(names[name]) for name in use.values}
        changed = {n: after[n] for n in after if first_difference(after[n], before[n], _EXACT)}
        remembers = bool(first_difference(_state(names.get(use.instance)), state, _EXACT))
        seen = Seen(_as_data(names["result"]), wrap, changed, remembers)
        return seen if is_comparable(seen.effects) else None

    def probe(self, lines: list[str], module: ModuleType | None = None, seed: int = 0) -> list[Any]:
        """What the probes in a test's body return, each in the wire's format; [] if one fails."""
        outputs: list[Any] = []

        class Recorder:
            def __getattr__(_, name: str) -> Any:
                return lambda probe, *_, **__: outputs.append(_as_data(probe(names["impl"])))

        names = {**vars(self.module), **PRELUDE, **vars(checks), "impl": module or self.module}
        names |= {"check": Recorder(), "draw": Draw("draft", seed)}
        reset_globals()
        torch.manual_seed(seed)
        return outputs if self.execute("\n".join(lines), names) else []


def counted_module(tree: ast.Module) -> ModuleType:
    with contextlib.redirect_stdout(io.StringIO()):
        return reference_module(counting(ast.unparse(tree)), {STEP: id})


def is_comparable(value: Any) -> bool:
    return not any(
        isinstance(leaf, wire.Opaque)
        or (isinstance(leaf, float) and math.isnan(leaf))
        or (isinstance(leaf, Tensor) and bool(leaf.isnan().any()))
        for leaf in leaves(value)
    )


def _wrap_for(result: Any) -> str:
    """A set has no order, and neither arrays nor iterators travel."""
    if isinstance(result, set | frozenset):
        return "sorted({})"
    if isinstance(result, np.ndarray):
        return "torch.tensor({}.copy())"
    return "list({})" if isinstance(result, Iterator | range) else "{}"


def _as_data(value: Any) -> Any:
    try:
        return wire.decode(wire.encode(value))
    except wire.WireError:
        return wire.Opaque(type(value).__name__)


def _snapshot(value: Any) -> Any:
    """A parameter's gradient is part of it."""
    if isinstance(value, list) and value and isinstance(value[0], nn.Parameter):
        value = [(each.data, each.grad) for each in value]
    return _as_data(torch.tensor(value) if isinstance(value, np.ndarray) else value)


def _state(instance: Any) -> Any:
    return _as_data(getattr(instance, "__dict__", {}))
