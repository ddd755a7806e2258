"""Which tests an exercise gets."""

import ast
import random
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from headwork.audit.shapes import shape_only
from headwork.checks.compare import Tolerance, first_difference, leaves
from headwork.course import Solution
from headwork.draft import data, writing
from headwork.draft.examples import of_examples
from headwork.draft.guessing import Guesser
from headwork.draft.signatures import MISSING, Parameter, signatures_of
from headwork.draft.sizes import DEPTH, heads_divide
from headwork.draft.tensors import LEADING
from headwork.draft.ties import SPEAKS_OF_TIES
from headwork.draft.trying import Seen, Trier, counted_module, is_uniform
from headwork.draft.uses import BUILD, CALL, Use, Value
from headwork.draft.writing import Test

_COUNTER = r"(.*_)?(step|it|iter|iteration|epoch|t)"
_NO_GRADIENT = r"(no(thing)?|n't|not) (\w+ ){0,2}(need|require)s? (a )?gradient|needs? no gradient|"
_NO_GRADIENT += r"gradient.*need not|never requires?"
_WITHOUT_GRADIENT = "for each in @[1:]:\n    each.grad = draw(*each.shape)"


class Planner:
    """Drafts the tests of one exercise, and keeps those that are fair and say something new."""

    def __init__(self, solution: Solution, exercise: str, trier: Trier) -> None:
        self.solution, self.trier = solution, trier
        self.found = signatures_of(solution, exercise, trier)
        self.guesser = Guesser(self.found, trier)
        self.uses = self.guesser.uses()
        self._usual = {method: trier.see(use) for method, use in self.uses.items()}
        self.tried: list[Use] = []  # every use of which a test was made
        self.lost_examples = 0  # of which no fair test could be made
        blanks = (ast.parse(shape_only(solution, fill)) for fill in (0, 1))
        self._blanks = [counted_module(tree) for tree in blanks]

    def tests(self) -> list[Test]:
        tests: list[Test] = []
        results: list[Any] = []
        for method, use in self.uses.items():
            stem = self.stem(use)
            for variant, name, label in self._variants(use):
                if test := self.of_values(variant, f"{stem}_{name}", label):
                    self.tried.append(variant)
                    if self._repeats(test, results):
                        continue
                    supporting = self.is_constant(test)
                    tests.append(
                        replace(test, weight=1 if supporting else 2, supporting=supporting)
                    )
            seen = self._usual[method]
            if seen and tests and (method in self.found.graded or method == CALL):
                if (exempt := self._without_gradient(use)) is not None:
                    flow = self.vetted(writing.of_gradients(use, seen, f"{stem}_gradients", exempt))
                    tests += [flow] if flow and not self.is_constant(flow) else []
                if self.found.says(r"\bdevice"):
                    placed = self.vetted(writing.of_devices(use, seen, f"{stem}_device"))
                    tests += [placed] if placed else []
                kept = self.vetted(writing.of_arguments(use, seen, f"{stem}_arguments"))
                tests += [kept] if kept else []
        examples = list(self._examples())
        self.lost_examples = len(self.found.examples) - len(examples)
        examples = [test for test in examples if not self._repeats(test, results)]
        if all(test.supporting for test in tests):
            examples = [replace(test, supporting=self.is_constant(test)) for test in examples]
        return examples + tests

    def unpassed(self) -> list[str]:
        """The parameters of what students write that no test passes."""
        passed = {name for use in self.tried for name in use.values}
        every = (p.name for method in self.found.graded for p in self.found.parameters[method])
        return [name for name in dict.fromkeys(every) if name not in passed]

    def begun(self, method: str) -> Test:
        """For the author to finish. It has what could be guessed, and ``...`` for the rest."""
        names = dict.fromkeys(each for each in (BUILD, method) if each in self.found.steps)
        steps = tuple(self.found.steps[each] for each in names)
        needed = [p.name for p in self.guesser.parameters(steps) if p.default is MISSING]
        blank = dict.fromkeys(needed, Value("...", inside=True))
        use = self.uses.get(method) or Use(self.found.exercise, steps, blank, {}, self.guesser.kind)
        nothing = Seen(None, "{}", [], remembers=False, dull=False)
        seen, name = self._usual.get(method) or nothing, f"{self.stem(use)}_by_hand"
        return writing.of_values(use, seen, name, "It gives the right values.")

    def stem(self, use: Use | None = None) -> str:
        words = re.sub(r"(?<=[^_])(?=[A-Z][a-z])", "_", self.found.exercise)
        method = use.steps[-1].method if use else CALL
        return words.lower() + ("" if method == CALL else f"_{method.strip('_')}")

    def see(self, use: Use) -> Seen | None:
        """What a call may modify is compared even where this one leaves it alone."""
        seen, usual = self.trier.see(use), self._usual[use.steps[-1].method]
        if seen is None or usual is None:
            return seen
        return replace(seen, changed=list(dict.fromkeys([*usual.changed, *seen.changed])))

    def of_values(self, use: Use, name: str, label: str) -> Test | None:
        seen = self.see(use)
        return self.vetted(writing.of_values(use, seen, name, label)) if seen else None

    def vetted(self, test: Test | None) -> Test | None:
        return test and writing.vetted(test, self.trier, self.found.says(SPEAKS_OF_TIES))

    def is_constant(self, test: Test) -> bool:
        """Whether an answer of merely the right shape passes it, with some seed."""
        return any(
            is_uniform(right)
            or not first_difference(self.trier.outputs(test.body, blank, seed), right, Tolerance())
            for seed in range(writing.SEEDS if "draw" in test.text else 1)
            for right in [self.trier.outputs(test.body, seed=seed)]
            for blank in self._blanks
        )

    def _repeats(self, test: Test, results: list[Any]) -> bool:
        """Whether its fixed inputs give one of these results again. If not, its own joins them."""
        result = None if "draw" in test.text else self.trier.outputs(test.body)
        if len(list(leaves(result))) < 3:  # so little is often the same by chance
            return False
        results.append(result)
        return any(not first_difference(result, each, Tolerance(0, 0)) for each in results[:-1])

    def _without_gradient(self, use: Use) -> set[str] | None:
        """The arguments that need no gradient, by the docstring. None if it says so of all."""
        said = " ".join(self.found.sentences(_NO_GRADIENT))
        named = {*re.findall(r"\w+", said)} & use.values.keys()
        return named if named or not said else None

    def _examples(self) -> Iterator[Test]:
        """One that calls an exercise which this one does not use would cost a mistake twice."""
        solution, exercise = self.solution, self.found.exercise
        imports = [n for n in solution.tree.body if isinstance(n, ast.Import | ast.ImportFrom)]
        imported = {a.asname or a.name.split(".")[0] for node in imports for a in node.names}
        own = {name for name in vars(self.trier.module) if name[:2] != "__"} - imported
        strangers = set(solution.exercises) - solution.reachable([exercise])
        for number, examples in enumerate(self.found.examples, 1):
            name = f"{self.stem()}_example" + f"_{number}" * (number > 1)
            test = of_examples(exercise, examples, own, name)
            called = set(re.findall(r"\bimpl\.(\w+)", test.text if test else ""))
            if exercise in called and not called & strangers and (fair := self.vetted(test)):
                yield fair

    def _variants(self, plain: Use) -> Iterator[tuple[Use, str, str]]:
        """Each with the end of its test's name, and its label."""
        plain = self._swept(plain)
        method = plain.steps[-1].method
        it = "It" if method == CALL else method
        yield plain, "values", f"{it} gives the right values."
        first, *between, last = plain.steps if plain.instance else plain.steps * 2
        if between and not last.parameters:
            kept = {name: plain.values[name] for name in plain.given(first)}
            new = replace(plain, steps=(first, last), values=kept)
            yield new, "at_first", f"{it} is right on a new {plain.exercise}."
        tuned, options = self._tuned(plain)
        if options:
            yield tuned, "options", f"{it} follows {', '.join(options)}."
        for parameter in self.guesser.parameters(plain.steps):
            name, values = parameter.name, self.guesser.values_for(parameter, tuned)
            is_switch = _is_choice(parameter) or data.types_of(parameter) in ([bool], [torch.dtype])
            is_switch |= name in ("dim", "axis") and name not in tuned.named_sizes
            if name not in options and (name not in plain.values or is_switch):
                others = (self.guesser.having(tuned, {name: value}) for value in values)
                for number, other in enumerate(
                    each for each in others if self._differs(each, tuned)
                ):
                    is_short = other.values[name].literal or is_switch
                    shown = f"{name}={other.code(name)}" if is_short else name
                    ending = name + f"_{number + 1}" * bool(number)
                    yield other, f"with_{ending}", f"{it} is right with {shown[:60]}."
                    if not is_switch:
                        break
            if tuned.values.get(name, Value("")).inside and "grad is" in self.found.code:
                sparse = replace(tuned.values[name], then=_WITHOUT_GRADIENT)
                yield tuned.having(**{name: sparse}), "no_gradient", "A gradient may be None."
        yield from self._other_inputs(tuned, it)

    def _swept(self, use: Use) -> Use:
        """A schedule is tried at every step."""
        given = use.given(use.steps[-1])
        counter = next((name for name in given if re.fullmatch(_COUNTER, name)), None)
        if counter is None or any("draw" in value.code for value in use.values.values()):
            return use
        stop = max([10, *(size for name, size in use.sizes.items() if name != counter)]) + 5
        sweeps = (use.having(**{counter: Value(f"range({n}, {stop})", swept=True)}) for n in (0, 1))
        return next((each for each in sweeps if self.trier.see(each)), use)

    def _tuned(self, use: Use) -> tuple[Use, list[str]]:
        """With every optional number that makes a difference, and their names."""
        options: list[str] = []
        for parameter in self.guesser.parameters(use.steps):
            kinds = data.types_of(parameter)
            numbers = kinds[:1] in ([int], [float]) or parameter.name == "betas"
            if numbers and parameter.name not in use.values:
                values = self.guesser.values_for(parameter, use)
                others = (self.guesser.having(use, {parameter.name: value}) for value in values)
                if other := next((each for each in others if self._differs(each, use)), None):
                    use, options = other, [*options, parameter.name]
        return use, options

    def _other_inputs(self, use: Use, it: str) -> Iterator[tuple[Use, str, str]]:
        resized = use
        for name in use.named_sizes:
            larger = {use.sizes[name] + 2, use.sizes[name] * 2} - {*resized.sizes.values()}
            larger = {3} if re.fullmatch(DEPTH, name) else larger
            others = (replace(resized, sizes={**resized.sizes, name: n}) for n in sorted(larger))
            sound = (each for each in others if heads_divide(each.sizes) and self.trier.see(each))
            resized = next(sound, resized)
        for parameter in self.guesser.parameters(use.steps):
            if parameter.default is MISSING and data.types_of(parameter) == [float]:
                other = resized.having(
                    **{parameter.name: self.guesser.values_for(parameter, use)[1]}
                )
                resized = other if self.trier.see(other) else resized
        if resized != use:
            what = "sizes" if use.axes else "numbers"
            yield resized, f"other_{what}", f"{it} is right with other {what}."
        leading = "".join(f"{axis}, " for axis in LEADING)
        bare = {n: replace(v, code=v.code.replace(leading, "")) for n, v in use.values.items()}
        if bare != use.values and not any(LEADING[1] in value.code for value in bare.values()):
            yield use.having(**bare), "unbatched", f"{it} is right with no leading dimension."
        if self.found.says(r"\bdtype|float64") and any(v.real for v in use.values.values()):
            yield replace(use, cast=".double()"), "float64", f"{it} is right in float64."
        choices = [each.name for each in self.guesser.parameters(use.steps) if _is_choice(each)]
        for name, value in use.values.items():
            is_sized = value.literal and value.code[0] in '[({"' and "float(" not in value.code
            given = ast.literal_eval(value.code) if is_sized else ""
            if len(given) > 1 and name in use.steps[-1].parameters and name not in choices:
                yield from self._other_data(use, name, given, it)
                break

    def _other_data(
        self, use: Use, name: str, given: Any, it: str
    ) -> Iterator[tuple[Use, str, str]]:
        """One input is drawn, so that nobody can pass by remembering the answers."""
        longer = (data.resampled(given, random.Random(seed), 12) for seed in range(20))
        for value in longer:
            other = use.having(**{name: Value(data.shuffling(value), literal=True)})
            if (test := self.of_values(other, "", "")) and not self.is_constant(test):
                yield other, "drawn", f"{it} is right with {name} drawn at random."
                return

    def _differs(self, use: Use, before: Use) -> bool:
        """Whether it runs, and gives something else."""
        new, old = (self.trier.see(each) for each in (use, before))
        if not new or not old:
            return False
        bodies = (writing.of_values(u, s, "", "").body for u, s in ((use, new), (before, old)))
        first, second = (self.trier.outputs(body) for body in bodies)
        return first is not None and bool(first_difference(first, second, Tolerance(1e-3, 1e-7)))


def _is_choice(parameter: Parameter) -> bool:
    return any(type(each) is str for each in parameter.compared)
