"""Figure 1: baiting, and the history weights of the Oracle, the inference-based agent and LK."""

from dataclasses import replace
from functools import partial
from itertools import accumulate

import numpy as np
from matplotlib.axes import Axes

from rig.analysis.fits.fitting import lag_weights
from rig.analysis.foraging import MOUSE_TASK, ForagingTask, simulate
from rig.analysis.paper.species import lasso
from rig.analysis.paper.study import Reproduction, Study
from rig.analysis.regression import regress
from rig.analysis.reports import plots
from rig.analysis.reports.page import GREY
from rig.formats.tables.choices import Floats
from rig.models.baiting import chance
from rig.models.lk import final_psi

LAGS = 20
ALIKE = 0.7  # the least correlation of two curves that resemble each other
SHARP = 0.5  # a sharp peak has at least this share of the Oracle's prominence
STEADY = ForagingTask(((0.1, 0.4), (0.4, 0.1)), (1000, 1000), 1)


def _choice_weights(case: tuple[str, ForagingTask, int, int]) -> Floats:
    model, task, sessions, seed = case
    found = regress(simulate(model, None, task, sessions, seed), LAGS, penalty="cv")
    return found.weights["choice"]


def _mean_of_sessions(study: Study, case: tuple[str, ForagingTask, int, int]) -> Floats:
    model, task, sessions, seed = case
    each = simulate(model, None, task, sessions, seed).by_session()
    fits = study.workers.map(partial(lasso, lags=LAGS), each, "figure 1C")
    return np.asarray(np.mean([one.weights["choice"] for one in fits if one], axis=0))


def _prominence(weights: Floats) -> float:
    """How far the sharpest peak from lag 3 on stands above both of its neighbours."""
    return max(0.0, float((weights[2:-1] - np.maximum(weights[1:-2], weights[3:])).max()))


def _baiting(axes: Axes) -> None:
    for probability in (0.1, 0.25, 0.4):
        axes.plot(list(accumulate([probability] * 16, chance)), ".-", label=str(probability))
    axes.set(title="B  Baiting", xlabel="trials skipped", ylabel="chance of reward", ylim=(0, 1.03))
    axes.legend(title="set probability")
    plots.whole_numbers(axes)


def history_weights(study: Study) -> list[Reproduction]:
    """Panels B to E."""
    uniform = np.random.default_rng(study.seed_for(1)).uniform(0.0, 0.5, (10_000, 2)).tolist()
    cases = {
        "C  Oracle, random pairs": ("oracle", replace(STEADY, pairs=uniform), study.count(400, 20)),
        "C  Oracle, 0.1:0.4": ("oracle", STEADY, 10),
        "C  Oracle, blocks": ("oracle", MOUSE_TASK, 10),
        "D  Inference-based, blocks": ("ib", MOUSE_TASK, study.count(100)),
        "E  LK, blocks": ("lk+random_start", MOUSE_TASK, study.count(500)),
    }
    tasks = [(*case, study.seed_for(1, at)) for at, case in enumerate(cases.values(), 1)]
    pooled, fixed, blocks, inferring, lk = study.workers.map(_choice_weights, tasks, "figure 1")
    each = _mean_of_sessions(study, tasks[0])
    caption = (
        "C to E: weights of past choices, from a cross-validated lasso; the paper's n for LK is "
        "5,000. It does not give the parameters of D and E, which here choose with beta = 10."
    )
    with study.page.figure(caption, columns=3, rows=2, height_in=2.7) as panels:
        _baiting(panels[0])
        curves = each, fixed, blocks, inferring, lk
        for axes, (title, case), weights in zip(panels[1:], cases.items(), curves, strict=True):
            plots.lag_axes(axes, f"{title} (n = {case[2]})")
            plots.lags(axes, weights, "mean of sessions")
        plots.lags(panels[1], pooled, "pooled", "--", color=GREY, lw=1)
        panels[1].legend(loc="lower right")
    peak = int(np.argmax(fixed)) + 1
    return [
        _like_mice("mean of sessions", each),
        _like_mice("pooled", pooled),
        Reproduction("Oracle, 0.1:0.4: lag of the peak", "5", str(peak), peak == 5),
        *_like_the_oracle("inference-based", inferring, blocks),
        *_like_the_oracle("LK", lk, blocks),
        *(_learnt_psi(study, baited) for baited in (True, False)),
    ]


def _like_mice(how: str, weights: Floats) -> Reproduction:
    r = float(np.corrcoef(weights, lag_weights("dt", lags=LAGS)["choice"])[0, 1])
    quantity = f"Oracle, random pairs, {how}"
    return Reproduction(quantity, "like the mice's", f"r = {r:.2f} with their DT fit", r > ALIKE)


def _like_the_oracle(name: str, weights: Floats, oracle: Floats) -> list[Reproduction]:
    late, ours, theirs = float(weights[5:].mean()), _prominence(weights), _prominence(oracle)
    return [
        Reproduction(
            f"{name}: lag 1, then lags 6 to {LAGS}",
            "negative, then positive",
            f"{weights[0]:.2f}, then {late:.2f}",
            bool(weights[0] < 0 < late),
        ),
        Reproduction(
            f"{name}: sharp peaks",
            "as in the Oracle's blocks",
            f"prominence {ours:.2f}, against {theirs:.2f}",
            ours > SHARP * theirs,
        ),
    ]


def _learnt_psi(study: Study, baited: bool) -> Reproduction:
    schedule = replace(MOUSE_TASK, baited=baited).draw(1, study.seed_for(1, 9))
    psi = final_psi(schedule.play("lk_adaptive").last_state)
    quantity = f"LK's adaptive psi, {'baited' if baited else 'unbaited'}"
    # Our psi rises whatever the task, so reaching 1 is no test of anything.
    return Reproduction(quantity, str(int(baited)), f"{psi:.2f}", None if baited else psi < 0.5)
