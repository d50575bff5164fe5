"""Numbers, dates and times as people type them. What could be read in two ways is refused."""

import math
import re
from collections.abc import Iterable
from datetime import date, datetime, time
from typing import Literal

from dateutil import parser as date_parser

from rig import units
from rig.errors import InputError

MAX_VALUE_LENGTH = 100  # of a number or a date

DateOrder = Literal["dmy", "mdy"]

_PLAIN = re.compile(rf"[-+]?{units.NUMBER}")
_NUMERIC = re.compile(r"\s*[-+−]?\d*(?:[.,\s]\d{3})*[.,]\d+(?:[eE][-+]?\d+)?\s*[^\d\s]{0,3}\s*")
_GROUPING = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_THOUSANDS = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+(?!\d)") for mark in (".", ",")
}
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d{1,2})([-./ ]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?![\d:])")
_HAS_TIME = re.compile(r"(?i)\d:\d\d|\d ?[ap]\.?m\b|\dT\d{4}")
_MIDNIGHT = datetime(2000, 1, 1)


def _decimal_mark(text: str) -> str | None:
    """The decimal mark of a number, if its spelling leaves no doubt."""
    marks = re.findall("[.,]", text)
    if not marks:
        return None
    if len(marks) > 1 and len(set(marks)) == 1:
        return "," if marks[0] == "." else "."
    return None if len(marks) == 1 and _THOUSANDS[marks[0]].match(text) else str(marks[-1])


def decimal_marks(cells: set[str]) -> set[str]:
    """The decimal marks of those cells whose spelling leaves no doubt."""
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


def shared_date_order(cells: Iterable[str]) -> DateOrder | None:
    """The order of day and month that the plain dates among these agree on, if any."""
    orders = {_date_order(cell) for cell in set(cells)} - {None}
    return orders.pop() if len(orders) == 1 else None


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


def has_time(text: str) -> bool:
    return bool(_HAS_TIME.search(text))


def time_in(text: str) -> time | None:
    """The time of day beside a date, as in `2024-03-15 17:00`, with its offset if it has one."""
    if not has_time(text):
        return None
    try:
        return date_parser.parse(text, default=_MIDNIGHT, tzinfos=_zone).timetz()
    except (ValueError, OverflowError):
        raise InputError(f"'{text[:40]}' has no time of day such as 17:30") from None


def read_time(text: str) -> time:
    """Read `17:30`, `17.30`, `17h30`, `1730` or `5:30 pm`."""
    spelt = re.sub(r"(?i)^(\d{1,2}) ?[.,h]? ?(\d\d)(?= ?(?:[ap]\.?m\.?)?$)", r"\1:\2", text.strip())
    if len(text) > MAX_VALUE_LENGTH or (found := time_in(spelt)) is None:
        raise InputError(f"'{text[:40]}' is not a time of day; write it as 17:30")
    return found


def _zone(name: str | None, offset_s: int | None) -> int | None:
    """A zone's name, such as CET, is taken for the lab's own."""
    return offset_s
