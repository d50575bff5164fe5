"""The analyses' settings as they are typed on a command line."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from rig import units
from rig.analysis.foraging import MOUSE_TASK, ForagingTask
from rig.errors import InputError
from rig.formats.tables.choices import Layout

Texts = Iterable[str] | None


def _assignments(texts: Texts, option: str) -> Iterator[tuple[str, str]]:
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{option} takes NAME=VALUE, not '{text}'")
        yield name.strip().casefold(), value.strip()


def _number(text: str, option: str) -> float:
    try:
        return units.parse_as(text, "")
    except InputError as error:
        raise InputError(f"{option}: {error}") from None


def numbers(texts: Texts, option: str) -> dict[str, float]:
    return {name: _number(text, f"{option} {name}") for name, text in _assignments(texts, option)}


def layout(columns: Texts, codes: Texts, choice_map: str | None, by: Texts = None) -> Layout:
    meanings: dict[str, list[str]] = {}
    for meaning, value in _assignments(codes, "--code"):
        meanings.setdefault(meaning, []).append(value)
    return Layout(dict(_assignments(columns, "--column")), meanings, choice_map, tuple(by or ()))


def penalty(text: str | None) -> float | Literal["cv"] | None:
    if text is None:
        return None
    return "cv" if text.strip().casefold() == "cv" else _number(text, "--penalty")


def task(pairs: Texts, block_length: str, blocks: int, in_turn: bool, baited: bool) -> ForagingTask:
    found = []
    for text in pairs or ():
        if text.count(":") != 1:
            raise InputError(f"--pair takes LEFT:RIGHT, such as 0.1:0.4, not '{text}'")
        left, right = (_number(side, "--pair") for side in text.split(":"))
        found.append((left, right))
    lengths = re.fullmatch(r"\s*(\d{1,12})\s*(?:[-–:]\s*(\d{1,12})\s*)?", block_length)
    if not lengths:
        raise InputError(f"--block-length takes 100 or 50-150, not '{block_length}'")
    ends = int(lengths[1]), int(lengths[2] or lengths[1])
    return ForagingTask(found or MOUSE_TASK.pairs, ends, blocks, in_turn, baited)
