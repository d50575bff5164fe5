"""How much reward batch foragers collect, and the parameters that collect the most."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from rig.analysis.fits.likelihood import sets_of
from rig.analysis.foraging import MOUSE_TASK, ForagingTask, Schedule, forager
from rig.analysis.parallel import SERIAL, Workers
from rig.errors import InputError, suggest
from rig.formats.tables.choices import Floats
from rig.models import Model, all_models
from rig.models.model import Values

_LEARNERS = [
    name
    for name, one in all_models().items()
    if one.compared and one.sees == "nothing" and name != "regression"  # its defaults are DT's
]
USUAL_FORAGERS = ("oracle", *_LEARNERS, "dt_human", "random")
MAX_SESSIONS = 10_000_000
METHODS = ("cross-entropy", "paper")
FRESH_TRIALS = 2_000_000  # on which tuned parameters are scored
_FEWEST_SHARES = 32  # into which the work is cut for the workers, if there is that much
_MOST_BATCHES_IN_A_SHARE = 50


@dataclass(frozen=True)
class Harvest:
    """Means over sessions, and their standard errors. Regret is per 1,000 trials."""

    parameters: Values
    trials: int
    sessions: int
    reward_per_trial: float
    switch_rate: float
    regret: float
    reward_per_trial_se: float
    switch_rate_se: float
    regret_se: float

    def row(self) -> dict[str, object]:
        return {
            "trials": self.trials,
            "reward per trial": f"{self.reward_per_trial:.4f} ± {self.reward_per_trial_se:.4f}",
            "switch rate": f"{self.switch_rate:.3f}",
            "regret per 1,000": f"{self.regret:5.1f} ± {self.regret_se:.1f}",
        }


def agents(
    models: Iterable[str | Model] = USUAL_FORAGERS,
    parameters: Mapping[str, float] | None = None,
    task: ForagingTask = MOUSE_TASK,
    sessions: int = 1000,
    seed: int = 0,
    workers: Workers = SERIAL,
) -> dict[str, Harvest]:
    """Run each model on the same sessions. `parameters` go to every model that has them."""
    chosen = {one if isinstance(one, str) else one.name: forager(one) for one in models}
    given = {name.strip().casefold(): value for name, value in (parameters or {}).items()}
    known = {row.name for model in chosen.values() for row in model.parameters}
    for name in given.keys() - known:
        raise InputError(f"no model given has a parameter '{name}'{suggest(name, sorted(known))}")
    if not 1 <= sessions <= MAX_SESSIONS:
        raise InputError(f"sessions must be from 1 to {MAX_SESSIONS:,}, not {sessions}")
    players = [
        (model, model.values({name: given[name] for name in given.keys() & model.values().keys()}))
        for model in chosen.values()
    ]
    trials, moments = 0, np.zeros((2, len(players), 3))
    batches = task.batches(sessions, seed)
    size = min(1 + len(batches) // _FEWEST_SHARES, _MOST_BATCHES_IN_A_SHARE)
    shares = [batches[at : at + size] for at in range(0, len(batches), size)]
    for count, sums in workers.map(partial(_play, players, task), shares, "foraging", threads=True):
        trials, moments = trials + count, moments + sums
    means, squares = moments / sessions
    errors = np.sqrt(np.maximum(squares - means**2, 0.0) / (sessions - 1 or np.nan))
    return {
        name: Harvest(players[at][1], trials, sessions, *means[at].tolist(), *errors[at].tolist())
        for at, name in enumerate(chosen)
    }


def _play(
    players: list[tuple[Model, Values]],
    task: ForagingTask,
    batches: list[tuple[int, tuple[int, int]]],
) -> tuple[int, Floats]:
    """The trials played, and the sum and the sum of squares of each player's session figures."""
    vectors = [(model, sets_of(model, values)[0]) for model, values in players]
    room = np.empty(3 * task.most_trials * max(sessions for sessions, _ in batches))
    trials, moments = 0, np.zeros((2, len(players), 3))
    for batch in batches:
        schedule = task.draw(*batch)
        lengths = np.diff(schedule.starts)
        figures = []
        for model, vector in vectors:
            run = schedule.play_vector(model, vector, room)
            reward_rate = schedule.totals(run.rewarded) / lengths
            figures.append([reward_rate, run.switch_rate(), run.regret()])
        trials += int(lengths.sum())
        moments += [np.sum(figures, 2), np.sum(np.square(figures), 2)]
    return trials, moments


def tune(
    model: str | Model,
    task: ForagingTask = MOUSE_TASK,
    *,
    method: str = "cross-entropy",
    effort: float = 1.0,
    seed: int = 0,
) -> Harvest:
    """Search the paper's bounds for the least regret, then score the winner on fresh sessions.

    `effort` scales the number of sets tried. The method `paper` is Eq 19; the default redraws
    around the best sets many times, and finds lower regret with fewer trials.
    """
    model = forager(model)
    if not model.parameters:
        raise InputError(f"model {model.name} has no parameters to tune")
    if method not in METHODS:
        raise InputError(f"unknown method '{method}'{suggest(method, METHODS)}")
    if not 0.0 < effort <= 100.0:
        raise InputError(f"effort must be above 0 and at most 100, not {effort}")
    rng = np.random.default_rng([seed, 1])
    low, high = model.bounds("tuning", {})

    def sessions_of(trials: float) -> int:
        return max(1, round(trials / (task.blocks * sum(task.block_length) / 2)))

    def best(sets: Floats, trials: int, share: float) -> Floats:
        """The best share of the sets, all meeting the same luck so that it cancels."""
        schedule = task.draw(sessions_of(trials), int(rng.integers(2**63)))
        order = np.argsort([-_expected_rewards(schedule, model, vector) for vector in sets])
        return sets[order[: max(4, int(share * len(sets)))]]

    def shape(sets: int) -> tuple[int, int]:
        return max(12, int(sets * effort)), len(low)

    if method == "paper":
        kept = best(rng.uniform(low, high, shape(10_000)), 4000, 0.05)
        ends = np.clip(kept.mean(0) + np.outer([-3, 3], kept.std(0)), low, high)
        kept = best(rng.uniform(ends[0], ends[1], shape(5000)), 4000, 0.1)
    else:
        kept = best(rng.uniform(low, high, shape(2000)), 4000, 0.02)
        for _ in range(10):
            # The spread is widened, or the search would settle before it had crossed the ridge.
            spread = np.atleast_2d(1.5 * np.cov(kept.T))
            drawn = rng.multivariate_normal(kept.mean(0), spread, shape(200)[0], method="eigh")
            kept = best(np.clip(np.vstack([kept, drawn]), low, high), 16_000, 0.12)
    winner = dict(zip(model.table, best(kept, 100_000, 0.0)[0].tolist(), strict=True))
    values = {row.name: winner[row] for row in model.parameters}
    fresh = sessions_of(FRESH_TRIALS * min(effort, 1.0))
    return agents([model], values, task, fresh, seed)[model.name]


def _expected_rewards(schedule: Schedule, model: Model, vector: Floats) -> float:
    return float(schedule.play_vector(model, vector).chance.sum())
