"""The table of the language's functions, with those of a trial's events and of arithmetic."""

import ast
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from rig.errors import suggest
from rig.task.expressions import operators, syntax
from rig.task.expressions.draws import DRAWS
from rig.task.expressions.events import read_events
from rig.task.expressions.history import HISTORY
from rig.task.expressions.scope import Function, Scope
from rig.task.expressions.sights import Sight
from rig.task.expressions.syntax import given
from rig.task.expressions.values import (
    ANYTHING,
    COUNT,
    LIST,
    NUMBER,
    PLAIN,
    Expr,
    Kind,
    Mistake,
    TrialValues,
    Unknown,
    Want,
    constant,
    derived,
    either,
    sane,
)

_FIRST_TIME, _LAST_TIME, _HOW_MANY = range(3)  # the columns of `TrialValues.seen`
_ALL_NUMBERS = (-math.inf, math.inf)
Sightings = Callable[[TrialValues], list[tuple[str, list[float]]]]

# Events


def _sightings(scope: Scope, call: ast.Call, sight: Sight) -> Sightings:
    """A way to get the rows of `TrialValues.seen` for a call's events, each with its event."""
    name = syntax.text_of(call.func)
    if not sight.events:
        raise Mistake(f"{name}() looks at a trial's events; use it under 'record' or 'measure'")
    if not call.args or [keyword.arg for keyword in call.keywords] not in ([], ["during"]):
        raise Mistake(f"write {name}(event, ...) or {name}(event, ..., during=state)")
    during = [_state(scope, syntax.text_of(keyword.value)) for keyword in call.keywords]
    events = _events(scope, call, sight)
    possible = (word + verb for source, verb in events for word in source.kind.words)
    scope.watched |= dict.fromkeys(possible, scope.location)

    def sightings(frame: TrialValues) -> list[tuple[str, list[float]]]:
        names = [f"{source.run(frame)}{verb}" for source, verb in events]
        return [
            (event, row)
            for (event, state), row in frame.seen.items()
            if event in names and (not during or state in during)
        ]

    return sightings


def _events(scope: Scope, call: ast.Call, sight: Sight) -> list[tuple[Expr, str]]:
    events: list[tuple[Expr, str]] = []
    for text in map(syntax.text_of, call.args):
        source, _, verb = text.partition(".")
        if verb == "entered":
            events.append((constant(_state(scope, source)), ".entered"))
        else:
            found = read_events(scope, text, sight, levels=False)
            events += ((event.source, f".{event.verb}") for event in found)
    return events


def _from_events(
    column: int, combine: Callable[[list[float]], Any], scope: Scope, call: ast.Call, sight: Sight
) -> Expr:
    """`first`, `last` and `count`: combine one column of `TrialValues.seen` over some events."""
    sightings = _sightings(scope, call, sight)

    def run(frame: TrialValues) -> Any:
        found = [row[column] for _, row in sightings(frame)]
        return round(combine(found), 6) if found or combine is sum else None

    return Expr(NUMBER if combine is sum else Kind("number", "s"), run)


def _which(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    """The port, input or state of the latest of some events."""
    sightings = _sightings(scope, call, sight)

    def run(frame: TrialValues) -> str | None:
        # Of two in one cycle the first listed counts, as the board takes the way of that one.
        latest = max(sightings(frame), key=lambda each: each[1][_LAST_TIME], default=None)
        return latest[0].partition(".")[0] if latest else None

    return Expr(either(source.kind for source, _ in _events(scope, call, sight)), run)


def _state(scope: Scope, name: str) -> str:
    if name not in scope.states:
        raise Unknown("state", name, suggest(name, sorted(scope.states)))
    return name


# Arithmetic


def _calculate(
    usage: str, apply: Callable[..., float], scope: Scope, call: ast.Call, sight: Sight
) -> Expr:
    """A function of numbers, such as `min` or `log`, which gives none if any of them is none.

    `x` in the usage is a plain number; the others may have a unit, the same for all.
    """
    parts = [scope.build(node, sight) for node in given(call, usage)]
    operators.numeric(*parts)
    kind = either(operators.number_like(part) for part in parts)
    if usage.startswith("x"):
        PLAIN.check_kind(kind, syntax.text_of(call.args[0]))

    def run(frame: TrialValues) -> float | None:
        values = [part.run(frame) for part in parts]
        return None if None in values else round(sane(apply(*values)), 12)

    return derived(kind, run, *parts)


def _over_list(
    apply: Callable[[list[float]], float], scope: Scope, call: ast.Call, sight: Sight
) -> Expr:
    """One number from a list of them, or none if an item is none."""
    listed = scope.wanted(given(call, "list")[0], sight, ANYTHING)
    if listed.kind.shape not in ("list", "any"):
        name = syntax.text_of(call.func)
        usage = f"{name}(list)" if apply is sum else f"{name}(a, b, ...) or {name}(list)"
        of_past = {"sum": "total", "min": "lowest", "max": "highest"}[name]
        raise Mistake(f"write {usage}; over earlier trials, write {of_past}({listed.text})")
    kind = operators.number_like(replace(listed, kind=listed.kind.element))

    def run(frame: TrialValues) -> float | None:
        items = listed.run(frame)
        if items is None or None in items or (not items and apply is not sum):
            return None
        return round(sane(apply(items)), 12)

    return derived(kind, run, listed)


def _extreme(apply: Callable[..., float], scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    """`min` and `max`, of several numbers or of one list."""
    if len(call.args) == 1:
        return _over_list(apply, scope, call, sight)
    return _calculate("a, b, ...", apply, scope, call, sight)


def _probit(share: float) -> float:
    from statistics import NormalDist  # slow to import, and seldom needed

    if not 0 < share < 1:
        raise Mistake("probit() needs a share above 0 and below 1; use clip(share, 0.01, 0.99)")
    return NormalDist().inv_cdf(share)


def _of_angle(apply: Callable[[float], float], scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    """`sin` and `cos`. The angle has its unit, so that nobody has to guess at radians."""
    angle = scope.wanted(given(call, "angle")[0], sight, ANYTHING)
    Want("number", "deg").check_kind(angle.kind, angle.text)

    def run(frame: TrialValues) -> float | None:
        degrees = angle.run(frame)
        return None if degrees is None else round(apply(math.radians(degrees)), 12)

    return derived(NUMBER, run, angle)


def _item(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    first, second = given(call, "list, position")
    listed = scope.wanted(first, sight, LIST)
    position = scope.wanted(second, sight, COUNT)

    def run(frame: TrialValues) -> Any:
        items, at = listed.run(frame), position.run(frame)
        if at > len(items):
            raise Mistake(f"'{listed.text}' has no item {at}")
        return items[at - 1]

    if listed.constant and position.kind.span and position.kind.span[1] > len(listed.value):
        raise Mistake(f"'{listed.text}' has no item {position.kind.span[1]:g}")
    kind = listed.kind.element
    if kind.shape == "number" and position.constant and position.value <= len(listed.kind.places):
        kind = replace(kind, span=listed.kind.places[position.value - 1].span)
    return derived(kind, run, listed, position)


def _clip(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    value, low, high = parts = [
        scope.wanted(node, sight, ANYTHING) for node in given(call, "value, low, high")
    ]
    kind = either(map(operators.number_like, parts))

    def clipped(number: float | None, frame: TrialValues) -> float | None:
        least, most = low.run(frame), high.run(frame)
        if number is None or least is None or most is None:
            return None
        if least > most:
            raise Mistake(f"the lower limit '{low.text}' is above the upper limit '{high.text}'")
        return float(min(max(number, least), most))

    if low.constant and high.constant:
        least, most = (clipped(end, TrialValues()) for end in value.kind.span or _ALL_NUMBERS)
        kind = kind if least is None or most is None else replace(kind, span=(least, most))
    return derived(kind, lambda f: clipped(value.run(f), f), *parts)


def _in_list(scope: Scope, call: ast.Call, sight: Sight) -> tuple[Expr, Expr]:
    first, second = given(call, "list, item")
    listed, item = scope.wanted(first, sight, LIST), scope.build(second, sight)
    either([listed.kind.element, item.kind])
    return listed, item


def _position(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    listed, item = _in_list(scope, call, sight)

    def run(frame: TrialValues) -> int | None:
        items, sought = listed.run(frame), item.run(frame)
        return items.index(sought) + 1 if sought in items else None

    return derived(NUMBER, run, listed, item)


def _without(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    listed, item = _in_list(scope, call, sight)

    def run(frame: TrialValues) -> list[Any]:
        unwanted = item.run(frame)
        return [each for each in listed.run(frame) if each != unwanted]

    return derived(listed.kind.unbounded(), run, listed, item)


def _replaced(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    first, second, third = given(call, "list, position, item")
    listed = scope.wanted(first, sight, LIST)
    position = scope.wanted(second, sight, COUNT)
    item = scope.build(third, sight)
    if "list" in (item.kind.shape, listed.kind.element.shape):
        raise Mistake("replaced() is for a list of single values")

    def run(frame: TrialValues) -> list[Any]:
        items, at = listed.run(frame), position.run(frame)
        if at > len(items):
            raise Mistake(f"'{listed.text}' has no item {at}")
        new = item.run(frame)
        return list(items) if new is None else [*items[: at - 1], new, *items[at:]]

    kind = Kind("list", item=either([listed.kind.element, item.kind]), size=listed.kind.size)
    return derived(kind.unbounded(), run, listed, position, item)


def _size(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    listed = scope.wanted(given(call, "list")[0], sight, LIST)
    return derived(NUMBER, lambda f: len(listed.run(f)), listed)


def _otherwise(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    value, fallback = (scope.build(node, sight) for node in given(call, "value, fallback"))

    def run(frame: TrialValues) -> Any:
        known = value.run(frame)
        return fallback.run(frame) if known is None else known

    return derived(either([value.kind, fallback.kind]), run, value, fallback)


FUNCTIONS: dict[str, Function] = {
    **DRAWS,
    **HISTORY,
    "first": partial(_from_events, _FIRST_TIME, min),
    "last": partial(_from_events, _LAST_TIME, max),
    "count": partial(_from_events, _HOW_MANY, sum),
    "which": _which,
    "item": _item,
    "position": _position,
    "without": _without,
    "replaced": _replaced,
    "clip": _clip,
    "size": _size,
    "otherwise": _otherwise,
    "min": partial(_extreme, min),
    "max": partial(_extreme, max),
    "sum": partial(_over_list, sum),
    "abs": partial(_calculate, "a", abs),
    "mod": partial(_calculate, "a, b", lambda a, b: round(a - b * math.floor(round(a / b, 9)), 12)),
    "round": partial(_calculate, "x", lambda x: math.floor(x + 0.5)),
    "floor": partial(_calculate, "x", math.floor),
    "ceil": partial(_calculate, "x", math.ceil),
    "exp": partial(_calculate, "x", math.exp),
    "log": partial(_calculate, "x", math.log),
    "sqrt": partial(_calculate, "x", math.sqrt),
    "probit": partial(_calculate, "x", _probit),
    "sin": partial(_of_angle, math.sin),
    "cos": partial(_of_angle, math.cos),
    "power": partial(_calculate, "x, y", math.pow),
}
