"""Finding arguments on which an exercise's solution runs, by trying the likeliest first."""

import dataclasses
import heapq
import itertools
import random
import re
import time
import typing
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from headwork.draft import data, tensors
from headwork.draft.signatures import MISSING, Parameter, Signatures
from headwork.draft.sizes import sizes_for
from headwork.draft.trying import Trier
from headwork.draft.uses import BUILD, LAYER, Step, Use, Value

MAX_GUESSES, MAX_SECONDS = 1500, 10  # for one function or method
MAX_DULL = 30  # guesses on which it runs but does nothing, before the first of them has to do
LARGE = 64
_CHANCE = r"seed|rng|gen|generator"
_FED_BACK = r".*(cache|past|state).*"
_LINEAR = Value("draw.fill(nn.Linear(<d_in>, <d_out>))", inside=True)
_PARAMETERS = Value(
    "[nn.Parameter(draw(3, 5)), nn.Parameter(draw(4))]",
    then="for each in @:\n    each.grad = draw(*each.shape)",
    inside=True,
)


class Guesser:
    def __init__(self, found: Signatures, trier: Trier) -> None:
        self.found, self.trier = found, trier
        self.kind = _instance_of(found.definition)

    def uses(self) -> dict[str, Use]:
        """For each step that could be made to run, a use with only the arguments that it needs.

        A method that changes its object, such as ``fit``, comes before the later ones.
        """
        steps = dict(self.found.steps)
        first = (steps.pop(BUILD),) if BUILD in steps else ()
        start, uses = Use(self.found.exercise, first, {}, {}, self.kind), {}
        for method, step in steps.items():
            if (use := self._completed(replace(start, steps=(*start.steps, step)))) is None:
                continue
            seen = self.trier.see(use)
            assert seen
            prepares = seen.remembers and seen.result is None and not seen.changed
            if seen.remembers and (not prepares or any(v.free for v in use.values.values())):
                use = replace(use, steps=(*use.steps[:-1], replace(step, repeated=True)))
            if seen.remembers and not seen.changed:
                start = use
            if not prepares:
                uses[method] = use
        return uses

    def parameters(self, steps: Sequence[Step]) -> list[Parameter]:
        every = (each for step in steps for each in self.found.parameters[step.method])
        return list({each.name: each for each in reversed(list(every))}.values())[::-1]

    def having(self, use: Use, values: dict[str, Value]) -> Use:
        use = use.having(**values)
        return replace(use, sizes=sizes_for(use.named_sizes, use.sizes))

    def values_for(self, parameter: Parameter, use: Use) -> list[Value]:
        """The likeliest first."""
        if re.fullmatch(_CHANCE, parameter.name):
            return []
        if tensors.is_tensor(parameter):
            return self._tensors(parameter, use) + self._fed_back(parameter, use)
        known = [parameter.example] if data.is_data(parameter.example) else []
        shown = [_literal(each) for each in (*parameter.compared, *known) if each is not None]
        kinds = data.types_of(parameter)
        values = [value for kind in kinds for value in self._of_type(kind, parameter, use)]
        if any(type(each) is str for each in parameter.compared):
            values = shown
        else:
            values = values + shown if kinds[:1] in ([int], [float]) else shown + values
        unsaid = parameter.annotation in (MISSING, Any) and parameter.example is MISSING
        if unsaid and not shown and (parameter.default is MISSING or parameter.default is None):
            if not kinds:
                values = [v for kind in data.ANYTHING for v in self._of_type(kind, parameter, use)]
            arrays = self._tensors(parameter, use) * self.found.has_tensors
            likelier = not kinds or (use.instance == LAYER and kinds[0] not in (int, float, bool))
            values = arrays + values if likelier else values + arrays
        return list(dict.fromkeys(self._fed_back(parameter, use) + values))

    def _fed_back(self, parameter: Parameter, use: Use) -> list[Value]:
        """A cache is the last part of what an earlier call returned, on a shorter input."""
        last = use.steps[-1]
        if parameter.default is not None or not re.fullmatch(_FED_BACK, parameter.name):
            return []
        if parameter.name not in last.parameters or not last.positional or last.repeated:
            return []
        call = use.call(last)
        shorter = re.sub(r"\(\w+", r"\g<0>[:, 2:]", call, count=1)
        return [Value(f"{each}[-1]", inside=True, fed=True) for each in (shorter, call)]

    def _completed(self, use: Use) -> Use | None:
        needed = [p for p in self._passed(use) if p.name not in use.values]
        choices = [self.values_for(parameter, use) for parameter in needed]
        deadline, dull = time.process_time() + MAX_SECONDS, list[Use]()
        for values in itertools.islice(_likeliest_first(choices), MAX_GUESSES):
            if time.process_time() > deadline or len(dull) > MAX_DULL:
                break
            guess = self.having(use, {p.name: v for p, v in zip(needed, values, strict=True)})
            seen = self.trier.see(guess)
            if seen and all(again := [self.trier.see(guess, seed) for seed in range(1, 4)]):
                if not seen.dull and not all(each and each.dull for each in again):
                    return guess
                dull.append(guess)
        return next(iter(dull), None)

    def _passed(self, use: Use) -> list[Parameter]:
        """A layer's default sizes are those of a real model, so small ones take their place."""
        sizes = self.found.parameters[BUILD] if use.instance == LAYER else []
        sizes = [each for each in sizes if type(each.default) is int and _is_count(each)]
        small = {each.name for each in sizes if max(p.default for p in sizes) >= LARGE}
        every = self.parameters(use.steps)
        return [p for p in every if p.default is MISSING or p.name in {*use.values, *small}]

    def _of_type(self, kind: Any, parameter: Parameter, use: Use) -> Iterator[Value]:
        name, parts = parameter.name, typing.get_args(kind)
        place = [each.name for each in self.parameters(use.steps)].index(name)
        if kind is int and re.fullmatch(tensors.SPECIAL_ID, name):
            earlier = [p.name for p in self.parameters(use.steps)[:place]]
            first = sum(bool(re.fullmatch(tensors.SPECIAL_ID, each)) for each in earlier)
            shown = [parameter.example] * (type(parameter.example) is int)
            yield from map(_literal, (*shown, first, first + 1))
        elif kind is int:
            yield Value(tensors.size_named(name))
            yield from map(_literal, (1, -1) if name in ("dim", "axis") else (2, 1))
        elif kind is float:
            yield from map(_literal, data.floats_for(name, place, parameter.default))
        elif kind is torch.dtype:
            yield from (Value("torch.float32"), Value("torch.float64"))
        elif kind is nn.Linear:
            yield _LINEAR
        elif bundle := tensors.bundled(kind, name):
            yield Value(bundle)
        elif nn.Parameter in parts or ((parts or kind is list) and "param" in name):
            yield _PARAMETERS
        elif torch.Tensor in parts:
            yield Value("[draw(3, 5), draw(4, 5)]")
            yield Value("[draw(3, 5), draw(3, 5)]")
        elif fields := self._record(kind):
            order = [each.name for each in dataclasses.fields(kind) if not each.kw_only]
            bare = list(itertools.takewhile(lambda each: "<" in fields.get(each, ""), order))
            named = ", ".join(f"{n}=" * (n not in bare) + code for n, code in fields.items())
            yield Value(f"impl.{kind.__name__}({named})", inside=True)
        else:
            yield from map(_literal, data.made_up(kind, name, random.Random(place)))

    def _record(self, kind: Any) -> dict[str, str]:
        """The fields to set in one of the file's own dataclasses, such as a configuration."""
        if not dataclasses.is_dataclass(kind) or kind not in vars(self.trier.module).values():
            return {}
        fields = {}
        for each in dataclasses.fields(kind):
            floats = data.named_floats(each.name) * (each.type in (float, "float"))
            if each.type in (int, "int"):
                fields[each.name] = tensors.size_named(each.name)
            elif floats or each.default is dataclasses.MISSING:
                fields[each.name] = str((*floats, 0.1)[0])
        return fields

    def _tensors(self, parameter: Parameter, use: Use) -> list[Value]:
        """The last axis may have to be as long as some whole-number argument says."""
        others = self.parameters(use.steps)
        passed = self._passed(use)
        counts = [tensors.size_named(p.name) for p in passed if _is_count(p)]
        counts += [code for p in passed for code in self._record(p.annotation).values()]
        counts += ["<d_in>" for p in passed if p.annotation is nn.Linear]
        counts = [code for code in counts if code.startswith("<")]
        named = [axes for p in others if p.axes for axes in tensors.shapes_of(p)]
        limits = [*counts, *(axes[-1] for axes in named if axes), "<_features>"]
        special = [p for p in others if re.fullmatch(tensors.SPECIAL_ID, p.name)]
        padding = "".join(p.name if p.default is MISSING else repr(p.default) for p in special[:1])
        ranked = []
        any_rank = bool(re.search(r"\b(dim|axis)|\(-1", self.found.code))
        for rank, axes in enumerate(tensors.shapes_of(parameter, any_rank)):
            fitted = [(*axes[:-1], count) for count in counts if axes and axes[-1] not in counts]
            if (
                parameter.axes and not use.instance
            ):  # the count may divide it, as a group's size does
                fitted = [(*shape[:-1], f"3 * {shape[-1]}") for shape in fitted] + fitted
            for worse, kind in enumerate(tensors.kinds_of(parameter)):
                shapes = [*fitted, axes] if use.instance and kind == "float" else [axes, *fitted]
                for place, shape in enumerate(shapes):
                    values = tensors.tensors_for(parameter, shape, kind, limits, padding)
                    ranked += [(rank + 4 * worse + place + n, v) for n, v in enumerate(values)]
        return list(dict.fromkeys(value for _, value in sorted(ranked, key=lambda each: each[0])))


def _instance_of(definition: Any) -> str:
    if not isinstance(definition, type):
        return ""
    if issubclass(definition, nn.Module):
        return LAYER
    return "optimizer" if issubclass(definition, torch.optim.Optimizer) else "instance"


def _is_count(parameter: Parameter) -> bool:
    special = re.fullmatch(tensors.SPECIAL_ID, parameter.name)
    return data.types_of(parameter) == [int] and not special and not tensors.is_tensor(parameter)


def _literal(value: Any) -> Value:
    return Value(data.written(value), literal=True)


def _likeliest_first(choices: list[list[Value]]) -> Iterator[list[Value]]:
    """One value from each list, in order of how far down the lists they stand in all."""
    start = (0,) * len(choices)
    waiting, seen = [(0, start)] if all(choices) else [], {start}
    while waiting:
        total, places = heapq.heappop(waiting)
        yield [values[place] for values, place in zip(choices, places, strict=True)]
        for n, values in enumerate(choices):
            further = (*places[:n], places[n] + 1, *places[n + 1 :])
            if further[n] < len(values) and further not in seen:
                seen.add(further)
                heapq.heappush(waiting, (total + 1, further))
