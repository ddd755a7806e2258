"""One way of using an exercise, held as the text that a test will have.

The same text is run to try a guess and is written to the test file, so what was tried is what the
author gets.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

BUILD, CALL = "__init__", "__call__"
LAYER = "layer"
REPEATS = 3
_SIZE = re.compile(r"<(\w+)>")


@dataclass(frozen=True)
class Value:
    """An argument. ``<batch>`` stands for a size; one that begins with ``_`` has no name."""

    code: str
    then: str = ""  # a statement that follows, in which ``@`` is the variable
    inside: bool = False  # it cannot travel, so the probe makes it
    literal: bool = False  # plain data, written out
    real: bool = False  # a tensor of real numbers, which has a gradient worth comparing
    free: bool = False  # any real numbers will do
    # What normalises it again. Correct solutions may differ in the gradient that this takes away.
    onto: str = ""
    fed: bool = False  # it comes from an earlier call, as a cache does
    swept: bool = False  # a range, for each member of which the call is made

    @property
    def sizes(self) -> list[str]:
        return [] if self.literal else _SIZE.findall(self.code + self.then)


@dataclass(frozen=True)
class Step:
    """A call of the function (``CALL``), of the constructor (``BUILD``) or of a method."""

    method: str
    parameters: tuple[str, ...] = ()
    positional: tuple[str, ...] = ()  # the others go by name
    attribute: bool = False  # a property
    repeated: bool = False  # it changes its object, so it is made several times


@dataclass(frozen=True)
class Use:
    exercise: str
    steps: tuple[Step, ...]  # only the last one's result counts
    values: Mapping[str, Value]
    sizes: Mapping[str, int]
    instance: str = ""  # the variable of the object that is built: ``LAYER`` for an nn.Module
    cast: str = ""  # such as ``.double()``, for every real tensor and the layer

    def having(self, **values: Value) -> "Use":
        return replace(self, values={**self.values, **values})

    @property
    def named_sizes(self) -> list[str]:
        return list(dict.fromkeys(size for value in self.values.values() for size in value.sizes))

    @property
    def axes(self) -> set[str]:
        """The sizes that some tensor has."""
        return {size for v in self.values.values() if "draw" in v.code for size in v.sizes}

    def code(self, name: str) -> str:
        value = self.values[name]
        return value.code if value.literal else self._sized(value.code) + self.cast * value.real

    def outside(self) -> list[str]:
        """The statements before the probe."""
        names = [size for size in self.named_sizes if self._is_variable(size)]
        elsewhere = {*names, *(name for step in self.steps for name in self._redrawn(step))}
        own = [n for n, v in self.values.items() if not (v.inside or v.swept or n in elsewhere)]
        rows = [names[start : start + 5] for start in range(0, len(names), 5)]
        lines = [f"{', '.join(row)} = {', '.join(str(self.sizes[n]) for n in row)}" for row in rows]
        return lines + self._assignments(own) + self._sequels(own)

    def inside(self) -> list[str]:
        """The probe's statements, up to the call that counts."""
        own = [name for name, value in self.values.items() if value.inside and not value.fed]
        lines = self._assignments(own)
        lines += [] if self.steps[-1].repeated else self._sequels(own)
        for step in self.steps[:-1]:
            call = self.call(step)
            if step.method == BUILD:
                call = f"draw.fill({call}).eval()" if self.instance == LAYER else call
                call = f"{self.instance} = {call}"
                call += f"\nlayer{self.cast}" * bool(self.cast and self.instance == LAYER)
            lines += self.making(step, call)
        return lines + self._assignments([name for name, v in self.values.items() if v.fed])

    def making(self, step: Step, statement: str) -> list[str]:
        """A repeated step gets new tensors, and new gradients, each time."""
        if not step.repeated:
            return [statement]
        inside = [name for name, value in self.values.items() if value.inside]
        redrawn = self._redrawn(step)
        body = [*self._assignments(redrawn), *self._sequels([*inside, *redrawn]), statement]
        return [f"for _ in range({REPEATS}):", *(f"    {line}" for line in body)]

    def callee(self, step: Step) -> str:
        if step.method == BUILD or not self.instance:
            return f"impl.{self.exercise}"
        return self.instance if step.method == CALL else f"{self.instance}.{step.method}"

    def given(self, step: Step) -> list[str]:
        return [name for name in step.parameters if name in self.values]

    def call(self, step: Step) -> str:
        arguments = [n if n in step.positional else f"{n}={n}" for n in self.given(step)]
        call = self.callee(step) + ("" if step.attribute else f"({', '.join(arguments)})")
        swept = next((name for name in self.given(step) if self.values[name].swept), None)
        return f"[{call} for {swept} in {self.code(swept)}]" if swept else call

    def _redrawn(self, step: Step) -> list[str]:
        earlier = {n for each in self.steps[: self.steps.index(step)] for n in each.parameters}
        return [
            n
            for n in self.given(step)
            if step.repeated and self.values[n].free and n not in earlier
        ]

    def _assignments(self, names: list[str]) -> list[str]:
        return [f"{name} = {self.code(name)}" for name in names]

    def _sequels(self, names: list[str]) -> list[str]:
        texts = (self._sized(self.values[name].then).replace("@", name) for name in names)
        return [line for text in texts for line in text.splitlines()]

    def _is_variable(self, size: str) -> bool:
        own = self.values.get(size)
        return not size.startswith("_") and (own is None or own.code == f"<{size}>")

    def _sized(self, code: str) -> str:
        def written(match: re.Match[str]) -> str:
            return match[1] if self._is_variable(match[1]) else str(self.sizes[match[1]])

        return _SIZE.sub(written, code)
