"""The one source of an assignment, and the texts that are cut from it."""

import ast
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from headwork.errors import UserError

# Spelt in parts, so that searching a student release for a marker finds nothing.
BEGIN, END = (f"# {word} SOLUTION" for word in ("BEGIN", "END"))


@dataclass(frozen=True)
class Region:
    """The lines from one marker to the other, both included, counted from 0."""

    exercise: str
    lines: range


class Solution:
    def __init__(self, source: str, path: Path) -> None:
        self.source = source
        self.path = path
        self.lines = source.splitlines(keepends=True)
        try:
            self.tree = ast.parse(source)
        except SyntaxError as error:
            raise UserError(f"{path}:{error.lineno} has a syntax error; correct it.") from error
        self._spans = self._find_definitions()
        self.regions = self._find_regions()
        self.exercises = list(dict.fromkeys(region.exercise for region in self.regions))

    @property
    def given_definitions(self) -> list[str]:
        """The functions and classes that are no exercises."""
        return [name for name in self._spans if name not in self.exercises]

    def definition(self, name: str) -> str:
        return self._text(self._spans[name])

    def replacing(self, name: str, definition: str) -> str:
        """The whole source, with another definition of one exercise."""
        span = self._spans[name]
        return "".join([*self.lines[: span.start], definition, *self.lines[span.stop :]])

    def only(self, names: Collection[str]) -> str:
        """The given code and these exercises, with no trace of any other."""
        return self.starter(stubs=(), given=names)

    def starter(self, stubs: Collection[str], given: Collection[str]) -> str:
        """The source with some exercises emptied, some complete and the rest left out."""
        lines = self.lines.copy()
        for region in self.regions:
            first, last = region.lines[0], region.lines[-1]
            if region.exercise in stubs:
                lines[first : last + 1] = [""] * len(region.lines)
                lines[first] = self.lines[first].replace(BEGIN, "raise NotImplementedError")
            else:
                lines[first] = lines[last] = ""
        for name in set(self.exercises) - {*stubs, *given}:
            span = self._spans[name]
            start = span.start
            while start > 0 and not self.lines[start - 1].strip():
                start -= 1
            lines[start : span.stop] = [""] * (span.stop - start)
        return "".join(lines)

    def reachable(self, names: Iterable[str]) -> set[str]:
        """These definitions, and all the others that they name, directly or not."""
        nodes = {getattr(node, "name", ""): node for node in self.tree.body}
        found: set[str] = set()
        pending = set(names)
        while pending := (pending & nodes.keys()) - found:
            found |= pending
            parts = (part for name in pending for part in ast.walk(nodes[name]))
            pending = {part.id for part in parts if isinstance(part, ast.Name)}
        return found

    def region_text(self, region: Region) -> str:
        return self._text(region.lines[1:-1])

    def _text(self, numbers: Iterable[int]) -> str:
        return "".join(self.lines[number] for number in numbers)

    def _find_definitions(self) -> dict[str, range]:
        spans = {}
        for node in self.tree.body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                start = min(part.lineno for part in (node, *node.decorator_list)) - 1
                stop = node.end_lineno or node.lineno
                # A closing marker is a comment, so the syntax tree ends before it.
                for number in range(stop, len(self.lines)):
                    if not self.lines[number][0].isspace():
                        break
                    if self.lines[number].strip():
                        stop = number + 1
                spans[node.name] = range(start, stop)
        return spans

    def _find_regions(self) -> list[Region]:
        regions: list[Region] = []
        opened: int | None = None
        for number, line in enumerate(self.lines):
            marker = line.strip()
            if marker == BEGIN and opened is None:
                opened = number
            elif marker == END and opened is not None:
                owners = [n for n, span in self._spans.items() if opened in span and number in span]
                if not owners:
                    raise self._refusal(opened, "a region outside one function or class")
                regions.append(Region(owners[0], range(opened, number + 1)))
                opened = None
            elif marker.startswith("#") and marker.lstrip("# ").upper() in (BEGIN[2:], END[2:]):
                raise self._refusal(number, "an unbalanced or misspelt marker")
        if opened is not None:
            raise self._refusal(opened, "a region that is never closed")
        return regions

    def _refusal(self, number: int, fault: str) -> UserError:
        return UserError(
            f"{self.path}:{number + 1} has {fault}; pair each '{BEGIN}' with one '{END}'."
        )
