"""The unbounded scale on which a parameter is normal across subjects, and the priors on it."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, logit

from rig.analysis.fits.likelihood import Likelihood, sets_of
from rig.analysis.fits.optimise import Space, climb, grid, tidy
from rig.formats.tables.choices import Floats
from rig.models.model import Values

# By role: the scale's name, the SD of the normal prior on a group's centre, and that of the
# half-normal prior on the spread between subjects. A logit with SD 1.75 is close to uniform.
PRIORS = {
    "shape": ("logit", 1.75, 1.0),
    "gain": ("log", 2.0, 1.0),
    "noise": ("log", 2.0, 1.0),
    "weight": ("linear", 5.0, 2.0),
    "offset": ("linear", 2.5, 1.0),
}
USUAL_GAIN = 3.0
START_TRIALS = 20_000  # enough to find the right hill
_EDGE = 1e-4  # how near a start may be to a rate's limit
_STEP = 1e-6


class Scales:
    """Converts a model's free parameters to and from their scales, along the last axis."""

    def __init__(self, pooled: Likelihood, held: Mapping[str, float]) -> None:
        self.model, self.held = pooled.model, dict(held)
        self.rows = [row for row in self.model.parameters if row.name not in held]
        self.names = [row.name for row in self.rows]
        self.kinds = [PRIORS[row.role][0] for row in self.rows]
        self.columns = [self.model.table.index(row) for row in self.rows]
        self._base = sets_of(self.model, self.model.values(held))[0]
        self._logit = np.equal(self.kinds, "logit")
        self._log = np.equal(self.kinds, "log")
        self._low, high = np.array([row.limits for row in self.rows], dtype=float).T
        self._width = high - self._low
        # A threshold model's noise and weights are in the stimulus's unit, whatever that is.
        size = float(np.abs(pooled.stimulus).mean()) or 1.0
        in_stimulus_unit = any(row.role == "noise" for row in self.model.table)
        unit = [size if in_stimulus_unit and row.role == "weight" else 1.0 for row in self.rows]
        self.unit = np.array(unit)
        usual = {"gain": np.log(USUAL_GAIN), "noise": np.log(size)}
        self.prior_centre = np.array([usual.get(row.role, 0.0) for row in self.rows])
        self.prior_sd, self.spread_sd = np.array([PRIORS[row.role][1:] for row in self.rows]).T

    def natural(self, scaled: Floats) -> Floats:
        found = scaled * self.unit
        found[..., self._log] = np.exp(scaled[..., self._log])
        return np.asarray(np.where(self._logit, self._low + self._width * expit(scaled), found))

    def scaled(self, natural: Floats) -> Floats:
        found = natural / self.unit
        found[..., self._log] = np.log(natural[..., self._log])
        share = np.clip((natural - self._low) / self._width, _EDGE / 2, 1.0 - _EDGE / 2)
        return np.asarray(np.where(self._logit, logit(share), found))

    def values(self, scaled: Floats) -> Values:
        """All of the model's parameters at one point, the held ones included."""
        free = dict(zip(self.names, self.natural(scaled).tolist(), strict=True))
        return self.model.values(self.held) | free

    def slopes(self, likelihood: Likelihood, points: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood's gradient and Fisher's information at each point."""
        count = len(self.rows)
        stepped = points[:, None, :] + _STEP * np.eye(count + 1, count, -1)
        sets = np.tile(self._base, (*stepped.shape[:2], 1))
        sets[..., self.columns] = self.natural(stepped)
        out = likelihood.score(sets)
        return out[:, 0, 1:] / _STEP, out[:, 1:, 1:] / _STEP**2


class _SpaceWithPrior(Space):
    """A fit's coordinates, with the prior on a group's centre added to the likelihood."""

    def __init__(self, likelihood: Likelihood, scales: Scales) -> None:
        super().__init__(likelihood, scales.held)
        self._scales = scales
        margin = np.where(self.linear, 0.0, _EDGE * (self.high - self.low))
        self.low, self.high = self.low + margin, self.high - margin

    def score(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        height, gradient, information = super().score(points)
        scales, steps, count = self._scales, self.steps(points), len(self.rows)
        stepped = points[:, None, :] + np.eye(count + 1, count, -1) * steps[:, None, :]
        scaled = scales.scaled(self.sets(stepped)[..., scales.columns])
        away = (scaled - scales.prior_centre) / scales.prior_sd
        here, slopes = away[:, 0], (away[:, 1:] - away[:, :1]) / steps[:, :, None]
        return (
            height - 0.5 * (here**2).sum(1),
            gradient - np.einsum("pij,pj->pi", slopes, here),
            information + slopes @ slopes.swapaxes(1, 2),
        )


def common_start(pooled: Likelihood, scales: Scales) -> Floats:
    """The best one set for everybody. The prior keeps it off the ridges that run to infinity."""
    is_large = len(pooled.choice) > 2 * START_TRIALS
    space = _SpaceWithPrior(pooled.sample(START_TRIALS) if is_large else pooled, scales)
    heights, points = climb(space, np.array([space.point(values) for values in grid(space, {})]))
    best = tidy(scales.model, space.values(points[np.argmax(heights)]), scales.held)
    return scales.scaled(np.array([best[name] for name in scales.names]))
