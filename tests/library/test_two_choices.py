"""light_2afc and its variant, tone_2afc, video_2afc and brighter_side, by their descriptions."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from tests.library.poking import (
    CENTER,
    LEFT,
    PORT,
    RIGHT,
    SIDES,
    on_both_sides,
    other,
    same,
    trials_of,
)
from tests.library.support import by_chance, play, samples_of

pytestmark = pytest.mark.slow


def light_trial(trial, reward_delay_s=0):
    side = PORT[trial.row.side]
    held = trial.poke([CENTER], trial.start_s, held_s=0.2)
    answer = trial.poke(SIDES, held.out_s, within_s=5)
    lit_until_s = answer.in_s if answer else held.out_s + 5
    trial.lights({side: [held.in_s + 0.2, lit_until_s], other(side): [], CENTER: []})
    if not answer:
        trial.ends(lit_until_s)
        assert pd.isna(trial.row.choice)
        return "no answer"
    assert (PORT[trial.row.choice], trial.row.correct) == (answer.port, answer.port == side)
    if answer.port != side:
        trial.ends(answer.in_s + 3)
        return "wrong"
    if answer.out_s < answer.in_s + reward_delay_s:
        trial.ends(answer.out_s)
        return "forfeited"
    shut_s = trial.paid(side, answer.in_s + reward_delay_s, volume_ul=3)
    trial.ends(trial.gone(SIDES, shut_s, 0.5), paid=True)
    return "paid"


def test_light_2afc_pays_the_lit_side(tmp_path):
    played = play(tmp_path, "light_2afc", "explorer")
    assert set(map(light_trial, trials_of(played))) == {"paid", "wrong", "no answer"}
    assert by_chance(played.trials.side == "left", 0.5)
    assert (played.pulses("Port2").for_s < 0.2).any()


def test_light_2afc_forfeits_a_reward_that_is_not_waited_for(tmp_path):
    played = play(tmp_path, "light_2afc", "explorer", 100, {"reward_delay": "0.4 s"})
    assert {light_trial(trial, 0.4) for trial in trials_of(played)} >= {"paid", "forfeited"}


def test_light_2afc_analog_records_a_voltage_that_steers_nothing(tmp_path):
    steps_v = [3.9, 4.1, 1.1, 4.1, 0.9, 3.9, 0.9] * 100  # each second crossing is not armed

    def drive(simulation):
        for place, volts in enumerate(steps_v):
            set_volts = simulation.world.rack.set_volts
            simulation.link.at(5 + place * 1.3, lambda v=volts, f=set_volts: f("signal", v))

    played = play(tmp_path, "light_2afc_analog", before=drive, accuracy=0.7)
    assert set(map(light_trial, trials_of(played))) >= {"paid", "wrong"}
    events = played.session.events
    crossings = events[events.event.str.startswith("signal") & (events.time_s > 3)]
    assert ["above" in each for each in crossings.event] == [True, False] * 100
    trace = played.session.streams["flex"]
    assert trace.time_s.iloc[0] < 0.01
    assert trace.time_s.iloc[-1] > played.trials.end_s.iloc[-1] - 0.01
    volts = np.interp(crossings.time_s + 0.01, trace.time_s, trace.signal_v)
    assert volts == pytest.approx([4.1, 0.9] * 100, abs=0.01)


def tone_trial(trial, both_pay=False):
    side, (tone, *later) = PORT[trial.row.side], trial.sounds
    listen = trial.poke([CENTER], trial.start_s)
    assert (round(tone.hz), tone.for_s) == ({LEFT: 500, RIGHT: 2000}[side], 0.5)
    assert abs(tone.on_s - listen.in_s) < 0.002
    over_s = min(listen.out_s, listen.in_s + 0.5)
    assert same(trial.on("BNC1"), [listen.in_s, over_s])
    if listen.out_s <= over_s:
        assert [round(each.hz) in (1000, 1200) for each in later] == [True]
        trial.lights({LEFT: [], RIGHT: []})
        trial.ends(over_s + 2)
        return "early"
    answer = trial.poke(SIDES, over_s, within_s=5)
    trial.lights(on_both_sides([over_s, answer.in_s if answer else over_s + 5]))
    if answer and answer.port != side and not both_pay:
        assert [(each.is_noise, each.for_s) for each in later] == [(True, 2)]
        trial.ends(answer.in_s + 2)
        return "wrong"
    assert later == []
    if not answer:
        trial.ends(over_s + 5)
        return "no answer"
    shut_s = trial.paid(answer.port, answer.in_s, volume_ul=5)
    trial.ends(trial.gone(SIDES, shut_s, 0.5), paid=True)
    return "paid" if answer.port == side else "paid anyway"


def test_tone_2afc_pays_the_side_that_the_pitch_names(tmp_path):
    played = play(tmp_path, "tone_2afc", "explorer")
    assert set(map(tone_trial, trials_of(played))) == {"paid", "wrong", "early", "no answer"}
    assert by_chance(played.trials.side == "left", 0.5)

    pitches = played.sounds().query("not is_noise").hz
    buzz = played.heard[pitches[pitches.between(900, 1300)].index[0]][2]
    samples = samples_of(buzz)[:, 0]
    strongest = np.argsort(np.abs(np.fft.rfft(samples)))[-2:] * buzz.rate_hz / len(samples)
    assert sorted(strongest) == pytest.approx([1000, 1200])
    assert 0.3 < np.mean(samples == 0) < 0.7  # it is pulsed


def test_tone_2afc_can_pay_both_sides(tmp_path):
    played = play(tmp_path, "tone_2afc", trials=60, settings={"pay_both": "true"}, accuracy=0.5)
    assert {tone_trial(trial, both_pay=True) for trial in trials_of(played)} >= {"paid anyway"}


def test_video_2afc_shows_a_grating_while_the_centre_is_held(tmp_path):
    played, outcomes = play(tmp_path, "video_2afc", "explorer"), Counter()
    told = {number: [] for number in played.trials.index}
    for each in played.session.messages.itertuples():
        told[each.trial].append(each)
    for trial in trials_of(played):
        drift, frames, start, stop = told[trial.row.Index]
        held = trial.poke([CENTER], trial.start_s, held_s=0.2)
        assert [each.number for each in (frames, start, stop)] == [60, 1, 0]
        assert [start.time_s, stop.time_s] == pytest.approx([held.in_s + 0.2, held.out_s], abs=0.01)
        trial.lights({LEFT: [], RIGHT: []})
        answer = trial.poke(SIDES, held.out_s, within_s=5)
        if not answer:
            trial.ends(held.out_s + 5)
        elif answer.port != PORT[drift.word]:
            trial.ends(answer.in_s + 3)
        else:
            shut_s = trial.paid(answer.port, answer.in_s, volume_ul=3)
            trial.ends(trial.gone(SIDES, shut_s, 0.5), paid=True)
        outcomes[answer and answer.port == PORT[drift.word]] += 1
    assert set(outcomes) == {True, False, None}
    assert by_chance(played.trials.side == "left", 0.5)


def brighter_trial(trial, stage):
    begun_s = trial.poke([CENTER], trial.start_s).in_s
    trial.lights({CENTER: [trial.start_s, begun_s]})
    shown = {port: {each.value for each in trial.outputs[f"PWM{port}"]} for port in SIDES}
    side = LEFT if shown[LEFT] == {255} else RIGHT
    assert (shown[side], shown[other(side)]) == ({255}, {50} if trial.row.hard else set())

    first = answer = trial.poke(SIDES, begun_s, within_s=10)
    if first:
        assert (PORT[trial.row.choice], trial.row.correct) == (first.port, first.port == side)
    else:
        assert pd.isna(trial.row.correct)
    clock_from_s = begun_s
    while stage == 1 and answer and answer.port != side:
        clock_from_s = answer.in_s
        answer = trial.poke(SIDES, clock_from_s, within_s=10)
    trial.lights({side: [begun_s, answer.in_s if answer else clock_from_s + 10]})
    if not answer:
        trial.ends(clock_from_s + 10 + 2)
        return "no answer"
    if answer.port != side:
        trial.ends(answer.in_s + 1 + 2)
        return "wrong"
    trial.ends(trial.paid(side, answer.in_s, {1: 80, 2: 50}[stage]) + 2, paid=True)
    return "paid" if answer is first else "corrected"


@pytest.mark.parametrize(("stage", "error"), [(1, "corrected"), (2, "wrong")])
def test_brighter_side_scores_the_first_poke(tmp_path, stage, error):
    settings = {"stage": str(stage), "stop.water": "200 mL"}
    played = play(tmp_path, "brighter_side", "explorer", 2000 if stage == 1 else 300, settings)
    outcomes = {brighter_trial(trial, stage) for trial in trials_of(played)}
    assert outcomes == {"paid", error, "no answer"}
    assert set(played.trials.hard) == {0, 1}


def test_brighter_side_moves_on_after_two_good_sessions_running(tmp_path):
    carried, stages = {}, []
    days = [(100, 1), (99, 1), (100, 1), (100, 0.7), (100, 1), (100, 1), (5, 0.5)]
    for day, (trials, accuracy) in enumerate(days):
        played = play(
            tmp_path / str(day), "brighter_side", "expert", trials, carried, accuracy=accuracy
        )
        carried = played.carried
        stages.append(int(float(carried["stage"])))
    assert stages == [1, 1, 1, 1, 1, 2, 2]
