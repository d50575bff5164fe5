"""Figures 2, S2, S3 and S5: history weights and the comparison of models, in mice and humans."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from scipy.stats import mannwhitneyu

from rig.analysis.fits.comparison import fitted_bic, protected_exceedance
from rig.analysis.fits.fitting import fit, held_values
from rig.analysis.fits.likelihood import Likelihood, p_right
from rig.analysis.paper.species import Sample, lasso, mice, samples
from rig.analysis.paper.study import SIGNIFICANT, Reproduction, Study, mean_sd, p_value
from rig.analysis.regression import regress
from rig.analysis.reports import plots
from rig.analysis.reports.page import BLACK, BLUE, GREY, ORANGE, RED
from rig.errors import InputError
from rig.formats.tables.choices import Choices, Floats
from rig.models import get_model

SEVEN_MODELS = ("indirect_actor", "fq", "fq_up", "fq_wc", "dt", "lk", "regression")
EXTENDED_LAGS = 30
CLEAR = 0.1  # a regressor matters if its largest weight is this share of the largest of all
SMOOTHING = 9  # trials
SHOWN_TRIALS = 600


def history_and_models(study: Study) -> list[Reproduction]:
    """Figure 2C to E."""
    if study.foraging is None:
        study.page.note(
            "Every virtual animal is the DT model with the published fit. So DT should win, and "
            "they differ less among themselves than real ones. This checks the analysis and not "
            "the claim, so no row has a mark: give real sessions to test it."
        )
    return [row for one in samples(study) for row in (*_history(one), *_prediction(one))]


def _history(sample: Sample) -> list[Reproduction]:
    fits, species = sample.each_lasso, sample.species
    pooled = regress(sample.choices, len(fits[0].weights["choice"]), penalty="cv")
    count = f"{len(sample.choices.sessions)} sessions of {len(sample.subjects)} subjects"
    with sample.study.page.figure(f"C: {sample.who}; {count}, by lasso.", columns=2) as panels:
        plots.history(panels, pooled)
    rewards, choices = ([one.weights[name][0] for one in fits] for name in ("reward", "choice"))
    p = float(mannwhitneyu(rewards, choices).pvalue)
    # With under four subjects, no result of this test could be significant.
    differ = bool(p < SIGNIFICANT and np.mean(rewards) > np.mean(choices)) if fits[3:] else None
    first, later = pooled.weights["choice"][0], pooled.weights["choice"][2:].mean()
    return [
        sample.finding("lag-1 reward weight, mean (SD)", species.lag1_reward, mean_sd(rewards)),
        sample.finding("lag-1 choice weight, mean (SD)", species.lag1_choice, mean_sd(choices)),
        sample.finding(
            "those two differ, Mann-Whitney", species.rewards_against_choices, p_value(p), differ
        ),
        sample.finding(
            "choice weights: lag 1, then from lag 3",
            "negative, then positive",
            f"{first:.2f}, then {later:.2f}",
            bool(first < 0.0 < later),
        ),
    ]


def _prediction(sample: Sample) -> list[Reproduction]:
    page, found = sample.study.page, sample.comparison
    # The session of middling length, so that the example is not picked for its looks.
    session = sorted(sample.choices.by_session(), key=len)[len(sample.choices.sessions) // 2]
    caption = (
        f"D: {sample.who}; one session, as a running share of {SMOOTHING} trials. The band is the "
        "mean and SD of that share if each choice were drawn from the pooled DT fit's prediction."
    )
    with page.figure(caption, height_in=2.6) as (axes,):
        _sample_session(axes, session, p_right(session, "dt", fit(sample.choices).parameters))
    folds = f"{found.trials:,} trials in {found.folds} folds, split by {found.split_by}"
    with page.figure(f"E: {sample.who}; {folds}.", columns=2) as panels:
        plots.comparison(panels, found)
    best, rank = next(iter(found.models)), sample.species.auc_rank
    auc_rank = 1 + sum(score.auc > found.models["dt"].auc for score in found.models.values())
    return [
        sample.finding("best held-out likelihood", "dt", best, best == "dt"),
        sample.finding("rank of DT by AUC", str(rank), str(auc_rank), auc_rank == rank),
    ]


def _sample_session(axes: Axes, session: Choices, predicted: Floats) -> None:
    shown = slice(SHOWN_TRIALS)
    choice, paid = session.choice[shown].astype(float), session.rewarded[shown] == 1
    chance, trial = predicted[shown], np.arange(1, len(choice) + 1)
    mean = plots.smooth(chance, SMOOTHING)
    sd = np.sqrt(plots.smooth(chance * (1.0 - chance), SMOOTHING) / SMOOTHING)
    axes.fill_between(trial, mean - sd, mean + sd, color=ORANGE, alpha=0.25, lw=0)
    axes.plot(trial, plots.smooth(choice, SMOOTHING), color=BLUE, lw=1, label="choices")
    axes.plot(trial, mean, color=ORANGE, label="DT, mean and SD")
    axes.plot(trial[paid], 1.12 * choice[paid] - 0.06, ".", color=RED, ms=3, label="rewards")
    axes.set(xlabel="trial", ylabel="share to the right")
    axes.legend(ncols=3, loc="lower left", bbox_to_anchor=(0, 1))


def each_subject(study: Study) -> list[Reproduction]:
    """Figure S2."""
    findings = []
    for sample in samples(study):
        fits = sample.each_lasso
        with study.page.figure(f"A line for each of {sample.who}.", columns=2) as panels:
            for axes, name in zip(panels, ("reward", "choice"), strict=True):
                plots.lag_axes(axes, f"Past {name}, {len(fits)} {sample.species.name}")
                for one in fits:
                    plots.lags(axes, one.weights[name], "", "-", lw=1, alpha=0.8)
        turning = sum(
            one.weights["choice"][0] < 0.0 < one.weights["choice"][2:].mean() for one in fits
        )
        findings.append(
            sample.finding(
                "subjects that alternate, then persevere", "not stated", f"{turning} of {len(fits)}"
            )
        )
    return findings


def interactions(study: Study) -> list[Reproduction]:
    """Figure S3."""
    sample, work = mice(study), partial(lasso, lags=EXTENDED_LAGS, extended=True)
    pooled, *found = study.workers.map(work, [sample.choices, *sample.subjects], "figure S3")
    each = [one for one in found if one is not None]
    if pooled is None or not each:
        raise InputError("there are too few trials for the extended regression")
    caption = (
        f"A lasso on {sample.who}. The six regressors are collinear, so the penalty decides how "
        "a weight is shared among them."
    )
    back = np.arange(1, EXTENDED_LAGS + 1)
    with study.page.figure(caption, columns=3, rows=2, height_in=2.7) as panels:
        for axes, (name, weights) in zip(panels, pooled.weights.items(), strict=True):
            plots.lag_axes(axes, f"Past {name}")
            own = np.array([one.weights[name] for one in each])
            mean, error = own.mean(0), own.std(0) / np.sqrt(max(len(own) - 1, 1))
            plots.lags(axes, weights, "A  pooled", ".-", color=BLACK, lw=1)
            plots.lags(axes, mean, "B  subjects' mean and SE", "-", color=BLUE)
            axes.fill_between(back, mean - error, mean + error, color=BLUE, alpha=0.25, lw=0)
            axes.sharey(panels[0])
        panels[0].autoscale()
        panels[0].legend()
    largest = {name: float(np.abs(weights).max()) for name, weights in pooled.weights.items()}
    clear, unsigned = CLEAR * max(largest.values()), largest["any reward"]
    unpaid = min(largest["right no reward"], largest["left no reward"])
    return [
        sample.finding("largest weight of any reward", "none", f"{unsigned:.2f}", unsigned < clear),
        sample.finding("largest weight of no reward", "clear", f"{unpaid:.2f}", unpaid > clear),
    ]


def model_selection(study: Study) -> list[Reproduction]:
    """Figure S5."""
    study.page.note(
        "The published values, 0.6834 and 0.6820, are very probably the unprotected exceedance "
        "probability of one pooled data set among seven models, which is 0.6815 however clearly "
        "it wins. That is our inference. The protected probability across subjects is the one to "
        "report. Both use BIC, which prefers simple models when a subject has few trials."
    )
    return [finding for sample in samples(study) for finding in _selection(sample)]


def _selection(sample: Sample) -> list[Reproduction]:
    models, study = [get_model(name) for name in SEVEN_MODELS], sample.study
    tasks = [
        (Likelihood.of(model, choices), held_values(model))
        for choices in (sample.choices, *sample.subjects)
        for model in models
    ]
    bics = np.reshape(list(study.workers.map(fitted_bic, tasks, "figure S5")), (-1, len(models)))
    pooled = protected_exceedance(-bics[:1] / 2.0).exceedance
    protected = protected_exceedance(-bics[1:] / 2.0).protected
    titles = "Pooled: exceedance probability", f"Across {len(bics) - 1} subjects: protected"
    with study.page.figure(f"For {sample.who}. The line is chance.", columns=2) as panels:
        for axes, title, shares in zip(panels, titles, (pooled, protected), strict=True):
            axes.barh(SEVEN_MODELS, shares, height=0.6)
            axes.axvline(1.0 / len(models), color=GREY, linewidth=0.8)
            axes.set(title=title, xlim=(0, 1))
            axes.invert_yaxis()
    dt = SEVEN_MODELS.index("dt")
    return [
        sample.finding(
            "DT's exceedance probability, pooled (an inference)",
            f"{sample.species.pxp:.4f}",
            f"{pooled[dt]:.4f}",
            int(np.argmax(pooled)) == dt,
        ),
        sample.finding(
            "DT's PXP across subjects",
            "",
            f"{protected[dt]:.4f}" if len(bics) > 2 else "needs 2 subjects",
        ),
    ]
