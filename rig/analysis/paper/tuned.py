"""Figures 4 and S4: models tuned for least regret, and the recovery of DT's parameters."""

from functools import partial

import numpy as np
from scipy.stats import pearsonr

from rig.analysis.fits.fitting import lag_weights
from rig.analysis.fits.recovery import recover
from rig.analysis.foraging import ForagingTask
from rig.analysis.harvest import Harvest, tune
from rig.analysis.paper.study import Reproduction, Study, p_value
from rig.analysis.reports import plots
from rig.analysis.reports.page import BLACK, ORANGE
from rig.models import get_model

LEADERS = ("dt", "fq_wc", "lk")
MODELS = (*LEADERS, "fq_up", "indirect_actor", "fq", "direct_actor")
Condition = tuple[float, float, int]  # lean, rich, block length
SERIES: dict[str, dict[str, Condition]] = {
    "contrast": {f"{a}:{b}": (a, b, 100) for a, b in ((0.15, 0.35), (0.1, 0.4), (0.05, 0.45))},
    "block length": {str(length): (0.1, 0.4, length) for length in (50, 100, 500)},
}
RATES = ("alpha", "tau_f", "tau_s")
RANGES = dict.fromkeys(RATES, (0.0, 1.0)) | {"beta": (0, 4), "phi": (-4, 0), "theta": (0, 4)}


def _tune(case: tuple[str, Condition, float, int]) -> Harvest:
    model, condition, effort, seed = case
    return tune(
        f"{model}+random_start", ForagingTask.flipping(*condition), effort=effort, seed=seed
    )


def regret(study: Study) -> list[Reproduction]:
    conditions = list(dict.fromkeys(one for series in SERIES.values() for one in series.values()))
    cases = [(model, condition) for condition in conditions for model in MODELS]
    tasks = [(*case, study.scale, study.seed_for(4)) for case in cases]
    tuned = dict(zip(cases, study.workers.map(_tune, tasks, "figure 4"), strict=True))
    caption = (
        "Each model is tuned for each condition within the paper's bounds, then scored on fresh "
        "sessions (A, C). The tuned DT model's traces are shown as its lag weights (B, D)."
    )
    with study.page.figure(caption, columns=3, rows=2, height_in=3.2) as panels:
        for at, (name, series) in enumerate(SERIES.items()):
            lost, *traces = panels[3 * at : 3 * at + 3]
            for model, marker in zip(MODELS, "os^vDPX", strict=True):
                regrets = [tuned[model, condition].regret for condition in series.values()]
                lost.plot(list(series), regrets, f"{marker}-", label=model)
            lost.set(title=f"{'AC'[at]}  Regret", xlabel=name, ylabel="per 1,000 trials")
            for axes, regressor in zip(traces, ("reward", "choice"), strict=True):
                plots.lag_axes(axes, f"{'BD'[at]}  DT's {regressor} trace")
                for (label, condition), marker in zip(series.items(), "os^", strict=True):
                    weights = lag_weights("dt", tuned["dt", condition].parameters, 15)
                    plots.lags(axes, weights[regressor], label, f"{marker}-")
            traces[0].legend(title=name)
        panels[0].figure.legend(
            *panels[0].get_legend_handles_labels(), loc="outside upper left", ncols=len(MODELS)
        )
    findings = []
    for condition in conditions:
        best = dict(sorted((tuned[model, condition].regret, model) for model in MODELS)[:3])
        findings.append(
            Reproduction(
                "least regret at {}:{}, block {}".format(*condition),
                ", ".join(LEADERS),
                ", ".join(f"{model} {value:.1f}" for value, model in best.items()),
                set(best.values()) == set(LEADERS),
            )
        )
    for name, regressor, published in (
        ("contrast", "choice", "less alternation as it grows"),
        ("block length", "reward", "flatter as it grows"),
    ):
        fits = [tuned["dt", condition].parameters for condition in SERIES[name].values()]
        first = [lag_weights("dt", values, 1)[regressor][0] for values in fits]
        obtained = " / ".join(f"{weight:.1f}" for weight in first)
        shrinks = bool((np.diff(np.abs(first)) < 0).all())
        findings.append(
            Reproduction(f"DT lag-1 {regressor} by {name}", published, obtained, shrinks)
        )
    return findings


def recovery(study: Study) -> list[Reproduction]:
    """Figure S4."""
    bounded = partial(recover, paper_bounds=True, workers=study.workers)
    one_set = bounded(repeats=study.count(200, 5), seed=study.seed_for(41))
    drawn = bounded(ranges=RANGES, repeats=study.count(1000, 10), seed=study.seed_for(42))
    rows = get_model("dt").parameters
    caption = (
        f"A: {len(one_set.gain)} sessions of 1,000 trials with the published fit to mice (the "
        f"line). B: {len(drawn.gain):,} random sets, fitted once each. The faster rate is tau_f. "
        "Fits keep to the paper's bounds, and some weights lie beyond the axes."
    )
    with study.page.figure(caption, columns=len(rows), rows=2, height_in=2.4) as panels:
        for row, top, bottom in zip(rows, panels, panels[len(rows) :], strict=False):
            low, high = drawn.true[row.name].min(), drawn.true[row.name].max()
            view = {"shape": (0, 1), "gain": (0, 6)}.get(row.role, (-6, 6))
            top.boxplot(one_set.fitted[row.name], showfliers=False, medianprops={"color": BLACK})
            top.axhline(row.default, color=ORANGE)
            top.set(title=f"A  {row.name}", xticks=[])
            bottom.plot(drawn.true[row.name], drawn.fitted[row.name], ".", ms=2, rasterized=True)
            bottom.plot((low, high), (low, high), color=ORANGE, linewidth=1)
            bottom.set(title=f"B  {row.name}", xlabel="true", ylim=view)
        panels[0].set_ylabel("recovered")
        panels[len(rows)].set_ylabel("recovered")
    findings = [
        Reproduction(
            f"{row['parameter']}, median [5 %, 95 %]",
            f"true value {row['true']:.3g}",
            f"{row['median']:.2f} [{row['5 %']:.2f}, {row['95 %']:.2f}]",
        )
        for row in one_set.rows()
    ]
    r = {}
    for row in rows:
        r[row.name], p = pearsonr(drawn.true[row.name], drawn.fitted[row.name])
        obtained, holds = f"r = {r[row.name]:.2f}, {p_value(p)}", bool(r[row.name] > 0 and p < 1e-3)
        findings.append(Reproduction(f"random sets: {row.name}", "p < 0.001", obtained, holds))
    rates, scales = [r[name] for name in RATES], [r[name] for name in r if name not in RATES]
    obtained = "r = {:.2f} for rates, {:.2f} for the rest".format(*np.mean([rates, scales], axis=1))
    better = bool(np.mean(rates) > np.mean(scales))
    return [*findings, Reproduction("random sets", "rates recover better", obtained, better)]
