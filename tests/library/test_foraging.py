"""matching, depleting_ports and time_investment, by their descriptions."""

import statistics

import numpy as np
import pandas as pd
import pytest

from tests.library.poking import (
    CENTER,
    LEFT,
    PORT,
    RIGHT,
    SIDES,
    block_lengths,
    on_both_sides,
    same,
    trials_of,
)
from tests.library.support import by_chance, play

pytestmark = pytest.mark.slow


def is_baited(row, port):
    return row.baited_left if port == LEFT else row.baited_right


def matching_trial(trial, waits_s):
    row, (beep, *later) = trial.row, trial.sounds
    delay_s = min(statistics.median(waits_s), 1) if len(waits_s) >= 10 else 0
    assert same(row.delay_s, delay_s)
    go_s = trial.poke([CENTER], trial.start_s, held_s=row.hold_s).in_s + row.hold_s
    assert abs(beep.on_s - go_s) < 0.002
    assert not beep.is_noise
    answer = trial.poke(SIDES, go_s, within_s=10)
    lit_s = [go_s, answer.in_s if answer else go_s + 10]
    trial.lights({CENTER: [trial.start_s, go_s], LEFT: lit_s, RIGHT: lit_s})
    if not answer:
        trial.ends(go_s + 10 + 1)
        return "no answer"

    assert PORT[row.choice] == answer.port
    outcome_s, left_s = answer.in_s + delay_s, trial.gone([answer.port], answer.in_s, 0.2)
    if left_s < outcome_s:
        outcome, noises = "left early", [True]
        trial.ends(left_s + 1 + 1)
    else:
        outcome, noises = ("paid", []) if is_baited(row, answer.port) else ("empty", [False])
        if outcome == "paid":
            outcome_s = trial.paid(answer.port, outcome_s, volume_ul=30)
        left_s = trial.gone(SIDES, outcome_s, 0.2)
        trial.ends(left_s + 1, paid=outcome == "paid")
    assert [each.is_noise for each in later] == noises
    assert 0 < row.stay_s <= left_s - 0.2 - answer.in_s + 0.001
    assert same(trial.gone(SIDES, answer.in_s + row.stay_s - 0.001), answer.in_s + row.stay_s)
    waits_s.append(row.stay_s)
    return outcome


def test_matching_keeps_baits_and_shapes_the_delay(tmp_path):
    played, waits_s = play(tmp_path, "matching", "explorer"), []
    outcomes = {matching_trial(trial, waits_s) for trial in trials_of(played)}
    assert outcomes == {"paid", "empty", "left early", "no answer"}
    trials = played.trials
    assert trials.delay_s.max() == 1
    assert trials.hold_s.quantile([0, 0.5, 1]).tolist() == pytest.approx(
        [0.2, 0.35, 0.5], abs=0.015
    )

    assert set(zip(trials.p_left, trials.p_right, strict=True)) == {(0.5, 0.12), (0.12, 0.5)}
    lengths = block_lengths(trials.p_left)
    assert 50 <= min(lengths) < 60 and 85 < max(lengths) <= 100
    for side in PORT:
        baited = trials[f"baited_{side}"] == 1
        kept = (baited & ~((trials.choice == side) & (trials.water_ul > 0))).shift(fill_value=True)
        assert baited[kept].all()
        for chance in (0.5, 0.12):
            assert by_chance(baited[~kept & (trials[f"p_{side}"] == chance)], chance)


def depleting_trial(trial, hold_s, volumes_ul):
    """Returns whether the centre was held, and the side that was chosen."""
    lit_s = trial.start_s + 1.5
    poke = trial.poke([CENTER], lit_s)
    go_s = poke.in_s + hold_s
    trial.lights({CENTER: [lit_s, min(go_s, poke.out_s)]})
    is_held = poke.out_s > go_s + 1e-5
    assert [each.is_noise for each in trial.sounds] == ([] if is_held else [True])
    if not is_held:
        trial.ends(poke.out_s + 3 + 0.5)
        return False, None
    answer = trial.poke(SIDES, go_s, within_s=10)
    trial.lights(on_both_sides([go_s, answer.in_s if answer else go_s + 10]))
    if not answer:
        trial.ends(go_s + 10 + 0.5)
        return True, None
    volume_ul, shut_s = volumes_ul[answer.port], answer.in_s
    if trial.water or volume_ul > 0.1:  # a valve cannot give less
        shut_s = trial.paid(answer.port, answer.in_s, volume_ul)
    drunk_s = min(shut_s + 0.3, trial.gone(SIDES, shut_s, 0.05))
    trial.ends(drunk_s + 0.5, paid=bool(trial.water))
    return True, answer.port


def test_depleting_ports_runs_the_chosen_side_down_and_shapes_the_hold(tmp_path):
    played = play(tmp_path, "depleting_ports", "explorer")
    hold_ms, volumes_ul, holds, seen = 10, dict.fromkeys(SIDES, 25), [], set()
    for trial in trials_of(played):
        assert trial.row.hold_s == pytest.approx(hold_ms / 1000)
        is_held, side = depleting_trial(trial, hold_ms / 1000, volumes_ul)
        if side:
            volumes_ul = dict.fromkeys(SIDES, 25) | {side: volumes_ul[side] * 0.8}
        holds.append(is_held)
        share = statistics.mean(holds[-50:])
        step_ms = 10 * (is_held and share > 0.6) - 5 * (not is_held and share < 0.3)
        hold_ms = min(max(hold_ms + step_ms, 10), 600)
        seen.add((is_held, step_ms))
    assert seen == {(True, 10), (True, 0), (False, 0), (False, -5)}
    assert played.trials.hold_s.max() == pytest.approx(0.6)


def investment_trial(trial, empty_wait_s=0):
    row, lit_s = trial.row, trial.start_s + 0.5
    poke = trial.poke([CENTER], lit_s, within_s=20)
    if not poke:
        trial.lights({CENTER: [lit_s, lit_s + 20]})
        trial.ends(lit_s + 20 + 3)
        return "no start"
    go_s = poke.in_s + 0.35
    if poke.out_s < go_s:
        trial.ends(poke.out_s + 1 + 3)
        return "broke"
    answer = trial.poke(SIDES, go_s, within_s=10)
    trial.lights(on_both_sides([go_s, answer.in_s if answer else go_s + 10]))
    if not answer:
        trial.ends(go_s + 10 + 3)
        assert pd.isna(row.invested_s)
        return "no answer"
    assert PORT[row.choice] == answer.port
    if is_baited(row, answer.port):
        shut_s = trial.paid(answer.port, answer.in_s, volume_ul=30)
        trial.ends(trial.gone(SIDES, shut_s, 0.5) + 3, paid=True)
        return "paid"
    left_s = trial.gone([answer.port], answer.in_s, 0.2)
    trial.ends(min(left_s, answer.in_s + empty_wait_s) + 3)
    if left_s > answer.in_s + empty_wait_s:
        return "empty"
    assert same(row.invested_s, left_s - 0.2 - answer.in_s)
    return "gave up"


def test_time_investment_baits_each_side_afresh(tmp_path):
    played = play(tmp_path, "time_investment", "explorer")
    outcomes = set(map(investment_trial, trials_of(played)))
    assert outcomes == {"paid", "empty", "broke", "no start", "no answer"}
    left, right = played.trials.baited_left == 1, played.trials.baited_right == 1
    assert by_chance(left[left.shift(fill_value=False)], 0.5)
    assert by_chance(right[left], 0.5)


def test_time_investment_with_blocks_and_catch_trials(tmp_path):
    settings = {"rich": "1", "lean": "0.4", "catch_trials": "true"}
    played = play(tmp_path, "time_investment", "explorer", 700, settings)
    assert {investment_trial(trial, 30) for trial in trials_of(played)} >= {"empty", "gave up"}
    trials = played.trials
    assert all(100 <= length <= 150 for length in block_lengths(trials.p_left))
    is_left_rich = trials.p_left == 1
    assert np.where(is_left_rich, trials.baited_left, trials.baited_right).all()
    assert by_chance(np.where(is_left_rich, trials.baited_right, trials.baited_left), 0.4)
