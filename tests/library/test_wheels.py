"""Tasks with a wheel, held against their published descriptions."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest

from tests.library.support import (
    TRIALS,
    all_near,
    by_chance,
    by_trial,
    has_mean,
    play,
    samples_of,
)

pytestmark = pytest.mark.slow

ONE_COUNT_DEG = 360 / 4096
IBL_MM_PER_DEG = 31 * np.pi / 180
IBL_LEVELS = [
    {1, 0.5},
    {1, 0.5, 0.25},
    {1, 0.5, 0.25, 0.125},
    {1, 0.5, 0.25, 0.125, 0.0625},
    {1, 0.5, 0.25, 0.125, 0.0625, 0},
    {1, 0.25, 0.125, 0.0625, 0},
]


class Wheel:
    """The saved trace of a session's wheel."""

    def __init__(self, played):
        trace = played.session.streams["wheel"]
        self.times_s = np.r_[-np.inf, trace.time_s]
        self.angles_deg = np.r_[0, trace.position_deg]

    def _rows(self, times_s):
        return np.searchsorted(self.times_s, np.asarray(times_s), "right") - 1

    def turned_deg(self, from_s, to_s):
        return self.angles_deg[self._rows(to_s)] - self.angles_deg[self._rows(from_s)]

    def range_deg(self, from_s, to_s):
        spans = zip(self._rows(from_s), self._rows(to_s), strict=True)
        return np.array([np.ptp(self.angles_deg[first : last + 1]) for first, last in spans])


def test_click_wheel_pays_a_turn_to_the_ear_with_more_clicks(tmp_path):
    # The description gives the clicks no length. Short ones keep 2,000 waveforms small.
    played = play(tmp_path, "click_wheel", "explorer", settings={"click_time": "0.1 s"})
    trials, wheel, sounds = played.trials, Wheel(played), played.session.sounds
    cue_s = by_trial(sounds[sounds.sound == "clicks"]).time_s
    assert len(cue_s) == TRIALS
    assert all_near((cue_s - trials.start_s).min(), 1, 0.002)
    assert wheel.range_deg(cue_s - 1, cue_s).max() < 2 * 3

    ears = pd.crosstab(played.session.clicks.trial, played.session.clicks.side)
    ears = ears.reindex(trials.index, fill_value=0)
    assert has_mean(ears.left + ears.right, 100 * 0.1)
    assert (ears.left + ears.right).var() == pytest.approx(10, rel=0.15)  # as Poisson's is
    balance = trials.left_rate_hz / 100
    for quarter in range(4):
        among = balance.between(quarter / 4, (quarter + 1) / 4)
        assert by_chance(among, 0.25)
        assert has_mean(ears.left[among], 10 * (quarter + 0.5) / 4)
    assert len({sound.samples for *_, sound in played.heard}) > 0.99 * TRIALS

    goal_deg = (balance > 0.5).map({True: -40, False: 40})
    water, heard = by_trial(played.water("Valve1")), played.sounds()
    noise = by_trial(heard[heard.is_noise & (heard.for_s > 1) & (heard.on_s > 0.5)])
    for answer, way in ((water, 1), (noise, -1)):
        turned_deg = wheel.turned_deg(cue_s[answer.index], answer.on_s)
        assert all_near(turned_deg, way * goal_deg[answer.index], 3 * ONE_COUNT_DEG)
        assert (answer.on_s - cue_s[answer.index]).max() < 5.001
    assert all_near(water.volume_ul, 3, 0.02)
    assert all_near(noise.for_s, 3)
    assert all_near(trials.end_s[noise.index] - noise.on_s, 3, 0.001)
    silent = trials.index.difference(water.index).difference(noise.index)
    assert all_near((trials.end_s - cue_s)[silent], 5 + 3, 0.001)
    assert set(sounds.sound[sounds.trial.isin(silent)]) == {"clicks"}

    chime = next(sound for at_s, _, sound in played.heard if at_s >= water.on_s.iloc[0] - 0.001)
    notes = np.array_split(samples_of(chime)[:, 0], 3)
    low, middle, high = (np.abs(np.fft.rfft(note)).argmax() for note in notes)
    assert low < middle < high


def test_click_wheel_has_a_steady_quiet_noise_and_the_expert_earns(tmp_path):
    sounding = []

    def listen(simulation):
        for time_s in np.arange(2, 40, 0.25):
            simulation.link.at(time_s, lambda: sounding.append(simulation.world.left_on()))

    played = play(tmp_path, "click_wheel", trials=20, before=listen)
    assert len(played.water("Valve1")) >= 15
    assert {"speaker" in each for each in sounding} == {True}


def gabors(played, gain):
    """Each IBL trial as the screen, the valve and the wheel had it, once its rules are checked."""
    trials, wheel, told = played.trials, Wheel(played), played.session.messages
    shown = told[told.what != "visible"].pivot(index="trial", columns="what", values="number")
    visible = told[told.what == "visible"]
    on_s, off_s = (by_trial(visible[visible.number == flag]).time_s for flag in (1, 0))
    assert set(shown.azimuth) == {-35, 35}
    assert set(shown.gain) == {gain}
    assert all_near(trials.end_s - off_s, 1, 0.01)

    shown["still_s"] = on_s - trials.start_s
    assert shown.still_s.min() >= 0.4
    assert wheel.range_deg(on_s - 0.4, on_s).max() < 2 * 2
    heard = played.sounds()
    assert all_near(heard.on_s[~heard.is_noise], on_s, 0.02)

    water, noise = by_trial(played.water("Valve1")), by_trial(heard[heard.is_noise])
    assert sorted([*water.index, *noise.index]) == list(trials.index)
    assert all_near(noise.for_s, 0.5)
    assert all_near(off_s[noise.index] - noise.on_s, 2, 0.02)
    assert all_near(off_s[water.index] - water.off_s, 1, 0.01)

    answer_s = water.on_s.reindex(trials.index).fillna(off_s - 2)
    moved = wheel.turned_deg(on_s, answer_s) * IBL_MM_PER_DEG * gain
    shown["volume_ul"] = water.volume_ul
    shown["paid"] = shown.volume_ul.notna()
    shown["answered"] = (answer_s - on_s) < 59.99
    shown["rightward"] = moved > 0
    assert (answer_s - on_s).max() < 60.01
    assert all_near((shown.azimuth + moved)[shown.paid], 0, 2)
    assert all_near((shown.azimuth + moved)[shown.answered & ~shown.paid].abs(), 70, 2)
    return shown


def test_ibl_biased_has_an_even_block_and_then_sides_that_take_turns(tmp_path):
    played = play(tmp_path, "ibl_biased", "explorer")
    shown, trials = gabors(played, gain=4), played.trials
    assert not shown.answered.all()
    assert all_near(shown.volume_ul.dropna(), 1.5, 0.02)
    assert set(shown.contrast) == {1, 0.25, 0.125, 0.0625, 0}
    assert by_chance(shown.contrast == 0, 0.2)
    assert by_chance(shown.still_s < 0.55, np.expm1(-0.15 / 0.35) / np.expm1(-0.3 / 0.35))
    assert all_near(trials.still_time_s.max(), 0.7, 0.005)

    blocks = trials.p_left.groupby((trials.p_left.diff() != 0).cumsum())
    chances, lengths = list(blocks.first()), list(blocks.size())
    assert (chances[0], lengths[0]) == (0.5, 90)
    assert set(chances[1:]) == {0.8, 0.2}
    assert 20 <= min(lengths[1:-1]) < 28
    assert 80 < max(lengths[1:-1]) <= 100
    assert has_mean(lengths[1:-1], 20 + 60 - 80 / np.expm1(80 / 60))
    for chance in (0.5, 0.8, 0.2):
        assert by_chance(shown.azimuth[trials.p_left == chance] < 0, chance)


def test_ibl_biased_starts_on_either_side_and_the_expert_earns(tmp_path):
    sessions = [play(tmp_path / f"{n}", "ibl_biased", trials=91, seed=n) for n in range(4)]
    assert {played.trials.p_left[91] for played in sessions} == {0.8, 0.2}
    assert min(len(played.water("Valve1")) for played in sessions) > 70


def levels_earned(shown, level=0):
    """The level of each trial, by the description's rules."""
    results, at_level = defaultdict(list), 0

    def passes(*contrasts):
        latest = [results[each, side][-50:] for each in contrasts for side in (-35, 35)]
        return all(len(paid) == 50 and sum(paid) > 40 for paid in latest)

    for trial in shown.itertuples():
        yield level
        results[trial.contrast, trial.azimuth].append(trial.paid)
        at_level += 1
        if [passes(1, 0.5), passes(0.25), *[at_level == 200] * 3, False][level]:
            level, at_level = level + 1, 0


def test_ibl_training_adds_contrasts_as_they_are_earned_and_repeats_easy_errors(tmp_path):
    played = play(tmp_path, "ibl_training", accuracy=0.85)
    shown = gabors(played, gain=8)
    assert all_near(shown.volume_ul.dropna(), 3, 0.02)
    shown["level"] = list(levels_earned(shown))
    assert list(played.trials.level - 1) == list(shown.level)

    repeats = (shown.answered & ~shown.paid & (shown.contrast >= 0.5)).shift(fill_value=False)
    assert list(shown.contrast[repeats]) == list(shown.contrast.shift()[repeats])
    assert list(played.trials["repeat"] == 1) == list(repeats)
    assert list(shown[~repeats].groupby("level").contrast.agg(set)) == IBL_LEVELS
    assert by_chance(shown.azimuth[~repeats] < 0, 0.5)


def test_ibl_training_gives_repeats_mostly_on_the_side_that_is_neglected(tmp_path):
    def always_rightward(senses):
        while True:
            yield 0.8, False
            senses.turn(10, 0.1)

    shown = gabors(play(tmp_path, "ibl_training", always_rightward, trials=300), gain=8)
    assert shown.rightward.all()
    repeats = ~shown.paid.shift(fill_value=True)
    assert by_chance(shown.azimuth[repeats] > 0, 0.841)  # within one SD above, or anywhere below


@pytest.mark.parametrize(
    ("trials", "weight", "reward_ul", "gain_next", "reward_next_ul"),
    [
        (199, "10 g", 2.5, 8, 2.5),
        (200, "10 g", 2.5, 4, 2.5),
        (201, "10 g", 2.5, 4, 2.4),
        (201, "5 g", 1.5, 4, 1.5),
        (20, "1.3 g", 2.5, 8, 2.6),  # 50 uL is earned, and 52 uL is due
        (20, "1.2 g", 2.5, 8, 2.5),
        (20, "25 g", 3, 8, 3),
    ],
)
def test_ibl_training_sets_tomorrows_gain_and_reward(
    trials, weight, reward_ul, gain_next, reward_next_ul, tmp_path
):
    settings = {"subject.weight": weight, "reward": f"{reward_ul} uL"}
    played = play(tmp_path, "ibl_training", trials=trials, settings=settings, accuracy=1.0)
    carried = played.session.info["carried"]
    assert (carried["gain"], carried["reward"]) == (f"{gain_next}", f"{reward_next_ul} µL")


def test_ibl_training_goes_on_tomorrow_from_where_it_ended(tmp_path):
    settings = {"first_level": "4", "subject.weight": "10 g"}
    today = play(tmp_path / "today", "ibl_training", trials=210, settings=settings)
    carried = today.session.info["carried"]
    shown = gabors(play(tmp_path / "tomorrow", "ibl_training", trials=80, settings=carried), gain=4)
    assert set(shown.contrast) == IBL_LEVELS[4]
    assert all_near(shown.volume_ul.dropna(), 2.9, 0.02)
