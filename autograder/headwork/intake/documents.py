"""Reading one script or notebook."""

import re
import warnings
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from headwork.errors import UserError
from headwork.files import decode
from headwork.intake.statements import MAX_STATEMENTS, split
from headwork.program import Statement

MAX_CODE = 2**20
MAX_JSON_OBJECTS = 2_000_000
_RUNS_ITS_BODY = ("time", "timeit", "capture", "prun")
_CELL_MAGIC = re.compile(r"\s*%%(\w+)[ \t]*(.*)")
_CHECK_CELL = re.compile(r"check\((['\"]\w+['\"])?\)")


@dataclass(frozen=True)
class Document:
    path: PurePosixPath
    statements: tuple[Statement, ...]
    code: str  # for people to read
    written: dict[str, str] = field(default_factory=dict)  # by ``%%writefile`` cells


def read_document(path: PurePosixPath, data: bytes) -> Document:
    """The content decides between script and notebook, since people rename one to the other."""
    if data.startswith((b"PK\x03\x04", b"%PDF", b"{\\rtf", b"\x89PNG", b"\xd0\xcf\x11\xe0")):
        raise UserError(f"{path.name} is not Python code; hand in the script or notebook itself.")
    text = decode(data)
    if not text.strip():
        raise UserError(f"{path.name} is empty; save your work and hand it in again.")
    if text.lstrip().startswith("{"):
        return _read_notebook(path, text)
    if re.match(r"\s*<(!doctype|html)", text, re.IGNORECASE):
        raise UserError(f"{path.name} is a web page; download the script or notebook itself.")
    _check_size(path, len(text))
    return Document(path, _tidy(path, split(text, path.name)), text)


def _read_notebook(path: PurePosixPath, text: str) -> Document:
    import nbformat

    if text.count("{") + text.count("[") > MAX_JSON_OBJECTS:
        raise UserError(f"{path.name} has too much output; clear it and hand the file in again.")
    try:
        with warnings.catch_warnings(action="ignore"):
            # Not ``nbformat.reads``: validating large outputs is slow, and they do not matter.
            notebook = nbformat.convert(nbformat.reader.reads(text), 4)
        cells = [str(cell.source) for cell in notebook.cells if cell.cell_type == "code"]
    except Exception as error:
        raise UserError(
            f"{path.name} is cut short or damaged, and does not open as a notebook; "
            f"download it again and hand that in."
        ) from error
    _check_size(path, sum(map(len, cells)))
    statements: list[Statement] = []
    written = {}
    for number, cell in enumerate(cells, 1):
        cell = cell.replace("\r\n", "\n").encode(errors="replace").decode()
        if magic := _CELL_MAGIC.match(cell):
            body = cell[magic.end() :]
            if magic[1] in ("writefile", "file"):
                written[magic[2].strip()] = body.removeprefix("\n")
            cell = "\n" * magic[0].count("\n") + body if magic[1] in _RUNS_ITS_BODY else ""
        statements += split(_dedent(cell), f"{path.name}, code cell {number}")
    code = "\n\n".join(f"# ---- code cell {n}\n{cell}" for n, cell in enumerate(cells, 1))
    return Document(path, _tidy(path, statements), code, written)


def _dedent(cell: str) -> str:
    """Jupyter forgives a cell that is indented as a whole."""
    indent = re.match(r"[ \t]*", cell.lstrip("\n"))
    return re.sub(f"(?m)^{indent[0]}", "", cell) if indent and indent[0] else cell


def _check_size(path: PurePosixPath, characters: int) -> None:
    if characters > MAX_CODE:
        raise UserError(f"{path.name} holds more than 1 MB of code; hand in only your work.")


def _tidy(path: PurePosixPath, statements: list[Statement]) -> tuple[Statement, ...]:
    """Leave out our own check cells, and any stub that would replace real work."""
    if len(statements) > MAX_STATEMENTS:
        raise UserError(
            f"{path.name} has over {MAX_STATEMENTS} statements; hand in only your work."
        )
    worked = {s.name for s in statements if s.name and not s.stub and not s.syntax_error}
    ours = {s for s in statements if not s.name and any(map(_is_ours, s.imports))}
    return tuple(
        statement
        for statement in statements
        if not (statement.stub and statement.name in worked)
        and statement not in ours
        and not (ours and _CHECK_CELL.fullmatch(statement.source))
    )


def _is_ours(imported: str) -> bool:
    return imported.partition(".")[0] == "headwork"
