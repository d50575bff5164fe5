"""A model's likelihood of recorded choices, and which sessions a model can be asked about."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from rig.analysis import pooling
from rig.analysis.fits import kernels
from rig.errors import InputError
from rig.formats.tables.choices import Choices, Codes, Data, Floats, Indices, read_choices
from rig.models import Model
from rig.models.own import ModelName, load_model

_BUFFER = 200_000  # drives held at a time, unless one point needs more
_STRETCH = 2000


def with_choices(data: Data, *, stimulus: bool = False, apart: Collection[str] = ()) -> Choices:
    """The sessions that an analysis of foraging, or of a stimulus, applies to and may pool.

    `apart` has `protocol` or `version` if the caller keeps those apart itself.
    """
    given = pooling.without_simulated(pooling.without_quitters(read_choices(data)))
    given = _applicable(given, stimulus)
    if "version" not in apart:
        given = pooling.one_version(given)
    return given if apart else pooling.with_protocols_named(given)


def _applicable(given: Choices, stimulus: bool) -> Choices:
    """Leave out, with a note, the sessions of another kind of task.

    A mouse's folder also holds its training, where a light tells it which side to take. Pooling
    that with the task would give a wrong answer.
    """
    kept = [session for session in given.sessions if session.chose.any()]
    if not kept:
        why = "".join(f". {note.rstrip('.')}" for note in given.notes if "Left out" in note)
        raise InputError(f"the data hold no trial with a left or right choice{why}")
    column = "stimulus" if stimulus else "p_left"
    if any(session.protocol and column in session.trials for session in kept):
        kept = [session for session in kept if column in session.trials or not session.protocol]
    for session in kept if stimulus else ():
        if missing := int((~np.isfinite(session.chosen("stimulus"))).sum()):
            raise InputError(
                f"{missing} trials of session '{session.name}' have no stimulus, which must be "
                "signed, positive for right; name its column as in --column stimulus=s1-s2"
            )
    if len(kept) == len(given.sessions):
        return given
    used = set(kept)
    others = sorted({one.protocol or "no choices" for one in given.sessions if one not in used})
    note = (
        f"Left out {len(given.sessions) - len(kept)} of {len(given.sessions)} sessions that this "
        f"analysis does not apply to ({', '.join(others)})."
    )
    return Choices(tuple(kept), (*given.notes, note))


def for_model(data: Data, model: Model, apart: Collection[str] = ()) -> Choices:
    """The sessions that a model can be asked about; see `with_choices`."""
    if model.batch_only or model.name == "alternate":
        raise InputError(f"model {model.name} never errs from its rule, so it has no likelihood")
    return with_choices(data, stimulus=model.sees == "stimulus", apart=apart)


def reward_sizes(choices: Choices) -> Floats:
    """The size of each trial's reward, and 0 where there was none."""
    found = []
    for session in choices.sessions:
        column = "reward_size" if "reward_size" in session.trials else "water_ul"
        sizes = np.where(session.chosen("rewarded") == 1, session.chosen(column), 0.0)
        known = np.isfinite(sizes) & ((sizes > 0.0) | (session.chosen("rewarded") != 1))
        if not known.all():
            raise InputError(
                f"{int((~known).sum())} rewards of session '{session.name}' have no size above 0; "
                "name its column as in --column reward_size=volume"
            )
        found.append(sizes)
    return np.concatenate(found).astype(float)


def fold_cuts(starts: Indices, folds: int) -> Indices:
    """Cut trials into folds: between sessions if there are enough, and evenly otherwise."""
    if len(starts) > folds:
        return starts[np.arange(folds + 1) * (len(starts) - 1) // folds]
    return np.arange(folds + 1) * int(starts[-1]) // folds


def sets_of(model: Model, *values: Mapping[str, float]) -> Floats:
    """Full sets of values as the rows that a kernel takes."""
    return np.array([model.vector(one) or (0.0,) for one in values], dtype=float)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Every trial moves the model's state; `weight` says how many times its choice counts."""

    model: Model
    choice: Codes
    rewarded: Codes
    stimulus: Floats
    starts: Indices
    weight: Floats
    sizes: Floats  # of the rewards, or empty if the model takes none

    @classmethod
    def of(cls, model: Model, choices: Choices) -> "Likelihood":
        count = len(choices)
        stimulus = choices.column("stimulus") if model.sees == "stimulus" else np.zeros(count)
        return cls(
            model=model,
            choice=choices.choice,
            rewarded=choices.rewarded,
            stimulus=stimulus,
            starts=choices.starts,
            weight=np.ones(count),
            sizes=reward_sizes(choices) if model.sized else np.empty(0),
        )

    def drives(self, sets: Floats, out: Floats | None = None) -> Floats:
        out = np.empty((len(sets), len(self.choice))) if out is None else out
        replay = kernels.replayer(self.model)
        replay(sets, self.choice, self.rewarded, self.sizes, self.stimulus, self.starts, out)
        return out

    def score(self, sets: Floats) -> Floats:
        """`kernels._score` for `sets[point, step, parameter]`."""
        points, size, width = sets.shape
        trials = len(self.choice)
        batch = max(1, min(points, _BUFFER // (size * trials)))
        buffer, out = np.empty((batch, size, trials)), np.zeros((points, size, size))
        for first in range(0, points, batch):
            some = sets[first : first + batch]
            drives = buffer[: len(some)]
            self.drives(some.reshape(-1, width), drives.reshape(-1, trials))
            kernels.scorer()(drives, self.choice, self.weight, self.model.probit, out[first:])
        return out

    def at(self, values: Mapping[str, float]) -> float:
        return float(self.score(sets_of(self.model, values)[None])[0, 0, 0])

    def sample(self, trials: int) -> "Likelihood":
        """About that many trials, in stretches taken evenly from all of the data."""
        cuts = np.union1d(self.starts, np.arange(0, len(self.choice), _STRETCH))
        stretches = [np.arange(*ends) for ends in pairwise(cuts)][:: len(self.choice) // trials]
        return self._only(stretches)

    def without(self, first: int, end: int) -> "Likelihood":
        """The same, but that the choices of the trials [first, end) do not count."""
        weight = self.weight.copy()
        weight[first:end] = 0.0
        # A session in which none counts need not be replayed.
        sessions = [np.arange(*ends) for ends in pairwise(self.starts)]
        return replace(self, weight=weight)._only([one for one in sessions if weight[one].any()])

    def _only(self, stretches: list[Indices]) -> "Likelihood":
        """Those stretches of trials, each as a session."""
        rows = np.concatenate(stretches)
        return replace(
            self,
            choice=self.choice[rows],
            rewarded=self.rewarded[rows],
            stimulus=self.stimulus[rows],
            starts=np.cumsum([0, *map(len, stretches)], dtype=np.int64),
            weight=self.weight[rows],
            sizes=self.sizes[rows] if len(self.sizes) else self.sizes,
        )


def log_likelihood(
    data: Data, model: ModelName = "dt", parameters: Mapping[str, float] | None = None
) -> float:
    """The sum over trials of the log probability of the choice made."""
    model = load_model(model)
    return Likelihood.of(model, for_model(data, model)).at(model.values(parameters))


def p_right(
    data: Data, model: ModelName = "dt", parameters: Mapping[str, float] | None = None
) -> Floats:
    """The model's probability of right before each trial on which a side was chosen."""
    from scipy.special import expit, ndtr

    model = load_model(model)
    likelihood = Likelihood.of(model, for_model(data, model))
    drives = likelihood.drives(sets_of(model, model.values(parameters)))[0]
    return np.asarray((ndtr if model.probit else expit)(drives))
