"""Options that any model can take, as in `dt+bias+lapse`. Each wraps the model's three functions.

An option adds its parameters to the end of the table, and hands the model only those before them.
The wrappers are cached, so that models with the same equations share their compiled code.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from rig.errors import InputError, suggest
from rig.models.model import Model, Parameter, Values, Vector, normal_cdf, offset

Function = Callable[..., Any]
_TINY = 1e-300  # keeps the logarithm of a probability finite


@dataclass(frozen=True)
class Extension:
    """One option. `neutral` gives the values of its parameters at which it changes nothing."""

    about: str
    apply: Callable[[Model], Model]
    neutral: Callable[[Model, Values], Values]


@cache
def _narrowed(
    start: Function, drive: Function, learn: Function, size: int
) -> tuple[Function, Function, Function]:
    def narrow_start(parameters: Vector, seed: int) -> Any:
        return start(parameters[:size], seed)

    def narrow_drive(state: Any, parameters: Vector, stimulus: float) -> Any:
        return drive(state, parameters[:size], stimulus)

    def narrow_learn(state: Any, parameters: Vector, choice: int, reward: float) -> Any:
        return learn(state, parameters[:size], choice, reward)

    return narrow_start, narrow_drive, narrow_learn


def _widened(model: Model, *rows: Parameter) -> Model:
    """The same model with more parameters, which it does not use yet."""
    size, exact = len(model.table), model.lag_weights
    for name in {row.name for row in rows} & {row.name for row in model.table}:
        raise InputError(f"model {model.name} already has a parameter '{name}'")
    start, drive, learn = _narrowed(model.start, model.drive, model.learn, size)
    return replace(
        model,
        table=(*model.table, *rows),
        start=start,
        drive=drive,
        learn=learn,
        lag_weights=None if exact is None else lambda vector, lag: exact(vector[:size], lag),
    )


@cache
def _biased(drive: Function, at: int) -> Function:
    def biased(state: Any, parameters: Vector, stimulus: float) -> Any:
        return drive(state, parameters, stimulus) + parameters[at]

    return biased


def _with_bias(model: Model) -> Model:
    wide = _widened(model, offset("bias", 0.0))
    return replace(wide, drive=_biased(wide.drive, len(model.table)))


@cache
def _lapsing(drive: Function, at: int, probit: bool) -> Function:
    def lapsing(state: Any, parameters: Vector, stimulus: float) -> float:
        pull, lapse = drive(state, parameters, stimulus), parameters[at]
        # The rarer side's chance is worked out directly: one minus the other's would round to 0.
        if probit:
            rarer = normal_cdf(-abs(pull))
        else:
            odds = math.exp(-abs(pull))
            rarer = odds / (1.0 + odds)
        rarer = max(0.5 * lapse + (1.0 - lapse) * rarer, _TINY)
        return math.copysign(math.log((1.0 - rarer) / rarer), pull)

    return lapsing


def _with_lapse(model: Model) -> Model:
    wide = _widened(model, Parameter("lapse", 0.05, "shape", (0, 1), (0.02,), (0, 1), (0, 1)))
    # The drive is now the log odds of the mixture, whichever link the model had.
    return replace(wide, drive=_lapsing(wide.drive, len(model.table), model.probit), probit=False)


@cache
def _by_outcome(learn: Function, usual: int, unrewarded: int) -> Function:
    after = usual + 1

    def by_outcome(state: Any, parameters: Vector, choice: int, reward: float) -> Any:
        rate = parameters[usual] if reward else parameters[unrewarded]
        return learn(state, (*parameters[:usual], rate, *parameters[after:]), choice, reward)

    return by_outcome


def _with_two_rates(model: Model) -> Model:
    usual = next((row for row in model.parameters if row.name == model.learning_rate), None)
    if usual is None:
        raise InputError(f"model {model.name} has no learning rate, so it cannot take two_rates")
    middle = (usual.starts[len(usual.starts) // 2],)
    wide = _widened(
        model, replace(usual, name=f"{usual.name}_unrewarded", starts=middle, held=False)
    )
    learn = _by_outcome(wide.learn, model.table.index(usual), len(model.table))
    return replace(wide, learn=learn, lag_weights=None)


@cache
def _by_size(learn: Function, at: int) -> Function:
    def by_size(state: Any, parameters: Vector, choice: int, reward: float) -> Any:
        power, full = parameters[at], parameters[at + 1]
        return learn(state, parameters, choice, (reward / full) ** power if reward else 0.0)

    return by_size


def _with_sizes(model: Model) -> Model:
    if not model.graded:
        raise InputError(f"model {model.name} knows only reward or none, so it cannot take sizes")
    wide = _widened(
        model,
        Parameter("size_power", 1.0, "shape", (0, 4), (1.0,), (0, 4), (0, 4)),
        Parameter("full_size", 1.0, "shape", (1e-9, 1e9), (1.0,), (1, 1), (1, 1), held=True),
    )
    return replace(wide, learn=_by_size(wide.learn, len(model.table)), sized=True)


def _draw(seed: int) -> float:
    """Uniform in 0 to 1, and unrelated for neighbouring seeds. No product exceeds 63 bits."""
    mixed = seed & 0xFFFFFFFF
    for _ in range(3):
        mixed = ((mixed ^ (mixed >> 16)) * 0x45D9F3B + 1) & 0xFFFFFFFF
    return mixed / 2.0**32


@cache
def _scattered(start: Function, with_values: Function) -> Function:
    def scattered(parameters: Vector, seed: int) -> Any:
        state = start(parameters, seed)
        return with_values(state, _draw(2 * seed), _draw(2 * seed + 1)) if seed else state

    return scattered


def _with_random_start(model: Model) -> Model:
    if model.with_values is None:
        raise InputError(f"model {model.name} has no values to draw for random_start")
    return replace(model, start=_scattered(model.start, model.with_values))


# In the order in which they wrap a model: a lapse must come after the bias.
EXTENSIONS = {
    "random_start": Extension(
        "a simulated session starts with each side's value drawn from 0 to 1",
        _with_random_start,
        lambda model, values: {},
    ),
    "two_rates": Extension(
        "a learning rate of its own after no reward",
        _with_two_rates,
        lambda model, values: {f"{model.learning_rate}_unrewarded": values[model.learning_rate]},
    ),
    "sizes": Extension(
        "a reward counts as (size / full_size) to the size_power",
        _with_sizes,
        lambda model, values: {"size_power": 0.0},
    ),
    "bias": Extension("a constant pull to the right", _with_bias, lambda *_: {"bias": 0.0}),
    "lapse": Extension("a share of choices is a coin toss", _with_lapse, lambda *_: {"lapse": 0.0}),
}


def extend(model: Model, names: Iterable[str], find: Callable[[str | Model], Model]) -> Model:
    """The model with those options, in any order. `find` looks up the models that it nests."""
    wanted = set(names)
    for name in wanted - EXTENSIONS.keys():
        hint = suggest(name, EXTENSIONS) or f"; expected one of: {', '.join(EXTENSIONS)}"
        raise InputError(f"unknown model option '{name}'{hint}")
    if wanted and not model.parameters:
        raise InputError(f"model {model.name} is a fixed rule, and takes no options")
    return _extended(model, tuple(name for name in EXTENSIONS if name in wanted), find)


@cache
def _extended(base: Model, names: tuple[str, ...], find: Callable[[str | Model], Model]) -> Model:
    if not names:
        return base
    model = base
    nests: dict[str | Model, Callable[[Values], Values]] = {}
    for name in names:
        model = EXTENSIONS[name].apply(model)
        without = _extended(base, tuple(other for other in names if other != name), find)
        nests[without] = partial(_restated, base, EXTENSIONS[name])
    for inner, restate in base.nests.items():
        nests[_extended(find(inner), names, find)] = restate
    return replace(model, name="+".join([base.name, *names]), nests=nests, compared=False)


def _restated(base: Model, extension: Extension, values: Values) -> Values:
    return values | extension.neutral(base, values)
