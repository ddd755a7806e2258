"""Reading one script or notebook."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from headwork.errors import UserError
from headwork.files import decode
from headwork.intake.cells import Reading, holds_code
from headwork.intake.names import names_of
from headwork.intake.statements import MAX_STATEMENTS, MERGE_MARKER
from headwork.program import Statement

MAX_CODE = 2**20
MAX_TEXT_CELLS = 200  # that are searched for answers
MAX_JSON_OBJECTS = 2_000_000
_CALL = re.compile(r"(\w+)[.(]")


@dataclass(frozen=True)
class Document:
    path: PurePosixPath
    statements: tuple[Statement, ...]
    code: str  # for people to read
    written: dict[str, str] = field(default_factory=dict)  # by ``%%writefile`` cells
    asides: frozenset[Statement] = frozenset()  # of the statements, those in text or in comments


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
    reading = Reading()
    reading.script(text, path.name)
    return _document(path, reading, text)


def _read_notebook(path: PurePosixPath, text: str) -> Document:
    if text.count("{") + text.count("[") > MAX_JSON_OBJECTS:
        raise UserError(f"{path.name} has too much output; clear it and hand the file in again.")
    try:
        cells = _cells_of(json.loads(text))
    except Exception as error:
        if marker := MERGE_MARKER.search(text):
            line = text.count("\n", 0, marker.start()) + 1
            raise UserError(
                f"{path.name} has git's merge markers in it ({marker[1].strip()} on line {line}), "
                f"so it does not open as a notebook; resolve the conflict and hand it in again."
            ) from error
        raise UserError(
            f"{path.name} is cut short or damaged, and does not open as a notebook; "
            f"download it again and hand that in."
        ) from error
    _check_size(path, sum(len(cell) for kind, cell in cells if kind == "code"))
    reading, shown = Reading(), []
    numbers: Counter[str] = Counter()
    room = MAX_CODE  # for text, which may be long without harm
    for kind, cell in cells:
        numbers[kind] += 1
        cell = cell.replace("\r\n", "\n").encode(errors="replace").decode()
        label = f"{kind} cell {numbers[kind]}"
        if kind == "code":
            reading.code_cell(cell, f"{path.name}, {label}")
        elif kind in ("markdown", "raw") and len(cell) <= room and holds_code(cell):
            room -= max(len(cell), MAX_CODE // MAX_TEXT_CELLS)
            reading.text_cell(cell, f"{path.name}, {label}")
        else:
            continue
        shown.append(f"# ---- {label}\n{cell}")
    return _document(path, reading, "\n\n".join(shown))


def _cells_of(notebook: dict[str, Any]) -> list[tuple[str, str]]:
    """The kind and the text of each. Before format 4, cells lay in worksheets."""
    sheets = [notebook] if "cells" in notebook else notebook["worksheets"]
    return [
        (str(cell["cell_type"]), "".join(cell.get("source") or cell.get("input") or ""))
        for sheet in sheets
        for cell in sheet["cells"]
    ]


def _check_size(path: PurePosixPath, characters: int) -> None:
    if characters > MAX_CODE:
        raise UserError(f"{path.name} holds more than 1 MB of code; hand in only your work.")


def _document(path: PurePosixPath, reading: Reading, code: str) -> Document:
    """Our own cells are left out: those that import Headwork, and those that call what they got."""
    if reading.too_long:
        raise UserError(
            f"{path.name} has over {MAX_STATEMENTS} statements; hand in only your work."
        )
    tools: set[str] = set()
    kept = []
    for statement in reading.statements:
        call = _CALL.match(statement.source)
        if not statement.name and any(map(_is_ours, statement.imports)):
            tools.update(names_of(statement).bound)
        elif not (call and call[1] in tools):
            kept.append(statement)
    return Document(path, tuple(kept), code, reading.written, frozenset(reading.asides))


def _is_ours(imported: str) -> bool:
    return imported.partition(".")[0] == "headwork"
