"""The functions of the protocol language: draws, history, events and arithmetic."""

import ast
import math
from bisect import bisect
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, islice
from typing import Any

from rig.errors import suggest
from rig.task import operators, syntax
from rig.task.scope import DECIDED, Scope, Sight
from rig.task.values import (
    ANYTHING,
    CONDITION,
    COUNT,
    FLAG,
    LARGEST,
    LIST,
    NUMBER,
    PLAIN,
    PROBABILITY,
    Expr,
    Frame,
    Kind,
    Mistake,
    Want,
    constant,
    derived,
    either,
    keyed_draw,
    sane,
)

MAX_WINDOW = 1000
_WINDOW = replace(COUNT, high=MAX_WINDOW)
_WHOLE = Want("number", low=-LARGEST, high=LARGEST, whole=True)

Function = Callable[[Scope, ast.Call, Sight], Expr]


def _given(call: ast.Call, usage: str) -> list[ast.expr]:
    """The call's arguments, which must suit a usage such as `a, b[, c]` or `a, ...`."""
    least = usage.split("[")[0].count(",") + 1 - usage.count("...")
    most = math.inf if "..." in usage else usage.count(",") + 1
    if call.keywords or not least <= len(call.args) <= most:
        name = syntax.text_of(call.func)
        raise Mistake(f"write {name}({usage}), not {syntax.text_of(call)}; decimals take a point")
    return call.args


def _same_unit(scope: Scope, nodes: list[ast.expr], sight: Sight) -> tuple[list[Expr], Kind]:
    parts = [scope.wanted(node, sight, ANYTHING) for node in nodes]
    operators.numeric(*parts)
    return parts, either(part.kind for part in parts)


# Draws


def _drawer(scope: Scope, call: ast.Call, sight: Sight) -> Callable[[Frame], float]:
    if not sight.draws:
        raise Mistake(
            f"{syntax.text_of(call.func)}() draws at random, which is done only under 'trial', "
            "so that every draw is saved as a column"
        )
    key = scope.draw_key()
    return lambda f: keyed_draw(f.seed, key, f.number)


def _range(low: Expr, high: Expr) -> Callable[[Frame], tuple[float, float]]:
    def ends(frame: Frame) -> tuple[float, float]:
        a, b = low.run(frame), high.run(frame)
        if a is None or b is None or a > b:
            raise Mistake(f"the lower limit '{low.text}' is above the upper limit '{high.text}'")
        return a, b

    if low.constant and high.constant:
        fixed = ends(Frame())
        return lambda _: fixed
    return ends


def _to_cycle(kind: Kind) -> int:
    """Times are drawn to the board's 0.1 ms, so that the tables hold what was really timed."""
    return 4 if kind.unit == "s" else 9


def _uniform(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    draw = _drawer(scope, call, sight)
    (low, high), kind = _same_unit(scope, _given(call, "low, high"), sight)
    ends, digits = _range(low, high), _to_cycle(kind)

    def run(frame: Frame) -> float:
        a, b = ends(frame)
        return round(a + (b - a) * draw(frame), digits)

    return Expr(kind, run)


def _integer(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    draw = _drawer(scope, call, sight)
    low, high = (scope.wanted(node, sight, _WHOLE) for node in _given(call, "low, high"))
    ends = _range(low, high)

    def run(frame: Frame) -> int:
        a, b = ends(frame)
        return int(a) + int((b - a + 1) * draw(frame))

    return Expr(either([low.kind, high.kind]), run)


def _exponential(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    draw = _drawer(scope, call, sight)
    (scale, low, high), kind = _same_unit(scope, _given(call, "scale, low, high"), sight)
    positive = Want("number", kind.unit, low=1e-9)
    positive.check_kind(scale.kind, scale.text)
    ends, digits = _range(low, high), _to_cycle(kind)

    def run(frame: Frame) -> float:
        a, b = ends(frame)
        tau: float = positive.check_value(scale.run(frame), scale.text)
        return round(a - tau * math.log1p(draw(frame) * math.expm1((a - b) / tau)), digits)

    return Expr(either([low.kind, high.kind]), run)


def _chance(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    draw = _drawer(scope, call, sight)
    probability = scope.wanted(_given(call, "probability")[0], sight, PROBABILITY).run
    return Expr(FLAG, lambda f: draw(f) < probability(f))


def options_of(expr: Expr) -> Callable[[Frame], list[Any]]:
    def options(frame: Frame) -> list[Any]:
        items: list[Any] = expr.run(frame)
        if not items:
            raise Mistake(f"'{expr.text}' is an empty list")
        return items

    if expr.constant:
        options(Frame())
    return options


def _choice(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    draw = _drawer(scope, call, sight)
    listed, *weighted = (scope.wanted(n, sight, LIST) for n in _given(call, "options[, weights]"))
    options = options_of(listed)
    for weights in weighted:
        replace(PLAIN, low=0).check_kind(weights.kind.element, weights.text)

    def pick(frame: Frame, share: float) -> Any:
        items = options(frame)
        weights = weighted[0].run(frame) if weighted else [1] * len(items)
        if len(weights) != len(items) or None in weights or min(weights) < 0 or not any(weights):
            raise Mistake("choice() needs one weight for each option, none negative, not all 0")
        totals = list(accumulate(weights))
        return items[bisect(totals, share * totals[-1])]

    if all(part.constant for part in (listed, *weighted)):
        pick(Frame(), 0)
    return Expr(listed.kind.element, lambda f: pick(f, draw(f)))


def shuffled_index(frame: Frame, key: str, position: int, size: int) -> int:
    """An index in a run of shuffles of `size` things, each of which uses all of them once."""
    deal, place = divmod(position, size)
    if frame.memory.get(key, (None,))[0] != (deal, size):
        order = sorted(range(size), key=lambda n: keyed_draw(frame.seed, f"{key}.{n}", deal))
        frame.memory[key] = ((deal, size), order)
    index: int = frame.memory[key][1][place]
    return index


def _shuffled(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    _drawer(scope, call, sight)
    first, *rest = _given(call, "options[, copies]")
    listed = scope.wanted(first, sight, LIST)
    copies = scope.wanted(rest[0], sight, replace(COUNT, high=100)) if rest else constant(1)
    options, key = options_of(listed), scope.draw_key()

    def run(frame: Frame) -> Any:
        items = options(frame)
        size = len(items) * copies.run(frame)
        if size > MAX_WINDOW:
            raise Mistake(f"shuffled() deals at most {MAX_WINDOW} items at a time")
        return items[shuffled_index(frame, key, frame.count, size) % len(items)]

    expr = Expr(listed.kind.element, run)
    if listed.constant and copies.constant:
        run(Frame())
    return expr


# History


@dataclass(slots=True)
class Track:
    """The past of one expression, over the decided trials in which it had a value."""

    recent: deque[Any] = field(default_factory=partial(deque, maxlen=MAX_WINDOW))
    total: float = 0
    streak: int = 0

    def add(self, value: Any) -> None:
        if value is not None:
            self.recent.append(value)
            self.streak = self.streak + 1 if value else 0
            if isinstance(value, int | float):
                self.total += value

    def sum(self, trials: int) -> float:
        return math.fsum(islice(reversed(self.recent), trials))


_NO_PAST = Track()


def _track(
    scope: Scope, node: ast.expr, sight: Sight, want: Want = ANYTHING
) -> tuple[Callable[[Frame], Track], Expr]:
    if not sight.history:
        raise Mistake("earlier trials cannot be looked at here")
    expr = scope.wanted(node, replace(DECIDED, history=False), want)
    key = ("past", sight.owner, ast.unparse(node))
    scope.tracks[key] = scope.guarded(expr, scope.location)
    return lambda f: f.memory.get(key, _NO_PAST), expr


def _previous(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    first, second = _given(call, "value, default")
    (track, expr), default = _track(scope, first, sight), scope.build(second, sight)

    def run(frame: Frame) -> Any:
        past = track(frame).recent
        return past[-1] if past else default.run(frame)

    return Expr(either([expr.kind, default.kind]).unbounded(), run)


def _number_like(expr: Expr) -> Kind:
    operators.numeric(expr)
    return NUMBER if expr.kind.shape == "flag" else expr.kind.unbounded()


def _recent(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    first, second = _given(call, "value, trials")
    (track, expr), window = _track(scope, first, sight), scope.wanted(second, sight, _WINDOW).run

    def run(frame: Frame) -> float | None:
        past, trials = track(frame), window(frame)
        return past.sum(trials) / trials if len(past.recent) >= trials else None

    return Expr(_number_like(expr), run)


def _total(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    first, *rest = _given(call, "value[, trials]")
    track, expr = _track(scope, first, sight)
    if not rest:
        return Expr(_number_like(expr), lambda f: track(f).total)
    window = scope.wanted(rest[0], sight, _WINDOW).run
    return Expr(_number_like(expr), lambda f: track(f).sum(window(f)))


def _streak(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    track, _ = _track(scope, _given(call, "condition")[0], sight, CONDITION)
    return Expr(NUMBER, lambda f: track(f).streak)


# Events


def _from_events(
    column: int, combine: Callable[[list[float]], Any], scope: Scope, call: ast.Call, sight: Sight
) -> Expr:
    name = syntax.text_of(call.func)
    if not sight.events:
        raise Mistake(f"{name}() looks at a trial's events; use it under 'record' or 'measure'")
    if not call.args or [keyword.arg for keyword in call.keywords] not in ([], ["during"]):
        raise Mistake(f"write {name}(event, ...) or {name}(event, ..., during=state)")
    during = [_state(scope, syntax.text_of(keyword.value)) for keyword in call.keywords]
    events: list[tuple[Expr, str]] = []
    for text in map(syntax.text_of, call.args):
        source, _, verb = text.partition(".")
        if verb == "entered":
            events.append((constant(_state(scope, source)), ".entered"))
        else:
            events.append((scope.event(text, sight, levels=False).source, f".{verb}"))
    scope.watched |= {word + verb for source, verb in events for word in source.kind.words}

    def run(frame: Frame) -> Any:
        names = [f"{source.run(frame)}{verb}" for source, verb in events]
        found = [
            row[column]
            for (event, state), row in frame.seen.items()
            if event in names and (not during or state in during)
        ]
        return round(combine(found), 6) if found or combine is sum else None

    return Expr(NUMBER if combine is sum else Kind("number", "s"), run)


def _state(scope: Scope, name: str) -> str:
    if name not in scope.states:
        raise Mistake(f"unknown state '{name}'{suggest(name, sorted(scope.states))}")
    return name


# Arithmetic


def _calculate(
    usage: str, apply: Callable[..., float], scope: Scope, call: ast.Call, sight: Sight
) -> Expr:
    """`x` in the usage is a plain number; the others may have a unit, the same for all."""
    parts = [scope.build(node, sight) for node in _given(call, usage)]
    operators.numeric(*parts)
    kind = either(_number_like(part) for part in parts)
    if usage.startswith("x"):
        PLAIN.check_kind(kind, syntax.text_of(call.args[0]))

    def run(frame: Frame) -> float | None:
        values = [part.run(frame) for part in parts]
        return None if None in values else sane(apply(*values))

    return derived(kind, run, *parts)


def _item(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    first, second = _given(call, "list, position")
    listed, position = scope.wanted(first, sight, LIST), scope.wanted(second, sight, COUNT)

    def run(frame: Frame) -> Any:
        items, at = listed.run(frame), position.run(frame)
        if at > len(items):
            raise Mistake(f"'{listed.text}' has no item {at}")
        return items[at - 1]

    return derived(listed.kind.element, run, listed, position)


FUNCTIONS: dict[str, Function] = {
    "uniform": _uniform,
    "integer": _integer,
    "exponential": _exponential,
    "chance": _chance,
    "choice": _choice,
    "shuffled": _shuffled,
    "previous": _previous,
    "recent": _recent,
    "total": _total,
    "streak": _streak,
    "first": partial(_from_events, 0, min),
    "last": partial(_from_events, 1, max),
    "count": partial(_from_events, 2, sum),
    "item": _item,
    "min": partial(_calculate, "a, b, ...", min),
    "max": partial(_calculate, "a, b, ...", max),
    "abs": partial(_calculate, "a", abs),
    "mod": partial(_calculate, "a, b", lambda a, b: a % b),
    "round": partial(_calculate, "x", lambda x: math.floor(x + 0.5)),
    "floor": partial(_calculate, "x", math.floor),
    "ceil": partial(_calculate, "x", math.ceil),
    "exp": partial(_calculate, "x", math.exp),
    "log": partial(_calculate, "x", math.log),
    "sqrt": partial(_calculate, "x", math.sqrt),
    "power": partial(_calculate, "x, y", math.pow),
}
