"""The one reader of CSV files, TSV files and workbooks, as people and spreadsheets save them.

It finds the header and the separator by the columns that the caller needs, and reads numbers and
dates in their common spellings. What could be read in two ways is refused, never guessed.
"""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, TextIO, TypeVar

from rig import units
from rig.errors import InputError, suggest
from rig.formats.tables import workbooks
from rig.formats.tables.cells import (
    DateOrder,
    decimal_marks,
    read_date,
    read_number,
    shared_date_order,
)
from rig.formats.tables.headings import column_key, heading_unit, spelled

__all__ = [
    "DateOrder",
    "SeveralTabs",
    "Sheet",
    "SheetLimits",
    "column_key",
    "heading_unit",
    "is_blank",
    "read_date",
    "read_number",
    "read_sheet",
]

MAX_BYTES = 500_000_000
MAX_ROWS = 5_000_000
MAX_TITLE_LINES = 50
SEPARATORS = ",;\t|"
BLANKS = frozenset(["", "-", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"])
FOOTERS = frozenset(["total", "totals", "grandtotal", "sum", "mean", "average"])

T = TypeVar("T")


def is_blank(text: str) -> bool:
    return text.strip().casefold() in BLANKS


@dataclass(frozen=True)
class Sheet:
    """A table of text. Wherever a column is named, several names mean the first that is there."""

    path: Path
    header: tuple[str, ...]  # as typed
    rows: list[tuple[str, ...]]  # each as long as the header
    lines: list[int]  # the line of the file on which each row ends, from 1
    tab: str = ""  # of a workbook
    footers: tuple[int, ...] = ()  # the lines of totals below the table, which are not rows

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, row: int) -> str:
        """`FILE:LINE` of a row, to start a message with."""
        return f"{_named(self.path, self.tab)}:{self.lines[row]}"

    def find(self, *names: str) -> str | None:
        """The column's header as typed, if it is there."""
        keys = list(map(column_key, self.header))
        for name in names:
            wanted = column_key(name)
            found = [typed for typed, key in zip(self.header, keys, strict=True) if key == wanted]
            if len(found) > 1:
                raise InputError(f"{self.path}: {len(found)} columns are called '{name}'; keep one")
            if found:
                return found[0]
        return None

    def texts(self, *names: str) -> list[str]:
        """A column's cells, trimmed. A column that is not there is all empty."""
        typed = self.find(*names)
        if typed is None:
            return [""] * len(self)
        index = self.header.index(typed)
        cells = list(map(str.strip, map(itemgetter(index), self.rows)))
        return list(map(_unguard, cells)) if "'" in "".join(cells) else cells

    def read(self, reader: Callable[[str], T], *names: str) -> list[T | None]:
        """A column through `reader`, with None for blanks. Its errors gain the line and column."""
        cells = self.texts(*names)
        values: dict[str, T | None] = {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = None if is_blank(cell) else reader(cell)
            except InputError as error:
                place = self.where(cells.index(cell))
                raise InputError(f"{place}: {self.find(*names)}: {error}") from None
        return list(map(values.__getitem__, cells))

    def numbers(self, *names: str, unit: str = "") -> list[float | None]:
        """A column of numbers. Plainer cells settle how a cell such as `1,234` is read."""
        return self.read(partial(read_number, decimal=self._decimal(names), unit=unit), *names)

    def find_quantity(self, *names: str, unit: str) -> str | None:
        """As `find`, but the heading may also name any unit that measures what `unit` does."""
        return self.find(*spelled(names, unit))

    def quantities(self, *names: str, unit: str) -> list[float | None]:
        """A column of amounts in the base `unit`, whichever unit its heading names.

        Under `RT (ms)`, 400 is 0.4. A cell that has a unit of its own keeps it. With no `unit`,
        they are plain numbers, and 85 under `Correct (%)` is 0.85.
        """
        typed = self.find_quantity(*names, unit=unit)
        if typed is None:
            return [None] * len(self)
        known = {column_key(name): meaning for name, meaning in spelled(names, unit).items()}
        base, factor = known[column_key(typed)] or heading_unit(typed) or (unit, 1.0)
        if base != unit:
            holds = units.KINDS[base][0] if base else "percentage"
            raise InputError(
                f"{self.path}: '{typed}' holds a {holds}, but a {units.KINDS[unit][0]} is needed"
            )
        return self.scaled(typed, unit, factor)

    def scaled(self, typed: str, unit: str, factor: float) -> list[float | None]:
        """A column in the base `unit`, which `factor` turns its bare numbers into."""
        decimal = self._decimal([typed])

        def read_quantity(cell: str) -> float:
            value = read_number(cell, decimal, unit)
            has_own_unit = cell[-1].isalpha() or cell.endswith("%")
            return value if has_own_unit or factor == 1 else float(f"{value * factor:.15g}")

        return self.read(read_quantity, typed)

    def dates(self, *names: str, order: DateOrder | None = None) -> list[date | None]:
        """A column of dates. Its plain cells settle how a cell such as `01/02/2024` is read."""
        order = order or shared_date_order(self.texts(*names))
        return self.read(partial(read_date, order=order), *names)

    def _decimal(self, names: Sequence[str]) -> str | None:
        cells = set(self.texts(*names))
        marks = decimal_marks(cells)
        if not marks and any("," in cell or "." in cell for cell in cells):
            marks = decimal_marks({cell for row in self.rows[:1000] for cell in row})
        return marks.pop() if len(marks) == 1 else None


class SheetLimits(NamedTuple):
    """The largest table that a caller takes. A larger one is refused before it is all read."""

    bytes: int
    rows: int


class SeveralTabs(InputError):
    """More than one tab of a workbook has the columns that were asked for."""

    def __init__(self, path: Path, tabs: list[str]) -> None:
        super().__init__(
            f"{path} has such a table on each of the tabs {', '.join(tabs)}; "
            "choose one, or save it in a file of its own"
        )
        self.tabs = tabs


class _Header(NamedTuple):
    """A line that may be the header."""

    line: int
    separator: str
    cells: tuple[str, ...]
    width: int  # how many different headings it has
    missing: list[tuple[str, ...]]  # the needs that it does not meet


def read_sheet(
    path: Path,
    needs: Iterable[str | Sequence[str]],
    hint: str = "",
    *,
    tab: str | None = None,
    limits: SheetLimits | None = None,
) -> Sheet:
    """Read the table whose header has every column in `needs`, each a name or a choice of names.

    `hint` ends the message about a missing column. In a workbook, the table is on the one tab that
    has those columns, unless `tab` names it.
    """
    wanted = [(need,) if isinstance(need, str) else tuple(need) for need in needs]
    limits = limits or SheetLimits(MAX_BYTES, MAX_ROWS)
    try:
        if path.stat().st_size > limits.bytes:
            raise InputError(f"{path} is larger than the limit of {limits.bytes // 10**6} MB")
        if workbooks.is_workbook(path):
            return _read_workbook(path, wanted, hint, tab, limits)
        if tab:
            raise InputError(f"{path} is not a workbook, so it has no tab '{tab}'")
        with path.open(encoding="utf-8-sig", newline="") as file:
            header = _likeliest(_text_headers(path, file, wanted))
            _check_header(str(path), header, wanted, hint)
            file.seek(0)
            rows = _text_rows(path, islice(file, header.line, None), header)
            return _table(path, "", header.cells, rows, limits)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _read_workbook(
    path: Path, wanted: list[tuple[str, ...]], hint: str, only: str | None, limits: SheetLimits
) -> Sheet:
    found = []
    for tab in workbooks.read_tabs(path, only, limits.bytes):
        tops = enumerate(tab.rows[: MAX_TITLE_LINES + 1] or [[]], 1)
        found.append((_likeliest(_header(n, "", row, wanted) for n, row in tops), tab))
    if not found:
        raise InputError(f"{path} is empty")
    if len(fitting := [tab.name for header, tab in found if not header.missing]) > 1:
        raise SeveralTabs(path, fitting)
    header, tab = min(found, key=lambda each: (len(each[0].missing), -each[0].width))
    _check_header(_named(path, tab.name), header, wanted, hint)
    rows = enumerate(map(tuple, tab.rows_below(header.line - 1)), header.line + 1)
    return _table(path, tab.name, header.cells, rows, limits)


def _table(
    path: Path,
    tab: str,
    header: tuple[str, ...],
    numbered: Iterable[tuple[int, tuple[str, ...]]],
    limits: SheetLimits,
) -> Sheet:
    rows, lines = [], []
    for line, row in numbered:
        # The header comes again where files were joined end to end.
        if row != header and "".join(row).strip():
            rows.append(row)
            lines.append(line)
            if len(rows) > limits.rows:
                raise InputError(f"{path} has more than the limit of {limits.rows:,} rows")
    footers: list[int] = []
    while rows and column_key(next(filter(str.strip, rows[-1]))) in FOOTERS:
        del rows[-1]
        footers.insert(0, lines.pop())
    return Sheet(path, header, rows, lines, tab, tuple(footers))


def _named(path: Path, tab: str) -> str:
    return f"{path} [{tab}]" if tab else str(path)


def _unguard(cell: str) -> str:
    # Undoes `rig.files.sheet_text`, so that Rig reads back the sheets it writes.
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def _header(line: int, separator: str, cells: list[str], wanted: list[tuple[str, ...]]) -> _Header:
    keys = {column_key(cell) for cell in cells} - {""}
    missing = [names for names in wanted if keys.isdisjoint(_keys(names))]
    return _Header(line, separator, tuple(cell.strip() for cell in cells), len(keys), missing)


@cache
def _keys(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(column_key, names))


def _likeliest(headers: Iterable[_Header]) -> _Header:
    # A title can hold the one word that is needed, so the widest such line is the header.
    return min(headers, key=lambda each: (len(each.missing), -each.width, each.line))


def _text_headers(path: Path, file: TextIO, wanted: list[tuple[str, ...]]) -> Iterator[_Header]:
    for line in range(1, MAX_TITLE_LINES + 2):
        text = file.readline(csv.field_size_limit() - 1)
        if "\0" in text:
            raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'")
        for separator in SEPARATORS:
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
            yield _header(line, separator, cells, wanted)


def _check_header(where: str, header: _Header, wanted: list[tuple[str, ...]], hint: str) -> None:
    cells, missing = header.cells, header.missing
    if not any(cells):
        raise InputError(f"{where} is empty")
    words = {column_key(word) for word in cells[0].split()} if len(cells) == 1 else set()
    if missing and not any(words.isdisjoint(_keys(names)) for names in wanted):
        raise InputError(f"{where}:{header.line}: only spaces part the columns; use commas or tabs")
    if missing:
        names = [cell[:40] for cell in cells if cell]
        close = suggest(missing[0][0], names)
        raise InputError(
            f"{where}:{header.line}: no column "
            + " or ".join(f"'{need[0]}'" for need in missing)
            + f" among {', '.join(names[:30])}"
            + (close if close.endswith("?") else "")
            + (f" ({hint})" if hint else "")
        )


def _text_rows(
    path: Path, text: Iterator[str], header: _Header
) -> Iterator[tuple[int, tuple[str, ...]]]:
    separator = header.separator
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    width, line = len(header.cells), header.line
    try:
        for cells in reader:
            line = header.line + reader.line_num
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise InputError(
                        f"{path}:{line}: this row has {len(cells)} cells but the header has "
                        f"{width}; put quotes around any cell that holds {separator!r}"
                    )
                cells = (cells + [""] * width)[:width]
            yield line, tuple(cells)
    except csv.Error as error:
        raise InputError(f"{path}:{line + 1}: the quotes do not pair up ({error})") from None
