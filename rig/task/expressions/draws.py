"""The language's random draws. Each depends only on the seed, its name and the trial."""

import ast
import math
import random
from bisect import bisect
from collections.abc import Callable
from itertools import accumulate
from typing import Any

from msgspec.structs import replace

from rig.task.expressions import operators, syntax
from rig.task.expressions.scope import Function, Scope
from rig.task.expressions.sights import Sight
from rig.task.expressions.syntax import given
from rig.task.expressions.values import (
    ANYTHING,
    COUNT,
    FLAG,
    LARGEST,
    LIST,
    MAX_LIST_VALUES,
    PLAIN,
    PROBABILITY,
    BadValue,
    Expr,
    Kind,
    Mistake,
    TrialValues,
    Want,
    constant,
    either,
    keyed_draw,
)

MAX_DECK = 10_000
_MOST_REDRAWS = 10_000
_MOST_SDS = 6  # one normal draw in 500 million would lie further out
_MOST_MEANS = 34  # no exponential draw from 48 random bits is longer
_MOST_EVENTS = 500  # as a Poisson mean; exp(-mean) must not vanish
_SHAPE = Want("number", low=0.001, high=1e6)
_WHOLE = Want("number", low=-LARGEST, high=LARGEST, whole=True)


def _same_unit(scope: Scope, nodes: list[ast.expr], sight: Sight) -> tuple[list[Expr], Kind]:
    parts = [scope.wanted(node, sight, ANYTHING) for node in nodes]
    operators.numeric(*parts)
    unit = next((part.kind.unit for part in parts if part.kind.unit), "")
    for part in parts:
        Want("number", unit).check_kind(part.kind, part.text)
    return parts, either(part.kind for part in parts)


def _drawer(scope: Scope, call: ast.Call, sight: Sight) -> Callable[[TrialValues], float]:
    """A way to get each trial's random number in [0, 1) for this call alone."""
    if not sight.draws:
        raise Mistake(
            f"{syntax.text_of(call.func)}() draws at random, which is done only under 'trial' or "
            "'session', so that every draw is saved"
        )
    key = scope.draw_key()
    scope.draw_names.append(key)
    return lambda f: keyed_draw(f.seed, key, f.number)


def _range(low: Expr, high: Expr) -> Callable[[TrialValues], tuple[float, float]]:
    def ends(frame: TrialValues) -> tuple[float, float]:
        a, b = low.run(frame), high.run(frame)
        if a is None or b is None:
            raise Mistake(f"'{low.text if a is None else high.text}' has no value")
        if a > b:
            message = f"the lower limit '{low.text}' is above the upper limit '{high.text}'"
            raise BadValue(message, low.text, high.text)
        return a, b

    if low.constant and high.constant:
        fixed = ends(TrialValues())
        return lambda _: fixed
    return ends


def _to_cycle(kind: Kind) -> int:
    """Times are drawn to the board's 0.1 ms, so that the tables hold what was really timed."""
    return 4 if kind.unit == "s" else 9


def _rounded(value: float, digits: int, low: float, high: float) -> float:
    value = round(value, digits)
    return low if value < low else high if value > high else value


def _uniform(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    draw = _drawer(scope, call, sight)
    (low, high), kind = _same_unit(scope, given(call, "low, high"), sight)
    ends = _range(low, high)
    digits = _to_cycle(kind)

    def run(frame: TrialValues) -> float:
        a, b = ends(frame)
        return _rounded(a + (b - a) * draw(frame), digits, a, b)

    return Expr(kind, run)


def _integer(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    draw = _drawer(scope, call, sight)
    low, high = (scope.wanted(node, sight, _WHOLE) for node in given(call, "low, high"))
    ends = _range(low, high)

    def run(frame: TrialValues) -> int:
        a, b = ends(frame)
        return int(a) + int((b - a + 1) * draw(frame))

    return Expr(either([low.kind, high.kind]), run)


def _exponential(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    draw = _drawer(scope, call, sight)
    if len(call.args) not in (1, 3):
        hint = "for a longest wait, write exponential(mean, 0 s, longest)"
        raise Mistake(f"write exponential(mean) or exponential(scale, low, high); {hint}")
    (scale, *limits), kind = _same_unit(scope, given(call, "scale[, low, high]"), sight)
    positive = Want("number", kind.unit, low=1e-9)
    positive.check_kind(scale.kind, scale.text)
    low, high = limits or (
        constant(0.0, kind.unit),
        operators.arithmetic(ast.Mult(), constant(_MOST_MEANS), scale),
    )
    ends = _range(low, high)
    digits = _to_cycle(kind)

    def run(frame: TrialValues) -> float:
        a, b = ends(frame)
        tau: float = positive.check_value(scale.run(frame), scale.text)
        beyond = -tau * math.log1p(draw(frame) * math.expm1((a - b) / tau))
        return _rounded(a + beyond, digits, a, b)

    return Expr(either([low.kind, high.kind]), run)


def _geometric(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    draw = _drawer(scope, call, sight)
    chance = scope.wanted(given(call, "probability")[0], sight, replace(PROBABILITY, low=1e-6))

    def tries(probability: float, share: float) -> int:
        if probability == 1:
            return 1
        return 1 + math.floor(math.log1p(-share) / math.log1p(-probability))

    span = chance.kind.span and (1, tries(chance.kind.span[0], 1 - 2**-48))
    return Expr(Kind("number", span=span), lambda f: tries(chance.run(f), draw(f)))


def _poisson(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    draw = _drawer(scope, call, sight)
    mean = scope.wanted(given(call, "mean")[0], sight, Want("number", low=0, high=_MOST_EVENTS))

    def run(frame: TrialValues) -> int:
        expected, share = mean.run(frame), draw(frame)
        count, chance = 0, math.exp(-expected)
        while share >= chance and (count < expected or chance > 2**-48):
            share -= chance
            count += 1
            chance *= expected / count
        return count

    return Expr(Kind("number"), run)


def _normal(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    from statistics import NormalDist  # slow to import, and seldom needed

    draw = _drawer(scope, call, sight)
    if len(call.args) == 3:
        raise Mistake("write normal(mean, sd), or with both limits, normal(mean, sd, low, high)")
    (mean, sd, *limits), kind = _same_unit(scope, given(call, "mean, sd[, low, high]"), sight)
    anywhere = Want("number", kind.unit)
    spread = replace(anywhere, low=0)
    spread.check_kind(sd.kind, sd.text)
    ends = _range(*limits) if limits else lambda _: (-math.inf, math.inf)
    digits = _to_cycle(kind)
    standard = NormalDist()

    def run(frame: TrialValues) -> float:
        a, b = ends(frame)
        centre: float = anywhere.check_value(mean.run(frame), mean.text)
        width: float = spread.check_value(sd.run(frame), sd.text)
        if not width:
            return _rounded(centre, digits, a, b)
        # Drawing from the share that lies within the limits is the same as drawing again.
        least, most = (
            standard.cdf(min(max((end - centre) / width, -_MOST_SDS), _MOST_SDS)) for end in (a, b)
        )
        score = standard.inv_cdf(least + (most - least) * draw(frame))
        return _rounded(centre + width * score, digits, a, b)

    if limits:
        return Expr(either(limit.kind for limit in limits), run)
    span = None
    if mean.kind.span and sd.kind.span:
        reach = _MOST_SDS * sd.kind.span[1]
        span = (round(mean.kind.span[0] - reach, 9), round(mean.kind.span[1] + reach, 9))
    return Expr(Kind("number", kind.unit, span), run)


def _beta(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    draw = _drawer(scope, call, sight)
    a, b = (scope.wanted(node, sight, _SHAPE).run for node in given(call, "a, b"))
    return Expr(
        Kind("number", span=(0, 1)),
        lambda f: round(random.Random(draw(f).hex()).betavariate(a(f), b(f)), 9),
    )


def _redrawn(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    _drawer(scope, call, sight)
    nodes = given(call, "draw, low, high")
    called = {syntax.text_of(n.func) for n in ast.walk(nodes[0]) if isinstance(n, ast.Call)}
    (value, low, high), _ = _same_unit(scope, nodes, sight)
    for name in sorted(called & {"redrawn", "shuffled"}):
        raise Mistake(f"{name}() cannot be drawn again")
    if not called & DRAWS.keys():
        hint = "put the draw itself here, or use clip() to keep a value within limits"
        raise Mistake(f"'{value.text}' draws nothing; {hint}")
    ends = _range(low, high)

    def run(frame: TrialValues) -> float:
        a, b = ends(frame)
        again = replace(frame)
        for _ in range(_MOST_REDRAWS):
            drawn: float | None = value.run(again)
            if drawn is not None and a <= drawn <= b:
                return drawn
            again.seed += 1 << 64
        raise Mistake(f"'{value.text}' hardly ever falls between '{low.text}' and '{high.text}'")

    return Expr(either([low.kind, high.kind]), run)


def _permuted(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    draw = _drawer(scope, call, sight)
    listed = scope.wanted(given(call, "list")[0], sight, LIST)

    def run(frame: TrialValues) -> list[Any]:
        items = listed.run(frame)
        key = draw(frame).hex()
        return [items[n] for n in sorted(range(len(items)), key=lambda n: keyed_draw(0, key, n))]

    return Expr(replace(listed.kind, places=()), run)


def _chance(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    draw = _drawer(scope, call, sight)
    probability = scope.wanted(given(call, "probability")[0], sight, PROBABILITY).run
    return Expr(FLAG, lambda f: draw(f) < probability(f))


def options_of(expr: Expr) -> Callable[[TrialValues], list[Any]]:
    """A way to get a trial's list to draw from, which refuses an empty one."""

    def options(frame: TrialValues) -> list[Any]:
        items: list[Any] = expr.run(frame)
        if not items:
            raise BadValue(f"'{expr.text}' is an empty list", expr.text)
        return items

    if expr.constant:
        options(TrialValues())
    return options


def _choice(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    draw = _drawer(scope, call, sight)
    kind, pick = _picker(scope, given(call, "options[, weights]"), sight)
    return Expr(kind, lambda f: pick(f, [draw(f)])[0])


def _choices(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    draw = _drawer(scope, call, sight)
    first, second, *rest = given(call, "options, count[, weights]")
    kind, pick = _picker(scope, [first, *rest], sight)
    if kind.shape == "list":
        raise Mistake("choices() draws single values, and these options are lists")
    count = scope.wanted(second, sight, replace(COUNT, high=MAX_LIST_VALUES))

    def run(frame: TrialValues) -> list[Any]:
        key = draw(frame).hex()
        return pick(frame, [keyed_draw(0, key, n) for n in range(count.run(frame))])

    return Expr(Kind("list", item=kind, size=int(min(count.span[1], MAX_LIST_VALUES))), run)


def _picker(
    scope: Scope, nodes: list[ast.expr], sight: Sight
) -> tuple[Kind, Callable[[TrialValues, list[float]], list[Any]]]:
    """The kind of some options, and a way to pick one by its weight for each random number."""
    listed, *weighted = (scope.wanted(node, sight, LIST) for node in nodes)
    options = options_of(listed)
    for weights in weighted:
        replace(PLAIN, low=0).check_kind(weights.kind.element, f"an item of {weights.text}")

    def pick(frame: TrialValues, shares: list[float]) -> list[Any]:
        items = options(frame)
        weights = weighted[0].run(frame) if weighted else [1] * len(items)
        one_each = len(weights) == len(items) and None not in weights
        if not one_each or min(weights) < 0 or not any(weights):
            raise Mistake("choice() needs one weight for each option, none negative, not all 0")
        totals = list(accumulate(weights))
        return [items[bisect(totals, share * totals[-1])] for share in shares]

    if all(part.constant for part in (listed, *weighted)):
        pick(TrialValues(), [])
    return listed.kind.element, pick


def shuffled_index(frame: TrialValues, key: str, position: int, size: int) -> int:
    """An index in a run of shuffles of `size` things, each of which uses all of them once."""
    deal, place = divmod(position, size)
    if frame.memory.get(key, (None,))[0] != (deal, size):
        order = sorted(range(size), key=lambda n: keyed_draw(frame.seed, f"{key}.{n}", deal))
        frame.memory[key] = ((deal, size), order)
    index: int = frame.memory[key][1][place]
    return index


def _shuffled(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    _drawer(scope, call, sight)
    first, *rest = given(call, "options[, copies]")
    listed = scope.wanted(first, sight, LIST)
    copies = scope.wanted(rest[0], sight, COUNT) if rest else constant(1)
    options = options_of(listed)
    key = scope.draw_key()

    def cards(frame: TrialValues) -> int:
        size: int = len(options(frame)) * copies.run(frame)
        if size > MAX_DECK:
            raise Mistake(f"shuffled() deals at most {MAX_DECK} items at a time")
        return size

    def run(frame: TrialValues) -> Any:
        items = options(frame)
        return items[shuffled_index(frame, key, frame.count, cards(frame)) % len(items)]

    if listed.constant and copies.constant:
        cards(TrialValues())
    return Expr(listed.kind.element, run)


DRAWS: dict[str, Function] = {
    "uniform": _uniform,
    "integer": _integer,
    "exponential": _exponential,
    "geometric": _geometric,
    "poisson": _poisson,
    "normal": _normal,
    "beta": _beta,
    "redrawn": _redrawn,
    "permuted": _permuted,
    "chance": _chance,
    "choice": _choice,
    "choices": _choices,
    "shuffled": _shuffled,
}
