"""Reading the times at which another recorder saw the sync pulses."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rig.errors import InputError
from rig.formats.tables.sheets import (
    FOOTERS,
    MAX_TITLE_LINES,
    Sheet,
    column_key,
    heading_unit,
    is_blank,
    read_sheet,
)
from rig.formats.tables.workbooks import is_workbook

MAX_PULSES = 2_000_000
MAX_BYTES = 200_000_000

_SAMPLES = ("sample", "samples", "sample_number", "sample_numbers", "frame", "frames")
_UNITS = ("", "s", "sec", "seconds", "ms", "us")
_STEMS = ("time", "times", "timestamp", "timestamps", "pulse_time", "onset", "t", "")
_TIMES = tuple(filter(None, (f"{stem} {unit}".strip() for stem in _STEMS for unit in _UNITS)))
_NUMBER = r"[-+−]?[.,]?\d(?:[\d.,'’]|\s(?=\d{3}\b))*(?:[eE][-+]?\d+)?"
_PADDING = " \t\xa0\"',;|"


def read_pulses(
    path: Path, rate_hz: float | None = None, column: str | None = None
) -> NDArray[np.float64]:
    """Seconds, from a .npy file, a plain list, or a table's column of times.

    With `rate_hz` the numbers count samples.
    """
    path = Path(path)
    if rate_hz is not None and rate_hz <= 0:
        raise InputError("the rate must be above zero")
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
    if path.suffix.lower() == ".npy":
        values = _array(path)
    else:
        wanted = (column,) if column else _SAMPLES + _TIMES if rate_hz else _TIMES + _SAMPLES
        plain = None if is_workbook(path) else _list(path)
        sheet = plain or read_sheet(path, [wanted], "name the column with --column")
        name = sheet.header[0] if len(sheet.header) == 1 else str(sheet.find(*wanted))
        factor = 1.0 if rate_hz else _seconds_in_unit(path, name)
        values = np.array(sheet.scaled(name, "" if rate_hz else "s", factor), float)
    values = values[np.isfinite(values)]
    if not 0 < len(values) <= MAX_PULSES:
        raise InputError(f"{path} has {len(values):,} times; Rig takes from 1 to {MAX_PULSES:,}")
    return values / (rate_hz or 1.0)


def _seconds_in_unit(path: Path, name: str) -> float:
    if column_key(name) in map(column_key, _SAMPLES):
        raise InputError(f"{path} counts {name}, so give their rate, as in --rate 30kHz")
    stated = heading_unit(f"time {name}")
    return stated.factor if stated and stated.base == "s" else 1.0


def _array(path: Path) -> NDArray[np.float64]:
    try:
        values = np.load(path, mmap_mode="r", allow_pickle=False).squeeze()
    except (ValueError, EOFError, AttributeError, SyntaxError):
        raise InputError(f"{path} is damaged, or is not a NumPy array of numbers") from None
    if values.ndim > 1 or values.dtype.kind not in "iuf":
        raise InputError(f"{path} must be one list of numbers, but is {values.dtype}{values.shape}")
    return np.array(values, float, ndmin=1)


def _list(path: Path) -> Sheet | None:
    """The file as one column, if it is numbers alone, under any title. A row will do too."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8' or .npy") from None
    cells = [(n, text) for n, line in enumerate(lines, 1) if (text := line.strip(_PADDING))]
    while cells and column_key(re.split(r"[\W\d]", cells[-1][1])[0]) in FOOTERS:
        cells.pop()
    if len(cells) == 1 and re.match(_NUMBER, row := cells[0][1]):
        cells = [(cells[0][0], text.strip(_PADDING)) for text in re.split(_separator(row), row)]
    tops = [text for _, text in cells[: MAX_TITLE_LINES + 2]]
    first = next((at for at, text in enumerate(tops) if re.fullmatch(_NUMBER, text)), None)
    if first is None:
        return None
    headers = set(map(column_key, _TIMES + _SAMPLES))
    # Whatever stands below a header is data, and is not passed over as a title.
    first = next((at + 1 for at in range(first) if column_key(tops[at]) in headers), first)
    name = cells[first - 1][1] if first else "time"
    if re.search("[,;\t|]", name) and not name.startswith("#"):
        return None  # a table's header, above rows of whole numbers
    rows = [(line, text) for line, text in cells[first:] if text != name and not is_blank(text)]
    name = name if column_key(name) else "time"
    return Sheet(path, (name,), [(text,) for _, text in rows], [line for line, _ in rows])


def _separator(line: str) -> str:
    return r"\s*[;\t]\s*|,?\s+" if re.search(r"[;\s]", line) else ","
