"""Head-fixed tasks with one spout, held against their published descriptions."""

import numpy as np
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


def test_five_licks_after_the_tone_earn_water(tmp_path):
    played = play(tmp_path, "five_licks", restless("lick", gap_s=2))
    trials, tones = played.trials, by_trial(played.sounds())
    assert len(tones) == TRIALS
    assert all_near(tones.hz, 8000, 5)
    assert all_near(tones.for_s, 0.2)
    interval_s = tones.on_s - trials.start_s
    assert all_near([interval_s.min(), interval_s.max()], [5, 10], 0.03)
    assert has_mean(interval_s, 7.5)

    licks = played.pulses("BNC1")
    since_tone_s = licks.on_s - (tones.on_s[licks.trial].values + 0.2)
    assert (since_tone_s < 0).any()  # these must not count
    counted = licks[since_tone_s.between(0, 10)]
    fifth_s = counted.groupby("trial").nth(4).set_index("trial").on_s
    water = by_trial(played.water("Valve1"))
    assert list(water.index) == list(fifth_s.index)
    assert all_near(water.on_s, fifth_s)
    assert all_near(water.volume_ul, 2, 0.02)
    assert all_near(trials.end_s[water.index] - water.off_s, 5)
    unpaid = trials.index.difference(water.index)
    assert all_near((trials.end_s - tones.on_s)[unpaid], 10.2, 0.005)

    marker = by_trial(played.pulses("BNC2"))
    assert all_near(marker.on_s, tones.on_s)
    assert all_near(marker.off_s, trials.end_s, 0.005)


def test_odour_trace_pays_one_odour_after_a_trace(tmp_path):
    played = play(tmp_path, "odour_trace")
    trials = played.trials
    valves = sorted(set(played.pins.channel) - {"Port1", "Valve1", "BNC1", "BNC2"})
    carrier, odours = by_trial(played.pulses(valves[0])), by_trial(played.pulses(*valves[1:]))
    assert [name[-1] for name in valves] == ["1", "2", "3"]
    for flow in (carrier, odours):
        assert all_near(flow.on_s - trials.start_s, 0.5)
        assert all_near(flow.for_s, 1)
    for line in ("BNC1", "BNC2"):
        high = by_trial(played.pulses(line))
        assert all_near(high.on_s, trials.start_s)
        assert all_near(high.for_s, 2.5, 0.001)

    is_first = odours.channel == valves[1]
    assert set(is_first.values.reshape(-1, 10).sum(axis=1)) == {5}
    water = by_trial(played.water("Valve1"))
    assert list(water.index) == list(odours.index[is_first])
    assert all_near(water.on_s - odours.off_s[is_first], 1)
    assert all_near(water.volume_ul, 4, 0.02)

    interval_s = trials.end_s - water.off_s.reindex(trials.index).fillna(odours.off_s + 1)
    assert all_near([interval_s.min(), interval_s.max()], [8, 20], 0.03)
    assert by_chance(interval_s > 19.999, np.exp(-12 / 4))
    assert by_chance(interval_s > 12, np.exp(-1))


def test_odour_trace_follows_a_mouses_own_valves_and_chances(tmp_path):
    settings = {"valves": "[odour_b, odour_a]", "chances": "[0.7, 0.2]"}
    played = play(tmp_path, "odour_trace", trials=400, settings=settings)
    outputs = played.session.outputs
    smelt = outputs[outputs.output.str.startswith("odour") & (outputs.value == 1)]
    paid = smelt.trial.isin(played.water("Valve1").trial)
    assert by_chance(paid[smelt.output == "odour_b"], 0.7)
    assert by_chance(paid[smelt.output == "odour_a"], 0.2)


def test_water_or_air_follows_each_tone_by_its_own_chances(tmp_path):
    played = play(tmp_path, "water_or_air", "explorer")
    trials, tones = played.trials, by_trial(played.sounds())
    water, puffs = by_trial(played.water("Valve1")), by_trial(played.pulses("Valve2"))
    licks_s = played.pulses("Port1").on_s.values
    assert all_near(water.volume_ul, 3, 0.02)
    assert all_near(puffs.for_s, 0.2)
    free_s = water.on_s[list(range(1, 11))]
    assert all_near(last_before(licks_s, free_s + 1e-6), free_s)
    assert list(tones.index) == list(range(11, TRIALS + 1))

    last_lick_s = last_before(licks_s, tones.on_s - 0.001)
    began_s = trials.start_s[tones.index]
    assert (last_lick_s > began_s).any()
    further_s = tones.on_s - np.maximum(last_lick_s, began_s) - 1.5
    assert all_near([further_s.min(), further_s.max()], [1, 3], 0.03)
    assert by_chance(further_s < 2, (1 - np.exp(-1)) / (1 - np.exp(-2)))

    assert all_near(tones.for_s, 1)
    assert tones.hz.loc[1001:].round().value_counts().to_dict() == {10_000: 500, 4000: 500}
    for hz, p_water, p_air in ((10_000, 0.8, 0.1), (4000, 0.25, 0.65)):
        cued = tones.index[tones.hz.round() == hz]
        assert by_chance(cued.isin(water.index), p_water)
        assert by_chance(cued.isin(puffs.index), p_air)
    assert water.index.intersection(puffs.index).empty
    for outcome in (water.loc[11:], puffs):
        delay_s = outcome.on_s - tones.on_s[outcome.index] - 1
        assert all_near([delay_s.min(), delay_s.max()], [0.4, 0.6], 0.003)
        end_s = trials.end_s[outcome.index]
        assert all_near(end_s - np.maximum(last_before(licks_s, end_s - 0.001), outcome.off_s), 1)

    light = played.pulses("PWM1")
    dark_s = light.on_s.shift(-1) - light.off_s
    assert all_near(light.off_s[dark_s > 0.001], tones.on_s)
    assert all_near(dark_s[dark_s > 0.001], 1)


def test_cued_outcome_always_pays_one_tone_and_the_other_half_the_time(tmp_path):
    played = play(tmp_path, "cued_outcome")
    trials, baseline = played.trials, by_trial(played.pulses("BNC1"))
    interval_s = baseline.on_s - trials.start_s
    assert 35 < interval_s.max() <= 48
    assert has_mean(interval_s, 8 - 48 / np.expm1(6))
    assert by_chance(interval_s > 8, np.exp(-1))
    assert all_near(baseline.for_s, 3)

    tones = by_trial(played.sounds())
    assert all_near(tones.on_s, baseline.off_s, 0.02)  # the computer starts a sound card
    assert all_near(tones.for_s, 0.5)
    outcomes = by_trial(played.water("Valve1", "Valve2", "Valve3"))
    assert all_near(outcomes.on_s - baseline.off_s, 1.5)
    assert all_near(trials.end_s - outcomes.off_s, 4)
    assert set(outcomes.channel) == {"Valve1", "Valve3"}
    assert set(tones.hz.round()) == {4000, 20_000}
    paid = outcomes.channel == "Valve1"
    assert paid[tones.hz < 5000].all()
    assert by_chance(paid[tones.hz > 5000], 0.5)
    assert all_near(outcomes.volume_ul[paid], 5, 0.02)

    recorded = played.session.streams.between("recorder", trials.start_s.iloc[-1], np.inf)
    assert recorded.shape[1] == 3
    assert all_near(recorded.time_s.max(), trials.end_s.max(), 0.1)


def test_cued_outcome_has_phases_of_uncued_rewards_and_of_three_sizes(tmp_path):
    played = play(tmp_path / "uncued", "cued_outcome", trials=200, settings={"phase": "1"})
    assert len(played.water("Valve1")) == 200
    assert by_chance(played.trials.index.isin(played.sounds().trial), 0.8)

    played = play(tmp_path / "sizes", "cued_outcome", trials=200, settings={"phase": "2"})
    volumes_ul = played.water("Valve1").volume_ul.round(1)
    assert set(volumes_ul) == {2, 5, 8}
    for volume_ul, share in ((5, 0.8), (2, 0.1), (8, 0.1)):
        assert by_chance(volumes_ul == volume_ul, share)


def test_cued_outcome_can_give_the_other_two_tones_and_air(tmp_path):
    table = {"cues": "[[cue_c, cue_d, no_cue]]", "outcomes": "[[puff, usual, usual]]"}
    played = play(tmp_path, "cued_outcome", trials=20, settings={"phase": "1", **table})
    hz, puffs = by_trial(played.sounds()).hz, by_trial(played.pulses("Valve2"))
    assert all_near(puffs.for_s, 0.2)
    assert all_near(hz[puffs.index], 10_000, 5)
    assert all_near(hz.drop(puffs.index), 15_000, 5)


@pytest.mark.parametrize(
    ("name", "trials"), [("five_licks", 200), ("odour_trace", 160), ("cued_outcome", 100)]
)
def test_a_session_has_its_number_of_trials_and_the_expert_earns(name, trials, tmp_path):
    played = play(tmp_path, name, trials=None)
    assert len(played.trials) == trials
    assert len(played.water("Valve1")) >= trials / 2
