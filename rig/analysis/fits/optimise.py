"""Finding the parameters of highest likelihood.

The default climbs from a grid of starts at once by damped Fisher scoring (Levenberg-Marquardt).
A general optimiser on the raw parameters sticks on their bounds, needs ten times the steps, and
takes longer to import than this takes to run.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from rig.analysis.fits.likelihood import Likelihood, sets_of
from rig.formats.tables.choices import Floats
from rig.models import Model, get_model
from rig.models.model import Parameter, Range, Values

MAX_STEPS = 400
TOLERANCE = 1e-7  # in log units
PATIENCE = 6  # steps between looks at which starts are worth continuing
SAME_HILL = 1.0  # the summed squares of two points' differences in drive
LEAST_GAIN = 1e-3  # a weight is its coordinate over the gain, so the gain cannot be 0
MOST_WEIGHT = 1e3  # in log odds
# On over twice as many trials, the grid of starts runs on this many. With 15,000, about one fit in
# forty ends on a lower peak.
SAMPLE_TRIALS = 50_000


class Space:
    """The coordinates of a fit: the gain, the gain times each weight, and the shapes.

    Given the shapes, the drive is linear in the others, so there the likelihood has one peak.
    """

    def __init__(self, likelihood: Likelihood, fixed: Mapping[str, float]) -> None:
        self.likelihood, self.model = likelihood, likelihood.model
        table = self.model.table
        self.rows = [row for row in self.model.parameters if row.name not in fixed]
        self.fixed = dict(fixed)
        self.linear = np.array([row.role != "shape" for row in self.rows], dtype=bool)
        self._base = sets_of(self.model, self.model.values(fixed))[0]
        self._free = [table.index(row) for row in self.rows]
        self._weights = [table.index(row) for row in self.rows if row.role == "weight"]
        gains = [at for at, row in enumerate(table) if row.role in ("gain", "noise")]
        self._gain = gains[0] if gains else None
        self._power = -1.0 if gains and table[gains[0]].role == "noise" else 1.0
        self._gain_is_free = self._gain in self._free
        size = float(np.abs(likelihood.stimulus).mean()) or 1.0
        limits: dict[str, Callable[[Parameter], Range]] = {
            "gain": lambda row: (LEAST_GAIN, row.limits[1]),
            "noise": lambda row: (LEAST_GAIN / size, 1e3 / size),
            "weight": lambda row: (-MOST_WEIGHT, MOST_WEIGHT),
            "offset": lambda row: row.limits,
            "shape": lambda row: row.limits,
        }
        bounds = np.array([limits[row.role](row) for row in self.rows]).reshape(-1, 2)
        self.low, self.high = bounds.T

    def point(self, values: Mapping[str, float]) -> Floats:
        full = sets_of(self.model, {**self.model.values(), **values, **self.fixed})[0]
        if self._gain is not None:
            full[self._gain] **= self._power
            full[self._weights] *= full[self._gain]
        return np.asarray(np.clip(full[self._free], self.low, self.high))

    def gain(self, values: Values) -> float:
        """The drive that one unit of a weight gives."""
        return 1.0 if self._gain is None else self.model.vector(values)[self._gain] ** self._power

    def sets(self, points: Floats) -> Floats:
        """The model's own parameters, along the last axis."""
        full = np.empty((*points.shape[:-1], len(self._base)))
        full[:] = self._base
        full[..., self._free] = points
        if self._gain is not None:
            if self._gain_is_free:
                full[..., self._gain] **= self._power
            gain = full[..., self._gain, None] ** self._power
            full[..., self._weights] /= np.where(gain > 0.0, gain, 1.0)
        return full

    def values(self, point: Floats) -> Values:
        full = dict(zip(self.model.table, self.sets(point).tolist(), strict=False))
        return {row.name: float(np.clip(full[row], *row.limits)) for row in self.model.parameters}

    def steps(self, points: Floats) -> Floats:
        """Small steps in each coordinate that stay inside the bounds."""
        size = 1e-7 * np.maximum(np.abs(points), 1.0)
        return np.where(points + size > self.high, -size, size)

    def score(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """The log-likelihood, its gradient and Fisher's information at each point."""
        steps, count = self.steps(points), len(self.rows)
        stepped = points[:, None, :] + np.eye(count + 1, count, -1) * steps[:, None, :]
        out = self.likelihood.score(self.sets(stepped))
        information = out[:, 1:, 1:] / (steps[:, :, None] * steps[:, None, :])
        return out[:, 0, 0], out[:, 0, 1:] / steps, information


def maximise(
    likelihood: Likelihood, fixed: Mapping[str, float], also: Sequence[Values] = ()
) -> Values:
    """The best values found. They are no worse than any nested model's fit, nor any in `also`."""
    return _maximise(likelihood, fixed, also, {})


def _maximise(
    likelihood: Likelihood,
    fixed: Mapping[str, float],
    also: Sequence[Values],
    nested_fits: dict[Model, Values],  # options reach one nested model by many ways
) -> Values:
    space, model = Space(likelihood, fixed), likelihood.model
    if not space.rows:
        return model.values(fixed)
    points = np.array([space.point(values) for values in grid(space, {})])
    if len(likelihood.choice) > 2 * SAMPLE_TRIALS:
        heights, points = climb(Space(likelihood.sample(SAMPLE_TRIALS), fixed), points)
        _, different = np.unique(-heights.round(1), return_index=True)
        points = points[different[:3]]
    starts = list(also)
    for name, restate in model.nests.items():
        inner = get_model(name)
        held = {row.name: fixed[row.name] for row in inner.parameters if row.name in fixed}
        if inner not in nested_fits:
            nested_fits[inner] = _maximise(replace(likelihood, model=inner), held, (), nested_fits)
        starts += grid(space, restate(nested_fits[inner]))
    heights, points = climb(space, np.vstack([points, *map(space.point, starts)]))
    return tidy(model, space.values(points[np.argmax(heights)]), fixed)


def maximise_within(likelihood: Likelihood, fixed: Mapping[str, float]) -> Values:
    """The same within the bounds of the paper's search: what ends beyond one is held at it."""
    held = dict(fixed)
    while True:
        values = maximise(likelihood, held)
        excess = {
            row: abs(values[row.name] - float(np.clip(values[row.name], *row.search)))
            for row in likelihood.model.parameters
            if row.name not in held
        }
        if not any(excess.values()):
            return likelihood.model.tidy(values)
        worst = max(excess, key=excess.__getitem__)
        held[worst.name] = float(np.clip(values[worst.name], *worst.search))


def tidy(model: Model, values: Values, fixed: Mapping[str, float]) -> Values:
    tidied = model.tidy(values)
    return tidied if all(tidied[name] == values[name] for name in fixed) else values


def grid(space: Space, known: Values) -> list[Values]:
    """Every combination of the starts of the parameters that are not `known`."""
    rows = [row for row in space.rows if row.name not in known]
    return [
        known | {row.name: start for row, start in zip(rows, starts, strict=True)}
        for starts in product(*(row.starts for row in rows))
    ]


def climb(space: Space, points: Floats) -> tuple[Floats, Floats]:
    """Climb from every point, never downhill. Returns the heights reached, and where.

    A start's first steps move only the linear coordinates. So does the step after one that
    failed, from where it landed: that follows the curved ridges on which two traces trade off.
    """
    points = points.copy()
    heights, gradients, informations = space.score(points)
    damping = np.full(len(points), 1e-2)
    live, before = np.arange(len(points)), heights.copy()
    for step in range(MAX_STEPS):
        settling = step < 2 and not space.linear.all()
        movable = space.linear | (not settling)
        brake = np.full(len(live), 1e-6) if settling else damping[live]
        tried, hoped = _step(
            space, points[live], gradients[live], informations[live], brake, movable
        )
        if not settling:
            going = (hoped > TOLERANCE) | (damping[live] > 1e-2) & (hoped > 1e-4 * TOLERANCE)
            live, tried, hoped = live[going], tried[going], hoped[going]
            if not len(live):
                break
        height, gradient, information = space.score(tried)
        fell = np.flatnonzero(~(height > heights[live]))
        if len(fell) and not settling:
            mended, rise = _step(
                space, tried[fell], gradient[fell], information[fell], 1e-9, space.linear
            )
            worth = height[fell] + rise > heights[live[fell]]
            if len(fell := fell[worth]):
                tried[fell] = mended[worth]
                height[fell], gradient[fell], information[fell] = space.score(tried[fell])
        rise = height - heights[live]
        rose = rise > 0.0
        if not settling:
            factor = np.where(rise > 0.6 * hoped, 0.2, np.where(rise > 0.2 * hoped, 1.0, 4.0))
            damping[live] = np.maximum(damping[live] * factor, 1e-12)
        moved = live[rose]
        points[moved], heights[moved] = tried[rose], height[rose]
        gradients[moved], informations[moved] = gradient[rose], information[rose]
        if step % PATIENCE == PATIENCE - 1:
            # Drop a start that has all but stopped, or would not catch the leader at its pace.
            pace, behind = heights[live] - before[live], heights.max() - heights[live]
            live, before = live[(30.0 * pace > behind + 3e-3) | (pace == 0.0)], heights.copy()
        if step % 2 and not settling and len(live) > 1:
            live = live[~_shadowed(space, points[live], heights[live])]
        if not len(live):
            break
    return heights, points


def _shadowed(space: Space, points: Floats, heights: Floats) -> NDArray[np.bool_]:
    """Which points predict nearly what a higher one does, and so are on the same hill."""
    drives = space.likelihood.drives(space.sets(points))
    products = np.einsum("pt,qt->pq", drives, drives)
    distance = np.add.outer(products.diagonal(), products.diagonal()) - 2.0 * products
    return np.asarray(((distance < SAME_HILL) & np.less.outer(heights, heights)).any(axis=1))


def _step(
    space: Space,
    points: Floats,
    gradients: Floats,
    informations: Floats,
    damping: Floats | float,
    movable: NDArray[np.bool_],
) -> tuple[Floats, Floats]:
    """Where one damped step leads, and the rise that it promises."""
    pressed = np.where(gradients > 0.0, points >= space.high, points <= space.low)
    free = movable & ~pressed
    # The floor keeps a rate whose weight is about 0 from leaping across its whole range.
    diagonal = np.einsum("pii->pi", informations) + np.where(space.linear, 1e-12, 1.0)
    matrix = informations * (free[:, :, None] & free[:, None, :])
    np.einsum("pii->pi", matrix)[:] += diagonal * np.reshape(damping, (-1, 1))
    move = np.linalg.solve(matrix, (gradients * free)[:, :, None])[:, :, 0]
    curve = np.einsum("pi,pij,pj->p", move, informations, move)
    rise = np.einsum("pi,pi->p", move, gradients) - 0.5 * curve
    return np.clip(points + move, space.low, space.high), rise


def random_search(likelihood: Likelihood, fixed: Mapping[str, float], seed: int) -> Values:
    """The paper's fit (Eq 18): redraw 1,000 sets around the best 1 % until they stop improving."""
    model, rng = likelihood.model, np.random.default_rng(seed)
    if not model.parameters:
        return {}
    low, high = model.bounds("search", dict(fixed))
    sets, last, stalled = rng.uniform(low, high, (1000, len(low))), -np.inf, 0
    for _ in range(MAX_STEPS):
        heights = likelihood.score(sets[:, None, :])[:, 0, 0]
        best = sets[np.argsort(-heights)[:10]]
        stalled = stalled + 1 if heights.max() - last < 1e-4 * abs(heights.max()) else 0
        last = heights.max()
        if stalled == 2:
            break
        sets = np.clip(rng.normal(best.mean(0), best.std(0, ddof=1), sets.shape), low, high)
    found = dict(zip(model.table, best[0].tolist(), strict=True))
    return tidy(model, {row.name: found[row] for row in model.parameters}, fixed)
