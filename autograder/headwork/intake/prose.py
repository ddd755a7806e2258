"""The files that may hold written answers, each read as one piece of Markdown."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from headwork.files import decode
from headwork.intake import pictures
from headwork.intake.cells import holds_code
from headwork.intake.documents import MAX_JSON_OBJECTS

ANSWERS = "answers.md"
MAX_ANSWERS_FILE = 30 * 2**20  # an editor may paste pictures into it
MAX_TEXT = 2**20  # apart from those
AFTER_ANSWERS = "### Hand in"  # the cell that follows the last question
BREAK = "\0"  # a line at which an answer ends, though no other begins
_TEXT = re.compile(r"(?i)\.(md|markdown|txt)$")
_OTHER_DOCUMENT = re.compile(
    r"(?i)(?!readme|licen[cs]e).*\.(md|pdf|docx?|odt|rtf|pages|tex|jpe?g|heic)|(online)?text\.html"
)
_PASTED = re.compile(";base64,[A-Za-z0-9+/=]{200,}")
_OUR_CALL = re.compile(r"(?m)^(check|hint|lab|pack)\(")
_ATTACHMENT = re.compile(r"""attachment:((?:[^()"'<>\n]|\(\d+\)){1,200}?\.\w{3,4})\b""")


def is_answers_file(path: PurePosixPath, code: Collection[PurePosixPath] = ()) -> bool:
    """``answers.md`` under whatever name it was uploaded, or ``ada.md`` beside ``ada.py``."""
    twin = path.suffix == ".md" and any(path.with_suffix(end) in code for end in (".py", ".ipynb"))
    return twin or ("answer" in path.name.lower() and bool(_TEXT.search(path.name)))


def is_document(path: PurePosixPath) -> bool:
    """Whether it could hold an answer, as the photograph of a page may."""
    return bool(_OTHER_DOCUMENT.fullmatch(path.name))


def is_notebook(data: bytes) -> bool:
    return decode(data[:400]).lstrip().startswith("{")


def markdown_of(data: bytes) -> str | None:
    """None for a notebook that does not open, and for more text than anybody writes."""
    text = decode(data)
    if not (is_notebook(data) and '"cell' in text):
        return None if _is_too_long(text) else text.replace(BREAK, "")
    if text.count("{") + text.count("[") > MAX_JSON_OBJECTS:
        return None
    try:
        cells = json.loads(text)["cells"]
        if _is_too_long("".join("".join(cell.get("source") or "") for cell in cells)):
            return None
        ours = any(map(_question_of, cells))
        whole = "\n\n".join(_as_markdown(cell, ours) for cell in cells)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return whole.replace("\r\n", "\n").encode(errors="replace").decode()


def pictures_named(data: bytes) -> list[str]:
    """The files that an answers file or a notebook shows."""
    if not pictures.ENDING.search(data.replace(b"\0", b"").decode("latin-1")):
        return []
    named = (t for t in pictures.targets_in(markdown_of(data) or "") if not t.startswith("data:"))
    return list(dict.fromkeys(named))[: 4 * pictures.MAX_PICTURES]


def cell_metadata(question: str) -> dict[str, Any]:
    """It marks the cell even when a student has replaced all of its text."""
    return {"headwork": {"question": question}}


def _is_too_long(text: str) -> bool:
    return len(_PASTED.sub("", text)) > MAX_TEXT


def _question_of(cell: dict[str, Any]) -> Any:
    return ((cell.get("metadata") or {}).get("headwork") or {}).get("question")


def _as_markdown(cell: dict[str, Any], ours: bool) -> str:
    """An answer runs on into the cells that a student adds below it, with their plots.

    A notebook that is not ``ours`` may have its exercises there, so a definition ends the answer.
    """
    text = "".join(cell.get("source") or "").replace(BREAK, "")
    marked = _question_of(cell)
    if cell["cell_type"] == "code" and not marked:
        plots = list(_plots(cell))
        if _OUR_CALL.search(text) or (holds_code(text) and not (plots or ours)):
            return BREAK
        quoted = [f"    {line}" for line in text.strip().split("\n")]
        return "\n\n".join(["\n".join(quoted), *plots])
    attached = {unquote(name): each for name, each in (cell.get("attachments") or {}).items()}
    # Each is pasted in once, so that a small file cannot grow without end.
    text = _ATTACHMENT.sub(lambda link: _url(attached.pop(unquote(link[1]), {})) or link[0], text)
    if marked:
        return f"## `{marked}`\n{text}"
    return BREAK if text.startswith(AFTER_ANSWERS) else text


def _plots(cell: dict[str, Any]) -> Iterator[str]:
    for output in cell.get("outputs") or ():
        if url := _url(output.get("data") or {}):
            yield f"![]({url})"


def _url(bundle: dict[str, Any]) -> str | None:
    kind = next((k for k in bundle if re.fullmatch("image/(png|jpeg|gif|webp)", k)), None)
    return kind and f"data:{kind};base64,{''.join(''.join(bundle[kind]).split())}"
