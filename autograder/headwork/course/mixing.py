"""An assignment with exercises that say ``from``: what it brings, and under which names."""

import ast
import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from headwork.contents import Tests
from headwork.course import shipping
from headwork.course.manifest import Exercise, Manifest
from headwork.course.merging import Merged, Source, merge, names_bound, other_name
from headwork.course.regions import Solution
from headwork.course.renaming import named_in_prose, renamed_prose
from headwork.course.shipping import MANIFEST, Files, code_in, modules_in, without_documents
from headwork.errors import UserError
from headwork.files import read_text
from headwork.imports import imported_by

if TYPE_CHECKING:
    from headwork.course.folders import Assignment


class Part:
    """What a mix takes from one other assignment."""

    def __init__(self, mix: "Mix", assignment: "Assignment") -> None:
        self._mix = mix
        self.assignment = assignment  # as if only the exercises that were brought were graded

    @property
    def renamed(self) -> dict[str, str]:
        """Its definitions that clash with another's, and what they are called in the mix."""
        return self._mix.merged.renamed[1 + self._mix.parts.index(self)]

    @property
    def moved(self) -> dict[str, str]:
        """The same for its helper modules."""
        return self._mix.moved(self)

    def tests(self) -> Iterator[tuple[Tests, Path, Path | None]]:
        """Its tests of the exercises that were brought, wherever it has them from."""
        source = self.assignment
        for tests, public, private in source.tests:
            counted = tuple(
                e for e in source.exercises if e in (tests.exercises or source.exercises)
            )
            renamed = {old: self.renamed.get(new, new) for old, new in tests.renamed.items()}
            origin = "-".join(filter(None, (source.name, tests.origin)))
            shared = tuple(name for name in tests.shared if name not in self.moved)
            if counted:
                yield Tests(origin, counted, self.renamed | renamed, shared), public, private


class Mix:
    def __init__(self, owner: "Assignment", sources: dict[str, "Assignment"]) -> None:
        """``sources`` are by the name in ``from``."""
        self._owner = owner
        self._listed = owner.listed.exercises
        self._manifest_path = owner.public / MANIFEST
        self._own = read_text(owner.solution_path) if owner.solution_path.is_file() else ""
        own_names = names_bound(Solution(self._own, owner.solution_path).source)
        self._names: dict[Part, list[str]] = {}  # those that are listed, dropped or not
        for name, source in sources.items():
            brought = [each for each in self._listed if each.source == name]
            if twice := own_names.intersection(each.name for each in brought):
                raise UserError(
                    f"{owner.solution_path} defines {min(twice)}, which {self._manifest_path} "
                    f"brings from {name}; remove one of them."
                )
            graded = tuple(each.name for each in brought if not each.drop)
            self._names[Part(self, replace(source, chosen=graded))] = [e.name for e in brought]
        self.parts = list(self._names)

    @cached_property
    def manifest(self) -> Manifest:
        """What a brought exercise uses is listed too, as dropped, if it was not brought."""
        parts = {name: part for part, names in self._names.items() for name in names}
        known: dict[str, Exercise] = {}
        for part in self.parts:
            for each in part.assignment.manifest.exercises:
                if each.name in part.assignment.used_by(*self._names[part]):
                    name = part.renamed.get(each.name, each.name)
                    uses = tuple(part.renamed.get(used, used) for used in each.uses)
                    known[name] = Exercise(name, each.points, uses=uses, drop=True)
        for each in self._listed:
            if origin := parts.get(each.name):
                theirs = next(
                    e.uses for e in origin.assignment.manifest.exercises if e.name == each.name
                )
                uses = (*(origin.renamed.get(used, used) for used in theirs), *each.uses)
                hints = tuple(renamed_prose(hint, origin.renamed) for hint in each.hints)
                each = structs.replace(each, uses=tuple(dict.fromkeys(uses)), hints=hints)
            known[each.name] = each
        ordered: dict[str, Exercise] = {}

        def add(name: str) -> None:
            if exercise := known.pop(name, None):
                for used in exercise.uses:
                    add(used)
                ordered[name] = exercise

        for each in self._listed:
            add(each.name)
        return structs.replace(self._owner.listed, exercises=tuple(ordered.values()))

    @cached_property
    def merged(self) -> Merged:
        """The solution."""
        sources = [self._source(part, part.assignment.solution.source) for part in self.parts]
        return self._merge(self._own, sources, self._docstring())

    def alternatives(self, own: dict[str, str]) -> dict[str, str]:
        """Whole files, in which each source's alternatives all have a turn."""
        offers = [own, *(part.assignment.alternatives for part in self.parts)]
        solutions = [self._own, *(part.assignment.solution.source for part in self.parts)]
        files = {}
        for turn in range(max(map(len, offers))):
            names = [list(offer)[turn % len(offer)] if offer else "" for offer in offers]
            first, *texts = map(dict.get, offers, names, solutions)
            sources = [
                replace(self._source(part, text), renamed=part.renamed)
                for part, text in zip(self.parts, texts, strict=True)
            ]
            files[" with ".join(filter(None, names))] = self._merge(first, sources).text
        return files

    @property
    def files(self) -> Files:
        """Everyone's given files."""
        return self._placed[0]

    def moved(self, part: Part) -> dict[str, str]:
        return self._placed[1][part.assignment.name]

    @cached_property
    def _placed(self) -> tuple[Files, dict[str, dict[str, str]]]:
        files = shipping.given_files(self._owner.public, self._owner.solution_path)
        moved: dict[str, dict[str, str]] = {}
        for part in self.parts:
            source = part.assignment
            theirs = without_documents(source.given_files, [source.solution.source.encode()])
            moved[source.name] = {}
            for place, path in theirs.items():
                if place in files and files[place].read_bytes() != path.read_bytes():
                    name = self._movable(place, theirs, files[place])
                    moved[source.name][name] = other_name(name, source.name)
                    place = f"{moved[source.name][name]}.py"
                files.setdefault(place, path)
        return files, moved

    def _movable(self, place: str, theirs: Files, rival: Path) -> str:
        """A module that only the solution imports can be renamed there. Nothing else can."""
        name = place.removesuffix(".py")
        imported = {
            each.partition(".")[0] for code in code_in(theirs) for each in imported_by(code)
        }
        if name not in modules_in(theirs) or name in imported:
            raise UserError(
                f"{self._manifest_path} needs both {rival} and {theirs[place]} as {place}; "
                f"rename one, in its folder and in its code."
            )
        return name

    def _source(self, part: Part, text: str) -> Source:
        source, names = part.assignment, self._names[part]
        wanted = {*source.used_by(*names), *_given_code_in_use(source)}
        return Source(source.name, text, names, wanted, modules=part.moved)

    def _merge(self, own: str, sources: list[Source], docstring: str = "") -> Merged:
        order = [each.name for each in self._listed]
        first = Source(self._owner.name, own, names_bound(own).intersection(order))
        return merge([first, *sources], order, docstring)

    def _docstring(self) -> str:
        """A file's docstring holds rules that are part of each of its contracts."""
        blocks = [_docstring_of(self._own) or f"{self._owner.listed.title}."]
        for source in (part.assignment for part in self.parts):
            rules = _docstring_of(source.solution.source).partition("\n")[2].strip()
            if rules and source.exercises:
                heading = f"These rules hold only for {', '.join(source.exercises)}."
                blocks.append(f"{textwrap.fill(heading, 100)}\n{rules}")
        return "\n\n".join(blocks)


def _given_code_in_use(source: "Assignment") -> Iterator[str]:
    """Given code that no exercise names may still be called by the tests, or be there to read."""
    tests = b"".join(code_in(source.grading_files)).decode(errors="replace")
    tests = tests.replace(source.solution.source, "")
    called = set(re.findall(r"""[."'](\w+)""", tests))
    called |= named_in_prose(_docstring_of(source.solution.source))
    yield from called - set(source.solution.exercises)


def _docstring_of(text: str) -> str:
    return ast.get_docstring(ast.parse(text)) or ""
