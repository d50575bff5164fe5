"""The entries under `trial`: expressions, blocks, baits, staircases and labs' own schedules.

A rule's past lives in the frame's memory, by name, and moves on only when a trial is decided.
So a trial that is drawn but never finished leaves no trace, and an edit keeps the past.
"""

import numbers
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from rig import units
from rig.errors import suggest
from rig.models.baiting import bait
from rig.task.expressions.draws import options_of, shuffled_index
from rig.task.expressions.scope import DECIDED, DRAWING, FIXED, Scope, Sight
from rig.task.expressions.values import (
    ANY,
    ANYTHING,
    CONDITION,
    COUNT,
    FLAG,
    LARGEST,
    LIST,
    NOTHING,
    NUMBER,
    PROBABILITY,
    BadValue,
    Expr,
    Kind,
    Mistake,
    Run,
    TrialValues,
    Want,
    innermost,
    keyed_draw,
)
from rig.task.reading import schema
from rig.yamlfile import Location

PLUGINS = "rig.schedules"
RuleStep = Callable[[TrialValues], None]


@dataclass(frozen=True)
class HeldSettings:
    """The settings that a rule reads only now and then, so that an edit of them has to wait."""

    places: tuple[Location, ...]
    in_force: Callable[[dict[Any, Any]], bool]  # by the memory: the next draw will not read them
    until: str  # when an edit applies, in words


@dataclass(frozen=True)
class TrialRule:
    """One entry under `trial`, as the steps that a `TrialSequence` takes for it."""

    kinds: dict[str, Kind]  # of the values that it sets
    draw: RuleStep  # sets them, before the trial
    settle: RuleStep | None = None  # once the trial is decided
    forget: RuleStep | None = None  # after a break, when the last outcomes are unknown
    held: HeldSettings | None = None
    cut: RuleStep | None = None  # ends the running block, on the experimenter's word


@dataclass(frozen=True)
class _Entry:
    """One schedule's settings, as they are read."""

    scope: Scope
    name: str
    where: Location
    spec: Any

    def read(self, key: str, sight: Sight, want: Want = ANYTHING) -> Expr:
        return self.scope.expression(getattr(self.spec, key), (*self.where, key), sight, want)

    def checked(self, key: str, run: Run, *parts: Expr) -> Run:
        """A function that can fail: now if its parts are fixed, else naming its line."""
        if parts and all(part.constant for part in parts):
            with self.scope.at((*self.where, key)):
                run(TrialValues())
        return self.scope.guarded(Expr(ANY, run), (*self.where, key)).run


def read_rule(scope: Scope, name: str, spec: schema.TrialValue) -> TrialRule:
    """Read one entry under `trial`, which is a schedule or a plain expression."""
    for key, read in _SCHEDULES.items():
        if settings := getattr(spec, key):
            return read(_Entry(scope, name, ("trial", name, key), settings))
    expr = scope.expression(spec.value, ("trial", name), DRAWING)
    return _setting(name, expr.kind, expr.run)


def _setting(name: str, kind: Kind, run: Run) -> TrialRule:
    def draw(frame: TrialValues) -> None:
        frame.values[name] = run(frame)

    return TrialRule({name: kind}, draw)


def _bait(entry: _Entry) -> TrialRule:
    """A flag that is set by chance, and stays set until a trial collects it."""
    name = entry.name
    key = ("bait", name)
    probability = entry.read("probability", DRAWING, PROBABILITY).run
    collected = entry.read("collected", DECIDED, CONDITION).run

    def run(frame: TrialValues) -> bool:
        draw = keyed_draw(frame.seed, name, frame.number)
        return bait(frame.memory.get(key, False), probability(frame), draw)

    def settle(frame: TrialValues) -> None:
        frame.memory[key] = frame.values[name] and not collected(frame)

    def forget(frame: TrialValues) -> None:
        frame.memory[key] = False

    return replace(_setting(name, FLAG, run), settle=settle, forget=forget)


@dataclass
class _Block:
    """The block that is running, kept in memory from trial to trial."""

    number: int = 0
    index: int = -1  # of its item in the list under `draw`
    values: tuple[Any, ...] = ()
    trials_left: int = 0
    over: bool = True
    cut: bool = False  # it is over whatever its last trial brings


def _blocks(entry: _Entry) -> TrialRule:
    """Values that hold for a run of trials, and the number of that run."""
    name = entry.name
    into = entry.spec.into
    key = ("blocks", name)
    length = _block_length(entry)
    listed = entry.read("draw", DRAWING, LIST)
    until = None
    if entry.spec.until is not None:
        until = entry.read("until", replace(DECIDED, owner=name), CONDITION)

    def ends(frame: TrialValues) -> tuple[int, int]:
        given = length.run(frame)
        pair = given if isinstance(given, list) else [given, given]
        if len(pair) == 2 and not isinstance(pair[0], list):
            least, most = (COUNT.check_value(end, length.text) for end in pair)
            if least <= most:
                return least, most
        raise BadValue(f"'{length.text}' must be a number of trials, or [least, most]", length.text)

    def rows(frame: TrialValues) -> list[tuple[Any, ...]]:
        items = [tuple(x) if isinstance(x, list) else (x,) for x in options_of(listed)(frame)]
        if entry.spec.order == "different" and len(items) < 2:
            raise Mistake(f"'order: different' needs two or more items in '{listed.text}'")
        if any(len(item) != len(into) for item in items):
            wanted = f"one value for each name in 'into' ({', '.join(into)})"
            raise BadValue(f"each item of '{listed.text}' must hold {wanted}", listed.text)
        return items

    read_ends = entry.checked("length", ends, length)
    read_rows = entry.checked("draw", rows, listed)

    def draw(frame: TrialValues) -> None:
        block = frame.memory.get(key) or frame.memory.setdefault(key, _Block())
        if block.over:
            least, most = read_ends(frame)
            items = read_rows(frame)
            block.number += 1
            block.index = _next_item(frame, name, entry.spec.order, block, len(items))
            block.values = items[block.index]
            block.over = block.cut = False
            share = keyed_draw(frame.seed, f"{name}.length", block.number)
            block.trials_left = least + int((most - least + 1) * share)
            for track in [each for each in frame.memory if each[:2] == ("past", name)]:
                del frame.memory[track]  # the criterion looks at this block alone
        frame.values[name] = block.number
        frame.values.update(zip(into, block.values, strict=True))

    def settle(frame: TrialValues) -> None:
        block = frame.memory[key]
        block.trials_left -= 1
        ran_out = block.trials_left <= 0 and (not until or bool(until.run(frame)))
        block.over = ran_out or block.cut

    def cut(frame: TrialValues) -> None:
        if block := frame.memory.get(key):
            block.over = block.cut = True

    item = listed.kind.element
    kinds = dict.fromkeys(into, item.element if item.shape == "list" else item)
    if listed.constant and item.shape == "list":
        kinds |= _column_kinds(into, item.element, listed.value)
    held = HeldSettings(
        places=((*entry.where, "length"), (*entry.where, "draw")),
        in_force=lambda memory: key in memory and not memory[key].over,
        until="from the next block",
    )
    return TrialRule({name: NUMBER, **kinds}, draw, settle, held=held, cut=cut)


def _block_length(entry: _Entry) -> Expr:
    """A count, or a list of counts. Anything else is reported, and never worked out."""
    length = entry.read("length", DRAWING)
    with entry.scope.at((*entry.where, "length")):
        COUNT.check_kind(innermost(length.kind), length.text)
        return length
    return NOTHING


def _column_kinds(names: list[str], shared: Kind, rows: list[Any]) -> dict[str, Kind]:
    """Each name takes only the values in its own column."""
    if shared.shape != "number" or any(None in (row or [None]) for row in rows):
        return {}
    columns = zip(names, zip(*rows, strict=False), strict=False)
    return {name: replace(shared, span=(min(each), max(each))) for name, each in columns}


def _next_item(frame: TrialValues, name: str, order: str, block: _Block, size: int) -> int:
    if order == "cycle":
        return (block.number - 1) % size
    if order == "shuffled":
        return shuffled_index(frame, f"{name}.order", block.number - 1, size)
    share = keyed_draw(frame.seed, f"{name}.item", block.number)
    if order == "different" and block.index >= 0:
        return (block.index + 1 + int((size - 1) * share)) % size
    return int(size * share)


def _staircase(entry: _Entry) -> TrialRule:
    """A number that steps down after a run of correct trials, and up after an error."""
    key = ("staircase", entry.name)  # memory holds (the value, correct trials in a row)
    log = entry.spec.scale == "log"
    start = entry.read("start", FIXED)
    # The unit that any of them has, so that a report falls on the one that lacks it.
    limits = (entry.read(each, FIXED) for each in ("min", "max"))
    unit = next((each.kind.unit for each in (start, *limits) if each.kind.unit), "")
    level = Want("number", unit, low=1e-9) if log else Want("number", unit)
    step = Want("number", low=0, high=10) if log else Want("number", unit, low=0)
    low, high = entry.read("min", FIXED, level), entry.read("max", FIXED, level)
    down, up = entry.read("down", FIXED, step), entry.read("up", FIXED, step)
    run_length = entry.read("run", FIXED, COUNT)
    correct = entry.read("correct", DECIDED, CONDITION)
    span = None
    if low.constant and high.constant and low.value > high.value:
        entry.scope.report((*entry.where, "min"), f"'{low.text}' is above the max, '{high.text}'")
    elif low.constant and high.constant:
        with entry.scope.at((*entry.where, "start")):
            Want("number", unit, low.value, high.value).check_kind(start.kind, start.text)
            span = (low.value, high.value)

    def current(frame: TrialValues) -> float:
        value: float = frame.memory.get(key, (start.value, 0))[0]
        return round(min(max(value, low.value), high.value), 9)

    def settle(frame: TrialValues) -> None:
        if (right := correct.run(frame)) is None:
            return
        in_a_row = frame.memory.get(key, (0, 0))[1] + 1 if right else 0
        change = 0 if right else up.value
        if in_a_row >= run_length.value:
            change = -down.value
            in_a_row = 0
        value = current(frame)
        frame.memory[key] = (value * 10**change if log else value + change, in_a_row)

    held = HeldSettings(
        places=((*entry.where, "start"),),
        in_force=lambda memory: key in memory,
        until=f"to no effect, as the staircase '{entry.name}' has already started",
    )
    rule = _setting(entry.name, Kind("number", unit, span), current)
    return replace(rule, settle=settle, held=held)


def _plugin(entry: _Entry) -> TrialRule:
    """A value that a lab's own installed class draws."""
    from importlib.metadata import entry_points  # slow to import, and seldom needed

    name = entry.name
    scope = entry.scope
    key = ("plugin", name)
    settings = {
        setting: scope.expression(source, (*entry.where, "settings", setting), DRAWING).run
        for setting, source in entry.spec.settings.items()
    }

    def call(method: Callable[..., Any], *args: Any, **named: Any) -> Any:
        try:
            return method(*args, **named)
        except Exception as error:  # a lab's code can fail in any way
            raise Mistake(f"the schedule '{entry.spec.name}' failed: {error!r}") from None

    factory: Any = None
    kind = ANY
    choices = ()
    with scope.at((*entry.where, "name")):
        installed = {point.name: point for point in entry_points(group=PLUGINS)}
        if entry.spec.name not in installed:
            hint = suggest(entry.spec.name, installed)
            raise Mistake(f"no schedule '{entry.spec.name}' is installed under {PLUGINS}{hint}")
        factory = call(installed[entry.spec.name].load)
        choices = call(tuple, getattr(factory, "choices", ()))
        kind = _plugin_kind(choices, getattr(factory, "unit", ""))
    scope.words |= kind.words

    def run(frame: TrialValues) -> Any:
        if key not in frame.memory:
            frame.memory[key] = call(factory)
        draws = random.Random(f"{frame.seed}/{name}/{frame.number}")
        given = {setting: read(frame) for setting, read in settings.items()}
        value = call(lambda: frame.memory[key].draw(draws, **given))
        if choices and isinstance(value, str | bool) and value in choices:
            return choices[choices.index(value)]
        if not choices and isinstance(value, numbers.Real) and abs(float(value)) <= LARGEST:
            return int(value) if isinstance(value, numbers.Integral) else float(value)
        wanted = f"one of {choices}" if choices else "a number"
        raise Mistake(f"the schedule '{entry.spec.name}' gave {value!r}, which is not {wanted}")

    def settle(frame: TrialValues) -> None:
        if hasattr(frame.memory[key], "settle"):
            call(frame.memory[key].settle, dict(frame.values))

    rule = _setting(name, kind, entry.checked("name", run))
    return replace(rule, settle=entry.checked("name", settle))


def _plugin_kind(choices: tuple[Any, ...], unit: object) -> Kind:
    if choices and all(isinstance(each, bool) for each in choices):
        return FLAG
    if choices and all(isinstance(each, str) for each in choices):
        return Kind("word", words=frozenset(choices))
    if choices or not isinstance(unit, str) or unit not in units.KINDS:
        known = ", ".join(filter(None, units.KINDS))
        raise Mistake(
            f"a schedule's `choices` are words or flags, and its `unit` is one of {known}"
        )
    return Kind("number", unit)


_SCHEDULES = {"blocks": _blocks, "bait": _bait, "staircase": _staircase, "plugin": _plugin}
