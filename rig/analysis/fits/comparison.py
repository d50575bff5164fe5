"""Comparing models: held-out likelihood and AUC, and the protected exceedance probability."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rig.analysis.fits.fitting import MIN_TRIALS, bic, held_for
from rig.analysis.fits.likelihood import Likelihood, fold_cuts, for_model, sets_of
from rig.analysis.fits.optimise import maximise
from rig.analysis.parallel import SERIAL, Workers
from rig.errors import InputError
from rig.formats.tables.choices import Choices, Data, Floats, Indices, read_choices
from rig.models import Model, all_models
from rig.models.model import Range, Values
from rig.models.own import ModelName, load_models

MAX_FOLDS = 1000
FEWEST_CLUSTERS = 5  # subjects or sessions, to judge an error by their scatter
STRETCH = 50  # trials that stand in for a session where there are fewer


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
    """How one model did. `bic` and `pxp` come from a separate fit to each unit.

    `behind_best` is the best model's held-out log-likelihood per trial minus this one's.
    """

    parameters: int
    held_out_log_likelihood: float  # per trial
    auc: float
    bic: float
    pxp: float
    behind_best: float
    behind_best_se: float
    behind_best_interval: Range  # 95 %


@dataclass(frozen=True)
class Comparison:
    models: dict[str, Score]  # the best held-out likelihood first
    trials: int
    folds: int
    split_by: str  # `session`, or `stretch of trials` where sessions are too few
    units: int
    unit: str  # `subject`, or `session` for a lone subject
    errors_across: str  # `subjects`, `sessions` or `stretches of trials`
    simulated: bool
    notes: tuple[str, ...]

    def rows(self) -> list[dict[str, object]]:
        return [
            {
                "model": name,
                "parameters": score.parameters,
                "held-out log-likelihood per trial": score.held_out_log_likelihood,
                "behind the best [95 %]": _behind(score),
                "held-out AUC": score.auc,
                "BIC": score.bic,
            }
            | ({"PXP": round(score.pxp, 4)} if self.units > 1 else {})
            for name, score in self.models.items()
        ]

    def method(self) -> str:
        text = (
            f"{self.trials:,} trials in {self.folds} folds, split by {self.split_by}. Intervals "
            f"are from the scatter across {self.errors_across}."
        )
        if self.units == 1:
            return text
        return (
            f"{text} BIC and the protected exceedance probability (PXP) are from a fit to each of "
            f"{self.units} {self.unit}s."
        )


def _behind(score: Score) -> str:
    if not score.behind_best_se:
        return ""
    return "{:.4f} [{:.4f}, {:.4f}]".format(score.behind_best, *score.behind_best_interval)


def usual_models(choices: Choices) -> list[Model]:
    """The threshold models for data with a stimulus, and the learning models otherwise."""
    sees = "stimulus" if choices.has("stimulus") and not choices.has("p_left") else "nothing"
    return [model for model in all_models().values() if model.compared and model.sees == sees]


def compare(
    data: Data, models: Iterable[ModelName] = (), folds: int = 5, workers: Workers = SERIAL
) -> Comparison:
    """Score models on trials that their fit has not seen, pooling all subjects as the paper did."""
    choices = read_choices(data)
    chosen = list(dict.fromkeys(model for name in models for model in load_models(name)))
    chosen = chosen or usual_models(choices)
    if len({model.name for model in chosen}) < len(chosen):
        raise InputError("two of the models to compare have the same name")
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
    held = {model: held_for(model, choices) for model in chosen}
    likelihoods = [Likelihood.of(model, choices) for model in chosen]
    tasks = [(one, held[one.model], *ends) for one in likelihoods for ends in pairwise(cuts)]
    held_out = np.concatenate(list(workers.map(_held_out, tasks, "cross-validation")))
    drives = held_out.reshape(len(chosen), -1)
    unit_fits = [(Likelihood.of(model, unit), held[model]) for unit in units for model in chosen]
    bics = np.reshape(list(workers.map(fitted_bic, unit_fits, "evidence")), (len(units), -1))
    pxp = protected_exceedance(-bics / 2.0).protected
    side = 2.0 * choices.choice - 1.0
    log_chances = [
        (special.log_ndtr if model.probit else special.log_expit)(side * drive)
        for model, drive in zip(chosen, drives, strict=True)
    ]
    best = max(log_chances, key=np.sum)
    errors_across, cluster = _clusters(choices)
    scores = {}
    for index, model in enumerate(chosen):
        behind, error, interval = clustered_mean(best - log_chances[index], cluster)
        scores[model.name] = Score(
            parameters=len(model.parameters) - len(held[model]),
            held_out_log_likelihood=float(log_chances[index].mean()),
            auc=auc(drives[index], choices.choice),
            bic=float(bics[:, index].sum()),
            pxp=float(pxp[index]) if len(units) > 1 else math.nan,
            behind_best=behind,
            behind_best_se=error,
            behind_best_interval=interval,
        )
    return Comparison(
        models=dict(sorted(scores.items(), key=lambda item: -item[1].held_out_log_likelihood)),
        trials=len(choices),
        folds=folds,
        split_by="session" if len(choices.sessions) >= folds else "stretch of trials",
        units=len(units),
        unit="subject" if len(subjects) > 1 else "session",
        errors_across=errors_across,
        simulated=choices.simulated,
        notes=choices.notes,
    )


def _clusters(choices: Choices) -> tuple[str, Indices]:
    """The largest units of which there are enough, and the one that each trial belongs to."""
    lengths = np.diff(choices.starts)
    subjects, subject_of = np.unique([one.subject for one in choices.sessions], return_inverse=True)
    if len(subjects) >= FEWEST_CLUSTERS:
        return "subjects", np.repeat(subject_of, lengths)
    if len(lengths) >= FEWEST_CLUSTERS:
        return "sessions", np.repeat(np.arange(len(lengths)), lengths)
    stretch = min(STRETCH, len(choices) // FEWEST_CLUSTERS)
    return "stretches of trials", np.arange(len(choices)) // stretch


def clustered_mean(values: Floats, cluster: Indices) -> tuple[float, float, Range]:
    """A mean, its standard error and its 95 % interval, taking only clusters as independent."""
    mean = float(values.mean())
    excess = np.bincount(cluster, values - mean)
    count = len(excess)
    error = math.sqrt(count / (count - 1) * float(excess @ excess)) / len(values)
    half = float(special.stdtrit(count - 1, 0.975)) * error
    return mean, error, (mean - half, mean + half)


def _held_out(task: tuple[Likelihood, Values, int, int]) -> Floats:
    """Fit all trials but [first, end), and return the drives on those."""
    likelihood, held, first, end = task
    values = maximise(likelihood.without(first, end), held)
    return likelihood.drives(sets_of(likelihood.model, values))[0, first:end].copy()


def fitted_bic(task: tuple[Likelihood, Values]) -> float:
    """The BIC of a likelihood's best fit, given the values to hold."""
    likelihood, held = task
    height = likelihood.at(maximise(likelihood, held))
    return bic(height, len(likelihood.model.parameters) - len(held), len(likelihood.choice))
