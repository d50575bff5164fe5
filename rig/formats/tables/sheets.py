"""The one reader of CSV and TSV files as people and spreadsheets save them.

It finds the header and the separator by the columns that the caller needs, and reads numbers and
dates in their common spellings. What could be read in two ways is refused, never guessed.
"""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Literal, TextIO, TypeVar

from dateutil import parser as date_parser

from rig import units
from rig.errors import InputError, suggest

MAX_BYTES = 500_000_000
MAX_ROWS = 5_000_000
MAX_TITLE_LINES = 50
MAX_VALUE_LENGTH = 100  # of a number or a date
SEPARATORS = ",;\t|"
BLANKS = frozenset(["", "-", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"])
FOOTERS = frozenset(["total", "totals", "grandtotal", "sum", "mean", "average"])

DateOrder = Literal["dmy", "mdy"]
T = TypeVar("T")

_PLAIN = re.compile(rf"[-+]?{units.NUMBER}")
_NUMERIC = re.compile(r"\s*[-+−]?\d*(?:[.,\s]\d{3})*[.,]\d+(?:[eE][-+]?\d+)?\s*[^\d\s]{0,3}\s*")
_GROUPING = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_THOUSANDS = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+(?!\d)") for mark in (".", ",")
}
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d{1,2})([-./ ]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?![\d:])")


def column_key(name: str) -> str:
    """A header without its letter case, spacing or punctuation: `Weight (g)` is `weightg`."""
    return re.sub(r"[\W_]+", "", name.casefold())


def is_blank(text: str) -> bool:
    return text.strip().casefold() in BLANKS


@dataclass(frozen=True)
class Sheet:
    """A table of text. Wherever a column is named, several names mean the first that is there."""

    path: Path
    header: tuple[str, ...]  # as typed
    rows: list[tuple[str, ...]]  # each as long as the header
    lines: list[int]  # the line of the file on which each row ends, from 1

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, row: int) -> str:
        """`FILE:LINE` of a row, to start a message with."""
        return f"{self.path}:{self.lines[row]}"

    def find(self, *names: str) -> str | None:
        """The column's header as typed, if it is there."""
        for name in names:
            found = [typed for typed in self.header if column_key(typed) == column_key(name)]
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
        cells = set(self.texts(*names))
        marks = _decimal_marks(cells)
        if not marks and any("," in cell or "." in cell for cell in cells):
            marks = _decimal_marks({cell for row in self.rows[:1000] for cell in row})
        decimal = marks.pop() if len(marks) == 1 else None
        return self.read(partial(read_number, decimal=decimal, unit=unit), *names)

    def dates(self, *names: str, order: DateOrder | None = None) -> list[date | None]:
        """A column of dates. Its plain cells settle how a cell such as `01/02/2024` is read."""
        orders = {_date_order(cell) for cell in set(self.texts(*names))} - {None}
        if order is None and len(orders) == 1:
            order = orders.pop()
        return self.read(partial(read_date, order=order), *names)


def read_sheet(path: Path, needs: Iterable[str | Sequence[str]], hint: str = "") -> Sheet:
    """Read the table whose header has every column in `needs`, each a name or a choice of names.

    `hint` ends the message about a missing column.
    """
    wanted = [(need,) if isinstance(need, str) else tuple(need) for need in needs]
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
        with path.open(encoding="utf-8-sig", newline="") as file:
            line, separator, header = _find_header(path, file, wanted, hint)
            file.seek(0)
            rows, lines = [], []
            for number, row in _rows(path, islice(file, line, None), line, separator, header):
                rows.append(row)
                lines.append(number)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    while rows and column_key(next(filter(str.strip, rows[-1]))) in FOOTERS:
        del rows[-1], lines[-1]
    return Sheet(path, header, rows, lines)


def _unguard(cell: str) -> str:
    # Undoes `rig.files.sheet_text`, so that Rig reads back the sheets it writes.
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def _find_header(
    path: Path, file: TextIO, wanted: list[tuple[str, ...]], hint: str
) -> tuple[int, str, tuple[str, ...]]:
    candidates = []
    for line in range(1, MAX_TITLE_LINES + 2):
        text = file.readline(csv.field_size_limit() - 1)
        if "\0" in text:
            raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'")
        for separator in SEPARATORS:
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
            keys = {column_key(cell) for cell in cells} - {""}
            missing = [names for names in wanted if keys.isdisjoint(map(column_key, names))]
            header = tuple(cell.strip() for cell in cells)
            candidates.append((len(missing), -len(keys), line, separator, header, missing))
    # A title can hold the one word that is needed, so the widest such line is the header.
    _, _, line, separator, header, missing = min(candidates, key=lambda found: found[:3])
    if not any(header):
        raise InputError(f"{path} is empty")
    words = {column_key(word) for word in header[0].split()} if len(header) == 1 else set()
    if missing and not any(words.isdisjoint(map(column_key, names)) for names in wanted):
        raise InputError(f"{path}:{line}: only spaces part the columns; use commas or tabs")
    if missing:
        names = [cell[:40] for cell in header if cell]
        close = suggest(missing[0][0], names)
        raise InputError(
            f"{path}:{line}: no column "
            + " or ".join(f"'{need[0]}'" for need in missing)
            + f" among {', '.join(names[:30])}"
            + (close if close.endswith("?") else "")
            + (f" ({hint})" if hint else "")
        )
    return line, separator, header


def _rows(
    path: Path, text: Iterator[str], above: int, separator: str, header: tuple[str, ...]
) -> Iterator[tuple[int, tuple[str, ...]]]:
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    width, line = len(header), above
    try:
        for cells in reader:
            line = above + reader.line_num
            if reader.line_num > MAX_ROWS:
                raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows")
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise InputError(
                        f"{path}:{line}: this row has {len(cells)} cells but the header has "
                        f"{width}; put quotes around any cell that holds {separator!r}"
                    )
                cells = (cells + [""] * width)[:width]
            row = tuple(cells)
            # The header comes again where files were joined end to end.
            if row != header and "".join(row).strip():
                yield line, row
    except csv.Error as error:
        raise InputError(f"{path}:{line + 1}: the quotes do not pair up ({error})") from None


def _decimal_mark(text: str) -> str | None:
    """The decimal mark of a number, if its spelling leaves no doubt."""
    marks = re.findall("[.,]", text)
    if not marks:
        return None
    if len(marks) > 1 and len(set(marks)) == 1:
        return "," if marks[0] == "." else "."
    return None if len(marks) == 1 and _THOUSANDS[marks[0]].match(text) else str(marks[-1])


def _decimal_marks(cells: set[str]) -> set[str]:
    numeric = (cell for cell in cells if len(cell) <= MAX_VALUE_LENGTH and _NUMERIC.fullmatch(cell))
    return {mark for cell in numeric if (mark := _decimal_mark(cell.strip()))}


def read_number(text: str, decimal: str | None = None, unit: str = "") -> float:
    """Read `24.5`, `24,5`, `1 234,5` or `1,234.5`, and `24,5 g` if `unit` is that base unit.

    `decimal` is the mark that the number's neighbours use. Without it, `1,234` is refused.
    """
    if len(text) > MAX_VALUE_LENGTH:
        raise InputError(f"'{text[:20]}…' is not a number")
    if decimal != "," and _PLAIN.fullmatch(text) and math.isfinite(value := float(text)):
        return value
    plain = _GROUPING.sub("", text.strip().replace("−", "-"))
    mark = _decimal_mark(plain)
    if mark is None and ("," in plain or "." in plain):
        if ("." if decimal == "," else ",") in plain:
            raise InputError(
                f"'{text}' is ambiguous: its mark could be for decimals or for thousands; write "
                f"{re.sub('[.,]', '', plain)}, or give it a fourth decimal"
            )
        mark = decimal
    other = "." if mark == "," else ","
    if other in plain and (grouped := _THOUSANDS[other].match(plain)):
        plain = grouped.group().replace(other, "") + plain[grouped.end() :]
    plain = plain.replace(",", ".")
    if not units.looks_numeric(plain):
        raise InputError(f"'{text}' is not a number")
    if not _PLAIN.fullmatch(plain):
        return units.parse_as(plain, unit)
    if not math.isfinite(value := float(plain)):
        raise InputError(f"'{text}' is too large")
    return value


def _date_order(text: str) -> DateOrder | None:
    """The order of a numeric date's day and month, if its numbers leave no doubt."""
    if match := _YEAR_LAST.search(text):
        first, second = int(match[1]), int(match[3])
        if (first > 12) != (second > 12):
            return "dmy" if first > 12 else "mdy"
    return None


def read_date(text: str, order: DateOrder | None = None) -> date:
    """Read `2024-03-15`, `15.3.2024`, `3/15/24` or `15 Mar 2024`, with or without a time of day.

    `order` is the order that the date's neighbours use. Without it, `01/02/2024` is refused.
    """
    text = text.strip()
    refusal = InputError(f"'{text[:40]}' is not a whole date; write it as 2024-03-15")
    numeric = _YEAR_LAST.search(text)
    # A bare number, such as a spreadsheet's count of days, would parse as some date or other.
    if len(text) > MAX_VALUE_LENGTH or re.fullmatch(r"\d{1,7}([.,]\d+)?", text):
        raise refusal
    if numeric and numeric[2] == "-" and len(numeric[4]) == 2:
        raise InputError(f"'{text}' is ambiguous: its year could be first or last; write all of it")
    if numeric and order and _date_order(text) not in (None, order):
        raise InputError(f"'{text}' is not a date in the order {order}")
    day_first = [False] if not numeric else [order == "dmy"] if order else [True, False]
    try:
        # A part that the text lacks is filled from the default, so two defaults show it up.
        readings = [
            {
                date_parser.parse(text, default=default, dayfirst=first, ignoretz=True).date()
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
            }
            for first in day_first
        ]
    except (ValueError, OverflowError):
        raise refusal from None
    if len(readings[0]) > 1 or min(readings[0]).year < 1900:
        raise refusal
    found = sorted(set().union(*readings))
    if len(found) > 1:
        raise InputError(
            f"'{text}' is ambiguous: it could be {found[0]:%d %B %Y} or {found[1]:%d %B %Y}; "
            f"write it as {found[0]} or {found[1]}"
        )
    return found[0]
