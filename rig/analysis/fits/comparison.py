"""Comparing models: held-out likelihood and AUC, and the protected exceedance probability."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rig.analysis.fits.fitting import MIN_TRIALS, bic, held_values
from rig.analysis.fits.likelihood import Likelihood, fold_cuts, for_model, sets_of
from rig.analysis.fits.optimise import maximise
from rig.analysis.parallel import SERIAL, Workers
from rig.errors import InputError
from rig.formats.tables.choices import Choices, Data, Floats, read_choices
from rig.models import Model, all_models, get_model

MAX_FOLDS = 1000


def auc(score: ArrayLike, choice: ArrayLike) -> float:
    """The chance that a right choice has a higher score than a left one, ties counting half."""
    right = np.asarray(choice) == 1
    rights, lefts = np.asarray(score)[right], np.sort(np.asarray(score)[~right])
    if not len(rights) or not len(lefts):
        return math.nan
    below = np.searchsorted(lefts, rights, "left") + np.searchsorted(lefts, rights, "right")
    return float(below.mean() / (2 * len(lefts)))


@dataclass(frozen=True, eq=False)
class Exceedance:
    """Random-effects model selection (Rigoux et al. 2014), in the notation of docs/analysis.md."""

    counts: Floats
    free_energy: float
    null_free_energy: float
    omnibus_risk: float  # that the models are all equally common
    exceedance: Floats
    protected: Floats


def protected_exceedance(log_evidence: ArrayLike, prior_count: float | None = None) -> Exceedance:
    """From `log_evidence[subject, model]`. The prior count is 1 / models, as in the VBA toolbox."""
    evidence = np.asarray(log_evidence, dtype=float)
    if evidence.ndim != 2 or not evidence.size or not np.isfinite(evidence).all():
        raise InputError("the log evidence must be finite numbers, subjects by models")
    models = evidence.shape[1]
    counts = prior = np.full(models, prior_count or 1.0 / models)
    for _ in range(10_000):
        expected = special.digamma(counts) - special.digamma(counts.sum())
        shares = special.softmax(evidence + expected, axis=1)
        counts, last = prior + shares.sum(0), counts
        if np.abs(counts - last).max() < 1e-10:
            break

    def log_beta(of: Floats) -> float:
        return float(special.gammaln(of).sum() - special.gammaln(of.sum()))

    free_energy = (shares * (evidence + expected) + special.entr(shares)).sum()
    free_energy += log_beta(counts) - log_beta(prior) + (prior - counts) @ expected
    null = (special.logsumexp(evidence, axis=1) - math.log(models)).sum()
    risk = float(special.expit(null - free_energy))
    # A Dirichlet draw is independent gamma draws, rescaled. Integrate over each one's quantiles.
    draws = special.gammaincinv(counts[:, None], (np.arange(4000) + 0.5) / 4000)
    largest = np.array(
        [
            special.gammainc(np.delete(counts, k)[:, None], draws[k]).prod(0).mean()
            for k in range(models)
        ]
    )
    largest /= largest.sum()
    protected = (1.0 - risk) * largest + risk / models
    return Exceedance(counts, float(free_energy), float(null), risk, largest, protected)


@dataclass(frozen=True)
class Score:
    """How one model did. `bic` and `pxp` come from a separate fit to each unit."""

    parameters: int
    held_out_log_likelihood: float  # per trial
    auc: float
    bic: float
    pxp: float


@dataclass(frozen=True)
class Comparison:
    models: dict[str, Score]  # the best held-out likelihood first
    trials: int
    folds: int
    split_by: str  # `session`, or `stretch of trials` where sessions are too few
    units: int
    unit: str  # `subject`, or `session` for a lone subject
    simulated: bool
    notes: tuple[str, ...]

    def rows(self) -> list[dict[str, object]]:
        return [
            {
                "model": name,
                "parameters": score.parameters,
                "held-out log-likelihood per trial": score.held_out_log_likelihood,
                "held-out AUC": score.auc,
                "BIC": score.bic,
            }
            | ({"PXP": round(score.pxp, 4)} if self.units > 1 else {})
            for name, score in self.models.items()
        ]

    def method(self) -> str:
        text = f"{self.trials:,} trials in {self.folds} folds, split by {self.split_by}."
        if self.units == 1:
            return text
        return (
            f"{text} BIC and the protected exceedance probability (PXP) are from a fit to each of "
            f"{self.units} {self.unit}s."
        )


def usual_models(choices: Choices) -> list[Model]:
    """The threshold models for data with a stimulus, and the learning models otherwise."""
    sees = "stimulus" if choices.has("stimulus") and not choices.has("p_left") else "nothing"
    return [model for model in all_models().values() if model.compared and model.sees == sees]


def compare(
    data: Data, models: Iterable[str | Model] = (), folds: int = 5, workers: Workers = SERIAL
) -> Comparison:
    """Score models on trials that their fit has not seen, pooling all subjects as the paper did."""
    choices = read_choices(data)
    chosen = list(dict.fromkeys(map(get_model, models))) or usual_models(choices)
    # All are scored on the same trials, so the pickiest model chooses the sessions.
    for model in sorted(chosen, key=lambda model: model.sees != "stimulus"):
        choices = for_model(choices, model)
    if not 2 <= folds <= MAX_FOLDS:
        raise InputError(f"folds must be from 2 to {MAX_FOLDS}, not {folds}")
    if len(choices) < MIN_TRIALS * folds:
        raise InputError(f"{folds} folds need {MIN_TRIALS * folds} trials; found {len(choices)}")
    subjects = list(choices.by_subject().values())
    units = subjects if len(subjects) > 1 else choices.by_session()
    cuts = fold_cuts(choices.starts, folds).tolist()
    likelihoods = [Likelihood.of(model, choices) for model in chosen]
    tasks = [(one, first, end) for one in likelihoods for first, end in pairwise(cuts)]
    held_out = list(workers.map(_held_out, tasks, "cross-validation"))
    unit_fits = [Likelihood.of(model, unit) for unit in units for model in chosen]
    bics = np.reshape(list(workers.map(_bic, unit_fits, "evidence")), (len(units), len(chosen)))
    pxp = protected_exceedance(-bics / 2.0).protected
    scores = {}
    for index, model in enumerate(chosen):
        heights, drives = zip(*held_out[index * folds : (index + 1) * folds], strict=True)
        scores[model.name] = Score(
            parameters=_free_count(model),
            held_out_log_likelihood=sum(heights) / len(choices),
            auc=auc(np.concatenate(drives), choices.choice),
            bic=float(bics[:, index].sum()),
            pxp=float(pxp[index]) if len(units) > 1 else math.nan,
        )
    return Comparison(
        models=dict(sorted(scores.items(), key=lambda item: -item[1].held_out_log_likelihood)),
        trials=len(choices),
        folds=folds,
        split_by="session" if len(choices.sessions) >= folds else "stretch of trials",
        units=len(units),
        unit="subject" if len(subjects) > 1 else "session",
        simulated=choices.simulated,
        notes=choices.notes,
    )


def _held_out(task: tuple[Likelihood, int, int]) -> tuple[float, Floats]:
    """Fit all trials but [first, end); return the log-likelihood of those, and their drives."""
    likelihood, first, end = task
    unseen = np.zeros(len(likelihood.choice))
    unseen[first:end] = 1.0
    values = maximise(replace(likelihood, weight=1.0 - unseen), held_values(likelihood.model))
    drives = likelihood.drives(sets_of(likelihood.model, values))[0, first:end].copy()
    return replace(likelihood, weight=unseen).at(values), drives


def _free_count(model: Model) -> int:
    return len(model.parameters) - len(held_values(model))


def _bic(likelihood: Likelihood) -> float:
    height = likelihood.at(maximise(likelihood, held_values(likelihood.model)))
    return bic(height, _free_count(likelihood.model), len(likelihood.choice))
