"""Wrong versions of a solution, written as small edits of it: ``mistakes/EXERCISE.toml``.

A ``mistakes.py`` for the whole assignment, whose edits quote plain text, is read too.
"""

import ast
import functools
import re
import runpy
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from headwork.course.edits import EditError, Quoted, names_of
from headwork.course.folders import Assignment
from headwork.course.regions import BEGIN, END, Solution
from headwork.errors import UserError
from headwork.files import read_text

FOLDER = "mistakes"
_DOCSTRING = re.compile(r'(?s)(?<=:)\n +r?""".*?"""')
_MARKER = re.compile(rf"(?m)^\s*({BEGIN}|{END})\s*?\n")
_quoted = functools.lru_cache(maxsize=128)(Quoted)


@dataclass(frozen=True)
class File:
    """Where a wrong version was written, and all the code that is quoted there."""

    path: Path
    quotes: tuple[str, ...]

    def on(self, solution: Solution, exercise: str) -> Quoted:
        definition = _MARKER.sub("", solution.definition(exercise))
        given = given_methods(solution, exercise)
        return _quoted(definition, names_of(solution.tree), self.quotes, given)


def given_methods(solution: Solution, exercise: str) -> frozenset[str]:
    """Those of a class that hold no region."""
    starts = [region.lines[0] for region in solution.regions if region.exercise == exercise]
    return frozenset(
        method.name
        for node in solution.tree.body
        if isinstance(node, ast.ClassDef) and node.name == exercise
        for method in node.body
        if isinstance(method, ast.FunctionDef)
        if not any(method.lineno <= start < (method.end_lineno or 0) for start in starts)
    )


@dataclass(frozen=True)
class Breach:
    """A program that breaks one sentence of a contract. It must lose points.

    ``edits`` maps code that occurs once in the exercise to its replacement, and ``rewrite``
    replaces the whole definition. If it is a known mistake in another style, ``like`` names that
    mistake, whose diagnosis it must then get.
    """

    exercise: str
    name: str
    _: KW_ONLY
    edits: Mapping[str, str] = field(default_factory=dict)
    rewrite: str | None = None
    like: str | None = None
    file: File | None = field(default=None, repr=False)  # None for one from a mistakes.py

    def apply(self, solution: Solution) -> str:
        """The whole source file, with this one fault."""
        if self.file and self.rewrite is None:
            try:
                definition = self.file.on(solution, self.exercise).edited(self.edits)
            except EditError as error:
                raise UserError(f"{self.file.path}: {self.name!r} {error}.") from None
            return solution.replacing(self.exercise, definition)
        definition = _DOCSTRING.sub("", solution.definition(self.exercise))
        if self.rewrite is not None:
            definition = textwrap.dedent(self.rewrite).strip() + "\n"
        for old, new in self.edits.items():
            if (count := definition.count(old)) != 1:
                raise UserError(
                    f"{solution.path.with_name('mistakes.py')}: {self.name!r} edits {old!r}, which "
                    f"occurs {count} times in {self.exercise}; quote text that occurs once."
                )
            definition = definition.replace(old, new)
        return solution.replacing(self.exercise, definition)


@dataclass(frozen=True)
class Mistake(Breach):
    """A breach that people really make, and that we recognise from behaviour.

    It is recognised when a student fails the tests just as this version does, or else on a
    ``telltale`` of its own. For a random function, ``when`` gives a range for some of the figures
    that the telltale measures, and ``evidence`` may quote them. With ``when``, and throughout a
    ``mistakes.py``, the telltale is by default the exercise's first.
    """

    diagnosis: str
    _: KW_ONLY
    telltale: str | None = None
    when: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    evidence: str = ""
    edge_case: bool = False  # otherwise it must cost a third of its exercise


@dataclass(frozen=True)
class KnownMistakes:
    mistakes: list[Mistake] = field(default_factory=list)
    breaches: list[Breach] = field(default_factory=list)
    # Mutants that behave like the solution, each with the reason.
    equivalent: dict[str, str] = field(default_factory=dict)

    def __add__(self, other: "KnownMistakes") -> "KnownMistakes":
        return KnownMistakes(
            self.mistakes + other.mistakes,
            self.breaches + other.breaches,
            self.equivalent | other.equivalent,
        )

    def of(self, exercise: str) -> "KnownMistakes":
        return KnownMistakes(
            [each for each in self.mistakes if each.exercise == exercise],
            [each for each in self.breaches if each.exercise == exercise],
            {k: v for k, v in self.equivalent.items() if k.partition(":")[0] == exercise},
        )


def read_mistakes(assignment: Assignment) -> KnownMistakes:
    """The wrong versions in its own files, of the exercises that are graded."""
    solution, folder = assignment.solution, assignment.staff_folder
    for path in sorted(folder.glob(f"{FOLDER}/[!.]*")):
        if path.suffix in (".toml", ".py") and path.name not in map(_file_of, solution.exercises):
            raise UserError(f"{path} is no exercise's file; call it {_file_of('EXERCISE')}.")
    script = _read_script(folder / "mistakes.py", solution)
    known, faults = KnownMistakes(), []
    for name in assignment.exercises:
        try:
            known += _known_of(name, folder, solution, script)
        except UserError as fault:
            faults.append(str(fault))
    if faults:
        raise UserError("\n".join(faults))
    return known


def _known_of(
    exercise: str, folder: Path, solution: Solution, script: KnownMistakes
) -> KnownMistakes:
    path = folder / FOLDER / _file_of(exercise)
    known = script.of(exercise) + _read_file(path, exercise, solution)
    names = [each.name for each in (*known.mistakes, *known.breaches)]
    if twice := next((name for name in names if names.count(name) > 1), None):
        source = path if path.is_file() else folder / "mistakes.py"
        raise UserError(f"{source} has {twice!r} twice for {exercise}; rename one.")
    return known


def _file_of(exercise: str) -> str:
    return f"{exercise}.toml"


# Edits or a whole definition, either bare or under the key that it has in a mistake.
_Change = dict[str, str | dict[str, str]] | str


class _Entry(Struct, forbid_unknown_fields=True):
    diagnosis: str
    edits: dict[str, str] = {}
    rewrite: str | None = None
    telltale: str | None = None
    when: dict[str, tuple[float, float]] = {}
    evidence: str = ""
    restyled: dict[str, _Change] = {}


class _Entries(Struct, forbid_unknown_fields=True):
    mistakes: dict[str, dict[str, Any]] = {}
    edge_cases: dict[str, dict[str, Any]] = {}
    breaches: dict[str, _Change] = {}
    equivalent: dict[str, str] = {}


def _read_file(path: Path, exercise: str, solution: Solution) -> KnownMistakes:
    if not path.is_file():
        return KnownMistakes()
    place = ""
    try:
        written, entries = msgspec.toml.decode(read_text(path), type=_Entries), {}
        for name, fields in (written.mistakes | written.edge_cases).items():
            place = f" in {name!r}"
            entries[name] = msgspec.convert(fields, _Entry)
    except msgspec.DecodeError as error:
        raise UserError(f"{path} is malformed{place} ({error}); correct it.") from error
    if twice := written.mistakes.keys() & written.edge_cases.keys():
        raise UserError(f"{path} has {min(twice)!r} twice for {exercise}; rename one.")
    tables = [(None, written.breaches), *((like, e.restyled) for like, e in entries.items())]
    changes = [
        (name, _keywords(change, f"{path}: {name!r}"), like)
        for like, table in tables
        for name, change in table.items()
    ]
    edits = [*(e.edits for e in entries.values()), *(c.get("edits", {}) for _, c, _ in changes)]
    equivalent = {m.removeprefix(f"{exercise}: "): why for m, why in written.equivalent.items()}
    mutated = {mutant: _quote_in(mutant) for mutant in equivalent}
    file = File(path, (*(quote for each in edits for quote in each), *mutated.values()))
    quoted = file.on(solution, exercise)
    known = KnownMistakes(
        [
            Mistake(exercise, name, **_fields(e), edge_case=name in written.edge_cases, file=file)
            for name, e in entries.items()
        ],
        [Breach(exercise, name, **c, like=like, file=file) for name, c, like in changes],
        {
            f"{exercise}: {quoted.translated(mutant, mutated[mutant])}": reason
            for mutant, reason in equivalent.items()
        },
    )
    wrongs = (*known.mistakes, *known.breaches)
    if faults := [f"{path}: {w.name!r} {fault}." for w in wrongs for fault in _faults(w, quoted)]:
        raise UserError("\n".join(faults))
    return known


def _fields(entry: _Entry) -> dict[str, Any]:
    return {k: v for k, v in msgspec.structs.asdict(entry).items() if k != "restyled"}


def _keywords(change: _Change, place: str) -> dict[str, Any]:
    if isinstance(change, str):
        return {"rewrite": change}
    if list(change) == ["rewrite"] and isinstance(change["rewrite"], str):
        return change
    edits = change["edits"] if list(change) == ["edits"] else change
    if isinstance(edits, str) or not all(isinstance(new, str) for new in edits.values()):
        raise UserError(f"{place} has a table where code belongs; put each quote in quotes.")
    return {"edits": edits}


def _quote_in(mutant: str) -> str:
    """The code that a mutant changes. Its name has only the first line of a block."""
    return re.sub(r":$", ": _", mutant.partition(" -> ")[0])


def _faults(wrong: Breach, quoted: Quoted) -> Iterator[str]:
    if bool(wrong.edits) == bool(wrong.rewrite):
        yield "needs either edits or a rewrite; give it one of them"
    if wrong.rewrite and not re.search(rf"(?m)^ *(def|class) {wrong.exercise}\b", wrong.rewrite):
        yield f"does not define {wrong.exercise}; write the whole definition, or a table of edits"
    try:
        quoted.check(wrong.edits)
    except EditError as error:
        yield str(error)


def _read_script(path: Path, solution: Solution) -> KnownMistakes:
    try:
        names = runpy.run_path(str(path)) if path.is_file() else {}
    except Exception as error:
        raise UserError(f"{path} does not load ({error!r}); correct it.") from error
    mistakes, breaches = names.get("MISTAKES", []), names.get("BREACHES", [])
    for wrong in (*mistakes, *breaches):
        if wrong.exercise not in solution.exercises:
            raise UserError(f"{path} names {wrong.exercise}, which is no exercise; correct it.")
        if wrong.like and not any(
            m.exercise == wrong.exercise and m.name == wrong.like for m in mistakes
        ):
            raise UserError(
                f"{path}: {wrong.name!r} is like {wrong.like!r}, which is no mistake of "
                f"{wrong.exercise}; correct the name."
            )
        wrong.apply(solution)
    return KnownMistakes(mistakes, breaches, names.get("EQUIVALENT", {}))
