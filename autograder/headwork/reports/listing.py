"""A student's code, cut into blocks whose lines have the numbers that the student sees."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from headwork.reports.wording import home_of
from headwork.result import Excerpt, ExerciseResult, Slip

# A student may write "# ======== Part 2" too. After the first file, ours name a module.
_FILE = re.compile(r"(?:\A|\n\n(?=# ======== .+\.(?i:py|ipynb)\n))# ======== (.+)\n")
_CELL = re.compile(r"(?:\A|\n\n)# ---- (\w+ cell (\d+))\n")


@dataclass(frozen=True)
class Block:
    title: str
    first_line: int
    source: str
    slips: dict[int, list[Slip]]  # by line


def excerpt_blocks(exercise: ExerciseResult) -> list[Block]:
    return [_block(each, home_of(each, exercise), exercise.slips) for each in exercise.code]


def file_blocks(code: str, slips: Sequence[Slip]) -> Iterator[Block]:
    """``code`` is a whole submission, as an output folder keeps it."""
    start, *files = _FILE.split(code)
    for name, text in [("", start), *zip(files[::2], files[1::2], strict=True)]:
        before, *cells = _CELL.split(text) if _CELL.match(text) else [text]
        if before.strip():
            yield _block(Excerpt(name, None, 1, before), name, slips)
        for cell, number, source in zip(cells[::3], cells[1::3], cells[2::3], strict=True):
            if source.strip():
                yield _block(Excerpt(name, int(number), 1, source), f"{name}, {cell}", slips)


def _block(code: Excerpt, title: str, slips: Sequence[Slip]) -> Block:
    marked: dict[int, list[Slip]] = {}
    for slip in dict.fromkeys(slips):
        if _holds(code, slip):
            marked.setdefault(slip.line, []).append(slip)
    return Block(title, code.line, code.source.rstrip(), marked)


def _holds(code: Excerpt, slip: Slip) -> bool:
    """The text must agree as well as the place: a mark on the wrong line is worse than none."""
    if slip.cell != code.cell or PurePosixPath(slip.file).name != PurePosixPath(code.file).name:
        return False
    lines, index = code.source.rstrip().split("\n"), slip.line - code.line
    written = slip.source.strip().partition("\n")[0].strip()
    return 0 <= index < len(lines) and lines[index].strip().startswith(written)
