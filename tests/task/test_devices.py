"""Sounds, wheels, valves, pumps, feeders and cameras, from the reference's examples to the pins."""

import wave
from itertools import pairwise

import pytest
from jsonschema import Draft7Validator

import rig
from rig.session.commands import DropCommand
from rig.sim.animals.script import ScriptFile
from rig.sim.simulate import with_script
from rig.task.box import parse_box
from rig.task.check import load_task
from rig.task.diagram.picture import diagram_svg
from rig.task.reading.json_schema import json_schema
from rig.yamlfile import parse_yaml
from tests.manual.pages import files_of, work_among_files
from tests.task.bench import Watched, play, problems_of, scripted, task_of

FILES = files_of("protocol-devices.md")
BENCH = FILES["bench.yaml"]
FIRMWARES = pytest.mark.parametrize("board", ["r2.0-v22", "r2.5-v23"])


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    work_among_files(["protocol-devices.md"], tmp_path, monkeypatch)


def lengths(run, channel):
    changes = pairwise(run.pin(channel))
    return [round(off - on, 4) for (on, level), (off, _) in changes if level]


def test_the_schema_and_the_diagram_know_the_keys():
    for name in FILES.keys() - {"bench.yaml"}:
        Draft7Validator(json_schema()).validate(parse_yaml(FILES[name], name).data)
    assert "play: clicks" in diagram_svg(load_task("click_wheel.yaml"))
    assert "food: 2 at magazine" in diagram_svg(load_task("meals.yaml"))


@FIRMWARES
def test_each_trial_is_judged_by_its_own_thresholds_with_no_gap(board, tmp_path):
    turns = [{"at": f"{1.5 + 3 * n} s", "by": "45 deg"} for n in range(8)]
    script = ScriptFile.model_validate({"turns": turns, "until": "25 s"})
    simulation = with_script(load_task("click_wheel.yaml", board=board), script, 1, board)
    trials = Watched(simulation, tmp_path / "session").trials.dropna(subset="correct")
    assert len(trials) >= 6 and set(trials.correct) == {0, 1}
    assert list(trials.correct == 1) == list(trials.goal_deg > 0)
    assert trials.gap_ms.max() <= 0.1 and trials.waited_ms.max() == 0
    assert not {"speaker", "wheel"} & {device for device, _ in simulation.world.hazards}


@FIRMWARES
def test_air_and_odours_last_their_time_and_are_not_water(board, tmp_path):
    run = Watched(scripted(load_task("trace.yaml"), until=8, board=board), tmp_path / "session")
    assert lengths(run, "odours/Valve3") == pytest.approx([1, 1], abs=2e-4)
    assert lengths(run, "Valve2") == [0.2, 0.2]
    assert (run.info["water_ul"], run.info["rewards"]) == (0, 0)


@FIRMWARES
def test_a_pump_is_water_and_pellets_are_counted_and_capped_apart(board, tmp_path):
    pokes = [(1 + 3 * n, "hole") for n in range(4)]
    run = Watched(scripted(load_task("meals.yaml"), pokes, 15, board), tmp_path / "session")
    assert (len(run.ons("BNC1")), len(run.ons("BNC2"))) == (800, 4)
    assert run.info["water_ul"] == 12 == pytest.approx(run.delivered_ul["tray"])
    assert (run.info["pellets"], run.info["food_g"], run.info["end_reason"]) == (4, 0.08, "food")


def test_the_pellets_on_record_are_those_given_when_a_stop_comes_mid_meal(tmp_path):
    text = "states:\n  eat: {food: {feeder: magazine, pellets: 4}, then: rest}\n"
    text += "  rest: {after: {1 s: end}}"
    run = play(tmp_path, text, until=0.7, box=BENCH)
    assert run.info["pellets"] == len(run.ons("BNC2")) > 0


@FIRMWARES
def test_a_port_arrays_valve_is_open_for_its_time_and_shuts_after_a_free_drop(board, tmp_path):
    text = """
        free_drop: 2 uL
        states:
          wait: {interruptible: true, light: {hole: 50 %}, on: {hole.in: paid}}
          paid: {water: {port: hole, time: 30 ms}, then: rest}
          rest: {zero: wheel, on: {wheel.beyond(2 deg): rest}, after: {1 s: end}}
    """
    simulation = scripted(task_of(text, board=board, box=BENCH), [(1, "hole")], 5, board)
    simulation.tell(4, DropCommand("hole"))
    run = Watched(simulation, tmp_path / "session")
    reward_s, drop_s = lengths(run, "wall/Valve1")
    assert reward_s == 0.03 and drop_s < 0.1
    assert not simulation.world.left_on()


@pytest.mark.parametrize("cycles", range(-1, 4))
def test_a_poke_during_a_modules_command_is_not_lost(cycles, tmp_path):
    text = """
        states:
          first: {after: {1 s: second}}
          second: {zero: wheel, on: {spout.in: heard, wheel.past(9 deg): end}}
          heard: {after: {1 s: end}}
    """
    run = play(tmp_path, text, [(round(1 + cycles / 1e4, 4), "spout")], 1.5, box=BENCH)
    began_s = run.entered("second/send1")[0]
    assert len(run.entered("heard")) == (run.times("spout.in")[0] > began_s + 1e-6)


def test_a_camera_keeps_its_beat_through_trials(tmp_path):
    box = "format: 1\nports: {left: 1}\ncamera: {output: BNC2, rate: 100 Hz}"
    text = "states:\n  a: {on: {left.in: a}, after: {0.2137 s: end}}"
    run = play(tmp_path, text, [(0.1, "left", 0.01)], 2, box=box)
    assert len(run.trials) > 5
    assert {round(b - a, 4) for a, b in pairwise(run.ons("BNC2"))} == {0.01}


ONE = "states:\n  a: {%s after: {1 s: end}}"
SOUND = "sounds:\n  go: {%s}\n" + ONE % "play: go,"


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        (ONE % "output: puff,", 2, "0.5 s at most, and from here it can be on for 1 s"),
        ("states:\n  a: {output: puff, on: {spout.in: end}}", 2, "without limit"),
        ("always: {output: puff}\n" + ONE % "", 1, "longest: forever"),
        (ONE % "record: {rewarded: true},", 2, "gives water"),
        (ONE % "on: {hole.occupied: end},", 2, "not of levels"),
        (ONE % "on: {wheel.past(35): end},", 2, "needs a unit"),
        (ONE % "on: {wheel.pats(35 deg): end},", 2, "did you mean 'past'"),
        (ONE % "tell: {scren: {x: 1}},", 2, "did you mean 'screen'"),
        (SOUND % "tone: 60 kHz, duration: 1 s", 2, "half the player's rate"),
        (SOUND % "tone: 6 kHz, duration: 1 s, level: 70", 2, "a level is in dB"),
        (SOUND % "file: none.wav", 2, "cannot read the sound file"),
        ("trial: {f: 'uniform(1 kHz, 48.1 kHz)'}\n" + SOUND % "tone: f, duration: 1 s", 3, "half"),
        (
            "states:\n  a: {water: {port: tray, volume: 900 uL}, then: b}\n"
            "  b: {after: {1 s: end}}",
            2,
            "at a time",
        ),
    ],
)
def test_a_mistake_is_found_at_its_line(text, line, said):
    found = problems_of(text, box=BENCH)
    assert [at for at, message in found if said in message] == [line], found


def test_undeclared_air_and_pumps_are_refused():
    box = "format: 1\nports: {left_air: 2}\noutputs: {pump: BNC1}"
    text = "states:\n  a: {output: pump, after: {1 s: b}}\n"
    text += "  b: {water: {port: left_air, time: 0.2 s}, then: end}"
    (_, pump), (_, air) = problems_of(text, box=box)
    assert "neither counted nor capped" in pump and "booked as water" in air


def test_air_is_also_known_by_the_name_of_its_state():
    box = "format: 1\nports: {aversive: 2}"
    text = "states:\n  %s: {water: {port: aversive, time: 0.2 s}, then: end}"
    for state in ("puff", "giveAirPuff"):
        ((_, said),) = problems_of(text % state, box=box)
        assert "rename the state" in said
    for state in ("after_puff", "give"):
        assert task_of(text % state, box=box).states[state].reward


def test_voltages_are_events_and_a_laser_and_a_file_are_played_by_a_trials_value(tmp_path):
    with wave.open("call.wav", "wb") as file:
        file.setparams((1, 2, 50_000, 0, "NONE", ""))
        file.writeframes(b"\0\x10\0\x10\0\xf0\0\xf0" * 2500)
    box = """format: 1
board: r2plus-v23
ports: {spout: 1}
speaker: {wave_player: {module: 1, left: 1, outputs: {laser: 3}}}
devices: {flex: {flex: {inputs: {force: 1}}}}
"""
    text = """
        watch: [force.below(1 V)]
        trial: {cue: "call if trial == 1 else (flash if trial == 2 else none)"}
        sounds:
          call: {file: call.wav}
          flash: {steady: 3 V, output: laser, duration: 0.2 s, pulses: {rate: 20 Hz}}
        states:
          wait: {on: {force.above(4 V): pressed}}
          pressed: {play: cue, after: {0.8 s: end}}
        measure: {releases: count(force.below(1 V))}
    """
    volts = [
        {"at": f"{1 + n / 2} s", "channel": "force", "to": f"{4.5 * (1 - n % 2)} V"}
        for n in range(6)
    ]
    script = ScriptFile.model_validate({"volts": volts, "until": "4 s"})
    task = task_of(text, board="r2plus-v23", box=box)
    run = Watched(with_script(task, script, 1, None), tmp_path / "session")
    assert run.entered("pressed") == pytest.approx([1, 2, 3], abs=0.002)
    assert list(run.trials.releases)[1:3] == [1, 1]
    assert list(rig.load(tmp_path / "session").sounds.sound) == ["call", "flash"]


def test_a_trial_brings_its_own_brightness_for_a_port_array_if_the_firmware_can(tmp_path):
    text = "trial: {glow: trial / 10}\n" + ONE % "light: {hole: glow},"
    run = play(tmp_path, text, until=2.5, box=BENCH)
    assert [level for _, level in run.pin("wall/PWM1") if level] == [26, 51, 76]
    assert "needs firmware 23" in problems_of(text, box=BENCH, board="r2.0-v22")[0][1]


def test_a_free_drop_comes_from_the_pump(tmp_path):
    simulation = scripted(load_task("meals.yaml"), until=3)
    simulation.tell(1.5, DropCommand("tray"))
    run = Watched(simulation, tmp_path / "session")
    assert (len(run.ons("BNC1")), run.info["free_ul"], run.ons("Valve3")) == (400, 6, [])


def test_spaces_round_a_serial_number_are_no_part_of_it():
    box = parse_box("box", BENCH.replace('"101"', '" 101 "') + 'serial_number: " 77 "\n')
    assert (box.file.serial_number, box.devices["speaker"].serial_number) == ("77", "101")
