"""Arithmetic, comparison and logic: their rules for units, and what they do with `none`.

Arithmetic and comparison with a missing value give `none`, so that history passes over the trial.
"""

import ast
import operator
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from rig import units
from rig.task.expressions.values import (
    ANY,
    FLAG,
    NUMBER,
    Expr,
    Kind,
    Mistake,
    TrialValues,
    derived,
    either,
    sane,
)

_ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_ORDER: dict[type, Callable[[float, float], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
Test = Callable[[Any, Any], bool | None]
_RECIPROCAL = {"s": "hz", "hz": "s"}


def numeric(*parts: Expr) -> None:
    """Raise `Mistake` unless each part can be calculated with. True and false count as 1 and 0."""
    for part in parts:
        if part.kind.shape not in ("number", "flag", "any"):
            raise Mistake(f"a number is needed here, not {part.kind}")


def number_like(expr: Expr) -> Kind:
    """The kind of a sum or mean of this expression: its unit, with no known range."""
    numeric(expr)
    return NUMBER if expr.kind.shape == "flag" else expr.kind.unbounded()


def _unit_of(op: ast.operator, left: Kind, right: Kind) -> str:
    if isinstance(op, ast.Add | ast.Sub):
        return either([left, right]).unit
    if not right.unit:
        return left.unit
    if isinstance(op, ast.Mult) and not left.unit:
        return right.unit
    if left.unit == (_RECIPROCAL.get(right.unit) if isinstance(op, ast.Mult) else right.unit):
        return ""
    if not left.unit and right.unit in _RECIPROCAL:
        return _RECIPROCAL[right.unit]
    if isinstance(op, ast.Div) and right.unit == "s" and f"{left.unit}/s" in units.KINDS:
        return f"{left.unit}/s"
    if isinstance(op, ast.Div) and left.unit == f"{right.unit}/s":
        return "hz"
    for one, other in ((left.unit, right.unit), (right.unit, left.unit)):
        if isinstance(op, ast.Mult) and one == "hz" and f"{other}/s" in units.KINDS:
            return f"{other}/s"
        if isinstance(op, ast.Mult) and one == "s" and other.endswith("/s"):
            return other.removesuffix("/s")
    verb = "multiplied" if isinstance(op, ast.Mult) else "divided"
    hint = "; divide first, as in (subject.weight / 25 g)" * ("g" in (left.unit, right.unit))
    raise Mistake(f"{left} cannot be {verb} by {right}{hint}")


def arithmetic(op: ast.operator, left: Expr, right: Expr) -> Expr:
    """Build `left + right`, or the same with `-`, `*` or `/`, and work out its unit and range."""
    if type(op) not in _ARITHMETIC:
        raise Mistake("the operators are + - * and /; see also power(), floor() and mod()")
    numeric(left, right)
    apply = _ARITHMETIC[type(op)]
    run_left, run_right = left.run, right.run

    def run(frame: TrialValues) -> float | None:
        a, b = run_left(frame), run_right(frame)
        if a is None or b is None:
            return None
        result = sane(apply(a, b))
        return round(result, 12)  # so that 0.1 + 0.2 == 0.3, as on paper

    if ANY in (left.kind, right.kind):
        return derived(ANY, run, left, right)
    if isinstance(op, ast.Div) and right.kind.span == (0, 0):
        raise Mistake("division by zero")
    span = None
    # With one side fixed, the ends of the other side give ends that really occur.
    fixed_side = right.constant or (left.constant and not isinstance(op, ast.Div))
    if left.kind.span and right.kind.span and fixed_side:
        ends = [round(apply(a, b), 12) for a in left.kind.span for b in right.kind.span]
        span = (min(ends), max(ends))
    return derived(Kind("number", _unit_of(op, left.kind, right.kind), span), run, left, right)


def _never_equal(left: Expr, right: Expr, *, recorded: bool) -> None:
    """Refuse a comparison of words that can never be equal, since it is likely a slip.

    Two single words may be a setting and its test. What states record cannot be set.
    """
    word, value = sorted((right, left), key=lambda side: (len(side.kind.words), not side.constant))
    few, many = word.kind.words, value.kind.words
    if few and not few & many and (len(many) > 1 or recorded):
        raise Mistake(f"'{value.text}' is never '{min(few)}'; it is {' or '.join(sorted(many))}")


def _test(op: ast.cmpop, left: Expr, right: Expr, recorded: bool) -> Test:
    if isinstance(op, ast.In | ast.NotIn):
        if right.kind.shape not in ("list", "any"):
            raise Mistake("'in' needs a list after it")
        either([left.kind, right.kind.element])
        wanted = isinstance(op, ast.In)
        return lambda a, b: (a in (b or ())) == wanted
    either([left.kind, right.kind])
    if isinstance(op, ast.Eq | ast.NotEq):
        _never_equal(left, right, recorded=recorded)
        return operator.eq if isinstance(op, ast.Eq) else operator.ne
    numeric(left, right)
    order = _ORDER[type(op)]
    return lambda a, b: a is not None and b is not None and order(a, b)


def _asks_if_missing(side: Expr) -> bool:
    """Whether it is the word `none`, or a list that has it."""
    value = side.value if side.constant else 0
    return value is None or (isinstance(value, list) and None in value)


def _of_known(test: Test) -> Test:
    return lambda a, b: None if a is None or b is None else test(a, b)


def comparison(
    ops: list[ast.cmpop], sides: list[Expr], *, recorded: bool, missing_is_false: bool
) -> Expr:
    """Build a comparison, or a chain of them such as `a < b <= c`.

    `recorded` says that one side is a value that states record.
    """
    tests = []
    for op, pair in zip(ops, pairwise(sides), strict=True):
        plain = _test(op, *pair, recorded)
        sees_missing = missing_is_false or any(map(_asks_if_missing, pair))
        tests.append(plain if sees_missing else _of_known(plain))
    runs = [side.run for side in sides]
    if len(tests) == 1:
        test = tests[0]
        left, right = runs
        return derived(FLAG, lambda f: test(left(f), right(f)), *sides)

    def run(frame: TrialValues) -> bool | None:
        values = [each(frame) for each in runs]  # once each, or nested chains would take for ever
        results = [test(*pair) for test, pair in zip(tests, pairwise(values), strict=True)]
        return None if None in results else all(results)

    return derived(FLAG, run, *sides)


def logic(combine: Callable[[Any], bool], parts: list[Expr]) -> Expr:
    """Build an `and` of the parts if `combine` is `all`, or an `or` if it is `any`."""
    runs = [part.run for part in parts]
    return derived(FLAG, lambda f: combine(run(f) for run in runs), *parts)


def conditional(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    """Build `then if test else otherwise`. Only the branch that is taken is worked out."""
    kind = either([then.kind, otherwise.kind])
    if not (then.constant and otherwise.constant):
        kind = kind.unbounded()  # the test may be there to rule some values out
    holds = test.run
    if_so, if_not = then.run, otherwise.run
    return derived(kind, lambda f: if_so(f) if holds(f) else if_not(f), test, then, otherwise)
