"""Figure S1: when the Oracle stays, what near-optimal agents collect, and what one infers."""

import numpy as np
from scipy.stats import mannwhitneyu

from rig.analysis.foraging import MOUSE_TASK, ForagingTask, Schedule
from rig.analysis.paper.study import SIGNIFICANT, Reproduction, Study, p_value
from rig.analysis.reports import plots
from rig.analysis.reports.page import BLACK, GREY, ORANGE
from rig.formats.tables.choices import Floats
from rig.models.inference import estimates

INFERRED_PAIRS = ((0.9, 0.1), (0.7, 0.3), (0.6, 0.4))
LONGEST_RUN = 10
SESSION_TRIALS = 100


def all_panels(study: Study) -> list[Reproduction]:
    return [*_stays(study), *_regret_and_inference(study)]


def _stays(study: Study) -> list[Reproduction]:
    """Panel A, as we read its caption."""
    sessions = study.count(2000, 200)
    pairs = np.random.default_rng(study.seed_for(13)).random((sessions, 2)).tolist()
    task = ForagingTask(pairs, (SESSION_TRIALS, SESSION_TRIALS), 1)
    choice = task.draw(sessions, study.seed_for(14)).play("oracle").choice.reshape(sessions, -1)
    switched, trial = np.diff(choice) != 0, np.arange(SESSION_TRIALS - 1)
    last_switch = np.maximum.accumulate(np.where(switched, trial, -1), axis=1)[:, :-1]
    since = np.where(last_switch >= 0, trial[1:] - last_switch, 0)
    runs = np.arange(1, LONGEST_RUN + 1)
    excess = [1.0 - 2.0 * switched[:, 1:][since == run].mean() for run in runs]
    caption = (
        f"A: {choice.size:,} choices of the Oracle, with each session's set probabilities drawn "
        "from 0 to 1. The method is reconstructed from the caption."
    )
    with study.page.figure(caption, height_in=2.6) as (axes,):
        axes.axhline(0.0, color=GREY, linewidth=0.6)
        axes.plot(runs, excess, "o-")
        axes.set(title="A  Stays", xlabel="trials since the last switch")
        axes.set_ylabel("share of stays minus switches")
        plots.whole_numbers(axes)
    first, later = excess[0], float(np.mean(excess[1:]))
    return [
        Reproduction(
            "stays minus switches: after a switch, then later",
            "negative, then positive",
            f"{first:.2f}, then {later:.2f}",
            bool(first < 0.0 < later),
        )
    ]


def _regret(case: tuple[str, Schedule]) -> Floats:
    return case[1].play(case[0]).regret() / 1000.0


def inferred(case: tuple[tuple[float, float], int]) -> tuple[float, float]:
    """What the inference-based agent takes a pair to be after 1,000 trials of it."""
    pair, seed = case
    return estimates(ForagingTask([pair], (1000, 1000), 1).draw(1, seed).play("ib").last_state)


def _regret_and_inference(study: Study) -> list[Reproduction]:
    schedule, models = (
        MOUSE_TASK.draw(study.count(100, 8), study.seed_for(11)),
        ("random", "ib", "lk+random_start"),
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
        obtained = f"{regret.mean():.3f}, {p_value(p)}"
        below = bool(p < SIGNIFICANT)
        findings.append(Reproduction(f"regret per trial, {name}", "below random", obtained, below))
    for pair, belief in zip(INFERRED_PAIRS, beliefs.mean(0).reshape(-1, 2), strict=True):
        close = bool(np.abs(belief - pair).max() < 0.06)
        obtained = f"{belief[0]:.2f}:{belief[1]:.2f}"
        findings.append(
            Reproduction(f"inferred {pair[0]}:{pair[1]}, within 0.06", "recovered", obtained, close)
        )
    return findings
