"""For a mutant that the tests miss, a test that tells it from the solution."""

import ast
import copy
import functools
import itertools
import random
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from headwork.audit.mutants import Mutant, Proposal
from headwork.checks.compare import Tolerance, first_difference
from headwork.draft import data, writing
from headwork.draft.planning import Planner
from headwork.draft.trying import Trier, counted_module
from headwork.draft.uses import Use, Value
from headwork.draft.writing import Test
from headwork.grading.grader import Grader

PAIRS = 150  # of changes that are made together, after each has been tried alone
SEEDS = 3


class Proposer:
    def __init__(self, grader: Grader) -> None:
        self._solution = grader.assignment.solution
        self._taken = {case.function.__name__ for case in grader.suite.cases}
        public = (case.function for case in grader.suite.cases if not case.hidden)
        self._imported = {name for function in public for name in function.__globals__}
        self._trier = Trier(self._solution)
        self._proposed: dict[Test, str] = {}
        self._candidates = functools.cache(self._candidates_for)
        self._right = functools.cache(lambda test, seed: self._trier.outputs(test.body, seed=seed))

    def __call__(self, mutant: Mutant) -> Proposal:
        module = counted_module(ast.parse(mutant.source))
        planner, candidates = self._candidates(mutant.exercise)

        def shows(test: Test, seed: int) -> bool:
            atol = re.search(r"atol=(\S+)", test.options)
            right, wrong = self._right(test, seed), self._trier.outputs(test.body, module, seed)
            limits = Tolerance(1e-3, 10 * float(atol[1] if atol else 1e-4))
            return right is not None and bool(first_difference(wrong, right, limits))

        earlier = [test for test in self._proposed if test.exercise == mutant.exercise]
        for test in itertools.chain(earlier, candidates):
            if all(shows(test, seed) for seed in range(SEEDS)):
                if test in self._proposed:
                    return Proposal(self._proposed[test])
                if (fair := planner.vetted(replace(test, options=_names(test)))) is not None:
                    return Proposal(self._proposed.setdefault(test, self._text(fair, planner)))
        # Agreement says nothing of code that no input reached, or of an argument never passed.
        untried = {*re.findall(r"\w+", mutant.name.partition(": ")[2])} & {*planner.unpassed()}
        tripped = counted_module(_raising_at(self._solution.tree, mutant.line))
        sound = (test for test in candidates if self._right(test, 0) is not None)
        reached = any(self._trier.outputs(t.body, tripped) is None for t in sound)
        return Proposal(agreed=len(candidates) if reached and not untried else 0)

    def _text(self, test: Test, planner: Planner) -> str:
        names = (test.name + f"_{number}" * (number > 1) for number in itertools.count(1))
        name = next(each for each in names if f"test_{each}" not in self._taken)
        self._taken.add(f"test_{name}")
        text = replace(
            test, name=name, supporting=test.supporting or planner.is_constant(test)
        ).text
        return f"{writing.imports_for(text, self._solution, self._imported)}\n{text}".strip()

    def _candidates_for(self, exercise: str) -> tuple[Planner, list[Test]]:
        """The drafted tests, and then their inputs with one thing changed, and with two."""
        planner = Planner(self._solution, exercise, self._trier)
        tests, rng = planner.tests(), random.Random(0)
        tests.sort(key=lambda test: test.supporting)
        uses = [
            each for use in planner.tried[:4] for each in _changed(use, planner.found.code, rng)
        ]
        for use, words in rng.sample(uses, min(PAIRS, len(uses))):
            further = list(_changed(use, planner.found.code, rng))
            uses += [(u, f"{words} and {more}") for u, more in rng.sample(further, bool(further))]
        raised = re.findall(r"\braise (\w+)", planner.found.code)
        for use, words in uses:
            name, label = f"{planner.stem(use)}_corner", f"It is right with {words}."
            if seen := planner.see(use):
                tests.append(writing.of_values(use, seen, name, label))
            elif raised:
                probe = *use.inside(), f"attempt(lambda: {use.call(use.steps[-1])})"
                test = Test(exercise, name, f"It refuses {words}.", (*use.outside(),), probe)
                if self._right(test, 0) in [[f"raised {error}"] for error in raised]:
                    tests.append(replace(test, supporting=True))
        return planner, tests if planner.tried else []


def _raising_at(tree: ast.Module, line: int) -> ast.Module:
    """The innermost statement on this line raises what ``attempt`` does not catch."""
    tree = copy.deepcopy(tree)
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.stmt))
    *_, found = (node for node in statements if node.lineno <= line <= (node.end_lineno or 0))
    for block in (value for node in ast.walk(tree) for _, value in ast.iter_fields(node)):
        if isinstance(block, list) and found in block:
            block[block.index(found)] = ast.parse("raise SystemExit").body[0]
    return tree


def _names(test: Test) -> str:
    return test.options.partition(", atol")[0]


def _changed(use: Use, code: str, rng: random.Random) -> Iterator[tuple[Use, str]]:
    """Each with a few words on what was changed."""
    for name in use.named_sizes:
        size, axis = use.sizes[name], "an axis of " if name.startswith("_") else f"{name}="
        for other in sorted({1, 2, size - 1, size + 1, 4 * size, *use.sizes.values()} - {size, 0}):
            # Counts such as a warm-up's steps and the total keep their order.
            counts = (use.sizes[each] for each in {*use.named_sizes} - use.axes - {name})
            if name in use.axes or all((other - n) * (size - n) > 0 for n in counts):
                yield replace(use, sizes={**use.sizes, name: other}), f"{axis}{other}"
        if name not in use.axes and "raise " in code:
            yield replace(use, sizes={**use.sizes, name: 0}), f"{name}=0"
    for name, value in use.values.items():
        if value.free:
            for factor, words in (("0.001", "tiny"), ("100", "large"), ("0", "all-zero")):
                scaled = replace(value, code=f"{factor} * {value.code}")
                yield use.having(**{name: scaled}), f"{words} values in {name}"
        elif value.literal and "draw" not in value.code and "float(" not in value.code:
            for other in _neighbours(ast.literal_eval(value.code), code, rng):
                text = data.written(other)
                yield use.having(**{name: Value(text, literal=True)}), f"{name}={text[:50]}"


def _neighbours(value: Any, code: str, rng: random.Random) -> list[Any]:
    if type(value) in (int, float):
        mentioned = {float(number) for number in re.findall(r"[<>=]=? (\d+\.?\d*)", code)}
        return [type(value)(each) for each in sorted({0, 1, value * 10, value / 10, *mentioned})]
    if isinstance(value, str | list | tuple | bytes):
        return [data.resampled(value, rng, n) for n in (1, 2, 0, *range(2, 9), *range(3, 9))]
    return []
