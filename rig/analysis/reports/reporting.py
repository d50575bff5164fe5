"""The report on a session, a mouse or a cohort: one page with whatever the data allow."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rig.analysis import behaviour
from rig.analysis.fits.comparison import compare
from rig.analysis.fits.fitting import MIN_TRIALS, Fit, fit, lag_weights
from rig.analysis.fits.likelihood import p_right
from rig.analysis.parallel import SERIAL, Workers
from rig.analysis.psychometrics import psychometric
from rig.analysis.regression import Regression, regress
from rig.analysis.reports import plots
from rig.analysis.reports.page import COLOURS, Page
from rig.errors import InputError
from rig.formats.tables.choices import Choices, Data, SessionChoices, read_choices
from rig.text import show

MOST_ROWS = 200  # of the table of sessions
_TRENDS = {
    "trials": "Trials",
    "reward_rate": "Rewards per trial",
    "correct": "Share correct",
    "water_ul": "Water (µL)",
    "switch_rate": "Switch rate",
}


def report(
    data: Data, out: str | os.PathLike[str], *, replace: bool = False, workers: Workers = SERIAL
) -> None:
    """Write one self-contained HTML page. Each protocol is analysed apart from the others."""
    choices = read_choices(data)
    subjects, sessions = choices.by_subject(), choices.sessions
    title = f"{len(subjects)} subjects" if len(subjects) > 1 else sessions[0].subject
    title += f", {len(sessions):,} sessions" if len(sessions) > 1 else f", {sessions[0].name}"
    simulated = sum(session.simulated for session in sessions)
    page = Page(title + (" (simulated)" if simulated == len(sessions) else ""))
    if simulated == len(sessions):
        page.note("Simulated data: no animal made these choices.")
    elif simulated:
        page.note(f"{simulated} of these sessions are simulated, and are analysed apart.")
    for note in choices.notes:
        page.note(note)
    _overview(page, choices)
    groups: dict[str, list[SessionChoices]] = {}
    for session in sessions:
        name = (session.protocol or "Choices") + (" (simulated)" if session.simulated else "")
        groups.setdefault(name, []).append(session)
    for name, group in groups.items():
        page.heading(name)
        _protocol(page, group, workers)
    page.write(Path(out), replace=replace)


@contextmanager
def _if_possible(page: Page, heading: str) -> Iterator[None]:
    """A section that says why if the data are too few for it."""
    page.subheading(heading)
    try:
        yield
    except InputError as error:
        page.text(f"Not shown: {error}.")


def _records(table: pd.DataFrame) -> list[dict[str, object]]:
    return [
        {str(name).replace("_ul", " (µL)").replace("_", " "): value for name, value in row.items()}
        for row in table.to_dict("records")
    ]


def _overview(page: Page, choices: Choices) -> None:
    table = behaviour.summarise(choices)
    if len(table) > table["subject"].nunique():
        trends = [name for name in _TRENDS if name in table][:4]
        caption = "Session by session, one line for each subject."
        with page.figure(caption, columns=len(trends), height_in=2.6) as panels:
            for axes, name in zip(panels, trends, strict=True):
                for subject, rows in table.groupby("subject", sort=False):
                    axes.plot(np.arange(1, len(rows) + 1), rows[name], "o-", lw=1, label=subject)
                axes.set(title=_TRENDS[name], xlabel="session")
                plots.whole_numbers(axes)
            if 1 < table["subject"].nunique() <= len(COLOURS):
                panels[-1].legend(loc="upper left", bbox_to_anchor=(1, 1))
    cut = f"The last {MOST_ROWS} sessions." if len(table) > MOST_ROWS else ""
    table = table.drop(columns=["switch_after_reward", "switch_after_none"], errors="ignore")
    page.table(_records(table.tail(MOST_ROWS).round(3)), cut)


def _protocol(page: Page, group: list[SessionChoices], workers: Workers) -> None:
    ran = [session for session in group if len(session.chose)]
    if not ran:
        page.text("No trial was completed.")
        return
    if "end_s" in ran[-1].trials:
        with page.figure(f"{_which(ran)}.", columns=3, height_in=2.4) as panels:
            plots.progress(panels, ran[-1])
    choices = Choices(tuple(session for session in ran if session.chose.any()))
    if not choices.sessions:
        _outcomes(page, ran)
    elif choices.has("stimulus") and not choices.has("p_left"):
        _perception(page, choices, workers)
    else:
        _foraging(page, choices, workers)


def _which(sessions: list[SessionChoices]) -> str:
    last = sessions[-1]
    return (
        f"{'The last session, ' if len(sessions) > 1 else 'Session '}{last.name} of {last.subject}"
    )


def _outcomes(page: Page, sessions: list[SessionChoices]) -> None:
    """For a protocol with no left or right: how often each flag was up, and what was timed."""
    table = pd.concat(pd.DataFrame(dict(session.trials)) for session in sessions)
    table = table.drop(columns=["choice", "trial", "start_s", "end_s"], errors="ignore")
    flags, measures = [], []
    for name, column in table.dropna(axis=1, how="all").items():
        values = column.dropna()
        if values.isin([0, 1]).all() and not str(name).endswith(("_s", "_ms", "_ul")):
            flags.append(
                {"": name, "trials": int(values.sum()), "share": values.sum() / len(table)}
            )
        else:
            low, median, high = np.percentile(values, [25, 50, 75])
            measures.append({"": name, "median": median, "25 %": low, "75 %": high})
    page.table(flags, f"Over all {len(table):,} trials of this protocol.")
    page.table(measures)


def _panels(page: Page, caption: str, draws: list[Callable[[Axes], None]]) -> None:
    if draws:
        with page.figure(caption, columns=max(2, len(draws)), height_in=3.2) as panels:
            for axes, draw in zip(panels, draws, strict=False):
                draw(axes)
            for axes in panels[len(draws) :]:
                axes.set_axis_off()


def _speed(choices: Choices) -> list[Callable[[Axes], None]]:
    draw = partial(plots.reaction_times, times=choices.column("reaction_s"))
    return [draw] if choices.has("reaction_s") else []


def _foraging(page: Page, choices: Choices, workers: Workers) -> None:
    fitted = fit(choices) if len(choices) >= MIN_TRIALS else None
    last = Choices(choices.sessions[-1:])
    caption = (
        f"{_which(list(choices.sessions))}. Each tick is a choice, long and green if rewarded; "
        "the curves are means over 15 trials."
    )
    if len(last) > plots.MOST_POINTS:
        caption += f" Only the first {plots.MOST_POINTS:,} choices are drawn."
    with page.figure(caption) as (axes,):
        predicted = p_right(last, "dt", fitted.parameters) if fitted else None
        plots.choices_over_trials(axes, last.sessions[0], predicted)

    page.subheading("Does it follow the rewards?")
    draws: list[Callable[[Axes], None]] = [
        partial(plots.matching, found=behaviour.matching(choices))
    ]
    with suppress(InputError):
        if len(curve := behaviour.block_switches(choices)):
            draws.append(partial(plots.block_switches, curve=curve))
    caption = (
        "In the matching panel each point is a block, or 50 trials where blocks are unknown or "
        "very short, and strict matching is the diagonal."
    )
    _panels(page, caption, draws + _speed(choices))
    if choices.has("baited_left") and choices.has("p_left"):
        lost = behaviour.regret(choices)
        rewards, oracle = lost["rewards"].sum(), lost["oracle_rewards"].sum()
        page.text(
            f"{rewards:,} rewards were collected where the Oracle expects {oracle:,.0f}: a regret "
            f"of {1000 * (oracle - rewards) / lost['trials'].sum():.0f} per 1,000 trials."
        )
    if choices.has("reaction_s"):
        page.table(_records(behaviour.reaction_times(choices)), "Reaction times.")

    with _if_possible(page, "History of rewards and choices"):
        found = _regression(choices)
        exact = (
            lag_weights("dt", fitted.parameters, len(found.weights["choice"])) if fitted else None
        )
        how = "with a cross-validated lasso" if found.penalty else "with 95 % intervals"
        caption = (
            f"Logistic regression on {found.trials:,} trials, {how}. A negative choice weight "
            "is alternation, and a positive one perseveration."
        )
        with page.figure(caption, columns=2) as panels:
            plots.history(panels, found, exact)
    with _if_possible(page, "Double-trace model"):
        _fits(page, choices, fitted or fit(choices), workers)
    _comparison(page, choices, workers)


def _regression(choices: Choices) -> Regression:
    lags = 20 if len(choices) > 5000 else 10
    try:
        return regress(choices, lags)
    except InputError:
        return regress(choices, lags, penalty="cv")


def _perception(page: Page, choices: Choices, workers: Workers) -> None:
    with _if_possible(page, "Accuracy and speed"):
        found = psychometric(choices)
        caption = f"Lapse rates {found.lapse_low:.2f} and {found.lapse_high:.2f}; bars are ± SE."
        _panels(page, caption, [partial(plots.psychometric, found=found), *_speed(choices)])
    for model, what in (("threshold_reward", "rewarded side"), ("threshold_choice", "choice")):
        with _if_possible(page, f"A threshold that follows the {what}"):
            _fits(page, choices, fit(choices, model), workers)
    _comparison(page, choices, workers)


def _fits(page: Page, choices: Choices, pooled: Fit, workers: Workers) -> None:
    page.table(
        pooled.rows(),
        f"One fit to all {pooled.trials:,} trials: log-likelihood {pooled.log_likelihood:,.1f}, or "
        f"a likelihood of {pooled.likelihood_per_trial:.3f} per trial where chance is 0.5.",
    )
    for note in pooled.notes:
        page.note(note)
    subjects = {name: one for name, one in choices.by_subject().items() if len(one) >= MIN_TRIALS}
    if len(subjects) > 1:
        fits = workers.map(partial(fit, model=pooled.model), list(subjects.values()), "subjects")
        rows = [
            {"subject": name, "trials": one.trials}
            | {
                key.replace("_plus_", " + "): f"({show(value)})"
                if key in one.not_identifiable
                else value
                for key, value in (one.parameters | one.derived).items()
            }
            for name, one in zip(subjects, fits, strict=True)
        ]
        page.table(rows, "A fit to each subject. A value in brackets is not identifiable.")


def _comparison(page: Page, choices: Choices, workers: Workers) -> None:
    with _if_possible(page, "Which model predicts best?"):
        found = compare(choices, workers=workers)
        with page.figure(found.method(), 2, height_in=1.0 + 0.25 * len(found.models)) as panels:
            plots.comparison(panels, found)
        page.table(found.rows())
