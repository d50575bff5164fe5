"""What a choice model is: three functions and a table of parameters.

    start(parameters, seed) -> state
    drive(state, parameters, stimulus) -> the pull to the right, as log odds (or z, if `probit`)
    learn(state, parameters, choice, reward) -> the next state

`parameters` is a tuple of floats in the table's order, and left is 0 and right is 1. The functions
must keep to the Python that numba compiles, and a state must keep its types from trial to trial.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from rig.errors import InputError, suggest

Vector = tuple[float, ...]
Values = dict[str, float]
Range = tuple[float, float]


def logistic(log_odds: float) -> float:
    # This form cannot overflow, and log odds reach the thousands at a parameter's limits.
    return 0.5 + 0.5 * math.tanh(0.5 * log_odds)


def normal_cdf(z: float) -> float:
    return 0.5 * math.erfc(-z / math.sqrt(2.0))


@dataclass(frozen=True)
class Parameter:
    """One parameter. Its role tells a fit how it enters the drive.

    The drive is multiplied by a `gain` or divided by a `noise`; a `weight` scales one term inside
    that; an `offset` scales a term outside it; a `shape` is anything else, such as a learning rate.
    """

    name: str
    default: float
    role: Literal["gain", "noise", "weight", "offset", "shape"]
    limits: Range
    starts: Vector  # a fit starts from every combination of these
    search: Range  # the bounds of the paper's random search
    tuning: Range  # the bounds of the paper's tuning for least regret
    held: bool = False  # a fit leaves it at its default unless asked to free it


def rate(name: str, default: float, starts: Vector = (0.05, 0.3, 0.8)) -> Parameter:
    return Parameter(name, default, "shape", (0.0, 1.0), starts, (0.0, 1.0), (0.0, 1.0))


def inverse_temperature(default: float) -> Parameter:
    return Parameter("beta", default, "gain", (0.0, 1e3), (1.0,), (0.0, 50.0), (0.0, 10.0))


def weight(name: str, default: float, tuning: Range) -> Parameter:
    return Parameter(name, default, "weight", (-1e6, 1e6), (0.0,), (-25.0, 25.0), tuning)


def offset(name: str, default: float) -> Parameter:
    return Parameter(name, default, "offset", (-1e3, 1e3), (0.0,), (-25.0, 25.0), (-10.0, 10.0))


@dataclass(frozen=True, eq=False)
class Model:
    """A rule for choosing and learning, with what fits and simulations need to know of it."""

    name: str
    about: str
    mark: Literal["confirmed", "reconstructed", "ours"]  # how far the source states the equations
    table: tuple[Parameter, ...]
    start: Callable[[Vector, int], Any]
    drive: Callable[[Any, Vector, float], float]
    learn: Callable[[Any, Vector, int, Any], Any]
    # What `drive` is given as its stimulus. The last two are right minus left, and only a batch
    # simulation knows them.
    sees: Literal["nothing", "stimulus", "true chances", "set probabilities"] = "nothing"
    probit: bool = False
    compared: bool = True  # whether comparisons include it without being asked
    caveat: str = ""  # said with every fit
    pinned: Mapping[str, float] = field(default_factory=dict)  # rows of the table it does not use
    # Simpler models that this one contains, each with the way to restate its values as ours.
    nests: Mapping["str | Model", Callable[[Values], Values]] = field(default_factory=dict)
    tidy: Callable[[Values], Values] = dict  # picks one among equivalent sets of values
    # The exact weights of a reward and of a choice that lie `lag` trials back, where there are any.
    lag_weights: Callable[[Vector, int], tuple[float, float]] | None = None
    # The rest says how the options of extensions.py apply.
    learning_rate: str = "alpha"  # the parameter that `two_rates` splits
    graded: bool = True  # whether `learn` can use a reward between 0 and 1
    sized: bool = False  # whether `learn` is given the reward's size, and not just 0 or 1
    with_values: Callable[[Any, float, float], Any] | None = None  # a state with Q left and right

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(row for row in self.table if row.name not in self.pinned)

    @property
    def batch_only(self) -> bool:
        return self.sees in ("true chances", "set probabilities")

    def values(self, given: Mapping[str, float] | None = None) -> Values:
        """The defaults, overridden by `given` once that is checked."""
        rows = {row.name: row for row in self.parameters}
        values = {name: row.default for name, row in rows.items()}
        for spelling, value in (given or {}).items():
            row = self.parameter(spelling)
            low, high = row.limits
            try:
                values[row.name] = float(value)
            except (TypeError, ValueError):
                raise InputError(f"{row.name} must be a number, not {value!r}") from None
            if not low <= values[row.name] <= high:
                raise InputError(
                    f"{row.name} of model {self.name} must be from {low:g} to {high:g}, not {value}"
                )
        return values

    def parameter(self, spelling: str) -> Parameter:
        for row in self.parameters:
            if row.name == str(spelling).strip().casefold():
                return row
        hint = suggest(spelling, [row.name for row in self.parameters])
        raise InputError(f"model {self.name} has no parameter '{spelling}'{hint}")

    def vector(self, values: Mapping[str, float]) -> Vector:
        """A full set of values in the form that the three functions take."""
        merged = {**values, **self.pinned}
        return tuple(merged[row.name] for row in self.table)

    def bounds(self, kind: Literal["search", "tuning"], held: Values) -> tuple[Vector, Vector]:
        """The lowest and the highest vector of a search that leaves `held` as they are."""
        return (
            self.vector({row.name: getattr(row, kind)[0] for row in self.table} | held),
            self.vector({row.name: getattr(row, kind)[1] for row in self.table} | held),
        )

    def variant(self, defaults: Mapping[str, float], **changes: Any) -> "Model":
        """The same equations with other defaults, and other fields as in `changes`."""
        table = tuple(
            replace(row, default=defaults.get(row.name, row.default)) for row in self.table
        )
        return replace(self, table=table, **changes)
