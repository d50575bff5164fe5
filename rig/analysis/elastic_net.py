"""Logistic regression on a table of small integers, with or without an elastic-net penalty.

The objective is the mean negative log-likelihood + penalty * sum((1-a)/2 * b^2 + a * |b|), where
`b` is a weight times its column's SD, as in MATLAB's lassoglm, and the intercept (column 0) is
exempt. It is solved by proximal Newton steps, as in glmnet: scikit-learn's only solver for it takes
minutes on the histories of a cohort.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from rig.analysis.fits.compiled import compiled
from rig.analysis.fits.kernels import Kernel, logistic_terms
from rig.analysis.parallel import Progress
from rig.formats.tables.choices import Codes, Floats

FOLDS = 5
PENALTIES = 25  # tried by cross-validation, from one that zeroes every weight down to...
LEAST_PENALTY = 1e-4  # ...this share of it
_ROWS = 4096  # turned into floats at a time


def _sweep(
    design: Codes,
    choice: Codes,
    weights: Floats,
    first: int,
    end: int,
    slope: Floats,
    curve: Floats,
) -> tuple[float, float]:
    """The log-likelihoods outside and inside rows [first, end), and the derivatives outside."""
    fitted = held_out = 0.0
    for row in range(len(design)):
        drive, side = 0.0, 2.0 * choice[row] - 1.0
        for column in range(len(weights)):
            drive += design[row, column] * weights[column]
        log_p, pull, curve[row] = logistic_terms(side * drive)
        if first <= row < end:
            held_out, curve[row] = held_out + log_p, 0.0
        else:
            fitted += log_p
            for column in range(len(weights)):
                slope[column] += side * pull * design[row, column]
    return fitted, held_out


def _descend(curvature: Floats, slope: Floats, weights: Floats, l1: float, l2: float) -> None:
    """Coordinate descent on the penalised quadratic, in place."""
    for _ in range(5000):
        largest = 0.0
        for i in range(len(weights)):
            own = curvature[i, i] + 1e-12
            pull = slope[i] + own * weights[i]
            change = math.copysign(max(abs(pull) - l1, 0.0), pull) / (own + l2) - weights[i]
            if change != 0.0:
                weights[i] += change
                for j in range(len(weights)):
                    slope[j] -= curvature[i, j] * change
                largest = max(largest, own * change * change)
        if largest < 1e-13:
            break


@cache
def _kernels() -> tuple[Kernel, Kernel]:
    return (
        compiled(_sweep, "i1[2] i1[1] f8[1] i8 i8 out[1] out[1]", fastmath={"reassoc"}),
        compiled(_descend, "f8[2] out[1] out[1] f8 f8"),
    )


@cache
def _threads() -> Any:
    return ThreadpoolController()


@dataclass(frozen=True, eq=False)
class _Point:
    weights: Floats
    loss: float  # per row, as is `slope`
    slope: Floats
    curve: Floats
    held_out: float


def _column_sds(design: Codes, first: int, end: int) -> Floats:
    """Outside rows [first, end), and without the intercept. A constant column gets 1."""
    parts = design[:first, 1:], design[end:, 1:]
    count = sum(map(len, parts))
    mean = sum(part.sum(0) for part in parts) / count
    square = sum(np.einsum("ij,ij->j", part, part, dtype=np.int64) for part in parts) / count
    return np.where(square > mean**2, np.sqrt(np.abs(square - mean**2)), 1.0)


class Solver:
    """Fits all rows but [first, end). It keeps its place, so the next penalty is a short way on."""

    def __init__(self, design: Codes, choice: Codes, first: int = 0, end: int = 0) -> None:
        self._design, self._choice, self._held = design, choice, (int(first), int(end))
        self._count = len(design) - (end - first)
        self._curvature: Floats | None = None
        self.sds = _column_sds(design, first, end)
        self.point = self._at(np.zeros(design.shape[1]))

    def _at(self, weights: Floats) -> _Point:
        slope, curve = np.zeros(len(weights)), np.empty(len(self._design))
        fitted, held = _kernels()[0](self._design, self._choice, weights, *self._held, slope, curve)
        return _Point(weights, -fitted / self._count, slope / self._count, curve, held)

    def information(self) -> Floats:
        total = np.zeros((len(self.point.weights),) * 2)
        # BLAS's threads spin as they wait for each other, which on busy cores costs far more than
        # they gain.
        with _threads().limit(limits=1, user_api="blas"):
            for first in range(0, len(self._design), _ROWS):
                rows = slice(first, first + _ROWS)
                scaled = self._design[rows] * np.sqrt(self.point.curve[rows, None])
                total += scaled.T @ scaled
        return total

    def solve(self, penalty: float, l1_ratio: float, tolerance: float = 1e-7) -> Floats:
        """`tolerance` is in log units over all rows."""
        l1, l2 = penalty * l1_ratio, penalty * (1.0 - l1_ratio)

        def cost(weights: Floats) -> float:
            standard = weights[1:] * self.sds
            return float(l1 * np.abs(standard).sum() + 0.5 * l2 * standard @ standard)

        for _ in range(60):
            if self._curvature is None:
                self._curvature = self.information() / self._count
            here, move = self.point, self._move(self._curvature, l1, l2)
            hoped = move @ here.slope - 0.5 * move @ self._curvature @ move
            hoped += cost(here.weights) - cost(here.weights + move)
            if hoped * self._count < tolerance:
                break
            for share in 0.5 ** np.arange(20):
                there = self._at(here.weights + share * move)
                gained = here.loss + cost(here.weights) - there.loss - cost(there.weights)
                if gained > 0.0:
                    self.point = there
                    break
            else:
                break
            # The curvature costs many sweeps, so it is kept for as long as it predicts well.
            if abs(gained / hoped - 1.0) > 0.15:
                self._curvature = None
        return self.point.weights

    def _move(self, curvature: Floats, l1: float, l2: float) -> Floats:
        weights, slope = self.point.weights, self.point.slope
        if l1 == l2 == 0.0:
            return np.asarray(np.linalg.lstsq(curvature, slope, rcond=None)[0], dtype=float)
        # Solving for the intercept first centres the columns, which descent needs to be quick.
        own = curvature[0, 0] + 1e-12
        means = curvature[0, 1:] / own
        centred = curvature[1:, 1:] - np.outer(means, curvature[0, 1:])
        sds = self.sds
        standard = weights[1:] * sds
        standard_slope = (slope[1:] - means * slope[0]) / sds
        _kernels()[1](centred / np.outer(sds, sds), standard_slope, standard, l1, l2)
        moved = standard / sds - weights[1:]
        return np.append(slope[0] / own - means @ moved, moved)


def cross_validated_penalty(
    design: Codes, choice: Codes, l1_ratio: float, progress: Progress | None
) -> float:
    """The penalty of least held-out deviance, over folds of rows drawn with a fixed seed."""
    order = np.random.default_rng(0).permutation(len(choice))
    design, choice = design[order], choice[order]
    cuts = [fold * len(choice) // FOLDS for fold in range(FOLDS + 1)]
    empty = Solver(design, choice)
    empty.solve(1e6, 1.0)
    largest = max(float(np.abs(empty.point.slope[1:] / empty.sds).max()), 1e-6) / max(
        l1_ratio, 1e-2
    )
    folds = [Solver(design, choice, first, end) for first, end in pairwise(cuts)]
    penalties, scores = largest * np.geomspace(1.0, LEAST_PENALTY, PENALTIES), []
    for done, penalty in enumerate(penalties):
        if progress:
            progress("penalties", done, PENALTIES)
        for fold in folds:
            fold.solve(penalty, l1_ratio, tolerance=1e-3)
        scores.append(sum(fold.point.held_out for fold in folds))
        if len(scores) - np.argmax(scores) > 5:
            break
    return float(penalties[np.argmax(scores)])
