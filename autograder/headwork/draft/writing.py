"""The text of one drafted test, and whether it is fair."""

import ast
import math
import re
import textwrap
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import torch

from headwork import checks
from headwork.checks.compare import Tolerance, first_difference, leaves
from headwork.course import Solution
from headwork.draft.trying import Seen, Trier, is_comparable
from headwork.draft.uses import LAYER, Use

SEEDS = 8  # on which a test must be fair, since each class draws other inputs
_COMPARE = "check.matches_reference"


@dataclass(frozen=True)
class Test:
    exercise: str
    name: str  # without ``test_``
    label: str
    setup: tuple[str, ...]
    probe: tuple[str, ...]  # its last line is the expression that it returns
    judge: str = _COMPARE
    options: str = ""  # further arguments of the judge
    weight: float = 1
    supporting: bool = False
    rule: str = ""  # what it demands that the docstrings may not say

    @property
    def body(self) -> list[str]:
        *statements, returned = self.probe
        short = f"{self.judge}(lambda impl: {returned}{self.options})"
        if not statements and len(short) <= 96:
            return [*self.setup, short]
        probe = textwrap.indent("\n".join([*statements, f"return {returned}"]), "    ")
        return [
            *self.setup,
            "",
            "def probe(impl):",
            probe,
            "",
            f"{self.judge}(probe{self.options})",
        ]

    @property
    def text(self) -> str:
        body = "\n".join(self.body)
        marks = f", weight={self.weight:g}" * (self.weight != 1)
        marks += ", supporting=True" * self.supporting
        fixtures = "check, draw" if "draw" in _names_in(body) else "check"
        label = self.label.replace("\\", "\\\\").replace('"', "'")
        head = f'@exercise("{self.exercise}"{marks})\ndef test_{self.name}({fixtures}):\n'
        return head + textwrap.indent(f'"""{label}"""\n{body}\n', "    ")


def of_values(use: Use, seen: Seen, name: str, label: str) -> Test:
    """It compares the result, and whatever the call modifies."""
    last = use.steps[-1]
    lines, call = use.inside(), seen.wrap.format(use.call(last))
    returned = ["result"] * (seen.result is not None or not seen.changed) + seen.changed
    if last.repeated or seen.changed:
        lines += use.making(last, f"result = {call}" if "result" in returned else call)
        call = returned[0] if len(returned) == 1 else f"({', '.join(returned)})"
    names = ", ".join(f'"{each.split()[-1].strip("]")}"' for each in returned)
    options = f", ({names})" if len(returned) > 1 else ""
    return Test(use.exercise, name, label, (*use.outside(),), (*lines, call), options=options)


def of_gradients(use: Use, seen: Seen, name: str, exempt: Collection[str]) -> Test | None:
    last = use.steps[-1]
    reals = [n for n in use.given(last) if use.values[n].real and n not in exempt]
    inputs = [f'"{n}": {n}.requires_grad_()' for n in reals]
    inputs += ["**dict(layer.named_parameters())"] * (use.instance == LAYER)
    if not inputs or seen.changed or last.repeated:
        return None
    output = use.call(last) + "[0]" * isinstance(seen.result, list)
    for each in reals:
        output = re.sub(rf"\b{each}(?=[,)])", each + use.values[each].onto, output)
    table = ", ".join(inputs)
    table = table if len(table) < 80 else "".join(f"\n    {each}," for each in inputs) + "\n"
    probe = *use.inside(), f"inputs = {{{table}}}", f"gradients({output}, inputs)"
    label, rule = "Gradients flow back correctly.", "Gradients flow through {}."
    return Test(use.exercise, name, label, (*use.outside(),), probe, rule=rule)


def of_arguments(use: Use, seen: Seen, name: str) -> Test | None:
    last = use.steps[-1]
    mutable = [n for n in use.given(last) if re.search(r"draw|[\[{]", use.code(n))]
    kept = [n for n in mutable if not any(n in _names_in(code) for code in seen.changed)]
    if not kept or last.repeated:
        return None
    arguments = ", ".join(f"{each}={each}" for each in use.given(last))
    call = f"changed_arguments({use.callee(last)}, {arguments})"
    rule = "The arguments of {} are not modified."
    if kept != mutable:
        call = f"[name for name in {call} if name in {kept!r}]".replace("'", '"')
        rule = f"{{}} does not modify {_either([f'`{each}`' for each in kept])}."
    label, parts = f"It does not modify {_either(kept)}.", (*use.inside(), call)
    test = Test(use.exercise, name, label, (*use.outside(),), parts, "check.unchanged", rule=rule)
    return replace(test, weight=0.5, supporting=True)


def of_devices(use: Use, seen: Seen, name: str) -> Test | None:
    last = use.steps[-1]
    if not use.axes or last.repeated or last.attribute:
        return None
    callee = use.callee(last)
    probe = *use.inside(), use.call(last).replace(f"{callee}(", f"left_on_the_cpu({callee}, ", 1)
    label = "It would run on a GPU too."
    test = Test(use.exercise, name, label, (*use.outside(),), probe, "check.on_device")
    return replace(test, weight=0.5, supporting=True)


def vetted(test: Test, trier: Trier, ties_count: bool) -> Test | None:
    """With a tolerance that suits its values. None if a correct solution could fail it: by luck,
    or, unless the contract says that ``ties_count``, by breaking a tie the other way.
    """
    largest = 0.0
    for seed in range(SEEDS if "draw" in test.text else 1):
        outputs = trier.outputs(test.body, seed=seed)
        if outputs is None or not is_comparable(outputs):
            return None
        for module in [trier.module] if ties_count else trier.other_ties:
            other = trier.outputs(test.body, module, seed, luck=1)
            if first_difference(other, outputs, Tolerance(1e-6, 1e-7)):
                return None
        largest = max(largest, _largest(outputs))
    if test.judge != _COMPARE:
        return test if outputs == [[]] else None
    if largest and not 0.1 < largest < 100:
        power = math.floor(math.log10(largest)) - (5 if largest > 1 else 4)
        return replace(test, options=f"{test.options}, atol=1e{power}")
    return test


def imports_for(text: str, solution: Solution, known: Collection[str] = ()) -> str:
    """The statements that this text of tests needs above it."""
    used = _names_in(text).difference(known)
    offered = {"torch": "import torch", "nn": "from torch import nn"}
    for node in solution.tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                single = type(node)(**{**vars(node), "names": [alias]})
                offered.setdefault(alias.asname or alias.name.split(".")[0], ast.unparse(single))
    theirs = sorted(
        (offered[name] for name in used & offered.keys()), key=lambda s: (-ord(s[0]), s)
    )
    vocabulary = ", ".join(sorted(used & {*checks.__all__}))
    ours = vocabulary and f"from headwork.checks import {vocabulary}\n"
    return "\n".join(filter(None, ["".join(f"{line}\n" for line in theirs), ours]))


def _either(names: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _largest(outputs: Any) -> float:
    sizes = [0.0]
    for leaf in leaves(outputs):
        if isinstance(leaf, float) or (torch.is_tensor(leaf) and leaf.is_floating_point()):
            sizes += torch.as_tensor(leaf).abs().flatten().tolist()
    return max(size for size in sizes if size < 1e8)  # beyond that, it stands for infinity


def _names_in(code: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
