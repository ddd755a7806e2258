"""Where the given code in a submission is not the release's.

Only the starter and the given modules are compared and quoted, so nothing here knows an answer.
"""

import ast
import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from headwork.contents import read_originals
from headwork.course import Assignment
from headwork.files import read_text
from headwork.intake.meaning import (
    Definition,
    Function,
    Meaning,
    imported_by,
    is_idle,
    known_in,
    label,
    meaning,
    paired,
    parameters,
)
from headwork.intake.names import STAR, Index, tree_of
from headwork.intake.statements import is_placeholder, split
from headwork.program import Program, Statement

MAX_QUOTE = 100
Value = tuple[ast.expr | None, Statement]  # of a constant; None where it cannot be read off


@dataclass(frozen=True)
class Departure:
    text: str
    plain: bool  # a value or an operator differs, which no style of writing explains
    exercises: frozenset[str]  # those that rest on it


@dataclass(frozen=True)
class _Found:
    subject: str  # such as "LayerNorm.__init__"
    text: str
    line: int = 1  # in the student's statement
    plain: bool = False


class _Module:
    """What each top-level name is at the end of a module."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self.statements = statements
        self.definitions = {each.name: each for each in statements if each.name}
        others = [(node, s) for s in statements if not s.name for node in tree_of(s).body]
        self.known = known_in(node for node, _ in others)
        self.imports = {name: node for node, _ in others for name in imported_by(node)}
        self.constants: dict[str, Value] = {
            name: (value, statement) for node, statement in others for name, value in _set_by(node)
        }

    @functools.cached_property
    def index(self) -> Index:
        return Index(self.statements)

    def has(self, name: str) -> bool:
        if name in self.definitions or name in self.constants or name in self.imports:
            return True
        return STAR in self.imports or name in self.index.setters


class GivenCode:
    def __init__(self, assignment: Assignment) -> None:
        self._exercises = list(assignment.exercises)
        self._sources = _sources(assignment)
        self._starter = _Module(split(self._sources.pop(f"{assignment.name}.py", ""), ""))
        self._module = functools.cache(lambda place: _Module(split(self._sources[place], place)))

    def departures(self, program: Program) -> list[Departure]:
        if not program.statements:  # a notebook's kernel, whose source we lack
            return []
        found: list[Departure] = []
        with contextlib.suppress(RecursionError, ValueError):  # too deep or too long to print
            whole = _Module(program.everything())
            for name, helper in program.helpers.items():
                path = name.replace(".", "/")
                for place in self._sources.keys() & {f"{path}.py", f"{path}/__init__.py"}:
                    found += self._compare(self._module(place), _Module(helper), place, whole)
            found += self._compare(self._starter, whole, program.file, whole)
        return found

    def _compare(
        self, ours: _Module, theirs: _Module, file: str, whole: _Module
    ) -> Iterator[Departure]:
        @functools.cache
        def needs(exercise: str) -> set[str]:
            return {*whole.index.needed_by([exercise]), *self._starter.index.needed_by([exercise])}

        def resting_on(name: str) -> frozenset[str]:
            named = [each for each in self._exercises if name in needs(each)]
            # The tests may reach given code by ways that the exercises' names do not show.
            return frozenset(named or (self._exercises if name in ours.definitions else ()))

        comparison = _Comparison(ours, theirs)
        for name in (*ours.imports, *ours.constants, *ours.definitions):
            if theirs.has(name):
                for statement, each in _without_repeats(comparison.of(name)):
                    place = f"{statement.file}, line {statement.line + each.line - 1}"
                    text = f"{place}: the given {each.subject} differs from the release's: "
                    yield Departure(f"{text}{each.text}.", each.plain, resting_on(name))
            elif name not in self._exercises and name != STAR:
                used = any(name in names.read for names in theirs.index.names.values())
                what = _quoted(ours.imports[name]) if name in ours.imports else name
                if used or name not in ours.imports:
                    text = f"{file} lacks {what}, which the release gives; put it back."
                    yield Departure(text, used, resting_on(name))


def _without_repeats(found: Iterable[tuple[Statement, _Found]]) -> list[tuple[Statement, _Found]]:
    """Of a function that is written another way, the first difference says enough."""
    first: dict[object, tuple[Statement, _Found]] = {}
    for statement, each in found:
        first.setdefault(each if each.plain else each.subject, (statement, each))
    return list(first.values())


@functools.lru_cache(maxsize=16)
def _given_code(assignment: Assignment, identity: int) -> GivenCode:
    return GivenCode(assignment)


def given_code(assignment: Assignment) -> GivenCode:
    """Read once for a class. An equal assignment that was loaded later may have other files."""
    return _given_code(assignment, id(assignment))


def _sources(assignment: Assignment) -> dict[str, str]:
    if assignment.private is None:
        originals = read_originals(assignment.public)
        return dict(originals.texts) if originals else {}
    modules = {p: read_text(path) for p, path in assignment.given_files.items() if p[-3:] == ".py"}
    return modules | {f"{assignment.name}.py": assignment.starter}


class _Comparison:
    def __init__(self, ours: _Module, theirs: _Module) -> None:
        self._ours, self._theirs = ours, theirs
        # A constant counts as its value, so that ``IGNORE`` and ``-100`` are one default.
        self._our_names = ours.known | _values(ours)
        self._their_names = self._our_names | theirs.known

    def of(self, name: str) -> Iterator[tuple[Statement, _Found]]:
        ours, theirs = self._ours, self._theirs
        if (given := ours.definitions.get(name)) and (own := theirs.definitions.get(name)):
            if given.source != own.source and not own.syntax_error:
                for pair in zip(_parsed(given), tree_of(own).body, strict=False):
                    yield from ((own, each) for each in self._definition(name, *pair))
        elif name in ours.constants and name in theirs.constants:
            (value, _), (other, statement) = ours.constants[name], theirs.constants[name]
            if value and other and not _is_type(value):
                yield from ((statement, each) for each in self._value(name, "it is", value, other))

    def _definition(self, subject: str, ours: ast.stmt, theirs: ast.stmt) -> Iterator[_Found]:
        if isinstance(ours, Function) and isinstance(theirs, Function):
            yield from self._signature(subject, ours, theirs)
        elif not (isinstance(ours, ast.ClassDef) and isinstance(theirs, ast.ClassDef)):
            return
        for part in ("decorator_list", "bases"):
            own = [meaning(each, self._their_names) for each in getattr(theirs, part, ())]
            for each in getattr(ours, part, ()):
                if meaning(each, self._our_names) not in own:
                    yield _Found(subject, f"it lacks {_quoted(each)}", theirs.lineno)
        yield from self._body(subject, ours, theirs)

    def _signature(self, subject: str, ours: Function, theirs: Function) -> Iterator[_Found]:
        given, own = parameters(ours), parameters(theirs)
        for name, default in given.items():
            other = own.get(name)
            if default and other:
                yield from self._value(subject, f"the default of {name} is", default, other)
            elif default and name in own:
                text = f"{name} has no default here, and {_quoted(default)} in the release"
                yield _Found(subject, text, theirs.lineno, plain=True)
        added = [name for name, default in own.items() if name not in given and not default]
        open_ended = theirs.args.vararg or theirs.args.kwarg
        if not open_ended and (added or list(own)[: len(given)] != list(given)):
            here, there = (_cut(", ".join(names)) for names in (own, given))
            text = f"it takes ({here}) here, and ({there}) in the release"
            renamed = len(own) >= len(given) and not given.keys() <= own.keys()
            yield _Found(subject, text, theirs.lineno, plain=not renamed)

    def _body(self, subject: str, ours: Definition, theirs: Definition) -> Iterator[_Found]:
        """Each given statement is looked for. Whatever else there is, is the student's."""
        given = [n for n in ours.body if isinstance(n, Definition) or not _holds_a_stub(n)]
        given = [node for node in given if not is_idle(node)]
        if not given:
            return
        # Among the lines of an answer, one that looks like a given line may well be the answer's.
        by_label = isinstance(ours, ast.ClassDef) or not _holds_a_stub(ours)
        pairs = paired(
            (_keys(given, self._our_names), _keys(theirs.body, self._their_names)),
            ([label(n) if by_label else None for n in given], [label(n) for n in theirs.body]),
        )
        for position, node in enumerate(given):
            if position not in pairs:
                what = node.name if isinstance(node, Definition) else _quoted(node)
                yield _Found(subject, f"it lacks {what}", theirs.lineno)
            elif isinstance(node, Definition):
                other = theirs.body[pairs[position]]
                yield from self._definition(f"{subject}.{node.name}", node, other)
            else:
                yield from self._value(subject, "it has", node, theirs.body[pairs[position]])

    def _value(
        self, subject: str, verb: str, ours: ast.stmt | ast.expr, theirs: ast.stmt | ast.expr
    ) -> Iterator[_Found]:
        given, own = meaning(ours, self._our_names), meaning(theirs, self._their_names)
        # The student's own constants count only outside a function, where nothing hides them.
        spelt_out = meaning(theirs, _values(self._theirs)) if isinstance(ours, ast.expr) else own
        if given in (own, spelt_out) or meaning(ours) == meaning(theirs):
            return
        ours, theirs = self._narrowed(ours, theirs)
        text = f"{verb} {_quoted(theirs)} here, and {_quoted(ours)} in the release"
        plain = isinstance(ours, ast.expr) or _is_small_edit(given, own)
        yield _Found(subject, text, theirs.lineno, plain)

    def _narrowed(
        self, ours: ast.stmt | ast.expr, theirs: ast.stmt | ast.expr
    ) -> tuple[ast.stmt | ast.expr, ast.stmt | ast.expr]:
        """In a loop or a branch, the first statement that differs."""
        if isinstance(ours, ast.stmt) and type(ours) is type(theirs):
            inner = zip(*(_inside(node) for node in (ours, theirs)), strict=False)
            for given, own in inner:
                if meaning(given, self._our_names) != meaning(own, self._their_names):
                    return self._narrowed(given, own)
        return ours, theirs


@functools.lru_cache(maxsize=512)
def _parsed(given: Statement) -> list[ast.stmt]:
    return tree_of(given).body


def _inside(node: ast.AST) -> list[ast.stmt]:
    return [n for n in ast.iter_child_nodes(node) if isinstance(n, ast.stmt) and not is_idle(n)]


def _keys(body: Sequence[ast.stmt], known: Mapping[str, Meaning]) -> list[object]:
    return [node.name if isinstance(node, Definition) else meaning(node, known) for node in body]


def _holds_a_stub(node: ast.stmt) -> bool:
    return any(isinstance(part, ast.Raise) and is_placeholder(part) for part in ast.walk(node))


def _is_type(value: ast.expr) -> bool:
    """Such as ``Callable[[Tensor], Tensor]``, which only annotations use."""
    return isinstance(value, ast.Subscript) and isinstance(value.slice, ast.Tuple | ast.Name)


def _is_small_edit(ours: object, theirs: object) -> bool:
    """Whether the code has the same build, with another value, operator or callee in it.

    Another variable is no such edit, since the student may have renamed it. A call that has gained
    or lost a keyword is one, unless the other arguments have changed with it.
    """
    match ours, theirs:
        case ("name", given, *path), ("name", own, *other):
            return given == own and len(path) == len(other)
        case ("call", f, given, _), ("call", g, own, _) if (f, given) == (g, own):
            return True
        case tuple(), tuple():
            assert isinstance(ours, tuple) and isinstance(theirs, tuple)
            return len(ours) == len(theirs) and all(map(_is_small_edit, ours, theirs))
    return not isinstance(ours, tuple) and not isinstance(theirs, tuple)


def _values(module: _Module) -> dict[str, Meaning]:
    return {
        name: meaning(value)
        for name, (value, _) in module.constants.items()
        if isinstance(value, ast.Constant | ast.UnaryOp)
    }


def _set_by(node: ast.stmt) -> Iterator[tuple[str, ast.expr | None]]:
    match node:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
            yield name, value
        case ast.Assign([ast.Tuple(names)], value):
            values = value.elts if isinstance(value, ast.Tuple) else []
            for position, target in enumerate(names):
                if isinstance(target, ast.Name):
                    yield target.id, values[position] if len(values) == len(names) else None


def _quoted(node: ast.AST) -> str:
    first_line = ast.unparse(node).partition("\n")[0]
    return f"`{_cut(first_line)}`"


def _cut(text: str) -> str:
    return text if len(text) <= MAX_QUOTE else f"{text[:MAX_QUOTE]}…"
