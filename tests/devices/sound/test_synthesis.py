import math
import subprocess
import sys
import zlib
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from rig.devices.needs import TrialNeeds
from rig.devices.sound.calibration import Reading, SpeakerCalibration
from rig.devices.sound.description import (
    Clicks,
    Noise,
    Series,
    Silence,
    Sound,
    Steady,
    Tones,
    seed_for,
    sound_file,
)
from rig.devices.sound.hifi import HiFi
from rig.devices.sound.levels import Scale
from rig.devices.sound.synthesis import synthesise
from rig.errors import InputError

RATE = 48_000
# A speaker that gives 100 dB for a full-scale sine at any frequency, on either side or both.
FLAT = SpeakerCalibration(
    1,
    "2026-01-01",
    "someone",
    {},
    tuple(
        Reading(side, hz, 0.1, 80 if hz else 80 + 10 * math.log10(2 / 3))
        for side in ("both", "left", "right")
        for hz in (500, 20_000, None)
    ),
)


def sound(source, duration_s=1.0, **more):
    return Sound(name="s", source=source, duration_s=duration_s, **more)


def frames(each, calibration=None, background=None):
    return synthesise(each, Scale(RATE, calibration, 5), background).frames


def heard_db(samples):
    return 100 + 10 * math.log10(2 * np.mean((samples / 32767) ** 2))


def test_a_tone_is_a_sine_to_the_last_bit():
    made = frames(sound(Tones((4321.5,)), 3, amplitude=1, ramp_s=0))[:, 0]
    exact = 32767 * np.sin(2 * np.pi * 4321.5 * np.arange(3 * RATE) / RATE)
    assert np.abs(made - exact).max() < 0.51


def test_a_ramp_is_a_raised_cosine_at_each_end():
    made = frames(sound(Steady(), 0.1, volts=5, output="laser", ramp_s=0.01))[:, 0]
    assert (made[0], made[-1]) == (0, 0)
    assert made[240] == made[-241] == pytest.approx(32767 / 2, abs=1)
    assert (made[480:-480] == 32767).all()


@pytest.mark.parametrize(
    "source", [Tones((5000,)), Tones((1000, 1200, 7000)), Noise(), Noise((2000, 8000))]
)
def test_a_level_in_db_is_what_a_meter_would_read(source):
    assert heard_db(frames(sound(source, level_db=70), FLAT)) == pytest.approx(70, abs=0.1)


def test_each_tone_of_a_chord_is_corrected_for_the_speaker():
    sloping = (Reading("both", 1000, 0.1, 80), Reading("both", 4000, 0.01, 48))
    chord = sound(Tones((1000, 2000, 4000)), level_db=60, ramp_s=0)
    made = frames(chord, SpeakerCalibration(1, "", "", {}, sloping))[:, 0]
    spectrum = 20 * np.log10(np.abs(np.fft.rfft(made))[[1000, 2000, 4000]])
    assert np.diff(spectrum) == pytest.approx([6, 6], abs=0.02)


def test_a_band_of_noise_stays_in_its_band():
    power = np.abs(np.fft.rfft(frames(sound(Noise((2000, 8000))))[:, 0])) ** 2
    assert power[1990:8010].sum() / power.sum() > 0.999


def test_a_side_leaves_the_other_silent():
    made = frames(sound(Noise(), side="right"))
    assert not made[:, 0].any()
    assert np.array_equal(made[:, 1], frames(sound(Noise()))[:, 0])


def test_the_click_times_are_where_the_clicks_are():
    made = synthesise(sound(Clicks(30, 70), 5, seed=3), Scale(RATE))
    for ear, times_s in enumerate((made.left_clicks_s, made.right_clicks_s)):
        expected = np.zeros(5 * RATE, int)
        for time_s in times_s:
            expected[round(time_s * RATE) :][:10] = 3277
        assert np.array_equal(made.frames[:, ear], expected)


def test_random_clicks_are_poisson_and_differ_between_ears_and_trials():
    trains = [
        synthesise(sound(Clicks(40, 40), seed=seed_for(1, "s", trial)), Scale(RATE))
        for trial in range(400)
    ]
    left, right = np.array([[len(t.left_clicks_s), len(t.right_clicks_s)] for t in trains]).T
    assert left.mean() == pytest.approx(40, abs=1)
    assert left.var() == pytest.approx(40, rel=0.2)
    assert abs(np.corrcoef(left, right)[0, 1]) < 0.15
    assert stats.kstest([t for each in trains for t in each.left_clicks_s], "uniform").pvalue > 0.01
    assert len({each.left_clicks_s for each in trains}) == 400


def test_regular_clicks_are_evenly_spaced_from_the_start():
    made = synthesise(sound(Clicks(4, 0, regular=True)), Scale(RATE))
    assert (made.left_clicks_s, made.right_clicks_s) == ((0, 0.25, 0.5, 0.75), ())


def test_a_series_passes_its_level_and_side_to_parts_that_have_none():
    note, gap = sound(Tones((1000,)), 0.1), sound(Silence(), 0.05)
    clicks = sound(Clicks(10, 10, regular=True), 0.2, amplitude=1)
    whole = sound(Series((note, gap, clicks)), None, amplitude=0.5, side="left")
    made = synthesise(whole, Scale(RATE))
    assert [np.abs(each).max() for each in np.split(made.frames, [4800, 7200])] == [16384, 0, 32767]
    assert (made.left_clicks_s, made.right_clicks_s) == ((0.15, 0.25), ())
    assert not made.frames[:, 1].any()


def test_laser_pulses_keep_their_rate_and_width():
    made = frames(sound(Steady(), 2, volts=2.5, output="laser", pulse_hz=7, pulse_s=0.005))[:, 0]
    rises = np.flatnonzero(np.diff(made, prepend=0) > 0)
    assert rises.tolist() == [round(k * RATE / 7) for k in range(14)]
    assert (set(made), np.count_nonzero(made)) == ({0, 16384}, 14 * 240)


def test_a_tone_on_an_output_never_goes_below_zero():
    made = frames(sound(Tones((40,)), volts=5, output="laser"))
    assert (made[0, 0], made.min(), made.max()) == (0, 0, 32767)


def test_a_background_goes_on_beneath_a_sound():
    background = sound(Noise(), None, level_db=50, background=True)
    made = frames(sound(Silence(), 6), FLAT, background)
    assert heard_db(made[-RATE:]) == pytest.approx(50, abs=0.1)


def test_a_seed_gives_the_same_samples_in_every_release():
    seed = seed_for(1, "cue", 7)
    digests = [zlib.crc32(frames(sound(each, seed=seed))) for each in (Noise(), Clicks(20, 80))]
    assert digests == [3972674679, 4070528390]


@pytest.mark.parametrize(
    ("rate", "subtype"), [(48_000, "PCM_16"), (44_100, "PCM_24"), (96_000, "FLOAT")]
)
def test_a_file_keeps_its_pitch_and_gets_its_level(tmp_path, rate, subtype):
    path = tmp_path / "call.wav"
    soundfile.write(path, 0.3 * np.sin(2 * np.pi * 3000 * np.arange(rate) / rate), rate, subtype)
    made = frames(sound(sound_file(path), None, level_db=70), FLAT)[:, 0]
    assert (len(made), np.abs(np.fft.rfft(made)).argmax()) == (RATE, 3000)
    assert heard_db(made) == pytest.approx(70, abs=0.05)


def test_a_file_that_changes_after_the_check_is_not_played(tmp_path):
    soundfile.write(path := tmp_path / "call.wav", np.full(100, 0.5), RATE)
    checked = sound(sound_file(path), None)
    soundfile.write(path, np.full(100, 0.25), RATE)
    with pytest.raises(InputError, match="has changed"):
        frames(checked)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "cannot read"),
        (b"not a sound", "not a WAV file"),
        (np.zeros(0), "holds no sound"),
        (np.zeros(10), "holds no sound"),
        (np.ones((10, 3)), "3 channels"),
        (np.array([0.5, math.nan]), "not numbers"),
    ],
)
def test_an_unusable_file_is_named_with_its_fault(tmp_path, content, words):
    path = tmp_path / "call.wav"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        soundfile.write(path, content, RATE, "FLOAT")
    with pytest.raises(InputError, match=words):
        sound_file(path)


times = st.sampled_from([None, -1, 0, 1e-6, 2.1e-5, 5e-5, 0.001, 0.0123, 0.05])
rates = st.sampled_from([-5, 0, 1e-9, 3, 333.3, 2400, 23_999, 24_000])
simple_sounds = st.builds(
    Sound,
    name=st.just("s"),
    source=st.one_of(
        st.builds(Tones, st.lists(rates, max_size=3).map(tuple)),
        st.builds(Noise, st.none() | st.tuples(rates, rates)),
        st.builds(Clicks, rates, rates, st.booleans()),
        st.just(Silence()),
    ),
    duration_s=times | st.just(0.02),
    ramp_s=st.none() | times,
    side=st.sampled_from(["both", "left"]),
    amplitude=st.sampled_from([None, None, 0, 0.7]),
    level_db=st.sampled_from([None, None, None, 60, 105, 1e9]),
    pulse_hz=st.none() | rates,
)


@pytest.mark.slow
@settings(max_examples=400, derandomize=True, deadline=None)
@given(simple_sounds, st.booleans())
def test_whatever_passes_the_check_can_be_made_and_does_not_overflow(each, twice):
    each = sound(Series((each, each)), None) if twice else each
    player = HiFi(module=1, rate="48 kHz")
    background = replace(sound(Noise(), None, amplitude=0.3, background=True), name="hiss")
    if not list(player.problems(TrialNeeds(sounds=(each, background)))):
        mixed = synthesise(each, player.scale, background).frames.astype(int)
        assert len(mixed) == each.frames(RATE) > 0
        assert np.abs(mixed - synthesise(each, player.scale).frames).max() <= 0.3 * 32767


def test_checking_a_sound_loads_no_numpy():
    code = (
        "import sys, rig.devices.sound.hifi, rig.devices.sound.wave_player, "
        "rig.devices.sound.sound_card; assert 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
