"""A task's own figures, by its kind: foraging, a stimulus, or neither."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress

import numpy as np
import pandas as pd

from rig.analysis import behaviour
from rig.analysis.fits.fitting import MIN_TRIALS, Fit, fit, lag_weights
from rig.analysis.fits.likelihood import p_right
from rig.analysis.psychometrics import Psychometric, psychometric
from rig.analysis.regression import Regression, regress
from rig.analysis.reports import modelling, plots
from rig.analysis.reports.modelling import TaskSection, rows_of
from rig.analysis.reports.page import GREY
from rig.errors import InputError
from rig.formats.tables.choices import Choices, SessionChoices

GROUP_LAGS = 10
_DRAWN = ("end_s", "water_ul", "correct", "rewarded", "p_left", "p_right")


def show_task(section: TaskSection) -> None:
    """All that its sessions allow."""
    page = section.page
    ran = [one.choices for one in section.sessions if len(one.choices.chose)]
    if not ran:
        page.text("No trial was completed.")
        return
    choices = section.choices
    if len(section.subjects) < 2:  # in a cohort, one session would stand for nothing
        _one_session(section, ran)
    if not choices.sessions:
        _outcomes(section, ran)
    elif choices.has("stimulus") and not choices.has("p_left"):
        _perception(section)
    else:
        _foraging(section)


def _which(sessions: Sequence[SessionChoices]) -> str:
    last = sessions[-1]
    which = "The last session, " if len(sessions) > 1 else "Session "
    return f"{which}{last.name} of {last.subject}"


def _trial_rows(session: SessionChoices) -> pd.DataFrame:
    table = pd.DataFrame({name: session.trials[name] for name in _DRAWN if name in session.trials})
    table.insert(0, "trial", np.arange(1, len(table) + 1))
    return table.dropna(axis=1, how="all")


def _one_session(section: TaskSection, ran: list[SessionChoices]) -> None:
    if "end_s" in ran[-1].trials:
        numbers = _trial_rows(ran[-1]).to_dict("records")
        with section.figure("session", f"{_which(ran)}.", numbers, 3, height_in=2.4) as panels:
            plots.progress(panels, ran[-1])


def _outcomes(section: TaskSection, sessions: list[SessionChoices]) -> None:
    """For a protocol with no left or right: how often each flag was up, and what was timed."""
    table = pd.concat(pd.DataFrame(dict(session.trials)) for session in sessions)
    table = table.drop(columns=["choice", "trial", "start_s", "end_s"], errors="ignore")
    flags, measures = [], []
    for name, column in table.dropna(axis=1, how="all").items():
        values = column.dropna()
        if values.isin([0, 1]).all() and not str(name).endswith(("_s", "_ms", "_ul")):
            count = int(values.sum())
            flags.append({"outcome": name, "trials": count, "share": count / len(table)})
        else:
            low, median, high = np.percentile(values, [25, 50, 75])
            measures.append({"measure": name, "median": median, "25 %": low, "75 %": high})
    summary = f"Outcomes and measures of {len(table):,} trials"
    with section.page.folded(summary) if len(section.subjects) > 1 else nullcontext():
        section.table("outcomes", flags, f"Over all {len(table):,} trials of this protocol.")
        section.table("measures", measures, "Likewise.")


def _foraging(section: TaskSection) -> None:
    page, choices = section.page, section.choices
    fitted = fit(choices) if len(choices) >= MIN_TRIALS else None
    if len(section.subjects) < 2:
        _choices(section, fitted)
    page.subheading("Does it follow the rewards?")
    _following(section)
    if choices.has("baited_left") and choices.has("p_left"):
        lost = behaviour.regret(choices)
        rewards, oracle = lost["rewards"].sum(), lost["oracle_rewards"].sum()
        page.text(
            f"{rewards:,} rewards were collected where the Oracle expects {oracle:,.0f}: a regret "
            f"of {1000 * (oracle - rewards) / lost['trials'].sum():.0f} per 1,000 trials."
        )
    _speed(section)
    with section.if_possible("History of rewards and choices"):
        _history(section, fitted)
        if len(section.colours) > 1:
            _history_by_group(section)
    model = section.model or "dt"
    with section.if_possible("Double-trace model" if model == "dt" else f"Model {model}"):
        modelling.fits(section, model, fitted if model == "dt" else None)
    modelling.comparison(section)


def _choices(section: TaskSection, fitted: Fit | None) -> None:
    last = Choices(section.choices.sessions[-1:])
    (session,) = last.sessions
    caption = (
        f"{_which(section.choices.sessions)}. Each tick is a choice, long and green if rewarded; "
        "the curves are means over 15 trials."
    )
    if len(last) > plots.MOST_POINTS:
        caption += f" Only the first {plots.MOST_POINTS:,} choices are drawn."
    predicted = p_right(last, "dt", fitted.parameters) if fitted else None
    table = _trial_rows(session)[session.chose].assign(right=last.choice, predicted=predicted)
    with section.figure("choices", caption, table.to_dict("records")) as (axes,):
        plots.choices_over_trials(axes, session, predicted)


def _following(section: TaskSection) -> None:
    law = behaviour.matching(section.choices)
    numbers = [{"panel": "matching", **row} for row in rows_of(law.blocks)]
    curve = pd.DataFrame()
    with suppress(InputError):
        curve = behaviour.block_switches(section.choices)
    numbers += [{"panel": "reversals", **row} for row in rows_of(curve)]
    caption = (
        "In the matching panel each point is a block, or 50 trials where blocks are unknown or "
        f"very short, and strict matching is the diagonal.{section.pooled}"
    )
    with section.figure("matching", caption, numbers, 2, height_in=3.2) as (left, right):
        plots.matching(left, law)
        if len(curve):
            plots.block_switches(right, curve)


def _speed(section: TaskSection) -> None:
    choices = section.choices
    if not choices.has("reaction_s"):
        return
    times = choices.column("reaction_s")
    counts, edges = plots.reaction_bins(times)
    numbers = pd.DataFrame({"from_s": edges[:-1], "to_s": edges[1:], "trials": counts})
    caption = f"Without the slowest 1 %.{section.pooled}"
    with section.page.folded(f"Reaction times: median {np.nanmedian(times):.3g} s"):
        with section.figure("reaction-times", caption, numbers.to_dict("records"), 2) as panels:
            plots.reaction_times(panels[0], times)
        section.table("reaction-quartiles", rows_of(behaviour.reaction_times(choices)))


def _regression(choices: Choices) -> Regression:
    lags = 20 if len(choices) > 5000 else 10
    try:
        return regress(choices, lags)
    except InputError:
        return regress(choices, lags, penalty="cv")


def _history(section: TaskSection, fitted: Fit | None) -> None:
    found = _regression(section.choices)
    exact = lag_weights("dt", fitted.parameters, len(found.weights["choice"])) if fitted else None
    how = "with a cross-validated lasso" if found.penalty else "with 95 % intervals"
    caption = (
        f"Logistic regression on {found.trials:,} trials, {how}. A negative choice weight "
        f"is alternation, and a positive one perseveration.{section.pooled}"
    )
    numbers = [
        row | {f"{name}, DT fit": weights[lag] for name, weights in (exact or {}).items()}
        for lag, row in enumerate(found.rows())
    ]
    with section.figure("history", caption, numbers, 2) as panels:
        plots.history(panels, found, exact)


def _each_subjects_weights(section: TaskSection, lacking: list[str]) -> Iterator[dict[str, object]]:
    for (subject, group), own in section.members.items():
        try:
            found = regress(own, GROUP_LAGS)
        except InputError:
            lacking.append(subject)
            continue
        for name, weights in found.weights.items():
            who = {"regressor": name, "subject": subject, "group": group}
            for lag, weight in enumerate(weights, 1):
                yield {**who, "lag": lag, "weight": weight}


def _history_by_group(section: TaskSection) -> None:
    lacking: list[str] = []
    table = pd.DataFrame(_each_subjects_weights(section, lacking))
    if not len(table):
        return
    caption = "A regression for each subject (thin), with each group's mean ± SE (thick)."
    if lacking:
        caption += f" Left out, with too few or too regular choices: {', '.join(lacking)}."
    with section.figure("history-by-group", caption, table.to_dict("records"), 2) as panels:
        points = table.rename(columns={"lag": "day", "weight": "value"})
        for axes, (name, own) in zip(panels, points.groupby("regressor", sort=False), strict=True):
            means = own.groupby(["group", "day"])["value"].agg(
                mean="mean", se="sem", subjects="count"
            )
            plots.group_curves(axes, own, means.reset_index(), section.colours)
            plots.lag_axes(axes, f"Past {name}")
        plots.group_legend(panels[0], section.colours)


def _perception(section: TaskSection) -> None:
    with section.if_possible("Accuracy and speed"):
        _psychometric(section)
    if len(section.subjects) > 1:
        with section.if_possible("Each subject's psychometric curve"):
            _each_psychometric(section)
    _speed(section)
    headings = {
        "threshold_reward": "A threshold that follows the rewarded side",
        "threshold_choice": "A threshold that follows the choice",
    }
    if section.model:
        headings = {section.model: f"Model {section.model}"}
    for model, heading in headings.items():
        with section.if_possible(heading):
            modelling.fits(section, model)
    modelling.comparison(section)


def _psychometric(section: TaskSection) -> None:
    found = psychometric(section.choices)
    numbers = found.points.assign(fitted=found.curve(found.points["stimulus"].to_numpy()))
    caption = f"Bars are ± SE.{section.pooled}"
    with section.figure("psychometric", caption, rows_of(numbers), 2, height_in=3.2) as panels:
        plots.psychometric(panels[0], found)
    section.table("psychometric-parameters", found.rows(), "With 95 % profile intervals.")


def _curve_or_none(choices: Choices) -> Psychometric | None:
    with suppress(InputError):
        return psychometric(choices)
    return None


def _each_psychometric(section: TaskSection) -> None:
    members = section.members
    found = section.workers.map(_curve_or_none, list(members.values()), "psychometric curves")
    curves = {who: curve for who, curve in zip(members, found, strict=True) if curve}
    if not curves:
        raise InputError("no subject has enough trials for a curve of its own")
    numbers = [
        {"subject": subject, "group": group} | row
        for (subject, group), curve in curves.items()
        for row in curve.rows()
    ]
    caption = "Each subject's curve, and its bias and sigma with 95 % profile intervals."
    if lacking := [subject for subject, group in members if (subject, group) not in curves]:
        caption += f" No curve could be fitted to {', '.join(lacking)}."
    stimulus = section.choices.column("stimulus")
    grid = np.linspace(stimulus.min(), stimulus.max(), 100)
    colours = [section.colours[group] for _, group in curves]
    height_in = max(3.2, 0.8 + 0.17 * len(curves))
    figure = section.figure("psychometric-by-subject", caption, numbers, 3, height_in=height_in)
    with figure as (left, *others):
        left.axhline(0.5, color=GREY, linewidth=0.6)
        for curve, colour in zip(curves.values(), colours, strict=True):
            left.plot(grid, curve.curve(grid), color=colour, lw=1)
        left.set(xlabel="stimulus", ylabel="share of choices right", ylim=(-0.03, 1.03))
        if len(section.colours) > 1:
            plots.group_legend(left, section.colours)
        for axes, name in zip(others, ("bias", "sigma"), strict=True):
            rows = {
                " ".join(who): (curve.parameters[name], *curve.intervals[name])
                for who, curve in curves.items()
            }
            plots.intervals(axes, rows, colours)
            axes.set_title(name)
