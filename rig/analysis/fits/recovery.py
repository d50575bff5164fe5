"""Whether known parameters come back from the choices that they made."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from rig.analysis.fits.fitting import MIN_TRIALS, derived, held_values, lag_weights
from rig.analysis.fits.likelihood import Likelihood, for_model
from rig.analysis.fits.optimise import maximise, maximise_within
from rig.analysis.foraging import MAX_TRIALS, ForagingTask, Schedule
from rig.analysis.parallel import SERIAL, Workers
from rig.analysis.regression import regress
from rig.errors import InputError
from rig.formats.tables.choices import Data
from rig.models import Model
from rig.models.model import Range, Values
from rig.models.own import ModelName, load_model

MAX_REPEATS = 100_000
REWARD_SIZES = (0.25, 0.5, 1.0)  # as shares of `full_size`, for a model that takes sizes


@dataclass(frozen=True, eq=False)
class Recovery:
    """One row for each repeat, with the parameters and the values derived from them."""

    true: pd.DataFrame
    fitted: pd.DataFrame
    gain: pd.Series  # the fit's log-likelihood minus that of the true parameters

    def rows(self) -> list[dict[str, object]]:
        rows = []
        for name, fitted in self.fitted.items():
            true = self.true[name]
            low, median, high = np.percentile(fitted, [5, 50, 95])
            if true.nunique() == 1:
                found = {"true": true[0], "median": median, "5 %": low, "95 %": high}
            else:
                found = {"Pearson r": true.corr(fitted), "rank r": true.rank().corr(fitted.rank())}
            rows.append({"parameter": name} | found)
        return rows


def recover(
    model: ModelName = "dt",
    parameters: Mapping[str, float] | None = None,
    *,
    ranges: Mapping[str, Range] | None = None,
    paper_bounds: bool = False,
    task: ForagingTask | None = None,
    trials: int = 1000,
    repeats: int = 200,
    seed: int = 0,
    workers: Workers = SERIAL,
) -> Recovery:
    """Simulate a session and fit it, many times. Parameters in `ranges` are drawn for each repeat.

    The task is 0.1:0.4 changing sides every 100 trials, unless one is given. A threshold model
    gets stimuli that are uniform within two sigma of 0. With `paper_bounds`, fits keep to the
    bounds of the paper's search.
    """
    model = load_model(model)
    if not model.parameters:
        raise InputError(f"model {model.name} has no parameters to recover")
    if not 2 <= repeats <= MAX_REPEATS:
        raise InputError(f"repeats must be from 2 to {MAX_REPEATS:,}, not {repeats}")
    if not MIN_TRIALS <= trials <= MAX_TRIALS:
        raise InputError(f"trials must be from {MIN_TRIALS} to {MAX_TRIALS:,}, not {trials}")
    rng = np.random.default_rng(seed)
    tasks = []
    for repeat in range(repeats):
        drawn = {name: rng.uniform(*ends) for name, ends in (ranges or {}).items()}
        values = model.values({**(parameters or {}), **drawn})
        if {"tau_f", "tau_s"} <= drawn.keys():  # so that the weights stay in their own ranges
            values["tau_s"], values["tau_f"] = sorted((values["tau_f"], values["tau_s"]))
        tasks.append((model.tidy(values), (seed, repeat)))
    task = task or ForagingTask.flipping(0.1, 0.4, min(100, trials), trials)
    if model.sized and not task.reward_sizes:
        full = model.values(parameters)["full_size"]
        task = replace(task, reward_sizes=[share * full for share in REWARD_SIZES])
    work = partial(_once, model, task, trials, paper_bounds)
    true, fitted, gain = zip(*workers.map(work, tasks, "recovery"), strict=True)
    return Recovery(pd.DataFrame(true), pd.DataFrame(fitted), pd.Series(gain))


def _once(
    model: Model,
    task: ForagingTask,
    trials: int,
    paper_bounds: bool,
    repeat: tuple[Values, tuple[int, int]],
) -> tuple[Values, Values, float]:
    true, seed = repeat
    if model.sees == "stimulus":
        rng = np.random.default_rng(seed)
        stimuli = true["sigma"] * rng.uniform(-2.0, 2.0, trials)
        schedule = Schedule.of_stimuli(stimuli, int(rng.integers(2**31)))
    else:
        schedule = task.draw(1, seed)
    likelihood = Likelihood.of(model, for_model(schedule.play(model, true).choices(), model))
    held = {name: true[name] for name in held_values(model)}
    found = (maximise_within if paper_bounds else maximise)(likelihood, held)

    def reported(values: Values) -> Values:
        return {name: values[name] for name in values if name not in held} | derived(model, values)

    return reported(true), reported(found), likelihood.at(found) - likelihood.at(true)


def recovered_lag_weights(
    data: Data, model: ModelName = "dt", parameters: Mapping[str, float] | None = None
) -> pd.DataFrame:
    """A regression on a DT chooser's sessions beside its exact weights, for the first five lags.

    `z` is the difference in standard errors. The regression has 30 lags: fewer would inflate it.
    """
    found, exact = regress(data, 30), lag_weights(model, parameters, 5)
    table = pd.DataFrame(
        (name, lag + 1, weight, found.weights[name][lag], found.standard_errors[name][lag])
        for name, weights in exact.items()
        for lag, weight in enumerate(weights)
    ).set_axis(["regressor", "lag", "exact", "recovered", "se"], axis=1)
    return table.assign(z=(table["recovered"] - table["exact"]) / table["se"])
