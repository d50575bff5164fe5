import math
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from rig.cli import app
from rig.devices.records import SpeakerRecord
from rig.errors import InputError
from rig.lab import boxes, connection, planning
from rig.lab.calibration import speakers
from rig.lab.lab import Lab
from rig.session.runner import resume_session
from rig.sim.virtual import VirtualLink
from rig.sim.world import World
from tests.devices.sound.sessions import HIFI, box_text, plays_of, records_of, simulation_of

PROTOCOL = """
format: 1
parameters: {loudness: 70 dB}
sounds:
  cue: {tone: 4 kHz, duration: 0.5 s, level: loudness}
states:
  cue: {play: cue, after: {1 s: end}}
stop: {trials: 6}
"""


def meter_db(play):
    """A speaker that gives 95 dB at 1 kHz and full scale, and 3 dB less for each octave up."""
    samples = play.sound.frames()[:, 0] / 32767
    spectrum = np.abs(np.fft.rfft(samples)) ** 2 * 4 / len(samples) ** 2
    hz = np.maximum(np.fft.rfftfreq(len(samples), 1 / play.rate_hz), 100)
    return 95 + 10 * math.log10((spectrum * 1000 / hz).sum())


@pytest.fixture
def lab(tmp_path):
    lab = Lab.at(tmp_path / "lab")
    lab.create()
    for folder, name, text in (("boxes", "box1", box_text(HIFI)), ("protocols", "cue", PROTOCOL)):
        (lab.folder.path / folder).mkdir(exist_ok=True)
        (lab.folder.path / folder / f"{name}.yaml").write_text(text)
    return lab


def as_if_real(lab, plays):
    box = boxes.load(lab, "box1")

    def link():
        world = World(box.file.board, box, None)
        world.devices["speaker"].twin.on_play.append(plays.append)
        return VirtualLink(world)

    return replace(connection.to_simulation(box, link), simulated=False)


def calibrate(lab):
    plays, readings = [], []
    sitting = speakers.sitting(lab, as_if_real(lab, plays), tones_hz=[2000, 8000], seconds=0.5)
    for probe in sitting.probes:
        sitting.play(probe)
        readings.append(sitting.reading(probe, round(meter_db(plays[-1]), 1), room_db=35))
    sitting.save(readings)
    return sitting


def plan(lab, **overrides):
    request = planning.Request("test", protocol="cue", overrides=overrides, valve_time_s=0.03)
    return planning.plan(lab, request, as_if_real(lab, []))


def test_a_real_box_refuses_decibels_until_calibrated_and_then_gives_them(lab, tmp_path):
    (concern,) = plan(lab).concerns
    assert concern.level == "refuse" and "rig calibrate speaker" in concern.text
    calibrate(lab)
    assert not plan(lab).concerns
    simulation = simulation_of(plan(lab).task)
    plays = plays_of(simulation)
    simulation.run(tmp_path / "session")
    assert meter_db(plays[0]) == pytest.approx(70, abs=0.1)
    assert len(records_of(tmp_path / "session", SpeakerRecord)) == 1


def test_rig_check_refuses_a_level_that_this_boxs_speaker_cannot_give(lab):
    calibrate(lab)
    (lab.folder.protocols / "cue.yaml").write_text(PROTOCOL.replace("70 dB", "92 dB"))
    words = ["check", "cue", "--box", "box1", "--lab", str(lab.folder.path)]
    result = CliRunner().invoke(app, words)
    said = result.output + str(result.exception)
    assert (
        result.exit_code and "cue.yaml:5: sound 'cue': 92 dB would clip; the most is 88.9" in said
    )


def test_a_resumed_session_keeps_the_calibration_that_it_began_with(lab, tmp_path):
    sitting = calibrate(lab)
    first = simulation_of(task := plan(lab).task)
    first = replace(first, setup=replace(first.setup, simulated=False))
    first.link.at(3, lambda: first.world.devices["speaker"].unplug(1000))
    assert first.run(tmp_path / "session").end.reason == "fault"
    sitting.path.unlink()
    again = simulation_of(task)
    plays = plays_of(again)
    end = resume_session(tmp_path / "session", lambda _: again.link, live=False).end
    assert end.reason == "trials"
    assert meter_db(plays[-1]) == pytest.approx(70, abs=0.1)


def test_the_command_asks_again_after_a_bad_reading_and_keeps_the_old_file(lab, monkeypatch):
    old = calibrate(lab).path.read_bytes()
    plays = []
    monkeypatch.setattr(connection, "to_board", lambda *_: as_if_real(lab, plays))
    words = ["calibrate", "speaker", "--box", "box1", "--lab", str(lab.folder.path)]
    typed = ["quiet", "40", "7.1", "45", "", "71,5 dB", "skip", "66"]
    result = CliRunner().invoke(
        app, [*words, "--tone", "2kHz", "--tone", "9 kHz"], "\n".join(typed)
    )
    assert result.exit_code == 0, result.exception
    assert "mostly hears the room" in result.output and "-0.5 dB" in result.output
    assert len(plays) == 4
    readings = boxes.load(lab, "box1").devices["speaker"].calibration.readings
    assert [(each.tone_hz, each.level_db) for each in readings] == [(2000, 71.5), (None, 66)]
    assert [each.read_bytes() for each in lab.folder.boxes.glob("speakers/earlier/*")] == [old]
    assert "91.5 dB" in CliRunner().invoke(app, [*words, "--show"]).output


def test_a_simulated_board_cannot_calibrate_a_real_speaker(lab):
    sitting = speakers.sitting(lab, replace(as_if_real(lab, []), simulated=True))
    with pytest.raises(InputError, match="simulated"):
        sitting.save([sitting.reading(sitting.probes[0], 70, 30)])
    assert not sitting.path.exists()
