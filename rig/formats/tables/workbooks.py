"""The tabs of an Excel or OpenDocument workbook, as the text that a CSV file of each would hold."""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from rig.errors import InputError, suggest

SUFFIXES = ("xlsx", "xlsm", "xlsb", "xls", "ods")
MAX_CELLS = 20_000_000
_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # of a zip file, and of Excel 97 to 2003
_MARKUP_FACTOR = 8  # a table takes about this many times the room in XML that it takes in CSV


@dataclass(frozen=True)
class Tab:
    """One worksheet. Its first row is the spreadsheet's row 1, even if that is empty."""

    name: str
    rows: list[list[str]]
    merged_down: list[tuple[int, int, int]]  # the column, first row and last row of merged cells

    def rows_below(self, header: int) -> list[list[str]]:
        """The rows after this one. A cell merged over several, such as a cage, is in each."""
        for column, first, last in self.merged_down:
            if header < first < len(self.rows) and column < len(self.rows[first]):
                for row in self.rows[first + 1 : last + 1]:
                    row[column] = self.rows[first][column]
        return self.rows[header + 1 :]


def is_workbook(path: Path) -> bool:
    """Whether the file begins as a workbook does, whatever its name."""
    with path.open("rb") as file:
        return file.read(4) in _SIGNATURES


def read_tabs(path: Path, only: str | None, most_bytes: int) -> Iterator[Tab]:
    """The visible worksheets, or the one named. `most_bytes` is the limit for a CSV file."""
    import python_calamine as calamine

    try:
        _check_unpacked_size(path, most_bytes * _MARKUP_FACTOR)
        with path.open("rb") as file, calamine.load_workbook(file) as book:
            names = [
                each.name
                for each in book.sheets_metadata
                if each.typ == calamine.SheetTypeEnum.WorkSheet
                and (only or each.visible == calamine.SheetVisibleEnum.Visible)
            ]
            chosen = [name for name in names if not only or name.casefold() == only.casefold()]
            if only and not chosen:
                raise InputError(f"{path} has no tab '{only}'{suggest(only, names)}")
            for name in chosen:
                try:
                    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
                    merged = sheet.merged_cell_ranges or []
                except calamine.MergedCellsNotSupported:
                    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                    merged = []
                last_row, last_column = sheet.end or (0, 0)
                if (last_row + 1) * (last_column + 1) > MAX_CELLS:
                    raise InputError(f"{path} [{name}] passes the limit of {MAX_CELLS:,} cells")
                cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                rows = [
                    [c.value if isinstance(c, calamine.CellError) else _text(c) for c in row]
                    for row in cells
                ]
                yield Tab(name, rows, [(left, top, end) for (top, left), (end, _) in merged])
    except calamine.PasswordError:
        raise InputError(f"{path} has a password; save a copy without one") from None
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, or is not a workbook ({error})") from None


def _check_unpacked_size(path: Path, most_bytes: int) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > most_bytes:
                raise InputError(
                    f"{path} unpacks to more than the limit of {most_bytes // 10**6} MB"
                )


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # as many digits as a spreadsheet shows, and 12 rather than 12.0
    if isinstance(cell, datetime):
        return cell.isoformat(" ", "seconds")
    return str(cell)
