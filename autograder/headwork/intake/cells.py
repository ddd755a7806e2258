"""The code in a notebook's cells, and in what becomes of cells when a notebook is exported."""

import ast
import re
from dataclasses import dataclass, field

from headwork.intake.names import tree_of
from headwork.intake.statements import MAX_STATEMENTS, split
from headwork.program import Statement

MAX_FENCES = 50  # in one cell
_RUNS_ITS_BODY = ("time", "timeit", "capture", "prun")
_WRITES_ITS_BODY = ("writefile", "file")
_CELL_MAGIC = re.compile(r"\s*%%(\w+)[ \t]*(.*)")
# Colab comments out the whole of a cell that begins with a magic, and says so above it.
_COMMENTED_CELL = re.compile(
    r"(?m)^(?P<colab># Commented out IPython magic.*\n)?"
    r"(?P<cell># ?%%[a-z]+\b.*(?:\n#(?! ?%%| Commented out IPython).*)+)"
)
_HOLDS_CODE = re.compile(r"(?m)^[ \t]*(def \w+ ?\(|class \w+ ?[(:]|import \w|from [\w.]+ import )")
_FENCED = re.compile(r"(?m)^[ \t]*(```|~~~).*")


@dataclass
class Reading:
    """What has been read of one script or notebook so far."""

    statements: list[Statement] = field(default_factory=list)
    asides: set[Statement] = field(default_factory=set)  # of those, what does not stand as code
    written: dict[str, str] = field(default_factory=dict)  # by ``%%writefile`` cells
    _exported: int = 0

    @property
    def too_long(self) -> bool:
        return len(self.statements) - len(self.asides) > MAX_STATEMENTS

    def script(self, text: str, file: str) -> None:
        found = split(text, file)
        above = position = 0
        for match in _COMMENTED_CELL.finditer(text):
            above += text.count("\n", position, position := match.start("cell"))
            cell = self._body(re.sub(r"(?m)^# ?", "", match["cell"]))
            inner = split(cell, file, above)
            if not match["colab"]:  # the student may have meant to put it out of use
                inner = [s for s in inner if s.name or not s.syntax_error]
                self.asides.update(inner)
            found += inner
            if len(found) > MAX_STATEMENTS:
                break
        for statement in sorted(found, key=lambda each: each.line):
            if self.too_long:
                break
            if not statement.source.startswith("get_ipython()."):
                self.statements.append(statement)
            elif exported := _exported_cell(statement):
                self._exported += 1
                self.statements += split(
                    self._body(exported), f"{file}, exported cell {self._exported}"
                )

    def code_cell(self, cell: str, file: str) -> None:
        self.script(self._body(cell), file)

    def text_cell(self, cell: str, file: str) -> None:
        """A Markdown or raw cell, which may be an answer. It never makes a file too long."""
        found, above = [], 0
        for part in _FENCED.split(cell, MAX_FENCES)[::2]:
            found += split(self._body(part), file, above)
            above += part.count("\n")
            if len(found) + len(self.asides) > MAX_STATEMENTS:
                return
        found = [statement for statement in found if statement.name or not statement.syntax_error]
        self.statements += found
        self.asides.update(found)

    def _body(self, cell: str) -> str:
        """The Python in a cell, on its own lines."""
        if magic := _CELL_MAGIC.match(cell):
            body = cell[magic.end() :]
            if magic[1] in _WRITES_ITS_BODY:
                self.written[magic[2].strip()] = body.removeprefix("\n")
            cell = "\n" * magic[0].count("\n") + body if magic[1] in _RUNS_ITS_BODY else ""
        # Jupyter forgives a cell that is indented as a whole.
        indent = re.match(r"[ \t]*", cell.lstrip("\n"))
        return re.sub(f"(?m)^{indent[0]}", "", cell) if indent and indent[0] else cell


def holds_code(text: str) -> bool:
    return bool(_HOLDS_CODE.search(text))


def _exported_cell(statement: Statement) -> str | None:
    """The cell that nbconvert turned into this call. Its other calls are magics and shell lines."""
    match tree_of(statement).body:
        case [
            ast.Expr(
                ast.Call(
                    ast.Attribute(attr="run_cell_magic"),
                    [ast.Constant(str(magic)), ast.Constant(str(line)), ast.Constant(str(body))],
                )
            )
        ]:
            return f"%%{magic} {line}\n{body}".encode(errors="replace").decode()
    return None
