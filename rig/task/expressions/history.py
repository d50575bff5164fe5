"""The language's functions of earlier trials.

Each call has its past kept in the session's memory, and is told of every trial that is decided.
"""

import ast
import math
from bisect import insort
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from msgspec.structs import replace

from rig.task.expressions.operators import number_like
from rig.task.expressions.scope import Function, Scope
from rig.task.expressions.sights import DECIDED, Sight
from rig.task.expressions.syntax import given
from rig.task.expressions.values import (
    ANY,
    ANYTHING,
    CONDITION,
    COUNT,
    NUMBER,
    PROBABILITY,
    Expr,
    Mistake,
    Run,
    TrialValues,
    Want,
    constant,
    either,
)

MAX_WINDOW = 1000
_WINDOW = replace(COUNT, high=MAX_WINDOW)
_STEPS_BACK = replace(COUNT, high=MAX_WINDOW - 1)
_TIME_CONSTANT = Want("number", low=0.01, high=1e6)
_OPTIONS = ("where", "per", "since")
_LOOKING_BACK = replace(DECIDED, history=False, deferred=True)


@dataclass(slots=True)
class Track:
    """The past of one expression, over the decided trials in which it had a value."""

    recent: deque[Any] = field(default_factory=partial(deque, maxlen=MAX_WINDOW))
    total: float = 0  # over the whole past, not only `recent`
    streak: int = 0  # how many of the latest values in a row were true
    repeats: int = 0  # how many of the latest values in a row were the same
    length: int = 0  # how many values there have been
    latest: int = -1  # the `TrialValues.count` of the last value
    ordered: list[float] = field(default_factory=list)  # all of them, for percentiles alone
    spread: float = 0  # the sum of squares about the mean, for `sd` alone
    average: float | None = None  # for `average` alone
    flipped_by: Any = None  # the value of its `flip` when that was last brought up to date

    def add(self, value: Any, count: int) -> None:
        """Note the value that a decided trial gave."""
        self.repeats = self.repeats + 1 if self.length and value == self.recent[-1] else 1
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
# Keeps what only one function needs. It is also told of trials with no value.
Keeper = Callable[[Track, Any, TrialValues], None]


def _track(
    scope: Scope,
    call: ast.Call,
    sight: Sight,
    want: Want = ANYTHING,
    keeper: Keeper | None = None,
) -> tuple[Callable[[TrialValues], Track], Expr]:
    """Have the past of a call's first argument kept. Gives a way to fetch it, and the argument."""
    if sight.deferred:
        hint = "give the inner one a name under 'trial', and use that"
        raise Mistake(f"earlier trials cannot be looked at here, within history; {hint}")
    if not sight.history:
        raise Mistake("earlier trials cannot be looked at here")
    expr = scope.wanted(call.args[0], _LOOKING_BACK, want)
    options = {keyword.arg: keyword.value for keyword in call.keywords}
    where, since = (
        scope.wanted(options[name], _LOOKING_BACK, CONDITION).run if name in options else None
        for name in ("where", "since")
    )
    per = _present(scope, options["per"], sight).run if "per" in options else None
    # Calls that need only the plain past share it.
    texts = map(ast.unparse, [call] if keeper else [call.args[0], *call.keywords])
    key = ("past", sight.owner, *texts)
    value_of = expr.run

    def note(frame: TrialValues) -> None:
        if since and since(frame):
            frame.memory.pop(key, None)
            return
        tracks = frame.memory.setdefault(key, {})
        part = _hashable(per(frame)) if per else None
        track = tracks.get(part) or tracks.setdefault(part, Track())
        value = value_of(frame) if not where or where(frame) else None
        if value is not None:
            track.add(value, frame.count)
        if keeper:
            keeper(track, value, frame)

    def fetch(frame: TrialValues) -> Track:
        tracks: dict[Any, Track] | None = frame.memory.get(key)
        return tracks.get(_hashable(per(frame)) if per else None, _NO_PAST) if tracks else _NO_PAST

    scope.tracks[key] = scope.guarded(Expr(ANY, note), scope.location).run
    return fetch, expr


def _present(scope: Scope, node: ast.expr, sight: Sight, want: Want = ANYTHING) -> Expr:
    """An argument that is worked out both now and once the trial is decided, and so the same."""
    stages = tuple(stage for stage in sight.stages if stage in DECIDED.stages)
    steady = replace(sight, stages=stages, draws=False, history=False, events=False)
    return scope.wanted(node, steady, want)


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _window(scope: Scope, nodes: list[ast.expr], sight: Sight) -> Run | None:
    return scope.wanted(nodes[0], sight, _WINDOW).run if nodes else None


def _previous(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    _, second, *rest = given(call, "value, default[, back]", _OPTIONS)
    track, expr = _track(scope, call, sight)
    default = scope.build(second, sight)
    steps = scope.wanted(rest[0], sight, _STEPS_BACK).run if rest else lambda _: 1

    def run(frame: TrialValues) -> Any:
        past = track(frame)
        is_decided = past.latest == frame.count  # then this trial is in its own past
        back = steps(frame) + is_decided
        return past.recent[-back] if past.length >= back else default.run(frame)

    return Expr(either([expr.kind, default.kind]).unbounded(), run)


def _recent(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    _, second = given(call, "value, trials", _OPTIONS)
    track, expr = _track(scope, call, sight)
    window = scope.wanted(second, sight, _WINDOW).run

    def run(frame: TrialValues) -> float | None:
        past = track(frame)
        trials = window(frame)
        return _share(past.sum(trials), trials) if past.length >= trials else None

    return Expr(number_like(expr), run)


def _mean(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    _, *rest = given(call, "value[, trials]", _OPTIONS)
    track, expr = _track(scope, call, sight)
    window = _window(scope, rest, sight)

    def run(frame: TrialValues) -> float | None:
        past = track(frame)
        trials = min(window(frame), past.length) if window else past.length
        return _share(past.sum(trials) if window else past.total, trials) if trials else None

    return Expr(number_like(expr), run)


def _share(total: float, trials: int) -> float:
    return round(total / trials, 12)


def _total(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    _, *rest = given(call, "value[, trials]", _OPTIONS)
    track, expr = _track(scope, call, sight)
    if window := _window(scope, rest, sight):
        return Expr(number_like(expr), lambda f: track(f).sum(window(f)))
    return Expr(number_like(expr), lambda f: track(f).total)


def _streak(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    given(call, "condition", _OPTIONS)
    track, _ = _track(scope, call, sight, CONDITION)
    return Expr(NUMBER, lambda f: track(f).streak)


def _repeats(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    given(call, "value", _OPTIONS)
    track, _ = _track(scope, call, sight)
    return Expr(NUMBER, lambda f: track(f).repeats)


def _median(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    _, *rest = given(call, "value[, trials]", _OPTIONS)
    return _ranked(scope, call, sight, constant(0.5), _window(scope, rest, sight))


def _percentile(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    _, second, *rest = given(call, "value, share[, trials]", _OPTIONS)
    share = scope.build(second, sight)
    if share.constant and share.kind == constant(share.value).kind and _is_per_cent(share.value):
        raise Mistake(f"a percentile is a share; write {share.value:g} %")
    share = scope.wanted(second, sight, PROBABILITY)
    return _ranked(scope, call, sight, share, _window(scope, rest, sight))


def _extreme(share: int, scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    _, *rest = given(call, "value[, trials]", _OPTIONS)
    return _ranked(scope, call, sight, constant(share), _window(scope, rest, sight))


def _sd(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    """The standard deviation of a sample."""
    _, *rest = given(call, "value[, trials]", _OPTIONS)
    window = _window(scope, rest, sight)
    track, expr = _track(scope, call, sight, keeper=None if window else _keep_spread)

    def run(frame: TrialValues) -> float | None:
        past = track(frame)
        trials = min(window(frame), past.length) if window else past.length
        if trials < 2:
            return None
        spread = past.spread
        if window:
            mean = past.sum(trials) / trials
            spread = sum((each - mean) ** 2 for each in islice(reversed(past.recent), trials))
        return round(math.sqrt(max(spread, 0) / (trials - 1)), 12)

    return Expr(number_like(expr), run)


def _keep_spread(track: Track, value: Any, _: TrialValues) -> None:
    """Welford's rule. The track already has the value."""
    if value is not None and track.length > 1:
        track.spread += (
            (value - track.total / track.length) ** 2 * track.length / (track.length - 1)
        )


def _is_per_cent(value: Any) -> bool:
    return isinstance(value, int | float) and 1 < value <= 100


def _keep_in_order(track: Track, value: Any, _: TrialValues) -> None:
    if value is not None:
        insort(track.ordered, value)


def _ranked(scope: Scope, call: ast.Call, sight: Sight, share: Expr, window: Run | None) -> Expr:
    """The value below which a share of the past lies, on a straight line between neighbours."""
    track, expr = _track(scope, call, sight, keeper=None if window else _keep_in_order)

    def run(frame: TrialValues) -> float | None:
        past = track(frame)
        values = sorted(islice(reversed(past.recent), window(frame))) if window else past.ordered
        if not values:
            return None
        rank = share.run(frame) * (len(values) - 1)
        below, above = values[math.floor(rank)], values[math.ceil(rank)]
        return round(float(below + (above - below) * (rank % 1)), 12)

    return Expr(number_like(expr), run)


def _average(scope: Scope, call: ast.Call, sight: Sight) -> Expr:
    """An exponential average, which keeps exp(-1 / trials) of itself at each new value."""
    _, second, third = given(call, "value, trials, start", (*_OPTIONS, "flip"))
    trials = _present(scope, second, sight, _TIME_CONSTANT)
    start = _present(scope, third, sight)
    flips = [_present(scope, each.value, sight) for each in call.keywords if each.arg == "flip"]

    def standing(track: Track, frame: TrialValues) -> float | None:
        if track.average is None:
            first: float | None = start.run(frame)
            return first
        has_flipped = flips and flips[0].run(frame) != track.flipped_by
        return round(1 - track.average, 12) if has_flipped else track.average

    def keep(track: Track, value: Any, frame: TrialValues) -> None:
        average = standing(track, frame)
        if value is not None:
            kept = math.exp(-1 / trials.run(frame))
            average = value if average is None else kept * average + (1 - kept) * value
        track.average = None if average is None else round(float(average), 12)
        track.flipped_by = flips[0].run(frame) if flips else None

    # One that flips has to outlast the block whose end it decides.
    track, expr = _track(scope, call, replace(sight, owner="") if flips else sight, keeper=keep)
    kind = either([number_like(expr), number_like(start)])
    if flips and kind.unit:
        raise Mistake(f"'flip' gives 1 minus the average, so it is for shares, not for {kind}")
    return Expr(kind, lambda f: standing(track(f), f))


HISTORY: dict[str, Function] = {
    "mean": _mean,
    "median": _median,
    "percentile": _percentile,
    "lowest": partial(_extreme, 0),
    "highest": partial(_extreme, 1),
    "sd": _sd,
    "average": _average,
    "previous": _previous,
    "recent": _recent,
    "total": _total,
    "streak": _streak,
    "repeats": _repeats,
}
