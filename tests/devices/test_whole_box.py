"""What the manual promises of a whole box, through breaks, resumes, edits and limits."""

import math
import re
import struct
import wave
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import rig
from rig.devices.programs.osc import REFUSED
from rig.devices.sensors.analog_input_driver import AnalogInputDriver
from rig.errors import RigError
from rig.formats.mat_export import export_mat
from rig.formats.nwb_export import export_nwb
from rig.lab.monitor.vitals import VitalsReader
from rig.session.commands import SetCommand
from rig.session.runner import resume_session
from rig.sim.faults import Faults
from rig.sim.simulate import prepare
from rig.task.box import parse_box
from rig.task.check import load_task
from tests.device_campaigns import faulty_session
from tests.devices.sensing_campaign import SensingStory
from tests.devices.sensors.boxes import breaks, session_on
from tests.formats.test_export import MOUSE
from tests.session.running import edges, poke

BOX = """
format: 1
board: r2.5-v23
ports: {spout: 1, hole: wall 2}
outputs: {fan: {valve: odours 1, longest: forever}, mint: {valve: odours 2}}
feeders: {magazine: {output: BNC1, pellet: 20 mg, interval: 0.2 s}}
speaker: {hifi: {module: 1, rate: 48 kHz}}
devices:
  odours: {valve_driver: {module: 2}}
  wall: {port_array: {module: 3}}
"""
WHEEL_BOX = BOX.replace("r2.5-v23", "r2.0-v22") + "wheel: {encoder: {module: 4}}\n"
MEALS = """
states:
  eat: {food: {feeder: magazine, pellets: 3}, then: rest}
  rest: {after: {1 s: end}}
stop: {food: 30}
"""
POKES = [edge for second in range(1, 10) for edge in poke(second, "hole")]


def start(folder, box, protocol, animal=None):
    """A session, and each channel's changes as (seconds, level)."""
    run = session_on(folder, box, protocol, animal, faults=Faults())
    changes = {}
    watched = run.world.on_change

    def note(cycle, channel, level):
        changes.setdefault(channel, []).append((cycle / 1e4, level))
        watched(cycle, channel, level)

    run.world.on_change = note
    return run, changes


def ons(changes):
    return [time_s for time_s, level in changes if level]


def resume(run):
    wall_time = run.simulation.setup.started + timedelta(seconds=run.link.now())
    return resume_session(run.folder, lambda _: run.link, live=False, wall_time=wall_time)


@pytest.mark.parametrize("at_s", [1.7, 1.9, 2.5])
@pytest.mark.parametrize("lost", ["board", "speaker"])
@pytest.mark.parametrize("away_s", [2, 40])
def test_the_cap_on_pellets_holds_across_a_break_and_a_resume(tmp_path, at_s, lost, away_s):
    run, changes = start(tmp_path, BOX, MEALS)
    cable = run.link if lost == "board" else run.world.devices[lost]
    run.at(at_s, lambda: cable.unplug(away_s)).go()
    if away_s == 40:
        assert run.info["end_reason"] == "fault"
        run.link.sleep(15)
        resume(run)
    info, given = rig.load(run.folder).info, len(ons(changes["BNC1"]))
    assert info["end_reason"] == "food"
    assert info["pellets"] <= given <= info["pellets"] + info["unconfirmed_pellets"] <= 30
    assert given >= 18


def test_a_session_with_a_file_named_by_a_relative_path_resumes_from_elsewhere(
    tmp_path, monkeypatch
):
    (tmp_path / "tasks" / "calls").mkdir(parents=True)
    with wave.open(str(tmp_path / "tasks" / "calls" / "pup.wav"), "wb") as file:
        file.setparams((1, 2, 48_000, 0, "NONE", ""))
        file.writeframes(struct.pack("<4800h", *(round(9e3 * math.sin(n)) for n in range(4800))))
    (tmp_path / "box.yaml").write_text(BOX, "utf-8")
    (tmp_path / "tasks" / "call.yaml").write_text(
        "format: 1\nsounds: {call: {file: calls/pup.wav}}\nstop: {trials: 6}\n"
        "states: {a: {play: call, record: {heard: true}, after: {1 s: end}}}",
        "utf-8",
    )
    monkeypatch.chdir(tmp_path)
    simulation = prepare(load_task("tasks/call.yaml", "box.yaml"), None, 1, faults=Faults())
    link, folder = simulation.link, tmp_path / "session"
    link.at(3.5, lambda: simulation.world.devices["speaker"].unplug(35))
    assert simulation.run(folder).end.reason == "fault"
    link.sleep(10)
    monkeypatch.chdir(folder)
    assert resume_session(folder, lambda _: link, live=False).end.reason == "trials"
    assert len(rig.load(folder).sounds) >= 6


EDITED = """
parameters: {pitch: 4 kHz, goal: 20 deg, sniff: 0.1 s}
sounds: {go: {tone: pitch, duration: 0.1 s}}
states:
  smell: {output: mint, after: {sniff: turn}}
  turn: {light: spout, play: go, zero: wheel, on: {wheel.past(goal): done}}
  done: {record: {turned: true}, after: {1 s: end}}
stop: {trials: 8}
"""


def turner(pitches_hz):
    def behave(senses):
        while True:
            while "spout" not in senses.lit:
                yield 10, True
            yield 0.01, False
            heard = senses.hearing["speaker"]
            above = np.frombuffer(heard.samples, "<i2")[:: 1 + heard.stereo] > 0
            pitches_hz.append(round(np.count_nonzero(above[1:] & ~above[:-1]) * 10, -3))
            senses.turn(60, 0.6)
            while "spout" in senses.lit:
                yield 10, True

    return behave


@pytest.mark.parametrize("at_s", [1.35, 1.5, 2.2])
def test_an_edit_reaches_sound_wheel_and_valve_in_the_trial_on_record(tmp_path, at_s):
    pitches_hz = []
    run, changes = start(tmp_path, WHEEL_BOX, EDITED, turner(pitches_hz))
    run.tell(at_s, "set", changes={"pitch": "8 kHz", "goal": "40 deg", "sniff": "0.2 s"}).go()
    first = run.records("edit")[0]["trial"]
    factors = [1 if trial < first else 2 for trial in range(1, 9)]
    turns, smells = run.visits("turn"), changes["odours/Valve2"]
    assert 2 < first < 6 and pitches_hz == [4000 * each for each in factors]
    assert list(turns.end_s - turns.start_s) == pytest.approx(
        [0.01 + 0.2 * each for each in factors], abs=0.003
    )
    assert np.diff([time_s for time_s, _ in smells])[::2] == pytest.approx(
        [0.1 * each for each in factors], abs=0.001
    )
    assert not run.world.hazards and not breaks(run)


@pytest.mark.parametrize("change", [{"pitch": "30 kHz"}, {"sniff": "3 s"}, {"goal": "4000 deg"}])
def test_an_edit_that_a_device_cannot_do_is_refused_and_the_session_goes_on(tmp_path, change):
    run, _ = start(tmp_path, WHEEL_BOX, EDITED, turner([]))
    answer = run.simulation.tell(3, SetCommand(change))
    run.go()
    assert re.search("half the player's rate|2 s at most|2880 deg", str(answer.exception()))
    assert run.info["end_reason"] == "trials" and not run.records("edit")


@pytest.mark.parametrize("box", [BOX, WHEEL_BOX], ids=["v23", "v22"])
def test_a_modules_outputs_stay_on_through_trials_and_a_free_drop(tmp_path, box):
    protocol = """
always: {output: fan, light: hole}
free_drop: 2 uL
states:
  wait: {interruptible: true, on: {hole.in: a}}
  a: {output: mint, after: {0.3 s: b}}
  b: {water: {port: hole, time: 20 ms}, then: end}
stop: {trials: 9}
"""
    run, changes = start(tmp_path, box, protocol, edges(*POKES))
    run.tell(1.8, "drop", port="hole").go()
    assert len(ons(changes["wall/Valve2"])) == 10
    for channel in ("odours/Valve1", "wall/PWM2"):
        (on_s, _), (off_s, _) = changes[channel]
        assert on_s <= changes["odours/Valve2"][0][0] + 0.001
        assert off_s >= changes["wall/Valve2"][-1][0]
    outputs = rig.load(run.folder).outputs
    assert list(outputs.output).count("fan") == 2


def test_a_port_arrays_port_gives_the_same_session_as_the_boards_own(tmp_path):
    protocol = """
counters: {twice: {event: hole.in, count: 2}}
measure: {first_poke: first(hole.in), pokes: count(hole.out)}
states:
  wait: {light: hole, on: {twice.reached: paid}}
  paid: {water: {port: hole, volume: 3 uL}, then: rest}
  rest: {after: {0.5 s: end}}
stop: {trials: 4}
"""

    def session(name, box):
        (tmp_path / name).mkdir()
        run = start(tmp_path / name, box, protocol, edges(*POKES))[0].go()
        assert run.summary.quality.findings() == [] and not run.world.hazards
        return run

    own, array = session("own", BOX.replace("wall 2", "2")), session("array", BOX)
    assert list(array.events.event) == list(own.events.event)
    assert list(array.events.time_s) == pytest.approx(list(own.events.time_s), abs=0.0003)
    assert list(array.trials.pokes) == list(own.trials.pokes) == [2] * 4
    assert array.info["water_ul"] == own.info["water_ul"] == 12
    assert array.world.delivered_ul["hole"] == pytest.approx(12, rel=0.02)


def test_a_camera_is_pulsed_all_session_and_every_pulse_is_on_record(tmp_path):
    box = WHEEL_BOX + "camera: {output: BNC2, rate: 50 Hz}"
    run, changes = start(tmp_path, box, EDITED, turner([]))
    run.tell(2, "pause").tell(5, "continue").go()
    pulses = ons(changes["BNC2"])
    assert len(pulses) == (run.events.event == "camera.frame").sum() > 500
    assert max(later - earlier for earlier, later in pairwise(pulses)) < 0.0401


@pytest.mark.slow(wine=False)
def test_outputs_and_sounds_are_as_the_pins_and_come_back_from_both_exports(tmp_path):
    run, changes = start(tmp_path, WHEEL_BOX, EDITED, turner([]))
    session = rig.load(run.go().folder)
    mint = session.outputs[session.outputs.output == "mint"]
    pin_s = np.array([time_s for time_s, _ in changes["odours/Valve2"]])
    assert mint.time_s.to_numpy() == pytest.approx(pin_s - pin_s[0], abs=0.0005)
    export_nwb(session, tmp_path / "s.nwb", MOUSE)
    export_mat(session, tmp_path / "s.mat")
    for name in ("s.nwb", "s.mat"):
        back = rig.load(tmp_path / name)
        pd.testing.assert_frame_equal(back.outputs, session.outputs)
        pd.testing.assert_frame_equal(back.sounds, session.sounds)


def test_a_cameras_frames_on_record_are_its_pulses_through_a_lost_device(tmp_path):
    box = WHEEL_BOX + "camera: {output: BNC2, rate: 50 Hz}"
    run, changes = start(tmp_path, box, EDITED, turner([]))
    run.at(2, lambda: run.world.devices["wheel"].unplug(1)).go()
    assert len(breaks(run)) == 1
    assert len(ons(changes["BNC2"])) == (run.events.event == "camera.frame").sum() > 500


def flicker(count):
    """That many states, every other one of which works three modules."""
    lines = ["sounds: {go: {tone: 4 kHz, duration: 5 ms}}", "stop: {trials: 2}", "states:"]
    for n in range(count):
        does = f"output: mint, light: {{hole: {1 + n % 99} %}}, play: go," if n % 2 else ""
        following = f"s{n + 1}" if n + 1 < count else "end"
        lines.append(f"  s{n}: {{{does} after: {{20 ms: {following}}}}}")
    return "\n".join(lines)


@pytest.mark.parametrize(("box", "fit"), [(BOX, 160), (WHEEL_BOX, 96)], ids=["v23", "v22"])
def test_device_commands_run_up_to_the_boards_limit_and_are_blamed_beyond_it(tmp_path, box, fit):
    start(tmp_path, box, flicker(fit + 20))
    with pytest.raises(RigError, match="commands to modules take states of their own"):
        load_task(tmp_path / "task.yaml", tmp_path / "box.yaml", board="")
    run, changes = start(tmp_path, box, flicker(fit))
    assert run.go().info["end_reason"] == "trials" and not run.world.hazards
    assert len(ons(changes["odours/Valve2"])) == len(ons(changes["wall/PWM2"])) == fit


@pytest.mark.parametrize("board", ["r2.0-v22", "r2.5-v23"])
@pytest.mark.parametrize("module", [2, 3])
def test_a_port_array_loses_no_poke_between_trials(tmp_path, board, module):
    """The pokes slide past the trials' ends, four at once, so that their bytes have to wait."""
    box = f"format: 1\nboard: {board}\nports: {{w: wall 1, x: wall 2, y: wall 3, z: wall 4}}\n"
    box += f"devices: {{wall: {{port_array: {{module: {module}}}}}}}"
    times_s = [n * 0.5 + 0.003 for n in range(1, 41)]
    pokes = [edge for at in times_s for port in "wxyz" for edge in poke(at, port)]
    protocol = "states: {a: {record: {seen: true}, after: {0.5 s: end}}}\nstop: {trials: 42}"
    run = start(tmp_path, box, protocol, edges(*pokes))[0].go()
    assert (len(run.events), run.info["quality"]["unpaired_edges"]) == (len(pokes), 0)


def test_a_port_array_is_refused_on_the_module_port_whose_bytes_the_board_drops(tmp_path):
    box = "format: 1\nports: {w: wall 1}\ndevices: {wall: {port_array: {module: 1}}}"
    with pytest.raises(RigError, match="plug the port array into another module port"):
        start(tmp_path, box, "states: {a: {after: {0.5 s: end}}}")


def test_a_program_that_is_not_listening_is_a_warning_and_in_the_quality(tmp_path):
    protocol = "states: {a: {tell: {screen: {n: trial}}, after: {1 s: end}}}\nstop: {trials: 4}"
    run, _ = start(tmp_path, "format: 1\nprograms: {screen: {osc: 7110}}", protocol)
    run.at(1.5, lambda: run.world.devices["screen"]._keep(REFUSED)).go()
    reader = VitalsReader(run.folder)
    reader.catch_up()
    (concern,) = reader.vitals().concerns
    assert concern.kind == "not_listening" and "'screen'" in concern.fact
    assert run.info["quality"]["not_listening"] == ["screen"]


@pytest.mark.parametrize("name", ["events.csv", "Trials.CSV", "session.json", "journal.jsonl"])
def test_a_recorder_cannot_take_the_name_of_a_sessions_own_file(name):
    box = f"format: 1\nrecorders:\n  tracker:\n    command: track {{file}}\n    file: {name}"
    with pytest.raises(RigError, match="Rig itself writes"):
        parse_box("box", box)


@pytest.mark.parametrize("seed", [5, 20, 28, 29, 68, 163])
def test_failing_analog_inputs_sound_card_and_programs_break_no_promise(tmp_path, seed):
    problems, counts = faulty_session(seed, tmp_path, SensingStory)
    assert problems == []
    assert min(counts[f"{what} judged"] for what in ("sounds", "thresholds", "messages")) > 5


def test_that_judge_sees_a_trial_that_runs_with_an_earlier_threshold(tmp_path, monkeypatch):
    commands, first = AnalogInputDriver._threshold_commands, {}
    monkeypatch.setattr(
        AnalogInputDriver,
        "_threshold_commands",
        lambda driver, needs: first.setdefault("commands", commands(driver, needs)),
    )
    problems, _ = faulty_session(0, tmp_path, SensingStory)
    assert any("steps" in problem for problem in problems)
