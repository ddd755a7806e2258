"""Making the release's edits of the starter in the student's own code.

Three versions meet: ``mine`` is the student's, ``old`` the starter that it grew from, and ``new``
the release's. Statements are matched by what they do, so layout and comments do not matter. Where
the two have edited the same words, an answer is the student's and given code is the release's.
With no ``old``, all that is no answer is made as the release has it.
"""

import ast
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from headwork.intake.meaning import Function, meaning, paired, parameters
from headwork.intake.statements import split
from headwork.student.update.outline import (
    DOCSTRING,
    Parts,
    Piece,
    header_node,
    indent_of,
    joined,
    names_in,
    node_of,
    outline,
    parts_of,
)
from headwork.student.update.words import both_edits

EARLIER = "# Your version, from before the update:"
Block = list[Piece]


@dataclass
class Merge:
    """Of one file. It gathers what was done, and what the student should look at."""

    exercises: Collection[str] = ()
    dropped: Collection[str] = ()  # exercises of the old release only
    elsewhere: Collection[str] = ()  # names that another of the student's files defines
    changed: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def cells(self, cells: Sequence[str], old: str | None, new: str) -> list[str]:
        """A script is one cell."""
        mine = [piece for number, cell in enumerate(cells) for piece in outline(cell, number)]
        merged = self._module(mine, None if old is None else outline(old), outline(new))
        texts = []
        for number, cell in enumerate(cells):
            before, after = (joined([p for p in b if p.cell == number]) for b in (mine, merged))
            texts.append(cell if before == after else after.lstrip("\n"))
        return texts

    # Blocks

    def _module(self, mine: Block, old: Block | None, new: Block) -> Block:
        gone = [p for p in mine if self._is_dropped(p, old, new)]
        merged = self._block(mine, old, new, "")
        while True:  # what the student's code still uses stays, and so does what that uses
            used = names_in(joined([p for p in merged if p not in gone]))
            if not (needed := [p for p in gone if _bound([p]) & used]):
                break
            gone = [p for p in gone if p not in needed]
        self.changed += [f"{p.label} (removed)" for p in gone if not p.imports]
        return [_without(p) if p in gone else p for p in merged]

    def _is_dropped(self, piece: Piece, old: Block | None, new: Block) -> bool:
        """Whether the release has dropped it, and nothing of the student's is in it."""
        if not piece.label or piece.label == DOCSTRING or any(p.label == piece.label for p in new):
            return False
        if old is None:
            return piece.name in self.dropped and _is_only_a_stub(piece)
        return any(p.text == piece.text for p in old)

    def _block(
        self, mine: Block, old: Block | None, new: Block, owner: str, in_function: bool = False
    ) -> Block:
        """``owner`` is the function or class that it is the body of."""
        answering = in_function and any(p.holds_a_stub for p in old or new)
        was = _pairs(new, old or [])
        from_old, from_new = (_pairs(block, mine, answering) for block in (old or [], new))
        merged = [[piece] for piece in mine]  # each piece, with what is added around it
        places = {n: from_old[o] for n, o in was.items() if o in from_old}
        places |= {
            n: m for n, m in from_new.items() if n not in places and m not in places.values()
        }
        added_above: dict[int, Block] = {}
        for position, piece in enumerate(new[:-1]):
            earlier = old[was[position]] if old and position in was else None
            place = places.get(position)
            if piece.imports and not owner:
                own = None if place is None else mine[place]
                revised, addition = self._imports(mine, own, earlier, piece, old, new)
                if revised and place is not None:
                    merged[place][0] = revised
            elif place is not None:
                merged[place][0] = self._piece(mine[place], earlier, piece, owner, old is None)
                continue
            else:
                addition = self._missing(mine, earlier, piece, owner, in_function)
            if addition:
                place, below = _place_for(position, places, mine, new)
                addition = replace(addition, cell=mine[place].cell)
                addition = addition.at(indent_of(joined(mine)) or addition.indent if owner else "")
                (merged[place] if below else added_above.setdefault(place, [])).append(addition)
        for position, piece in enumerate(old or [] if owner else []):
            place = from_old.get(position)
            if position not in was.values() and place not in (None, *places.values()):
                assert place is not None
                if self._may_go(mine[place], piece, mine):
                    merged[place][0] = _without(mine[place])
                    self._note(owner)
        return [p for n, group in enumerate(merged) for p in (*added_above.get(n, ()), *group)]

    def _may_go(self, mine: Piece, old: Piece, block: Block) -> bool:
        """Of a statement that the release has taken out of a function or a class."""
        if not mine.name:
            return mine.meaning == old.meaning
        others = joined([p for p in block if p is not mine])
        return mine.text == old.at(mine.indent).text and f".{mine.name}" not in others

    def _missing(
        self, mine: Block, old: Piece | None, new: Piece, owner: str, in_function: bool
    ) -> Piece | None:
        """What to add for a statement of the release's that the student's code lacks."""
        if old and (old.text == new.text or new.label == DOCSTRING):
            return None  # the student took it out, or wrote the answer in its place
        if old and in_function:
            self.warnings.append(f"{owner} should now have `{_first_line(new)}`; put that in.")
            return None
        if new.label == DOCSTRING and not owner:
            return None  # the file may be a module of the student's
        if not owner and (names := _bound([new])):
            imported = {name for piece in mine for name in piece.imports}
            if names <= {*imported, *self.elsewhere}:
                return None
        self._note(owner or f"{_title(new)} (new)")
        return new

    def _imports(
        self,
        block: Block,
        mine: Piece | None,
        old: Piece | None,
        new: Piece,
        old_block: Block | None,
        new_block: Block,
    ) -> tuple[Piece | None, Piece | None]:
        """The student's statement as revised, or one to add. No name that they use is lost."""
        have = {pair for piece in block for pair in piece.imports.items()}
        wanted = {name for name, origin in new.imports.items() if (name, origin) not in have}
        wanted -= {*self.elsewhere}
        if old and old.text == new.text:  # they took it out, but new given code may need it
            earlier = {piece.text for piece in old_block or ()}
            wanted &= names_in(joined([p for p in new_block if p.text not in earlier]))
        elif mine and old and mine.text == old.text:
            used = names_in(joined([p for p in block if p is not mine]))
            if used.isdisjoint(old.imports.keys() - new.imports.keys()):
                self._note("the imports")
                return replace(new, lead=mine.lead, cell=mine.cell), None
        if not wanted:
            return None, None
        self._note("the imports")
        node = node_of(new.text)
        assert isinstance(node, ast.Import | ast.ImportFrom)
        node.names = [a for a in node.names if (a.asname or a.name.partition(".")[0]) in wanted]
        return None, replace(new, lead="" if mine else new.lead, text=f"{ast.unparse(node)}\n")

    # Statements

    def _piece(self, mine: Piece, old: Piece | None, new: Piece, owner: str, blind: bool) -> Piece:
        subject = ".".join(filter(None, (owner, new.name))) or _title(new)
        new, old = new.at(mine.indent), old and old.at(mine.indent)
        if old and mine.lead.strip() == old.lead.strip() != new.lead.strip():
            mine = replace(mine, lead=new.lead)
        if mine.text == new.text or (old and old.text == new.text):
            return mine
        if old and mine.text == old.text:
            text = new.text
        elif not (old or blind or owner or new.name in self.exercises or new.label == DOCSTRING):
            if _code(mine) != _code(new):
                self.warnings.append(
                    f"The release now gives {subject}, and yours was kept in its place; rename "
                    f"yours, and run update with --restore to get the release's."
                )
            return mine
        elif mine.name and new.name:
            text = self._definition(mine, old, new, subject)
        else:
            text = self._statement(mine, old, new, subject, blind)
        if text != mine.text:
            self._note(subject)
        return replace(mine, text=text)

    def _statement(
        self, mine: Piece, old: Piece | None, new: Piece, subject: str, blind: bool
    ) -> str:
        prose = new.label == DOCSTRING
        if not prose and mine.meaning == new.meaning:
            return mine.text
        if blind:
            return new.text
        if old and (merged := both_edits(old.text, mine.text, new.text)) and node_of(merged):
            return merged
        if old and old.holds_a_stub:
            self.warnings.append(f"The given lines around your answer in {subject} have changed.")
            return mine.text
        if old and not prose and old.meaning == new.meaning:
            return mine.text
        known = {line.strip() for piece in (old, new) if piece for line in piece.text.split("\n")}
        own = [line for line in mine.text.splitlines() if line.strip() not in known]
        return new.text + self._as_comment(own, mine.indent, subject)

    def _definition(self, mine: Piece, old: Piece | None, new: Piece, subject: str) -> str:
        ours, before, after = parts_of(mine), parts_of(old) if old else None, parts_of(new)
        if ours is None or after is None:
            self.warnings.append(
                f"The first lines of {subject} have a syntax error, so it is as you left it; "
                f"correct them, and run update with --restore."
            )
            return mine.text
        if isinstance(ours.node, Function) and isinstance(after.node, Function):
            body = self._function_body(ours, before, after, subject)
        elif type(ours.node) is type(after.node):
            body = self._block(ours.body, before.body if before else None, after.body, subject)
        else:
            return new.text + self._as_comment(mine.text.splitlines(), mine.indent, subject)
        header = self._header(ours, before, after, subject)
        return header + joined(self._with_old_names(body, ours, header, subject))

    def _function_body(self, mine: Parts, old: Parts | None, new: Parts, subject: str) -> Block:
        answered = any(p.holds_a_stub for p in (old or new).body)
        to_answer = any(p.holds_a_stub for p in new.body)
        if not old and to_answer and _statements(mine.body) != [_PLACEHOLDER]:
            return self._only_docstring(mine, old, new, subject)  # any line may be the answer's
        if old and to_answer and not answered and _statements(mine.body) != _statements(old.body):
            return self._only_docstring(mine, old, new, subject)
        if answered == to_answer and (to_answer or _is_patchable(mine, old, new, subject)):
            return self._block(mine.body, old.body if old else None, new.body, subject, True)
        indent = indent_of(joined(mine.body))
        body = [piece.at(indent or piece.indent) if piece.text else piece for piece in new.body]
        was_answer = subject.partition(".")[0] in self.dropped and not subject.endswith("__init__")
        if (old or was_answer) and _statements(mine.body) != [_PLACEHOLDER]:
            own = joined([p for p in mine.body if p.label != DOCSTRING]).splitlines()
            body.append(Piece(self._as_comment(own, indent, subject)))
        return body

    def _only_docstring(self, mine: Parts, old: Parts | None, new: Parts, subject: str) -> Block:
        def docstring(parts: Parts) -> Block:
            return [*(p for p in parts.body if p.label == DOCSTRING), Piece("")]

        return self._block(
            mine.body, docstring(old) if old else None, docstring(new), subject, True
        )

    def _header(self, mine: Parts, old: Parts | None, new: Parts, subject: str) -> str:
        if old and old.header == new.header:
            return mine.header
        if ast.dump(mine.node) == ast.dump(new.node):
            return mine.header
        merged = old and both_edits(old.header, mine.header, new.header)
        if merged and header_node(merged):
            return merged
        if old and ast.dump(old.node) == ast.dump(new.node):
            return mine.header
        if old and ast.dump(mine.node) != ast.dump(old.node):
            self.warnings.append(f"You had changed the signature of {subject}; it is the new one.")
        return new.header

    def _with_old_names(self, body: Block, mine: Parts, header: str, subject: str) -> Block:
        """An answer goes on working, word for word, when a parameter is renamed or dropped."""
        node = header_node(header)
        if not (isinstance(node, Function) and isinstance(mine.node, Function)):
            return body
        before, after = parameters(mine.node), parameters(node)
        lost, gained = [n for n in before if n not in after], [n for n in after if n not in before]
        renamed = {a: b for a, b in zip(before, after, strict=False) if a in lost and b in gained}
        used, indent, lines = names_in(joined(body)), indent_of(joined(body)), []
        for name in (name for name in lost if name in used):
            if name in renamed:
                lines.append(f"{indent}{name} = {renamed[name]}  # the update renamed it\n")
                self.warnings.append(f"In {subject}, {name} is now called {renamed[name]}.")
                continue
            if default := before[name]:
                lines.append(f"{indent}{name} = {ast.unparse(default)}  # no longer a parameter\n")
            self.warnings.append(f"{subject} no longer takes {name}, which your code uses.")
        top = int(body[0].label == DOCSTRING)
        return [*body[:top], Piece("", "".join(lines)), *body[top:]]

    def _as_comment(self, lines: list[str], indent: str, subject: str) -> str:
        if not (lines := [line.removeprefix(indent) for line in lines if line.strip()]):
            return ""
        self.warnings.append(
            f"You and the release both changed {subject}. The release's version is in force, and "
            f"yours is in a comment below it."
        )
        return "".join(f"{indent}{line}\n" for line in (EARLIER, *(f"# {n}" for n in lines)))

    def _note(self, subject: str) -> None:
        """A class is not named as well as its method."""
        if not any(each == subject or each.startswith(f"{subject}.") for each in self.changed):
            self.changed.append(subject)


def unneeded_in(module: str, starter: str) -> set[str]:
    """The starter's names that do not belong in a module to which some exercises were moved."""
    given, moved = outline(starter), {piece.name for piece in outline(module) if piece.name}
    needed = names_in(joined([piece for piece in given if piece.name in moved]))
    return _bound(given) - (needed - names_in(module))


_PLACEHOLDER = object()


def _statements(body: Block) -> list[object]:
    code = [p for p in body if p.text and p.label != DOCSTRING]
    return [_PLACEHOLDER if p.is_placeholder else _code(p) for p in code]


def _code(piece: Piece) -> object:
    return meaning(piece.node) if piece.node else piece.text


def _is_only_a_stub(definition: Piece) -> bool:
    return any(statement.stub for statement in split(definition.text, ""))


def _is_patchable(mine: Parts, old: Parts | None, new: Parts, subject: str) -> bool:
    """Whether a given function can take the release's edits one statement at a time.

    A constructor's statements stand alone. Any other function must be the given one, with no more
    than additions: half of one version and half of another would compute neither.
    """
    given = _statements((old or new).body)
    if old and given == _statements(new.body):
        return True
    order = list(_pairs(new.body, (old or mine).body).items())
    if [place for _, place in sorted(order)] != sorted(place for _, place in order):
        return False
    own = iter(_statements(mine.body))
    return subject.endswith(".__init__") or all(each in own for each in given)


def _pairs(given: Block, other: Block, answering: bool = False) -> dict[int, int]:
    """Among the lines of an answer, only the very same statement is a given one."""
    # Of several drafts of a definition, the last with work in it counts.
    ranked = sorted(other, key=lambda p: not (p.name and _is_only_a_stub(p)))
    counting = {p.name: p for p in ranked if p.name}
    theirs = [p if not p.name or counting[p.name] is p else Piece("") for p in other]

    def loose(piece: Piece) -> str | None:
        surrounds_answer = piece.holds_a_stub and not piece.is_placeholder
        return piece.label if not answering or surrounds_answer else None

    return paired(
        ([p.meaning for p in given], [p.meaning for p in theirs]),
        ([loose(p) for p in given], [p.label for p in theirs]),
    )


def _place_for(position: int, places: dict[int, int], mine: Block, new: Block) -> tuple[int, bool]:
    """The piece of the student's that a new one goes next to, and whether it goes below it."""
    following = next((places[n] for n in range(position, len(new)) if n in places), len(mine) - 1)
    for above in reversed(range(position + 1)):
        if above in places:
            return places[above], True
        if above < position and new[above].is_placeholder:  # the answer stands there now
            return following, False
    return 0, False


def _bound(block: Block) -> set[str]:
    names = {name for piece in block for name in piece.imports}
    for piece in block:
        if piece.name or isinstance(piece.node, ast.Assign | ast.AnnAssign):
            names.update(re.findall(r"\w+", piece.label or ""))
    return names


def _without(piece: Piece) -> Piece:
    """Comments above it may be the student's."""
    return Piece(piece.lead if piece.lead.strip() else "", cell=piece.cell)


def _title(piece: Piece) -> str:
    if piece.label == DOCSTRING:
        return "the docstring at the top"
    return ", ".join(sorted(_bound([piece]))) or f"`{_first_line(piece)}`"


def _first_line(piece: Piece) -> str:
    return piece.text.strip().partition("\n")[0]
