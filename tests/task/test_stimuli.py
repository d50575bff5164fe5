"""Counted clicks, sweeps, clouds, modulation and running wheels, from protocol to samples."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

import rig
from rig.devices.sound.calibration import Reading, SpeakerCalibration
from rig.devices.sound.levels import Scale
from rig.devices.sound.synthesis import synthesise
from rig.sim.animals.script import ScriptFile
from rig.sim.simulate import with_script
from rig.task.check import load_task
from rig.task.trial_sequence import TrialSequence
from tests.task.bench import Watched, only_problem, task_of

PAGE = (Path(__file__).parents[2] / "docs" / "protocol-devices.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r'^```yaml title="(.*?)"\n(.*?)^```', PAGE, re.M | re.S))
RATE = 96_000
PLAYING = "sounds:\n  s: %s\nstates:\n  a: {play: s, on: {spout.in: end}}\n"
# A full-scale sine gives 100 dB at 4 kHz, and 6 dB less for each octave above.
READINGS = (Reading("both", 4000, 0.1, 80), Reading("both", 16_000, 0.1, 68))
SLOPING = SpeakerCalibration(1, "2026-01-01", "someone", {}, READINGS)


def samples(entry, calibration=None, seed=1):
    task = task_of(PLAYING % entry, box=FILES["bench.yaml"])
    sound = task.sounds["s"].sound(TrialSequence(task, seed).draw(1))
    return synthesise(sound, Scale(RATE, calibration)).frames / 32767


def pitch_hz(wave):
    return np.abs(np.fft.rfft(wave[:, 0], RATE)).argmax()


def sine_db(wave):
    return 10 * math.log10(2 * np.mean(wave**2))


def run(name, turns, until_s, folder):
    for each, text in FILES.items():
        (folder / each).write_text(text, encoding="utf-8")
    script = ScriptFile.model_validate({"turns": turns, "until": f"{until_s} s"})
    return Watched(with_script(load_task(str(folder / name)), script, 1, None), folder / "session")


def test_the_side_that_was_really_played_more_clicks_is_the_one_that_pays(tmp_path):
    turns = [{"at": f"{1.5 + 3.5 * n} s", "by": "45 deg"} for n in range(12)]
    trials = run("evidence.yaml", turns, 43, tmp_path).trials.dropna(subset="correct")
    clicks = rig.load(tmp_path / "session").clicks
    assert len(trials) >= 10 and set(trials.correct) == {0, 1}
    for trial in trials.itertuples():
        sides = list(clicks[clicks.trial == trial.trial].side)
        left, right = sides.count("left"), sides.count("right")
        assert (left, right) == (trial.n_left, trial.n_right)
        assert left == right or trial.correct == (right > left)


@pytest.mark.parametrize("regular", ["true", "false"])
def test_counted_clicks_never_touch_however_crowded(regular):
    entry = "{clicks: {left_count: 250, right_count: 3, regular: %s}, duration: 0.1 s}" % regular  # noqa: UP031
    for seed in range(5):
        rises = np.diff(samples(entry, seed=seed), axis=0, prepend=0) > 0
        assert list(rises.sum(axis=0)) == [250, 3]


def test_a_sweep_takes_equal_times_for_equal_octaves_and_holds_its_level():
    wave = samples("{sweep: [4 kHz, 16 kHz], duration: 2 s, level: 70 dB}", SLOPING)
    for octaves in (0.25, 1, 1.75):
        piece = wave[round(octaves * RATE) - 480 :][:960]
        assert pitch_hz(piece) == pytest.approx(4000 * 2**octaves, rel=0.002)
        assert 100 - 6 * octaves + sine_db(piece) == pytest.approx(70, abs=0.1)


def test_a_cloud_plays_its_tones_in_turn_and_each_at_the_level():
    cloud = "{cloud: {tones: [4 kHz, 16 kHz, 4 kHz], rate: 10 Hz, each: 50 ms}, level: 70 dB}"
    wave = samples(cloud, SLOPING)
    assert len(wave) == 0.25 * RATE and not wave[4800:9600].any()
    for n, (hz, full_db) in enumerate([(4000, 100), (16_000, 88), (4000, 100)]):
        piece = wave[9600 * n + 480 :][:3840]
        assert (pitch_hz(piece), full_db + sine_db(piece)) == pytest.approx((hz, 70), abs=0.05)


def test_overlapping_tones_together_reach_the_peak_and_no_more():
    tones = ", ".join(["4 kHz"] * 6)
    wave = samples(f"{{cloud: {{tones: [{tones}], rate: 100 Hz, each: 30 ms}}, level: 100 %}}")
    assert (wave.min(), wave.max()) == pytest.approx((-1, 1), abs=1e-3)
    assert np.abs(np.diff(wave[:, 0])).max() < 0.27  # a wrapped sample would jump by 2


def test_modulation_has_its_rate_and_depth_and_keeps_the_level():
    entry = "{tone: 4 kHz, duration: 1 s, level: 70 dB, ramp: 0 s, modulation: {rate: 8 Hz, depth: 50 %}}"  # noqa: E501
    wave = samples(entry, SLOPING)
    spectrum = np.abs(np.fft.rfft(wave[:, 0]))
    assert spectrum[[3992, 4008]] / spectrum[4000] == pytest.approx([0.25, 0.25], abs=1e-3)
    assert 100 + sine_db(wave) == pytest.approx(70, abs=0.02)


def test_a_run_is_measured_in_centimetres(tmp_path):
    turns = [{"at": "1 s", "by": "5000 deg", "for": "10 s"}]
    done = run("running_wheel.yaml", turns, 14, tmp_path)
    angle_deg = done.trials.distance_mm[0] / 470 * 360
    assert done.entered("arrived")[0] == pytest.approx(1 + angle_deg / 500, abs=0.01)
    assert done.entered("paid")[0] == pytest.approx(11.1, abs=0.02)


@pytest.mark.parametrize(
    ("entry", "hint"),
    [
        ("{sweep: 5 kHz, duration: 1 s}", "such as [5 kHz, 15 kHz]"),
        ("{sweep: [5 kHz, 5 kHz], duration: 1 s}", "two different frequencies"),
        ("{sweep: [0 Hz, 5 kHz], duration: 1 s}", "must be above 0"),
        ("{sweep: [5 kHz, 60 kHz], duration: 1 s}", "half the player's rate"),
        ("{cloud: {tones: [5 kHz], rate: 0 Hz, each: 1 s}}", "a rate above 0"),
        ("{cloud: {tones: [], rate: 1 Hz, each: 1 s}}", "at least one tone"),
        ("{cloud: {tones: [5 kHz], rate: 1 Hz, each: 1 s}, duration: 1 s}", "takes no duration"),
        ("{cloud: {tones: [5 kHz], rate: 1 Hz, each: 1 ms}, ramp: 5 ms}", "do not fit"),
        ("{clicks: {left: 5 Hz, right_count: 3}, duration: 1 s}", "rates or counts"),
        ("{clicks: {left_count: 2.5}, duration: 1 s}", "a whole number"),
        ("{clicks: {left_count: 900}, duration: 0.1 s}", "run together"),
        ("{clicks: {left_count: 3}, duration: 1 s, modulation: {rate: 4 Hz}}", "no modulation"),
        ("{noise: white, duration: 1 s, modulation: {rate: 4 Hz, depth: 50}}", "at most 1"),
        ("{noise: white, duration: 1 s, modulation: {rate: 0 Hz}}", "a rate above 0"),
    ],
)
def test_a_mistake_in_a_sound_is_named_at_its_line(entry, hint):
    line, message = only_problem(PLAYING % entry, box=FILES["bench.yaml"])
    assert line == 2 and hint in message


def test_a_box_that_lacks_a_speaker_or_a_line_is_told_once_what_to_add():
    bare = "format: 1\nports: {spout: 1}\n"
    two = PLAYING % "{tone: 1 kHz, duration: 1 s}\n  t: {tone: 2 kHz, duration: 1 s}"
    assert "speaker: {hifi:" in only_problem(two, box=bare)[1]
    marking = "states:\n  a: {output: marker, on: {spout.in: end}}"
    assert "outputs: {marker: BNC1}" in only_problem(marking, box=bare)[1]


def test_a_run_beyond_the_wheels_reach_is_told_the_way_round():
    text = "states:\n  a: {zero: wheel, on: {wheel.past(4000 deg): end}}"
    assert "several states" in only_problem(text, box=FILES["bench.yaml"])[1]
