"""What a column's heading means: its name, and the unit that its numbers are in."""

import re
from functools import cache
from typing import NamedTuple

from rig import units

_IN_WORDS = {
    "gram grams gr gm": "g",
    "milligrams": "mg",
    "kilograms": "kg",
    "millis millisec millisecs millisecond milliseconds msecs": "ms",
    "microsecond microseconds usec": "us",
    "microlitres microliters": "ul",
    "millilitres milliliters": "ml",
    "percent pct percentage": "%",
}
_SPELLINGS = {name: name for name in units.UNITS} | {
    word: name for words, name in _IN_WORDS.items() for word in words.split()
}
_WORD = re.compile(r"%|[^\W_]+")
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]*$)")  # as in WeightKg, but not in mL or kHz


class HeadingUnit(NamedTuple):
    """`RT (ms)` has the base unit `s` and the factor 0.001."""

    base: str  # a key of `units.KINDS`; empty for a percentage
    factor: float  # turns the column's numbers into the base unit


def column_key(name: str) -> str:
    """A heading without its letter case, spacing or punctuation: `Weight (g)` is `weightg`.

    A per cent sign stays, as a word, since `% baseline` is not the baseline.
    """
    return re.sub(r"[\W_]+", "", units.unit_key(name).replace("%", "percent"))


def heading_unit(heading: str) -> HeadingUnit | None:
    """The unit that a heading ends with, as in `RT (ms)`, `rt_ms` or `Weight in kg`.

    A per cent sign, or a unit in brackets, counts wherever it stands.
    """
    words = [units.unit_key(word) for word in _WORD.findall(_HUMP.sub(" ", heading))]
    if any(_SPELLINGS.get(word) == "%" for word in words):
        return _meaning("%")
    for inside in _BRACKETS.findall(heading):
        if (word := units.unit_key(inside.strip())) in _SPELLINGS:
            return _meaning(word)
    return _meaning(words[-1]) if len(words) > 1 and words[-1] in _SPELLINGS else None


def without_brackets(heading: str) -> str:
    """`Stimulus (dB)` is `Stimulus`."""
    return _BRACKETS.sub("", heading).strip()


@cache
def spelled(names: tuple[str, ...], unit: str) -> dict[str, HeadingUnit | None]:
    """Each name as it is, and with every unit of this kind: `weight`, `weight g`, `weight kg`."""
    suffixes = [each for each in _SPELLINGS if unit and _meaning(each).base == unit]
    found: dict[str, HeadingUnit | None] = {}
    for name in names:
        found[name] = None
        for suffix in suffixes:
            found[f"{name} {suffix}"] = found[f"{name} in {suffix}"] = _meaning(suffix)
    return found


def _meaning(spelling: str) -> HeadingUnit:
    base, shift, factor = units.UNITS[_SPELLINGS[spelling]]
    return HeadingUnit(base, 10.0**shift * factor)
