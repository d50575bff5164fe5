"""The schedules that follow the animal from trial to trial: baits, staircases, running values."""

import math
from typing import Any

from msgspec.structs import replace

from rig.models.baiting import bait
from rig.task.expressions.sights import DECIDED, DRAWING, FIXED, MOVING_ON
from rig.task.expressions.values import (
    ANY,
    CONDITION,
    COUNT,
    FLAG,
    PROBABILITY,
    Kind,
    TrialValues,
    Want,
    either,
    keyed_draw,
)
from rig.task.schedules.rule import Entry, HeldSettings, TrialRule, setting


def read_bait(entry: Entry) -> TrialRule:
    """A flag that is set by chance, and stays set until a trial collects it."""
    name = entry.name
    key = ("bait", name)
    probability = entry.read("probability", DRAWING, PROBABILITY).run
    collected = entry.read("collected", DECIDED, CONDITION).run
    entry.scope.draw_names.append(name)

    def run(frame: TrialValues) -> bool:
        draw = keyed_draw(frame.seed, name, frame.number)
        return bait(frame.memory.get(key, False), probability(frame), draw)

    def settle(frame: TrialValues) -> None:
        frame.memory[key] = frame.values[name] and not collected(frame)

    def forget(frame: TrialValues) -> None:
        frame.memory[key] = False

    return replace(setting(name, FLAG, run), settle=settle, forget=forget)


def read_staircase(entry: Entry) -> TrialRule:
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
    rule = setting(entry.name, Kind("number", unit, span), current)
    return replace(rule, settle=settle, held=held, upcoming=current)


def read_running(entry: Entry) -> TrialRule:
    """A value of any kind that each decided trial may change, by the author's own rule."""
    name = entry.name
    scope = entry.scope
    key = ("running", name)
    start = entry.read("start", DRAWING)
    # So that a slip in `next` is reported there, and not where its result is used.
    scope.kinds.setdefault(name, start.kind.unbounded())
    step = entry.read("next", MOVING_ON)
    when = entry.read("when", MOVING_ON, CONDITION)
    kind = start.kind.unbounded()
    with scope.at((*entry.where, "next")):
        kind = either([kind, step.kind.unbounded()])
    low, high = (_limit(entry, each, kind) for each in ("min", "max"))
    if low > high:
        scope.report(
            (*entry.where, "min"), f"'{entry.spec.min}' is above the max, '{entry.spec.max}'"
        )
    elif math.isfinite(high - low):
        kind = replace(kind, span=(low, high))
    is_limited = math.isfinite(low) or math.isfinite(high)

    def current(frame: TrialValues) -> Any:
        value = frame.memory[key] if key in frame.memory else start.run(frame)
        return min(max(value, low), high) if is_limited and value is not None else value

    def settle(frame: TrialValues) -> None:
        value = step.run(frame) if when.run(frame) else None
        frame.memory[key] = frame.values[name] if value is None else value

    held = HeldSettings(
        places=((*entry.where, "start"),),
        in_force=lambda memory: key in memory,
        until=f"to no effect, as '{name}' has already started",
    )
    return replace(setting(name, kind, current), settle=settle, held=held, upcoming=current)


def _limit(entry: Entry, key: str, kind: Kind) -> float:
    """A running value's `min` or `max`, which is infinite if it has none."""
    none = -math.inf if key == "min" else math.inf
    if getattr(entry.spec, key) is None or kind == ANY:
        return none
    if kind.shape != "number":
        entry.scope.report((*entry.where, key), f"'{key}' is for numbers, and this is {kind}")
        return none
    limit = entry.read(key, FIXED, Want("number", kind.unit))
    return limit.value if limit.constant else none
