"""Maximum-likelihood fits, with how far each number can be trusted."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rig.analysis.fits.likelihood import Likelihood, for_model, reward_sizes, sets_of
from rig.analysis.fits.optimise import Space, maximise, random_search
from rig.analysis.parallel import SERIAL, Workers
from rig.analysis.regression import design_of
from rig.errors import InputError, suggest
from rig.formats.tables.choices import Choices, Data, Floats
from rig.models import Model
from rig.models.model import Range, Values
from rig.models.own import ModelName, load_model

LAGS = 10
MIN_TRIALS = 10
MAX_BOOTSTRAP = 100_000
SESSIONS_TO_RESAMPLE = 20  # with fewer, a bootstrap resamples trials
SIMILAR_RATES = 0.25  # two traces whose rates are closer than this trade off
METHODS = ("scoring", "random-search")


@dataclass(frozen=True)
class Fit:
    """`derived` holds the combinations that stay stable when single parameters do not.

    `standard_errors` and `intervals` (95 %, from a bootstrap) cover both the free parameters and
    the derived values. An error that is infinite or has no meaning is NaN.
    """

    model: str
    parameters: Values
    log_likelihood: float
    trials: int
    sessions: int
    simulated: bool
    free: tuple[str, ...]
    derived: Values
    standard_errors: Values
    intervals: dict[str, Range]
    not_identifiable: tuple[str, ...]
    lag_weights: dict[str, list[float]]  # `reward` and `choice`, from one trial back
    notes: tuple[str, ...]

    @property
    def bic(self) -> float:
        return bic(self.log_likelihood, len(self.free), self.trials)

    @property
    def likelihood_per_trial(self) -> float:
        return math.exp(self.log_likelihood / self.trials)

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"bic": self.bic, "likelihood_per_trial": self.likelihood_per_trial}

    def rows(self) -> list[dict[str, object]]:
        """The estimates as a table."""
        rows = []
        for name, value in (self.parameters | self.derived).items():
            row = {"parameter": name, "estimate": value, "SE": self.standard_errors.get(name)}
            if name in self.intervals:
                row |= dict(zip(("2.5 %", "97.5 %"), self.intervals[name], strict=True))
            remark = "held" if name in self.parameters and name not in self.free else ""
            rows.append(row | {"": "not identifiable" if name in self.not_identifiable else remark})
        return rows


def bic(log_likelihood: float, free: int, trials: int) -> float:
    return free * math.log(trials) - 2.0 * log_likelihood


def held_values(
    model: Model, fixed: Mapping[str, float] | None = None, free: Iterable[str] = ()
) -> Values:
    """What a fit leaves alone: `fixed`, and the parameters that the model holds unless freed."""
    values = model.values(fixed)
    held = {row.name for row in model.parameters if row.held}
    held -= {model.parameter(name).name for name in free}
    held |= {model.parameter(name).name for name in fixed or ()}
    return {name: value for name, value in values.items() if name in held}


def held_for(
    model: Model,
    choices: Choices,
    fixed: Mapping[str, float] | None = None,
    free: Iterable[str] = (),
) -> Values:
    """The same for these data: unless it is fixed, a reward of `full_size` is their largest."""
    largest = {"full_size": float(reward_sizes(choices).max()) or 1.0} if model.sized else {}
    return held_values(model, largest | dict(fixed or {}), free)


def fit(
    data: Data,
    model: ModelName = "dt",
    *,
    fixed: Mapping[str, float] | None = None,
    free: Iterable[str] = (),
    method: str = "scoring",
    bootstrap: int = 0,
    seed: int = 0,
    workers: Workers = SERIAL,
) -> Fit:
    """Fit one set of parameters to all the data. The model starts afresh in each session."""
    model = load_model(model)
    if method not in METHODS:
        raise InputError(f"unknown method '{method}'{suggest(method, METHODS)}")
    if bootstrap and not 20 <= bootstrap <= MAX_BOOTSTRAP:
        raise InputError(f"a bootstrap needs from 20 to {MAX_BOOTSTRAP:,} resamples")
    choices = for_model(data, model)
    if len(choices) < MIN_TRIALS:
        raise InputError(f"a fit needs {MIN_TRIALS} trials with a choice; found {len(choices)}")
    held = held_for(model, choices, fixed, free)
    likelihood = Likelihood.of(model, choices)
    if method == "scoring":
        values = maximise(likelihood, held)
    else:
        values = random_search(likelihood, held, seed)
    space = Space(likelihood, held)
    errors = _standard_errors(space, values)
    loose = _not_identifiable(space, values, errors)
    intervals = {}
    if bootstrap:
        refit = partial(_refit, likelihood, held, values)
        draws = list(workers.map(refit, [(seed, n) for n in range(bootstrap)], "bootstrap"))
        for name in errors:
            low, high = np.percentile([draw[name] for draw in draws], [2.5, 97.5])
            intervals[name] = (float(low), float(high))
    return Fit(
        model=model.name,
        parameters=values,
        log_likelihood=likelihood.at(values),
        trials=len(choices),
        sessions=len(choices.sessions),
        simulated=choices.simulated,
        free=tuple(row.name for row in space.rows),
        derived=derived(model, values),
        standard_errors=errors,
        intervals=intervals,
        not_identifiable=loose,
        lag_weights=_lag_weights(likelihood, choices, values),
        notes=(*choices.notes, *_notes(model, choices, values, loose)),
    )


def lag_weights(
    model: ModelName = "dt", parameters: Mapping[str, float] | None = None, lags: int = LAGS
) -> dict[str, list[float]]:
    """The history regression's weights that a model of the DT family has exactly."""
    model = load_model(model)
    if model.lag_weights is None:
        raise InputError(f"model {model.name} has no exact lag weights; regress its choices")
    vector = model.vector(model.values(parameters))
    reward, choice = zip(*(model.lag_weights(vector, lag + 1) for lag in range(lags)), strict=True)
    return {"reward": list(reward), "choice": list(choice)}


def derived(model: Model, values: Values) -> Values:
    if model.lag_weights is None:
        return {}
    reward, choice = model.lag_weights(model.vector(values), 1)
    weights = [row.name for row in model.parameters if row.role == "weight"]
    if not weights:
        return {"lag1_reward": reward}
    total = {"_plus_".join(weights): sum(values[name] for name in weights)}
    return {"lag1_reward": reward, "lag1_choice": choice} | (total if len(weights) > 1 else {})


def _lag_weights(
    likelihood: Likelihood, choices: Choices, values: Values
) -> dict[str, list[float]]:
    """Exact where the model has them; otherwise the weights that come closest to its drives."""
    model = likelihood.model
    if model.lag_weights is not None:
        return lag_weights(model, values)
    design, rows = design_of(choices, LAGS)
    if model.sees == "stimulus" or len(rows) < 10 * LAGS:
        return {}
    some = slice(None, None, 1 + len(rows) // 100_000)
    drives = likelihood.drives(sets_of(model, values))[0, rows[some]]
    weights = np.linalg.lstsq(design[some].astype(float), drives, rcond=None)[0][1:].tolist()
    return {"reward": weights[:LAGS], "choice": weights[LAGS:]}


def _standard_errors(space: Space, values: Values) -> Values:
    """From Fisher's information in the fit's coordinates, carried over by the delta method."""
    if not space.rows:
        return {}

    def reported(point: Floats) -> Values:
        found = space.values(point)
        return {row.name: found[row.name] for row in space.rows} | derived(space.model, found)

    point = space.point(values)
    information = space.score(point[None])[2][0]
    steps, here = space.steps(point), reported(point)
    moved = np.array([list(reported(point + step).values()) for step in np.diag(steps)])
    slopes = (moved - list(here.values())) / steps[:, None]
    # The ridge gives a direction that the data say nothing about a huge error, not an infinite one.
    ridge = np.diag(1e-12 * information.diagonal() + 1e-12)
    variances = np.einsum("iq,iq->q", slopes, np.linalg.solve(information + ridge, slopes))
    return {
        name: math.sqrt(variance) if 0.0 <= variance < 1e10 * max(1.0, value**2) else math.nan
        for (name, value), variance in zip(here.items(), variances, strict=True)
    }


def _not_identifiable(space: Space, values: Values, errors: Values) -> tuple[str, ...]:
    """A rate whose 95 % interval is as wide as its range, or a scale lost in its own error."""
    loose = []
    for row, at, high in zip(space.rows, space.point(values), space.high, strict=True):
        value = abs(values[row.name])
        if row.role == "shape":
            allowed = (row.limits[1] - row.limits[0]) / 4.0
        elif row.role == "weight":
            # A weight that is surely near 0 is known, though its error exceeds it.
            allowed = max(value / 2.0, 0.5 / max(space.gain(values), 1e-9))
        elif row.role == "offset":
            allowed = max(value / 2.0, 0.5)
        else:
            allowed = value / 2.0
        runaway = row.role != "shape" and abs(at) >= 0.999 * high
        if runaway or not errors[row.name] <= allowed:
            loose.append(row.name)
    for name, value in derived(space.model, values).items():
        if not errors.get(name, 0.0) <= max(abs(value) / 2.0, 1.0):
            loose.append(name)
    return tuple(loose)


def _notes(model: Model, choices: Choices, values: Values, loose: tuple[str, ...]) -> list[str]:
    notes = [model.caveat] if model.caveat else []
    if len({session.simulated for session in choices.sessions}) > 1:
        notes.append("These data mix simulated sessions with real ones.")
    if choices.choice.min() == choices.choice.max():
        notes.append("Every choice was to the same side.")
    if model.sized and len(np.unique(reward_sizes(choices)[choices.rewarded == 1])) < 2:
        notes.append("Every reward had the same size, so these data say nothing of size_power.")
    if loose:
        cause = ""
        rates_apart = values.get("tau_f", 1.0) - values.get("tau_s", 0.0)
        if {"phi", "theta"} <= set(loose) and rates_apart < SIMILAR_RATES:
            cause = " The two traces have similar rates, so their weights trade off."
        advice = "" if model.sees == "stimulus" else " Report the lag weights instead."
        notes.append(f"Not identifiable from these data: {', '.join(loose)}.{cause}{advice}")
    return notes


def _refit(likelihood: Likelihood, held: Values, values: Values, seed: tuple[int, int]) -> Values:
    """Fit one resample. Trials are reweighted, not reordered, so each keeps its own history."""
    lengths = np.diff(likelihood.starts)
    by_session = len(lengths) >= SESSIONS_TO_RESAMPLE
    units = len(lengths) if by_session else len(likelihood.choice)
    counts = np.bincount(np.random.default_rng(seed).integers(units, size=units), minlength=units)
    weight = (np.repeat(counts, lengths) if by_session else counts).astype(float)
    found = maximise(replace(likelihood, weight=weight), held, also=[values])
    return found | derived(likelihood.model, found)
