"""Panels that reports share. Each draws on the axes that it is given."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from rig.analysis.behaviour import Matching
from rig.analysis.fits.comparison import Comparison
from rig.analysis.psychometrics import Psychometric
from rig.analysis.regression import Regression
from rig.analysis.reports.page import BLACK, BLUE, GREEN, GREY, ORANGE
from rig.formats.tables.choices import Floats, Indices, SessionChoices

MOST_POINTS = 3000  # on a time course; a longer session is cut


def smooth(values: Floats, trials: int = 15) -> Floats:
    return pd.Series(values, dtype=float).rolling(trials, 1, center=True).mean().to_numpy()


def whole_numbers(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True, min_n_ticks=1))


def lag_axes(axes: Axes, title: str) -> None:
    axes.axhline(0.0, color=GREY, linewidth=0.6, zorder=0)
    axes.set(title=title, xlabel="trials back", ylabel="weight (log odds of right)")
    whole_numbers(axes)


def lags(
    axes: Axes, weights: Floats | Sequence[float], label: str, style: str = "o-", **look: object
) -> None:
    axes.plot(np.arange(1, len(weights) + 1), weights, style, label=label, **look)  # type: ignore[arg-type]


def history(
    panels: Sequence[Axes],
    found: Regression,
    model: Mapping[str, Sequence[float]] | None = None,
    model_label: str = "DT fit",
) -> None:
    """A regression's weights with 95 % intervals, one regressor a panel, and a model's own."""
    for axes, (name, weights) in zip(panels, found.weights.items(), strict=True):
        lag_axes(axes, f"Past {name}")
        lags(axes, weights, "regression", color=BLUE)
        if name in found.standard_errors:
            half, back = 1.96 * found.standard_errors[name], np.arange(1, len(weights) + 1)
            axes.fill_between(back, weights - half, weights + half, color=BLUE, alpha=0.2, lw=0)
        if model:
            lags(axes, model[name], model_label, "--", color=ORANGE)
    if model:
        panels[0].legend()


def choices_over_trials(axes: Axes, session: SessionChoices, predicted: Floats | None) -> None:
    """Each choice as a tick, long if rewarded, around the running share of right choices."""
    shown = slice(MOST_POINTS)
    choice, paid = session.chosen("choice")[shown], session.chosen("rewarded")[shown] == 1
    trial, outward = np.flatnonzero(session.chose)[shown] + 1, 2.0 * choice - 1.0
    base, colours = choice + 0.03 * outward, np.where(paid, GREEN, GREY).tolist()
    axes.vlines(trial, base, base + outward * np.where(paid, 0.12, 0.05), colors=colours, lw=0.7)
    if "p_left" in session.trials:
        left, right = session.chosen("p_left")[shown], session.chosen("p_right")[shown]
        share = right / np.where(left + right > 0, left + right, np.nan)
        axes.step(trial, share, color=BLACK, lw=0.8, where="mid", label="set probability share")
    axes.plot(trial, smooth(choice), color=BLUE, label="choices")
    if predicted is not None:
        axes.plot(trial, smooth(predicted[shown]), "--", color=ORANGE, lw=1.2, label="DT fit")
    axes.set(xlabel="trial", ylabel="share to the right", ylim=(-0.18, 1.18))
    axes.set_yticks([0, 0.5, 1], ["left", "0.5", "right"])
    axes.legend(ncols=3, loc="lower left", bbox_to_anchor=(0, 1))


def progress(panels: Sequence[Axes], session: SessionChoices) -> None:
    """Trials and water against time, and the running share of correct or rewarded trials."""
    trials, count = session.trials, len(session.chose)
    minutes = trials["end_s"] / 60.0
    panels[0].plot(minutes, np.arange(1, count + 1))
    panels[0].set(title="Trials", xlabel="minutes", ylabel="trials done")
    spare = iter(panels[1:])
    if np.isfinite(trials.get("water_ul", np.nan)).any():
        axes = next(spare)
        axes.plot(minutes, np.cumsum(trials["water_ul"]))
        axes.set(title="Water", xlabel="minutes", ylabel="µL given")
    name = "correct" if "correct" in trials else "rewarded"
    if np.isfinite(trials[name]).any():
        axes = next(spare)
        axes.plot(np.arange(1, count + 1), smooth(trials[name], 25))
        axes.set(title=name.capitalize(), xlabel="trial", ylabel="share of 25", ylim=(-0.03, 1.03))


def matching(axes: Axes, found: Matching) -> None:
    blocks = found.blocks
    many = len(blocks) > 300
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    points = blocks["reward_share"], blocks["choice_share"]
    axes.scatter(*points, s=8 if many else 18, alpha=0.3 if many else 0.8, lw=0, rasterized=many)
    title = "Matching"
    if np.isfinite(found.sensitivity):
        share = np.linspace(0.005, 0.995, 100)
        odds = np.exp(found.bias) * (share / (1.0 - share)) ** found.sensitivity
        axes.plot(share, odds / (1.0 + odds), color=ORANGE)
        title += f": sensitivity {found.sensitivity:.2f}, bias {found.bias:.2f}"
    axes.set(title=title, xlabel="share of rewards on the right", ylabel="share of choices right")


def block_switches(axes: Axes, curve: pd.DataFrame) -> None:
    trial, share, error = (curve[name].to_numpy(float) for name in ("trial", "to_new_rich", "se"))
    trial = trial + (np.diff(trial[:2]).sum() - 1.0) / 2.0  # the middle of each row's trials
    axes.axvline(0.0, color=GREY, linewidth=0.8)
    axes.axhline(0.5, color=GREY, linewidth=0.6)
    axes.plot(trial, share)
    axes.fill_between(trial, share - error, share + error, alpha=0.2, lw=0)
    axes.set(xlabel="trials since the reversal", ylabel="share to the newly rich side", ylim=(0, 1))
    axes.set_title(f"Reversals: {int(curve['switches'].max()):,}")


def reaction_bins(times: Floats) -> tuple[Indices, Floats]:
    """A histogram's counts and edges, without the slowest 1 %."""
    times = times[np.isfinite(times)]
    return np.histogram(times, 40, (min(0.0, times.min()), float(np.percentile(times, 99))))


def reaction_times(axes: Axes, times: Floats) -> None:
    times = times[np.isfinite(times)]
    axes.stairs(*reaction_bins(times), fill=True)
    axes.set(title=f"Reaction time: median {np.median(times):.3g} s", xlabel="s", ylabel="trials")


def psychometric(axes: Axes, found: Psychometric) -> None:
    points = found.points
    grid = np.linspace(points["stimulus"].min(), points["stimulus"].max(), 200)
    axes.axhline(0.5, color=GREY, linewidth=0.6)
    axes.errorbar(points["stimulus"], points["right"], points["se"], fmt="o")
    axes.plot(grid, found.curve(grid), color=ORANGE)
    axes.set(xlabel="stimulus", ylabel="share of choices right", ylim=(-0.03, 1.03))
    axes.set_title(f"Psychometric curve: sigma {found.sigma:.3g}, bias {found.bias:.3g}")


def comparison(panels: Sequence[Axes], found: Comparison) -> None:
    """Held-out likelihood and AUC and, on a third panel, how far each is behind the best."""
    scores = list(found.models.values())
    measures = (
        ("Held-out likelihood per trial", [np.exp(one.held_out_log_likelihood) for one in scores]),
        ("Held-out AUC", [one.auc for one in scores]),
    )
    for axes, (title, values) in zip(panels, measures, strict=False):
        axes.barh(list(found.models), np.subtract(values, 0.5), left=0.5, height=0.6)
        axes.axvline(0.5, color=GREY, linewidth=0.8)
        axes.set(title=title, xlabel="0.5 is chance")
        axes.invert_yaxis()
    for axes in panels[len(measures) :]:
        behind = {
            name: (one.behind_best, *one.behind_best_interval) for name, one in found.models.items()
        }
        intervals(axes, behind)
        axes.axvline(0.0, color=GREY, linewidth=0.8)
        axes.set(title="Behind the best", xlabel="log-likelihood per trial, 95 %")


def intervals(
    axes: Axes, rows: Mapping[str, Sequence[float]], colours: Sequence[str] | None = None
) -> None:
    """One row for each estimate with its low and high ends. An open end runs to the edge."""
    values, lows, highs = np.array(list(rows.values()), dtype=float).T
    places, colours = np.arange(len(rows)), colours or [BLUE] * len(rows)
    ends = np.concatenate([values, lows, highs])
    ends = ends[np.isfinite(ends)]
    margin = 0.08 * (np.ptp(ends) or 1.0)
    edges = ends.min() - margin, ends.max() + margin
    axes.hlines(places, np.clip(lows, *edges), np.clip(highs, *edges), colors=colours, lw=1.4)
    axes.scatter(values, places, c=colours, s=16)
    axes.set_yticks(places, list(rows))
    axes.set(xlim=edges, ylim=(len(rows) - 0.5, -0.5))


def group_curves(
    axes: Axes, points: pd.DataFrame, means: pd.DataFrame, colours: Mapping[str, str]
) -> None:
    """A thin line of `value` by `day` for each subject, and each group's `mean` with its `se`.

    A mean is drawn only for days that have half of the group's `subjects`.
    """
    for group, own in points.groupby("group"):
        colour = colours.get(str(group), BLACK)
        lines = [one[["day", "value"]].to_numpy(float) for _, one in own.groupby("subject")]
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.6, alpha=0.45))
        shown = means[(means["group"] == group) & (means["subjects"] >= len(lines) / 2)]
        day, mean, error = shown[["day", "mean", "se"]].to_numpy(float).T
        axes.fill_between(day, mean - error, mean + error, color=colour, alpha=0.2, lw=0)
        axes.plot(day, mean, "o-" if len(day) < 30 else "-", color=colour, lw=2.2)
    axes.autoscale_view()
    whole_numbers(axes)


def group_legend(axes: Axes, colours: Mapping[str, str]) -> None:
    """Which colour is which group."""
    axes.legend([Line2D([], [], color=colour, lw=2.2) for colour in colours.values()], colours)
