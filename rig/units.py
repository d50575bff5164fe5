"""Quantities as people type them: `200ms`, `0.2 s`, `2 µL`.

Inside Rig a quantity is a float in its base unit, whose name is also the suffix of its column.
"""

import math
import re
from typing import NamedTuple

from rig.errors import InputError, suggest

# base unit: (what it measures, how it is shown, an example)
KINDS = {
    "": ("plain number", "", "3"),
    "s": ("time", "s", "0.2 s"),
    "ul": ("volume", "µL", "2 uL"),
    "g": ("weight", "g", "24.5 g"),
    "mm": ("length", "mm", "4 mm"),
    "hz": ("rate", "Hz", "20 Hz"),
    "deg": ("turn", "deg", "35 deg"),
    "deg/s": ("speed", "deg/s", "90 deg/s"),
    "mm/s": ("running speed", "mm/s", "5 cm/s"),
    "ul/s": ("flow", "µL/s", "10 uL/s"),
    "v": ("voltage", "V", "2.5 V"),
    "db": ("sound level", "dB", "70 dB"),
}
# spellings: (base unit, the power of ten to shift by, a further factor)
_SPELLINGS = {
    "us": ("s", -6, 1),
    "ms msec": ("s", -3, 1),
    "s sec secs second seconds": ("s", 0, 1),
    "min mins minute minutes": ("s", 0, 60),
    "h hr hour hours": ("s", 0, 3600),
    "day days": ("s", 0, 86400),
    "nl": ("ul", -3, 1),
    "ul": ("ul", 0, 1),
    "ml": ("ul", 3, 1),
    "mg": ("g", -3, 1),
    "g": ("g", 0, 1),
    "kg": ("g", 3, 1),
    "um": ("mm", -3, 1),
    "mm": ("mm", 0, 1),
    "cm": ("mm", 1, 1),
    "hz": ("hz", 0, 1),
    "khz": ("hz", 3, 1),
    "deg degree degrees °": ("deg", 0, 1),
    "deg/s °/s": ("deg/s", 0, 1),
    "mm/s": ("mm/s", 0, 1),
    "cm/s": ("mm/s", 1, 1),
    "ul/s": ("ul/s", 0, 1),
    "ul/min": ("ul/s", 0, 1 / 60),
    "ml/min": ("ul/s", 3, 1 / 60),
    "mv": ("v", -3, 1),
    "v volt volts": ("v", 0, 1),
    "db": ("db", 0, 1),
    "%": ("", -2, 1),
}
UNITS = {name: meaning for names, meaning in _SPELLINGS.items() for name in names.split()}

DASHES = str.maketrans("−–", "--")  # a minus sign, as pasted from a paper
NUMBER = r"(?:[0-9]++(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
COMPOUND_UNIT = r"(?i:(?:deg|°|[cm]m|[uµμ]l)/s|[uµμm]l/min)\b|°"
_UNIT = rf"\s*+({COMPOUND_UNIT}|[^\W\d_]++|%)?\s*+"
_QUANTITY = re.compile(rf"\s*+([-+]?{NUMBER}){_UNIT}")
_DECIMAL_COMMA = re.compile(rf"\s*+[-+]?[0-9]++,[0-9]++{_UNIT}")


class Quantity(NamedTuple):
    value: float
    unit: str


def unit_key(spelling: str) -> str:
    """A unit's key in `UNITS`. Case folding turns the micro sign into the Greek mu."""
    return spelling.casefold().replace("μ", "u")


def looks_numeric(text: str) -> bool:
    """Whether the text is meant as a number, rightly spelt or not."""
    return bool(_QUANTITY.fullmatch(text) or _DECIMAL_COMMA.fullmatch(text))


def parse(text: str) -> Quantity:
    """Read a number with or without a unit."""
    text = text.translate(DASHES)
    if _DECIMAL_COMMA.fullmatch(text):
        raise InputError(
            f"'{text}' has a comma, which could be a decimal comma or a separator; "
            f"write decimals with a point, as in {text.replace(',', '.').strip()}"
        )
    match = _QUANTITY.fullmatch(text)
    if not match:
        raise InputError(f"'{text}' is not a number")
    number, spelling = match.groups()
    if spelling and unit_key(spelling) not in UNITS:
        hint = "; write min or mm" if spelling == "m" else suggest(unit_key(spelling), UNITS)
        raise InputError(f"unknown unit '{spelling}' in '{text}'{hint}")
    unit, shift, factor = UNITS[unit_key(spelling)] if spelling else ("", 0, 1)
    value = float(number) * 10.0**shift * factor
    if not math.isfinite(value):
        raise InputError(f"'{text}' is too large")
    # Rounding makes 200 ms and 0.2 s the same float.
    return Quantity(float(f"{value:.15g}"), unit)


def parse_as(given: object, unit: str) -> float:
    """Read a quantity that must be of one kind, as a float in that base unit."""
    wanted, _, example = KINDS[unit]
    if given is None or isinstance(given, bool | list | dict):
        raise InputError(f"a {wanted} is needed, such as {example}")
    value, found = parse(str(given))
    if found == unit:
        return value
    if not found:
        raise InputError(f"'{given}' needs a unit: it is a {wanted}, such as {example}")
    raise InputError(f"'{given}' is a {KINDS[found][0]}, but a {wanted} is needed ({example})")


def show(value: float, unit: str) -> str:
    """A quantity as text that `parse` reads back."""
    if unit == "s" and value >= 120 and value % 60 == 0:
        return f"{value / 3600:.12g} h" if value % 3600 == 0 else f"{value / 60:.12g} min"
    return f"{value:.12g} {KINDS[unit][1]}".strip()


def counted(count: int, one: str, many: str = "") -> str:
    """`1 trial`, `1,200 trials`."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"
