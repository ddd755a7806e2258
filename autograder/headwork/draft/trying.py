"""Running guesses on the solution, to see which of them make sense and what they do."""

import ast
import contextlib
import io
import math
import random
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from headwork import checks
from headwork.checks import Draw, Probe
from headwork.checks.compare import Tolerance, first_difference, leaves
from headwork.course import Solution
from headwork.draft.ties import with_ties_reversed
from headwork.draft.uses import Use
from headwork.errors import UserError
from headwork.sandbox import wire
from headwork.sandbox.patches import STEP, Steps, TooManySteps, counting
from headwork.sandbox.probes import reference_module, reset_globals

MAX_STEPS = 50_000  # a guess may send the solution into a loop that never ends
PRELUDE = {"torch": torch, "nn": nn}
_JUDGES = ("matches_reference", "unchanged", "on_device")
_EXACT = Tolerance(0, 0)


@dataclass(frozen=True)
class Seen:
    """What one use did."""

    result: Any  # as it would reach a test
    wrap: str  # what makes the result comparable, such as ``sorted({})``
    changed: list[str]  # code for each thing that it modified, such as an argument's name
    remembers: bool  # the call changed its object
    dull: bool  # it changed nothing, and gave nothing, one of its arguments or a constant


class Trier:
    def __init__(self, solution: Solution) -> None:
        try:
            self.module = counted_module(solution.tree)
        except (Exception, SystemExit) as error:
            reason = f"{type(error).__name__}: {error}"
            raise UserError(f"{solution.path} does not load ({reason}); correct it.") from error
        self.other_ties = [counted_module(tree) for tree in with_ties_reversed(solution.tree)]

    def execute(self, code: Sequence[str], names: dict[str, Any]) -> bool:
        """Whether it ran to its end."""
        vars(names.get("impl", self.module))[STEP] = Steps(MAX_STEPS)
        try:
            with (
                warnings.catch_warnings(action="ignore"),
                contextlib.redirect_stdout(io.StringIO()),
            ):
                exec("\n".join(code), names)
        except (Exception, SystemExit, TooManySteps):
            return False
        return True

    def see(self, use: Use, seed: int = 0) -> Seen | None:
        """None if it raises, or gives NaN or anything that is not data."""
        names = {**PRELUDE, "draw": Draw("draft", seed), "impl": self.module}
        reset_globals()
        if not self.execute([*use.outside(), *use.inside()], names):
            return None
        before, state = _arguments(use, names), _state(names.get(use.instance))
        last = use.steps[-1]
        if not self.execute(use.making(last, f"result = {use.call(last)}"), names):
            return None
        wrap = _wrap_for(names["result"])
        if not self.execute([f"result = {wrap.format('result')}"], names):
            return None
        after, result = _arguments(use, names), _as_data(names["result"])
        changed = [code for code in before if first_difference(after[code], before[code], _EXACT)]
        remembers = bool(first_difference(_state(names.get(use.instance)), state, _EXACT))
        sound = is_comparable([result, *(after[code] for code in changed)])
        idle: tuple[Any, ...] = (
            None,
            [],
            "",
            {},
            *(each for each in before.values() if not _is_number(each)),
        )
        echo = any(not first_difference(result, each, _EXACT) for each in idle)
        dull = (echo or is_uniform(result)) and not changed and not remembers
        return Seen(result, wrap, changed, remembers, dull) if sound else None

    def outputs(
        self, body: Sequence[str], module: ModuleType | None = None, seed: int = 0, luck: int = 0
    ) -> list[Any] | None:
        """What the probes in a test's body return, or None if one raises. ``seed`` decides the
        inputs, and ``luck`` what the implementation draws.
        """
        implementation, outputs = module or self.module, []

        def record(probe: Probe, *_: Any, **__: Any) -> None:
            reset_globals()
            for generator in (torch.default_generator.manual_seed, np.random.seed, random.seed):
                generator(luck)
            outputs.append(_as_data(probe(implementation)))

        check = type("Check", (), dict.fromkeys(_JUDGES, record))
        names = {**vars(self.module), **PRELUDE, **vars(checks), "impl": implementation}
        names |= {"check": check, "draw": Draw("draft", seed)}
        return outputs if self.execute(body, names) else None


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


def is_uniform(value: Any) -> bool:
    """Whether it is one value over and over, as labels are of which none counts."""
    parts = (x.flatten().tolist() if torch.is_tensor(x) else [x] for x in leaves(value))
    items = [repr(item) for part in parts for item in part]
    return len(items) > 2 and len(set(items)) == 1


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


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
    except (wire.WireError, TypeError):
        return wire.Opaque(type(value).__name__)


def _arguments(use: Use, names: dict[str, Any]) -> dict[str, Any]:
    """By the code that reads each. Parameters have gradients too, which a test sets anew."""
    found = {}
    for name in use.values:
        value = names.get(name)
        if isinstance(value, np.ndarray):
            found[f"torch.tensor({name})"] = torch.tensor(value)
        elif name in names:
            found[name] = _as_data(value)
        if use.values[name].inside and use.values[name].then and not use.steps[-1].repeated:
            found[f"[each.grad for each in {name}]"] = _as_data([p.grad for p in names[name]])
    return found


def _state(instance: Any) -> Any:
    return _as_data(getattr(instance, "__dict__", {}))
