"""Figures 3, S6 and S7: each session's weights and speed, against the conditions that it met."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats import pearsonr

from rig.analysis.behaviour import block_cuts
from rig.analysis.foraging import ForagingTask, simulate
from rig.analysis.paper import species
from rig.analysis.paper.study import SIGNIFICANT, Reproduction, Study, mean_sd, p_value, source_of
from rig.analysis.reports import plots
from rig.analysis.reports.page import ORANGE
from rig.errors import InputError
from rig.formats.tables.choices import Choices, read_choices

LAGS = 10
FEWEST_SESSIONS = 4  # for a correlation with an interval
SESSIONS_FOR_NO_EFFECT = 20  # among fewer, finding no effect shows nothing
CONTRASTS = ((0.4, 0.6), (0.3, 0.7), (0.2, 0.8))
RICH_SIDES = (0.4, 0.5, 0.6, 0.8)
REWARD, CHOICE, SPEED = "lag-1 reward", "lag-1 choice", "reaction time"
_VIRTUAL = (
    "A virtual mouse keeps its parameters in every condition, and its reaction times are noise, "
    "so nothing should change but how far the lasso shrinks a weight. That real mice change is "
    "the paper's finding: give their sessions to test it."
)


@dataclass(frozen=True)
class PublishedEffect:
    """What the paper reports of one measure, and the sign of its effect, or 0 for none."""

    published: str
    sign: int


Claims = Mapping[str, Mapping[str, PublishedEffect]]  # by condition and measure
MICE: Claims = {
    "block length": {
        REWARD: PublishedEffect(
            "1.86 (1.59) / 1.24 (0.89) / 0.34 (0.38); r = -0.35 [-0.54, -0.12], p = 0.0032", -1
        ),
        CHOICE: PublishedEffect(
            "-3.66 (1.9) / -2.49 (1.88) / -2.95 (1.47); r = 0.24 [0.01, 0.45], p = 0.043", 1
        ),
        SPEED: PublishedEffect(
            "0.19 (0.04) / 0.2 (0.05) / 0.24 (0.04); r = 0.29 [0.06, 0.49], p = 0.016", 1
        ),
    },
    "contrast": {
        REWARD: PublishedEffect("r = -0.15 [-0.41, 0.15], p = 0.32", 0),
        CHOICE: PublishedEffect(
            "-3.66 (1.48) / -3.64 (1.78) / -1.4 (2.56); r = 0.42 [0.15, 0.62], p = 0.0032", 1
        ),
        SPEED: PublishedEffect("r = -0.064 [-0.34, 0.22], p = 0.66", 0),
    },
    "reward rate": {
        REWARD: PublishedEffect("r = -0.15 [-0.42, 0.14], p = 0.3", 0),
        CHOICE: PublishedEffect("r = -0.2 [-0.45, 0.09], p = 0.18", 0),
        SPEED: PublishedEffect(
            "0.14 (0.01) / 0.17 (0.03) / 0.2 (0.03); r = 0.51 [0.26, 0.69], p = 0.0002", 1
        ),
    },
}
ORACLE: Claims = {
    "block length": {
        REWARD: PublishedEffect("no effect", 0),
        CHOICE: PublishedEffect("no effect", 0),
    },
    "contrast": {REWARD: PublishedEffect("no effect", 0), CHOICE: PublishedEffect("rises", 1)},
}
RICHNESS: Claims = {"richness": {SPEED: PublishedEffect("falls", -1)}}


def mice(study: Study) -> list[Reproduction]:
    """Figure 3."""
    if study.foraging is not None:
        return _of_given(study, MICE, "figure 3")
    study.page.note(_VIRTUAL)
    lengths = np.linspace(14, 136, study.count(44, 6)).round().astype(int).tolist()
    tasks = [ForagingTask.flipping(0.1, 0.4, length, 700) for length in lengths]
    blocks = _measure(study, _virtual_mice(study, tasks, 1, 31), "figure 3A")
    tasks = [ForagingTask.flipping(*pair, 100, 700) for pair in CONTRASTS]
    contrasts = _measure(study, _virtual_mice(study, tasks, study.count(16), 32), "figure 3C")
    tables = {"block length": blocks, "contrast": contrasts, "reward rate": contrasts}
    return [replace(row, agrees=None) for row in _by_condition(study, tables, MICE)]


def richness(study: Study) -> list[Reproduction]:
    """Figure S7."""
    if study.foraging is not None:
        return _of_given(study, RICHNESS, "figure S7")
    study.page.note(_VIRTUAL)
    tasks = [ForagingTask.flipping(0.1, rich, 100, 700) for rich in RICH_SIDES]
    table = _measure(study, _virtual_mice(study, tasks, study.count(16), 33), "figure S7")
    return [
        replace(row, agrees=None) for row in _by_condition(study, {"richness": table}, RICHNESS)
    ]


def oracle(study: Study) -> list[Reproduction]:
    """Figure S6."""
    study.page.note(
        "The Oracle's choices repeat exactly, so many sets of weights predict them almost "
        "perfectly, and single weights depend on the penalty and the number of lags. The paper's "
        "text gives neither value. The choice weight changes with block length because of the "
        "trials just after each reversal, of which short blocks have more. As in the paper, "
        "no effect means no linear trend: the three groups may still differ."
    )
    kinds = {
        "block length": [ForagingTask.flipping(0.1, 0.4, length) for length in (50, 100, 500)],
        "contrast": [ForagingTask.flipping(*pair) for pair in CONTRASTS],
    }
    tables = {
        name: _measure(study, _sessions(study, "oracle", tasks, study.count(50), 61), "figure S6")
        for name, tasks in kinds.items()
    }
    return _by_condition(study, tables, ORACLE)


def _of_given(study: Study, claims: Claims, label: str) -> list[Reproduction]:
    choices = species.mice(study).choices
    rows = _by_condition(study, dict.fromkeys(claims, _measure(study, choices, label)), claims)
    return [
        Reproduction.of_animals(
            row.quantity, row.published, row.obtained, row.agrees, source_of(choices)
        )
        for row in rows
    ]


def _sessions(
    study: Study, model: str, tasks: list[ForagingTask], each: int, place: int
) -> Choices:
    return read_choices(
        simulate(model, None, task, each, study.seed_for(place, at))
        for at, task in enumerate(tasks)
    )


def _virtual_mice(study: Study, tasks: list[ForagingTask], each: int, place: int) -> Choices:
    """DT mice, with reaction times around the real mice's 0.2 s that depend on nothing."""
    rng, timed = np.random.default_rng(study.seed_for(place)), []
    for session in _sessions(study, "dt", tasks, each, place).sessions:
        times = 0.2 * rng.lognormal(rng.normal(0.0, 0.15), 0.3, len(session.chose))
        timed.append(replace(session, trials={**session.trials, "reaction_s": times}))
    return Choices(tuple(timed))


def _measure(study: Study, choices: Choices, label: str) -> pd.DataFrame:
    """For each session, its conditions, its weights and its median reaction time."""
    sessions, rows = choices.by_session(), []
    fits = study.workers.map(partial(species.lasso, lags=LAGS), sessions, label)
    for one, found in zip(sessions, fits, strict=True):
        if found is not None:
            left, right = one.column("p_left"), one.column("p_right")
            contrast = np.abs(right - left).mean().round(6)
            rows.append(
                {
                    "block length": np.diff(block_cuts(one)).mean() if contrast >= 0 else np.nan,
                    "contrast": contrast,
                    "richness": ((left + right) / 2.0).mean().round(6),
                    "reward rate": one.rewarded.mean(),
                    SPEED: pd.Series(one.column("reaction_s")).dropna().median(),
                    REWARD: found.weights["reward"][0],
                    CHOICE: found.weights["choice"][0],
                    **found.weights,
                }
            )
    if not rows:
        raise InputError("no session has enough trials for a regression of its own")
    return pd.DataFrame(rows)


def _by_condition(
    study: Study, tables: Mapping[str, pd.DataFrame], claims: Claims
) -> list[Reproduction]:
    """A row of panels for each condition, and a finding for each claim."""
    timed = any(SPEED in measures for measures in claims.values())
    columns = 4 if timed else 2
    caption = (
        "The mean of each session's lasso weights, with sessions sorted into three groups."
        + (" The boxes are of each session's rewards per trial and median reaction time." * timed)
    )
    findings = []
    with study.page.figure(caption, columns, len(tables), height_in=2.9) as panels:
        for at, (condition, whole) in enumerate(tables.items()):
            table = whole.dropna(subset=[condition])
            groups = _thirds(table, condition)
            _draw(panels[at * columns : (at + 1) * columns], condition, groups)
            findings += [
                _judge(table, groups, condition, measure, claim)
                for measure, claim in claims[condition].items()
            ]
    return findings


def _thirds(table: pd.DataFrame, condition: str) -> dict[str, pd.DataFrame]:
    level, groups = table[condition], {}
    thirds = level if level.nunique() <= 3 else pd.qcut(level, 3, duplicates="drop")
    for _, group in table.groupby(thirds, observed=True):
        low, high = group[condition].min(), group[condition].max()
        groups[f"{low:.3g}" if low == high else f"{low:.3g} to {high:.3g}"] = group
    return groups


def _draw(panels: list[Axes], condition: str, groups: Mapping[str, pd.DataFrame]) -> None:
    for axes, name in zip(panels, ("reward", "choice"), strict=False):
        plots.lag_axes(axes, f"Past {name}")
        for (label, group), marker in zip(groups.items(), "os^", strict=False):
            plots.lags(axes, np.mean(group[name].tolist(), axis=0), label, f"{marker}-")
    if groups:
        panels[1].legend(title=condition)
    boxes = {"reward rate": "Rewards per trial", SPEED: "Reaction time, s"}
    for axes, (name, title) in zip(panels[2:], boxes.items(), strict=False):
        axes.set(title=title, xlabel=condition)
        values = [group[name].dropna() for group in groups.values()]
        if any(map(len, values)):
            axes.boxplot(values, medianprops={"color": ORANGE})
            axes.set_xticks(
                range(1, len(groups) + 1), [one.replace("to ", "to\n") for one in groups]
            )
        else:
            axes.set(xticks=[], yticks=[])
            axes.text(0.5, 0.5, "not in these data", ha="center", transform=axes.transAxes)


def _judge(
    table: pd.DataFrame,
    groups: Mapping[str, pd.DataFrame],
    condition: str,
    measure: str,
    claim: PublishedEffect,
) -> Reproduction:
    """A claim holds if the correlation is significant in its direction, or else not at all."""
    quantity, known = f"{measure} by {condition}", table.dropna(subset=[measure])
    if len(table) and not len(known):
        return Reproduction(quantity, claim.published, "needs a column reaction_s")
    if len(known) < FEWEST_SESSIONS or known[condition].nunique() < 2:
        needs = f"needs {FEWEST_SESSIONS} sessions that differ in {condition}"
        return Reproduction(quantity, claim.published, needs)
    means = [mean_sd(values) for one in groups.values() if len(values := one[measure].dropna())]
    effect, statistics = 0, "the same in every session"
    if known[measure].nunique() > 1:
        test = pearsonr(known[condition], known[measure])
        low, high = test.confidence_interval()
        effect = int(np.sign(test.statistic)) if test.pvalue < SIGNIFICANT else 0
        statistics = f"r = {test.statistic:.2f} [{low:.2f}, {high:.2f}], {p_value(test.pvalue)}"
    agrees = effect == claim.sign if effect or len(known) >= SESSIONS_FOR_NO_EFFECT else None
    return Reproduction(quantity, claim.published, f"{' / '.join(means)}; {statistics}", agrees)
