from dataclasses import replace

import msgspec
import numpy as np
import pytest
import soundfile
from pydantic import ValidationError

from rig.devices.needs import Actions, TrialNeeds
from rig.devices.sound.calibration import Reading, SpeakerCalibration, calibration_path
from rig.devices.sound.description import Clicks, Noise, Series, Sound, Steady, Tones, sound_file
from rig.devices.sound.hifi import HiFi
from rig.devices.sound.sound_card import SoundCard
from rig.devices.sound.wave_player import WavePlayer

HIFI = HiFi(module=1, serial_number="1")
WAVES = WavePlayer(module=1, left=1, outputs={"laser": 3})
READINGS = (
    Reading("both", 2000, 0.1, 70),
    Reading("both", 8000, 0.1, 60),
    Reading("both", None, 0.1, 65),
)
CALIBRATION = SpeakerCalibration(1, "2026-01-01", "someone", HIFI.loudness_settings(), READINGS)
MEASURED = HIFI.calibrated(CALIBRATION)


def sound(source=Tones((4000,)), duration_s=0.5, **more):  # noqa: B008
    return Sound(**{"name": "cue", "source": source, "duration_s": duration_s, **more})


def problems(player, *sounds):
    return "\n".join(player.problems(TrialNeeds(sounds=sounds)))


@pytest.mark.parametrize(
    ("player", "each", "words"),
    [
        (HIFI, sound(duration_s=None), "needs a duration"),
        (HIFI, sound(duration_s=0), "not from one sample"),
        (HIFI, sound(Tones((48_000,))), "below 48000 Hz"),
        (HIFI, sound(ramp_s=0.3), "do not fit"),
        (HIFI, sound(pulse_hz=10, pulse_s=0.2), "its period of 0.1 s"),
        (HIFI, sound(Clicks(-1, 5)), "cannot be negative"),
        (HIFI, sound(Noise((8000, 2000))), "lower to a higher"),
        (HIFI, sound(Series(()), None), "from 1 to"),
        (HIFI, sound(amplitude=1.01), "would clip"),
        (HIFI, sound(amplitude=0.1, level_db=60), "only one of"),
        (HIFI, sound(volts=1), "only a WavePlayer"),
        (HIFI, sound(Steady()), "could burn a speaker"),
        (HIFI, sound(duration_s=30.1), "holds 30 s of mono"),
        (HIFI, sound(duration_s=15.1, side="left"), "holds 15 s of stereo"),
        (MEASURED, sound(level_db=85.1), "85.1 dB would clip; the most is 85 dB"),
        (MEASURED, sound(level_db=10), "too faint"),
        (MEASURED, sound(Tones((9000,)), level_db=60), "only from 2000 to 8000 Hz"),
        (MEASURED, sound(Noise((1000, 4000)), level_db=60), "not at 1000 Hz"),
        (MEASURED, sound(Clicks(5, 5), level_db=60), "no readings for side 'left'"),
        (WAVES, sound(Steady(), output="laser", volts=6), "6 V would clip; the most is 5 V"),
        (WAVES, sound(Steady(), output="lazer", volts=1), "did you mean 'laser'"),
        (WAVES, sound(Steady(), output="laser"), "needs volts"),
        (WAVES, sound(Steady(), output="laser", volts=-1), "cannot be negative"),
        (WAVES, sound(side="right"), "only one speaker"),
        (WAVES, sound(duration_s=21), "holds 20 s"),
        (WAVES, sound(Noise(), None, background=True), "cannot play a background"),
        (SoundCard(), sound(duration_s=121), "limit is 120 s"),
    ],
)
def test_an_impossible_sound_is_refused_with_its_cause(player, each, words):
    assert problems(player, each).startswith("sound 'cue': ")
    assert words in problems(player, each)


def test_the_loudest_level_that_is_offered_passes():
    assert not problems(MEASURED, sound(level_db=85))


def test_a_background_takes_up_headroom():
    hiss = sound(Noise(), None, name="hiss", amplitude=0.5, background=True)
    assert "the most over the background is 78.9 dB" in problems(MEASURED, sound(level_db=80), hiss)


def test_a_sound_that_varies_takes_two_slots():
    sounds = [sound(name=f"s{i}", each_trial=True) for i in range(9)]
    assert not problems(HIFI, *sounds, sound())
    assert "need 20 places" in problems(HIFI, *sounds, sound(each_trial=True))


def test_an_ultrasonic_file_is_not_silently_lost_at_a_low_rate(tmp_path):
    soundfile.write(path := tmp_path / "call.wav", np.sin(np.arange(25_000) * 1.76), 250_000)
    call = sound(sound_file(path), None)
    assert "too high to be played at 96000 Hz" in problems(HIFI, call)
    assert not problems(HiFi(module=1, rate="192 kHz"), call)


def test_a_play_is_never_preceded_by_a_stop_on_a_hifi():
    needs = TrialNeeds(sounds=(sound(),))
    assert HIFI.line_bytes(Actions(play="cue", stop=True), needs) == b"P\1"


def test_a_calibration_holds_only_for_the_settings_that_it_was_measured_with(tmp_path):
    needs, box = TrialNeeds(sounds=(sound(level_db=60),)), tmp_path / "box1.yaml"

    def refusal(player):
        return "".join(map(str, player.located(box, "speaker").real_problems(needs)))

    assert "the speaker has no calibration" in refusal(HIFI)
    path = calibration_path(box, "speaker")
    path.parent.mkdir()
    path.write_bytes(msgspec.json.encode(CALIBRATION))
    assert not refusal(HIFI)
    assert "serial_number 1, which is now 2" in refusal(HiFi(module=1, serial_number="2"))
    path.write_bytes(msgspec.json.encode(CALIBRATION).replace(b'"format":1', b'"format":2'))
    assert "cannot be read" in refusal(HIFI)
    assert not list(HIFI.real_problems(replace(needs, sounds=(sound(amplitude=0.1),))))


@pytest.mark.parametrize("typed", ["±10 V", "+/-10V", "-10V:10V", "−10 to +10 v"])
def test_a_range_can_be_typed_in_the_usual_ways(typed):
    assert WavePlayer(module=1, left=1, range=typed).range == "-10 to 10 V"


@pytest.mark.parametrize(
    ("kind", "settings", "words"),
    [
        (HiFi, {"rate": "50 kHz"}, "44.1 kHz"),
        (WavePlayer, {}, "what its channels drive"),
        (WavePlayer, {"left": 1, "right": 1}, "same channel"),
        (WavePlayer, {"left": 5}, "up to 30 kHz"),
        (WavePlayer, {"left": 1, "range": "0-5 V"}, "goes below 0"),
    ],
)
def test_impossible_settings_are_refused(kind, settings, words):
    with pytest.raises(ValidationError, match=words):
        kind(module=1, **settings)
