"""Values and tables as text, for pages and for the terminal."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

Row = Mapping[Any, object]

# What a terminal obeys instead of showing: control codes, and marks that reorder or break a line.
# Tabs and line ends are left for `one_line`.
_OBEYED = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]|\r(?!\n)")
_LAYOUT = str.maketrans({"\n": r"\n", "\r": r"\r", "\t": r"\t"})


def inert(text: str) -> str:
    """Text with its control codes spelt out. The spelling is JSON's, so JSON keeps its meaning."""
    return _OBEYED.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def one_line(text: str) -> str:
    """Text that can neither command a terminal nor pass for a line of its own."""
    return inert(text.translate(_LAYOUT))


def show(value: object) -> str:
    """A value to four significant figures, with a dash for one that is missing."""
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        return f"{float(value):,.1f}" if abs(float(value)) >= 1000 else f"{float(value):.4g}"
    return str(value)


def natural(text: str) -> str:
    """A key that sorts m2 before m10."""
    folded = unicodedata.normalize("NFC", text.strip()).casefold()
    return re.sub(r"\d+", lambda number: number[0].zfill(40), folded)


def first_few(names: Sequence[str], most: int) -> str:
    """Names for a message: the first of them, and how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def numeric_columns(rows: Sequence[Row]) -> dict[Any, bool]:
    """Every heading in order of first use, and whether it has numbers under it."""
    columns: dict[Any, bool] = {}
    for row in rows:
        for name, value in row.items():
            columns[name] = columns.get(name, False) or isinstance(value, Real)
    return columns


def text_table(rows: Sequence[Row]) -> str:
    """Rows as aligned columns under their headings."""
    columns = []
    for name, numeric in numeric_columns(rows).items():
        cells = [one_line(str(name)), *(one_line(show(row.get(name))) for row in rows)]
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
