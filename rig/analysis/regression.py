"""How past rewards and choices predict the next choice (López-Yépez et al. 2021)."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rig.analysis.elastic_net import Solver, cross_validated_penalty
from rig.analysis.fits.likelihood import with_choices
from rig.analysis.parallel import Progress
from rig.errors import InputError
from rig.formats.tables.choices import Choices, Codes, Data, Floats, Indices

MAX_LAGS = 200
MAX_CELLS = 2_000_000_000
_SEPARATED = 15.0  # an unpenalised weight beyond this is on its way to infinity


@dataclass(frozen=True, eq=False)
class Regression:
    """`weights` maps each regressor to its log odds of right, from one trial back.

    The intercept is not a side bias: an unbiased forager has minus half the summed choice weights.
    """

    weights: dict[str, Floats]
    standard_errors: dict[str, Floats]  # empty with a penalty, which shrinks the weights
    intercept: float
    penalty: float
    log_likelihood: float
    trials: int
    simulated: bool
    notes: tuple[str, ...]

    def rows(self) -> list[dict[str, object]]:
        columns = self.weights | {f"{name} SE": se for name, se in self.standard_errors.items()}
        return [
            {"lag": lag + 1} | {name: float(values[lag]) for name, values in columns.items()}
            for lag in range(len(self.weights["choice"]))
        ]


def regressors(choices: Choices, extended: bool) -> dict[str, Codes]:
    right, paid = choices.choice, choices.rewarded
    if not extended:
        return {"reward": (2 * right - 1) * paid, "choice": right}
    return {
        "any reward": paid,
        "right reward": right * paid,
        "left reward": (1 - right) * paid,
        "right no reward": right * (1 - paid),
        "left no reward": (1 - right) * (1 - paid),
        "choice": right,
    }


def design_of(choices: Choices, lags: int, extended: bool = False) -> tuple[Codes, Indices]:
    """A column of ones and every regressor at every lag, and the trials that its rows are for.

    A session's first trials have no full history and are dropped, not padded.
    """
    position = np.arange(len(choices)) - np.repeat(choices.starts[:-1], np.diff(choices.starts))
    rows, columns = np.flatnonzero(position >= lags), regressors(choices, extended)
    if len(rows) * lags * len(columns) > MAX_CELLS:
        raise InputError(f"{len(rows):,} trials are too many for {lags} lags; ask for fewer")
    design = np.ones((len(rows), 1 + lags * len(columns)), dtype=np.int8)
    for index, values in enumerate(columns.values() if len(rows) else ()):
        windows = np.lib.stride_tricks.sliding_window_view(values, lags)
        design[:, 1 + index * lags : 1 + (index + 1) * lags] = windows[rows - lags, ::-1]
    return design, rows


def regress(
    data: Data,
    lags: int | None = None,
    *,
    extended: bool = False,
    penalty: float | Literal["cv"] | None = None,
    l1_ratio: float = 1.0,
    progress: Progress | None = None,
) -> Regression:
    """The history regression: 10 lags and no penalty or, extended, 30 lags and the elastic net.

    `penalty="cv"` takes the penalty of least 5-fold deviance. An `l1_ratio` of 1 is the lasso.
    """
    lags = (30 if extended else 10) if lags is None else lags
    penalty = ("cv" if extended else 0.0) if penalty is None else penalty
    if not 1 <= lags <= MAX_LAGS:
        raise InputError(f"lags must be from 1 to {MAX_LAGS}, not {lags}")
    if not 0.0 <= l1_ratio <= 1.0:
        raise InputError(f"the L1 ratio must be from 0 to 1, not {l1_ratio}")
    if penalty != "cv" and (isinstance(penalty, str) or not 0.0 <= penalty < math.inf):
        raise InputError(f"the penalty must be cv or a number from 0 up, not {penalty}")
    if extended and not penalty:
        raise InputError("the extended regression needs a penalty: its columns are collinear")
    choices = with_choices(data)
    design, rows = design_of(choices, lags, extended)
    choice = choices.choice[rows]
    if len(rows) < (needed := 20 if penalty else 2 * design.shape[1]):
        raise InputError(
            f"{lags} lags need {needed} trials after each session's first {lags}; found {len(rows)}"
        )
    if choice.min() == choice.max():
        raise InputError("every choice was to the same side, so history cannot explain any")
    if penalty == "cv":
        penalty = cross_validated_penalty(design, choice, l1_ratio, progress)
    solver = Solver(design, choice)
    weights = solver.solve(penalty, l1_ratio)
    names = list(regressors(choices, extended))
    errors = {}
    if not penalty:
        information = solver.information()
        if np.abs(weights[1:]).max() > _SEPARATED or np.linalg.cond(information) > 1e10:
            raise InputError(
                "these choices follow their history too closely, or have too few rewards, for an "
                "unpenalised regression; use --penalty cv"
            )
        deviations = np.sqrt(np.linalg.inv(information).diagonal())
        errors = dict(zip(names, deviations[1:].reshape(-1, lags), strict=True))
    return Regression(
        weights=dict(zip(names, weights[1:].reshape(-1, lags), strict=True)),
        standard_errors=errors,
        intercept=float(weights[0]),
        penalty=penalty,
        log_likelihood=-solver.point.loss * len(rows),
        trials=len(rows),
        simulated=choices.simulated,
        notes=choices.notes,
    )
