"""Fitting text to a terminal's width, without breaking what a student would paste."""

import ast
import functools
import re
import warnings
from collections.abc import Iterable

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from headwork.reports.wording import visible

_CALL_START = re.compile(r"[\w.]+(?: = [\w.]+)?\(")
_CALL_END = re.compile(r"\)(?=[\s.,:;]|$)")
_MOST_ENDS = 200  # each costs a parse, and the line may come from a student's exception


def wrapped(text: str | Text, margin: str | Text, width: int, hanging: str | Text = "") -> Text:
    """Whole lines. The first starts with ``margin``, and the rest with ``hanging`` or blanks."""
    hanging = hanging or " " * len(margin)
    body = Text(visible(text)) if isinstance(text, str) else text
    fits = len(margin) + body.cell_len <= width and body.plain.isprintable()
    room = max(width - len(margin if fits else hanging), 8)
    lines = body.wrap(_console(), room, overflow="fold", tab_size=4)
    result = Text()
    for number, line in enumerate(lines):
        line.rstrip()
        result.append(hanging if number else margin).append(line).append("\n")
    return result


def wrapped_evidence(evidence: str, margin: str, width: int, soft_wrap: bool) -> Text:
    """With ``soft_wrap``, a call that Python can read stays on one line, however long."""
    result = Text()
    for line in visible(evidence).splitlines():
        words = line.lstrip()
        start = margin + " " * min(len(line) - len(words), 4)
        if soft_wrap and cell_len(start + words) > width and (call := _leading_call(line)):
            result.append(f"{start}{call}\n")
            words, start = line[len(call) :].lstrip(" .,:;"), f"{start}  "
        if words:
            result.append(wrapped(words, start, width, f"{margin}  ".ljust(len(start))))
    return result


def side_by_side(parts: Iterable[Text], margin: str, width: int, gap: str = "   ") -> Text:
    """As many parts on each line as fit there whole."""
    lines: list[Text] = []
    for part in parts:
        if lines and len(margin) + lines[-1].cell_len + len(gap) + part.cell_len <= width:
            lines[-1].append(gap).append(part)
        else:
            lines.append(part.copy())
    return Text().join(wrapped(line, margin, width, f"{margin}  ") for line in lines)


def _leading_call(line: str) -> str:
    """The longest start of the line that is a call in Python, or ""."""
    if not _CALL_START.match(line):
        return ""
    ends = [match.end() for match in _CALL_END.finditer(line)]
    with warnings.catch_warnings(action="ignore"):
        for end in reversed(ends[-_MOST_ENDS:]):
            try:
                ast.parse(line[:end])
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                continue
            return line[:end]
    return ""


@functools.cache
def _console() -> Console:
    """Rich wraps through a console. This one never prints."""
    return Console(force_jupyter=False)
