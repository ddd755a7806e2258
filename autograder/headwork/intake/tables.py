"""Tables as spreadsheets save them: any separator, a title above the header, empty rows."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from headwork.errors import UserError
from headwork.files import read_text

MAX_TABLE = 200 * 2**20
MAX_TITLE_ROWS = 20


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    rows: list[tuple[int, list[str]]]  # each with its line number, and no shorter than the header
    separator: str

    def column(self, *names: str) -> int | None:
        """The first of these names that heads a column, whatever its case and spacing."""
        heads = [plain(head) for head in self.header]
        return next((heads.index(plain(name)) for name in names if plain(name) in heads), None)


def plain(text: str) -> str:
    return "".join(character for character in text.casefold() if character.isalnum())


def read_table(path: Path, is_header: Callable[[set[str]], bool], wanted: str) -> Table:
    """``is_header`` is given a row's cells in ``plain`` form; ``wanted`` describes that row."""
    if path.is_file() and path.stat().st_size > MAX_TABLE:
        raise UserError(f"{path} is over {MAX_TABLE >> 20} MB; pass a smaller file.")
    text = read_text(path)
    # By content, since Blackboard gives its tab-separated text the ending .xls.
    if text.startswith(("PK\x03\x04", "ÐÏ\x11")):
        raise UserError(f"{path} is a workbook; save it as CSV and pass that file.")
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        filled = (row for row in reader if any(cell.strip() for cell in row))
        try:
            for _, row in zip(range(MAX_TITLE_ROWS), filled, strict=False):
                if is_header({plain(cell) for cell in row}):
                    rows = [(reader.line_num, r + [""] * (len(row) - len(r))) for r in filled]
                    return Table(path, row, [each for each in rows if each[1] != row], separator)
        except csv.Error as error:
            raise UserError(
                f"{path}:{reader.line_num} is not CSV ({error}); correct it."
            ) from error
    cause = "has no header row" if text.strip() else "is empty, and needs a header row"
    raise UserError(f"{path} {cause} with {wanted}; correct it, or pass another file.")
