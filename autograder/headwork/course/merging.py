"""One Python file from chosen definitions of several, each of which must behave as it did."""

import ast
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from headwork.course.renaming import named_in_prose, renamed_code


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    exercises: Collection[str]  # the definitions that keep their names, whatever the others have
    wanted: Collection[str] | None = None  # with all that they need; None is the whole file
    renamed: Mapping[str, str] = field(default_factory=dict)  # settled beforehand
    modules: Mapping[str, str] = field(default_factory=dict)  # that have another name now


class Merged(NamedTuple):
    text: str
    renamed: list[dict[str, str]]  # for each source


class _Import(NamedTuple):
    module: str
    member: str
    alias: str

    @property
    def name(self) -> str:
        return self.alias or self.member or self.module.partition(".")[0]

    @property
    def meaning(self) -> str:
        return (
            f"{self.module}.{self.member}".rstrip(".") if self.alias or self.member else self.name
        )


@dataclass(frozen=True, eq=False)
class _Statement:
    """A top-level statement, with the comments above it."""

    text: str
    node: ast.stmt
    binds: frozenset[str]
    loads: frozenset[str]

    @property
    def defines(self) -> bool:
        return isinstance(self.node, ast.FunctionDef | ast.ClassDef)


def merge(sources: Sequence[Source], order: Sequence[str], docstring: str = "") -> Merged:
    """Where two sources mean different things by one name, the later one's is renamed.

    The exercises come in ``order``, as far as each can stand below what it needs.
    """
    needed = [_needed(source, sources[0]) for source in sources]
    meanings = {
        name: ast.dump(statement.node)
        for source, statements in zip(sources, needed, strict=True)
        for statement in statements
        for name in statement.binds & set(source.exercises)
    }
    imports: list[_Import] = []
    files, renamings = [], []
    for source, statements in zip(sources, needed, strict=True):
        own = list(_imports(source))
        renamed, repeated = _settle_names(source, own, statements, meanings)
        for each in own:
            imports.append(each._replace(alias=renamed.get(each.name, each.alias)))
        kept = (s for s in statements if not s.binds or not s.binds <= repeated)
        files.append([new for s in kept for new in _statements(renamed_code(s.text, renamed))])
        renamings.append(renamed)
    head = [f'"""{_escaped(docstring)}\n"""'] if docstring else []
    text = "\n\n".join([*head, *_import_blocks(imports)])
    after_definition = True
    for statement in _in_order(files, order):
        text += "\n\n\n" if after_definition or statement.defines else "\n"
        text += statement.text.strip("\n")
        after_definition = statement.defines
    return Merged(text.lstrip("\n") + "\n", renamings)


def names_bound(text: str) -> set[str]:
    """By the file's statements other than its imports."""
    return {name for statement in _statements(text) for name in statement.binds}


def other_name(name: str, source: str) -> str:
    """``GptConfig``, ``GPT_IGNORE`` and ``gpt_spell``."""
    prefix = "".join(letter if letter.isalnum() else "_" for letter in source)
    if name.isupper():
        return f"{prefix.upper()}_{name}"
    return prefix.title().replace("_", "") + name if name[0].isupper() else f"{prefix}_{name}"


def _needed(source: Source, first: Source) -> list[_Statement]:
    """Constants come too, unless they need something that stays behind."""
    statements = _statements(source.text)
    if source.wanted is None:
        return statements
    # The first file may call on the others, and may have its own version of their exercises.
    own = names_bound(first.text)
    calls = {name for each in _statements(first.text) for name in each.loads} - own
    statements = [s for s in statements if not s.binds & own & set(source.exercises)]
    wanted, kept = {*source.exercises, *source.wanted, *calls}, set[_Statement]()
    while found := [s for s in statements if s not in kept and s.binds & wanted]:
        kept.update(found)
        wanted.update(*(s.loads | named_in_prose(s.text) for s in found))
    left: set[str] = set()
    for statement in (each for each in statements if each not in kept):
        if statement.defines or statement.loads & left:
            left |= statement.binds
        else:
            kept.add(statement)
    return [statement for statement in statements if statement in kept]


def _settle_names(
    source: Source, imports: list[_Import], statements: list[_Statement], taken: dict[str, str]
) -> tuple[dict[str, str], set[str]]:
    """What must be renamed, and what an earlier file has just so. Adds the rest to ``taken``."""
    mine = {each.name: each.meaning for each in imports if each.name != "*"}
    loads: dict[str, frozenset[str]] = {}
    for statement in statements:
        for name in statement.binds:
            mine[name] = mine.get(name, "") + ast.dump(statement.node)
            loads[name] = loads.get(name, frozenset()) | statement.loads
    renamed = dict(source.renamed)
    both = (mine.keys() & taken.keys()) - {*source.exercises, *renamed}
    # The same text means something else once a name in it does.
    while differing := {
        name for name in both if mine[name] != taken[name] or renamed.keys() & loads.get(name, ())
    }:
        both -= differing
        for name in sorted(differing):
            renamed[name] = other_name(name, source.name)
            while renamed[name] in taken or renamed[name] in mine:
                renamed[name] += "_"
    taken.update({renamed.get(name, name): meaning for name, meaning in mine.items()})
    return renamed, both


def _in_order(files: list[list[_Statement]], order: Sequence[str]) -> list[_Statement]:
    """Each exercise comes after the given code above it, and after what it names."""
    everything = [(s, file) for file in files for s in file]
    seen: set[_Statement] = set()
    placed: list[_Statement] = []

    def place(statement: _Statement, home: list[_Statement]) -> None:
        if statement in seen:
            return
        seen.add(statement)
        above = home[: home.index(statement)]
        for other, file in everything:
            named = other.binds & statement.loads and (file is not home or other in above)
            if named or (other in above and not other.defines):
                place(other, file)
        placed.append(statement)

    for name in order:
        for statement, file in everything:
            if name in statement.binds:
                for given in file[: file.index(statement)]:
                    if given.binds.isdisjoint(order) and given.loads.isdisjoint(order):
                        place(given, file)
                place(statement, file)
    for statement, file in everything:
        place(statement, file)
    return placed


def _statements(text: str) -> list[_Statement]:
    """All but the docstring and the imports."""
    lines, body = text.split("\n"), ast.parse(text).body
    found: list[_Statement] = []
    start = 0
    for node, following in zip(body, [*body[1:], None], strict=False):
        stop = node.end_lineno or node.lineno
        # A closing marker is a comment, so the syntax tree ends before it.
        while stop < len(lines) and not lines[stop][:1].strip():
            stop += 1
        own = "\n".join(lines[start:stop]).rstrip() + "\n"
        if node.col_offset or (following and following.lineno == node.end_lineno):
            own = f"{ast.unparse(node)}\n"  # it shares its line
        prose = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if not isinstance(node, ast.Import | ast.ImportFrom) and not (prose and node is body[0]):
            names = (part.id for part in ast.walk(node) if isinstance(part, ast.Name))
            found.append(_Statement(own, node, frozenset(_binds(node)), frozenset(names)))
        start = stop
    return found


def _binds(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(name, ast.Store()):
            yield name
        case ast.alias():
            yield node.asname or node.name.partition(".")[0]
        case ast.Subscript(ast.Name(name), _, ast.Store()):
            yield name
        case ast.comprehension() | ast.Lambda():
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _binds(child)


def _imports(source: Source) -> Iterator[_Import]:
    for node in ast.parse(source.text).body:
        if isinstance(node, ast.ImportFrom):
            module = source.modules.get(node.module or "", node.module or "")
            yield from (_Import(module, each.name, each.asname or "") for each in node.names)
        elif isinstance(node, ast.Import):
            for each in node.names:
                moved = source.modules.get(each.name)
                yield _Import(moved or each.name, "", each.asname or (each.name if moved else ""))


def _import_blocks(imports: list[_Import]) -> Iterator[str]:
    """As isort lays them out: the standard library's apart from the others."""
    members: dict[str, list[str]] = {}
    lines = set()
    # ``import a.b`` and ``import a.c`` bind one name, and both are needed.
    distinct = {(i.name, i.meaning, "" if i.alias or i.member else i.module): i for i in imports}
    for each in sorted(distinct.values()):
        alias = f" as {each.alias}" if each.alias not in ("", each.member or each.module) else ""
        if each.member and not alias and each.member != "*":
            members.setdefault(each.module, []).append(each.member)
        elif each.member:
            lines.add((True, each.module, f"from {each.module} import {each.member}{alias}"))
        else:
            lines.add((False, each.module, f"import {each.module}{alias}"))
    lines |= {(True, m, f"from {m} import {', '.join(names)}") for m, names in members.items()}
    blocks: dict[int, list[str]] = {}
    for _, module, line in sorted(lines):
        standard = module.partition(".")[0] in sys.stdlib_module_names
        blocks.setdefault(0 if module == "__future__" else 2 - standard, []).append(line)
    return ("\n".join(blocks[rank]) for rank in sorted(blocks))


def _escaped(docstring: str) -> str:
    return docstring.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
