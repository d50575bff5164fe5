"""reversal_average and two_step, by their descriptions."""

import math
from collections import Counter
from itertools import pairwise

import pandas as pd
import pytest

from tests.library.poking import CENTER, PORT, SIDES, on_both_sides, same, trials_of
from tests.library.support import by_chance, play

pytestmark = pytest.mark.slow
KEPT = math.exp(-1 / 8)
UPPER, LOWER, NAMES = 2, 3, {1: "left", 4: "right"}


def test_reversal_average_reverses_soon_after_the_threshold(tmp_path):
    played = play(tmp_path, "reversal_average", accuracy=0.8)
    good, average, passed_at, lags, paid = None, 0.5, None, [], {True: [], False: []}
    for trial in trials_of(played):
        number = trial.row.Index
        if good and PORT[trial.row.good_side] != good:
            lags.append(number - 1 - passed_at)
            average, passed_at = 1 - average, None
        good = PORT[trial.row.good_side]

        begun_s = trial.poke([CENTER], trial.start_s).in_s
        answer = trial.poke(SIDES, begun_s)
        trial.lights({CENTER: [trial.start_s, begun_s]} | on_both_sides([begun_s, answer.in_s]))
        assert same(trial.on("PWM4"), [trial.start_s, trial.row.end_s])
        over_s = trial.paid(answer.port, answer.in_s, for_s=0.1) if trial.water else answer.in_s
        trial.ends(over_s + 1, paid=trial.row.rewarded)
        paid[answer.port == good].append(bool(trial.water))

        average = KEPT * average + (1 - KEPT) * (answer.port == good)
        assert trial.row.preference == pytest.approx(average, abs=1e-5)
        passed_at = passed_at or (number if average > 0.75 else None)
    assert (min(lags), max(lags)) == (5, 15)
    assert by_chance(paid[True], 0.8)
    assert by_chance(paid[False], 0.2)


def two_step_trial(trial):
    """Returns the first choice, the side that it led to, and whether that paid."""
    first = trial.poke([UPPER, LOWER], trial.start_s)
    (side,) = (port for port in NAMES if trial.on(f"PWM{port}"))
    second = trial.poke([side], first.in_s)
    centre_s = [trial.start_s, first.in_s]
    trial.lights({UPPER: centre_s, LOWER: centre_s, side: [first.in_s, second.in_s]})
    assert same(trial.on("BNC1"), [trial.start_s, trial.row.end_s])
    over_s = trial.paid(side, second.in_s, for_s=0.08) if trial.water else second.in_s
    trial.ends(trial.gone(NAMES, over_s) + 1, paid=trial.row.rewarded)
    return first.port == UPPER, NAMES[side], bool(trial.water)


def test_two_step_changes_its_blocks_as_the_animal_learns(tmp_path):
    played = play(tmp_path, "two_step", accuracy=0.75)
    seen = pd.DataFrame(map(two_step_trial, trials_of(played)), columns=["upper", "side", "paid"])
    trials = played.trials.reset_index()
    assert by_chance((seen.side == trials.upper_side) == seen.upper, 0.8)
    for side in PORT:
        baited = trials[f"baited_{side}"] == 1
        assert (seen.paid == baited)[seen.side == side].all()
        is_neutral, is_good = trials.good_side == "neither", trials.good_side == side
        assert by_chance(baited[is_neutral], 0.4)
        assert by_chance(baited[is_good], 0.8)
        assert by_chance(baited[~is_neutral & ~is_good], 0.2)

    averages = [0.5]  # of upper choices, coming into each trial
    for is_upper in seen.upper:
        averages.append(KEPT * averages[-1] + (1 - KEPT) * is_upper)
    blocks = [
        (each.upper_side.iloc[0], each.good_side.iloc[0], each.index)
        for _, each in trials.groupby("block")
    ]
    changes, endings, lengths = Counter(), [], []
    for (upper_side, good, places), (next_upper_side, next_good, _) in pairwise(blocks):
        assert len(places) >= 40
        if good == "neither":
            assert (next_upper_side, next_good != "neither") == (upper_side, True)
            endings += [False] * (len(places) - 40) + [True]
            continue
        better = [averages[n] if upper_side == good else 1 - averages[n] for n in places]
        trials_to_pass = next(n for n, share in enumerate(better) if share > 0.75)
        assert len(places) == max(40, trials_to_pass + 20)
        lengths.append(len(places))
        rewards = (
            "neutral" if next_good == "neither" else "kept" if next_good == good else "reversed"
        )
        changes[next_upper_side != upper_side, rewards] += 1
    assert set(changes) == {
        (True, "kept"),
        (True, "neutral"),
        (False, "neutral"),
        (False, "reversed"),
    }
    assert by_chance(endings, 0.1)
    assert min(lengths) == 40 < max(lengths)
