"""What an expression is made into: a kind known when loading, and a function of one trial."""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from hashlib import blake2b
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from rig import units
from rig.errors import RigError
from rig.yamlfile import Problem

LARGEST = 1e15
MAX_LIST_VALUES = 1000  # in a list and the lists inside it
Span = tuple[float, float]
Shape = Literal["number", "flag", "word", "list", "any"]


class Mistake(Exception):
    """Something wrong in an expression. Whoever catches it adds the file and line."""


class Unknown(Mistake):
    """A name that nothing defines, which may be a misspelling of one that something does."""

    def __init__(self, role: str, word: str, hint: str) -> None:
        super().__init__(f"unknown {role} '{word}'{hint}")
        self.word = word


class BadValue(Mistake):
    """What these expressions give does not suit. For a parameter, its own line is in doubt."""

    def __init__(self, message: str, *texts: str) -> None:
        super().__init__(message)
        self.texts = texts


class NeedsUnit(BadValue):
    """A plain number stands where a quantity, such as a time, is needed."""


class ProtocolFault(RigError):
    """An expression failed during a session."""

    def __init__(self, problem: Problem, frame: "TrialValues") -> None:
        super().__init__(f"{problem}, in trial {frame.number}")
        self.problem = problem


class Kind(Struct, frozen=True):
    """What is known of an expression's value before any trial: its shape, unit and range.

    `any` is the kind of `none`, and of whatever has a mistake that is already reported.
    """

    shape: Shape
    unit: str = ""  # the base unit of a number, such as `s` or `ul`
    span: Span | None = None  # the least and greatest value, where both are known to occur
    words: frozenset[str] = frozenset()  # all that a word can be
    item: "Kind | None" = None  # of a list's items
    size: int = 1  # the most values that it holds, in all its lists
    places: "tuple[Kind, ...]" = ()  # of a list's items one by one, if its length is known

    def __str__(self) -> str:
        if self.shape == "number":
            return f"a {units.KINDS[self.unit][0]}"
        return {"flag": "true or false", "word": "a word", "list": "a list"}.get(self.shape, "none")

    @property
    def element(self) -> "Kind":
        """The kind of a list's items; `ANY` if this is not a list."""
        return self.item or ANY

    def unbounded(self) -> "Kind":
        """The same kind with no claim about its least and greatest value."""
        return replace(self, span=None, item=self.item and self.item.unbounded(), places=())


ANY = Kind("any")
FLAG = Kind("flag", span=(0, 1))
NUMBER = Kind("number")


def either(kinds: Iterable[Kind]) -> Kind:
    """The kind of a value that can be any one of these."""
    result = ANY
    for kind in kinds:
        if "any" in (result.shape, kind.shape):
            result = kind if result.shape == "any" else result
            continue
        shapes = {result.shape, kind.shape}
        shapes_agree = len(shapes) == 1 or shapes == {"flag", "number"}
        if result.unit != kind.unit or not shapes_agree:
            raise Mistake(f"{result} and {kind} are mixed here{missing_unit(result, kind)}")
        ends = (*result.span, *kind.span) if result.span and kind.span else None
        result = Kind(
            shape="number" if "number" in shapes else kind.shape,
            unit=kind.unit,
            span=(min(ends), max(ends)) if ends else None,
            words=result.words | kind.words,
            item=either([result.element, kind.element]) if kind.shape == "list" else None,
            size=max(result.size, kind.size),
            places=_either_places(result.places, kind.places),
        )
    return result


def _either_places(one: tuple[Kind, ...], other: tuple[Kind, ...]) -> tuple[Kind, ...]:
    return tuple(map(either, zip(one, other, strict=True))) if len(one) == len(other) else ()


def missing_unit(one: Kind, other: Kind) -> str:
    """A hint to end a message with if only one of two numbers has a unit, or else nothing."""
    if one.shape == other.shape == "number" and bool(one.unit) != bool(other.unit):
        return f"; the number needs a unit, as in {units.KINDS[one.unit or other.unit][2]}"
    return ""


class TrialValues(Struct):
    """All that expressions can see of one trial."""

    seed: int = 0  # the session's
    number: int = 0  # as in the tables; it keys the draws
    count: int = 0  # trials decided before this one
    memory: dict[Any, Any] = {}  # kept from trial to trial
    values: dict[str, Any] = {}  # drawn, recorded and measured so far
    # (event, the state it happened in): [first time, last time, how many], timed from its start
    seen: dict[tuple[str, str], list[float]] = {}
    time_s: float = 0.0  # the session's clock, at the latest record or decision


@lru_cache(maxsize=256)  # for those that are drawn ahead
def keyed_draw(seed: int, name: str, number: int) -> float:
    """A random number in [0, 1) that depends on its key alone, so no draw disturbs another."""
    digest = blake2b(f"{seed}/{name}/{number}".encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48


Run = Callable[[TrialValues], Any]


class Expr(Struct, frozen=True):
    """A checked expression, ready to be worked out for any trial."""

    kind: Kind
    run: Run  # gives its value in one trial
    constant: bool = False  # whether that value is the same in every trial
    text: str = ""  # as written, for messages

    @property
    def span(self) -> Span:
        """The least and greatest value of a time or a count: 0 to infinity if unknown."""
        return self.kind.span or (0, math.inf)

    @property
    def value(self) -> Any:
        """The value of a constant."""
        return self.run(TrialValues())


def constant(value: Any, unit: str = "") -> Expr:
    """An expression that always gives this number, flag, word or none."""
    if value is None:
        kind = ANY
    elif isinstance(value, str):
        kind = Kind("word", words=frozenset([value]))
    else:
        kind = Kind("flag" if isinstance(value, bool) else "number", unit, (value, value))
    return Expr(kind, lambda _: value, constant=True)


NOTHING = Expr(ANY, lambda _: None)  # stands in for an expression with a mistake


def derived(kind: Kind, run: Run, *parts: Expr) -> Expr:
    """An expression over parts, worked out now if they are all constants."""
    if not all(part.constant for part in parts):
        return Expr(kind, run)
    value = run(TrialValues())
    if kind.shape == "list" or (kind.shape == "word" and value is not None):
        # A word keeps those that other settings would give, so that they are checked too.
        return Expr(kind, lambda _: value, constant=True)
    return constant(value, kind.unit)


def sane(number: float) -> float:
    """Pass a result on, or raise `Mistake` if it is too large or is not a number."""
    if not abs(number) <= LARGEST:
        raise Mistake(f"a result is larger than the limit of {LARGEST:g}")
    return number


class Want(Struct, frozen=True):
    """What some place in a protocol accepts."""

    shape: Shape
    unit: str = ""
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False  # whether a number must be an integer

    def check_kind(self, kind: Kind, text: str) -> None:
        """Raise `Mistake` if an expression is known not to suit before any trial is run."""
        if "any" in (kind.shape, self.shape):
            return
        flag_as_number = (kind.shape, self.shape) == ("flag", "number") and self.low <= 0
        shape_suits = kind.shape == self.shape or flag_as_number
        if not shape_suits or kind.unit != self.unit:
            wanted = Kind(self.shape, self.unit)
            message = f"'{text}' is {kind}, but {wanted} is needed"
            if kind.shape == self.shape == "number" and not kind.unit:
                raise NeedsUnit(message + missing_unit(kind, wanted), text)
            if self.shape == "number" and any(map(str.isdigit, kind.words)):
                message += "; digits that begin with 0 are an id, so leave the 0 out"
            raise Mistake(message)
        for end in kind.span or ():
            self.check_value(end, text)

    def check_value(self, value: Any, text: str) -> Any:
        """Pass on a value that suits, as an int if it must be whole, or raise `Mistake`."""
        if value is None:
            if self.shape not in ("any", "flag"):
                raise Mistake(f"'{text}' has no value")
        elif self.shape == "number":
            if value < self.low:
                self._refuse(value, text, f"at least {units.show(self.low, self.unit)}")
            if value > self.high:
                self._refuse(value, text, f"at most {units.show(self.high, self.unit)}")
            if self.whole:
                if abs(value - round(value)) > 1e-9:
                    self._refuse(value, text, "a whole number")
                return round(value)
        return value

    def _refuse(self, value: float, text: str, rule: str) -> None:
        shown = units.show(value, self.unit)
        subject = f"'{text}'" if units.looks_numeric(text) else f"'{text}' can be {shown}, but it"
        raise BadValue(f"{subject} must be {rule}", text)


ANYTHING = Want("any")
CONDITION = Want("flag")
WORD = Want("word")
LIST = Want("list")
PLAIN = Want("number")
PROBABILITY = Want("number", low=0, high=1)
COUNT = Want("number", low=1, high=10**9, whole=True)
TIME = Want("number", "s", low=0, high=24 * 3600)
VOLUME = Want("number", "ul", low=0, high=1000)


def show(value: Any, unit: str) -> str:
    """A value as an expression that gives it back."""
    if isinstance(value, list):
        return f"[{', '.join(show(item, unit) for item in value)}]"
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    return value if isinstance(value, str) else units.show(value, unit)


def innermost(kind: Kind) -> Kind:
    """The kind of the single values in a list, however deep; any other kind is its own."""
    return innermost(kind.element) if kind.shape == "list" else kind
