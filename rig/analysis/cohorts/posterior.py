"""The posterior of a hierarchical model, with no long chain of samples.

On its scale, each unit's parameter is normal around its group's centre, with a spread that all
groups share. There are two steps.

1. `settle` replaces each unit's likelihood by a normal curve that matches it where the unit's
   posterior lies. Its slope and curvature are averages over that posterior: taking them at
   the peak alone would bias the groups wherever the likelihood is skewed.
2. Given those curves and the spreads, all else is exactly normal (`GivenSpread`). The spreads
   are drawn by importance sampling, so intervals include the doubt about them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rig.analysis.cohorts.scales import Scales
from rig.analysis.fits.likelihood import Likelihood
from rig.analysis.parallel import Progress
from rig.formats.tables.choices import Floats, Indices

MAX_ROUNDS = 150
PLAIN_ROUNDS = 3  # the first rounds take the slope at one point, which is far cheaper
SETTLED = 0.02  # the largest move still to make, in posterior SDs
LONGEST_MOVE = 0.7  # in one round, on a parameter's scale
FIRST_SPREAD = 0.3
SPREADS_TRIED = 500
DRAWS = 4000
_LOG_GRID = np.linspace(-5.0, 2.5, 31)  # where a spread may lie, around its most likely value
_FLATTENING = 0.7  # proposals are wider than what they aim at


@dataclass(frozen=True, eq=False)
class Curves:
    """Each unit's log-likelihood as `pull @ z - z @ precision @ z / 2`, and the unit's group."""

    precision: Floats
    pull: Floats
    group: Indices


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray((matrices @ vectors[..., None])[..., 0])


class GivenSpread:
    """The normal posterior of centres and units, if the spreads were known."""

    def __init__(self, curves: Curves, scales: Scales, spread: Floats) -> None:
        self._group = group = curves.group
        count, outer = len(spread), np.outer(spread, spread)
        scaled = np.eye(count) + curves.precision * outer
        self.unit_covariance = np.linalg.inv(scaled) * outer  # given its group's centre
        # A unit's mean is `own + shrinkage @ centre`.
        own = _times(self.unit_covariance, curves.pull)
        self.shrinkage = self.unit_covariance / spread**2
        precision = np.tile(np.diag(scales.prior_sd**-2.0), (group.max() + 1, 1, 1))
        pull = np.tile(scales.prior_centre / scales.prior_sd**2, (group.max() + 1, 1))
        np.add.at(precision, group, curves.precision @ self.shrinkage)
        np.add.at(pull, group, own / spread**2)
        self.centre_covariance = np.linalg.inv(precision)
        self.centres = _times(self.centre_covariance, pull)
        self.units = own + _times(self.shrinkage, self.centres[group])
        fit = np.vdot(curves.pull, own) + np.vdot(pull, self.centres)
        volume = np.linalg.slogdet(scaled)[1].sum() + np.linalg.slogdet(precision)[1].sum()
        prior = np.log(spread).sum() - 0.5 * np.square(spread / scales.spread_sd).sum()
        self.log_density = float(0.5 * (fit - volume) + prior)  # of the log spreads

    def deviation_variances(self) -> Floats:
        """The posterior variance of each unit's distance from its centre."""
        kept = np.eye(self.centres.shape[1]) - self.shrinkage
        from_centre = kept @ self.centre_covariance[self._group] @ kept.swapaxes(1, 2)
        total = self.unit_covariance + from_centre
        return np.asarray(np.diagonal(total, axis1=1, axis2=2))

    def errors(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """`count` draws of how far the centres and the units lie from their means."""

        def noise(covariance: Floats) -> Floats:
            standard = rng.standard_normal((count, *covariance.shape[:2]))
            return _times(np.linalg.cholesky(covariance).astype(float), standard)

        centres = noise(self.centre_covariance)
        return centres, _times(self.shrinkage, centres[:, self._group]) + noise(
            self.unit_covariance
        )


@dataclass(frozen=True, eq=False)
class Posterior:
    """Draws on the parameters' scales, with the draw first and the parameter last."""

    centres: Floats
    spreads: Floats
    units: Floats
    settled: bool
    effective_spreads: float  # how many independent draws of the spreads these are worth


def infer(
    units: Sequence[Likelihood],
    group: Indices,
    scales: Scales,
    start: Floats,
    seed: int,
    progress: Progress | None = None,
) -> Posterior:
    """The posterior for units that belong to groups numbered from 0."""
    curves, spread, settled = settle(units, group, scales, start, progress)
    rng = np.random.default_rng(seed)
    spreads, repeats = _draw_spreads(curves, scales, spread, rng)
    # A ridge that bends looks closed when its curvature is averaged, though the whole group can
    # slide along it. So the widths come from the curvature at each unit's own place.
    places = GivenSpread(curves, scales, spread).units
    unaveraged = _curves(units, group, scales, places, np.zeros_like(places[:, None]))
    centres, members = [], []
    for drawn, count in zip(spreads, repeats, strict=True):
        means = GivenSpread(curves, scales, drawn)
        centre_errors, unit_errors = GivenSpread(unaveraged, scales, drawn).errors(count, rng)
        centres.append(means.centres + centre_errors)
        members.append((means.units + unit_errors).astype(np.float32))
    return Posterior(
        centres=np.concatenate(centres),
        spreads=np.repeat(spreads, repeats, axis=0),
        units=np.concatenate(members),
        settled=settled,
        effective_spreads=float(DRAWS**2 / np.square(repeats).sum()),
    )


def settle(
    units: Sequence[Likelihood],
    group: Indices,
    scales: Scales,
    start: Floats,
    progress: Progress | None,
) -> tuple[Curves, Floats, bool]:
    """Refit the curves and the likeliest spreads in turn, and say whether they came to rest."""
    count = len(start)
    places = np.tile(start, (len(units), 1))
    spread = FIRST_SPREAD * scales.spread_sd
    # The mean over these points, one pair on each axis, is exact for a cubic under a normal curve.
    star = np.sqrt(count) * np.vstack([np.eye(count), -np.eye(count)])
    around = np.zeros((len(units), 1, count))
    pace, last_move = np.ones(len(units)), np.zeros_like(places)
    for done in range(MAX_ROUNDS):
        if progress:
            progress("hierarchical fit", done, None)
        curves = _curves(units, group, scales, places, around)
        for _ in range(3):
            spread, before = _likelier_spread(curves, scales, spread), spread
        given = GivenSpread(curves, scales, spread)
        move = given.units - places
        sds = np.sqrt(np.diagonal(given.unit_covariance, axis1=1, axis2=2))
        left = max(np.abs(move / sds).max(), np.abs(np.log(spread / before)).max())
        aim = star @ np.linalg.cholesky(given.unit_covariance).swapaxes(1, 2)
        left = max(left, np.abs((aim - around) / sds[:, None]).max() / count)
        if done > PLAIN_ROUNDS and left < SETTLED:
            return curves, spread, True
        # A unit that turns back has overshot, and slows down.
        turned = (move * last_move / sds**2).sum(1) < 0.0
        pace = np.where(turned, 0.5 * pace, np.minimum(1.25 * pace, 1.0))
        share = np.minimum(pace, LONGEST_MOVE / np.abs(move).max(1).clip(1e-12))
        places, last_move = places + share[:, None] * move, move
        if done + 1 >= PLAIN_ROUNDS:
            # Widths move slowly too: points far apart see more curvature, which draws them in.
            around = around + 0.5 * pace[:, None, None] * (aim - around)
    return curves, spread, False


def _curves(
    units: Sequence[Likelihood], group: Indices, scales: Scales, places: Floats, around: Floats
) -> Curves:
    """The mean slope and information at the points `around` each unit's place."""
    precisions, pulls = [], []
    for unit, place, offsets in zip(units, places, around, strict=True):
        gradients, informations = scales.slopes(unit, place + offsets)
        precisions.append(informations.mean(0))
        pulls.append(gradients.mean(0) + precisions[-1] @ place)
    return Curves(np.array(precisions), np.array(pulls), group)


def _likelier_spread(curves: Curves, scales: Scales, spread: Floats) -> Floats:
    """A step towards the peak of `log_density`: the ratio of its slope's two opposed parts."""
    given = GivenSpread(curves, scales, spread)
    deviations = given.units - given.centres[curves.group]
    seen = np.square(deviations / spread).sum(0) + 1.0
    expected = (1.0 - given.deviation_variances() / spread**2).sum(0)
    return np.asarray(spread * np.sqrt(seen / (expected + np.square(spread / scales.spread_sd))))


def _draw_spreads(
    curves: Curves, scales: Scales, likeliest: Floats, rng: np.random.Generator
) -> tuple[Floats, Indices]:
    """Sets of spreads, each proposed from its own profile, and how many draws each set is worth."""
    count, cell = len(likeliest), _LOG_GRID[1] - _LOG_GRID[0]
    # Many units pin a spread down more closely than the grid's cells, which then draw together.
    zoom = min(1.0, 6.0 / np.sqrt(len(curves.group)))
    logs, log_proposal = np.empty((SPREADS_TRIED, count)), np.zeros(SPREADS_TRIED)
    edges = np.sinh(zoom * np.arcsinh(np.append(_LOG_GRID, _LOG_GRID[-1] + cell) - cell / 2))
    middles, widths = (edges[1:] + edges[:-1]) / 2.0, np.diff(edges)
    for index, axis in enumerate(np.eye(count)):
        along = [GivenSpread(curves, scales, likeliest * np.exp(at * axis)) for at in middles]
        heights = _FLATTENING * np.array([one.log_density for one in along])
        cells = rng.permutation(_resample(heights + np.log(widths), SPREADS_TRIED, rng))
        logs[:, index] = edges[cells] + widths[cells] * rng.random(SPREADS_TRIED)
        log_proposal += heights[cells]
    spreads = likeliest * np.exp(logs)
    log_weights = [GivenSpread(curves, scales, one).log_density for one in spreads] - log_proposal
    kept, repeats = np.unique(_resample(log_weights, DRAWS, rng), return_counts=True)
    return spreads[kept], repeats


def _resample(log_weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Indices in proportion to the weights, evenly spaced rather than drawn one by one."""
    reached = np.cumsum(np.exp(log_weights - log_weights.max()))
    marks = (np.arange(count) + rng.random()) / count * reached[-1]
    return np.asarray(np.searchsorted(reached, marks))
