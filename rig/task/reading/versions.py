"""A protocol's version: a short digest of its logic, and the differences between two versions.

Comments, descriptions, layout, the spelling of quantities and the split into files are no part of
the logic. Nor are the parameters, whose values each session records. Sessions keep their digest,
so the way that it is worked out must never change.
"""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from rig import units
from rig.task.reading.followers import fold_in, followers
from rig.task.reading.protocol import Protocol

DIGITS = 7
_NOT_LOGIC = ("format", "extends", "about", "defaults", "labels", "parameters")
_ONE_OR_A_LIST = ("light", "output", "start", "cancel", "into")
_UNIT = "|".join(sorted(map(re.escape, units.UNITS), key=len, reverse=True))
_TOKEN = re.compile(
    rf"""'[^']*'|"[^"]*"|(?P<amount>{units.NUMBER}(?:\s*(?i:{_UNIT}|[µμ][lsm])(?!\w))?)|[\w.]+|\S"""
)


class LogicChange(NamedTuple):
    """One place at which two versions differ."""

    place: str  # such as states.choose.on
    was: str | None  # None if it is new
    now: str | None  # None if it is gone

    def __str__(self) -> str:
        if self.was is None:
            return f"{self.place} is new: {self.now}"
        return f"{self.place} was {self.was}, and is {'gone' if self.now is None else self.now}"


@lru_cache(maxsize=64)
def version_of(protocol: Protocol) -> str:
    """The digest of a protocol's logic, such as `c3fa912`."""
    lines = (f"{place}={_plain(text)}\n" for place, text in sorted(_logic(protocol).items()))
    digest = hashlib.sha256("".join(lines).encode(errors="replace")).hexdigest()
    # It starts with a letter, so that no spreadsheet takes it for a number.
    return "abcdef"[int(digest[-8:], 16) % 6] + digest[: DIGITS - 1]


def logic_changes(old: Protocol, new: Protocol) -> list[LogicChange]:
    """Each place where the logic differs, in the order of the new protocol."""
    was, now = _logic(old), _logic(new)
    return [
        LogicChange(place, was.get(place), now.get(place))
        for place in now | was
        if place not in was or place not in now or _plain(was[place]) != _plain(now[place])
    ]


def _logic(protocol: Protocol) -> dict[str, str]:
    data = protocol.document().data
    for follower, leader in reversed(followers(data).items()):
        fold_in(data, follower, leader)
    logic = {key: value for key, value in data.items() if key not in _NOT_LOGIC}
    logic.setdefault("first_state", next(iter(data.get("states") or ()), ""))
    return dict(_flattened(logic, ()))


def _flattened(part: object, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    # A state's ways out stay together, as their order can matter and their keys are expressions.
    is_exits = len(path) == 3 and path[0] == "states" and path[2] in ("on", "after")
    if isinstance(part, dict) and part and not is_exits:
        for key, value in part.items():
            yield from _flattened(value, (*path, str(key)))
    elif isinstance(part, list) and len(part) == 1 and path[-1] in _ONE_OR_A_LIST:
        yield ".".join(path), _text(part[0])
    else:
        yield ".".join(path), _text(part)


def _text(part: object) -> str:
    if isinstance(part, dict):
        return "{" + ", ".join(f"{key}: {_text(value)}" for key, value in part.items()) + "}"
    if isinstance(part, list):
        return f"[{', '.join(map(_text, part))}]"
    return str(part).lower() if isinstance(part, bool) else " ".join(str(part).split())


def _plain(text: str) -> str:
    """An expression with one spelling of its spaces and quantities."""
    return " ".join(
        "{:.12g}{}".format(*units.parse(token[0])) if token["amount"] else token[0]
        for token in _TOKEN.finditer(text)
    )
