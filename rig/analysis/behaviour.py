"""What the animal did, with no learning model: matching, block switches, speed and accuracy."""

import math
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import special

from rig.analysis.fits.likelihood import with_choices
from rig.analysis.foraging import Schedule
from rig.analysis.pooling import version_of
from rig.analysis.psychometrics import psychometric
from rig.errors import InputError
from rig.formats.tables.choices import Choices, Data, Indices, read_choices

SHORTEST_BLOCK = 10  # in fewer trials an animal has not settled on a side
WINDOW = 50  # trials that stand in for a block where the set probabilities are not known


def _mean(values: object) -> float:
    found = np.asarray(values, dtype=float)
    return float(np.nanmean(found)) if np.isfinite(found).any() else math.nan


def summarise(data: Data) -> pd.DataFrame:
    """One row for each session, with or without choices. A column that none can fill is dropped."""
    rows = []
    sessions = read_choices(data).sessions
    mixed = len({session.simulated for session in sessions}) > 1
    for session in sessions:
        choice, paid = session.chosen("choice"), session.chosen("rewarded") == 1
        switched = np.diff(choice) != 0
        rows.append(
            {
                "subject": session.subject,
                "session": session.name,
                "protocol": session.protocol or None,
                "version": version_of(session) or None,
                "simulated": session.simulated if mixed else None,
                "trials": len(session.chose),
                "no_choice": int((~session.chose).sum()) if len(choice) else None,
                "minutes": (session.info.get("duration_s") or math.nan) / 60,
                "water_ul": session.info.get("water_ul"),
                "reward_rate": _mean(paid if len(choice) else session.trials["rewarded"]),
                "correct": _mean(session.trials.get("correct", ())),
                "right": _mean(choice),
                "switch_rate": _mean(switched),
                "switch_after_reward": _mean(switched[paid[:-1]]),
                "switch_after_none": _mean(switched[~paid[:-1]]),
                "end_reason": session.info.get("end_reason"),
            }
        )
    return pd.DataFrame(rows).dropna(axis=1, how="all")


def _with_probabilities(data: Data, purpose: str) -> Choices:
    choices = with_choices(data)
    kept = [
        session
        for session in choices.sessions
        if np.isfinite(session.chosen("p_left") + session.chosen("p_right")).all()
    ]
    if not kept:
        raise InputError(f"{purpose} needs the set probabilities, in columns p_left and p_right")
    return Choices(tuple(kept))


def block_cuts(choices: Choices) -> Indices:
    """Where a session starts or a set probability changes, and lastly where the data end."""
    changed = np.diff([choices.column("p_left"), choices.column("p_right")]) != 0
    return np.union1d(choices.starts, np.flatnonzero(changed.any(0)) + 1)


@dataclass(frozen=True, eq=False)
class Matching:
    """The generalised matching law: log choice ratio = sensitivity * log reward ratio + bias."""

    blocks: pd.DataFrame  # `trials`, and the right side's `choice_share` and `reward_share`
    sensitivity: float
    bias: float


def matching(data: Data) -> Matching:
    """By block or, where blocks are unknown or too short to count in, by windows of 50 trials."""
    choices = with_choices(data)
    cuts = block_cuts(choices)  # an unknown probability differs on every trial
    if np.diff(cuts).mean() < SHORTEST_BLOCK:
        windows = [np.arange(*ends, WINDOW) for ends in pairwise(choices.starts)]
        cuts = np.append(np.concatenate(windows), len(choices))
    right, paid = choices.choice.astype(float), choices.rewarded.astype(float)
    rights, rewards, right_rewards = np.add.reduceat([right, paid, right * paid], cuts[:-1], axis=1)
    blocks = pd.DataFrame({"trials": np.diff(cuts), "choice_share": rights / np.diff(cuts)})
    blocks["reward_share"] = right_rewards / np.where(rewards > 0, rewards, np.nan)
    blocks = blocks[blocks["trials"] >= SHORTEST_BLOCK].dropna().reset_index(drop=True)
    ratios = special.logit(blocks[["reward_share", "choice_share"]].to_numpy())
    income, effort = ratios[np.isfinite(ratios).all(1)].T
    if len(income) < 3 or np.ptp(income) == 0.0:
        return Matching(blocks, math.nan, math.nan)
    sensitivity, bias = np.polyfit(income, effort, 1)
    return Matching(blocks, float(sensitivity), float(bias))


def block_switches(data: Data, before: int = 20, after: int = 50) -> pd.DataFrame:
    """The share of choices to the newly richer side around reversals, whose first trial is 0.

    With few reversals, each row pools five trials from its `trial` on.
    """
    choices = _with_probabilities(data, "a block-switch curve")
    rich = np.sign(choices.column("p_right") - choices.column("p_left"))
    cuts = np.union1d(choices.starts, np.flatnonzero(np.diff(rich)) + 1)
    first, turn, end = cuts[:-2], cuts[1:-1], cuts[2:]
    reversal = (rich[turn] * rich[first] < 0) & ~np.isin(turn, choices.starts)
    reversal &= turn - first >= SHORTEST_BLOCK
    first, turn, end = first[reversal], turn[reversal], end[reversal]
    rows, step = [], 1 if len(turn) >= 100 else 5
    for offset in range(-before, after, step):
        trial = turn + np.arange(offset, offset + step)[:, None]
        inside = (first <= trial) & (trial < end)
        if inside.any():
            new_rich = np.broadcast_to(rich[turn] > 0, trial.shape)
            share = float(np.mean(choices.choice[trial[inside]] == new_rich[inside]))
            error = math.sqrt(share * (1 - share) / inside.sum())
            rows.append((offset, share, error, int(inside.any(0).sum())))
    return pd.DataFrame(rows, columns=["trial", "to_new_rich", "se", "switches"])


def reaction_times(data: Data) -> pd.DataFrame:
    """Quartiles of `reaction_s`, for all trials and by what came before."""
    choices = with_choices(data)
    if not choices.has("reaction_s"):
        raise InputError("reaction times need a column reaction_s")
    times, right = choices.column("reaction_s"), choices.choice == 1
    follows = ~np.isin(np.arange(len(choices)), choices.starts)
    paid, stayed = np.roll(choices.rewarded, 1) == 1, np.roll(right, 1) == right
    groups = {
        "all": right | ~right,
        "left": ~right,
        "right": right,
        "after reward": follows & paid,
        "after none": follows & ~paid,
        "stay": follows & stayed,
        "switch": follows & ~stayed,
    }
    rows = [
        (name, len(found), *np.percentile(found, [50, 25, 75]))
        for name, members in groups.items()
        if len(found := times[members & np.isfinite(times)])
    ]
    return pd.DataFrame(rows, columns=["trials", "count", "median_s", "q25_s", "q75_s"])


def regret(data: Data) -> pd.DataFrame:
    """For each session of a baited task, the rewards short of what the Oracle expects (Eq 72)."""
    choices = _with_probabilities(data, "regret")
    left, right = choices.column("p_left"), choices.column("p_right")
    if not (0.0 <= min(left.min(), right.min()) <= max(left.max(), right.max()) <= 1.0):
        raise InputError("p_left and p_right must be probabilities from 0 to 1")
    schedule = Schedule(np.array([left, right, right - left]), choices.starts, seed=0)
    table = summarise(choices)[["subject", "session"]].assign(
        trials=np.diff(choices.starts),
        rewards=schedule.totals(choices.rewarded.astype(float)).astype(int),
        oracle_rewards=schedule.oracle_rewards,
    )
    return table.assign(
        regret=1000 * (table["oracle_rewards"] - table["rewards"]) / table["trials"]
    )


def notes_on(data: Data) -> list[str]:
    """The data's own notes, and what the analyses of foraging or of a stimulus leave out."""
    choices = read_choices(data)
    notes = list(choices.notes)
    foraging = choices.has("p_left") or not choices.has("stimulus")
    for stimulus, applies in ((False, foraging), (True, choices.has("stimulus"))):
        with suppress(InputError):
            notes += with_choices(choices, stimulus=stimulus).notes if applies else ()
    return list(dict.fromkeys(notes))


def describe(data: Data) -> dict[str, pd.DataFrame]:
    """Every table of this module that the data have the columns for."""
    choices = read_choices(data)
    tables = {"sessions": summarise(choices)}
    with suppress(InputError):
        curve = psychometric(choices)
        tables["psychometric_points"] = curve.points
        tables["psychometric_fit"] = pd.DataFrame([curve.parameters])
        tables["psychometric_intervals"] = pd.DataFrame(curve.rows())
    if choices.has("p_left") or (len(choices) and not choices.has("stimulus")):
        law = matching(choices)
        fitted = {"blocks": len(law.blocks), "sensitivity": law.sensitivity, "bias": law.bias}
        tables["matching"] = pd.DataFrame([fitted])
    for analysis in (block_switches, reaction_times, *[regret] * choices.has("baited_left")):
        with suppress(InputError):
            tables[analysis.__name__] = analysis(choices)
    return {name: table for name, table in tables.items() if len(table)}
