import struct
import zlib

import numpy as np
import pytest
import soundfile

import rig
from rig.devices.records import SoundMadeRecord, SoundPlayedRecord
from rig.session.commands import StopCommand
from rig.session.runner import resume_session
from rig.sim.modules.hifi import HiFiTwin
from rig.sim.modules.wave_player import WavePlayerTwin
from tests.devices.sound.sessions import (
    CLICK_TASK,
    HIFI,
    SOUND_CARD,
    WAVE_PLAYER,
    click_samples,
    plays_of,
    quick_mouse,
    records_of,
    simulation_of,
    task_of,
)

# Each trial is decided at once, and is over long before its sound is.
HASTY = """
format: 1
trial: {pitch: 'uniform(2 kHz, 9 kHz)'}
sounds:
  cue: {tone: pitch, duration: 2 s, side: left}
states:
  before: {after: {0.1 s: cue}}
  cue: {play: cue, after: {0.01 s: end}}
stop: {trials: 6}
"""
OVER_NOISE = """
format: 1
sounds:
  hiss: {noise: white, background: true, level: 1 %}
  cue: {tone: 4 kHz, duration: 10 s}
states:
  cue: {play: cue, after: {1 s: end}}
stop: {trials: 3}
"""


def clicks_made(folder):
    return [each for each in records_of(folder, SoundMadeRecord) if each.sound == "clicks"]


def as_signed(play):
    return (np.frombuffer(play.samples, "<u2") ^ 0x8000).view("<i2")


def assert_all_is_well(simulation, summary):
    assert summary.end.reason == "trials", summary.end.message
    assert not simulation.world.hazards
    assert not simulation.world.left_on()


@pytest.mark.parametrize(("hd", "version"), [(0, 1), (0, 3), (1, 4), (0, 5), (1, 6)])
def test_each_trials_clicks_reach_a_hifi_sample_for_sample_with_no_wait(tmp_path, hd, version):
    twin = HiFiTwin(bool(hd), version, card_us=6000)
    speaker = "{hifi: {module: 1, attenuation: 6 dB}}"
    simulation = simulation_of(task_of(CLICK_TASK % 12, speaker), twin, quick_mouse)
    plays = plays_of(simulation)
    assert_all_is_well(simulation, simulation.run(tmp_path))
    made = clicks_made(tmp_path)
    assert len({each.crc32 for each in made}) == 12
    for record, play in zip(made, plays[::2], strict=True):
        assert np.array_equal(play.sound.frames(), click_samples(record))
        assert (play.played, play.rate_hz, play.attenuation_db) == (96_000, 96_000, 6)
    session = rig.load(tmp_path)
    assert session.trials.waited_ms.max() == 0
    assert len(session.clicks) == sum(len(m.left_clicks_s + m.right_clicks_s) for m in made)
    on_twin_s = np.array([twin.seconds(play.start_us) for play in plays])
    assert np.ptp(on_twin_s - session.sounds.time_s) < 0.0002


@pytest.mark.parametrize(("hardware", "version"), [(1, 5), (1, 6), (2, 6)])
def test_each_trials_clicks_reach_both_speakers_of_a_wave_player(tmp_path, hardware, version):
    twin = WavePlayerTwin(hardware, version)
    simulation = simulation_of(task_of(CLICK_TASK % 6, WAVE_PLAYER), twin, quick_mouse)
    plays = plays_of(simulation)
    assert_all_is_well(simulation, simulation.run(tmp_path))
    for made, left, right in zip(clicks_made(tmp_path), plays[::4], plays[1::4], strict=True):
        assert (left.channel, right.channel, left.period_us) == (1, 2, 20)
        assert (left.start_us, left.played) == (right.start_us, 50_000)
        heard = np.column_stack([as_signed(left), as_signed(right)])
        assert np.array_equal(heard, click_samples(made))


def test_a_virtual_animal_hears_a_sound_card(tmp_path):
    simulation = simulation_of(task_of(CLICK_TASK % 3, SOUND_CARD), animal=quick_mouse)
    plays = plays_of(simulation)
    assert_all_is_well(simulation, simulation.run(tmp_path))
    for made, play in zip(clicks_made(tmp_path), plays[::2], strict=True):
        assert np.array_equal(play.sound.frames(), click_samples(made))


def test_a_seed_decides_the_clicks(tmp_path):
    def clicks(seed, name):
        simulation_of(task_of(CLICK_TASK % 2), None, quick_mouse, seed).run(tmp_path / name)
        return [each.left_clicks_s for each in clicks_made(tmp_path / name)]

    assert clicks(1, "a") == clicks(1, "b") != clicks(2, "c")


@pytest.mark.parametrize("speaker", [HIFI, WAVE_PLAYER])
def test_with_no_interval_the_board_waits_and_no_sound_is_spoilt(tmp_path, speaker):
    simulation = simulation_of(task_of(HASTY, speaker))
    assert_all_is_well(simulation, simulation.run(tmp_path))
    assert rig.load(tmp_path).trials.waited_ms[0] > 50


def test_a_slot_is_not_reloaded_while_an_earlier_trials_sound_plays_on(tmp_path):
    protocol = HASTY.replace("2 kHz, 9 kHz)'", "2 kHz, 9 kHz)', first: trial == 1").replace(
        "{0.1 s: cue}", "{0.1 s: cue if first else end}"
    )
    simulation = simulation_of(task_of(protocol))
    plays = plays_of(simulation)
    assert_all_is_well(simulation, simulation.run(tmp_path))
    assert [(play.played, play.spoiled) for play in plays] == [(192_000, False)]


def test_a_stop_does_not_wait_for_a_load_that_waits_for_a_long_sound(tmp_path):
    simulation = simulation_of(task_of(HASTY.replace("2 s,", "19 s,"), WAVE_PLAYER))
    simulation.link.at(4, lambda: simulation.inbox.post(StopCommand("a test")))
    simulation.run(tmp_path)
    assert simulation.link.now() < 6
    assert not simulation.world.left_on()


def test_a_laser_gets_its_volts_while_a_sound_plays(tmp_path):
    protocol = """
format: 1
sounds:
  cue: {tone: 4 kHz, duration: 0.5 s, level: 1 V}
  light: {steady: 2.5 V, output: laser, duration: 1 s, pulses: {rate: 20 Hz, duration: 5 ms}}
states:
  cue: {play: cue, after: {0.1 s: light}}
  light: {play: light, after: {1.2 s: end}}
stop: {trials: 1}
"""
    simulation = simulation_of(task_of(protocol, WAVE_PLAYER))
    plays = plays_of(simulation)
    assert_all_is_well(simulation, simulation.run(tmp_path))
    assert [(p.channel, p.played) for p in plays] == [(1, 25_000), (2, 25_000), (3, 50_000)]
    tone, _, light = (as_signed(play) / 32768 * 5 for play in plays)
    assert tone.max() == pytest.approx(1, abs=0.005)
    assert (set(light), np.count_nonzero(light)) == ({0, 2.5}, 20 * 250)
    assert rig.load(tmp_path).sounds.duration_s.tolist() == [0.5, 1]


def test_a_background_sounds_until_the_end_and_no_longer(tmp_path):
    simulation = simulation_of(task_of(OVER_NOISE.replace("10 s", "0.1 s")))
    twin, heard = simulation.world.devices["speaker"].twin, []
    twin.on_audio = lambda _, frames: heard.append(frames)
    assert_all_is_well(simulation, simulation.run(tmp_path))
    audio = np.concatenate(heard).astype(float)
    assert len(audio) > 3 * 96_000
    assert audio[-48_000:].std() == pytest.approx(327.67 / 3**0.5, rel=0.02)
    # The tone is alike in both ears, so their difference is the noise alone.
    stretches = np.array_split(audio[:, 0] - audio[:, 1], 60)
    assert [each.std() for each in stretches] == pytest.approx([267.5] * 60, rel=0.1)


def test_clicks_after_a_stop_are_not_in_the_table(tmp_path):
    protocol = """
format: 1
sounds:
  train: {clicks: {left: 10 Hz, regular: true}, duration: 1 s}
states:
  listen: {play: train, after: {0.35 s: hush}}
  hush: {stop: speaker, after: {1 s: end}}
stop: {trials: 1}
"""
    simulation = simulation_of(task_of(protocol))
    plays = plays_of(simulation)
    assert_all_is_well(simulation, simulation.run(tmp_path))
    session = rig.load(tmp_path)
    assert plays[0].played / 96_000 == pytest.approx(0.35, abs=0.001)
    assert session.sounds.duration_s.tolist() == pytest.approx([0.35], abs=0.001)
    assert session.clicks.time_s.tolist() == pytest.approx([0, 0.1, 0.2, 0.3], abs=0.001)


def load_header(frames, looped=0):
    return struct.pack("<cBBBII", b"L", 1, 0, looped, 0, frames)


LEFT_BEHIND = {
    "an abandoned load": load_header(1_000_000) + bytes(1000),
    "half a command": b"S\x80",
    "a loop and a sine": load_header(9000, 1) + b"\1\1" * 9000 + b"*P\1W\1N\xff\x0f",
    "an envelope": b"M" + struct.pack("<H3f", 3, 0, 0.1, 0.2) + b"E\1",
}


@pytest.mark.parametrize("left", LEFT_BEHIND)
def test_a_hifi_is_recovered_from_whatever_another_program_left(tmp_path, left):
    twin = HiFiTwin(card_us=6000)
    twin.from_host(LEFT_BEHIND[left])
    simulation = simulation_of(task_of(CLICK_TASK % 2), twin, quick_mouse)
    plays = plays_of(simulation)
    assert simulation.run(tmp_path).end.reason == "trials"
    ours = plays[-4:]
    assert not any(play.spoiled for play in ours)
    assert np.array_equal(ours[0].sound.frames(), click_samples(clicks_made(tmp_path)[0]))
    assert not {name for _, name in simulation.world.hazards} & {"failed-load-pushed", "load-empty"}
    assert not simulation.world.left_on()


@pytest.mark.parametrize("hardware", [1, 2])
@pytest.mark.parametrize(
    "left", [struct.pack("<cBI", b"L", 2, 50_000) + bytes(100), b"F\1\2", b"!\4\xff\xff"]
)
def test_a_wave_player_is_recovered_from_whatever_another_program_left(tmp_path, hardware, left):
    twin = WavePlayerTwin(hardware)
    twin.from_host(left)
    simulation = simulation_of(task_of(CLICK_TASK % 2, WAVE_PLAYER), twin, quick_mouse)
    plays = plays_of(simulation)
    assert simulation.run(tmp_path).end.reason == "trials"
    assert np.array_equal(as_signed(plays[0]), click_samples(clicks_made(tmp_path)[0])[:, 0])
    assert twin.volts(3) == 0


@pytest.mark.parametrize("fault", ["unplug", "reset", "slow", "cut"])
@pytest.mark.parametrize("speaker", [HIFI, WAVE_PLAYER])
def test_no_trial_hears_a_wrong_sound_whenever_the_player_fails(tmp_path, speaker, fault):
    simulation = simulation_of(task_of(CLICK_TASK % 25, speaker), animal=quick_mouse)
    bay, plays = simulation.world.devices["speaker"], plays_of(simulation)
    for index in range(6):
        simulation.link.at(5 + 8.37 * index, lambda: getattr(bay, fault)(0.6))
    assert simulation.run(tmp_path).end.reason == "trials"
    assert not simulation.world.left_on()
    if speaker == HIFI:
        assert not any(play.spoiled for play in plays)
        heard = [zlib.crc32(play.sound.samples) for play in plays if play.slot in (1, 2)]
    else:
        pairs = zip(plays[::2], plays[1::2], strict=True)
        stereo = (np.column_stack([*map(as_signed, p)]) for p in pairs if p[0].wave != p[1].wave)
        heard = [zlib.crc32(frames) for frames in stereo]
    meant = iter(r.crc32 for r in records_of(tmp_path, SoundPlayedRecord) if r.sound == "clicks")
    assert len(heard) >= 19
    assert all(each in meant for each in heard)  # in order; a dead player can only miss one


@pytest.mark.parametrize("speaker", [HIFI, WAVE_PLAYER])
def test_a_load_that_stalls_half_way_is_never_played(tmp_path, speaker):
    simulation = simulation_of(task_of(CLICK_TASK % 8, speaker), animal=quick_mouse)
    bay, plays, loads = simulation.world.devices["speaker"], plays_of(simulation), []

    def write(data, write=bay.write):
        write(data)
        if len(data) > 90_000 and simulation.link.now() > 5 and not loads:
            loads.append(data)
            simulation.link.at(simulation.link.now() + 0.015, lambda: bay.slow(1.3))

    bay.write = write
    assert simulation.run(tmp_path).end.reason == "trials"
    assert {name for _, name in simulation.world.hazards} & {"load-stalls", "list-timed-out"}
    assert rig.load(tmp_path).trials.after_break.sum() == 1
    last = click_samples(clicks_made(tmp_path)[-1])
    meant = {click_samples(each)[:, 0].tobytes() for each in clicks_made(tmp_path)}
    if speaker == HIFI:
        left = [play.sound.frames()[:, 0] for play in plays if play.sound.stereo]
    else:
        left = [as_signed(p) for p in plays if p.channel == 1 and len(p.samples) == 2 * len(last)]
    assert {each.tobytes() for each in left} == meant


def test_a_wave_player_that_is_merely_slow_to_load_makes_no_break(tmp_path):
    simulation = simulation_of(task_of(HASTY.replace("2 s,", "9 s,"), WAVE_PLAYER))
    simulation.world.devices["speaker"].bytes_per_s = 500_000
    assert_all_is_well(simulation, simulation.run(tmp_path))
    assert not rig.load(tmp_path).trials.after_break.any()


def test_a_level_that_would_clip_in_some_trial_ends_the_session_before_it(tmp_path):
    protocol = HASTY.replace("side: left", "level: 0.3 * trial")
    simulation = simulation_of(task_of(protocol))
    plays = plays_of(simulation)
    end = simulation.run(tmp_path).end
    assert (end.reason, len(plays)) == ("fault", 3)
    assert "would clip" in end.message


def test_a_resume_notices_a_changed_file(tmp_path, monkeypatch):
    protocol = OVER_NOISE.replace("tone: 4 kHz, duration: 10 s", "file: call.wav")
    call, folder = tmp_path / "call.wav", tmp_path / "session"
    soundfile.write(call, np.sin(np.arange(9600)), 96_000)
    original = call.read_bytes()
    task = task_of(protocol.replace("trials: 3", "trials: 9"), path=tmp_path / "sounds.yaml")
    first = simulation_of(task)
    first.link.at(3, lambda: first.world.devices["speaker"].unplug(1000))
    assert first.run(folder).end.reason == "fault"

    def resumed():
        again = simulation_of(task)
        plays = plays_of(again)
        return resume_session(folder, lambda _: again.link, live=False).end, len(plays)

    monkeypatch.chdir(folder)
    soundfile.write(call, np.sin(np.arange(9600) / 2), 96_000)
    end, played = resumed()
    assert (end.reason, played) == ("fault", 0)
    assert "call.wav has changed" in end.message
    call.write_bytes(original)
    assert resumed()[0].reason == "trials"
