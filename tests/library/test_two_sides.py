"""Tasks with a left and a right spout or port, held against their published descriptions."""

from itertools import groupby

import numpy as np
import pandas as pd
import pytest

from tests.library.support import (
    TRIALS,
    all_near,
    by_chance,
    by_trial,
    has_mean,
    last_before,
    play,
    restless,
)

pytestmark = pytest.mark.slow

SIDES = {"Port1": "left", "Port2": "right", "Valve1": "left", "Valve2": "right"}


def on_sides(played, *channels):
    pulses = played.pulses(*channels)
    return pulses.assign(side=pulses.channel.map(SIDES))


def answers(licks, go_s, within_s):
    """The first lick that soon after each trial's go cue."""
    since_go_s = licks.on_s - go_s.reindex(licks.trial).values
    return licks[since_go_s.between(0, within_s)].groupby("trial").first()


def foraging_trials(played):
    """Each trial's go cue, choice and payment from the pins, once its timing is checked."""
    trials, licks = played.trials, on_sides(played, "Port1", "Port2")
    code = played.pulses("BNC1")
    bits = (code.for_s > code.for_s.mean()).map({True: "1", False: "0"})
    words = bits.groupby(code.trial).sum()
    assert [int(word, 2) for word in words] == list(trials.mark)
    assert words.nunique() > 0.7 * TRIALS
    camera = by_trial(played.pulses("BNC2"))
    assert all_near(camera.on_s, trials.start_s)

    opened = on_sides(played, "Valve1", "Valve2")
    go_s = by_trial(played.sounds()).on_s
    free = opened[opened.on_s < go_s[opened.trial].values]
    delay_end_s = free.groupby("trial").on_s.min().reindex(trials.index).fillna(go_s)
    last_lick_s = last_before(licks.on_s.values, delay_end_s - 0.001)
    assert (last_lick_s > camera.off_s).any()
    delay_s = delay_end_s - np.maximum(last_lick_s, camera.off_s)
    assert all_near([delay_s.min(), delay_s.max()], [0.5, 3], 0.01)
    assert by_chance(delay_s > 1.5, np.exp(-1))

    chosen, earned = answers(licks, go_s, 2), by_trial(opened.drop(free.index))
    assert list(earned.side) == list(chosen.side[earned.index])
    assert all_near(earned.on_s, chosen.on_s[earned.index])
    assert all_near(earned.for_s, 0.04)

    over_s = earned.off_s.reindex(trials.index).fillna(chosen.on_s).fillna(go_s + 2)
    rest_from_s = trials.end_s - trials.interval_s
    quiet_from_s = np.maximum(last_before(licks.on_s.values, rest_from_s - 0.001), over_s)
    assert all_near(rest_from_s - quiet_from_s, 1, 0.001)
    assert all_near([trials.interval_s.min(), trials.interval_s.max()], [1, 10], 0.02)
    assert by_chance(trials.interval_s > 4, np.exp(-1))
    seen = pd.DataFrame({"go_s": go_s, "choice": chosen.side, "rest_from_s": rest_from_s})
    return seen.assign(paid=seen.index.isin(earned.index)), free


def test_coupled_blocks_keeps_baits_changes_blocks_and_helps(tmp_path):
    played = play(tmp_path, "coupled_blocks", "explorer")
    trials, (seen, free) = played.trials, foraging_trials(played)
    moves = played.session.messages
    out, back = moves.iloc[0::2], moves.iloc[1::2]
    assert out.number.nunique() == back.number.nunique() == 1 < moves.number.nunique()
    assert (seen.go_s - out.time_s.values).min() >= 0.5
    assert all_near(back.time_s, seen.rest_from_s, 0.01)

    assert all_near(trials.p_left + trials.p_right, 0.45, 1e-6)
    odds = (trials.p_left / trials.p_right).round(3)
    assert set(odds) == {8, 6, 3, 1, 0.333, 0.167, 0.125}
    blocks = [paid for _, paid in seen.paid.groupby((odds.diff() != 0).cumsum())][:-1]
    assert min(block.sum() for block in blocks) == 10
    assert min(len(block) for block in blocks) >= 20
    not_held_up = [len(block) for block in blocks if block.iloc[:-1].sum() >= 10]
    assert min(not_held_up) < 25
    assert max(not_held_up) == 50

    unpaid = (~seen.paid).rolling(5).sum().shift() == 5
    ignored = seen.choice.isna().rolling(3).sum().shift() == 3
    assert (ignored & ~unpaid).any()
    assert all_near(free.for_s, 0.75 * 0.04)
    for side in ("left", "right"):
        baited, taken = trials[f"bait_{side}"] == 1, seen.choice == side
        assert list(seen.paid[taken]) == list(baited[taken])
        waiting = (baited & ~taken).shift(fill_value=False)
        assert baited[waiting].all()
        chances = trials[f"p_{side}"][~waiting]
        for among in (chances > 0.3, chances < 0.3):
            assert by_chance(baited[~waiting][among], chances[among].mean())
        assert list(free.trial[free.side == side]) == list(seen.index[baited & (unpaid | ignored)])


def test_random_walk_pays_by_chances_that_each_take_gaussian_steps(tmp_path):
    played = play(tmp_path, "random_walk", restless("left", "right", gap_s=1.5))
    trials, (seen, free) = played.trials, foraging_trials(played)
    assert free.empty
    assert played.session.messages.empty
    chances = trials[["p_left", "p_right"]]
    steps = chances.diff()
    assert abs(steps.p_left.corr(steps.p_right)) < 0.09
    for side in ("left", "right"):
        chance, step = chances[f"p_{side}"], steps[f"p_{side}"]
        assert (chance.min(), chance.max()) == (0, 1)
        clear_of_limits = step[chance.shift().between(0.35, 0.65)]
        assert has_mean(clear_of_limits, 0)
        assert has_mean(clear_of_limits**2, 0.15**2)
        assert by_chance(clear_of_limits.abs() < 0.15, 0.683)
        for among in (chance < 0.3, chance.between(0.3, 0.7), chance > 0.7):
            taken = among & (seen.choice == side)
            assert by_chance(seen.paid[taken], chance[taken].mean())


def test_random_walk_starts_between_its_limits_and_can_be_held(tmp_path):
    settings = {"hold": "true", "lowest": "0.6", "highest": "0.9"}
    starts = set()
    for seed in range(3):
        played = play(tmp_path / f"{seed}", "random_walk", trials=20, settings=settings, seed=seed)
        assert len(played.pulses("Valve1", "Valve2")) > 10
        starts |= {*played.trials.p_left, *played.trials.p_right}
    assert len(starts) == 6
    assert 0.6 <= min(starts) < max(starts) <= 0.9


def delayed_trials(played):
    """Each trial's side and result from the pins, once its timing is checked."""
    trials, licks = played.trials, on_sides(played, "Port1", "Port2")
    licks_s, tones = licks.on_s.values, played.pulses("PWM3", "PWM4")
    assert (tones.groupby("trial").channel.nunique() == 1).all()
    whole = tones.groupby("trial").last()
    assert all_near(whole.for_s, 1.2)
    assert (last_before(licks_s, whole.off_s - 0.001) < whole.on_s).all()
    cut = tones[tones.duplicated("trial", keep="last")]
    assert all_near(last_before(licks_s, cut.off_s + 1e-6), cut.off_s)
    again_s = tones.on_s[cut.index + 1]
    assert all_near(again_s - last_before(licks_s, again_s - 0.001), 1.2)

    go = by_trial(played.pulses("BNC1"))
    last_lick_s = last_before(licks_s, go.on_s - 0.001)
    assert (last_lick_s > whole.off_s).any()
    assert all_near(go.on_s - np.maximum(last_lick_s, whole.off_s), 0.3)
    assert all_near(go.for_s, 0.01)

    side = whole.channel.map({"PWM3": "left", "PWM4": "right"})
    chosen, water = answers(licks, go.on_s, 10), by_trial(on_sides(played, "Valve1", "Valve2"))
    hit = side == chosen.side.reindex(side.index)
    assert list(water.side.items()) == list(side[hit].items())
    assert all_near(water.on_s, chosen.on_s[water.index])

    over_s = (water.off_s + 1.5).reindex(side.index).fillna(chosen.on_s + 0.1).fillna(go.on_s + 10)
    quiet_from_s = np.maximum(last_before(licks_s, trials.end_s - 0.001), over_s)
    assert all_near(trials.end_s - quiet_from_s, 1.5)
    error = ~hit & side.index.isin(chosen.index)
    return pd.DataFrame({"side": side, "hit": hit, "error": error, "open_s": water.for_s})


def test_delayed_response_keeps_a_side_until_it_has_had_four_hits(tmp_path):
    seen = delayed_trials(play(tmp_path, "delayed_response", "explorer"))
    assert (~seen.hit & ~seen.error).any()
    assert all_near(seen.open_s.dropna(), 0.025)
    runs = [list(run) for _, run in groupby(seen.itertuples(), lambda trial: trial.side)][:-1]
    assert {(sum(trial.hit for trial in run), run[-1].hit) for run in runs} == {(4, True)}


def test_delayed_response_works_against_a_bias(tmp_path):
    settings = {"sides": "anti_bias", "left_scale": "1.2"}
    played = play(
        tmp_path, "delayed_response", restless("left", "right", gap_s=2), settings=settings
    )
    seen = delayed_trials(played)
    is_left = seen.side == "left"
    assert all_near(seen.open_s[seen.hit], np.where(is_left[seen.hit], 0.03, 0.025))

    def share(part, whole):
        part, whole = (each.rolling(20, 1).sum().shift() for each in (part & whole, whole))
        return (part / whole).fillna(0.5)

    p_left = (share(~is_left, seen.hit) + share(is_left, seen.error)) / 2
    assert all_near(played.trials.p_left, p_left, 1e-5)
    assert max(len(list(run)) for _, run in groupby(seen.side)) == 4
    must_change = is_left.rolling(4).sum().shift().isin([0, 4])

    def failing(side):
        thrice = seen.hit[seen.side == side].rolling(3).sum() == 0
        return thrice.reindex(seen.index).ffill().shift() == 1

    left_fails, right_fails = failing("left"), failing("right")
    forced = (left_fails != right_fails) & ~must_change
    assert forced.sum() > 50
    assert list(is_left[forced]) == list(left_fails[forced])
    for among in (p_left < 0.45, p_left > 0.55):
        drawn = among & ~forced & ~must_change
        assert by_chance(is_left[drawn], p_left[drawn].mean())


def test_random_ratio_sets_up_a_reward_with_one_left_poke_in_five(tmp_path):
    played = play(tmp_path, "random_ratio", restless("left", "right", gap_s=0.3))
    water, pokes = played.pulses("Valve1", "Valve3"), played.pulses("Port1", "Port3")
    assert len(water) == TRIALS
    assert set(water.channel) == {"Valve3"}
    assert all_near(water.for_s, 0.1)

    # Each right poke shows whether any of the left pokes since the one before it succeeded.
    pokes = pokes[pokes.on_s > last_before(water.on_s.values, pokes.on_s - 0.001) + 0.10005]
    is_right = pokes.channel == "Port3"
    tries = np.diff(np.flatnonzero(is_right), prepend=-1) - 1
    rights_s = pokes.on_s[is_right].values
    paid = rights_s - last_before(water.on_s.values, rights_s + 0.001) < 0.001
    assert paid.sum() == TRIALS
    assert not paid[tries == 0].any()
    for count in (1, 2, 3, 4):
        assert by_chance(paid[tries == count], 1 - 0.8**count)

    house = played.pulses("PWM1", "PWM2", "PWM3", "PWM4")
    assert house.channel.nunique() == 1
    assert house.for_s.sum() > 0.9999 * played.trials.end_s.max()


@pytest.mark.parametrize("name", ["coupled_blocks", "delayed_response", "random_ratio"])
def test_the_expert_earns(name, tmp_path):
    assert len(play(tmp_path, name, trials=40).pulses("Valve1", "Valve2", "Valve3")) >= 10


def test_random_ratio_lasts_an_hour(tmp_path):
    played = play(tmp_path, "random_ratio", restless("left", "right", gap_s=3), trials=None)
    assert played.session.info["end_reason"] == "duration"
    assert played.session.info["duration_s"] == pytest.approx(3600, abs=5)
