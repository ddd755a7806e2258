"""The one reader of tables: workbooks, and text with any separator, a title or empty rows."""

import contextlib
import csv
import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from headwork.errors import UserError
from headwork.files import read_text

MAX_TABLE = 200 * 2**20
MAX_TITLE_ROWS = 20
SEPARATORS = ",;\t|"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

Row = tuple[int, list[str]]  # the line on which it starts, and its cells


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    rows: list[Row]  # none is shorter than the header
    separator: str
    workbook: bool = False

    def column(self, *names: str) -> int | None:
        """The first of these names that heads a column, whatever its case and spacing."""
        heads = [plain(head) for head in self.header]
        return next((heads.index(plain(name)) for name in names if plain(name) in heads), None)

    def refuse_long_rows(self) -> None:
        """A separator too many moves every later cell under the wrong heading."""
        for line, row in self.rows:
            if any(cell.strip() for cell in row[len(self.header) :]):
                raise UserError(
                    f"{self.path}:{line} has more cells than the header; "
                    f"put quotes around a cell that holds {self.separator!r}."
                )


@dataclass(frozen=True)
class Sheet:
    """One way to read a file: a sheet of a workbook, or text cut at one separator."""

    path: Path
    separator: str
    text: str = ""
    name: str = ""  # of a workbook's sheet
    cells: tuple[Row, ...] = ()

    def top(self) -> list[Row]:
        """The rows among which a header is sought. A title need not be good CSV."""
        if self.name:
            return list(self.cells[: MAX_TITLE_ROWS + 1])
        with contextlib.suppress(UserError):
            return list(itertools.islice(self._split(self.text, 1, False), MAX_TITLE_ROWS + 1))
        return []

    def rows(self, start: int = 1, strict: bool = False) -> list[Row]:
        """The filled rows from this line on.

        Plain tab-separated text has no quoting, so there a stray quote is part of its cell,
        unless ``strict``.
        """
        if self.name:
            return [row for row in self.cells if row[0] >= start]
        text = "\n".join(self.text.split("\n")[start - 1 :])
        with contextlib.suppress(UserError):
            return list(self._split(text, start, True))
        if self.separator == "\t" and not strict:
            return [row for row in self.unquoted() if row[0] >= start]
        # Spaces after a closing quote do no harm, though the csv module objects to them.
        text = re.sub(rf'(?m)" +(?={re.escape(self.separator)}|$)', '"', text)
        return list(self._split(text, start, True))

    def unquoted(self) -> list[Row]:
        """The filled lines, with every quote taken as text."""
        lines = (line.split(self.separator) for line in self.text.split("\n"))
        return list(_filled(enumerate(lines, 1)))

    def _split(self, text: str, start: int, strict: bool) -> Iterator[Row]:
        csv.field_size_limit(MAX_TABLE)  # Moodle puts a student's whole online text in a cell
        reader = csv.reader(
            io.StringIO(text), delimiter=self.separator, skipinitialspace=True, strict=strict
        )
        line = start
        try:
            for row in reader:
                yield from _filled([(line, row)])
                line = start + reader.line_num
        except csv.Error as error:
            raise UserError(
                f"{self.path}:{line} has a quote that is not closed where its cell ends; "
                f"close it, and write a quote inside a cell twice."
            ) from error


def plain(text: str) -> str:
    return "".join(character for character in text.casefold() if character.isalnum())


def read_sheets(path: Path) -> list[Sheet]:
    """Every way to read the file. Content decides, since Blackboard calls its text .xls."""
    if path.is_file():
        if path.stat().st_size > MAX_TABLE:
            raise UserError(f"{path} is over {MAX_TABLE >> 20} MB; pass a smaller file.")
        with path.open("rb") as file:
            if file.read(4) in _WORKBOOKS:
                return _workbook(path)
    text = read_text(path)
    return [Sheet(path, separator, text) for separator in SEPARATORS]


def read_table(
    path: Path,
    is_header: Callable[[set[str]], bool],
    wanted: str,
    *,
    is_first_row: Callable[[list[str]], bool] | None = None,
    strict: bool = False,
) -> Table:
    """``is_header`` is given a row's cells in ``plain`` form; ``wanted`` describes that row.

    ``is_first_row`` finds a header in an unknown language, by the row below it.
    """
    sheets = read_sheets(path)
    found = [(s, line) for s in sheets if (line := _header_line(s, is_header, is_first_row))]
    if not found:
        filled = any(sheet.cells or sheet.text.strip() for sheet in sheets)
        cause = "has no header row" if filled else "is empty, and needs a header row"
        raise UserError(f"{path} {cause} with {wanted}; correct it, or pass another file.")
    sheet, start = found[0]
    if sheet.name and found[1:]:
        names = " and ".join(repr(each.name) for each, _ in found)
        raise UserError(f"{path} has such a table on the sheets {names}; keep only one of them.")
    (_, header), *rows = sheet.rows(start, strict)
    padded = ((line, row + [""] * (len(header) - len(row))) for line, row in rows)
    body = [each for each in padded if each[1] != header]
    return Table(path, header, body, sheet.separator, bool(sheet.name))


def _header_line(
    sheet: Sheet,
    is_header: Callable[[set[str]], bool],
    is_first_row: Callable[[list[str]], bool] | None,
) -> int | None:
    top = sheet.top()
    for line, row in top[:MAX_TITLE_ROWS]:
        if is_header({plain(cell) for cell in row}):
            return line
    for (line, row), (_, below) in itertools.pairwise(top):
        if is_first_row and is_first_row(below) and all(map(str.strip, row[:4])) and row[3:]:
            return line
    return None


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(cell.strip() for cell in row[1]))


def _workbook(path: Path) -> list[Sheet]:
    try:  # a student's release and a bundle do without it
        import python_calamine as calamine
    except ImportError as error:
        raise UserError(
            f"{path} is a workbook; save it as CSV, or run: pip install python-calamine"
        ) from error
    sheets = []
    try:
        with calamine.CalamineWorkbook.from_filelike(_with_errors_as_text(path)) as book:
            for each in book.sheets_metadata:
                shown = each.visible == calamine.SheetVisibleEnum.Visible
                if shown and each.typ == calamine.SheetTypeEnum.WorkSheet:
                    values = book.get_sheet_by_name(each.name).to_python(skip_empty_area=False)
                    rows = enumerate((list(map(_as_text, row)) for row in values), 1)
                    sheets.append(Sheet(path, ",", name=each.name, cells=tuple(_filled(rows))))
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise UserError(
            f"{path} does not open as a workbook; save it as .xlsx or CSV, with no password."
        ) from error
    return sheets


def _with_errors_as_text(path: Path) -> io.BytesIO:
    """Calamine reads a cell that shows #N/A as empty, which would pass for "no points"."""
    if not zipfile.is_zipfile(path):
        return io.BytesIO(path.read_bytes())
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w") as target:
        if sum(member.file_size for member in source.infolist()) > 5 * MAX_TABLE:
            raise UserError(f"{path} is too large a workbook; save it as CSV.")
        for name in source.namelist():
            target.writestr(name, re.sub(rb'(<c [^<>]*t=)"e"', rb'\1"str"', source.read(name)))
    copy.seek(0)
    return copy


def _as_text(value: object) -> str:
    """A workbook stores the id 11 as 11.0."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)
