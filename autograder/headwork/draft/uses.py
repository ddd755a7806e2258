"""One way of using an exercise, held as the text that a test will have.

The same text is run to try a guess and is written to the test file, so what was tried is what the
author gets.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

BUILD, CALL = "__init__", "__call__"
_SIZE = re.compile(r"<(\w+)>")


@dataclass(frozen=True)
class Value:
    """An argument. ``<batch>`` stands for a size; one that begins with ``_`` has no name."""

    code: str
    then: str = ""  # a statement that follows, in which ``@`` is the variable
    inside: bool = False  # it cannot travel, so the probe makes it
    literal: bool = False  # plain data, written out
    free: bool = False  # a tensor of any real numbers, which has a gradient worth comparing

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


@dataclass(frozen=True)
class Use:
    exercise: str
    steps: tuple[Step, ...]  # only the last one's result counts
    values: Mapping[str, Value]
    sizes: Mapping[str, int]
    instance: str = ""  # the variable of the object that is built: a layer, an optimizer or other

    def having(self, **values: Value) -> "Use":
        return replace(self, values={**self.values, **values})

    @property
    def named_sizes(self) -> list[str]:
        return list(dict.fromkeys(size for value in self.values.values() for size in value.sizes))

    def code(self, name: str) -> str:
        value = self.values[name]
        return value.code if value.literal else self._sized(value.code)

    def outside(self, without: tuple[str, ...] = ()) -> list[str]:
        """The statements before the probe."""
        names = [size for size in self.named_sizes if self._is_variable(size)]
        numbers = ", ".join(str(self.sizes[name]) for name in names)
        lines = [f"{', '.join(names)} = {numbers}"] if names else []
        return lines + self._assignments(False, (*names, *without))

    def inside(self) -> list[str]:
        """The probe's statements, up to the call that counts."""
        lines = self._assignments(True, ())
        for step in self.steps[:-1]:
            call = self.call(step)
            if step.method == BUILD:
                call = f"draw.fill({call}).eval()" if self.instance == "layer" else call
                call = f"{self.instance} = {call}"
            lines.append(call)
        return lines

    def callee(self, step: Step) -> str:
        if step.method == BUILD or not self.instance:
            return f"impl.{self.exercise}"
        return self.instance if step.method == CALL else f"{self.instance}.{step.method}"

    def call(self, step: Step) -> str:
        given = [name for name in step.parameters if name in self.values]
        arguments = [name if name in step.positional else f"{name}={name}" for name in given]
        return self.callee(step) + ("" if step.attribute else f"({', '.join(arguments)})")

    def _assignments(self, inside: bool, without: tuple[str, ...]) -> list[str]:
        chosen = {n: v for n, v in self.values.items() if v.inside == inside and n not in without}
        lines = [f"{name} = {self.code(name)}" for name in chosen]
        return lines + [self._sized(v.then).replace("@", n) for n, v in chosen.items() if v.then]

    def _is_variable(self, size: str) -> bool:
        own = self.values.get(size)
        return not size.startswith("_") and (own is None or own.code == f"<{size}>")

    def _sized(self, code: str) -> str:
        def written(match: re.Match[str]) -> str:
            return match[1] if self._is_variable(match[1]) else str(self.sizes[match[1]])

        return _SIZE.sub(written, code)
