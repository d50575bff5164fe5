"""Figures 3 and S6: each session's history weights, against its blocks, contrast and rewards."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import pearsonr

from rig.analysis.behaviour import block_cuts
from rig.analysis.foraging import ForagingTask, simulate
from rig.analysis.paper.animals import lasso
from rig.analysis.paper.study import SIMULATED, Reproduction, Study
from rig.analysis.reports import plots
from rig.errors import InputError
from rig.formats.tables.choices import Choices, read_choices

LAGS = 10
CONTRASTS = ((0.4, 0.6), (0.3, 0.7), (0.2, 0.8))
# By condition and regressor: what the paper reports, and the sign of its effect (0 for none).
Claims = dict[tuple[str, str], tuple[str, int]]
MICE: Claims = {
    ("block length", "reward"): ("1.86 / 1.24 / 0.34, r = -0.35", -1),
    ("block length", "choice"): ("-3.66 / -2.49 / -2.95, r = 0.24", 1),
    ("contrast", "reward"): ("r = -0.15, n.s.", 0),
    ("contrast", "choice"): ("-3.66 / -3.64 / -1.4, r = 0.42", 1),
    ("reward rate", "reward"): ("r = -0.15, n.s.", 0),
    ("reward rate", "choice"): ("r = -0.2, n.s.", 0),
}
ORACLE: Claims = {
    ("block length", "reward"): ("no effect", 0),
    ("block length", "choice"): ("no effect", 0),
    ("contrast", "reward"): ("no effect", 0),
    ("contrast", "choice"): ("rises", 1),
}


def mice(study: Study) -> list[Reproduction]:
    if study.given is not None:
        blocks = contrasts = _measure(study, study.given, "figure 3")
    else:
        study.page.note(
            "A virtual mouse keeps its parameters in every condition, so its weights should not "
            "change. That real mice's do is the paper's finding: give their sessions to test it."
        )
        lengths = np.linspace(14, 136, study.count(44, 6)).round().astype(int).tolist()
        tasks = [ForagingTask.flipping(0.1, 0.4, length, 700) for length in lengths]
        blocks = _measure(study, _sessions(study, "dt", tasks, 1, 31), "figure 3A")
        tasks = [ForagingTask.flipping(*pair, 100, 700) for pair in CONTRASTS]
        contrasts = _measure(study, _sessions(study, "dt", tasks, study.count(16), 32), "figure 3C")
    tables = {"block length": blocks, "contrast": contrasts, "reward rate": contrasts}
    # A verdict on virtual mice would be no test of a claim about real ones.
    return _by_condition(study, tables, MICE, study.source, judge=study.source != SIMULATED)


def oracle(study: Study) -> list[Reproduction]:
    study.page.note(
        "The Oracle's choices repeat exactly, so many sets of weights predict them almost "
        "perfectly, and single weights depend on the penalty and the number of lags. The paper's "
        "text gives neither value."
    )
    kinds = {
        "block length": [ForagingTask.flipping(0.1, 0.4, length) for length in (50, 100, 500)],
        "contrast": [ForagingTask.flipping(*pair) for pair in CONTRASTS],
    }
    tables = {
        name: _measure(study, _sessions(study, "oracle", tasks, study.count(50), 61), "figure S6")
        for name, tasks in kinds.items()
    }
    return _by_condition(study, tables, ORACLE, SIMULATED, judge=True)


def _sessions(
    study: Study, model: str, tasks: list[ForagingTask], each: int, place: int
) -> Choices:
    return read_choices(
        simulate(model, None, task, each, study.seed_for(place, at))
        for at, task in enumerate(tasks)
    )


def _measure(study: Study, choices: Choices, label: str) -> pd.DataFrame:
    """For each session, its conditions and its weights."""
    sessions, rows = choices.by_session(), []
    fits = study.workers.map(partial(lasso, lags=LAGS), sessions, label)
    for one, found in zip(sessions, fits, strict=True):
        if found is not None:
            contrast = np.abs(one.column("p_right") - one.column("p_left")).mean().round(6)
            length = np.diff(block_cuts(one)).mean() if np.isfinite(contrast) else np.nan
            conditions = {"block length": length, "contrast": contrast}
            rows.append(conditions | {"reward rate": one.rewarded.mean()} | found.weights)
    if not rows:
        raise InputError("no session has enough trials for a regression of its own")
    return pd.DataFrame(rows)


def _by_condition(
    study: Study, tables: dict[str, pd.DataFrame], claims: Claims, source: str, judge: bool
) -> list[Reproduction]:
    findings = []
    caption = "The mean of each session's lasso weights, with sessions sorted into three groups."
    with study.page.figure(caption, columns=2, rows=len(tables), height_in=2.7) as panels:
        for axes, ((condition, name), (published, sign)) in zip(
            panels, claims.items(), strict=True
        ):
            table = tables[condition].dropna(subset=[condition])
            quantity, level = f"lag-1 {name} by {condition}", table[condition]
            plots.lag_axes(axes, f"Past {name}, by {condition}")
            if len(table) < 3 or level.nunique() < 2:
                obtained = f"needs 3 sessions that differ in {condition}"
                findings.append(Reproduction(quantity, published, obtained, None, source))
                continue
            thirds = level if level.nunique() <= 3 else pd.qcut(level, 3, duplicates="drop")
            means = []
            for (_, group), style in zip(table.groupby(thirds, observed=True), "os^", strict=False):
                low, high = group[condition].min(), group[condition].max()
                means.append(np.mean(group[name].tolist(), axis=0))
                label = f"{low:.3g}" if low == high else f"{low:.3g} to {high:.3g}"
                plots.lags(axes, means[-1], label, f"{style}-")
            axes.legend(ncols=3, loc="upper right")
            bottom, top = axes.get_ylim()
            axes.set_ylim(bottom, top + 0.15 * (top - bottom))
            first = np.array([weights[0] for weights in table[name]])
            r, p = pearsonr(level, first) if np.ptp(first) else (0.0, 1.0)
            obtained = " / ".join(f"{mean[0]:.2f}" for mean in means) + f", r = {r:.2f}"
            agrees = bool(sign == np.sign(r) * (p < 0.05)) if judge else None
            obtained += "" if p < 0.05 else ", n.s."
            findings.append(Reproduction(quantity, published, obtained, agrees, source))
    return findings
