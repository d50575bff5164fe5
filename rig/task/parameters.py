"""A protocol's parameters: their values, ranges and descriptions."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rig.errors import InputError, suggest
from rig.task.expressions import syntax
from rig.task.expressions.scope import Scope
from rig.task.expressions.sights import Sight
from rig.task.expressions.subject import SUBJECT
from rig.task.expressions.values import (
    MAX_LIST_VALUES,
    Expr,
    Kind,
    Mistake,
    Want,
    constant,
    derived,
    either,
    innermost,
    missing_unit,
    show,
)
from rig.task.reading import schema
from rig.task.reading.followers import followers

_LITERAL = Sight((), history=False)


class TaskParameter(Struct, frozen=True):
    """A setting that an experimenter may change, with its present value and what is allowed."""

    name: str
    about: str  # the author's description, shown beside it
    kind: Kind  # of the default; an override must have the same shape and unit
    value: Any  # the override or else the default; quantities are in the base unit
    default: Any  # what the protocol says
    low: float | None  # the least allowed, of each item if it is a list
    high: float | None  # the greatest allowed, likewise
    choices: tuple[Any, ...]  # the only values allowed; empty for any
    follows: str | None = None  # the parameter whose value it has, as it has not been set itself

    @property
    def unit(self) -> str:
        """The base unit of the value or of its items, such as `s`; empty if it has none."""
        return innermost(self.kind).unit

    @property
    def text(self) -> str:
        """The value as it would be typed."""
        return show(self.value, self.unit)


def declare_choices(scope: Scope, spec: schema.ParameterEntry) -> None:
    """Make the words among a parameter's choices known, with no listing under `labels`."""
    for choice in spec.choices or ():
        is_word = isinstance(choice, str) and syntax.names_in(choice) == {choice}
        if is_word and choice.lower() not in syntax.CONSTANTS:
            scope.words.add(choice)


def read_parameter(
    scope: Scope, name: str, spec: schema.ParameterEntry, override: str | None
) -> TaskParameter | None:
    """Read one entry under `parameters`, apply its override, and define it in the scope.

    Gives None if a mistake, which is reported, leaves it with no usable default. A bad override
    raises `InputError`.
    """
    where = ("parameters", name)
    default = None
    reads = len(scope.subject_reads)
    before = len(scope.document.problems)
    if spec.min is not None or spec.max is not None:
        scope.ranged.add(name)
    items = spec.default if isinstance(spec.default, list) else []
    for n, item in enumerate(items[:MAX_LIST_VALUES]):  # a long list runs over several lines
        with scope.at((*where, "default", n)):
            _literal(scope, item)
    if len(scope.document.problems) == before:
        with scope.at((*where, "default")):
            default = _literal(scope, spec.default)
    if default is None:
        return None
    inner = innermost(default.kind)
    limits: list[Expr | None] = []
    for key in ("min", "max"):
        limits.append(None)
        with scope.at((*where, key)):
            if (source := getattr(spec, key)) is not None:
                limit = _literal(scope, source)
                if limit.kind.unit and not inner.unit:
                    hint = missing_unit(inner, limit.kind)
                    scope.report((*where, "default"), f"{name} must be {limit.kind}{hint}")
                    return None
                if inner.shape not in ("number", "any"):
                    raise Mistake(f"'{key}' is for numbers, and the default is {inner}")
                Want("number", inner.unit).check_kind(limit.kind, str(source))
                limits[-1] = limit
    low, high = (limit.value if limit else None for limit in limits)
    choices: tuple[Any, ...] = ()
    with scope.at((*where, "choices")):
        if spec.choices:
            listed = _literal(scope, spec.choices)
            either([inner, listed.kind.element])
            choices = tuple(listed.value)
    value = default.value
    parameter = TaskParameter(
        name, spec.about, default.kind, value, default=value, low=low, high=high, choices=choices
    )
    if len(scope.subject_reads) > reads:
        default = _held_in_range(default, parameter)
        value = default.value
        parameter = replace(parameter, value=value, default=value)
    before = len(scope.document.problems)
    for n, item in enumerate(value if items else [value]):
        with scope.at((*where, "default", n)):
            check_range(replace(parameter, value=item))
    if len(scope.document.problems) == before:
        scope.parameters[name] = _with_choices(default, choices)
    if override is None or name not in scope.parameters:
        return parameter
    with setting(name, override):
        bare = override.strip("'\"")
        # Text, such as an id, needs no quotes; a label or a port has to be one that is known.
        is_text = isinstance(value, str) and (bare in choices or not scope.is_word(value))
        reads = len(scope.subject_reads)
        given = constant(bare) if is_text else _literal(scope, override)
        check_like(given.kind, default.kind, override)
        if len(scope.subject_reads) > reads:
            given = _held_in_range(given, parameter)
        parameter = replace(parameter, value=given.value)
        check_range(parameter)
    scope.parameters[name] = _with_choices(given, choices)
    return parameter


def read_follower(
    scope: Scope,
    name: str,
    spec: schema.ParameterEntry,
    override: str | None,
    leader: TaskParameter,
) -> TaskParameter | None:
    """Read a parameter whose default is another's value. It has that one's range, or its own."""
    inherited: dict[str, object] = {"default": leader.text}
    for key, limit in (("min", leader.low), ("max", leader.high)):
        if getattr(spec, key) is None and limit is not None:
            inherited[key] = show(limit, leader.unit)
    if spec.choices is None and leader.choices:
        inherited["choices"] = [show(choice, leader.unit) for choice in leader.choices]
    parameter = read_parameter(scope, name, spec.model_copy(update=inherited), override)
    return parameter and replace(parameter, follows=leader.name if override is None else None)


def settle_followers(scope: Scope, parameters: dict[str, TaskParameter]) -> None:
    """Once all is read: a follower's uses are its leader's too, and one with none is no setting."""
    for follower, leader in reversed(followers(scope.document.data).items()):
        uses = [use._replace(name=leader) for use in scope.uses if use.name == follower]
        scope.uses += uses
        if not uses and follower in parameters and parameters[follower].follows:
            del parameters[follower]
            scope.definitions.pop(follower, None)


def read_subject(scope: Scope, overrides: Mapping[str, str]) -> None:
    """Define `subject.weight` and the like. A bad override raises `InputError`."""
    for name, (want, stand_in) in SUBJECT.items():
        scope.subject[name] = constant(stand_in, want.unit)
        if (text := overrides.get(f"subject.{name}")) is not None:
            with setting(f"subject.{name}", text):
                scope.subject[name] = scope.wanted(syntax.parse(text), _LITERAL, want)


@contextmanager
def setting(name: str, text: str) -> Iterator[None]:
    """Blame a mistake in the block on the text that the user gave for `name`, not on the file."""
    try:
        yield
    except (Mistake, InputError, ArithmeticError, ValueError) as error:
        raise InputError(f"cannot set {name} to '{text}': {error}") from None


def _literal(scope: Scope, source: object) -> Expr:
    expr = scope.build(syntax.tree_of(source), _LITERAL)
    if not expr.constant or None in _items(expr.value):
        raise Mistake("a parameter needs a plain value")
    return expr


def _held_in_range(expr: Expr, parameter: TaskParameter) -> Expr:
    """A value that follows the subject stops at its limits, so that it never bars a session."""
    value = within_range(parameter, expr.value)
    return derived(expr.kind.unbounded(), lambda _: value)


def _with_choices(expr: Expr, choices: tuple[Any, ...]) -> Expr:
    """Every word that can be chosen is checked wherever the parameter is used."""
    words = frozenset(choice for choice in choices if isinstance(choice, str))

    def widened(kind: Kind) -> Kind:
        if kind.shape == "list":
            return replace(kind, item=widened(kind.element), places=())
        return replace(kind, words=kind.words | words) if kind.shape == "word" else kind

    return replace(expr, kind=widened(expr.kind)) if words else expr


def check_like(given: Kind, default: Kind, text: str) -> None:
    """Raise `Mistake` unless a value of the given kind can stand in for a default."""
    if given.shape == "flag" and default.shape == "number":
        raise Mistake(f"{default} is needed")
    Want(default.shape, default.unit).check_kind(given, text)
    if default.shape == given.shape == "list":
        check_like(given.element, default.element, f"an item of {text}")


def _items(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _items(item)
    else:
        yield value


def within_range(parameter: TaskParameter, value: Any) -> Any:
    """The nearest value that is within a parameter's `min` and `max`."""
    if isinstance(value, list):
        return [within_range(parameter, item) for item in value]
    if parameter.low is not None:
        value = max(value, parameter.low)
    return value if parameter.high is None else min(value, parameter.high)


def check_range(parameter: TaskParameter) -> None:
    """Raise `Mistake` unless a parameter's value is within its range and among its choices."""
    low = -math.inf if parameter.low is None else parameter.low
    high = math.inf if parameter.high is None else parameter.high
    allowed = Want(innermost(parameter.kind).shape, parameter.unit, low, high)
    for item in _items(parameter.value):
        text = show(item, parameter.unit)
        allowed.check_value(item, text)
        if parameter.choices and item not in parameter.choices:
            choices = [show(choice, parameter.unit) for choice in parameter.choices]
            raise Mistake(f"'{text}' is not among the choices{suggest(text, choices)}")
