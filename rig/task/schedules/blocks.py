"""The `blocks` schedule: values that hold for a run of trials."""

import math
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rig.task.expressions.draws import options_of, shuffled_index
from rig.task.expressions.sights import DRAWING, MOVING_ON, Sight
from rig.task.expressions.values import (
    CONDITION,
    COUNT,
    LIST,
    NOTHING,
    NUMBER,
    BadValue,
    Kind,
    Mistake,
    TrialValues,
    innermost,
    keyed_draw,
)
from rig.task.schedules.rule import Entry, HeldSettings, TrialRule

Length = Callable[[TrialValues, int], int]  # trials, for the block with this number


class _Block(Struct):
    """The block that is running, kept in memory from trial to trial."""

    number: int = 0
    index: int = -1  # of its item in the list under `draw`
    values: dict[str, Any] = {}  # by the names under `into`
    trials_left: int = 0
    is_in_extra: bool = False  # its criterion has been met, and its last trials are running
    over: bool = True
    cut: bool = False  # it is over whatever its last trial brings


def read_blocks(entry: Entry) -> TrialRule:
    """Values that hold for a run of trials, and the number of that run."""
    name = entry.name
    key = ("blocks", name)
    length = _length(entry, "length", DRAWING, least=1)
    first = _length(entry, "first", DRAWING, least=1) if entry.spec.first is not None else length
    kinds, take_item = _items(entry)
    within_block = replace(MOVING_ON, owner=name)
    until = entry.optional("until", within_block, CONDITION)
    cut_when = entry.optional("cut", within_block, CONDITION)
    extra = _length(entry, "extra", within_block, least=0)

    def draw(frame: TrialValues) -> None:
        block = frame.memory.get(key) or frame.memory.setdefault(key, _Block())
        if block.over:
            block.number += 1
            block.trials_left = (length if block.number > 1 else first)(frame, block.number)
            frame.values[name] = block.number
            take_item(frame, block)
            block.over = block.cut = block.is_in_extra = False
            for track in [each for each in frame.memory if each[:2] == ("past", name)]:
                del frame.memory[track]  # the criterion looks at this block alone
        frame.values[name] = block.number
        frame.values.update(block.values)

    def settle(frame: TrialValues) -> None:
        block = frame.memory[key]
        block.trials_left -= 1
        if block.trials_left <= 0 and not block.is_in_extra and (not until or until.run(frame)):
            block.is_in_extra = True
            block.trials_left = extra(frame, block.number)
        ran_out = block.is_in_extra and block.trials_left <= 0
        block.over = ran_out or block.cut or bool(cut_when and cut_when.run(frame))

    def cut(frame: TrialValues) -> None:
        if block := frame.memory.get(key):
            block.over = block.cut = True

    held = HeldSettings(
        places=tuple((*entry.where, each) for each in ("length", "first", "draw", "avoid")),
        in_force=lambda memory: key in memory and not memory[key].over,
        until="from the next block",
    )
    return TrialRule({name: NUMBER, **kinds}, draw, settle, held=held, cut=cut)


def _length(entry: Entry, key: str, sight: Sight, *, least: int) -> Length:
    """A number of trials, or `[least, most]`. One that is worked out or drawn is rounded."""
    length = entry.read(key, sight)
    count = replace(COUNT, low=least, whole=length.constant)
    is_sound = False
    with entry.scope.at((*entry.where, key)):
        count.check_kind(innermost(length.kind), length.text)
        is_sound = True

    def ends(frame: TrialValues) -> tuple[int, int]:
        given = length.run(frame)
        pair = given if isinstance(given, list) else [given, given]
        if len(pair) == 2 and not isinstance(pair[0], list):
            low, high = (math.floor(count.check_value(end, length.text) + 0.5) for end in pair)
            if low <= high:
                return low, high
        raise BadValue(f"'{length.text}' must be a number of trials, or [least, most]", length.text)

    read_ends = entry.checked(key, ends, length if is_sound else NOTHING)

    def trials(frame: TrialValues, number: int) -> int:
        low, high = read_ends(frame)
        share = keyed_draw(frame.seed, f"{entry.name}.{key}", number)
        return int(low + int((high - low + 1) * share))

    return trials


def _items(entry: Entry) -> tuple[dict[str, Kind], Callable[[TrialValues, _Block], None]]:
    """The kinds of the values under `into`, and the step that gives a new block its own."""
    spec = entry.spec
    into = spec.into
    if spec.draw is None:
        return {}, lambda frame, block: None
    listed = entry.read("draw", DRAWING, LIST)
    item = listed.kind.element
    kinds = dict.fromkeys(into, item.element if item.shape == "list" else item)
    if listed.constant and item.shape == "list":
        kinds |= _column_kinds(into, item.element, listed.value)
    entry.scope.kinds |= kinds
    entry.scope.drawn |= {entry.name, *into}
    avoid = entry.optional("avoid", DRAWING, CONDITION)

    def rows(frame: TrialValues) -> list[tuple[Any, ...]]:
        items = [tuple(x) if isinstance(x, list) else (x,) for x in options_of(listed)(frame)]
        if spec.order == "different" and len(items) < 2:
            raise Mistake(f"'order: different' needs two or more items in '{listed.text}'")
        if any(len(item) != len(into) for item in items):
            wanted = f"one value for each name in 'into' ({', '.join(into)})"
            raise BadValue(f"each item of '{listed.text}' must hold {wanted}", listed.text)
        return items

    read_rows = entry.checked("draw", rows, listed)

    def is_allowed(frame: TrialValues, row: tuple[Any, ...]) -> bool:
        frame.values.update(zip(into, row, strict=True))
        return not (avoid and avoid.run(frame))

    def take_item(frame: TrialValues, block: _Block) -> None:
        items = read_rows(frame)
        places = _candidates(frame, entry.name, spec.order, block, len(items))
        places = [n for n in places if is_allowed(frame, items[n])] or places
        share = keyed_draw(frame.seed, f"{entry.name}.item", block.number)
        block.index = places[int(len(places) * share)]
        block.values = dict(zip(into, items[block.index], strict=True))

    return kinds, take_item


def _candidates(frame: TrialValues, name: str, order: str, block: _Block, size: int) -> list[int]:
    """The places in the list from which the new block's item is drawn."""
    if order == "cycle":
        return [(block.number - 1) % size]
    if order == "shuffled":
        return [shuffled_index(frame, f"{name}.order", block.number - 1, size)]
    if order == "different" and block.index >= 0:
        return [(block.index + step) % size for step in range(1, size)]
    return list(range(size))


def _column_kinds(names: list[str], shared: Kind, rows: list[Any]) -> dict[str, Kind]:
    """Each name takes only the values in its own column."""
    if shared.shape != "number" or any(None in (row or [None]) for row in rows):
        return {}
    columns = zip(names, zip(*rows, strict=False), strict=False)
    return {name: replace(shared, span=(min(each), max(each))) for name, each in columns}
