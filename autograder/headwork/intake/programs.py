"""Choosing the file to grade among all that one student handed in, and finding its helpers."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from headwork.errors import UserError
from headwork.intake.answers import raises_left_in, settled
from headwork.intake.documents import Document, read_document
from headwork.intake.pictures import is_picture
from headwork.intake.prose import is_answers_file, is_document
from headwork.intake.scratch import with_needs
from headwork.intake.statements import split
from headwork.intake.tree import is_work
from headwork.program import Program

Files = Mapping[PurePosixPath, bytes]
MAX_CODE_IN_ALL = 3 * 2**20
MAX_ASIDE_NOTES = 12
# What browsers, Canvas and file managers add to the name of a second copy.
_COPY = re.compile(r"(?:-(\d+)| ?\((\d+)\)| copy)$")


@dataclass(frozen=True)
class Work:
    """What was made of one student's files."""

    program: Program | None
    notes: tuple[str, ...] = ()
    code: tuple[tuple[str, str], ...] = ()  # the graded file and its helpers, by name
    files: Files = field(default_factory=dict, compare=False, repr=False)  # for written answers


def program_of(source: str, file: str) -> Program:
    return Program(file, with_needs(split(source, file), None))


def choose_work(
    files: Files,
    assignment: str,
    exercises: Collection[str],
    *,
    main: PurePosixPath | None = None,
    notes: Sequence[str] = (),
) -> Work:
    """Grade ``main``, or else the file in which most exercises are started.

    A tie goes to a file named after the assignment, then to the copy with the highest number,
    then to a script over a notebook, then to the file nearest the top.
    """
    code = {path: data for path, data in files.items() if path == main or not _is_prose(path)}
    return replace(_choose(code, assignment, exercises, main, notes), files=files)


def _is_prose(path: PurePosixPath) -> bool:
    return not is_work(path) and (is_answers_file(path) or is_document(path) or is_picture(path))


def _choose(
    files: Files,
    assignment: str,
    exercises: Collection[str],
    main: PurePosixPath | None,
    notes: Sequence[str],
) -> Work:
    documents, unread = _read_all(files)
    found_aside = {}
    for index, document in enumerate(documents):
        statements, found_aside[document.path] = settled(
            document.statements, document.asides, exercises
        )
        documents[index] = replace(document, statements=statements)
    problems = [*notes, *(text for path, text in unread.items() if main in (None, path))]
    eligible = [document for document in documents if main in (None, document.path)]
    candidates = []
    for document in eligible:
        helpers = _helpers_of(document, documents)
        program = Program(
            document.path.name,
            document.statements,
            {name: helper.statements if helper else () for name, helper in helpers.items()},
        )
        named = plain_stem(document.path).lower() == assignment
        if _offered(program, exercises, with_imports=named or main is not None):
            started = sum(_is_started(program, name) for name in _offered(program, exercises, True))
            script = _is_script(document.path)
            rank = started, named, _copy_number(document.path), script, -len(document.path.parts)
            candidates.append((rank, document, program, [h for h in helpers.values() if h]))
    if not candidates:
        return Work(None, tuple(problems) or (_nothing_found(eligible, assignment),))
    (started, *_), chosen, program, used = max(candidates, key=lambda candidate: candidate[0])
    # An empty file beside real work is no loss, unless it bears the assignment's name.
    harmless = {p for p in unread if not files[p].strip() and plain_stem(p).lower() != assignment}
    problems = [text for text in problems if text not in map(unread.get, harmless)]
    others = [
        f"{document.path} ({rank[0]})"
        for rank, document, _, _ in candidates
        if rank[0] and document is not chosen and document not in used
    ]
    if others:
        problems.append(
            f"{chosen.path} was graded, with {started} exercises started, "
            f"and not {', '.join(others)}."
        )
    problems += [note for d in (chosen, *used) for note in found_aside[d.path]][:MAX_ASIDE_NOTES]
    problems += raises_left_in(program, exercises)
    code = tuple((str(document.path), document.code) for document in (chosen, *used))
    return Work(_with_needs(program, exercises), tuple(problems), code)


def _with_needs(program: Program, exercises: Collection[str]) -> Program:
    own = program.helpers
    helpers = {name: with_needs(statements, None) for name, statements in own.items()}
    return Program(program.file, with_needs(program.statements, exercises, own), helpers)


def _read_all(files: Files) -> tuple[list[Document], dict[PurePosixPath, str]]:
    documents: list[Document] = []
    problems = {}
    # Nearest the top first, so that a library which somebody zipped along is what gets left out.
    for path in sorted(files, key=lambda path: (len(path.parts), path)):
        if sum(len(document.code) for document in documents) > MAX_CODE_IN_ALL:
            problems[path] = f"There is over 3 MB of code, so {path} and later files were not read."
            break
        try:
            document = read_document(path, files[path])
        except UserError as problem:
            if path.name != "__init__.py":
                problems[path] = str(problem)
            continue
        documents.append(document)
        for name, source in document.written.items():
            if name.endswith(".py") and path.parent / name not in files and len(documents) < 200:
                statements = tuple(split(source, name))
                documents.append(Document(path.parent / name, statements, source))
    return documents, problems


def _offered(program: Program, exercises: Collection[str], with_imports: bool) -> set[str]:
    """The exercises that the main module defines, or takes from the student's own modules."""
    names = {statement.name for statement in program.statements}
    if with_imports:
        for statement in program.statements:
            for module, _, name in (imported.rpartition(".") for imported in statement.imports):
                if module in program.helpers:
                    names |= {s.name for s in program.helpers[module]} if name == "*" else {name}
    return {name for name in exercises if name in names}


def _is_started(program: Program, name: str) -> bool:
    definition = program.definition(name)
    return definition is not None and not definition.stub


def _helpers_of(main: Document, documents: list[Document]) -> dict[str, Document | None]:
    """The modules that ``main`` imports, each after those it needs. None is a bare package."""
    available: dict[str, Document | None] = {}
    for document in sorted(documents, key=lambda each: _copy_number(each.path)):
        path = document.path
        if document is not main and _is_script(path) and path.is_relative_to(main.path.parent):
            parts = [*path.relative_to(main.path.parent).parts[:-1], plain_stem(path)]
            for depth in range(1, len(parts)):
                available.setdefault(".".join(parts[:depth]), None)
            available[".".join(parts).removesuffix(".__init__")] = document
    seen: set[str] = set()
    ordered: dict[str, Document | None] = {}

    def visit(document: Document | None) -> None:
        for statement in document.statements if document else ():
            for imported in statement.imports:
                assert document
                parts = _absolute(imported, document.path.relative_to(main.path.parent))
                for name in (".".join(parts[: depth + 1]) for depth in range(len(parts))):
                    if name in available and name not in seen:
                        seen.add(name)
                        visit(available[name])
                        ordered[name] = available[name]

    visit(main)
    return ordered


def _absolute(imported: str, importer: PurePosixPath) -> list[str]:
    name = imported.lstrip(".")
    level = len(imported) - len(name)
    return [*(importer.parts[:-level] if level else ()), *name.split(".")]


def _is_script(path: PurePosixPath) -> bool:
    """A browser may have added a suffix of its own."""
    return ".py" in (suffix.lower() for suffix in path.suffixes[-2:])


def plain_stem(path: PurePosixPath) -> str:
    return _COPY.sub("", path.name.partition(".")[0])


def _copy_number(path: PurePosixPath) -> int:
    match = _COPY.search(path.name.partition(".")[0])
    return int(match[1] or match[2] or 1) if match else 0


def _nothing_found(documents: list[Document], assignment: str) -> str:
    if not documents:
        return (
            f"There is no script or notebook here; hand in {assignment}.py or {assignment}.ipynb."
        )
    names = [s.name for document in documents for s in document.statements if s.name]
    files = ", ".join(document.path.name for document in documents[:5])
    defines = f" (it defines {', '.join(names[:4])})" if names else ""
    return f"No exercise of {assignment} is in {files}{defines}; is this for another assignment?"
