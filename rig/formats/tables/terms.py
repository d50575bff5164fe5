"""What stands after `--column ROLE=`: a column, its negative, or a sum or difference of two.

It also gives their numbers in the role's unit, whichever unit the headings name.
"""

import re
from typing import NamedTuple

from rig import units
from rig.errors import InputError
from rig.formats.tables.frames import AnyTable, Floats
from rig.formats.tables.headings import (
    HeadingUnit,
    column_key,
    heading_unit,
    spelled,
    without_brackets,
)

REACTIONS = ("reaction", "reaction_time", "rt", "response_time")
_OPERATORS = "!~|*^"  # that a heading's key would lose without a trace
_BRACKETED_WORD = re.compile(r"[(\[]\s*([^\W\d_]+)\s*[)\]]")
_COUNTS = ("frames", "frame", "samples", "ticks", "cycles", "bins", "steps")


class Term(NamedTuple):
    sign: int
    header: str  # as the table has it
    written: str  # as it was asked for, which may add a unit


def terms_of(table: AnyTable, given: str) -> list[Term]:
    """The columns that the text names, with their signs. Empty if the table lacks any."""
    given = given.strip().replace("−", "-")
    if given in table.header:
        return [Term(1, given, given)]
    sign = -1 if given.startswith("-") else 1
    rest = given.removeprefix("-").strip()
    if rest in table.header:
        return [Term(sign, rest, rest)]
    for joint in re.finditer("[-+]", rest):
        first = _term(table, sign, rest[: joint.start()])
        second = _term(table, int(f"{joint[0]}1"), rest[joint.end() :])
        if first and second:
            return [first, second]
    return [whole] if (whole := _term(table, sign, rest)) else []


def _term(table: AnyTable, sign: int, written: str) -> Term | None:
    written = written.strip()
    if not column_key(written):
        return None
    header = written if written in table.header else table.find(written)
    if header is None and heading_unit(written):  # `RT (ms)`, for a column that is headed `RT`
        header = table.find(without_brackets(written))
    if header is None:  # and the reverse
        fuller = [h for h in table.header if column_key(without_brackets(h)) == column_key(written)]
        header = fuller[0] if len(fuller) == 1 else None
    if header is None or any(mark in written and mark not in header for mark in _OPERATORS):
        return None
    if written.startswith("-") and not header.startswith("-"):
        return None
    return Term(sign, header, written)


def amounts(table: AnyTable, terms: list[Term], role: str) -> Floats:
    """Their sum: seconds for a time, a fraction for a probability, and µL for a stated volume.

    A stimulus has no unit of Rig's, so it stays in that of its first column.
    """
    total = None
    for term in terms:
        unit, factor = _scale(table, term, role, terms[0])
        values = term.sign * table.numbers(term.header, unit, factor) + 0.0
        total = values if total is None else total + values
    assert total is not None
    return total


def _scale(table: AnyTable, term: Term, role: str, first: Term) -> HeadingUnit:
    stated = _unit_of(term)
    if role == "reaction_s":
        return _time_scale(table, term, stated)
    if role in ("p_left", "p_right") and stated and not stated.base:
        return stated
    if role == "reward_size" and stated and stated.base == "ul":
        return stated
    leading = _unit_of(first)
    if stated and leading and stated.base == leading.base:
        return HeadingUnit("", stated.factor / leading.factor)
    return HeadingUnit("", 1.0)


def _unit_of(term: Term) -> HeadingUnit | None:
    return heading_unit(term.header) or heading_unit(term.written)


def _time_scale(table: AnyTable, term: Term, stated: HeadingUnit | None) -> HeadingUnit:
    run_together = {column_key(name): unit for name, unit in spelled(REACTIONS, "s").items()}
    stated = stated or run_together.get(column_key(term.header))
    if stated and stated.base == "s":
        return stated
    for word in _BRACKETED_WORD.findall(term.header):
        if word.casefold() in _COUNTS or (len(word) > 1 and units.unit_key(word) in units.UNITS):
            raise InputError(f"{table.name}: '{term.header}' is in {word}, but a time is needed")
    return HeadingUnit("s", 1.0)
