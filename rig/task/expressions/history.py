"""The language's functions of earlier trials."""

import ast
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

from rig.task.expressions.operators import number_like
from rig.task.expressions.scope import DECIDED, Function, Scope, Sight
from rig.task.expressions.syntax import given
from rig.task.expressions.values import (
    ANYTHING,
    CONDITION,
    COUNT,
    NUMBER,
    Expr,
    Mistake,
    TrialValues,
    Want,
    either,
)

MAX_WINDOW = 1000
_WINDOW = replace(COUNT, high=MAX_WINDOW)


@dataclass(slots=True)
class Track:
    """The past of one expression, over the decided trials in which it had a value."""

    recent: deque[Any] = field(default_factory=partial(deque, maxlen=MAX_WINDOW))
    total: float = 0  # over the whole past, not only `recent`
    streak: int = 0  # how many of the latest values in a row were true
    length: int = 0  # how many values there have been
    latest: int = -1  # the `TrialValues.count` of the last value

    def add(self, value: Any, count: int) -> None:
        """Note the value that a decided trial gave. A trial that gave none leaves no trace."""
        if value is not None:
            self.length += 1
            self.latest = count
            self.recent.append(value)
            self.streak = self.streak + 1 if value else 0
            if isinstance(value, int | float):
                self.total = round(self.total + value, 12)

    def sum(self, trials: int) -> float:
        """The sum of the latest values, of this many at most."""
        total: float = sum(islice(reversed(self.recent), trials))
        return round(total, 12)


_NO_PAST = Track()


def _track(
    scope: Scope, node: ast.expr, sight: Sight, want: Want = ANYTHING
) -> tuple[Callable[[TrialValues], Track], Expr]:
    """Have an expression's past kept. Gives a way to fetch that past, and the expression."""
    if not sight.history:
        raise Mistake("earlier trials cannot be looked at here")
    expr = scope.wanted(node, replace(DECIDED, history=False, deferred=True), want)
    key = ("past", sight.owner, ast.unparse(node))
    scope.tracks[key] = scope.guarded(expr, scope.location)
    return lambda f: f.memory.get(key, _NO_PAST), expr


def _previous(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    first, second = given(call, "value, default")
    track, expr = _track(scope, first, sight)
    default = scope.build(second, sight)

    def run(frame: TrialValues) -> Any:
        past = track(frame)
        back = 2 if past.latest == frame.count else 1  # once decided, a trial is in its own past
        return past.recent[-back] if past.length >= back else default.run(frame)

    return Expr(either([expr.kind, default.kind]).unbounded(), run)


def _recent(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    first, second = given(call, "value, trials")
    track, expr = _track(scope, first, sight)
    window = scope.wanted(second, sight, _WINDOW).run

    def run(frame: TrialValues) -> float | None:
        past = track(frame)
        trials = window(frame)
        return _share(past.sum(trials), trials) if past.length >= trials else None

    return Expr(number_like(expr), run)


def _mean(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    first, *rest = given(call, "value[, trials]")
    track, expr = _track(scope, first, sight)
    window = scope.wanted(rest[0], sight, _WINDOW).run if rest else None

    def run(frame: TrialValues) -> float | None:
        past = track(frame)
        trials = min(window(frame), past.length) if window else past.length
        return _share(past.sum(trials) if window else past.total, trials) if trials else None

    return Expr(number_like(expr), run)


def _share(total: float, trials: int) -> float:
    return round(total / trials, 12)


def _total(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    first, *rest = given(call, "value[, trials]")
    track, expr = _track(scope, first, sight)
    if not rest:
        return Expr(number_like(expr), lambda f: track(f).total)
    window = scope.wanted(rest[0], sight, _WINDOW).run
    return Expr(number_like(expr), lambda f: track(f).sum(window(f)))


def _streak(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    track, _ = _track(scope, given(call, "condition")[0], sight, CONDITION)
    return Expr(NUMBER, lambda f: track(f).streak)


HISTORY: dict[str, Function] = {
    "mean": _mean,
    "previous": _previous,
    "recent": _recent,
    "total": _total,
    "streak": _streak,
}
