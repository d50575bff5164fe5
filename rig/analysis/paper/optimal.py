"""Figures 1C to 1E and S1: the Oracle, the inference-based agent and LK."""

from dataclasses import replace

import numpy as np
from scipy.stats import mannwhitneyu

from rig.analysis.foraging import MOUSE_TASK, ForagingTask, Schedule, simulate
from rig.analysis.paper.study import Reproduction, Study
from rig.analysis.regression import regress
from rig.analysis.reports import plots
from rig.analysis.reports.page import BLACK, ORANGE
from rig.formats.tables.choices import Floats
from rig.models.inference import estimates

LAGS = 20
INFERRED_PAIRS = ((0.9, 0.1), (0.7, 0.3), (0.6, 0.4))


def _choice_weights(case: tuple[str, ForagingTask, int, int]) -> Floats:
    model, task, sessions, seed = case
    return regress(simulate(model, None, task, sessions, seed), LAGS, penalty="cv").weights[
        "choice"
    ]


def history_weights(study: Study) -> list[Reproduction]:
    steady = ForagingTask(((0.1, 0.4), (0.4, 0.1)), (1000, 1000), 1)
    uniform = np.random.default_rng(study.seed_for(1)).uniform(0.0, 0.5, (10_000, 2)).tolist()
    cases = {
        "C  Oracle, random pairs": ("oracle", replace(steady, pairs=uniform), study.count(400, 40)),
        "C  Oracle, 0.1:0.4": ("oracle", steady, 10),
        "C  Oracle, blocks": ("oracle", MOUSE_TASK, 10),
        "D  Inference-based, blocks": ("ib", MOUSE_TASK, study.count(100)),
        "E  LK, blocks": ("lk", MOUSE_TASK, study.count(500)),
    }
    tasks = [(*case, study.seed_for(1, at)) for at, case in enumerate(cases.values(), 1)]
    found = list(study.workers.map(_choice_weights, tasks, "figure 1"))
    caption = (
        "Weights of past choices, from a cross-validated lasso; the paper's n for LK is 5,000. It "
        "does not give the parameters of D and E, which here choose with beta = 10."
    )
    with study.page.figure(caption, columns=3, rows=2, height_in=2.7) as panels:
        for axes, (title, case), weights in zip(panels, cases.items(), found, strict=False):
            plots.lag_axes(axes, f"{title} (n = {case[2]})")
            plots.lags(axes, weights, title)
        panels[-1].set_axis_off()
    random, fixed, blocks, inferring, lk = found
    peak, later = int(np.argmax(fixed)) + 1, float(random[1:].mean())
    findings = [
        Reproduction("Oracle, random pairs: lag 1", "negative", f"{random[0]:.2f}", random[0] < 0),
        Reproduction(
            "Oracle, random pairs: later lags", "positive", f"mean {later:.2f}", later > 0
        ),
        Reproduction("Oracle, 0.1:0.4: lag of the peak", "5", str(peak), peak == 5),
    ]
    for name, weights in (("inference-based", inferring), ("LK", lk)):
        r, late = float(np.corrcoef(weights, blocks)[0, 1]), float(weights[5:].mean())
        shape, turns = f"{weights[0]:.2f}, then {late:.2f}", bool(weights[0] < 0 < late)
        findings += [
            Reproduction(
                f"{name}: lag 1, then lags 6 to {LAGS}", "negative, then positive", shape, turns
            ),
            Reproduction(
                f"{name}: peaks as in the Oracle's blocks", "alike", f"r = {r:.2f}", r > 0.7
            ),
        ]
    return findings


def _regret(case: tuple[str, Schedule]) -> Floats:
    return case[1].play(case[0]).regret() / 1000.0


def inferred(case: tuple[tuple[float, float], int]) -> tuple[float, float]:
    """What the inference-based agent takes a pair to be after 1,000 trials of it."""
    pair, seed = case
    return estimates(ForagingTask([pair], (1000, 1000), 1).draw(1, seed).play("ib").last_state)


def regret_and_inference(study: Study) -> list[Reproduction]:
    schedule, models = (
        MOUSE_TASK.draw(study.count(100, 8), study.seed_for(11)),
        ("random", "ib", "lk"),
    )
    regrets = list(study.workers.map(_regret, [(name, schedule) for name in models], "figure S1B"))
    runs = study.count(30)
    tasks = [(pair, study.seed_for(12, n)) for n, pair in enumerate(INFERRED_PAIRS * runs)]
    beliefs = np.reshape(list(study.workers.map(inferred, tasks, "figure S1C")), (runs, -1))
    truth = np.ravel(INFERRED_PAIRS)
    caption = (
        f"B: {len(regrets[0])} sessions of the mouse task. C: the agent's mean guess after each "
        f"of {runs} sessions of 1,000 trials, for the pairs 0.9:0.1, 0.7:0.3 and 0.6:0.4."
    )
    with study.page.figure(caption, columns=2) as (left, right):
        left.boxplot(regrets, medianprops={"color": ORANGE})
        left.set_xticks([1, 2, 3], ["random", "inference-based", "LK"])
        left.set(title="B  Regret", ylabel="rewards lost per trial")
        right.plot([0, 1], [0, 1], color=ORANGE, linewidth=1)
        right.plot(np.tile(truth, runs), beliefs.ravel(), ".", color=BLACK, alpha=0.4)
        right.set(title="C  Inference", xlabel="set probability", ylabel="inferred")
    findings = [Reproduction("regret per trial, random", "the highest", f"{regrets[0].mean():.3f}")]
    for name, regret in (("inference-based", regrets[1]), ("LK", regrets[2])):
        p = mannwhitneyu(regret, regrets[0], alternative="less").pvalue
        obtained = f"{regret.mean():.3f}; below random, p = {p:.0e}"
        findings.append(
            Reproduction(f"regret per trial, {name}", "near optimal", obtained, p < 0.05)
        )
    for pair, belief in zip(INFERRED_PAIRS, beliefs.mean(0).reshape(-1, 2), strict=True):
        close = bool(np.abs(belief - pair).max() < 0.06)
        obtained = f"{belief[0]:.2f}:{belief[1]:.2f}"
        findings.append(Reproduction(f"inferred {pair[0]}:{pair[1]}", "recovered", obtained, close))
    return findings
