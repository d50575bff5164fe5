"""The psychometric curve: the share of choices to the right against a signed stimulus."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, special

from rig.analysis.fits.likelihood import with_choices
from rig.errors import InputError
from rig.formats.tables.choices import Data, Floats
from rig.models.model import Range, Values

NAMES = ("bias", "sigma", "lapse_low", "lapse_high")
MOST_LAPSE = 0.45
PROFILE_LEVELS = 500  # intervals pool neighbouring stimuli down to so many
_TIE = 1e-6  # in log-likelihood; a flat curve fits as well both ways, and counts as rising
_DROP = float(special.chdtri(1, 0.05)) / 2.0  # in log-likelihood, at the ends of a 95 % interval


@dataclass(frozen=True, eq=False)
class Psychometric:
    """P(right) = lapse_low + (1 - lapse_low - lapse_high) * Phi((stimulus - bias) / sigma).

    Sigma is negative if the curve falls. `lapse_low` is then still its floor.

    `intervals` are 95 %, from the profile likelihood. An end that the data leave open is infinite,
    and a lapse that was held at 0 has none.
    """

    points: pd.DataFrame  # `stimulus`, `right`, `se`, `trials`
    bias: float
    sigma: float
    lapse_low: float
    lapse_high: float
    intervals: dict[str, Range]

    @property
    def parameters(self) -> Values:
        return {name: getattr(self, name) for name in NAMES}

    def curve(self, stimulus: Floats) -> Floats:
        rise = special.ndtr((stimulus - self.bias) / self.sigma)
        return np.asarray(self.lapse_low + (1.0 - self.lapse_low - self.lapse_high) * rise)

    def rows(self) -> list[dict[str, object]]:
        """Each fitted parameter with its interval."""
        return [
            {"parameter": name, "estimate": getattr(self, name), "2.5 %": low, "97.5 %": high}
            for name, (low, high) in self.intervals.items()
        ]


@dataclass(frozen=True, eq=False)
class _Levels:
    """Choices by stimulus. A fit's point is the bias, log sigma and the lapses, in SDs of it."""

    stimulus: Floats
    rights: Floats
    counts: Floats

    def loss(self, point: Floats) -> tuple[float, Floats]:
        """Minus the log-likelihood per trial, and its gradient."""
        bias, log_sigma, low, high = point
        z = (self.stimulus - bias) / math.exp(log_sigma)
        rise, span, total = special.ndtr(z), 1.0 - low - high, self.counts.sum()
        right = low + span * rise + 1e-12
        left = high + span * special.ndtr(-z) + 1e-12
        lefts = self.counts - self.rights
        density = span * np.exp(-0.5 * z * z) / math.sqrt(2.0 * math.pi)
        slopes = np.array([-density / math.exp(log_sigma), -density * z, 1.0 - rise, -rise])
        height = self.rights @ np.log(right) + lefts @ np.log(left)
        return -height / total, -slopes @ (self.rights / right - lefts / left) / total

    def best(self, starts: list[Floats], bounds: list[Range]) -> tuple[float, Floats]:
        """The highest log-likelihood from any of the starts, and where it is."""
        fits = [
            optimize.minimize(self.loss, start, jac=True, bounds=bounds, tol=1e-12)
            for start in starts
        ]
        found = min(fits, key=lambda one: one.fun)
        return -float(found.fun * self.counts.sum()), found.x

    def pooled(self, most: int) -> "_Levels":
        firsts = np.arange(0, len(self.counts), -(-len(self.counts) // most))
        columns = [self.stimulus * self.counts, self.rights, self.counts]
        total, rights, counts = np.add.reduceat(columns, firsts, axis=1)
        return _Levels(total / counts, rights, counts)

    def interval(self, point: Floats, bounds: list[Range], index: int) -> Range:
        """How far one coordinate can go, with the others refitted. Infinite if to its bound."""
        peak, point = self.best([point], bounds)

        def room(value: float) -> float:
            held = [(value, value) if at == index else ends for at, ends in enumerate(bounds)]
            # Lapses of 0 can leave a choice impossible, where there is no slope to climb.
            lapsing = np.maximum(point, [-np.inf, -np.inf, 0.02, 0.02])
            return self.best([point, lapsing], held)[0] - (peak - _DROP)

        def end(bound: float, beyond: float) -> float:
            inside = point[index]
            for share in (0.003, 0.02, 0.15, 1.0):
                outside = point[index] + share * (bound - point[index])
                if room(outside) < 0.0:
                    return float(optimize.brentq(room, inside, outside, xtol=1e-4))
                inside = outside
            return beyond

        return end(bounds[index][0], -math.inf), end(bounds[index][1], math.inf)


def psychometric(data: Data, bins: int = 15) -> Psychometric:
    """Fit every trial. The points are the stimulus levels, or `bins` quantiles of many levels."""
    choices = with_choices(data, stimulus=True)
    trials = pd.DataFrame({"stimulus": choices.column("stimulus"), "right": choices.choice})
    counted = trials.groupby("stimulus")["right"].agg(["sum", "size"])
    if len(counted) < 2:
        raise InputError("a psychometric curve needs at least two different stimuli")
    points = _points(trials, counted.index.to_numpy(), bins)
    centre, scale = float(trials["stimulus"].mean()), float(trials["stimulus"].std())
    # Four parameters cannot be told from so few levels, so there the lapses are held at 0.
    lapse = (0.0, MOST_LAPSE if len(points) > 4 else 0.0)
    bounds = [(-10.0, 10.0), (-6.0, 6.0), lapse, lapse]
    starts = [np.array([0.0, width, lapse[1] / 20, lapse[1] / 20]) for width in (-1.5, 0.5)]
    standard = (counted.index.to_numpy() - centre) / scale
    # A falling curve is a rising one of the negated stimulus.
    ways = {sign: _Levels(sign * standard, *counted.to_numpy(float).T) for sign in (1, -1)}
    fits = {sign: levels.best(starts, bounds) for sign, levels in ways.items()}
    sign = -1 if fits[-1][0] > fits[1][0] + _TIE else 1
    point = fits[sign][1]

    def natural(name: str, value: float) -> float:
        if name == "bias":
            return centre + sign * scale * value
        return sign * scale * math.exp(value) if name == "sigma" else max(value, 0.0)

    fewer, intervals = ways[sign].pooled(PROFILE_LEVELS), {}
    for index, name in enumerate(NAMES if lapse[1] else NAMES[:2]):
        ends = [natural(name, end) for end in fewer.interval(point, bounds, index)]
        intervals[name] = min(ends), max(ends)
    bias, sigma, lapse_low, lapse_high = map(natural, NAMES, point.tolist())
    return Psychometric(points, bias, sigma, lapse_low, lapse_high, intervals)


def _points(trials: pd.DataFrame, levels: Floats, bins: int) -> pd.DataFrame:
    stimulus = trials["stimulus"]
    # Stimuli within a thousandth of the range of each other count as one level.
    apart = np.diff(levels, prepend=-np.inf) > 1e-3 * np.ptp(levels)
    groups = stimulus.map(pd.Series(np.cumsum(apart), levels))
    if apart.sum() > bins or len(levels) > 10 * bins:
        groups = pd.qcut(stimulus.rank(method="average"), bins, labels=False, duplicates="drop")
    points = trials.groupby(groups.rename("bin"), observed=True).agg(
        stimulus=("stimulus", "mean"), right=("right", "mean"), trials=("right", "size")
    )
    points["se"] = np.sqrt(points["right"] * (1.0 - points["right"]) / points["trials"])
    return points.reset_index(drop=True)
